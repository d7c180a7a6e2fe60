#include "runtime/recorder/operations/causes.h"

#include "runtime/base/sort.h"
#include "runtime/base/text.h"
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/isolates/objects.h"
#include "runtime/recorder/snapshots/checkpoint.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/trace/decode.h"

#include <stdio.h>

Causes *causes_create(void) {
    return os_pages_map(sizeof(Causes));
}

void causes_free(Causes *causes) {
    if (causes)
        os_pages_unmap(causes, sizeof *causes);
}

void causes_add(Causes *causes, Slot head, const Word *cells, Slowness slowness) {
    size_t size = slot_size(&head), share = slowness.elapsed_ns > causes->slowest_ns ? 1 : 2;
    if (causes->count >= MAX_CAUSES / share || causes->used + size > MAX_CAUSE_SLOTS / share) {
        causes->lost++;
        return;
    }
    causes->events[causes->used] = head;
    memmove(&causes->events[causes->used + 1], cells, (size - 1) * sizeof(Slot));
    causes->used += size;
    causes->slowness[causes->count++] = slowness;
    causes->slowest_ns = GREATER(causes->slowest_ns, slowness.elapsed_ns);
}

void causes_move(Causes *from, uint32_t isolate, Causes *to) {
    size_t count = from->count;
    from->count = from->used = 0;
    from->slowest_ns = 0;
    for (size_t i = 0, at = 0; i < count; i++) {
        const Slot *event = &from->events[at];
        at += slot_size(event);
        Causes *destination = selector_matches(isolate, slot_isolate(event)) ? to : from;
        if (destination)
            causes_add(destination, *event, slot_cells(event), from->slowness[i]);
        else
            from->lost++;
    }
    if (to) {
        to->lost += from->lost;
        from->lost = 0;
    }
}

uint32_t causes_isolate(const Causes *causes) {
    for (size_t at = 0; at < causes->used; at += slot_size(&causes->events[at])) {
        if (slot_isolate(&causes->events[at]) != slot_isolate(causes->events))
            return ANY_ISOLATE;
    }
    return causes->count != 0 ? slot_isolate(causes->events) : 0;
}

bool causes_include(const Causes *causes, uint32_t isolate) {
    for (size_t at = 0; at < causes->used; at += slot_size(&causes->events[at])) {
        if (slot_isolate(&causes->events[at]) == isolate)
            return true;
    }
    return false;
}

/* ---- Giving them to a trace ---- */

/* The events that a trace must hold. */
typedef struct Needed {
    SlotArray finished, open_spans;
} Needed;

static bool list_cause(TimelineTrace *trace, const Slot *named, Slowness slowness) {
    TriggerCause cause = {.start = slot_first_start(named),
                          .elapsed_ns = slowness.elapsed_ns,
                          .limit_ns = slowness.limit_ns,
                          .isolate = slot_isolate(named),
                          .stream = slot_stream(named),
                          .is_open = slowness.is_open};
    TimelineText name = decode_name(trace, named);
    char longer[sizeof cause.name + 1];
    (void)snprintf(longer, sizeof longer, "%.*s", (int)name.length, name.bytes);
    text_copy_marked(cause.name, sizeof cause.name, longer);
    return ARRAY_PUSH(trace->causes, cause);
}

/* Adds an event of `size` slots in the form that a trace has. */
static bool need_event(Needed *needed, const Slot *event, size_t size, uint32_t flags) {
    size_t at = needed->finished.count;
    if (!slot_array_add_all(&needed->finished, event, size))
        return false;
    Slot *copy = &needed->finished.items[at];
    slot_set_size(copy, size);
    if (slot_kind(copy) != TIMELINE_KIND_SPAN)
        copy->head = (copy->head & ~slot_make_flags(SLOT_FLAG_HELD)) | slot_make_flags(flags);
    return true;
}

static bool note_cause(Needed *needed, TimelineTrace *trace, const Slot *event, Slowness slowness) {
    Slot begin[1 + SLOT_MAX_EXTRA];
    size_t own_size = restore_read_begin(event, begin);
    if (!list_cause(trace, own_size != 0 ? begin : event, slowness))
        return false;
    if (slot_kind(event) == TIMELINE_KIND_SPAN && slowness.is_open)
        return slot_array_add(&needed->open_spans, event);
    /* If the trace has lost a frame's last mark, the one after may be lost too. */
    uint32_t flags = slot_kind(event) == TIMELINE_KIND_FRAME ? SLOT_FLAG_BEGINS_NO_FRAME : 0;
    return (own_size == 0 || need_event(needed, begin, slot_size(begin), 0)) &&
           need_event(needed, event, own_size != 0 ? own_size : slot_size(event), flags);
}

typedef struct NeededEvent {
    uint64_t stamp, owner;
    const Slot *event; /* NULL once the trace is known to have it */
} NeededEvent;

typedef ARRAY_OF(NeededEvent) NeededEvents;

static NeededEvent needed_event_of(const Slot *event) {
    return (NeededEvent){slot_stamp(event), event->owner, event};
}

static int compare_stamps(const void *left, const void *right) {
    const NeededEvent *a = left, *b = right;
    ORDER_BY(a->stamp, b->stamp);
    return COMPARE(a->owner, b->owner);
}

/* A mark that ends one slow frame and begins another comes first in the form that begins one. */
static int compare_needed(const void *left, const void *right) {
    const NeededEvent *a = left, *b = right;
    int order = compare_stamps(a, b);
    return order != 0 ? order : COMPARE(slot_flags(a->event), slot_flags(b->event));
}

static bool find_missing(const SlotArray *events, const TimelineTrace *trace,
                         NeededEvents *missing) {
    for (size_t at = 0; at < events->count; at += slot_size(&events->items[at])) {
        if (!ARRAY_PUSH(*missing, needed_event_of(&events->items[at])))
            return false;
    }
    sort_items(missing->items, missing->count, sizeof *missing->items, compare_needed);
    for (size_t i = 1; i < missing->count; i++) {
        if (compare_stamps(&missing->items[i - 1], &missing->items[i]) == 0)
            missing->items[i].event = NULL;
    }
    SlotCursor cursor = {.trace = trace};
    for (const Slot *event; missing->count != 0 && (event = slot_cursor_next(&cursor));) {
        NeededEvent kept = needed_event_of(event);
        size_t i = LOWER_BOUND(*missing, &kept, compare_stamps);
        if (i < missing->count && compare_stamps(&missing->items[i], &kept) == 0)
            missing->items[i].event = NULL;
    }
    return true;
}

static bool add_missing(const SlotArray *events, TimelineTrace *trace) {
    NeededEvents missing = {0};
    SlotArray added = {0};
    bool found = find_missing(events, trace, &missing);
    for (size_t i = 0; i < missing.count && found; i++) {
        const Slot *event = missing.items[i].event;
        if (!event)
            continue;
        found = slot_array_add(&added, event);
        TimelineIsolateInfo *info = FIND_BY_ID(trace->isolates, slot_isolate(event));
        info->kept++;
        info->overwritten -= info->overwritten != 0;
    }
    heap_free(missing.items);
    return slot_array_give(&added, trace) && found;
}

/* Names the threads, and describes the objects, of the runs from this one on. */
static bool describe_added(TimelineTrace *trace, size_t first_run) {
    ThreadIds threads = {0};
    bool described = thread_ids_add_runs(&threads, trace, first_run);
    for (size_t i = 0; i < threads.count; i++)
        threads.items[i] = trace_find_thread(trace, threads.items[i]) ? 0 : threads.items[i];
    SORT_BY_ID(threads);
    if (described && first_run != trace->runs.count) {
        trace->runs.items += first_run;
        trace->runs.count -= first_run;
        described = thread_names_copy(trace, &threads, NULL) && objects_describe(trace);
        trace->runs.items -= first_run;
        trace->runs.count += first_run;
    }
    heap_free(threads.items);
    trace_sort_tables(trace);
    return described;
}

static int compare_slowest_first(const void *left, const void *right) {
    const TriggerCause *a = left, *b = right;
    ORDER_BY(b->elapsed_ns, a->elapsed_ns);
    return COMPARE(a->start, b->start);
}

bool causes_give(const Causes *causes, TimelineTrace *trace) {
    labels_lend(trace); /* a cause may be newer than the snapshot */
    Needed needed = {0};
    bool given = true;
    const Slot *event = causes->events;
    for (size_t i = 0; i < causes->count && given; i++, event += slot_size(event)) {
        if (trace_find_isolate(trace, slot_isolate(event)))
            given = note_cause(&needed, trace, event, causes->slowness[i]);
    }
    sort_items(trace->causes.items, trace->causes.count, sizeof *trace->causes.items,
               compare_slowest_first);
    size_t first_run = trace->runs.count;
    given = given && add_missing(&needed.finished, trace) &&
            restore_spans(trace, &needed.open_spans, NO_END) && describe_added(trace, first_run);
    heap_free(needed.finished.items);
    heap_free(needed.open_spans.items);
    return given;
}
