/* Exports as a whole: their forms, their memory, and what may go wrong around them. */
#include "runtime/formats/json/indenter.h"
#include "tests/export/dumps.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

static const TimelineWriteOptions all_forms[] = {
    {.format = TIMELINE_FORMAT_JSON},
    {.format = TIMELINE_FORMAT_JSON_GZIP, .pretty = true},
    {.format = TIMELINE_FORMAT_PERFETTO, .sources = true},
    {.format = TIMELINE_FORMAT_PERFETTO, .window = {TIMELINE_WINDOW_FINISHED, 0, 9000000}}};

static void assert_same_bytes(Bytes a, Bytes b) {
    ck_assert_uint_eq(a.count, b.count);
    ck_assert(memcmp(a.items, b.items, a.count) == 0);
    free(a.items);
    free(b.items);
}

TEST(pretty_json_says_the_same) {
    TimelineTrace *trace = make_varied_trace(400);
    json_t *compact = json_incref(export_json(trace, DEFAULTS));
    Bytes pretty = export_bytes(trace, (TimelineWriteOptions){.pretty = true});
    const char start[] = "{\n  \"traceEvents\": [\n    {\n      \"ph\": \"M\",\n";
    ck_assert_mem_eq(pretty.items, start, sizeof start - 1);
    ck_assert_ptr_nonnull(strstr(pretty.items, "  {},\n            [],\n"));
    ck_assert_str_eq(pretty.items + pretty.count - 13, "\n    ]\n  }\n}\n");
    ck_assert(json_equal(compact, parse_dump(pretty)));
    json_decref(compact);
    timeline_trace_free(trace);
}
END_TEST

TEST(gzip_is_one_member_that_holds_the_json) {
    TimelineTrace *trace = make_varied_trace(3000);
    Bytes json = export_bytes(trace, DEFAULTS);
    Bytes packed = export_bytes(trace, (TimelineWriteOptions){.format = TIMELINE_FORMAT_JSON_GZIP});
    Bytes unpacked = {malloc(json.count + 1), 0};
    z_stream stream = {.next_in = (Bytef *)packed.items,
                       .avail_in = (uInt)packed.count,
                       .next_out = (Bytef *)unpacked.items,
                       .avail_out = (uInt)json.count + 1};
    ck_assert_int_eq(inflateInit2(&stream, 16 + MAX_WBITS), Z_OK);
    ck_assert_int_eq(inflate(&stream, Z_FINISH), Z_STREAM_END);
    ck_assert_uint_eq(stream.avail_in, 0);
    ck_assert_uint_lt(packed.count, json.count / 4);
    unpacked.count = stream.total_out;
    inflateEnd(&stream);
    assert_same_bytes(json, unpacked);
    free(packed.items);
    timeline_trace_free(trace);
}
END_TEST

TEST(protobuf_is_at_most_half_the_size_of_json) {
    TimelineTrace *trace = make_trace();
    for (uint64_t i = 0; i < 4000; i++) {
        uint64_t start = UINT64_C(900000000000000) + i % 2000 * 100; /* one thread, then another */
        SPAN(
            trace, "a", start, start + 50, .thread = (uint32_t)i / 2000 + 1,
            .args = {ARG(i % 2 ? "path" : NULL, timeline_string("/usr/share/lua/5.4/pl/Set.lua"))});
    }
    Bytes json = export_bytes(trace, DEFAULTS);
    Bytes protobuf =
        export_bytes(trace, (TimelineWriteOptions){.format = TIMELINE_FORMAT_PERFETTO});
    ck_assert_uint_le(protobuf.count, json.count / 3);
    free(json.items);
    free(protobuf.items);
    timeline_trace_free(trace);
}
END_TEST

TEST(any_slots_at_all_give_strict_json) {
    enum {
        SLOTS = 400
    };
    for (uint64_t round = 1; round <= 60; round++) {
        uint64_t seed = round;
        TimelineTrace *trace = make_varied_trace(20);
        for (int changes = 0; changes < SLOTS; changes++) {
            SlotRun run = trace->runs.items[test_random(&seed, (uint32_t)trace->runs.count)];
            uint8_t *byte = (uint8_t *)run.slots + test_random(&seed, (uint32_t)run.count * 32);
            *byte ^= (uint8_t)(round % 2 ? 1U << test_random(&seed, 8) : test_random(&seed, 256));
        }
        export_json(trace, DEFAULTS);
        free(export_bytes(trace, all_forms[2 + round % 2]).items);
        timeline_trace_free(trace);
    }
}
END_TEST

/* musl and the emulated machines have no locale with a decimal comma. */
#if defined(__GLIBC__) && !defined(__arm__) && !defined(__aarch64__)
TEST(a_decimal_comma_changes_nothing) {
    TimelineTrace *trace = make_varied_trace(3);
    Bytes plain = export_bytes(trace, DEFAULTS);
    FILE *source = fopen("comma.txt", "we");
    (void)fputs(
        "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n",
        source);
    (void)fclose(source);
    /* NOLINTNEXTLINE(cert-env33-c): a fixed command */
    ck_assert_int_ne(system("localedef -c -i ./comma.txt ./comma 2>/dev/null"), -1);
    setenv("LOCPATH", ".", 1);
    ck_assert_msg(setlocale(LC_NUMERIC, "comma"), "localedef made no locale");
    assert_same_bytes(plain, export_bytes(trace, DEFAULTS));
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    timeline_trace_free(trace);
}
END_TEST
#endif

/* ---- Memory ---- */

typedef struct Ledger {
    size_t until_failure; /* 0 means that none fails */
    size_t live, peak;
} Ledger;

static Ledger ledger;

static void *ledger_allocate(size_t size, void *context) {
    (void)context;
    if (ledger.until_failure != 0 && --ledger.until_failure == 0)
        return NULL;
    size_t *memory = malloc(size + sizeof(max_align_t));
    *memory = size;
    ledger.live += size;
    ledger.peak = GREATER(ledger.peak, ledger.live);
    return (char *)memory + sizeof(max_align_t);
}

static void ledger_release(void *memory, void *context) {
    (void)context;
    size_t *start = (size_t *)(void *)((char *)memory - sizeof(max_align_t));
    ledger.live -= *start;
    free(start);
}

static void use_ledger(void) {
    ASSERT_OK(timeline_set_allocator(&(TimelineAllocator){ledger_allocate, ledger_release, NULL}));
}

TEST(each_allocation_may_fail) {
    use_ledger();
    TimelineTrace *trace = make_varied_trace(200);
    size_t held = ledger.live;
    for (size_t form = 0; form < COUNT_OF(all_forms); form++) {
        ASSERT_OK(timeline_trace_write(trace, "whole", &all_forms[form]));
        for (size_t nth = 1; ledger.until_failure == 0; nth++) {
            ledger.until_failure = nth;
            TimelineStatus status = timeline_trace_write(trace, "whole", &all_forms[form]);
            if (ledger.until_failure == 0)
                ASSERT_FAILS(status, TIMELINE_ERROR_MEMORY, "out of memory");
            else
                ASSERT_OK(status);
            ck_assert_uint_eq(ledger.live, held);
        }
        ledger.until_failure = 0;
        assert_same_bytes(file_bytes("whole"), export_bytes(trace, all_forms[form]));
    }
    timeline_trace_free(trace);
}
END_TEST

TEST(ordinary_events_take_no_memory_beside_one_mebibyte) {
    use_ledger();
    TimelineTrace *trace = make_trace();
    SPAN(trace, "given", 5, 1000000, TIMED);
    for (uint64_t i = 0; i < 50000; i++)
        SPAN(trace, "span", 10 * i, 10 * i + 5, .args = {ARG("i", timeline_uint(i))});
    for (size_t form = 0; form < COUNT_OF(all_forms); form++) {
        ledger.peak = ledger.live;
        ASSERT_OK(timeline_trace_write(trace, "/dev/null", &all_forms[form]));
        ck_assert_uint_le(ledger.peak - ledger.live, 1 << 20);
    }
    timeline_trace_free(trace);
}
END_TEST

TEST(the_largest_events_fit) {
    static char text[UINT16_MAX];
    memset(text, 1, sizeof text - 1);
    TimelineTrace *trace = make_trace();
    TimelineLabel label = make_label(trace, (TimelineSource){text, text, text, 1, 1});
    trace->streams = &label;
    trace->stream_count = 1;
    for (uint64_t i = 0; i < 20; i++)
        SPAN(trace, text, i, i + 30, TIMED, .lane = text,
             .args = {{"", timeline_flow_in(i), label},
                      {"", timeline_flow_out(i + 1), label},
                      {"", timeline_string(text), label},
                      {text, timeline_json(text), 0}});
    ck_assert_uint_eq(count_events(export_json(trace, DEFAULTS), "X", NULL), 20);
    for (size_t form = 0; form < COUNT_OF(all_forms); form++)
        free(export_bytes(trace, all_forms[form]).items);
    timeline_trace_free(trace);
}
END_TEST
