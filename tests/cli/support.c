#include "tests/cli/support.h"

#include "runtime/model/model.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- The program ---- */

Workload workload_start(uint64_t seed, size_t capacity) {
    Workload workload = {
        .seed = seed, .began = timeline_now(), .isolate = isolate_with_capacity(capacity)};
    workload.streams[0] = timeline_stream(workload.isolate, "GC");
    workload.streams[1] = timeline_stream(workload.isolate, "API");
    workload.pool = timeline_pool_create(workload.streams[0], "heap", 0);
    return workload;
}

void workload_stop(Workload *workload) {
    while (workload->depth != 0)
        timeline_end(workload->spans[--workload->depth]);
    timeline_pool_destroy(workload->pool);
    timeline_isolate_release(workload->isolate);
}

static void take_turn(Workload *workload, size_t index) {
    TimelineMark mark = timeline_mark(workload->isolate);
    uint32_t choice = test_random(&workload->seed, 8);
    bool slept = workload->sleeps[index];
    workload->sleeps[index] = !slept || choice > 2;
    if (slept && choice == 0) {
        timeline_abandon(workload->coroutines[index]);
        return;
    }
    timeline_resume(slept ? workload->coroutines[index] : (TimelineSuspension){0});
    if (!slept)
        workload->bodies[index] = TIMELINE_BEGIN(workload->streams[1], "Coroutine", "index", index);
    if (!workload->sleeps[index])
        timeline_end(workload->bodies[index]);
    workload->coroutines[index] = timeline_suspend(mark);
}

static void step_operation(Workload *workload, size_t index) {
    TimelineStream *stream = workload->streams[index % 2];
    uint64_t *id = &workload->operations[index];
    if (*id == 0) {
        *id = TIMELINE_ASYNC_BEGIN_ID(stream, index + 1, "Request", "index", index);
    } else if (test_random(&workload->seed, 2) == 0) {
        TIMELINE_ASYNC_INSTANT(stream, *id, "Progress");
    } else {
        TIMELINE_ASYNC_END(stream, *id, "status", 200);
        *id = 0;
    }
}

static void *record_on_worker(void *stream) {
    TIMELINE_SCOPE(stream, "Task");
    TIMELINE_SCOPE(stream, "Part");
    return NULL;
}

/* The span began before the arrow's source did. */
static void wait_for_message(TimelineStream *stream) {
    TimelineEvent waiting = TIMELINE_BEGIN(stream, "Wait");
    TimelineContext context = TIMELINE_CAPTURE(stream, "Post");
    TIMELINE_ARG(waiting, "context", timeline_flow_in(context.flow));
    timeline_end(waiting);
}

static void record_point(Workload *workload, TimelineStream *stream, uint32_t number) {
    uint32_t choice = test_random(&workload->seed, 6);
    if (choice == 0)
        TIMELINE_LOG(stream, (TimelineLevel)(number % 4), "it happened");
    else if (choice == 1)
        TIMELINE_INSTANT(stream, "No log", "level", "error");
    else if (choice == 2)
        TIMELINE_COUNTER(stream, "Queue", (int)number - 9);
    else if (choice == 3)
        TIMELINE_FRAME(stream, "Screen");
    else if (choice == 4)
        timeline_pool_allocate(workload->pool, workload, number);
    else
        timeline_pool_free(workload->pool, workload, number);
}

void workload_run(Workload *workload, size_t steps) {
    static const char *const lanes[] = {"GPU", "GPU (2)", "Frames: of mine"};
    for (size_t step = 0; step < steps; step++) {
        uint32_t choice = test_random(&workload->seed, 40),
                 number = test_random(&workload->seed, 999);
        TimelineStream *stream = workload->streams[number % 2];
        uint64_t now = timeline_now();
        if (choice < 8 && workload->depth < WORKLOAD_SLOTS)
            workload->spans[workload->depth++] = choice < 4
                                                     ? TIMELINE_BEGIN(stream, "Call", "n", number)
                                                     : timeline_begin_named(stream, "copied");
        else if (choice < 16 && workload->depth != 0)
            timeline_end(workload->spans[--workload->depth]);
        else if (choice < 20)
            take_turn(workload, number % WORKLOAD_SLOTS);
        else if (choice < 24)
            step_operation(workload, number % WORKLOAD_SLOTS);
        else if (choice < 28)
            TIMELINE_SPAN_ON(stream, choice == 24 ? 0 : timeline_label(lanes[choice - 25]),
                             now - 1 - number * 9, now, "Given");
        else if (choice == 30 && workload->repeats_itself)
            TIMELINE_SPAN_ON(stream, timeline_label("Coarse"), workload->began, workload->began + 1,
                             "Alike");
        else if (choice == 28)
            on_another_thread(record_on_worker, stream);
        else if (choice == 29)
            wait_for_message(stream);
        else
            record_point(workload, stream, number);
    }
}

TimelineTrace *open_files(const char *const *paths) {
    size_t count = 0;
    while (paths[count])
        count++;
    Warnings warnings = {0};
    TimelineTrace *trace = traces_open(paths, count, &(ReadOptions){0}, &warnings);
    ck_assert_msg(trace, "%s", timeline_last_error());
    ck_assert_msg(warnings.count == 0, "%s", warnings.items[0].text);
    return trace;
}

/* ---- Lines ---- */

__attribute__((format(printf, 2, 3))) static void add_line(Lines *lines, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *line;
    REQUIRE(vasprintf(&line, format, args) >= 0 && ARRAY_PUSH(*lines, line));
    va_end(args);
}

static int compare_lines(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static Lines sorted(Lines lines) {
    if (lines.count != 0)
        qsort(lines.items, lines.count, sizeof *lines.items, compare_lines);
    return lines;
}

static uint64_t value_of_cell(const Slot *slot, uint32_t type) {
    const Word *cell = slot_find_cell(slot, type);
    return cell ? cell[1] + 1 : 0;
}

/* Pointers come back as text, and flows with other ids. */
static uint64_t digest_of_arguments(const TimelineRecord *record) {
    uint64_t digest = 0;
    for (const TimelineField *arg = record->args; arg != record->args + record->arg_count; arg++) {
        TimelineValue value = arg->value;
        if (value.type == TIMELINE_TYPE_FLOW_IN || value.type == TIMELINE_TYPE_FLOW_OUT ||
            text_is(arg->key, "address"))
            continue;
        digest = hash_mix(digest + hash_text(arg->key),
                          value.type == TIMELINE_TYPE_STRING
                              ? hash_text((TimelineText){value.as.text, value.length, false})
                              : value.as.bits);
    }
    return digest;
}

Lines lines_of_events(const TimelineTrace *trace, bool with_open_spans) {
    Lines lines = {0};
    SlotCursor cursor = {.trace = trace};
    DecodedEvent event;
    const TimelineRecord *record = &event.record;
    for (const Slot *slot; (slot = slot_cursor_next(&cursor));) {
        REQUIRE(decode_event(trace, slot, &event));
        if (!with_open_spans && (record->flags & TIMELINE_RECORD_UNFINISHED))
            continue;
        bool is_async =
            record->kind >= TIMELINE_KIND_ASYNC_BEGIN && record->kind <= TIMELINE_KIND_ASYNC_END;
        bool has_thread = record->lane.length == 0 && record->kind != TIMELINE_KIND_FRAME;
        bool has_no_site =
            record->kind == TIMELINE_KIND_COUNTER || record->kind == TIMELINE_KIND_ASYNC_END;
        TimelineSource place = timeline_trace_source(trace, has_no_site ? 0 : record->label);
        add_line(&lines,
                 "%" PRIu64 "-%" PRIu64
                 " %.*s [%.*s] %s:%u kind %d flags %u in %u/%u %.*s value %" PRIu64 " args %" PRIx64
                 " past %" PRIu64 " %" PRIu64 " %" PRIu64,
                 record->start, slot_is_asleep(slot) ? slot->value : record->end,
                 (int)record->name.length, record->name.bytes, (int)record->stream.length,
                 record->stream.bytes, place.file, place.line, record->kind,
                 record->flags & ~(uint32_t)TIMELINE_RECORD_TIMED, record->isolate,
                 has_thread ? record->thread : 0, (int)record->lane.length, record->lane.bytes,
                 is_async ? 0 : record->value.as.bits, digest_of_arguments(record),
                 value_of_cell(slot, CELL_FIRST_START), value_of_cell(slot, CELL_EARLIER_NS),
                 value_of_cell(slot, CELL_ABANDONED));
    }
    return sorted(lines);
}

typedef struct Listing {
    SpanVisitor visitor;
    const Model *model;
    Lines lines;
} Listing;

static bool enter_span(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    (void)self, (void)span, (void)operation;
    return true;
}

static bool list_span(SpanVisitor *self, const NestedSpan *span) {
    Listing *listing = (Listing *)self;
    const Lane *lane = &listing->model->lanes.items[span->lane];
    add_line(&listing->lines,
             "span %" PRIu64 "-%" PRIu64 " on %u%s row %u depth %u self %" PRIu64 " counted %d",
             span->time.from, span->time.to, lane->thread,
             timeline_trace_source(listing->model->trace, lane->name).name, lane->row, span->depth,
             span->measures.self_ns, span->measures.is_counted);
    return true;
}

Lines lines_of_meaning(const TimelineTrace *trace) {
    Model *model = model_open(trace);
    Listing listing = {{.range = ALL_TIME, .enter = enter_span, .leave = list_span},
                       .model = model};
    ck_assert(model && model_walk_spans(model, &listing.visitor));
    for (size_t i = 0; i < model->operations.count; i++) {
        const Operation *operation = &model->operations.items[i];
        add_line(&listing.lines,
                 "operation %" PRIu64 "-%" PRIu64 " kind %d total %" PRIu64 " open %d asleep %d",
                 operation->elapsed.from, operation->elapsed.to, operation->kind,
                 operation->total_ns, operation->is_open, operation->is_asleep);
    }
    for (size_t i = 0; i < model->coverage.streams.count; i++) {
        const StreamCoverage *stream = &model->coverage.streams.items[i];
        for (size_t j = 0; j < stream->covered.count; j++)
            add_line(&listing.lines, "covered %u %s %" PRIu64 "-%" PRIu64, stream->isolate,
                     timeline_trace_source(trace, trace->streams[stream->stream]).name,
                     stream->covered.items[j].from, stream->covered.items[j].to);
    }
    model_close(model);
    return sorted(listing.lines);
}

void assert_same_lines(Lines found, Lines expected, const char *what) {
    ck_assert_uint_gt(expected.count, 0);
    for (size_t i = 0; i < found.count || i < expected.count; i++) {
        char *ours = i < found.count ? found.items[i] : NULL;
        char *wanted = i < expected.count ? expected.items[i] : NULL;
        if (!ours || !wanted || strcmp(ours, wanted) != 0)
            ck_abort_msg("%s: found\n%s\nin place of\n%s", what, ours ? ours : "nothing",
                         wanted ? wanted : "nothing");
        free(ours);
        free(wanted);
    }
    heap_free(found.items);
    heap_free(expected.items);
}
