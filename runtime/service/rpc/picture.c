/* getSpans: a picture of a range whose size does not grow with the number of events in it.
 *
 * The longest events are listed, which keeps every listed span's parents listed too. The rest are
 * counted by lane and column, and each counter gives its highest value in each column. */
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/range.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_SPANS = 1500,
    MAX_SPANS = 20000,
    COLUMNS = 400,
    MAX_LANES = 64,
    MAX_COUNTERS = 8,
    MAX_ARGS = 12,
    MAX_TEXT = 256
};

typedef struct Lane {
    uint32_t isolate, thread;
    TimelineLabel label;
    json_t *description;
    uint32_t unlisted[COLUMNS];
} Lane;

typedef struct Counter {
    uint32_t isolate;
    char name[MAX_TEXT];
    size_t name_length;
    json_t *description;
    double highest[COLUMNS]; /* NaN where there is no value */
    double carried;          /* the value that it had when the range began, or NaN */
    uint64_t carried_since;
} Counter;

typedef struct Picture {
    const Request *request;
    Range range;
    double columns_per_nano;
    const char *only_name, *only_stream;
    size_t limit;

    /* A heap of the `limit` + 1 longest durations, with the shortest on top. */
    uint64_t *longest;
    size_t longest_count;
    uint64_t cutoff; /* longer events are listed */
    size_t tie_room; /* and so many of this length */

    json_t *spans;
    uint64_t unlisted, off_lanes;
    size_t lane_count, latest_lane, counter_count;
    Lane lanes[MAX_LANES];
    Counter counters[MAX_COUNTERS];
} Picture;

/* ---- What an event is ---- */

static bool is_counter(const TimelineRecord *record) {
    return record->kind == TIMELINE_KIND_COUNTER || record->kind == TIMELINE_KIND_ALLOCATE ||
           record->kind == TIMELINE_KIND_FREE;
}

static bool text_matches(TimelineText text, const char *bytes, size_t length) {
    return text.length == length && (length == 0 || memcmp(text.bytes, bytes, length) == 0);
}

static bool is_wanted(const Picture *picture, const TimelineRecord *record) {
    const char *name = picture->only_name;
    const char *stream = picture->only_stream;
    return record->kind != TIMELINE_KIND_ASYNC_END &&
           (!name || text_matches(record->name, name, strlen(name))) &&
           (!stream || text_matches(record->stream, stream, strlen(stream)));
}

static uint64_t duration_of(const Picture *picture, const TimelineRecord *record) {
    bool unfinished = (record->flags & TIMELINE_RECORD_UNFINISHED) != 0;
    uint64_t end = unfinished ? picture->range.whole.last : record->end;
    return end > record->start ? end - record->start : 0;
}

static size_t column_of(const Picture *picture, uint64_t time) {
    if (time <= picture->range.from)
        return 0;
    double column = (double)(time - picture->range.from) * picture->columns_per_nano;
    return column < COLUMNS ? (size_t)column : COLUMNS - 1;
}

/* ---- As JSON ---- */

static json_t *describe_text(const char *bytes, size_t length, bool cut) {
    size_t shown = length < MAX_TEXT ? length : MAX_TEXT;
    while (shown != 0 && shown < length && (bytes[shown] & 0xc0) == 0x80)
        shown--;
    json_t *text = value_text(bytes, shown);
    if (!text || (shown == length && !cut))
        return text;
    json_t *marked = json_sprintf("%s\xe2\x80\xa6", json_string_value(text));
    json_decref(text);
    return marked;
}

/* As text, which keeps 64-bit numbers exact for JavaScript. NULL for what is not shown. */
static json_t *describe_value(TimelineValue value) {
    switch (value.type) {
    case TIMELINE_TYPE_INT:
        return json_sprintf("%" PRId64, value.as.integer);
    case TIMELINE_TYPE_UINT:
        return json_sprintf("%" PRIu64, value.as.bits);
    case TIMELINE_TYPE_POINTER:
        return json_sprintf("0x%" PRIx64, value.as.bits);
    case TIMELINE_TYPE_BOOL:
        return json_boolean(value.as.bits != 0);
    case TIMELINE_TYPE_DOUBLE:
        return isfinite(value.as.real) ? json_real(value.as.real)
                                       : json_sprintf("%f", value.as.real);
    case TIMELINE_TYPE_STRING:
    case TIMELINE_TYPE_JSON:
        return describe_text(value.as.text, value.length, (value.flags & TIMELINE_VALUE_CUT) != 0);
    case TIMELINE_TYPE_NULL:
        return json_null();
    default:
        return NULL;
    }
}

static json_t *describe_name(TimelineText text) {
    return describe_text(text.bytes, text.length, text.cut);
}

static json_t *describe_args(const TimelineRecord *record) {
    json_t *args = json_array();
    for (size_t i = 0; i < record->arg_count && i < MAX_ARGS; i++) {
        json_t *value = describe_value(record->args[i].value);
        if (value)
            args = value_append(args, json_pack("[oo]", describe_name(record->args[i].key), value));
    }
    return args;
}

static json_t *describe_span(const Picture *picture, const TimelineRecord *record, size_t lane) {
    return json_pack("{so so so so so sb so}", "lane", value_count(lane), "name",
                     describe_name(record->name), "stream", describe_name(record->stream), "start",
                     range_time(picture->request, record->start), "duration",
                     value_count(duration_of(picture, record)), "unfinished",
                     (record->flags & TIMELINE_RECORD_UNFINISHED) != 0, "args",
                     describe_args(record));
}

static json_t *describe_row(const TimelineTrace *trace, uint32_t isolate, json_t *name) {
    const TimelineIsolateInfo *info = trace_find_isolate(trace, isolate);
    return json_pack("{so so so}", "isolateId", value_isolate_id(isolate), "isolate",
                     value_string(info ? info->name : ""), "name", name);
}

/* ---- Rows ---- */

static bool is_on_lane(const Lane *lane, const TimelineRecord *record) {
    return lane->isolate == record->isolate && lane->label == record->lane_label &&
           (lane->label || lane->thread == record->thread);
}

/* MAX_LANES if there is no room for the event's lane. */
static size_t find_lane(Picture *picture, const TimelineTrace *trace,
                        const TimelineRecord *record) {
    if (picture->lane_count && is_on_lane(&picture->lanes[picture->latest_lane], record))
        return picture->latest_lane;
    size_t index = 0;
    while (index < picture->lane_count && !is_on_lane(&picture->lanes[index], record))
        index++;
    if (index == MAX_LANES)
        return index;
    if (index == picture->lane_count) {
        Lane *lane = &picture->lanes[picture->lane_count++];
        lane->isolate = record->isolate;
        lane->thread = record->thread;
        lane->label = record->lane_label;
        json_t *name = lane->label ? describe_name(record->lane)
                                   : value_string(timeline_trace_thread_name(trace, lane->thread));
        lane->description =
            value_merge(describe_row(trace, lane->isolate, name),
                        json_pack("{so}", "thread", value_count(lane->label ? 0 : lane->thread)));
    }
    return picture->latest_lane = index;
}

static Counter *find_counter(Picture *picture, const TimelineTrace *trace,
                             const TimelineRecord *record) {
    TimelineText name = record->name;
    name.length = name.length < MAX_TEXT ? name.length : MAX_TEXT;
    for (size_t i = 0; i < picture->counter_count; i++) {
        Counter *counter = &picture->counters[i];
        if (counter->isolate == record->isolate &&
            text_matches(name, counter->name, counter->name_length))
            return counter;
    }
    if (picture->counter_count == MAX_COUNTERS)
        return NULL;
    Counter *counter = &picture->counters[picture->counter_count++];
    counter->isolate = record->isolate;
    counter->name_length = name.length;
    if (name.length != 0)
        memcpy(counter->name, name.bytes, name.length);
    counter->description = describe_row(trace, record->isolate, describe_name(record->name));
    for (size_t i = 0; i < COLUMNS; i++)
        counter->highest[i] = NAN;
    counter->carried = NAN;
    return counter;
}

static double counted_value(const TimelineRecord *record) {
    if (record->value.type == TIMELINE_TYPE_UINT)
        return (double)record->value.as.bits;
    return record->value.type == TIMELINE_TYPE_DOUBLE ? record->value.as.real
                                                      : (double)record->value.as.integer;
}

static void raise_to(double *highest, double value) {
    if (isfinite(value) && (isnan(*highest) || value > *highest))
        *highest = value;
}

static void plot(Picture *picture, const TimelineTrace *trace, const TimelineRecord *record) {
    Counter *counter = find_counter(picture, trace, record);
    if (counter)
        raise_to(&counter->highest[column_of(picture, record->start)], counted_value(record));
    else
        picture->off_lanes++;
}

static bool carry(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    Picture *picture = context;
    Counter *counter = is_counter(record) && is_wanted(picture, record)
                           ? find_counter(picture, trace, record)
                           : NULL;
    if (counter && record->start >= counter->carried_since) {
        counter->carried = counted_value(record);
        counter->carried_since = record->start;
    }
    return true;
}

/* A counter keeps its value until the next, so one from before the range still shows in it. */
static bool carry_counters_in(Picture *picture) {
    if (picture->range.from <= picture->range.whole.first)
        return true;
    Capture *before = capture_narrow(picture->request->client->held, 0, picture->range.from - 1);
    if (!before)
        return false;
    for (size_t i = 0; i < before->count; i++)
        timeline_trace_each(before->traces[i], carry, picture);
    capture_free(before);
    for (size_t i = 0; i < picture->counter_count; i++)
        raise_to(&picture->counters[i].highest[0], picture->counters[i].carried);
    return true;
}

/* ---- First pass: how long an event must be to be listed ---- */

static void offer_duration(Picture *picture, uint64_t duration) {
    uint64_t *heap = picture->longest;
    size_t at = 0;
    if (picture->longest_count <= picture->limit) {
        for (at = picture->longest_count++; at != 0 && heap[(at - 1) / 2] > duration;
             at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
    } else if (duration > heap[0]) {
        for (size_t child = 1; child < picture->longest_count; at = child, child = 2 * at + 1) {
            child += child + 1 < picture->longest_count && heap[child + 1] < heap[child];
            if (heap[child] >= duration)
                break;
            heap[at] = heap[child];
        }
    } else {
        return;
    }
    heap[at] = duration;
}

static bool measure(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    Picture *picture = context;
    if (!is_wanted(picture, record))
        return true;
    if (is_counter(record))
        plot(picture, trace, record);
    else if (find_lane(picture, trace, record) == MAX_LANES)
        picture->off_lanes++;
    else
        offer_duration(picture, duration_of(picture, record));
    return true;
}

static void choose_cutoff(Picture *picture) {
    picture->tie_room = picture->limit;
    if (picture->longest_count <= picture->limit)
        return;
    picture->cutoff = picture->longest[0];
    for (size_t i = 0; i < picture->longest_count; i++)
        picture->tie_room -= picture->longest[i] > picture->cutoff;
    /* Listing only the first of many instants would make the rest of the range look quiet. */
    if (picture->cutoff == 0)
        picture->tie_room = 0;
}

/* ---- Second pass ---- */

static bool draw(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    Picture *picture = context;
    if (!is_wanted(picture, record) || is_counter(record))
        return true;
    size_t lane = find_lane(picture, trace, record);
    if (lane == MAX_LANES)
        return true;
    uint64_t duration = duration_of(picture, record);
    bool ties = duration == picture->cutoff && picture->tie_room != 0;
    picture->tie_room -= ties;
    if (ties || duration > picture->cutoff) {
        picture->spans = value_append(picture->spans, describe_span(picture, record, lane));
    } else {
        picture->lanes[lane].unlisted[column_of(picture, record->start)]++;
        picture->unlisted++;
    }
    return picture->spans != NULL;
}

/* These two consume the rows' descriptions. */
static json_t *describe_lanes(Picture *picture) {
    json_t *lanes = json_array();
    for (size_t i = 0; i < picture->lane_count; i++) {
        json_t *counts = json_array();
        for (size_t column = 0; picture->unlisted && column < COLUMNS; column++)
            counts = value_append(counts, value_count(picture->lanes[i].unlisted[column]));
        lanes = value_append(lanes, value_merge(picture->lanes[i].description,
                                                json_pack("{so}", "unlisted", counts)));
    }
    return lanes;
}

static json_t *describe_counters(Picture *picture) {
    json_t *counters = json_array();
    for (size_t i = 0; i < picture->counter_count; i++) {
        json_t *values = json_array();
        for (size_t column = 0; column < COLUMNS; column++) {
            double value = picture->counters[i].highest[column];
            values = value_append(values, isnan(value) ? json_null() : json_real(value));
        }
        counters = value_append(counters, value_merge(picture->counters[i].description,
                                                      json_pack("{so}", "values", values)));
    }
    return counters;
}

static json_t *paint(Picture *picture) {
    const Request *request = picture->request;
    const Range *range = &picture->range;
    const Capture *capture = range->capture;
    picture->columns_per_nano = COLUMNS / ((double)(range->to - range->from) + 1);
    for (size_t i = 0; i < capture->count; i++)
        timeline_trace_each(capture->traces[i], measure, picture);
    choose_cutoff(picture);
    picture->spans = carry_counters_in(picture) ? json_array() : NULL;
    for (size_t i = 0; i < capture->count; i++)
        timeline_trace_each(capture->traces[i], draw, picture);
    return json_pack("{ss so so so so so so so so so}", "type", "Spans", "firstNanos",
                     range_time(request, range->whole.first), "lastNanos",
                     range_time(request, range->whole.last), "fromNanos",
                     range_time(request, range->from), "toNanos", range_time(request, range->to),
                     "unlisted", value_count(picture->unlisted), "offLanes",
                     value_count(picture->off_lanes), "lanes", describe_lanes(picture), "counters",
                     describe_counters(picture), "spans", picture->spans);
}

json_t *method_get_spans(Request *request) {
    int64_t limit = DEFAULT_SPANS;
    if (!param_integer(request, "limit", 1, MAX_SPANS, &limit))
        return NULL;
    Picture *picture = calloc(1, sizeof *picture);
    uint64_t *longest = calloc((size_t)limit + 1, sizeof *longest);
    json_t *result = NULL;
    if (picture && longest && param_string(request, "name", &picture->only_name) &&
        param_string(request, "stream", &picture->only_stream) &&
        range_read(request, &picture->range)) {
        picture->request = request;
        picture->limit = (size_t)limit;
        picture->longest = longest;
        result = paint(picture);
        capture_free(picture->range.capture);
    }
    free(longest);
    free(picture);
    return result;
}
