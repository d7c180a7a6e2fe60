#include "runtime/recorder/operations/open.h"

#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/writer/metering.h"

enum {
    LARGEST_EVENT = 1 + SLOT_MAX_EXTRA
};

/* Relaxed: a span is counted before it leaves its stack, which orders the count for the search. */
void open_count_suspended(uint32_t id, int change) {
    TimelineIsolate *isolate = isolate_find(id);
    if (isolate)
        ADD_RELAXED(isolate->suspended, (uint32_t)change);
}

static bool copies_have_room(const OpenCopies *copies) {
    return copies->events.room - copies->events.count >= LARGEST_EVENT &&
           copies->records.count != copies->records.room;
}

bool open_copies_grow(OpenCopies *copies) {
    size_t slots = copies->events.room - copies->events.count + LARGEST_EVENT;
    size_t records = copies->records.room - copies->records.count + 1;
    return ARRAY_RESERVE(copies->events, slots) && ARRAY_RESERVE(copies->records, records);
}

/* Reads a record into the room after the copies. NULL unless it is open, and wanted. */
static Slot *copies_read(OpenCopies *copies, Span *span, uint32_t isolate) {
    Slot *event = copies->events.items + copies->events.count;
    copies->records.items[copies->records.count] = span_event(span);
    bool wanted =
        span && span_read(span, event) != 0 && selector_matches(isolate, slot_isolate(event));
    return wanted && (!copies->wants || copies->wants(copies, event)) ? event : NULL;
}

static void copies_keep(OpenCopies *copies, const Slot *event) {
    copies->events.count += slot_size(event);
    copies->records.count++;
}

bool open_copy_stack(OpenCopies *copies, const Writer *writer, uint32_t isolate, uint64_t until) {
    size_t slots = copies->events.count, records = copies->records.count;
    MeterReading now = {0};
    /* These loads pair with stack_set_depth and stack_store. */
    for (size_t i = writer->active ? LOAD_ACQUIRE(writer->depth) : 0; i-- > 0;) {
        if (!copies_have_room(copies)) {
            copies->events.count = slots;
            copies->records.count = records;
            return false;
        }
        Slot *event = copies_read(copies, LOAD_ACQUIRE(writer->stack[i]), isolate);
        if (event && slot_kind(event) == TIMELINE_KIND_SPAN && !slot_is_asleep(event) &&
            slot_thread(event) == writer_thread(writer) && event->start <= until &&
            event->start <= isolate_closed_at(slot_isolate(event))) {
            until = event->start - 1; /* a record that moves down is met twice */
            if (copies->measures_usage)
                metering_describe_copy(writer, event, &now);
            copies_keep(copies, event);
        }
    }
    return true;
}

static bool copy_stacks(OpenCopies *copies, uint32_t isolate) {
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        /* Acquire: pairs with stack_set_depth. */
        for (bool done = LOAD_ACQUIRE(writer->depth) == 0; !done;) {
            lock_acquire(&writer->lock);
            done = open_copy_stack(copies, writer, isolate, UINT64_MAX);
            lock_release(&writer->lock);
            if (!done && !open_copies_grow(copies))
                return false;
        }
    }
    return true;
}

/* Of a span that went on after its isolate's shutdown, only the trace's pieces can tell more. */
static bool trim_to_shutdown(Slot *event) {
    uint64_t closed_at = isolate_closed_at(slot_isolate(event));
    if (event->value > closed_at && slot_is_asleep(event))
        event->value = event->start;
    return (slot_kind(event) == TIMELINE_KIND_SPAN ? event->start : slot_stamp(event)) <= closed_at;
}

/* Relaxed: a record is counted before it is opened, or leaves its stack. */
static bool may_have_any_off_stacks(uint32_t id) {
    const TimelineIsolate *isolate = isolate_find(id);
    return id == ANY_ISOLATE ||
           (isolate && (LOAD_RELAXED(isolate->suspended) | LOAD_RELAXED(isolate->held)) != 0);
}

static bool copy_off_stacks(OpenCopies *copies, uint32_t id) {
    if (!may_have_any_off_stacks(id))
        return true;
    for (Span *span = NULL; (span = slab_next(&span_slab, span));) {
        Slot slot = span_slot(span);
        if (!selector_matches(id, slot_isolate(&slot)) || !span_is_open(span) ||
            (slot_kind(&slot) == TIMELINE_KIND_SPAN && span_pieces(span).first_start == 0))
            continue;
        if (!copies_have_room(copies) && !open_copies_grow(copies))
            return false;
        Slot *event = copies_read(copies, span, id);
        if (event && trim_to_shutdown(event))
            copies_keep(copies, event);
    }
    return true;
}

bool open_copy_all(OpenCopies *copies, uint32_t isolate) {
    copies->taken_at = os_monotonic_ns();
    return copy_stacks(copies, isolate) && copy_off_stacks(copies, isolate);
}

void open_copies_free(OpenCopies *copies) {
    heap_free(copies->events.items);
    heap_free(copies->records.items);
    *copies = (OpenCopies){0};
}
