/* Nesting and measuring. A thread records its spans as they end, children first. So reading them
 * backwards meets each parent before its children, and needs only a stack for each lane. */
#include "runtime/base/pacer.h"
#include "runtime/base/sort.h"
#include "runtime/model/tables.h"

/* ---- Measures ---- */

/* What lasts, and meets the range only at an edge, is not in it, unless the range is one moment. */
ALWAYS_INLINE bool range_touches(const Model *model, TimeRange range, uint64_t start,
                                 uint64_t end) {
    if (LIKELY(end > range.from && start < range.to))
        return true;
    if (end < range.from || start > range.to)
        return false;
    return range.from == range.to ||
           (start == end && (end > range.from || end <= model->extent.from));
}

/* All but the self time. */
static Measures measure_with_losses(const Model *model, const Slot *event, Interval time,
                                    TimeRange range) {
    const Intervals *lost =
        &coverage_of_stream(&model->coverage, slot_isolate(event), slot_stream(event))->lost;
    Interval within = interval_within(time, range);
    return (Measures){.total_ns = interval_length(within) - intervals_length(lost, within),
                      .is_counted = time.to <= range.to && !intervals_hold(lost, time.to)};
}

Measures model_measure(const Model *model, const Operation *operation, TimeRange range) {
    if (!range_touches(model, range, operation->elapsed.from, operation->elapsed.to))
        return (Measures){0};
    Measures measures = measure_with_losses(model, operation->event, operation->elapsed, range);
    measures.self_ns = measures.total_ns;
    measures.is_counted &= !operation->is_open;
    return measures;
}

const Operation *model_next_operation(const Model *model, const Operation *after, TimeRange range) {
    const Operation *operations = model->operations.items;
    for (size_t i = after ? (size_t)(after - operations) + 1 : 0;
         (i = envelopes_skip(&model->tables->operation_times, i, range)) != model->operations.count;
         i++) {
        if (model->operations.count - i > LAYOUT_LOOK_AHEAD)
            event_prefetch(operations[i + LAYOUT_LOOK_AHEAD].event);
        if (range_touches(model, range, operations[i].elapsed.from, operations[i].elapsed.to))
            return &operations[i];
    }
    return NULL;
}

static bool walk_finished_run(const Model *model, const SlotRun *run, TimeRange range,
                              OperationFn visit, void *context) {
    Slot unpacked[PACKED_RUN_SLOTS];
    const Slot *at = slot_run_read(run, unpacked), *end = at + run->count;
    Operation operation = {.kind = OPERATION_ASYNC};
    while ((operation.event = slots_next_event(&at, end)) &&
           (operation.async_end = slots_next_event(&at, end))) {
        Interval time = {event_start(operation.event), event_start(operation.async_end)};
        operation.elapsed = time;
        operation.total_ns = interval_length(time);
        if (range_touches(model, range, time.from, time.to) && !visit(context, &operation))
            return false;
    }
    return pacer_step(0);
}

bool model_walk_operations(const Model *model, TimeRange range, OperationFn visit, void *context) {
    bool ok = true;
    for (const Operation *next = NULL; ok && (next = model_next_operation(model, next, range));)
        ok = visit(context, next);
    const FinishedAsync *finished = &model->tables->finished;
    for (size_t i = 0; ok && i < finished->runs.count; i++)
        ok = walk_finished_run(model, &finished->runs.items[i], range, visit, context);
    return ok;
}

/* ---- Spans ---- */

typedef struct EnteredSpan {
    NestedSpan span;
    uint64_t limit; /* what starts before this is inside it, if not before its start */
    uint64_t whole_ns, inside_ns; /* in the range, at times when its isolate lost nothing */
} EnteredSpan;

typedef struct LaneWalk {
    ARRAY_OF(EnteredSpan) entered; /* above a root that stays */
    size_t first_stray, stray_end; /* indexes of those that are left; it takes them from the last */
    const Intervals *lost;
    Interval whole; /* the latest stretch that was found to have no loss */
    bool is_met, is_wanted;
} LaneWalk;

typedef struct Walk {
    const Model *model;
    SpanVisitor *visitor;
    LaneWalk *lanes;
    uint64_t piece_bits; /* a span whose head has none of these is no piece */
    SegmentCursor cursor;
    const Slot *spans[PACKED_RUN_SLOTS]; /* those of the segment */
} Walk;

/* Any flag may mean a piece, and so may cells. In version 1, a last piece has neither. */
static uint64_t find_piece_bits(const ModelTables *tables) {
    if (tables->linked.pasts.count != 0)
        return SLOT_MARKER;
    return EVENT_FLAG_BITS | slot_make_extra(tables->has_pieces ? SLOT_MAX_EXTRA : 0);
}

ALWAYS_INLINE bool walk_takes_as_plain(const Walk *walk, const Slot *span) {
    return (span->head & walk->piece_bits) == 0;
}

static int compare_stray_lane(const void *stray, const void *lane) {
    return (int64_t)((const StraySpan *)stray)->lane > *(const int64_t *)lane ? -1 : 0;
}

/* Returns NULL if out of memory. */
static LaneWalk *walk_meet_lane(Walk *walk, uint32_t index) {
    LaneWalk *lane = &walk->lanes[index];
    if (lane->is_met)
        return lane;
    const Model *model = walk->model;
    SpanVisitor *visitor = walk->visitor;
    size_t first = LOWER_BOUND(model->tables->strays, &(int64_t){index}, compare_stray_lane);
    size_t end =
        LOWER_BOUND(model->tables->strays, &(int64_t){(int64_t)index - 1}, compare_stray_lane);
    lane->is_met = true;
    lane->is_wanted =
        !visitor->wants_lane || visitor->wants_lane(visitor, &model->lanes.items[index]);
    lane->lost = &coverage_of_isolate(&model->coverage, model->lanes.items[index].isolate)->lost;
    if (!lane->is_wanted)
        return lane;
    lane->first_stray = first;
    lane->stray_end = end;
    EnteredSpan root = {.span = {.lane = index, .depth = UINT32_MAX}, .limit = UINT64_MAX};
    return ARRAY_PUSH(lane->entered, root) ? lane : NULL;
}

/* A lane's root holds every time but NO_END. */
ALWAYS_INLINE bool entered_holds(const EnteredSpan *entered, uint64_t start) {
    return entered->span.time.from <= start && start < entered->limit;
}

ALWAYS_INLINE bool entered_leave(EnteredSpan *top, SpanVisitor *visitor) {
    top->span.measures.self_ns = top->whole_ns - LESSER(top->whole_ns, top->inside_ns);
    top[-1].inside_ns += top->whole_ns;
    return visitor->leave(visitor, &top->span);
}

/* GCC would clear a compound literal with a string instruction, at a fifth of the walk's cost. */
ALWAYS_INLINE void entered_start(EnteredSpan *entered, Interval time, uint64_t limit,
                                 Measures measures) {
    const NestedSpan *parent = &entered[-1].span;
    entered->span.time = time;
    entered->span.lane = parent->lane;
    entered->span.depth = parent->depth + 1;
    entered->span.measures = measures;
    entered->span.node = parent->node;
    entered->span.site = parent->site;
    entered->span.bits = parent->bits;
    entered->limit = limit;
    entered->whole_ns = measures.total_ns;
    entered->inside_ns = 0;
}

/* Leaves the spans that do not hold this start; for NO_END, all. */
ALWAYS_INLINE bool walk_leave_to(Walk *walk, LaneWalk *lane, uint64_t start) {
    for (; lane->entered.count > 1; lane->entered.count--) {
        EnteredSpan *top = &lane->entered.items[lane->entered.count - 1];
        if (entered_holds(top, start))
            break;
        if (!entered_leave(top, walk->visitor))
            return false;
    }
    return true;
}

static NEVER_INLINE void walk_measure_near_loss(const Walk *walk, LaneWalk *lane,
                                                EnteredSpan *entered, const Slot *slot) {
    NestedSpan *span = &entered->span;
    lane->whole = intervals_gap_at(lane->lost, span->time.from);
    span->measures = measure_with_losses(walk->model, slot, span->time, walk->visitor->range);
    entered->whole_ns -=
        intervals_length(lane->lost, interval_within(span->time, walk->visitor->range));
}

ALWAYS_INLINE bool walk_enter(Walk *walk, LaneWalk *lane, const Slot *slot) {
    SpanVisitor *visitor = walk->visitor;
    uint64_t start = event_start(slot), limit = event_end(slot);
    Interval time = {start, limit == NO_END ? model_open_until(walk->model, slot, start) : limit};
    if (!range_touches(walk->model, visitor->range, start, time.to))
        return true;
    if (!walk_leave_to(walk, lane, start) || !ARRAY_RESERVE(lane->entered, 1))
        return false;
    EnteredSpan *entered = &lane->entered.items[lane->entered.count++];
    uint64_t length = interval_length(interval_within(time, visitor->range));
    entered_start(entered, time, limit, (Measures){length, 0, time.to <= visitor->range.to});
    if (UNLIKELY(start < lane->whole.from || time.to >= lane->whole.to))
        walk_measure_near_loss(walk, lane, entered, slot);
    Operation operation = {.event = slot, .elapsed = time, .total_ns = interval_length(time)};
    if (UNLIKELY(!walk_takes_as_plain(walk, slot))) {
        pieces_describe(walk->model, slot, &operation);
        entered->span.measures.is_counted &= !operation.is_open;
    }
    return visitor->enter(visitor, &entered->span, &operation);
}

/* Enters the strays that come before a span of this rank and start. Rank 0 is after them all. */
static NEVER_INLINE bool walk_enter_strays(Walk *walk, LaneWalk *lane, uint64_t rank,
                                           uint64_t start) {
    const ModelTables *tables = walk->model->tables;
    for (;; lane->stray_end--) {
        lane->stray_end =
            envelopes_skip_back(&tables->stray_times, lane->stray_end, walk->visitor->range);
        if (lane->stray_end <= lane->first_stray)
            break;
        const StraySpan *stray = &tables->strays.items[lane->stray_end - 1];
        bool is_outer =
            stray->start != start ? stray->start < start : stray->order < ORDER_IN_PLACE;
        if (stray->rank != rank ? stray->rank < rank : !is_outer)
            break;
        if (!walk_enter(walk, lane, stray->slot))
            return false;
    }
    return true;
}

static int compare_places(const void *left, const void *right) {
    ORDER_BY(*(const EventPlace *)left, *(const EventPlace *)right);
    return 0;
}

/* Lists the segment's spans that are no strays. Returns how many. */
static size_t walk_list_spans(Walk *walk) {
    const ModelTables *tables = walk->model->tables;
    const TimelineWindow *window = &walk->model->trace->window;
    const SegmentCursor *cursor = &walk->cursor;
    EventPlace first = segment_cursor_place(cursor, cursor->first);
    size_t count = 0, late = LOWER_BOUND(tables->late, &first, compare_places);
    const Slot *at = cursor->at, *plain_end = at;
    for (const Slot *slot; count != PACKED_RUN_SLOTS;) {
        if (window->rule == TIMELINE_WINDOW_NONE) {
            EventPlace next_late =
                late != tables->late.count ? tables->late.items[late] : UINT64_MAX;
            plain_end = cursor->first +
                        LESSER(next_late - first,
                               (size_t)LESSER(cursor->end - cursor->first, PACKED_RUN_SLOTS));
        }
        for (; at < plain_end && slot_is_plain_span(at); at++) {
            /* The segment before this one is read next, and no processor foresees that. */
            __builtin_prefetch((const void *)((uintptr_t)at - PACKED_RUN_SLOTS * sizeof(Slot)));
            walk->spans[count++] = at;
        }
        /* Where kinds alternate, a branch on each would often be mispredicted. */
        for (; at < plain_end && slot_is_bare(at); at++) {
            walk->spans[count] = at;
            count += slot_kind(at) == TIMELINE_KIND_SPAN;
        }
        if (count == PACKED_RUN_SLOTS || !(slot = slots_next_event(&at, cursor->end)))
            break;
        if (late != tables->late.count &&
            tables->late.items[late] == first + (EventPlace)(slot - cursor->first))
            late++;
        else if ((slot_is_plain_span(slot) ||
                  (slot_kind(slot) == TIMELINE_KIND_SPAN && !event_is_linked(slot))) &&
                 window_holds(window, slot))
            walk->spans[count++] = slot;
    }
    return count;
}

/* Most spans are plain, on the lane of the one before, and far from any stray, loss or edge of the
 * range. This does for a run of those what walk_segment would, in half the time. It takes them from
 * the first `*left` of the segment's list. */
static NEVER_INLINE bool walk_enter_plain_spans(Walk *walk, LaneWalk *lane, uint64_t owner,
                                                size_t *left) {
    SpanVisitor *visitor = walk->visitor;
    Interval clear = interval_within(lane->whole, visitor->range);
    clear.to = LESSER(clear.to, LATEST_TIME);
    if (lane->stray_end > lane->first_stray)
        clear.from =
            GREATER(clear.from, walk->model->tables->strays.items[lane->stray_end - 1].rank / 2);
    EnteredSpan *top = &lane->entered.items[lane->entered.count - 1];
    const EnteredSpan *last = &lane->entered.items[lane->entered.room - 1];
    Operation operation = {0};
    size_t count = *left;
    for (; count != 0 && top != last; count--) {
        const Slot *slot = walk->spans[count - 1];
        Interval time = {slot->start, slot->value};
        if (UNLIKELY(!walk_takes_as_plain(walk, slot) || slot->owner != owner ||
                     time.from <= clear.from || time.to < time.from || time.to >= clear.to))
            break;
        for (; !entered_holds(top, time.from); top--) {
            if (!entered_leave(top, visitor))
                return false;
        }
        operation.event = slot;
        operation.elapsed = time;
        operation.total_ns = interval_length(time);
        entered_start(++top, time, time.to, (Measures){operation.total_ns, 0, true});
        if (!visitor->enter(visitor, &top->span, &operation))
            return false;
    }
    lane->entered.count = (size_t)(top - lane->entered.items) + 1;
    *left = count;
    return true;
}

static bool walk_segment(Walk *walk) {
    const StraySpan *strays = walk->model->tables->strays.items;
    LaneWalk *lane = NULL;
    uint64_t owner = 0;
    for (size_t i = walk_list_spans(walk); i-- != 0;) {
        const Slot *slot = walk->spans[i];
        if (UNLIKELY(!lane || slot->owner != owner)) {
            owner = slot->owner;
            lane = walk_meet_lane(walk, model_find_lane(walk->model, slot, 0));
            if (!lane)
                return false;
        }
        if (!lane->is_wanted)
            continue;
        uint64_t start = event_start(slot), rank = span_rank(start, event_end(slot));
        if (UNLIKELY(lane->stray_end > lane->first_stray &&
                     strays[lane->stray_end - 1].rank >= rank) &&
            !walk_enter_strays(walk, lane, rank, start))
            return false;
        if (!walk_enter(walk, lane, slot) ||
            (i != 0 && walk_takes_as_plain(walk, walk->spans[i - 1]) &&
             !walk_enter_plain_spans(walk, lane, owner, &i)))
            return false;
    }
    return true;
}

/* A lane may have nothing in the range but strays. */
static bool walk_meet_lanes_of_strays(Walk *walk) {
    const ModelTables *tables = walk->model->tables;
    size_t i = 0;
    while ((i = envelopes_skip(&tables->stray_times, i, walk->visitor->range)) !=
           tables->strays.count) {
        if (!walk_meet_lane(walk, tables->strays.items[i++].lane))
            return false;
    }
    return true;
}

static bool segment_concerns(const Segment *segment, SegmentContent content, TimeRange range) {
    return (segment->contents & content) && segment->first <= range.to &&
           segment->last >= range.from;
}

uint64_t model_span_slots(const Model *model, TimeRange range) {
    const Segments *segments = &model->tables->layout.segments;
    uint64_t slots = 0;
    for (size_t i = 0;
         (i = envelopes_skip(&model->tables->segment_times, i, range)) != segments->count; i++)
        slots += segment_concerns(&segments->items[i], HOLDS_SPANS, range)
                     ? segments->items[i].count
                     : 0;
    return slots;
}

static bool walk_spans_of_segments(const Model *model, SpanVisitor *visitor,
                                   SegmentContent content) {
    const Segments *segments = &model->tables->layout.segments;
    Walk *walk = heap_allocate(sizeof *walk);
    LaneWalk *lanes = heap_allocate_zeroed(model->lanes.count, sizeof *lanes);
    bool ok = walk && lanes;
    if (ok) {
        walk->model = model;
        walk->visitor = visitor;
        walk->lanes = lanes;
        walk->piece_bits = find_piece_bits(model->tables);
        walk->cursor.segments = segments;
    }
    const Envelopes *times = &model->tables->segment_times;
    for (size_t left = segments->count;
         ok && (left = envelopes_skip_back(times, left, visitor->range)) != 0; left--) {
        if (segment_concerns(&segments->items[left - 1], content, visitor->range)) {
            segment_cursor_enter(&walk->cursor, &segments->items[left - 1]);
            ok = walk_segment(walk) && pacer_step(segments->items[left - 1].count);
        }
    }
    ok = ok && walk_meet_lanes_of_strays(walk);
    for (uint32_t i = 0; lanes && i < model->lanes.count; i++) {
        if (!lanes[i].is_met)
            continue;
        ok = ok && walk_enter_strays(walk, &lanes[i], 0, 0) &&
             walk_leave_to(walk, &lanes[i], NO_END);
        heap_free(lanes[i].entered.items);
    }
    heap_free(lanes);
    heap_free(walk);
    return ok;
}

bool model_walk_spans(const Model *model, SpanVisitor *visitor) {
    return walk_spans_of_segments(model, visitor, HOLDS_SPANS);
}

bool model_walk_pieces(const Model *model, SpanVisitor *visitor) {
    return walk_spans_of_segments(
        model, visitor, model->tables->layout.has_older_pieces ? HOLDS_SPANS : HOLDS_PIECES);
}

/* ---- Points ---- */

bool model_walk_points(const Model *model, PointVisitor *visitor) {
    const Segments *segments = &model->tables->layout.segments;
    SegmentCursor cursor = {.segments = segments};
    for (size_t i = 0;
         (i = envelopes_skip(&model->tables->segment_times, i, visitor->range)) != segments->count;
         i++) {
        if (!segment_concerns(&segments->items[i],
                              visitor->wants_only_logs ? HOLDS_LOGS : HOLDS_POINTS, visitor->range))
            continue;
        if (!pacer_step(0))
            return false;
        segment_cursor_enter(&cursor, &segments->items[i]);
        for (const Slot *slot; (slot = segment_next_event(&cursor));) {
            if (event_is_of(slot, POINT_KINDS) && window_holds(&model->trace->window, slot) &&
                range_touches(model, visitor->range, event_start(slot), event_start(slot)) &&
                !visitor->visit(visitor, slot,
                                event_is_slice(slot) ? model_find_lane(model, slot, 0) : NO_LANE))
                return false;
        }
    }
    return true;
}
