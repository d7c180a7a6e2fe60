/* OTLP: what needs no endpoint and no official decoder. tests/e2e/otlp has the rest. */
#include "runtime/formats/otlp/schema.h"
#include "runtime/formats/otlp/writer.h"
#include "runtime/formats/perfetto/reading/decoder.h"
#include "tests/cli/support.h"
#include "tools/timeline/otlp/endpoint.h"
#include "tools/timeline/otlp/settings.h"

#include <stdlib.h>

typedef struct SentSpan {
    uint64_t trace, id, parent;
    Interval time;
} SentSpan;

typedef struct Sent {
    OtlpRequests requests;
    ARRAY_OF(SentSpan) spans;
    Numbering ids; /* in the order of the spans */
} Sent;

static uint64_t word_of(const Field *id) {
    uint64_t word = 0;
    memcpy(&word, field_text(id).bytes, LESSER(field_text(id).length, sizeof word));
    return word;
}

static void read_spans(Sent *sent, Message message, size_t depth) {
    for (Field field, parts[OTLP_SPAN_END + 1]; message_next(&message, &field);) {
        if (depth != 0 && field.number != OTLP_SCOPE_SPANS_SPAN)
            continue;
        if (depth < 2) {
            read_spans(sent, field.body, depth + 1);
            continue;
        }
        message_unpack(field.body, parts, COUNT_OF(parts));
        SentSpan span = {word_of(&parts[OTLP_SPAN_TRACE_ID]),
                         word_of(&parts[OTLP_SPAN_ID]),
                         word_of(&parts[OTLP_SPAN_PARENT_ID]),
                         {parts[OTLP_SPAN_START].value, parts[OTLP_SPAN_END].value}};
        ck_assert_uint_eq(numbering_add(&sent->ids, span.id, 0), sent->spans.count);
        ck_assert(ARRAY_PUSH(sent->spans, span));
    }
}

static bool read_request(OtlpRequests *self, const OutputBuffer *request, uint64_t spans) {
    Sent *sent = (Sent *)self;
    size_t before = sent->spans.count;
    bool is_damaged = false;
    read_spans(sent, (Message){request->items, request->items + request->count, &is_damaged}, 0);
    ck_assert(!is_damaged && sent->spans.count - before == spans);
    return true;
}

static Sent sent_from(const TimelineTrace *trace, size_t most_events) {
    Sent sent = {.requests.take = read_request};
    static const Attributes none;
    OtlpOptions options = {.resource = &none, .most_events = most_events};
    ck_assert(otlp_write(trace, &options, &sent.requests, &(OtlpCounts){0}) &&
              otlp_requests_flush(&sent.requests));
    otlp_requests_free(&sent.requests);
    return sent;
}

static void sent_free(Sent sent) {
    heap_free(sent.spans.items);
    heap_free(sent.ids.keys);
}

static const SentSpan *sent_span(const Sent *sent, uint64_t id) {
    uint32_t number = numbering_find(&sent->ids, id, 0);
    ck_assert_uint_lt(number, sent->spans.count);
    return &sent->spans.items[number];
}

typedef struct EndCounter {
    SpanVisitor visitor;
    size_t count;
} EndCounter;

static bool count_end(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    (void)span;
    ((EndCounter *)self)->count += !operation->is_open;
    return true;
}

static size_t count_operations(const TimelineTrace *trace) {
    Model *model = model_open(trace);
    EndCounter counter = {{ALL_TIME, .enter = count_end, .leave = span_leave_unseen},
                          model->operations.count};
    ck_assert(model_walk_spans(model, &counter.visitor));
    model_close(model);
    return counter.count;
}

TEST(the_latest_events_keep_their_ids_when_the_rest_and_the_origin_are_left_out) {
    for (uint64_t seed = 0; seed < 10; seed++) {
        Workload workload = workload_start(seed, 1 << 14);
        workload_run(&workload, 2000);
        TimelineTrace *trace = timeline_snapshot(workload.isolate, NULL);
        workload_stop(&workload);
        Sent all = sent_from(trace, 0);
        trace_hide_origins(trace);
        Sent latest = sent_from(trace, 100);
        ck_assert(all.spans.count > 100 && latest.spans.count <= 100 && latest.spans.count != 0);
        uint64_t first_end = UINT64_MAX;
        for (size_t i = 0; i < latest.spans.count; i++) {
            const SentSpan *span = &latest.spans.items[i];
            ck_assert_uint_eq(sent_span(&all, span->id)->time.to, span->time.to);
            first_end = LESSER(first_end, span->time.to);
        }
        for (size_t i = 0; i < all.spans.count; i++) {
            if (all.spans.items[i].time.to >= first_end)
                sent_span(&latest, all.spans.items[i].id);
        }
        sent_free(all);
        sent_free(latest);
        timeline_trace_free(trace);
    }
}

TEST(each_operation_is_one_span_of_a_whole_tree_in_any_format) {
    static const char *const paths[] = {"run.timeline", "run.json", "run.pftrace"};
    for (uint64_t seed = 0; seed < 30; seed++) {
        Workload workload = workload_start(seed, seed % 2 ? 512 : 1 << 14);
        workload_run(&workload, 600);
        TimelineTrace *trace = timeline_snapshot(workload.isolate, NULL);
        workload_stop(&workload);
        const char *path = paths[seed % COUNT_OF(paths)];
        ASSERT_OK(timeline_trace_write(trace, path, NULL));
        TimelineTrace *back = OPEN(path);
        Sent sent = sent_from(trace, 0), again = sent_from(back, 0);
        ck_assert_uint_eq(sent.spans.count, count_operations(trace));
        ck_assert_uint_eq(again.spans.count, sent.spans.count);
        for (size_t i = 0; i < sent.spans.count; i++) {
            const SentSpan *span = &sent.spans.items[i];
            ck_assert_mem_eq(sent_span(&again, span->id), span, sizeof *span);
            ck_assert(span->parent == 0 || sent_span(&sent, span->parent)->trace == span->trace);
        }
        sent_free(sent);
        sent_free(again);
        timeline_trace_free(back);
        timeline_trace_free(trace);
    }
}
END_TEST

TEST(setting_the_wall_clock_changes_times_and_no_id) {
    Workload workload = workload_start(1, 512);
    workload_run(&workload, 50);
    TimelineTrace *trace = timeline_snapshot(workload.isolate, NULL);
    workload_stop(&workload);
    Sent before = sent_from(trace, 0);
    origin_follow_wall_clock(trace->origins.items, trace->origins.items->wall_offset_ns + 5000000);
    Sent after = sent_from(trace, 0);
    ck_assert_uint_gt(before.spans.count, 0);
    for (size_t i = 0; i < before.spans.count; i++)
        ck_assert_uint_eq(sent_span(&after, before.spans.items[i].id)->time.from,
                          before.spans.items[i].time.from + 5000000);
    sent_free(before);
    sent_free(after);
    timeline_trace_free(trace);
}
END_TEST

#define TRACE_ID "0123456789abcdef0123456789abcdef"
#define IDS TRACE_ID "-00000000000000a1"

TEST(a_traceparent_is_read_as_the_standard_says) {
    static const char *const valid[] = {"00-" IDS "-03", " \t00-" IDS "-03 ", "cc-" IDS "-03-more"};
    static const char *const invalid[] = {
        "",
        "00-" IDS,
        "00-" IDS "-01-more",
        "cc-" IDS "-01more",
        "ff-" IDS "-01",
        "00-" IDS "-0g",
        "00_" IDS "-01",
        "00-" IDS "_01",
        "00-" TRACE_ID "-00000000000000A1-01",
        "00-" TRACE_ID "-0000000000000000-01",
        "00-00000000000000000000000000000000-00000000000000a1-01"};
    Traceparent read;
    for (size_t i = 0; i < COUNT_OF(valid); i++) {
        ck_assert(traceparent_read(text_of(valid[i]), &read));
        ck_assert(read.trace_id[0] == 0x01 && read.trace_id[15] == 0xef &&
                  read.span_id[7] == 0xa1 && read.flags == 3);
    }
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        ck_assert_msg(!traceparent_read(text_of(invalid[i]), &read), "%s", invalid[i]);
}
END_TEST

TEST(the_exporter_has_the_standard_defaults) {
    ck_assert_int_eq(clearenv(), 0);
    ExportSettings settings;
    ck_assert(export_settings_read(&settings, NULL) && !environment_names_endpoint());
    ck_assert_str_eq(settings.url, "http://localhost:4318/v1/traces");
    ck_assert(settings.timeout_ms == 10000 && !settings.compresses && !settings.certificate);
    export_settings_free(&settings);
}
END_TEST

TEST(the_wait_between_tries_doubles_up_to_a_limit_and_varies) {
    for (unsigned failures = 1; failures < 100; failures++) {
        uint64_t most = failures < 7 ? UINT64_C(250000000) << failures : UINT64_C(30000000000);
        Interval waits = {UINT64_MAX, 0};
        for (int i = 0; i < 100; i++) {
            uint64_t wait = reply_backoff_ns(&(Reply){0}, failures);
            waits = (Interval){LESSER(waits.from, wait), GREATER(waits.to, wait)};
        }
        ck_assert(most / 2 < waits.from && waits.from < waits.to && waits.to <= most);
    }
}
END_TEST
