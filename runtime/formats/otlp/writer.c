#include "runtime/formats/otlp/writer.h"

#include "runtime/base/sort.h"
#include "runtime/formats/drawing/drawing.h"
#include "runtime/formats/otlp/schema.h"
#include "runtime/formats/perfetto/protobuf.h"

#include <stdlib.h>

enum {
    /* No further attribute or event goes into a span of this size, so each fits a request. */
    FULL_SPAN_BYTES = 500 * 1000,

    /* For all but the attributes and events: ids, times, a name and a status. */
    FIXED_FIELDS_BYTES = 256 + 2 * (TIMELINE_MAX_STRING + 3) * PRINT_BYTES_PER_BYTE
};

/* Who recorded a relative, and what it is called outside. */
typedef struct Identity {
    uint64_t span_id;
    uint32_t origin;
    uint32_t place; /* in ancestry.in_trees */
} Identity;

typedef struct OtlpWriter {
    const Model *model;
    const OtlpOptions *options;
    OtlpCounts *counts;
    Ancestry ancestry;
    ARRAY_OF(Origin) origins; /* the trace's, and last one for the isolates that have none */
    Numbering isolates;
    ARRAY_OF(uint32_t) isolate_origins;
    Identity *identities; /* by relative */
    Attributes attributes;
    OutputBuffer span;
    Drawing drawing, end_drawing;
    char printed[FIXED_FIELDS_BYTES];
} OtlpWriter;

/* ---- Ids ---- */

static bool list_origins(OtlpWriter *writer) {
    const TimelineTrace *trace = writer->model->trace;
    bool ok = true;
    for (size_t i = 0; ok && i < trace->origins.count; i++)
        ok = ARRAY_PUSH(writer->origins, trace->origins.items[i]);
    return ok && ARRAY_PUSH(writer->origins, (Origin){.pid = trace->process.pid});
}

/* An index in writer->origins, or NO_NUMBER if out of memory. */
static uint32_t find_origin(OtlpWriter *writer, uint32_t isolate) {
    uint32_t number = numbering_add(&writer->isolates, isolate, 0);
    if (number < writer->isolate_origins.count)
        return writer->isolate_origins.items[number];
    const TimelineTrace *trace = writer->model->trace;
    const Origin *found = trace_find_origin(trace, isolate);
    uint32_t origin =
        (uint32_t)(found ? (size_t)(found - trace->origins.items) : trace->origins.count);
    return number != NO_NUMBER && ARRAY_PUSH(writer->isolate_origins, origin) ? origin : NO_NUMBER;
}

/* Text is hashed as it is exported, since a JSON file gives it back like that. */
static uint64_t hash_printed(OtlpWriter *writer, uint64_t hash, TimelineText text) {
    char *end = print_text(writer->printed, text, false);
    return hash_mix(
        hash, hash_text((TimelineText){writer->printed, (uint32_t)(end - writer->printed), false}));
}

/* It takes only what all the files of a process agree on. A merge changes times and the ids of
 * isolates and threads, and the wall clock may be set, but neither changes the process's age at the
 * start. An operation's end and its last thread are not known while it is open. */
static uint64_t hash_operation(OtlpWriter *writer, const Operation *operation,
                               const Origin *origin) {
    const TimelineTrace *trace = writer->model->trace;
    uint64_t age = operation->elapsed.from + (uint64_t)origin->wall_offset_ns -
                   (uint64_t)origin->process_start_ns;
    uint64_t hash = hash_mix(hash_mix(origin->recorder, origin->pid), age);
    hash = hash_printed(writer, hash, drawing_stream_name(trace, slot_stream(operation->event)));
    return hash_printed(writer, hash, drawing_name_of(trace, operation->event));
}

static const Traceparent *traceparent_of(const OtlpWriter *writer, const Relative *relative) {
    uint32_t index = writer->ancestry.relatives.items[relative->root].traceparent;
    return index != NO_NUMBER ? &writer->ancestry.traceparents.items[index] : NULL;
}

/* Namesakes that start in the same nanosecond of one trace are told apart by their order. */
typedef struct Namesakes {
    Numbering hashes;
    ARRAY_OF(uint32_t) counts;
} Namesakes;

static bool identify(OtlpWriter *writer, uint32_t place, Namesakes *namesakes) {
    uint32_t index = writer->ancestry.in_trees.items[place];
    const Relative *relative = &writer->ancestry.relatives.items[index];
    uint32_t origin = find_origin(writer, slot_isolate(relative->operation.event));
    if (origin == NO_NUMBER)
        return false;
    uint64_t hash = hash_operation(writer, &relative->operation, &writer->origins.items[origin]);
    const Traceparent *joined = traceparent_of(writer, relative);
    TimelineText trace_id = {joined ? (const char *)joined->trace_id : "",
                             joined ? sizeof joined->trace_id : 0, false};
    uint32_t number = numbering_add(&namesakes->hashes, hash, (uint32_t)hash_text(trace_id));
    if (number == NO_NUMBER || !ARRAY_REACH(namesakes->counts, number))
        return false;
    uint64_t id = hash_mix(hash, namesakes->counts.items[number]++);
    writer->identities[index] = (Identity){id != 0 ? id : 1, origin, place};
    return true;
}

static bool identify_all(OtlpWriter *writer) {
    const Ancestry *ancestry = &writer->ancestry;
    writer->identities = heap_allocate_zeroed(ancestry->relatives.count, sizeof(Identity));
    Namesakes namesakes = {0};
    bool ok = writer->identities != NULL;
    for (uint32_t place = 0; ok && place < ancestry->in_trees.count; place++)
        ok = identify(writer, place, &namesakes);
    heap_free(namesakes.hashes.keys);
    heap_free(namesakes.counts.items);
    return ok;
}

/* ---- Attributes ---- */

static void describe_event(const OtlpWriter *writer, Drawing *drawing, const Slot *event) {
    Shape shape = {.kind = SHAPE_INSTANT, .trace = writer->model->trace, .slot = event};
    drawing_describe(drawing, NULL, &shape, false);
}

static void set_arguments(Attributes *attributes, const Drawing *drawing) {
    for (size_t i = 0; i < drawing->arg_count; i++)
        attributes_set(attributes, drawing->args[i].key, drawing->args[i].value);
}

static void set_place(OtlpWriter *writer, const Operation *operation) {
    const TimelineTrace *trace = writer->model->trace;
    Attributes *attributes = &writer->attributes;
    const TimelineIsolateInfo *isolate = trace_find_isolate(trace, slot_isolate(operation->event));
    const ThreadName *thread = trace_find_thread(trace, slot_thread(operation->event));
    TimelineSource source = label_source(writer->drawing.site);
    attributes_set_text(attributes, "timeline.stream", writer->drawing.category);
    if (isolate)
        attributes_set_text(attributes, "timeline.isolate",
                            drawing_text(isolate->name, sizeof isolate->name));
    attributes_set_text(attributes, "timeline.lane", writer->drawing.lane);
    if (thread && writer->drawing.lane.length == 0 && operation->kind != OPERATION_FRAME) {
        attributes_set_number(attributes, "thread.id", thread->os_id);
        attributes_set_text(attributes, "thread.name",
                            drawing_text(thread->name, sizeof thread->name));
    }
    attributes_set_text(attributes, "code.file.path", drawing_text(source.file, UINT16_MAX));
    attributes_set_number(attributes, "code.line.number", source.line);
    attributes_set_text(attributes, "code.function.name",
                        drawing_text(source.function, UINT16_MAX));
}

/* What a drawing says of the latest piece gives way to what holds for the whole operation. */
static void set_times(OtlpWriter *writer, const Relative *relative) {
    static const char *const usage_keys[USAGE_FIGURES] = {DRAWING_USAGE_KEYS};
    const Operation *operation = &relative->operation;
    Attributes *attributes = &writer->attributes;
    if (slot_find_cell(operation->event, CELL_FIRST_START) || operation->is_asleep) {
        attributes_remove(attributes, "suspended");
        attributes_remove(attributes, "earlier_ns");
        attributes_remove(attributes, "asleep_ns");
    }
    uint64_t elapsed_ns = interval_length(operation->elapsed);
    attributes_set_number(attributes, "timeline.suspended_ns",
                          elapsed_ns - LESSER(operation->total_ns, elapsed_ns));
    if (relative->usage != NO_NUMBER) {
        const Usage *usage = &writer->ancestry.usages.items[relative->usage];
        attributes_remove(attributes, usage_keys[USAGE_CLOCK_NS]);
        for (size_t i = USAGE_CPU_NS; i < usage->known; i++)
            attributes_set(attributes, text_of(usage_keys[i]),
                           timeline_int((int64_t)usage->figures[i]));
    }
    const IsolateCoverage *coverage =
        coverage_of_isolate(&writer->model->coverage, slot_isolate(operation->event));
    Interval read = operation->elapsed;
    read.from = GREATER(read.from, LESSER(read.to, writer->ancestry.horizon));
    attributes_set_number(attributes, "timeline.lost_ns",
                          read.from - operation->elapsed.from +
                              intervals_length(&coverage->lost, read));
    if (operation->is_open)
        attributes_set(attributes, text_of("timeline.open"), timeline_bool(true));
    if (relative->cause != NO_NUMBER)
        attributes_set_number(attributes, "timeline.limit_ns",
                              writer->model->trace->causes.items[relative->cause].limit_ns);
}

/* It leaves the operation's name in writer->drawing. */
static void describe_operation(OtlpWriter *writer, const Relative *relative) {
    const Operation *operation = &relative->operation;
    writer->attributes.all.count = 0;
    describe_event(writer, &writer->drawing, operation->event);
    set_place(writer, operation);
    set_arguments(&writer->attributes, &writer->drawing);
    if (operation->async_end) {
        describe_event(writer, &writer->end_drawing, operation->async_end);
        set_arguments(&writer->attributes, &writer->end_drawing);
    }
    set_times(writer, relative);
}

/* ---- Spans ---- */

/* The end of the span, with room for so much beside any fixed fields. NULL if out of memory. */
static char *reserve(OtlpWriter *writer, size_t bytes) {
    return ARRAY_RESERVE(writer->span, FIXED_FIELDS_BYTES + bytes)
               ? writer->span.items + writer->span.count
               : NULL;
}

static void commit(OtlpWriter *writer, const char *end) {
    writer->span.count = (size_t)(end - writer->span.items);
}

/* A message whose room is reserved as it grows is known by the offset of its body. */
static size_t begin_message(OtlpWriter *writer, char *at, uint32_t field) {
    commit(writer, wire_open(at, field));
    return writer->span.count;
}

static void end_message(OtlpWriter *writer, size_t body) {
    commit(writer, wire_close(writer->span.items + body, writer->span.items + writer->span.count));
}

static void put_dropped(OtlpWriter *writer, uint32_t field, uint64_t count) {
    writer->counts->dropped += count;
    if (count != 0)
        commit(writer, wire_number(writer->span.items + writer->span.count, field, count));
}

static bool put_attributes(OtlpWriter *writer, uint32_t field, uint32_t dropped_field) {
    const Attributes *attributes = &writer->attributes;
    size_t put = 0;
    for (; put < attributes->all.count && writer->span.count < FULL_SPAN_BYTES; put++) {
        char *at = reserve(writer, attribute_room(&attributes->all.items[put]));
        if (!at)
            return false;
        commit(writer, attribute_write(at, field, &attributes->all.items[put]));
    }
    put_dropped(writer, dropped_field, attributes->all.count - put);
    return !attributes->lacked_memory;
}

static bool put_events(OtlpWriter *writer, const Relative *relative, uint64_t wall_offset) {
    const Point *points = writer->ancestry.points.items;
    uint32_t next = relative->first_point;
    for (; next != NO_NUMBER && writer->span.count < FULL_SPAN_BYTES; next = points[next].next) {
        char *at = reserve(writer, 0);
        if (!at)
            return false;
        describe_event(writer, &writer->drawing, points[next].event);
        writer->attributes.all.count = 0;
        set_arguments(&writer->attributes, &writer->drawing);
        size_t body = begin_message(writer, at, OTLP_SPAN_EVENT);
        at = wire_fixed(writer->span.items + body, OTLP_EVENT_TIME,
                        event_start(points[next].event) + wall_offset);
        commit(writer, wire_text(at, OTLP_EVENT_NAME, writer->drawing.name));
        if (!put_attributes(writer, OTLP_EVENT_ATTRIBUTE, OTLP_EVENT_DROPPED_ATTRIBUTES))
            return false;
        end_message(writer, body);
    }
    uint64_t dropped = 0;
    for (; next != NO_NUMBER; next = points[next].next)
        dropped++;
    put_dropped(writer, OTLP_SPAN_DROPPED_EVENTS, dropped);
    return true;
}

static char *put_id(char *at, uint32_t field, const void *id, size_t size) {
    return print_bytes(wire_varint(wire_tag(at, field, WIRE_BYTES), size), id, size);
}

/* A tree that joins no distributed trace is one of its own, named after its root. */
static char *put_ids(const OtlpWriter *writer, char *at, uint32_t index) {
    const Relative *relative = &writer->ancestry.relatives.items[index];
    const Traceparent *joined = traceparent_of(writer, relative);
    const Identity *root = &writer->identities[relative->root];
    uint64_t own_trace[] = {hash_mix(root->span_id, writer->origins.items[root->origin].recorder),
                            root->span_id};
    at = put_id(at, OTLP_SPAN_TRACE_ID, joined ? (const void *)joined->trace_id : own_trace,
                sizeof own_trace);
    at = put_id(at, OTLP_SPAN_ID, &writer->identities[index].span_id, sizeof(uint64_t));
    if (relative->parent != NO_NUMBER)
        at = put_id(at, OTLP_SPAN_PARENT_ID, &writer->identities[relative->parent].span_id,
                    sizeof(uint64_t));
    else if (joined)
        at = put_id(at, OTLP_SPAN_PARENT_ID, joined->span_id, sizeof joined->span_id);
    uint32_t flags = joined ? joined->flags : OTLP_FLAG_SAMPLED;
    return print_bytes(wire_tag(at, OTLP_SPAN_FLAGS, WIRE_FIXED32), &flags, sizeof flags);
}

static char *put_status(const OtlpWriter *writer, char *at, const Operation *operation) {
    const TimelineField *error = attributes_find(&writer->attributes, text_of("error"));
    TimelineText message = text_of("");
    bool is_text = error && error->value.type >= TIMELINE_TYPE_STRING;
    if (is_text && error->value.length != 0)
        message = drawing_value_text(error->value);
    else if (operation->is_open && writer->options->choice == TREES_INTERRUPTED)
        message = text_of("the process died");
    else if (operation->kind == OPERATION_SPAN &&
             (slot_flags(operation->event) & TIMELINE_RECORD_UNWOUND))
        message = text_of("unwound");
    else if (!error || is_text || error->value.as.bits == 0)
        return at;
    char *body = wire_open(at, OTLP_SPAN_STATUS);
    at = wire_text(body, OTLP_STATUS_MESSAGE, message);
    return wire_close(body, wire_number(at, OTLP_STATUS_CODE, OTLP_CODE_ERROR));
}

static bool put_span(OtlpWriter *writer, uint32_t index) {
    const Relative *relative = &writer->ancestry.relatives.items[index];
    const Operation *operation = &relative->operation;
    uint64_t offset =
        (uint64_t)writer->origins.items[writer->identities[index].origin].wall_offset_ns;
    writer->counts->spans++;
    writer->counts->undated_spans += offset == 0;
    if (offset == 0)
        offset = (uint64_t)writer->options->undated_end_ns - writer->model->extent.to;
    writer->span.count = 0;
    char *at = reserve(writer, 0);
    if (!at)
        return false;
    describe_operation(writer, relative);
    if (relative->traceparent != NO_NUMBER)
        attributes_remove(&writer->attributes, TRACEPARENT_KEY);
    size_t body = begin_message(writer, at, OTLP_SCOPE_SPANS_SPAN);
    at = put_ids(writer, writer->span.items + body, index);
    at = wire_text(at, OTLP_SPAN_NAME,
                   writer->drawing.name.length != 0 ? writer->drawing.name : text_of("(no name)"));
    at = wire_number(at, OTLP_SPAN_KIND, OTLP_KIND_INTERNAL);
    at = wire_fixed(at, OTLP_SPAN_START, operation->elapsed.from + offset);
    at = wire_fixed(at, OTLP_SPAN_END, operation->elapsed.to + offset);
    commit(writer, put_status(writer, at, operation));
    if (!put_attributes(writer, OTLP_SPAN_ATTRIBUTE, OTLP_SPAN_DROPPED_ATTRIBUTES) ||
        !put_events(writer, relative, offset))
        return false;
    end_message(writer, body);
    return true;
}

/* ---- The whole ---- */

static bool begin_process(const OtlpWriter *writer, uint32_t origin, OtlpRequests *requests) {
    OutputBuffer *scope = &requests->scope;
    otlp_requests_end_scope(requests);
    requests->resource.count = 0;
    if (!ARRAY_RESERVE(*scope, FIXED_FIELDS_BYTES))
        return false;
    char *body = wire_open(scope->items, OTLP_SCOPE_SPANS_SCOPE);
    char *at = wire_text(body, OTLP_SCOPE_NAME, text_of("libtimeline"));
    at = wire_text(at, OTLP_SCOPE_VERSION, text_of(timeline_version()));
    scope->count = (size_t)(wire_close(body, at) - scope->items);
    return resource_write(&requests->resource, &writer->origins.items[origin],
                          writer->options->resource);
}

/* A relative to write. The spans of a process go together, and within those, the spans of a tree.
 */
typedef struct Turn {
    uint32_t origin, root_place, place; /* the last two are in ancestry.in_trees */
} Turn;

static int compare_turns(const void *left, const void *right) {
    const Turn *a = left, *b = right;
    ORDER_BY(a->origin, b->origin);
    ORDER_BY(a->root_place, b->root_place);
    return COMPARE(a->place, b->place);
}

/* A crash file states no limits, so any span that it has open may have passed one. */
static bool is_past_limit(const OtlpWriter *writer, const Operation *operation) {
    const TimelineTrace *trace = writer->model->trace;
    for (size_t i = 0; i < trace->causes.count; i++) {
        const TriggerCause *cause = &trace->causes.items[i];
        if (cause->stream == slot_stream(operation->event) &&
            interval_length(operation->elapsed) >= cause->limit_ns)
            return true;
    }
    return operation->is_open && writer->options->choice == TREES_INTERRUPTED;
}

static bool add_span(OtlpWriter *writer, uint32_t index, OtlpRequests *requests) {
    const OtlpOptions *options = writer->options;
    const Operation *operation = &writer->ancestry.relatives.items[index].operation;
    bool is_met = options->meet_slow_span && is_past_limit(writer, operation);
    bool may_end = operation->is_open && options->choice != TREES_INTERRUPTED;
    return put_span(writer, index) && (!(is_met && may_end) || otlp_requests_flush(requests)) &&
           otlp_requests_add(requests, writer->span.items, writer->span.count) &&
           (!is_met ||
            options->meet_slow_span(requests, writer->identities[index].span_id, may_end));
}

static bool write_spans(OtlpWriter *writer, OtlpRequests *requests) {
    const Ancestry *ancestry = &writer->ancestry;
    ARRAY_OF(Turn) turns = {0};
    bool ok = true;
    for (uint32_t place = 0; ok && place < ancestry->in_trees.count; place++) {
        uint32_t index = ancestry->in_trees.items[place];
        const Relative *relative = &ancestry->relatives.items[index];
        ok = !relative->is_chosen ||
             ARRAY_PUSH(turns, (Turn){writer->identities[index].origin,
                                      writer->identities[relative->root].place, place});
    }
    if (turns.count != 0)
        qsort(turns.items, turns.count, sizeof(Turn), compare_turns);
    for (size_t i = 0; ok && i < turns.count; i++) {
        Turn turn = turns.items[i];
        if (i == 0 || turn.origin != turns.items[i - 1].origin)
            ok = begin_process(writer, turn.origin, requests);
        ok = ok && add_span(writer, ancestry->in_trees.items[turn.place], requests);
    }
    otlp_requests_end_scope(requests);
    heap_free(turns.items);
    return ok;
}

bool otlp_write(const TimelineTrace *trace, const OtlpOptions *options, OtlpRequests *requests,
                OtlpCounts *counts) {
    *counts = (OtlpCounts){0};
    OtlpWriter *writer = heap_allocate_zeroed(1, sizeof *writer);
    if (!writer)
        return false;
    Model *model = model_open(trace);
    writer->model = model;
    writer->options = options;
    writer->counts = counts;
    bool ok = model &&
              ancestry_find(&writer->ancestry, model, options->choice, options->most_events) &&
              list_origins(writer) && identify_all(writer) && write_spans(writer, requests);
    counts->lone_points = writer->ancestry.lone_points;
    counts->bad_traceparents = writer->ancestry.bad_traceparents;
    ancestry_free(&writer->ancestry);
    model_close(model);
    heap_free(writer->origins.items);
    heap_free(writer->isolates.keys);
    heap_free(writer->isolate_origins.items);
    heap_free(writer->identities);
    heap_free(writer->attributes.all.items);
    heap_free(writer->span.items);
    heap_free(writer);
    return ok;
}
