#include "runtime/query/summaries.h"

#include "runtime/base/sort.h"
#include "runtime/model/events.h"
#include "runtime/query/basis.h"

#include <string.h>

/* ---- Highlights ---- */

Highlight highlight_of(const Model *model, const Operation *operation) {
    return (Highlight){.trace = model->trace,
                       .start = operation->elapsed.from,
                       .duration_ns = interval_length(operation->elapsed),
                       .is_open = operation->is_open,
                       .is_asleep = operation->is_asleep};
}

bool highlight_copy_events(Highlight *highlight, const Operation *operation) {
    size_t slots = slot_size(operation->event);
    size_t more = operation->async_end ? slot_size(operation->async_end) : 0;
    highlight->event = heap_allocate((slots + more) * sizeof(Slot));
    if (!highlight->event)
        return false;
    memcpy(highlight->event, operation->event, slots * sizeof(Slot));
    if (operation->async_end)
        highlight->async_end =
            memcpy(highlight->event + slots, operation->async_end, more * sizeof(Slot));
    return true;
}

static bool highlights_add(Highlights *list, Highlight highlight, const Operation *operation) {
    return ARRAY_RESERVE(*list, 1) && highlight_copy_events(&highlight, operation) &&
           ARRAY_PUSH(*list, highlight);
}

static void highlights_keep(Highlights *list, size_t count) {
    while (list->count > count)
        heap_free(list->items[--list->count].event);
}

static void highlights_free(Highlights *list) {
    highlights_keep(list, 0);
    heap_free(list->items);
}

static int earliest_first(const void *left, const void *right) {
    const Highlight *a = left;
    const Highlight *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    /* A copied name is in the cells, and a sort leaves ties in no fixed order. */
    return memcmp(a->event, b->event,
                  LESSER(slot_size(a->event), slot_size(b->event)) * sizeof(Slot));
}

static int latest_first(const void *left, const void *right) {
    return earliest_first(right, left);
}

int highlights_longest_first(const void *left, const void *right) {
    const Highlight *a = left;
    const Highlight *b = right;
    return a->duration_ns != b->duration_ns ? COMPARE(b->duration_ns, a->duration_ns)
                                            : COMPARE(a->start, b->start);
}

static void highlights_sort(Highlights *list, CompareFn compare) {
    sort_items(list->items, list->count, sizeof(Highlight), compare);
}

static bool activity_add(Activity *activity, Highlight highlight, const Operation *operation,
                         bool is_counted) {
    Highlights *worst = &activity->worst;
    activity->count += is_counted;
    activity->unfinished += !is_counted;
    activity->total_ns += highlight.duration_ns;
    if (worst->count == WORST_COUNT &&
        highlights_longest_first(&highlight, &worst->items[WORST_COUNT - 1]) >= 0)
        return true;
    if (!highlights_add(worst, highlight, operation))
        return false;
    highlights_sort(worst, highlights_longest_first);
    highlights_keep(worst, WORST_COUNT);
    return true;
}

/* A pause is one piece of a span, as far as it is in the range. */
static bool activity_add_piece(Activity *activity, const Model *model, TimeRange range,
                               const NestedSpan *span, const Operation *operation) {
    Highlight piece = {.trace = model->trace,
                       .start = GREATER(span->time.from, range.from),
                       .duration_ns = span->measures.total_ns,
                       .is_open = event_is_open(operation->event)};
    return activity_add(activity, piece, operation, span->measures.is_counted);
}

bool summaries_add_compile(Summaries *summaries, const Model *model, TimeRange range,
                           const NestedSpan *span, const Operation *operation) {
    return activity_add_piece(&summaries->compiles, model, range, span, operation);
}

bool summaries_add_open(Summaries *summaries, const Model *model, const Operation *operation) {
    return highlights_add(&summaries->open, highlight_of(model, operation), operation);
}

bool summaries_add_frame(Summaries *summaries, const Model *model, TimelineText name,
                         const Operation *frame, uint64_t budget_ns) {
    uint32_t isolate = slot_isolate(frame->event);
    uint32_t number = numbering_add(&summaries->frame_set_numbers, (uintptr_t)name.bytes, isolate);
    size_t index = summaries->earlier_frame_sets + number;
    if (number == NO_NUMBER || !ARRAY_REACH(summaries->frame_sets, index))
        return false;
    FrameSet *set = &summaries->frame_sets.items[index];
    Highlight highlight = highlight_of(model, frame);
    set->name = name;
    set->isolate = isolate;
    set->count++;
    return durations_add(&set->durations, highlight.duration_ns) &&
           (highlight.duration_ns <= budget_ns || activity_add(&set->slow, highlight, frame, true));
}

/* ---- The collector's share. Threads may collect at once, and such time counts once. ---- */

/* Both sets are joined. `other` is left empty. */
static bool intervals_take_in(Intervals *set, Intervals *other) {
    size_t mine = set->count;
    if (!ARRAY_RESERVE(*set, other->count))
        return false;
    set->count += other->count;
    for (size_t at = set->count; other->count != 0;) {
        bool is_mine = mine != 0 && set->items[mine - 1].from > other->items[other->count - 1].from;
        set->items[--at] = is_mine ? set->items[--mine] : other->items[--other->count];
    }
    heap_free(other->items);
    *other = (Intervals){0};
    intervals_join(set);
    return true;
}

static bool pauses_add_stream(Summaries *summaries, const Model *model, uint32_t lane,
                              uint32_t stream) {
    LanePauses *pauses = &summaries->pauses.items[lane];
    pauses->isolate = model->lanes.items[lane].isolate;
    pauses->last_stream_plus_one = stream + 1;
    uint32_t known = summaries->pausing_streams.count;
    uint32_t number = numbering_add(&summaries->pausing_streams, pauses->isolate, stream);
    const StreamCoverage *coverage = coverage_of_stream(&model->coverage, pauses->isolate, stream);
    for (size_t i = 0; number == known && coverage && i < coverage->covered.count; i++) {
        if (!ARRAY_PUSH(pauses->covered, coverage->covered.items[i]))
            return false;
    }
    return number != NO_NUMBER;
}

bool summaries_add_collection(Summaries *summaries, const Model *model, TimeRange range,
                              const NestedSpan *span, const Operation *operation) {
    if (!ARRAY_REACH(summaries->pauses, span->lane))
        return false;
    LanePauses *pauses = &summaries->pauses.items[span->lane];
    uint32_t stream = slot_stream(operation->event);
    return (pauses->last_stream_plus_one == stream + 1 ||
            pauses_add_stream(summaries, model, span->lane, stream)) &&
           ARRAY_PUSH(pauses->times, span->time) &&
           activity_add_piece(&summaries->collections, model, range, span, operation);
}

/* The lanes are of one isolate. Uniting them in pairs takes few passes over each pause. */
static bool add_isolate_share(Summaries *summaries, LanePauses *lanes, size_t count,
                              TimeRange range) {
    for (size_t i = 0; i < count; i++) {
        Intervals *times = &lanes[i].times;
        for (size_t low = 0, high = times->count; low + 1 < high; low++, high--) {
            Interval later = times->items[low]; /* a walk meets the latest first */
            times->items[low] = times->items[high - 1];
            times->items[high - 1] = later;
        }
        intervals_join(times);
        intervals_join(&lanes[i].covered);
    }
    for (size_t step = 1; step < count; step *= 2) {
        for (size_t i = 0; i + step < count; i += 2 * step) {
            if (!intervals_take_in(&lanes[i].times, &lanes[i + step].times) ||
                !intervals_take_in(&lanes[i].covered, &lanes[i + step].covered))
                return false;
        }
    }
    for (size_t i = 0; i < lanes->covered.count; i++) {
        Interval part = interval_within(lanes->covered.items[i], range);
        summaries->collector_covered_ns += interval_length(part);
        summaries->collecting_ns += intervals_length(&lanes->times, part);
    }
    return true;
}

static bool add_collector_share(Summaries *summaries, const Model *model, TimeRange range) {
    LanePauses *lanes = summaries->pauses.items;
    size_t count = summaries->pauses.count;
    SORT_BY_ID(summaries->pauses);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t isolate = lanes[first].isolate;
        while (end < count && lanes[end].isolate == isolate)
            end++;
        /* The lanes that did not collect are zeroed, and so of no isolate. */
        if (coverage_of_isolate(&model->coverage, isolate) &&
            !add_isolate_share(summaries, lanes + first, end - first,
                               range_of_isolate(&model->coverage, isolate, range)))
            return false;
    }
    return true;
}

/* ---- Logs ---- */

typedef struct LogReader {
    PointVisitor visitor;
    Summaries *summaries;
    const Model *model;
    const Filter *filter;
    DecodedEvent event;
} LogReader;

static void keep_latest_errors(Highlights *errors) {
    highlights_sort(errors, latest_first);
    highlights_keep(errors, MAX_ERROR_LOGS);
}

static bool read_log(PointVisitor *self, const Slot *event, uint32_t lane) {
    LogReader *reader = (LogReader *)self;
    const Model *model = reader->model;
    if (slot_kind(event) != TIMELINE_KIND_LOG || !decode_event(model->trace, event, &reader->event))
        return true;
    const TimelineRecord *log = &reader->event.record;
    if (!filter_takes_lane(reader->filter, model->trace, &model->lanes.items[lane]) ||
        !filter_takes_stream(reader->filter, log->stream.bytes) ||
        filter_excludes_stream(reader->filter, log->stream.bytes))
        return true;
    uint64_t level = LESSER(log->value.as.bits, (uint64_t)TIMELINE_LEVEL_ERROR);
    Highlights *errors = &reader->summaries->errors;
    reader->summaries->logs[level]++;
    if (errors->count == 2 * MAX_ERROR_LOGS)
        keep_latest_errors(errors);
    return level != TIMELINE_LEVEL_ERROR ||
           highlights_add(errors, (Highlight){.trace = model->trace, .start = event_start(event)},
                          &(Operation){.event = event});
}

/* ---- Causes ---- */

typedef struct CauseFinder {
    SpanVisitor visitor;
    const Model *model;
    Cause *cause;
} CauseFinder;

static bool consider_cause(CauseFinder *finder, const Operation *operation) {
    Highlight *found = &finder->cause->operation;
    if (found->event ||
        !operation_is_cause(finder->model->trace, operation, finder->cause->trigger))
        return true;
    *found = highlight_of(finder->model, operation);
    return highlight_copy_events(found, operation);
}

static bool consider_piece(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    (void)span;
    return operation->is_open || consider_cause((CauseFinder *)self, operation);
}

static bool pass_piece(SpanVisitor *self, const NestedSpan *span) {
    (void)self, (void)span;
    return true;
}

/* An operation that fired while it was open may have ended at any later time. */
static bool add_cause(Summaries *summaries, const Model *model, const TriggerCause *trigger) {
    if (!ARRAY_PUSH(summaries->causes, (Cause){trigger, {.trace = model->trace}}))
        return false;
    uint64_t fired = trigger->start + trigger->elapsed_ns;
    CauseFinder finder = {
        .visitor = {.range = {fired - (fired != 0), trigger->is_open ? UINT64_MAX : fired},
                    .enter = consider_piece,
                    .leave = pass_piece},
        .model = model,
        .cause = &summaries->causes.items[summaries->causes.count - 1]};
    bool ok = true;
    for (size_t i = 0; ok && i < model->operations.count; i++)
        ok = consider_cause(&finder, &model->operations.items[i]);
    return ok && (finder.cause->operation.event || model_walk_spans(model, &finder.visitor));
}

/* ---- The whole ---- */

static void forget_model(Summaries *summaries) {
    for (size_t i = 0; i < summaries->pauses.count; i++) {
        heap_free(summaries->pauses.items[i].times.items);
        heap_free(summaries->pauses.items[i].covered.items);
    }
    summaries->pauses.count = 0;
    heap_free(summaries->pausing_streams.keys);
    heap_free(summaries->frame_set_numbers.keys);
    summaries->pausing_streams = summaries->frame_set_numbers = (Numbering){0};
    summaries->earlier_frame_sets = summaries->frame_sets.count;
}

bool summaries_end_model(Summaries *summaries, const Model *model, const Filter *filter,
                         TimeRange range) {
    LogReader reader = {.visitor = {range, read_log, true},
                        .summaries = summaries,
                        .model = model,
                        .filter = filter};
    bool ok =
        add_collector_share(summaries, model, range) && model_walk_points(model, &reader.visitor);
    for (size_t i = 0; ok && i < model->trace->causes.count; i++) {
        const TriggerCause *trigger = &model->trace->causes.items[i];
        if (filter_takes_isolate(filter, model->trace, trigger->isolate))
            ok = add_cause(summaries, model, trigger);
    }
    forget_model(summaries);
    return ok;
}

static bool highlights_take_in(Highlights *list, Highlights *other) {
    if (!ARRAY_RESERVE(*list, other->count))
        return false;
    while (other->count != 0)
        list->items[list->count++] = other->items[--other->count];
    return true;
}

bool activity_take_in(Activity *activity, Activity *other) {
    if (!highlights_take_in(&activity->worst, &other->worst))
        return false;
    activity->count += other->count;
    activity->unfinished += other->unfinished;
    activity->total_ns += other->total_ns;
    highlights_sort(&activity->worst, highlights_longest_first);
    highlights_keep(&activity->worst, WORST_COUNT);
    return true;
}

bool summaries_take_in(Summaries *summaries, Summaries *other, size_t max_open) {
    if (!activity_take_in(&summaries->collections, &other->collections) ||
        !activity_take_in(&summaries->compiles, &other->compiles) ||
        !highlights_take_in(&summaries->open, &other->open) ||
        !highlights_take_in(&summaries->errors, &other->errors) ||
        !ARRAY_RESERVE(summaries->causes, other->causes.count))
        return false;
    while (other->causes.count != 0)
        summaries->causes.items[summaries->causes.count++] =
            other->causes.items[--other->causes.count];
    summaries->collecting_ns += other->collecting_ns;
    summaries->collector_covered_ns += other->collector_covered_ns;
    for (size_t level = 0; level < COUNT_OF(summaries->logs); level++)
        summaries->logs[level] += other->logs[level];
    if (summaries->errors.count >= 2 * MAX_ERROR_LOGS)
        keep_latest_errors(&summaries->errors);
    if (summaries->open.count > max_open) {
        summaries->open_unlisted += summaries->open.count - max_open / 2;
        highlights_sort(&summaries->open, highlights_longest_first);
        highlights_keep(&summaries->open, max_open / 2);
    }
    return true;
}

static int compare_causes(const void *left, const void *right) {
    const TriggerCause *a = ((const Cause *)left)->trigger;
    const TriggerCause *b = ((const Cause *)right)->trigger;
    ORDER_BY(a->start, b->start);
    return COMPARE(a->elapsed_ns, b->elapsed_ns);
}

void summaries_finish(Summaries *summaries) {
    sort_items(summaries->causes.items, summaries->causes.count, sizeof(Cause), compare_causes);
    for (size_t i = 0; i < summaries->frame_sets.count; i++) {
        FrameSet *set = &summaries->frame_sets.items[i];
        set->percentiles = durations_consume(&set->durations);
    }
    highlights_sort(&summaries->open, earliest_first);
    keep_latest_errors(&summaries->errors);
    highlights_sort(&summaries->errors, earliest_first);
}

void summaries_free(Summaries *summaries) {
    forget_model(summaries);
    for (size_t i = 0; i < summaries->causes.count; i++)
        heap_free(summaries->causes.items[i].operation.event);
    for (size_t i = 0; i < summaries->frame_sets.count; i++) {
        durations_free(&summaries->frame_sets.items[i].durations);
        highlights_free(&summaries->frame_sets.items[i].slow.worst);
    }
    highlights_free(&summaries->collections.worst);
    highlights_free(&summaries->compiles.worst);
    highlights_free(&summaries->open);
    highlights_free(&summaries->errors);
    heap_free(summaries->causes.items);
    heap_free(summaries->frame_sets.items);
    heap_free(summaries->pauses.items);
}
