#include "runtime/model/index/time_index.h"

#include "runtime/model/events.h"

#include <math.h>

/* One walk, of one model after another. */
typedef struct Scan {
    SpanVisitor spans;
    PointVisitor points;
    const TimeIndex *index;
    TimeIndex *unbuilt; /* the same, while the scan is filling it in; or else NULL */
    Interval starts;
    Longest *longest;
    uint64_t *earlier;
    const TimelineTrace *trace;
    uint32_t first_lane; /* the track of this model's lane 0 */
} Scan;

/* ---- Bars ---- */

ALWAYS_INLINE bool scan_has_start(const Scan *scan, uint64_t start) {
    return scan->starts.from <= start && start < scan->starts.to;
}

ALWAYS_INLINE bool scan_takes(const Scan *scan, const Slot *event, Interval time) {
    bool lasts_into = time.from < scan->starts.from && time.to > scan->starts.from;
    return (scan_has_start(scan, time.from) || (lasts_into && scan->earlier)) &&
           scan->index->filter->takes(scan->index->filter, scan->trace, event);
}

ALWAYS_INLINE bool scan_offer(const Scan *scan, const Bar *bar) {
    if (scan->earlier && bar->time.from < scan->starts.from)
        scan->earlier[bar->track]++;
    return longest_excludes(scan->longest, bar) || longest_add(scan->longest, bar, true);
}

ALWAYS_INLINE bool scan_note_start(const Scan *scan, uint32_t track, uint64_t start) {
    return !scan->unbuilt || time_series_add(&scan->unbuilt->tracks.items[track].starts, start, 0);
}

/* A span's `bits` say whether the scan took it. */
static bool scan_enter(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    const Scan *scan = (const Scan *)self;
    span->bits = scan_takes(scan, operation->event, span->time);
    return !span->bits || scan_offer(scan, &(Bar){.time = span->time,
                                                  .event = operation->event,
                                                  .track = scan->first_lane + span->lane,
                                                  .depth = span->depth,
                                                  .is_open = event_is_open(operation->event)});
}

/* A lane's spans are left in order of start, which packs best. */
static bool scan_leave(SpanVisitor *self, const NestedSpan *span) {
    const Scan *scan = (const Scan *)self;
    return !span->bits || scan_note_start(scan, scan->first_lane + span->lane, span->time.from);
}

/* Returns NO_NUMBER if out of memory. */
static uint32_t scan_find_track(const Scan *scan, const Slot *event, TrackKind kind) {
    TimeIndex *unbuilt = scan->unbuilt;
    uint32_t isolate = slot_isolate(event), lanes = (uint32_t)scan->index->lane_count;
    if (!unbuilt)
        return lanes + numbering_find(&scan->index->track_numbers, isolate, kind);
    uint32_t number = numbering_add(&unbuilt->track_numbers, isolate, kind);
    Track track = {.trace = scan->trace, .kind = kind, .lane.isolate = isolate};
    if (number == NO_NUMBER ||
        (lanes + number == unbuilt->tracks.count && !ARRAY_PUSH(unbuilt->tracks, track)))
        return NO_NUMBER;
    return lanes + number;
}

static bool scan_bar(const Scan *scan, const Bar *bar) {
    return bar->track != NO_NUMBER && scan_offer(scan, bar) &&
           scan_note_start(scan, bar->track, bar->time.from);
}

static bool scan_operation(const Scan *scan, const Operation *operation) {
    bool is_frame = operation->kind == OPERATION_FRAME;
    Bar bar = {.time = operation->elapsed,
               .event = operation->event,
               .async_end = operation->async_end,
               .is_open = operation->is_open};
    /* The last mark of a set starts no frame that anyone waits for, so it is only an instant. */
    if (is_frame && operation->is_open)
        bar = (Bar){.time = {bar.time.from, bar.time.from}, .event = bar.event, .depth = NO_DEPTH};
    if ((operation->kind == OPERATION_SPAN && !operation->is_asleep) ||
        !scan_takes(scan, bar.event, bar.time))
        return true;
    bar.track = scan_find_track(scan, bar.event, is_frame ? TRACK_FRAMES : TRACK_ASYNC);
    return scan_bar(scan, &bar);
}

/* ---- Points ---- */

static double counted_value(TimelineValue value) {
    if (value.type == TIMELINE_TYPE_DOUBLE)
        return value.as.real;
    return value.type == TIMELINE_TYPE_UINT ? (double)value.as.bits : (double)value.as.integer;
}

static NEVER_INLINE bool add_counter_value(TimeIndex *index, const TimelineTrace *trace,
                                           const Slot *event) {
    DecodedEvent decoded;
    const TimelineRecord *record = &decoded.record;
    if (!decode_event(trace, event, &decoded) || !isfinite(counted_value(record->value)))
        return true;
    uint32_t name =
        text_numbering_add(&index->counter_names, record->name.bytes, record->name.length);
    uint32_t number =
        name != NO_NUMBER ? numbering_add(&index->counter_numbers, name, record->isolate) : name;
    if (number == index->counters.count) {
        Counter counter = {trace,
                           record->isolate,
                           record->name,
                           {.has_values = true},
                           event_is_of(event, POOL_KINDS)};
        counter.name.bytes = index->counter_names.texts.items[name].bytes;
        if (!ARRAY_PUSH(index->counters, counter))
            return false;
    }
    return number != NO_NUMBER && time_series_add(&index->counters.items[number].values,
                                                  event_start(event), counted_value(record->value));
}

static bool scan_point(PointVisitor *self, const Slot *event, uint32_t lane) {
    const Scan *scan = (const Scan *)((const char *)self - offsetof(Scan, points));
    Bar bar = {.time = {event_start(event), event_start(event)}, .event = event, .depth = NO_DEPTH};
    if (!scan_takes(scan, event, bar.time))
        return true;
    if (event_is_of(event, COUNTER_KINDS))
        return !scan->unbuilt || add_counter_value(scan->unbuilt, scan->trace, event);
    bar.track =
        lane != NO_LANE ? scan->first_lane + lane : scan_find_track(scan, event, TRACK_ASYNC);
    return scan_bar(scan, &bar);
}

/* ---- The whole ---- */

static bool scan_models(Scan scan) {
    /* A range leaves out what is empty at its start, so this one starts sooner. */
    TimeRange range = {scan.starts.from - (scan.starts.from != 0), scan.starts.to};
    scan.spans = (SpanVisitor){.range = range, .enter = scan_enter, .leave = scan_leave};
    scan.points = (PointVisitor){.range = range, .visit = scan_point};
    bool ok = true;
    for (size_t i = 0; ok && i < scan.index->models->count; i++) {
        const Model *model = scan.index->models->items[i];
        scan.trace = model->trace;
        if (model->extent.from <= range.to && model->extent.to >= range.from)
            ok = model_walk_spans(model, &scan.spans) && model_walk_points(model, &scan.points);
        for (const Operation *each = NULL; ok && (each = model_next_operation(model, each, range));)
            ok = scan_operation(&scan, each);
        scan.first_lane += (uint32_t)model->lanes.count;
    }
    return ok;
}

bool time_index_scan(const TimeIndex *index, Interval starts, Longest *longest, uint64_t *earlier) {
    return scan_models(
        (Scan){.index = index, .starts = starts, .longest = longest, .earlier = earlier});
}

static bool add_lanes(TimeIndex *index) {
    for (size_t i = 0; i < index->models->count; i++) {
        const Model *model = index->models->items[i];
        for (size_t lane = 0; lane < model->lanes.count; lane++) {
            if (!ARRAY_PUSH(index->tracks,
                            (Track){.trace = model->trace, .lane = model->lanes.items[lane]}))
                return false;
        }
    }
    index->lane_count = index->tracks.count;
    return true;
}

bool time_index_build(TimeIndex *index) {
    const BucketEdges *edges = index->edges;
    index->buckets = heap_allocate_zeroed(edges->count, sizeof *index->buckets);
    bool ok = index->buckets && add_lanes(index);
    /* It goes back in time, as each walk does, so that the starts on a lane keep falling. */
    for (size_t end = edges->count + 1; ok && end-- != 0;) {
        Longest none = {0}, *longest = &none;
        if (end != 0 && end != edges->count) {
            longest = &index->buckets[end - 1];
            longest->limit = index->bars_per_bucket;
        }
        Interval starts = {end != 0 ? edges->items[end - 1] : 0,
                           end != edges->count ? edges->items[end] : UINT64_MAX};
        ok = ARRAY_RESERVE(longest->bars, longest->limit) &&
             scan_models(
                 (Scan){.index = index, .unbuilt = index, .starts = starts, .longest = longest});
        longest_sort(longest);
    }
    for (size_t i = 0; ok && i < index->tracks.count; i++)
        ok = time_series_finish(&index->tracks.items[i].starts);
    for (size_t i = 0; ok && i < index->counters.count; i++)
        ok = time_series_finish(&index->counters.items[i].values);
    return ok;
}

void time_index_free(TimeIndex *index) {
    for (size_t i = 0; index->buckets && i < index->edges->count; i++)
        longest_free(&index->buckets[i]);
    for (size_t i = 0; i < index->tracks.count; i++)
        time_series_free(&index->tracks.items[i].starts);
    for (size_t i = 0; i < index->counters.count; i++)
        time_series_free(&index->counters.items[i].values);
    heap_free(index->buckets);
    heap_free(index->tracks.items);
    heap_free(index->counters.items);
    heap_free(index->track_numbers.keys);
    heap_free(index->counter_numbers.keys);
    text_numbering_free(&index->counter_names);
}
