#include "runtime/formats/json/writer.h"

enum {
    JSON_ARROW_BYTES = 176,
    JSON_FLOW_BYTES = 20,
    JSON_USUAL_PREFIX = 96,
    JSON_MILLION = 1000000
};

static NEVER_INLINE char *put_raw(char *at, const char *text) {
    return stpcpy(at, text);
}

static NEVER_INLINE char *put_string(char *at, TimelineText text) {
    *at++ = '"';
    at = print_text(at, text, true);
    *at++ = '"';
    return at;
}

static inline char *put_separator(JsonWriter *writer, char *at) {
    *at = ',';
    at += writer->list_has_items;
    writer->list_has_items = true;
    return at;
}

/* The drawing's arguments as an object, but for its closing brace. */
static char *put_members(char *at, const Drawing *drawing) {
    for (size_t i = 0; i < drawing->arg_count; i++) {
        TimelineValue value = drawing->args[i].value;
        *at++ = i == 0 ? '{' : ',';
        at = put_string(at, drawing->args[i].key);
        *at++ = ':';
        if (value.type == TIMELINE_TYPE_INT)
            at = print_signed(at, value.as.integer);
        else if (value.type == TIMELINE_TYPE_STRING)
            at = put_string(at, drawing_value_text(value));
        else if (value.type == TIMELINE_TYPE_DOUBLE)
            at = print_double(at, value.as.real);
        else if (value.type == TIMELINE_TYPE_JSON)
            at = print_bytes(at, value.as.text, value.length);
        else if (value.type == TIMELINE_TYPE_BOOL)
            at = put_raw(at, value.as.bits ? "true" : "false");
        else
            at = put_raw(at, "null");
    }
    return at;
}

/* ---- Times, in microseconds ---- */

static inline char *put_timestamp(JsonWriter *writer, char *at, uint64_t time) {
    uint64_t millisecond = time / JSON_MILLION;
    if (PREFERS_SIZE || UNLIKELY(millisecond == 0))
        return print_microseconds(at, time);
    if (millisecond != writer->millisecond) {
        char *text = writer->millisecond_text;
        writer->millisecond = millisecond;
        writer->millisecond_length = (uint8_t)(print_unsigned(text, millisecond) - text);
    }
    memcpy(at, writer->millisecond_text, 16);
    uint32_t rest = (uint32_t)(time % JSON_MILLION);
    at = print_thousandths(at + writer->millisecond_length, rest / 1000);
    *at = '.';
    return print_thousandths(at + 1, rest % 1000);
}

/* Older versions of Perfetto multiply a duration as a double and round down. Where the lost
 * nanosecond would leave a child sticking out of its parent, a fourth decimal makes up for it. */
static inline char *put_duration(char *at, const Shape *shape) {
    uint64_t duration = shape->end - shape->start;
    at = PRINT_LITERAL(at, ",\"dur\":");
    if (!PREFERS_SIZE && LIKELY(duration < 10000)) {
        at[0] = (char)('0' + duration / 1000);
        at[1] = '.';
        at = print_thousandths(at + 2, (uint32_t)duration % 1000);
    } else {
        at = print_microseconds(at, duration);
    }
    if (shape_placement(shape) && shape->in.placed->shares_end &&
        (uint64_t)((double)duration / 1000 * 1000) < duration)
        *at++ = '1';
    return at;
}

static COLD char *put_thread_time(char *at, const Usage *usage) {
    at = print_microseconds(put_raw(at, ",\"tts\":"), usage->figures[USAGE_CLOCK_NS]);
    return print_microseconds(put_raw(at, ",\"tdur\":"), usage->figures[USAGE_CPU_NS]);
}

/* ---- Events ---- */

static char *put_lane_ids(char *at, uint32_t isolate, uint32_t thread_id) {
    at = print_unsigned(PRINT_LITERAL(at, ",\"pid\":"), canvas_process_id(isolate));
    return print_unsigned(PRINT_LITERAL(at, ",\"tid\":"), thread_id);
}

static COLD char *put_process_name(JsonWriter *writer, Canvas *canvas, char *at,
                                   const TimelineTrace *trace, uint32_t isolate) {
    Track process;
    if (!at || !canvas_find_process(canvas, isolate, &process))
        return NULL;
    if (!process.is_new)
        return at;
    at = put_raw(put_separator(writer, at), "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":");
    at = put_raw(print_unsigned(at, canvas_process_id(isolate)), ",\"args\":{\"name\":");
    return put_raw(put_string(at, canvas_process_name(canvas, trace, isolate)), "}}");
}

/* Finds the shape's "tid", and names it and its process if they are new. Counters and async events
 * have lanes of the viewer's making, and carry their thread's id. */
static char *put_lane_name(JsonWriter *writer, Canvas *canvas, char *at, Shape shape,
                           uint32_t *thread_id) {
    if (shape.lane == LANE_ASYNC || shape.lane == LANE_COUNTER) {
        shape.lane = LANE_THREAD;
        shape.in.placed = NULL;
    }
    Track lane;
    if (!canvas_find_lane(canvas, &shape, &lane))
        return NULL;
    uint32_t isolate = slot_isolate(shape.slot);
    *thread_id = canvas_is_on_thread(&shape) ? slot_thread(shape.slot)
                                             : canvas->layout.last_id + lane.number;
    if (!lane.is_new)
        return at;
    at = put_process_name(writer, canvas, at, shape.trace, isolate);
    if (!at)
        return NULL;
    at = put_raw(put_separator(writer, at), "{\"ph\":\"M\",\"name\":\"thread_name\"");
    at = put_raw(put_lane_ids(at, isolate, *thread_id), ",\"args\":{\"name\":");
    at = put_string(at, canvas_lane_name(canvas, &shape));
    const ThreadName *thread = trace_find_thread(shape.trace, slot_thread(shape.slot));
    if (shape.lane == LANE_THREAD)
        at = print_unsigned(put_raw(at, ",\"os_id\":"), thread ? thread->os_id : 0);
    if (shape.lane != LANE_FRAMES)
        at = print_unsigned(put_raw(at, ",\"row\":"), shape_row(&shape));
    if (shape.lane == LANE_THREAD && shape_row(&shape) != 0)
        at = print_unsigned(put_raw(at, ",\"thread\":"), slot_thread(shape.slot));
    return put_raw(at, "}}");
}

/* An event that is not the first in the list, up to the end of its name. */
static char *put_event_name(char *at, const Shape *shape, TimelineText name) {
    at = PRINT_LITERAL(at, ",{\"ph\":\"");
    *at++ = "XBibneCi"[shape->kind];
    return put_string(PRINT_LITERAL(at, "\",\"name\":"), name);
}

/* The same, up to the value of its "ts". */
static char *put_event_prefix(JsonWriter *writer, Canvas *canvas, char *at, const Shape *shape,
                              const PrefixSearch *search, uint32_t *thread_id) {
    const Drawing *drawing = &canvas->drawing;
    char *start = at = put_lane_name(writer, canvas, at, *shape, thread_id);
    if (!at)
        return NULL;
    char *after_name = put_event_name(at, shape, drawing->name);
    at = put_string(PRINT_LITERAL(after_name, ",\"cat\":"), drawing->category);
    at = put_lane_ids(at, slot_isolate(shape->slot), *thread_id);
    if (shape->kind == SHAPE_INSTANT || shape->kind == SHAPE_LANDING)
        at = PRINT_LITERAL(at, ",\"s\":\"t\"");
    TimelineLabel site = slot_label(shape->slot);
    if (drawing->site) {
        writer->sites_used[site / 8] |= (uint8_t)(1 << site % 8);
        at = print_unsigned(PRINT_LITERAL(at, ",\"site\":"), site);
    }
    at = PRINT_LITERAL(at, ",\"ts\":");
    canvas_keep_prefix(canvas, search, *thread_id, drawing->name_is_label ? start : after_name, at);
    return at;
}

static char *put_id(char *at, uint64_t id) {
    at = print_hex(PRINT_LITERAL(at, ",\"id\":\""), id);
    *at++ = '"';
    return at;
}

static char *put_count(char *at, const Slot *slot) {
    at = PRINT_LITERAL(at, ",\"args\":{\"");
    at = PRINT_LITERAL(print_bytes(at, drawing_series(slot), 5), "\":");
    TimelineValue value = timeline_uint(slot->value);
    if (slot_kind(slot) == SLOT_KIND_COUNTER_DOUBLE) {
        const char *name = print_name_of_double(value.as.real);
        at = name ? put_string(at, drawing_text(name, PRINT_NUMBER_BYTES))
                  : print_double(at, value.as.real);
    } else if (slot_kind(slot) == SLOT_KIND_COUNTER_UINT && value.as.integer < 0) {
        at = put_raw(print_unsigned(at, value.as.bits), ".0"); /* too large for an integer */
    } else {
        at = print_signed(at, value.as.integer);
    }
    *at++ = '}';
    return at;
}

/* An arrow's category and lane, which are often those of the one before. */
static char *put_arrow_place(JsonWriter *writer, char *at, const Shape *shape, uint32_t stream,
                             uint32_t thread_id) {
    ArrowPlace *latest = &writer->arrow_place;
    uint64_t owner = slot_make_owner(slot_isolate(shape->slot), thread_id);
    if (!PREFERS_SIZE && latest->trace == shape->trace && latest->owner == owner &&
        latest->stream == stream) {
        memcpy(at, latest->bytes, sizeof latest->bytes);
        return at + latest->length;
    }
    char *end = put_string(at, drawing_stream_name(shape->trace, stream));
    end = put_lane_ids(end, slot_isolate(shape->slot), thread_id);
    if (!PREFERS_SIZE && (size_t)(end - at) <= sizeof latest->bytes) {
        *latest = (ArrowPlace){shape->trace, owner, stream, (uint32_t)(end - at), {0}};
        memcpy(latest->bytes, at, latest->length);
    }
    return end;
}

/* No arrow is drawn from or to an async event. So each end of a flow that has one states the flow's
 * id, and a reader takes that in place of the flow's arrows. */
static COLD bool find_stated_flows(JsonWriter *writer, const Layout *layout) {
    for (size_t i = 0; i < layout->async.count; i++) {
        const AsyncEvent *event = &layout->async.items[i];
        size_t at = 0;
        for (const Word *cell;
             !event->is_hidden && !event->is_asleep && (cell = next_flow_cell(event->slot, &at));) {
            if (numbering_add(&writer->stated_flows, cell[1], 0) == NO_NUMBER)
                return false;
        }
    }
    return true;
}

static inline bool flow_is_stated(const JsonWriter *writer, uint64_t flow) {
    return UNLIKELY(writer->stated_flows.count != 0) &&
           numbering_find(&writer->stated_flows, flow, 0) != NO_NUMBER;
}

/* Adds the member "flows" to the event that ends at `at`, if it has any to state. */
static NEVER_INLINE char *put_stated_flows(const JsonWriter *writer, Canvas *canvas, char *at,
                                           const Shape *shape) {
    if (shape->kind == SHAPE_LANDING ||
        !(event_is_slice(shape->slot) || event_is_of(shape->slot, ASYNC_KINDS)))
        return at;
    canvas_commit(canvas, at);
    char *start = at = canvas_reserve(canvas, JSON_FLOW_BYTES * (SLOT_MAX_CELL_WORDS + 1));
    if (!at)
        return NULL;
    size_t word = 0;
    for (const Word *cell; (cell = next_flow_cell(shape->slot, &word));) {
        if (!flow_is_stated(writer, cell[1]))
            continue;
        at = put_raw(at, at == start ? ",\"flows\":\"" : " ");
        *at++ = cell_type(cell[0]) == cell_type_of(TIMELINE_TYPE_FLOW_OUT) ? '>' : '<';
        at = print_hex(at, cell[1]);
    }
    return at != start ? put_raw(at, "\"") : at;
}

/* These follow their span, at its start: the one place where every viewer binds them to it. */
static bool write_json_arrows(JsonWriter *writer, Canvas *canvas, const Shape *shape,
                              uint32_t thread_id) {
    for (size_t index = 0; index < shape->arrow_count; index++) {
        const ArrowEnd *arrow = &shape->arrows[index];
        for (uint32_t i = 0; i < arrow->count; i++) {
            char *at = canvas_reserve(canvas, JSON_ARROW_BYTES +
                                                  PRINT_BYTES_PER_BYTE * TIMELINE_MAX_STRING);
            if (!at)
                return false;
            at = arrow->is_source ? PRINT_LITERAL(at, ",{\"ph\":\"s\"")
                                  : PRINT_LITERAL(at, ",{\"ph\":\"f\",\"bp\":\"e\"");
            at = PRINT_LITERAL(at, ",\"name\":\"flow\",\"cat\":");
            at =
                put_id(put_arrow_place(writer, at, shape, arrow->stream, thread_id), arrow->id + i);
            at = put_timestamp(writer, PRINT_LITERAL(at, ",\"ts\":"), shape->start);
            if (flow_is_stated(writer, arrow->flow))
                at = put_raw(at, ",\"stated\":true");
            *at++ = '}';
            canvas_commit(canvas, at);
        }
    }
    return true;
}

static inline bool write_json_shape(JsonWriter *writer, Canvas *canvas, const Shape *shape) {
    PrefixSearch search = canvas_take_up(canvas, shape);
    const Prefix *prefix = search.found;
    bool described = search.described;
    char *at =
        described ? canvas_reserve_drawing(canvas, 0) : canvas_reserve(canvas, CANVAS_SHAPE_BYTES);
    uint32_t thread_id = 0;
    if (at && prefix) {
        if (!prefix->is_labelled)
            at = put_event_name(at, shape, canvas->drawing.name);
        memcpy(at, prefix->bytes, JSON_USUAL_PREFIX);
        if (prefix->length > JSON_USUAL_PREFIX)
            memcpy(at + JSON_USUAL_PREFIX, prefix->bytes + JSON_USUAL_PREFIX,
                   sizeof prefix->bytes - JSON_USUAL_PREFIX);
        at += prefix->length;
        thread_id = prefix->detail;
    } else if (at) {
        at = put_event_prefix(writer, canvas, at, shape, &search, &thread_id);
    }
    if (!at)
        return false;
    at = put_timestamp(writer, at, shape->start);
    if (shape->kind == SHAPE_SPAN)
        at = put_duration(at, shape);
    else if (shape->kind == SHAPE_COUNTER)
        at = put_count(at, shape->slot);
    else if (shape->lane == LANE_ASYNC)
        at = put_id(at, canvas_async_number(shape));
    if (described && canvas->drawing.arg_count != 0) {
        at = put_members(PRINT_LITERAL(at, ",\"args\":"), &canvas->drawing);
        *at++ = '}';
        if (drawing_resembles_log(&canvas->drawing, shape))
            at = put_raw(at, ",\"log\":false");
        if (!IS_MINIMAL && UNLIKELY(drawing_has_thread_time(&canvas->drawing, shape)))
            at = put_thread_time(at, &canvas->drawing.usage);
    }
    if (UNLIKELY(writer->stated_flows.count != 0) &&
        !(at = put_stated_flows(writer, canvas, at, shape)))
        return false;
    *at++ = '}';
    canvas_commit(canvas, at);
    return shape->arrow_count == 0 || write_json_arrows(writer, canvas, shape, thread_id);
}

/* ---- The document ---- */

/* Writes the text between two parts, and goes on to the next. */
static COLD bool begin_json_part(JsonWriter *writer, Canvas *canvas, const char *text) {
    char *at = canvas_reserve(canvas, CANVAS_SHAPE_BYTES);
    if (!at)
        return false;
    canvas_commit(canvas, put_raw(at, text));
    writer->list_has_items = false;
    writer->part++;
    return true;
}

static COLD bool write_json_item(JsonWriter *writer, Canvas *canvas) {
    char *at = canvas_reserve_drawing(canvas, 0);
    if (at)
        canvas_commit(canvas,
                      put_raw(put_members(put_separator(writer, at), &canvas->drawing), "}"));
    return at != NULL;
}

static COLD bool start_json(JsonWriter *writer, Canvas *canvas) {
    for (size_t i = 0; i < canvas->layout.trace_count; i++) {
        const TimelineTrace *trace = canvas->layout.traces[i];
        if (!writer->labels || trace->label_count > writer->labels->label_count)
            writer->labels = trace;
    }
    size_t labels = writer->labels ? writer->labels->label_count : 0;
    writer->sites_used = heap_allocate_zeroed(labels / 8 + 1, 1);
    return writer->sites_used && find_stated_flows(writer, &canvas->layout) &&
           begin_json_part(writer, canvas, "{\"traceEvents\":[");
}

/* Perfetto gives a thread's name to the newest thread with that id in any process, and it makes the
 * thread whose id is its process's along with the process. So those are named before all others. */
static COLD bool write_json_namesakes(JsonWriter *writer, Canvas *canvas) {
    const Layout *layout = &canvas->layout;
    bool several =
        layout->trace_count > 1 || (writer->labels && writer->labels->isolates.count > 1);
    for (Shape shape; several && shapes_next(&canvas->shapes, &shape);) {
        if (slot_thread(shape.slot) != slot_isolate(shape.slot) ||
            shape.slot->owner == writer->latest_namesake || shape.lane == LANE_NAMED ||
            shape.lane == LANE_FRAMES)
            continue;
        writer->latest_namesake = shape.slot->owner;
        shape.lane = LANE_THREAD;
        shape.in.placed = NULL;
        char *at = canvas_reserve_drawing(canvas, 0);
        at = at ? put_lane_name(writer, canvas, at, shape, &(uint32_t){0}) : NULL;
        if (!at)
            return false;
        canvas_commit(canvas, at);
        if (canvas_is_full(canvas))
            return true;
    }
    shapes_start(&canvas->shapes, layout, HOLDS_SHAPES);
    writer->part++;
    return true;
}

static COLD bool write_json_process(JsonWriter *writer, Canvas *canvas) {
    const TimelineTrace *trace;
    const TimelineIsolateInfo *isolate = canvas_next_isolate(canvas, &trace);
    if (!isolate) {
        writer->part++;
        return true;
    }
    char *at =
        put_process_name(writer, canvas, canvas_reserve_drawing(canvas, 0), trace, isolate->id);
    if (at)
        canvas_commit(canvas, at);
    return at != NULL;
}

static NEVER_INLINE bool write_json_events(JsonWriter *writer, Canvas *canvas) {
    for (Shape shape; shapes_next(&canvas->shapes, &shape);) {
        if (!write_json_shape(writer, canvas, &shape))
            return false;
        if (canvas_is_full(canvas))
            return true;
    }
    return begin_json_part(writer, canvas, "],\"displayTimeUnit\":\"ns\",\"metadata\":");
}

static COLD bool write_json_site(JsonWriter *writer, Canvas *canvas) {
    while (writer->labels && writer->next_site < writer->labels->label_count) {
        size_t id = writer->next_site++;
        if ((writer->sites_used[id / 8] >> id % 8 & 1) && writer->labels->labels[id]) {
            drawing_describe_site(&canvas->drawing, writer->labels->labels[id]);
            return write_json_item(writer, canvas);
        }
    }
    return begin_json_part(writer, canvas, "]}}\n");
}

bool json_writer_fill(JsonWriter *writer, Canvas *canvas) {
    bool ok = true;
    while (ok && writer->part != JSON_PART_DONE && !canvas_is_full(canvas)) {
        if (writer->part == JSON_PART_START)
            ok = start_json(writer, canvas);
        else if (writer->part == JSON_PART_NAMESAKES)
            ok = write_json_namesakes(writer, canvas);
        else if (writer->part == JSON_PART_PROCESSES)
            ok = write_json_process(writer, canvas);
        else if (writer->part == JSON_PART_EVENTS)
            ok = write_json_events(writer, canvas);
        else if (writer->part == JSON_PART_SITES)
            ok = write_json_site(writer, canvas);
        else if (writer->facts.kind != FACT_KINDS)
            ok = facts_write_more(&writer->facts, &canvas->layout, &canvas->piece);
        else
            ok = begin_json_part(writer, canvas, ",\"sites\":[");
    }
    return ok;
}

COLD void json_writer_close(JsonWriter *writer) {
    heap_free(writer->sites_used);
    heap_free(writer->stated_flows.keys);
    sampled_facts_free(&writer->facts.sampled);
}
