#include "tests/export/dumps.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MADE_LABELS = 256
};

static const TimelineLabel made_streams[] = {1, 2};

/* Check's own assertions cost a system call each, even when they hold. */
#define REQUIRE(condition) ((condition) ? (void)0 : ck_abort_msg("not so: %s", #condition))

TimelineLabel make_label(TimelineTrace *trace, TimelineSource source) {
    const char *parts[] = {source.name, source.file ? source.file : "",
                           source.function ? source.function : ""};
    for (TimelineLabel id = 1; id < trace->label_count; id++) {
        if (!source.file && strcmp(trace->labels[id]->text, source.name) == 0)
            return id;
    }
    size_t lengths[] = {strlen(parts[0]), strlen(parts[1]), strlen(parts[2])};
    size_t size = label_size_for(lengths[0] + lengths[1] + lengths[2]);
    Label *label = trace_allocate(trace, size);
    REQUIRE(label && trace->label_count < MADE_LABELS);
    *label = (Label){.size = (uint32_t)size,
                     .id = (TimelineLabel)trace->label_count,
                     .line = source.line,
                     .colour = source.colour,
                     .name_length = (uint16_t)lengths[0],
                     .file_length = (uint16_t)lengths[1],
                     .function_length = (uint16_t)lengths[2]};
    stpcpy(stpcpy(stpcpy(label->text, parts[0]) + 1, parts[1]) + 1, parts[2]);
    ((const Label **)trace->labels)[trace->label_count++] = label;
    return label->id;
}

TimelineTrace *make_trace(void) {
    TimelineTrace *trace = trace_create();
    const Label **labels = trace_allocate(trace, MADE_LABELS * sizeof *labels);
    labels[0] = NULL;
    trace->labels = labels;
    trace->label_count = 1;
    trace->streams = made_streams;
    trace->stream_count = COUNT_OF(made_streams);
    trace->process = (ProcessInfo){77, 1, 30, "tsc"};
    make_label(trace, (TimelineSource){.name = "GC"});
    make_label(trace, (TimelineSource){.name = "IO"});
    REQUIRE(ARRAY_PUSH(trace->isolates, (TimelineIsolateInfo){.id = 1, .name = "main"}) &&
            ARRAY_PUSH(trace->isolates, (TimelineIsolateInfo){.id = 2, .name = "other"}) &&
            ARRAY_PUSH(trace->threads, (ThreadName){1, 500, "first"}) &&
            ARRAY_PUSH(trace->threads, (ThreadName){2, 500, "second"}));
    return trace;
}

static TimelineLabel label_named(TimelineTrace *trace, const char *name) {
    return name ? make_label(trace, (TimelineSource){.name = name}) : 0;
}

/* Runs are as a ring gives them: long, so that each is read as several segments. */
static Slot *extend_last_run(TimelineTrace *trace, size_t count) {
    enum {
        RUN_SLOTS = 1200
    };
    if (trace->runs.count == 0 ||
        trace->runs.items[trace->runs.count - 1].count + count > RUN_SLOTS) {
        const Slot *slots = trace_allocate(trace, RUN_SLOTS * sizeof *slots);
        REQUIRE(slots && ARRAY_PUSH(trace->runs, (SlotRun){.slots = slots}));
    }
    SlotRun *run = &trace->runs.items[trace->runs.count - 1];
    run->count += count;
    return (Slot *)run->slots + run->count - count;
}

void make_event(TimelineTrace *trace, Made made) {
    Word words[SLOT_MAX_CELL_WORDS];
    Cells cells = {.words = words, .room = SLOT_MAX_CELL_WORDS};
    if (made.flags & TIMELINE_RECORD_TIMED)
        cells_add_bits(&cells, CELL_TIMED, label_named(trace, made.lane), made.stamp);
    if (made.copy_name)
        cells_add_text(&cells, CELL_NAME, 0, timeline_string(made.name));
    for (size_t i = 0; i < COUNT_OF(made.args) && made.args[i].key; i++)
        cells_add_arg(&cells, &made.args[i]);
    size_t extra = cells_pad(words, cells.used);
    uint32_t isolate = made.isolate ? made.isolate : 1;
    TimelineLabel label = made.copy_name ? 0 : label_named(trace, made.name);
    Slot *slots = extend_last_run(trace, 1 + extra);
    slots[0] =
        (Slot){slot_make_head(made.kind, made.stream, label) | slot_make_flags(made.flags) |
                   slot_make_extra(extra),
               slot_make_owner(isolate, made.thread ? made.thread : 1), made.start, made.value};
    memcpy(slots + 1, words, extra * sizeof *slots);
    if (isolate <= trace->isolates.count)
        trace->isolates.items[isolate - 1].kept++;
}

TimelineTrace *make_varied_trace(size_t rounds) {
    TimelineTrace *trace = make_trace();
    make_label(trace, (TimelineSource){"span", "a.c", "f", 3, TIMELINE_RGB(0x102030)});
    for (uint64_t round = 1; round <= rounds; round++) {
        uint64_t at = round * 1234567;
        SPAN(trace, "span", at, at + 500, .thread = (uint32_t)round % 50 + 1,
             .args = {ARG("ratio", timeline_double(0.25)), ARG("tiny", timeline_double(1.5e-30)),
                      ARG("json", timeline_json("{\"a\":[1.5,{},[],\"},\\\"\"]}")),
                      ARG("", timeline_flow_out(round))});
        SPAN(trace, "given", at + 100, at + 90000000, TIMED, .thread = (uint32_t)round % 2 + 1,
             .args = {ARG("", timeline_flow_in(round))});
        EVENT(trace, .kind = TIMELINE_KIND_ASYNC_BEGIN, .name = "read", .start = at, .value = 9);
        EVENT(trace, .kind = TIMELINE_KIND_ASYNC_END, .start = at + 9, .value = 9);
        EVENT(trace, .kind = TIMELINE_KIND_FRAME, .name = "paint", .start = at);
        EVENT(trace, .kind = SLOT_KIND_COUNTER_DOUBLE, .name = "load", .start = at,
              .value = timeline_double((double)round / 7).as.bits);
    }
    for (uint64_t height = 1; height <= 2 * rounds; height++)
        SPAN(trace, "nest", 100000 - 2 * height, 100000 + 2 * height, .isolate = 2);
    return trace;
}

bool bytes_append(const char *bytes, size_t length, void *context) {
    Bytes *all = context;
    char *grown = realloc(all->items, all->count + length + 1);
    if (!grown)
        return false;
    memcpy(grown + all->count, bytes, length);
    *all = (Bytes){grown, all->count + length};
    grown[all->count] = '\0';
    return true;
}

Bytes export_bytes(const TimelineTrace *trace, TimelineWriteOptions options) {
    return export_all(&trace, 1, options);
}

Bytes export_all(const TimelineTrace *const *traces, size_t count, TimelineWriteOptions options) {
    TimelineExport *exporter = timeline_export_open(traces, count, &options);
    REQUIRE(exporter);
    Bytes all = {0};
    const char *bytes;
    size_t length;
    do {
        REQUIRE(timeline_export_next(exporter, &bytes, &length) == TIMELINE_OK);
        REQUIRE(bytes_append(bytes, length, &all));
    } while (length != 0);
    timeline_export_close(exporter);
    return all;
}

Bytes file_bytes(const char *path) {
    FILE *file = fopen(path, "rbe");
    ck_assert_msg(file, "%s is missing", path);
    Bytes all = {0};
    char piece[65536];
    size_t length;
    do {
        length = fread(piece, 1, sizeof piece, file);
        REQUIRE(bytes_append(piece, length, &all));
    } while (length != 0);
    (void)fclose(file);
    return all;
}

json_t *parse_dump(Bytes bytes) {
    static json_t *latest;
    json_error_t error;
    json_decref(latest);
    latest = json_loadb(bytes.items, bytes.count, JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(latest, "not strict JSON at byte %d: %s", error.position, error.text);
    free(bytes.items);
    return latest;
}

json_t *export_json(const TimelineTrace *trace, TimelineWriteOptions options) {
    return parse_dump(export_bytes(trace, options));
}

const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

uint64_t time_at(const json_t *event, const char *key) {
    double nanoseconds = json_number_value(json_object_get(event, key)) * 1000;
    uint64_t whole = (uint64_t)nanoseconds;
    return whole + (nanoseconds - (double)whole >= 0.5);
}

json_t *nth_event(const json_t *dump, const char *phase, const char *name, size_t index) {
    const json_t *events = json_object_get(dump, "traceEvents");
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        if (strcmp(text_at(event, "ph"), phase) == 0 &&
            (!name || strcmp(text_at(event, "name"), name) == 0) && index-- == 0)
            return event;
    }
    return NULL;
}

size_t count_events(const json_t *dump, const char *phase, const char *name) {
    size_t count = 0;
    while (nth_event(dump, phase, name, count))
        count++;
    return count;
}

json_t *only_event(const json_t *dump, const char *phase, const char *name) {
    ck_assert_uint_eq(count_events(dump, phase, name), 1);
    return nth_event(dump, phase, name, 0);
}

const char *lane_of(const json_t *dump, const json_t *event) {
    const json_t *named;
    for (size_t i = 0; (named = nth_event(dump, "M", "thread_name", i)); i++) {
        if (json_equal(json_object_get(named, "pid"), json_object_get(event, "pid")) &&
            json_equal(json_object_get(named, "tid"), json_object_get(event, "tid")))
            return text_at(json_object_get(named, "args"), "name");
    }
    return "";
}

const char *outline(const json_t *dump) {
    static char text[1024];
    size_t length = 0;
    text[0] = '\0';
    const json_t *events = json_object_get(dump, "traceEvents");
    for (size_t i = 0; i < json_array_size(events) && length < sizeof text; i++) {
        const json_t *event = json_array_get(events, i);
        if (strcmp(text_at(event, "ph"), "M") != 0)
            length +=
                (size_t)snprintf(text + length, sizeof text - length, "%s%s:%s", length ? " " : "",
                                 text_at(event, "ph"), text_at(event, "name"));
    }
    return text;
}

void assert_json(const json_t *found, const char *expected) {
    char *text = strdup(expected);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *wanted = json_loads(text, JSON_DECODE_ANY, NULL);
    ck_assert_msg(json_equal(found, wanted), "found %s, not %s",
                  found ? json_dumps(found, JSON_ENCODE_ANY) : "nothing", text);
    json_decref(wanted);
    free(text);
}
