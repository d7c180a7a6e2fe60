/* Each kind of event and argument, as it comes back from a snapshot. */
#include "tests/support/events.h"
#include "runtime/trace/trace.h"

#include <errno.h>
#include <float.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

TEST(spans_nest_and_carry_their_place_in_the_source) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    TimelineStream *gc = gc_of(isolate);
    int line;
    {
        line = __LINE__ + 1;
        TIMELINE_SCOPE_WITH(gc, 0, TIMELINE_RGB(0x336699), "Scavenge");
        TimelineEvent mark = TIMELINE_BEGIN(gc, "Mark");
        TIMELINE_INSTANT(gc, "Promote");
        timeline_end(mark);
        TIMELINE_COMPILER_PHASE(isolate, "Inline", "fib");
    }
    assert_outline(isolate, "Scavenge(Mark(Promote) Inline)");
    Events events = events_of(isolate);
    TimelineSource source = timeline_trace_source(events.trace, events.items[0].record.label);
    ck_assert_str_eq(source.file, __FILE__);
    ck_assert_str_eq(source.function, __func__);
    ck_assert_int_eq(source.line, line);
    ck_assert_uint_eq(source.colour, TIMELINE_RGB(0x336699));
    ck_assert(text_is(events_named(&events, "Inline")->record.stream, "Compiler"));
    assert_text_value(seen_arg(events_named(&events, "Inline"), "function"), "fib");
    events_free(&events);
    timeline_isolate_release(isolate);
}

/* The first use of a site takes the general path, and the second the short one. */
TEST(arguments_keep_their_types) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    struct {
        int small : 3;
    } fields = {-2};
    for (int round = 0; round < 2; round++) {
        TIMELINE_SCOPE_AS(span, gc_of(isolate), "Span", "int", INT64_MIN, "uint", UINT64_MAX);
        TIMELINE_ARG(span, "double", DBL_MAX, "bool", TIMELINE_BOOL(true), "bits", fields.small);
        TIMELINE_ANNOTATE(gc_of(isolate), "pointer", TIMELINE_PTR(&fields), "text", "abc");
        TIMELINE_ARG(span, "null", (char *)NULL, "format", TIMELINE_FORMAT("%d of %s", 3, "x"));
        TIMELINE_ARG(span, "owned", timeline_owned_string(strdup("mine")));
    }
    Events events = events_of(isolate);
    ck_assert_uint_eq(events.count, 2);
    for (const Seen *span = events.items; span != events.items + 2; span++) {
        ck_assert_int_eq(seen_arg(span, "int").as.integer, INT64_MIN);
        ck_assert_int_eq(seen_arg(span, "uint").type, TIMELINE_TYPE_UINT);
        ck_assert(seen_arg(span, "double").as.real >= DBL_MAX);
        ck_assert_int_eq(seen_arg(span, "bool").type, TIMELINE_TYPE_BOOL);
        ck_assert_int_eq(seen_arg(span, "bits").as.integer, -2);
        ck_assert_uint_eq(seen_arg(span, "pointer").as.bits, (uintptr_t)&fields);
        ck_assert_int_eq(seen_arg(span, "null").type, TIMELINE_TYPE_NULL);
        assert_text_value(seen_arg(span, "text"), "abc");
        assert_text_value(seen_arg(span, "format"), "3 of x");
        assert_text_value(seen_arg(span, "owned"), "mine");
    }
    events_free(&events);
    timeline_isolate_release(isolate);
}

TEST(text_of_every_length_is_copied_at_the_call) {
    enum {
        LONGEST = 300
    };
    TimelineIsolate *isolate = isolate_with_capacity(1 << 16);
    char text[LONGEST + 1], expected[LONGEST + 1] = "";
    for (size_t length = 0; length <= LONGEST; length++) {
        memset(text, 'a' + (int)(length % 26), length);
        text[length] = '\0';
        TIMELINE_INSTANT(gc_of(isolate), "Instant", "length", length, "text", text);
        timeline_end(TIMELINE_BEGIN(gc_of(isolate), "Span", "text", text, "length", length));
        TimelineEvent named = timeline_begin_named(gc_of(isolate), text);
        timeline_add_args(named, (TimelineArg[]){{"text", timeline_string_n(text, length), 0}}, 1);
        memset(text, '?', length);
        timeline_end(named);
    }
    Events events = events_of(isolate);
    ck_assert_uint_eq(events.count, (size_t)3 * (LONGEST + 1));
    for (size_t i = 0; i < events.count; i++) {
        memset(expected, 'a' + (int)(i / 3 % 26), i / 3);
        assert_text_value(seen_arg(&events.items[i], "text"), expected);
        REQUIRE(i % 3 != 2 || text_is(events.items[i].record.name, expected));
    }
    events_free(&events);
    timeline_isolate_release(isolate);
}

TEST(overlong_text_is_cut_between_characters_and_marked) {
    static char euros[3 * 7000 + 1];
    for (size_t i = 0; i + 1 < sizeof euros; i++)
        euros[i] = "\xe2\x82\xac"[i % 3];
    TimelineIsolate *isolate = isolate_with_capacity(0);
    TIMELINE_INSTANT(gc_of(isolate), "One", "a", euros, "b", TIMELINE_FORMAT("%s", euros));
    timeline_end(TIMELINE_BEGIN(gc_of(isolate), "Many", "a", euros, "b", euros, "c", euros));
    TIMELINE_INSTANT(gc_of(isolate), "Most", "a", euros, "b", euros, "c", euros);
    Events events = events_of(isolate);
    for (size_t i = 0; i < events.count * 2; i++) {
        TimelineValue value = events.items[i / 2].args[i % 2].value;
        ck_assert(value.flags == TIMELINE_VALUE_CUT && value.length % 3 == 0 && value.length > 500);
        ck_assert_mem_eq(value.as.text, euros, value.length);
    }
    ck_assert_uint_eq(events_named(&events, "One")->record.flags, 0);
    ck_assert_uint_eq(events_named(&events, "Many")->record.flags, TIMELINE_RECORD_ARGS_CUT);
    ck_assert_uint_eq(events_named(&events, "Most")->record.flags, TIMELINE_RECORD_ARGS_CUT);
    events_free(&events);
    timeline_isolate_release(isolate);
}

TEST(bytes_that_look_like_a_head_start_no_event) {
    char marker[200];
    memset(marker, 0xff, sizeof marker);
    for (size_t capacity = 20; capacity < 40; capacity++) {
        TimelineIsolate *isolate = isolate_with_capacity(capacity);
        for (int i = 0; i < 300; i++)
            TIMELINE_INSTANT(gc_of(isolate), "Real", "all", -1, "text",
                             timeline_string_n(marker, sizeof marker));
        Events events = events_of(isolate);
        ck_assert_uint_eq(events_count_named(&events, "Real"), events.count);
        ck_assert_uint_eq(events.totals.kept + events.totals.overwritten, 300);
        events_free(&events);
        timeline_isolate_release(isolate);
    }
}

static int count_call(int *calls) {
    return ++*calls;
}

TEST(a_stream_that_is_off_evaluates_nothing) {
    TimelineIsolate *isolate = timeline_isolate_create("off", NULL);
    TimelineStream *gc = gc_of(isolate);
    int calls = 0;
    {
        TIMELINE_SCOPE_AS(span, gc, "Span", "n", count_call(&calls));
        TIMELINE_ARG(span, "n", count_call(&calls));
        TIMELINE_COUNTER(gc, "Counter", count_call(&calls));
        TIMELINE_LOG(gc, TIMELINE_LEVEL_INFO, TIMELINE_FORMAT("%d", count_call(&calls)));
        ck_assert_uint_eq(TIMELINE_ASYNC_BEGIN(gc, "Read", "n", count_call(&calls)), 0);
        TIMELINE_ASYNC_END(gc, 0, "n", count_call(&calls));
    }
    /* The leak checker sees to it that these are freed. */
    TimelineArg owned = {"key", timeline_owned_string(strdup("x")), 0};
    timeline_emit(gc, &(TimelineEventSpec){.args = &owned, .arg_count = 1});
    owned.value = timeline_owned_string(strdup("y"));
    timeline_add_args((TimelineEvent){0}, &owned, 1);
    ck_assert_int_eq(calls, 0);
    ck_assert_uint_eq(*timeline_stream_flag(gc), 0);
    assert_outline(isolate, "");
    timeline_isolate_release(isolate);
}

TEST(counters_logs_frames_and_async_events_keep_their_values) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    TimelineStream *gc = gc_of(isolate);
    for (int round = 0; round < 2; round++) {
        timeline_stream_set_enabled(gc, true);
        timeline_clear(isolate);
        TIMELINE_COUNTER(gc, "Signed", -5);
        TIMELINE_COUNTER(gc, "Unsigned", UINT64_MAX);
        TIMELINE_COUNTER(gc, "Real", 0.5);
        TIMELINE_LOG(gc, TIMELINE_LEVEL_WARNING, "careful");
        TIMELINE_FRAME(gc, "Frames");
        uint64_t id = TIMELINE_ASYNC_BEGIN(gc, "Read", "path", "/x");
        TIMELINE_ASYNC_INSTANT(gc, id, "Chunk");
        TIMELINE_ASYNC_INSTANT(gc, 0, "Nothing");
        timeline_stream_set_enabled(gc, false);
        TIMELINE_ASYNC_END(gc, id, "bytes", 7);

        Events events = events_of(isolate);
        /* The mark of the frame that was open outlasts the clear. */
        const Seen *items = events.items + round;
        ck_assert_uint_eq(events.count, 8 + (size_t)round);
        ck_assert_int_eq(events_named(&events, "Signed")->record.value.as.integer, -5);
        ck_assert_int_eq(events_named(&events, "Unsigned")->record.value.type, TIMELINE_TYPE_UINT);
        ck_assert_double_eq_tol(events_named(&events, "Real")->record.value.as.real, 0.5, 1e-9);
        ck_assert_uint_eq(events_named(&events, "careful")->record.value.as.bits,
                          TIMELINE_LEVEL_WARNING);
        ck_assert_int_eq(events_named(&events, "Frames")->record.kind, TIMELINE_KIND_FRAME);
        for (size_t i = 5; i < 8; i++) {
            ck_assert_uint_eq(items[i].record.kind, TIMELINE_KIND_ASYNC_BEGIN + i - 5);
            ck_assert_uint_eq(items[i].record.value.as.bits, id);
        }
        ck_assert_int_eq(seen_arg(&items[7], "bytes").as.integer, 7);
        events_free(&events);
    }
    timeline_isolate_release(isolate);
}

TEST(given_times_are_exact_across_large_boundaries) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    const uint64_t edges[] = {(uint64_t)1000 << 32, (uint64_t)1 << 47};
    for (size_t i = 0; i < 2; i++)
        TIMELINE_SPAN_ON(gc_of(isolate), timeline_label("GPU"), edges[i] - 3, edges[i] + 4, "Draw");
    TIMELINE_SPAN(gc_of(isolate), 9, 5, "Backwards");
    Events events = events_of(isolate);
    ck_assert_uint_eq(events.items[0].record.end, 9);
    for (size_t i = 0; i < 2; i++) {
        const TimelineRecord *draw = &events.items[i + 1].record;
        ck_assert(draw->start == edges[i] - 3 && draw->end == edges[i] + 4);
        ck_assert(text_is(draw->lane, "GPU"));
    }
    events_free(&events);
    timeline_isolate_release(isolate);
}

TEST(phases_share_a_clock_read) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    TimelineEvent phase = {0};
    for (int round = 0; round < 3; round++) {
        TIMELINE_PHASE(phase, gc_of(isolate), "Parse");
        TIMELINE_PHASE(phase, gc_of(isolate), "Emit", "round", round);
    }
    timeline_stream_set_enabled(gc_of(isolate), false);
    TIMELINE_PHASE(phase, gc_of(isolate), "Off");
    ck_assert(timeline_event_is_empty(phase));
    assert_outline(isolate, "Parse Emit Parse Emit Parse Emit");
    Events events = events_of(isolate);
    for (size_t i = 1; i < events.count; i++)
        ck_assert_uint_eq(events.items[i].record.start, events.items[i - 1].record.end + 2);
    events_free(&events);
    timeline_isolate_release(isolate);
}

#if SYSTEM_LINUX
TEST(a_span_can_say_which_cpu_it_began_on) {
    cpu_set_t only;
    CPU_ZERO(&only);
    size_t cpu = (size_t)sched_getcpu();
    CPU_SET(cpu, &only);
    ck_assert_int_eq(sched_setaffinity(0, sizeof only, &only), 0);
    TimelineIsolate *isolate = isolate_with_capacity(0);
    timeline_stream_set_cpu_recorded(gc_of(isolate), true);
    for (int round = 0; round < 2; round++) {
        TIMELINE_SCOPE(gc_of(isolate), "Plain");
        TIMELINE_SCOPE(gc_of(isolate), "With", "n", 1);
    }
    Events events = events_of(isolate);
    ck_assert_uint_eq(events.count, 4);
    for (size_t i = 0; i < events.count; i++)
        ck_assert_uint_eq(seen_arg(&events.items[i], "cpu").as.bits, cpu);
    events_free(&events);
    timeline_isolate_release(isolate);
}
#else
TEST(a_span_names_no_cpu_where_the_system_cannot_tell) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    timeline_stream_set_cpu_recorded(gc_of(isolate), true);
    timeline_end(TIMELINE_BEGIN(gc_of(isolate), "Plain"));
    Events events = events_of(isolate);
    ck_assert_uint_eq(events_named(&events, "Plain")->record.arg_count, SYSTEM_WINDOWS);
    events_free(&events);
    timeline_isolate_release(isolate);
}
#endif

TEST(recording_leaves_errno_alone) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    errno = EDOM;
    for (int i = 0; i < 2000; i++) {
        TIMELINE_SCOPE(gc_of(isolate), "Span", "text", TIMELINE_FORMAT("%500d", i));
        timeline_set_thread_name("worker");
    }
    int after = errno;
    ck_assert_int_eq(after, EDOM);
    timeline_isolate_release(isolate);
}

TEST(when_labels_run_out_names_are_copied) {
    TimelineLabel first = timeline_label("first");
    size_t issued = 1;
    while (timeline_label_at(&(TimelineSource){.name = "n", .line = (uint32_t)issued}) != 0)
        issued++;
    ck_assert_uint_gt(issued, 100000);
    ck_assert_uint_eq(timeline_label("first"), first);
    TimelineIsolate *isolate = isolate_with_capacity(0);
    TIMELINE_INSTANT(gc_of(isolate), "Literal");
    timeline_end(timeline_begin(gc_of(isolate), first));
    timeline_end(timeline_begin_named(gc_of(isolate), "copied"));
    timeline_end(timeline_begin(gc_of(isolate), timeline_label("one too many")));
    assert_outline(isolate, "Literal first copied (no label)");
    timeline_end(timeline_phase((TimelineEvent){0}, gc_of(isolate), 0));
    timeline_end(timeline_begin(timeline_stream(NULL, "GC"), 0));
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    ck_assert_uint_eq(trace->losses.names, 2);
    timeline_trace_free(trace);
    timeline_isolate_release(isolate);
}

TEST(no_older_text_is_left_behind_a_shorter_one) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    const char *texts[] = {"a secret that is longer", "a secret that is longer", "its length"};
    for (size_t i = 0; i < 3; i++)
        timeline_end(TIMELINE_BEGIN(gc_of(isolate), "Span", "text", texts[i]));
    Events events = events_of(isolate);
    ck_assert_mem_eq(seen_arg(&events.items[2], "text").as.text, (char[24]){"its length"}, 24);
    events_free(&events);
    timeline_isolate_release(isolate);
}
