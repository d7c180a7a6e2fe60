/* The model, against answers that are worked out one nanosecond at a time. */
#include "runtime/model/model.h"
#include "tests/export/dumps.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_SPANS = 1500,
    LAST_TIME = 4 * MOST_SPANS + 50
};

/* A span is known by its number, which is its name. */
typedef struct KnownSpan {
    uint64_t start, end;
    uint32_t thread, stream;
    int parent;
    bool is_open;

    bool was_met;
    int found_parent;
    Measures found;
} KnownSpan;

static struct {
    KnownSpan spans[MOST_SPANS];
    int count;
    int ended[MOST_SPANS], ended_count;
    Interval lost[2]; /* by stream */
} program;

/* Two threads begin and end spans of two streams, and leave some open. */
static void invent_program(uint64_t *seed) {
    memset(&program, 0, sizeof program);
    int innermost[2] = {-1, -1};
    for (uint64_t time = 10; program.count < MOST_SPANS; time += 2) {
        uint32_t thread = test_random(seed, 2);
        int *open = &innermost[thread];
        if (*open < 0 || test_random(seed, 2) == 0) {
            program.spans[program.count] = (KnownSpan){
                time, LAST_TIME, thread + 1, test_random(seed, 2), *open, .is_open = true};
            *open = program.count++;
        } else {
            program.spans[*open].end = time;
            program.spans[*open].is_open = false;
            program.ended[program.ended_count++] = *open;
            *open = program.spans[*open].parent;
        }
    }
}

static void write_span(TimelineTrace *trace, int number, uint32_t flags) {
    const KnownSpan *span = &program.spans[number];
    char name[16];
    (void)snprintf(name, sizeof name, "%d", number);
    SPAN(trace, name, span->start, span->end, .copy_name = true, .thread = span->thread,
         .stream = span->stream, .flags = flags);
}

/* The same spans can lie in order, in a ring for each stream, or with given times. */
static TimelineTrace *write_program(uint64_t *seed, unsigned form) {
    TimelineTrace *trace = make_trace();
    trace->moment = LAST_TIME;
    for (uint32_t stream = 0; stream < 2; stream++) {
        for (int i = 0; i < program.ended_count; i++) {
            int number = program.ended[i];
            if (form == 1 ? program.spans[number].stream == stream : stream == 0)
                write_span(trace, number,
                           form == 2 && test_random(seed, 2) ? TIMELINE_RECORD_TIMED : 0);
        }
        uint64_t from = test_random(seed, LAST_TIME / 2);
        program.lost[stream] = (Interval){from, from + test_random(seed, LAST_TIME / 4)};
        ck_assert(
            ARRAY_PUSH(trace->periods, (StreamPeriod){{0, LAST_TIME}, 0, 1, stream, STREAM_ON}) &&
            ARRAY_PUSH(trace->periods,
                       (StreamPeriod){program.lost[stream], 0, 1, stream, STREAM_LOST}));
    }
    for (int i = 0; i < program.count; i++) {
        if (program.spans[i].is_open)
            write_span(trace, i, TIMELINE_RECORD_UNFINISHED);
    }
    return trace;
}

typedef struct Finder {
    SpanVisitor visitor;
    const TimelineTrace *trace;
} Finder;

static bool find_entering(SpanVisitor *visitor, NestedSpan *span, const Operation *operation) {
    TimelineText name = decode_name(((Finder *)visitor)->trace, operation->event);
    uint32_t number = 0;
    for (uint32_t i = 0; i < name.length; i++)
        number = number * 10 + (uint32_t)(name.bytes[i] - '0');
    program.spans[number].found_parent = (int)span->node - 1;
    span->node = number + 1;
    return true;
}

static bool find_leaving(SpanVisitor *visitor, const NestedSpan *span) {
    KnownSpan *known = &program.spans[span->node - 1];
    known->found = span->measures;
    known->was_met = !known->was_met;
    return visitor != NULL;
}

static bool is_lost(uint32_t stream, uint64_t time) {
    return program.lost[stream].from <= time && time < program.lost[stream].to;
}

static void assert_walk_is_right(const Model *model, TimeRange range) {
    static int innermost[2][LAST_TIME];
    for (int i = 0; i < program.count; i++) {
        KnownSpan *span = &program.spans[i];
        span->was_met = false;
        for (uint64_t time = span->start; time < span->end; time++)
            innermost[span->thread - 1][time] = i;
    }
    Finder finder = {{.range = range, .enter = find_entering, .leave = find_leaving}, model->trace};
    ck_assert(model_walk_spans(model, &finder.visitor));
    for (int i = 0; i < program.count; i++) {
        const KnownSpan *span = &program.spans[i];
        uint64_t total = 0, self = 0;
        for (uint64_t time = GREATER(span->start, range.from); time < LESSER(span->end, range.to);
             time++) {
            total += !is_lost(span->stream, time);
            self +=
                !is_lost(0, time) && !is_lost(1, time) && innermost[span->thread - 1][time] == i;
        }
        bool touches = span->start < range.to && span->end > range.from;
        bool counts = !span->is_open && span->end <= range.to && !is_lost(span->stream, span->end);
        if (span->was_met != touches ||
            (touches && (span->found_parent != span->parent || span->found.total_ns != total ||
                         span->found.self_ns != self || span->found.is_counted != counts)))
            ck_abort_msg("span %d is wrong from %d to %d", i, (int)range.from, (int)range.to);
    }
}

TEST(walks_nest_and_measure_spans_however_they_lie) {
    uint64_t seed = 7;
    for (unsigned round = 0; round < 9; round++) {
        invent_program(&seed);
        TimelineTrace *trace = write_program(&seed, round % 3);
        Model *model = model_open(trace);
        ck_assert_uint_eq(model->events, MOST_SPANS);
        ck_assert_uint_eq(model->operations.count, (size_t)(program.count - program.ended_count));
        assert_walk_is_right(model, ALL_TIME);
        for (int i = 0; i < 4; i++) {
            uint64_t from = test_random(&seed, LAST_TIME);
            assert_walk_is_right(model,
                                 (TimeRange){from, from + 1 + test_random(&seed, LAST_TIME / 3)});
        }
        model_close(model);
        timeline_trace_free(trace);
    }
}
END_TEST

static void assert_covered(const Model *model, uint32_t stream, uint64_t from, uint64_t to) {
    const StreamCoverage *coverage = coverage_of_stream(&model->coverage, 1, stream);
    ck_assert_uint_eq(coverage->covered.count, 1);
    ck_assert_uint_eq(coverage->covered.items[0].from, from);
    ck_assert_uint_eq(coverage->covered.items[0].to, to);
}

TEST(coverage_of_an_older_ring_starts_at_its_oldest_event) {
    TimelineTrace *trace = make_trace();
    for (uint64_t start = 900; start < 1000; start += 10)
        SPAN(trace, "call", start, start + 4, .stream = 1);
    SPAN(trace, "collect", 100, 950, .thread = 2);
    trace->isolates.items[0].overwritten = 5;
    Model *model = model_open(trace);
    ck_assert(coverage_of_stream(&model->coverage, 1, 0)->is_inferred);
    assert_covered(model, 0, 904, 994);
    assert_covered(model, 1, 904, 994);
    model_close(model);
    timeline_trace_free(trace);
}
END_TEST

TEST(losses_of_every_stream_are_refused_only_for_more_streams_than_a_recorder_has) {
    TimelineTrace *trace = make_trace();
    bool ok = true;
    for (uint64_t time = 10; time < 200000; time += 10)
        ok &= ARRAY_PUSH(trace->periods,
                         (StreamPeriod){{time, time + 1}, 0, 1, EVERY_STREAM, STREAM_LOST});
    for (uint32_t stream = 0; stream < 2 * TIMELINE_MAX_STREAMS; stream++) {
        ok &= ARRAY_PUSH(trace->periods, (StreamPeriod){{0, 5}, 0, 1, stream, STREAM_ON});
        if (stream + 1 != TIMELINE_MAX_STREAMS)
            continue;
        Model *model = model_open(trace);
        ck_assert_uint_eq(coverage_of_stream(&model->coverage, 1, stream)->lost.count, 19999);
        model_close(model);
    }
    ck_assert(ok && !model_open(trace) && strstr(timeline_last_error(), "gaps"));
    timeline_trace_free(trace);
}
END_TEST

TEST(what_is_open_ends_when_its_isolate_did) {
    TimelineTrace *trace = make_trace();
    trace->moment = 9000;
    for (uint32_t isolate = 1; isolate <= 2; isolate++)
        EVENT(trace, .kind = TIMELINE_KIND_ASYNC_BEGIN, .name = "read", .start = 100 * isolate,
              .value = 1, .isolate = isolate);
    ck_assert(
        ARRAY_PUSH(trace->periods, (StreamPeriod){{500, NO_END}, 0, 1, EVERY_STREAM, STREAM_LOST}));
    Model *model = model_open(trace);
    ck_assert_uint_eq(model->operations.items[0].total_ns, 400);
    ck_assert_uint_eq(model->operations.items[1].total_ns, 8800);
    model_close(model);
    timeline_trace_free(trace);
}
END_TEST

static Operation latest_counted;

static bool note_counted(SpanVisitor *visitor, NestedSpan *span, const Operation *operation) {
    if (span->measures.is_counted)
        latest_counted = *operation;
    return visitor != NULL;
}

static bool leave_alone(SpanVisitor *visitor, const NestedSpan *span) {
    return visitor && span;
}

TEST(pieces_that_state_no_past_are_joined_by_their_arrows) {
    TimelineTrace *trace = make_trace();
    SPAN(trace, "request", 700, 730, .thread = 2, .args = {ARG("", timeline_flow_in(6))});
    SPAN(trace, "request", 400, 420, .flags = TIMELINE_RECORD_SUSPENDED,
         .args = {ARG("", timeline_flow_in(5)), ARG("", timeline_flow_out(6))});
    SPAN(trace, "request", 100, 110, .flags = TIMELINE_RECORD_SUSPENDED, .thread = 2,
         .args = {ARG("", timeline_flow_out(5))});
    Model *model = model_open(trace);
    ck_assert(model_walk_spans(model, &(SpanVisitor){ALL_TIME, NULL, note_counted, leave_alone}));
    ck_assert_uint_eq(interval_length(latest_counted.elapsed), 630);
    ck_assert_uint_eq(latest_counted.total_ns, 60);
    model_close(model);
    timeline_trace_free(trace);
}
END_TEST
