#include "runtime/model/layout.h"

#include "runtime/base/pacer.h"
#include "runtime/base/sort.h"
#include "runtime/model/depths.h"

bool layout_holds(const Layout *layout, uint32_t trace, const Slot *slot) {
    return window_holds(&layout->window, slot) &&
           window_holds(&layout->traces[trace]->window, slot);
}

static inline void layout_note_shown(Layout *layout, uint64_t events, uint64_t first,
                                     uint64_t last) {
    layout->events += events;
    layout->first = LESSER(layout->first, first);
    layout->last = GREATER(layout->last, last);
}

static inline bool layout_packs_async(const Layout *layout) {
    return !IS_MINIMAL && layout->finished;
}

static inline uint64_t last_time(uint64_t start, uint64_t end) {
    return end == NO_END ? start : end;
}

/* ---- The first pass, which finds the segments and sizes the tables ---- */

typedef struct Survey {
    Layout *layout;
    SegmentReader *reader;
    size_t async, frames, timed, flow_ends;
    uint64_t owner;
    uint64_t earliest_async; /* in the latest segment */
    Depths depths;
    SegmentCursor cursor;
} Survey;

static void survey_owner(Survey *survey, const Slot *slot) {
    uint32_t ids[] = {slot_thread(slot), slot_isolate(slot)};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        if (ids[i] > survey->layout->last_id && ids[i] < LAYOUT_THREAD_LIMIT)
            survey->layout->last_id = ids[i];
    }
    survey->owner = slot->owner;
}

/* What a segment holds for having events of these kinds, whatever their flags. */
static unsigned contents_of_kinds(unsigned kinds) {
    return (kinds & POINT_KINDS ? HOLDS_POINTS : 0U) |
           (kinds & SAMPLED_KINDS ? HOLDS_SAMPLES : 0U) | (kinds & POOL_KINDS ? HOLDS_POOLS : 0U) |
           (kinds & 1 << TIMELINE_KIND_LOG ? HOLDS_LOGS : 0U);
}

/* Most events have no flags, and then their kind says it all. This takes the others, and returns
 * their SegmentContents. */
static NEVER_INLINE unsigned survey_flagged_event(Survey *survey, const Slot *slot) {
    unsigned contents = contents_of_kinds(1U << slot_kind(slot));
    if (event_is_linked(slot)) {
        contents |= HOLDS_LINKED;
        ++*(event_is_async(slot)   ? &survey->async
            : event_is_slice(slot) ? &survey->timed
                                   : &survey->frames);
    } else if (slot_kind(slot) == TIMELINE_KIND_SPAN) {
        contents |= HOLDS_SPANS;
    }
    if (!IS_MINIMAL && (slot_flags(slot) & TIMELINE_RECORD_SUSPENDED) &&
        !slot_find_cell(slot, CELL_FIRST_START)) {
        contents |= HOLDS_PIECES;
        survey->layout->has_older_pieces = true;
    }
    return contents;
}

ALWAYS_INLINE unsigned survey_cells(Survey *survey, const Word *cell, const Word *end) {
    static const uint8_t contents_of[256] = {[TIMELINE_TYPE_FLOW_OUT + 1] = HOLDS_FLOWS,
                                             [TIMELINE_TYPE_FLOW_IN + 1] = HOLDS_FLOWS,
                                             [CELL_FIRST_START] = HOLDS_PIECES};
    unsigned contents = 0;
    for (size_t left = (size_t)(end - cell), size; left != 0; cell += size, left -= size) {
        size = LESSER(cell_size(*cell), left);
        if (UNLIKELY(contents_of[cell_type(*cell)] != 0)) {
            contents |= contents_of[cell_type(*cell)];
            survey->flow_ends += cell_is_flow(*cell);
        }
    }
    return contents;
}

static unsigned survey_kinds(Survey *survey, const uint16_t counts[16]) {
    unsigned kinds = 0;
    for (unsigned kind = 0; kind < 16; kind++) {
        kinds |= (unsigned)(counts[kind] != 0) << kind;
        survey->async += ASYNC_KINDS >> kind & 1 ? counts[kind] : 0;
        survey->layout->events += counts[kind];
    }
    survey->frames += counts[TIMELINE_KIND_FRAME];
    return (kinds & 1 << TIMELINE_KIND_SPAN ? HOLDS_SPANS : 0U) |
           (kinds & LINKED_KINDS ? HOLDS_LINKED : 0U) | contents_of_kinds(kinds);
}

/* Takes the events that start within a segment's length of `start`, and returns their end. */
static NEVER_INLINE const Slot *survey_segment(Survey *survey, Segment *segment, const Slot *start,
                                               const Slot *end) {
    uint64_t first = UINT64_MAX, last = 0, earliest_async = LATEST_TIME;
    uint16_t counts[16] = {0}, plain_spans = 0;
    unsigned contents = 0;
    const Slot *next = start, *full = start + LESSER(end - start, PACKED_RUN_SLOTS);
    while (next < full) {
        const Slot *slot = next++;
        if (!PREFERS_SIZE && LIKELY(slot_is_plain_span(slot))) {
            plain_spans++;
            last = GREATER(last, slot->value);
        } else if (slot_is_head(slot) && slot_size(slot) <= (size_t)(end - slot)) {
            next = slot + slot_size(slot);
            contents |= survey_cells(survey, slot_cells(slot), (const Word *)next);
            if (LIKELY(slot_flags(slot) == 0)) {
                counts[slot_kind(slot)]++;
            } else {
                contents |= survey_flagged_event(survey, slot);
                survey->layout->events++;
            }
            if (slot_kind(slot) == TIMELINE_KIND_SPAN && !event_is_open(slot))
                last = GREATER(last, slot->value);
            if (!IS_MINIMAL && event_is_async(slot))
                earliest_async = LESSER(earliest_async, slot->start);
        } else {
            continue;
        }
        first = LESSER(first, slot->start);
        last = GREATER(last, slot->start);
        if (UNLIKELY(slot->owner != survey->owner))
            survey_owner(survey, slot);
    }
    counts[TIMELINE_KIND_SPAN] += plain_spans;
    survey->earliest_async = earliest_async;
    segment->first = first == UINT64_MAX && last == 0 ? first : LESSER(first, LATEST_TIME);
    segment->last = LESSER(last, LATEST_TIME);
    segment->count = (uint16_t)(next - start);
    segment->contents = (uint8_t)(contents | survey_kinds(survey, counts));
    survey->layout->has_samples |= (segment->contents & HOLDS_SAMPLES) != 0;
    layout_note_shown(survey->layout, 0, segment->first, segment->last);
    return next;
}

static bool survey_depths(Depths *depths, const Slot *at, const Slot *end) {
    for (const Slot *slot; (slot = slots_next_event(&at, end));) {
        if (slot_kind(slot) == TIMELINE_KIND_SPAN && !event_is_linked(slot) &&
            !depths_add(depths, slot))
            return false;
    }
    return true;
}

static bool survey_run(Survey *survey, uint32_t trace, const SlotRun *run) {
    Segments *segments = &survey->layout->segments;
    SegmentCursor *cursor = &survey->cursor;
    const Slot *slots = slot_run_read(run, cursor->unpacked), *end = slots + run->count;
    for (const Slot *at = slots; at != end;) {
        Segment *segment = &segments->items[segments->count++];
        *segment = (Segment){.run = run, .offset = (size_t)(at - slots), .trace = trace};
        cursor->segment = segment;
        cursor->at = cursor->first = at;
        size_t async_before = survey->async;
        cursor->end = at = survey_segment(survey, segment, at, end);
        if (layout_packs_async(survey->layout) && survey->async != async_before &&
            !ARRAY_PUSH(survey->layout->finished->sources,
                        (AsyncSegment){survey->earliest_async, (uint32_t)segments->count - 1,
                                       (uint32_t)async_before}))
            return false;
        if (!IS_MINIMAL && survey->layout->limits_depth &&
            !survey_depths(&survey->depths, cursor->first, at))
            return false;
        if (!IS_MINIMAL && survey->reader &&
            (!survey->reader->read(survey->reader, cursor) || !pacer_step(segment->count)))
            return false;
    }
    return true;
}

/* A run gives no more segments than this counts, since each but its last is full. */
static bool reserve_segments(Layout *layout) {
    size_t count = 0;
    for (size_t trace = 0; trace < layout->trace_count; trace++) {
        for (size_t i = 0; i < layout->traces[trace]->runs.count; i++)
            count += (layout->traces[trace]->runs.items[i].count + PACKED_RUN_SLOTS - 1) /
                     PACKED_RUN_SLOTS;
    }
    return ARRAY_RESERVE(layout->segments, count);
}

static bool survey_traces(Survey *survey) {
    for (uint32_t trace = 0; trace < survey->layout->trace_count; trace++) {
        const TimelineTrace *events = survey->layout->traces[trace];
        for (size_t i = 0; i < events->runs.count; i++) {
            if (events->runs.items[i].count != 0 &&
                !survey_run(survey, trace, &events->runs.items[i]))
                return false;
        }
    }
    survey->cursor.segment = NULL;
    survey->cursor.at = survey->cursor.end = NULL;
    return true;
}

/* ---- The tables ---- */

static COLD bool refuse_linked_events(void) {
    timeline_fail(TIMELINE_ERROR_LIMIT,
                  "the trace has over %d async events, frames and spans with given times",
                  LAYOUT_MAX_LINKED);
    return false;
}

/* Whether a span outside the windows still takes room on its lane: an adjoining window drew it. */
static COLD bool drawn_elsewhere(const Layout *layout, const TimelineTrace *trace,
                                 const Slot *slot) {
    uint64_t from = layout->window.rule == TIMELINE_WINDOW_FINISHED ? layout->window.from : 0;
    if (trace->window.rule == TIMELINE_WINDOW_FINISHED)
        from = GREATER(from, trace->window.from);
    return !IS_MINIMAL && layout->joinable && slot_kind(slot) == TIMELINE_KIND_SPAN &&
           (!(slot_flags(slot) & TIMELINE_RECORD_TIMED) || slot_stamp(slot) < from);
}

static NEVER_INLINE bool place_slice(Layout *layout, const SegmentCursor *cursor,
                                     const Slot *slot) {
    uint32_t trace = cursor->segment->trace;
    bool is_hidden = layout_has_window(layout, trace) && !layout_holds(layout, trace, slot);
    if (is_hidden && !drawn_elsewhere(layout, layout->traces[trace], slot))
        return true;
    if (layout->placed.count == LAYOUT_MAX_LINKED)
        return refuse_linked_events();
    slot = event_copies_keep(&layout->copies, cursor, slot);
    if (!slot || !ARRAY_RESERVE(layout->placed, 1))
        return false;
    const Label *name = event_lane_label(layout->traces[trace], slot);
    uint32_t order = (uint32_t)layout->placed.count++;
    PlacedSlice *slice = &layout->placed.items[order];
    *slice = (PlacedSlice){.slot = slot,
                           .lane = name ? label_name_hash(name) : slot_thread(slot),
                           .start = event_start(slot),
                           .end = event_end(slot),
                           .isolate = slot_isolate(slot),
                           .trace = trace,
                           .order = order,
                           .is_named = name != NULL,
                           .is_hidden = is_hidden,
                           .is_fixed = is_hidden || !event_is_linked(slot)};
    return true;
}

static bool fill_tables(Survey *survey) {
    Layout *layout = survey->layout;
    if (survey->async + survey->frames + survey->timed > LAYOUT_MAX_LINKED)
        return refuse_linked_events();
    bool packs = layout_packs_async(layout);
    bool ok = (packs ? finished_async_fill(layout->finished, layout)
                     : ARRAY_RESERVE(layout->async, survey->async)) &&
              ARRAY_RESERVE(layout->frames, survey->frames) &&
              ARRAY_RESERVE(layout->placed, survey->timed);
    SegmentCursor *cursor = &survey->cursor;
    cursor->wanted = packs && survey->frames + survey->timed == 0 ? 0 : HOLDS_LINKED;
    for (const Slot *slot; ok && (slot = segments_next_event(cursor));) {
        if (!event_is_linked(slot) || (packs && event_is_async(slot)))
            continue;
        if (event_is_slice(slot)) {
            ok = place_slice(layout, cursor, slot);
            continue;
        }
        uint32_t trace = cursor->segment->trace;
        slot = event_copies_keep(&layout->copies, cursor, slot);
        ok = slot && ARRAY_RESERVE(layout->async, event_is_async(slot) ? 1U : 0U);
        if (ok && event_is_async(slot))
            layout_add_async(layout, slot, trace, (uint32_t)layout->async.count);
        else
            ok =
                ok && ARRAY_PUSH(layout->frames,
                                 (Frame){.slot = slot,
                                         .set = hash_text(decode_name(layout->traces[trace], slot)),
                                         .start = event_start(slot),
                                         .stamp = slot_stamp(slot),
                                         .isolate = slot_isolate(slot),
                                         .trace = trace});
    }
    return ok;
}

/* A start or an end of a slice whose times were given, on a thread's own lane. */
typedef struct Edge {
    uint64_t owner, time;
} Edge;

typedef ARRAY_OF(Edge) Edges;

static inline int compare_edges(const void *left, const void *right) {
    const Edge *a = left, *b = right;
    ORDER_BY(a->owner, b->owner);
    ORDER_BY(a->time, b->time);
    return 0;
}

/* Whether any of the sorted `edges` lies within an event, on its lane. `*hint` is where the last
 * search ended, which is usually where this one would. */
static bool event_meets_edge(const Slot *slot, const Edges *edges, size_t *hint) {
    Edge start = {slot->owner, event_start(slot)};
    size_t low = *hint, high = *hint;
    if (low != 0 && compare_edges(&edges->items[low - 1], &start) >= 0)
        low = 0;
    if (high != edges->count && compare_edges(&edges->items[high], &start) < 0)
        high = edges->count;
    *hint = low == high ? low
                        : low + lower_bound(edges->items + low, high - low, sizeof start, &start,
                                            compare_edges);
    return *hint != edges->count && edges->items[*hint].owner == start.owner &&
           edges->items[*hint].time <= event_end(slot);
}

/* Recorded slices nest among themselves, but may tie with or cross one whose times were given.
 * Those that hold one of its edges are placed with it, as are all those of a thread that may be
 * too deep. */
static NEVER_INLINE bool place_neighbours(Survey *survey) {
    Layout *layout = survey->layout;
    SegmentCursor *cursor = &survey->cursor;
    cursor->segment = NULL;
    cursor->wanted = HOLDS_SPANS | HOLDS_POINTS;
    if ((layout->placed.count == 0 && !survey->depths.any_suspect) ||
        !segment_cursor_advance(cursor))
        return true;
    Edges edges = {0};
    size_t on_threads = 0, hint = 0;
    for (size_t i = 0; i < layout->placed.count; i++)
        on_threads += !layout->placed.items[i].is_named;
    bool ok = ARRAY_RESERVE(edges, 2 * on_threads), deep = false;
    for (size_t i = 0; ok && i < layout->placed.count; i++) {
        const PlacedSlice *slice = &layout->placed.items[i];
        if (!slice->is_named && !slice->is_hidden) {
            edges.items[edges.count++] = (Edge){slice->slot->owner, slice->start};
            edges.items[edges.count++] = (Edge){slice->slot->owner, slice->end};
        }
    }
    SORT_INLINE(edges, compare_edges);
    bool wanted = edges.count != 0 || survey->depths.any_suspect;
    for (const Slot *slot; ok && wanted && (slot = segments_next_event(cursor));) {
        if (!event_is_slice(slot) || event_is_linked(slot))
            continue;
        ok = IS_MINIMAL || depths_judge(&survey->depths, slot, &deep);
        if (ok && (deep || event_meets_edge(slot, &edges, &hint)))
            ok = place_slice(layout, cursor, slot) &&
                 ARRAY_PUSH(layout->moved, segment_cursor_place(cursor, slot));
    }
    heap_free(edges.items);
    return ok;
}

/* The first pass has noted every event, so this starts again if any is hidden. */
static NEVER_INLINE void note_shown_events(Layout *layout) {
    layout->events = layout->last = 0;
    layout->first = UINT64_MAX;
    SegmentCursor cursor = {.segments = &layout->segments,
                            .wanted = HOLDS_SPANS | HOLDS_POINTS | HOLDS_LINKED};
    for (const Slot *slot; (slot = segments_next_event(&cursor));) {
        if ((event_is_slice(slot) || !event_is_linked(slot)) &&
            layout_holds(layout, cursor.segment->trace, slot))
            layout_note_shown(layout, 1, event_start(slot),
                              last_time(event_start(slot), event_end(slot)));
    }
    for (size_t i = 0; i < layout->async.count; i++) {
        const AsyncEvent *event = &layout->async.items[i];
        if (!event->is_hidden)
            layout_note_shown(layout, 1, event->time, event->time);
    }
    if (layout_packs_async(layout))
        layout_note_shown(layout, layout->finished->events, layout->finished->first,
                          layout->finished->last);
    for (size_t i = 0; i < layout->frames.count; i++) {
        const Frame *frame = &layout->frames.items[i];
        if (!frame->is_hidden)
            layout_note_shown(layout, 1, frame->start, last_time(frame->start, frame->end));
    }
}

bool layout_build(Layout *layout, SegmentReader *reader) {
    Survey *survey = heap_allocate(sizeof *survey);
    if (!survey)
        return false;
    memset(survey, 0, offsetof(Survey, cursor.unpacked));
    survey->layout = layout;
    survey->reader = reader;
    survey->cursor.segments = &layout->segments;
    layout->first = UINT64_MAX;
    bool ok = reserve_segments(layout) && survey_traces(survey) && fill_tables(survey) &&
              place_neighbours(survey);
    size_t flow_ends = layout->has_arrows ? survey->flow_ends : 0;
    if (!IS_MINIMAL)
        depths_free(&survey->depths);
    heap_free(survey);
    RowHeaps heaps = {0};
    ok = ok && rows_assign(layout->placed.items, layout->placed.count,
                           !IS_MINIMAL && layout->limits_depth, &heaps);
    heap_free((void *)heaps.fixed.items);
    heap_free((void *)heaps.movable.items);
    if (!ok || !pairs_match_async(layout))
        return false;
    pairs_match_frames(layout);
    bool hides = layout->has_orphans;
    for (uint32_t trace = 0; trace < layout->trace_count; trace++)
        hides |= layout_has_window(layout, trace);
    if (hides)
        note_shown_events(layout);
    for (size_t i = 0; !hides && i < layout->frames.count; i++)
        layout->events -= layout->frames.items[i].is_hidden;
    layout->first = LESSER(layout->first, layout->last);
    return flow_ends == 0 || arrows_connect(layout, flow_ends, NULL);
}

COLD void layout_free(Layout *layout) {
    event_copies_free(&layout->copies);
    heap_free(layout->segments.items);
    heap_free(layout->async.items);
    heap_free(layout->frames.items);
    heap_free(layout->placed.items);
    heap_free(layout->moved.items);
    heap_free(layout->arrows.items);
}

static int compare_with_isolate(const void *event, const void *isolate) {
    return ((const AsyncEvent *)event)->isolate < *(const uint32_t *)isolate ? -1 : 0;
}

COLD uint64_t layout_orphans(const Layout *layout, uint32_t isolate) {
    const AsyncEvent *events = layout->async.items;
    uint64_t orphans = 0;
    for (size_t i = LOWER_BOUND(layout->async, &isolate, compare_with_isolate);
         layout->has_orphans && i < layout->async.count && events[i].isolate == isolate; i++)
        orphans += events[i].begin == NO_INDEX;
    return orphans;
}
