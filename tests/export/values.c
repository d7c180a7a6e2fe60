/* Numbers, text and arguments in JSON. */
#include "runtime/formats/drawing/print.h"
#include "tests/export/dumps.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define REPLACEMENT "\xef\xbf\xbd"

static const char *printed(double number) {
    static char text[PRINT_NUMBER_BYTES + PRINT_SLACK];
    *print_double(text, number) = '\0';
    return text;
}

static void check_round_trip(double number) {
    const char *text = printed(number);
    if (timeline_double(strtod(text, NULL)).as.bits != timeline_double(number).as.bits ||
        strlen(text) > PRINT_NUMBER_BYTES)
        ck_abort_msg("%a was printed as %s", number, text);
}

static uint64_t random_bits(uint64_t *seed) {
    return (uint64_t)test_random(seed, UINT32_MAX) << 32 | test_random(seed, UINT32_MAX);
}

/* The arguments that a span is exported with: the same with its keys copied or interned, and
 * whether or not its site has been seen. */
static json_t *exported_args(Made made) {
    TimelineTrace *trace = make_trace();
    made.name = "span";
    make_event(trace, made);

    for (size_t i = 0; i < COUNT_OF(made.args) && made.args[i].key; i++)
        made.args[i].label = make_label(trace, (TimelineSource){.name = made.args[i].key});
    make_event(trace, made);
    make_event(trace, made);
    json_t *dump = export_json(trace, DEFAULTS);
    timeline_trace_free(trace);
    json_t *args = json_object_get(nth_event(dump, "X", "span", 0), "args");
    for (size_t i = 1; i < 3; i++)
        ck_assert(json_equal(args, json_object_get(nth_event(dump, "X", "span", i), "args")));
    return args;
}

#define ARGS_OF(...) exported_args((Made){.args = {__VA_ARGS__}})

static json_t *exported_value(TimelineValue value) {
    return json_object_get(ARGS_OF(ARG("key", value)), "key");
}

/* mingw's strtod misreads some correct texts, such as 4.3225817678266131e-224. */
TEST_IF(!SYSTEM_WINDOWS, doubles_read_back_exactly) {
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        TimelineValue any = timeline_uint(random_bits(&seed)), usual = any;
        usual.as.bits = usual.as.bits >> 12 | (uint64_t)(985 + test_random(&seed, 105)) << 52;
        if (isfinite(any.as.real))
            check_round_trip(any.as.real);
        check_round_trip(usual.as.real);
        check_round_trip((double)test_random(&seed, 1000000) / 1000);
    }
    for (uint64_t exponent = 1; exponent < 2047; exponent++) {
        for (uint64_t bits = (exponent << 52) - 1; bits <= (exponent << 52) + 1; bits++)
            check_round_trip(timeline_uint(bits).as.real);
    }
}
END_TEST

TEST(usual_doubles_are_short) {
    ck_assert_str_eq(printed(0.1), "0.1");
    ck_assert_str_eq(printed(-1234.5678), "-1234.5678");
    ck_assert_str_eq(printed(0.1 + 0.2), "0.30000000000000004");
    ck_assert_str_eq(printed(0.00000025), "0.00000025");
    ck_assert_str_eq(printed(3), "3.0");
    ck_assert_str_eq(printed(-0.0), "-0.0");
    ck_assert_str_eq(printed(DBL_MAX), "1.7976931348623157e+308");
}
END_TEST

TEST(integers_are_printed_as_printf_does) {
    uint64_t seed = 2;
    for (int i = 0; i < 50000; i++) {
        uint64_t number = i < 2000 ? (uint64_t)i : random_bits(&seed) >> test_random(&seed, 64);
        char ours[128], theirs[128];
        char *at = print_signed(print_unsigned(ours, number), (int64_t)number);
        *print_microseconds(print_hex(at, number), number) = '\0';
        (void)snprintf(theirs, sizeof theirs, "%" PRIu64 "%" PRId64 "0x%" PRIx64 "%" PRIu64 ".%03d",
                       number, (int64_t)number, number, number / 1000, (int)(number % 1000));
        if (strcmp(ours, theirs) != 0)
            ck_abort_msg("%s is not %s", ours, theirs);
    }
}
END_TEST

TEST(arguments_keep_their_types) {
    assert_json(exported_value(timeline_int(INT64_MIN)), "-9223372036854775808");
    assert_json(exported_value(timeline_uint(INT64_MAX)), "9223372036854775807");
    assert_json(exported_value(timeline_uint(UINT64_MAX)), "'18446744073709551615'");
    assert_json(exported_value(timeline_bool(false)), "false");
    assert_json(exported_value(timeline_address(0xbeef)), "'0xbeef'");
    assert_json(exported_value(timeline_string(NULL)), "null");
    assert_json(exported_value(timeline_double(2)), "2.0");
    assert_json(exported_value(timeline_double(NAN)), "'NaN'");
    assert_json(exported_value(timeline_double(-INFINITY)), "'-Infinity'");
}
END_TEST

TEST(counters_of_any_value_load) {
    const Made counters[] = {
        {.kind = TIMELINE_KIND_COUNTER, .value = (uint64_t)-5},
        {.kind = SLOT_KIND_COUNTER_UINT, .value = UINT64_MAX},
        {.kind = SLOT_KIND_COUNTER_DOUBLE, .value = timeline_double(NAN).as.bits},
        {.kind = SLOT_KIND_COUNTER_DOUBLE, .value = timeline_double(INFINITY).as.bits},
        {.kind = SLOT_KIND_COUNTER_DOUBLE, .value = timeline_double(DBL_MAX).as.bits},
        {.kind = TIMELINE_KIND_FREE, .value = 64}};
    const char *expected[] = {
        "{'value':-5}",         "{'value':18446744073709551615.0}", "{'value':'NaN'}",
        "{'value':'Infinity'}", "{'value':1.7976931348623157e308}", "{'bytes':64}"};
    TimelineTrace *trace = make_trace();
    for (size_t i = 0; i < 2 * COUNT_OF(counters); i++)
        EVENT(trace, .kind = counters[i / 2].kind, .name = "heap", .value = counters[i / 2].value);
    json_t *dump = export_json(trace, DEFAULTS);
    for (size_t i = 0; i < 2 * COUNT_OF(counters); i++)
        assert_json(json_object_get(nth_event(dump, "C", "heap", i), "args"), expected[i / 2]);
    timeline_trace_free(trace);
}
END_TEST

TEST(every_byte_is_safe_in_every_string) {
    char all[256], expected[512];
    char *end = expected;
    for (int byte = 1; byte < 256; byte++) {
        all[byte - 1] = (char)byte;
        if (byte < 0x80)
            *end++ = (char)byte;
        else
            end = stpcpy(end, REPLACEMENT);
    }
    all[255] = '\0';
    TimelineTrace *trace = make_trace();
    memcpy(trace->isolates.items[0].name, all, sizeof trace->isolates.items[0].name);
    memcpy(trace->threads.items[0].name, all + 100, sizeof trace->threads.items[0].name);
    memcpy(trace->process.clock_source, all + 20, sizeof trace->process.clock_source);
    TimelineLabel stream = make_label(trace, (TimelineSource){all, all, all, 1, 0});
    trace->streams = &stream;
    trace->stream_count = 1;
    SPAN(trace, all, 1, 2, TIMED, .lane = all, .args = {ARG(all, timeline_string(all))});
    SPAN(trace, all, 3, 4, .copy_name = true);
    json_t *dump = export_json(trace, DEFAULTS);
    ck_assert_uint_eq(count_events(dump, "X", expected), 2);
    json_t *span = nth_event(dump, "X", expected, 1);
    ck_assert_str_eq(text_at(span, "cat"), expected);
    ck_assert_str_eq(lane_of(dump, span), expected);
    ck_assert_str_eq(text_at(json_object_get(span, "args"), expected), expected);
    timeline_trace_free(trace);
}
END_TEST

TEST(valid_text_round_trips_at_any_offset_and_stray_bytes_are_replaced) {
    static const char *const cases[][2] = {
        {"\"", "\""},
        {"\\", "\\"},
        {"\x1f", "\x1f"},
        {"\xc3\xa9", "\xc3\xa9"},
        {"\xf4\x8f\xbf\xbf", "\xf4\x8f\xbf\xbf"},
        {"\xe2\x82", REPLACEMENT REPLACEMENT},
        {"\xc0\xaf", REPLACEMENT REPLACEMENT},
        {"\xe0\x9f\xbf", REPLACEMENT REPLACEMENT REPLACEMENT},
        {"\xed\xa0\x80", REPLACEMENT REPLACEMENT REPLACEMENT},
        {"\xf4\x90\x80\x80", REPLACEMENT REPLACEMENT REPLACEMENT REPLACEMENT}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int around = 0; around < 18 * 3; around++) {
            char texts[2][64];
            for (size_t side = 0; side < 2; side++)
                (void)snprintf(texts[side], sizeof texts[side], "%.*s%s%.*s", around / 3,
                               "abcdefghijklmnopqr", cases[i][side], around % 3 * 5, "0123456789");
            ck_assert_str_eq(json_string_value(exported_value(timeline_string(texts[0]))),
                             texts[1]);
        }
    }
    assert_json(exported_value(timeline_string_n("a\0b", 3)), "'a" REPLACEMENT "b'");
}
END_TEST

TEST(cut_text_is_marked) {
    char text[TIMELINE_MAX_STRING + 3] = {0};
    memset(text, 'a', TIMELINE_MAX_STRING - 1);
    stpcpy(text + TIMELINE_MAX_STRING - 1, "\xe2\x82\xac");
    json_t *args = ARGS_OF(ARG("key", timeline_string(text)));
    ck_assert_str_eq(text_at(args, "key") + TIMELINE_MAX_STRING - 2, "a\xe2\x80\xa6");
    assert_json(json_object_get(args, "cut"), "true");
    assert_json(exported_args((Made){.flags = TIMELINE_RECORD_ARGS_CUT | TIMELINE_RECORD_UNWOUND |
                                              TIMELINE_RECORD_SUSPENDED}),
                "{'cut':true,'unwound':true,'suspended':true}");
}
END_TEST

TEST(text_that_was_cut_is_marked_after_a_like_event_that_was_not) {
    TimelineTrace *trace = make_trace();
    TimelineArg arg = {"", timeline_string("abc"),
                       make_label(trace, (TimelineSource){.name = "k"})};
    SPAN(trace, "span", 1, 2, .args = {arg});
    arg.value.flags = TIMELINE_VALUE_CUT;
    SPAN(trace, "span", 4, 5, .args = {arg});
    assert_json(json_object_get(nth_event(export_json(trace, DEFAULTS), "X", NULL, 1), "args"),
                "{'k':'abc\xe2\x80\xa6','cut':true}");
    timeline_trace_free(trace);
}
END_TEST

TEST(the_last_value_of_a_key_stands) {
    assert_json(ARGS_OF(ARG("aba", timeline_int(1)), ARG("aca", timeline_int(2)),
                        ARG("aba", timeline_int(3))),
                "{'aba':3,'aca':2}");
    assert_json(ARGS_OF(ARG("\x80", timeline_int(1)), ARG("\x81", timeline_int(2)),
                        ARG(REPLACEMENT, timeline_int(3))),
                "{'" REPLACEMENT "':3}");
}
END_TEST

TEST(json_arguments_nest_only_if_they_are_valid) {
    assert_json(exported_value(timeline_json(" {\"a b\": [1, \"\\\\\", null]}\n")),
                "{'a b':[1,'\\\\',null]}");
    assert_json(exported_value(timeline_json("\"\\ud83d\\uDE00\\u00e9\"")),
                "'\xf0\x9f\x98\x80\xc3\xa9'");
    char deep[201] = {0};
    memset(deep, '[', 100);
    memset(deep + 100, ']', 100);
    const char *invalid[] = {"",     "{",           "1},{\"x\":2",       "NaN", "1e999",
                             "[1,]", "\"\\ud800\"", "{\"a\":1,\"a\":2}", deep};
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        ck_assert_str_eq(json_string_value(exported_value(timeline_json(invalid[i]))), invalid[i]);
}
END_TEST

TEST(times_are_exact_across_each_boundary) {
    const uint64_t starts[] = {0, 999, 999999, UINT64_C(4294967295999), (UINT64_C(1) << 47) - 1};
    TimelineTrace *trace = make_trace();
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        SPAN(trace, "span", starts[i], starts[i] + 1005 * i, RECORDED);
    SPAN(trace, "backwards", 5000, 4000, .thread = 2);
    SPAN(trace, "endless", 5000, UINT64_MAX, .isolate = 2);
    Bytes bytes = export_bytes(trace, DEFAULTS);
    ck_assert_ptr_nonnull(strstr(bytes.items, "\"ts\":140737488355.327,\"dur\":4.020}"));
    ck_assert_ptr_nonnull(strstr(bytes.items, "\"ts\":5.000,\"dur\":4611686018427382.904}"));
    json_t *dump = parse_dump(bytes);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        ck_assert_uint_eq(time_at(nth_event(dump, "X", "span", i), "ts"), starts[i]);
        ck_assert_uint_eq(time_at(nth_event(dump, "X", "span", i), "dur"), 1005 * i);
    }
    assert_json(json_object_get(only_event(dump, "X", "backwards"), "dur"), "0.0");
    timeline_trace_free(trace);
}
END_TEST
