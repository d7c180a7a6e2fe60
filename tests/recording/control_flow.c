/* Unwinding, suspension, thresholds and depth. */
#include "tests/support/events.h"

#include "runtime/recorder/profile/nodes.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOUR 3600000000000U

static TimelineIsolate *isolate;
static TimelineStream *gc;

static void start(size_t capacity) {
    isolate = isolate_with_capacity(capacity);
    gc = gc_of(isolate);
}

static void finish_with(const char *outline) {
    assert_outline(isolate, outline);
    timeline_isolate_release(isolate);
}

static void open_two_and_jump(jmp_buf out) {
    TIMELINE_SCOPE(gc, "B");
    TIMELINE_SCOPE(gc, "C");
    longjmp(out, 1);
}

TEST_IF(!SYSTEM_WASI, ending_an_outer_span_unwinds_those_inside) {
    start(0);
    TimelineEvent outer = TIMELINE_BEGIN(gc, "A");
    jmp_buf out;
    if (setjmp(out) == 0)
        open_two_and_jump(out);
    timeline_end(outer);
    timeline_end(outer);
    finish_with("A(B!(C!))");
}

TEST(a_mark_unwinds_only_its_isolate_and_what_came_after_it) {
    start(0);
    TimelineIsolate *other = isolate_with_capacity(0);
    TimelineMark before_any = timeline_mark(isolate);
    TimelineEvent outer = TIMELINE_BEGIN(gc, "A");
    TimelineEvent early = TIMELINE_BEGIN(gc, "Early");
    TimelineMark mark = timeline_mark(isolate);
    timeline_end(early);
    TimelineEvent inner = TIMELINE_BEGIN(gc, "B");
    TimelineEvent foreign = TIMELINE_BEGIN(gc_of(other), "X");
    timeline_unwind(mark);
    TIMELINE_ARG(inner, "late", 1);
    timeline_end(inner);
    assert_outline(isolate, "A...(Early B!)");
    timeline_unwind(before_any);
    timeline_end(outer);
    assert_outline(other, "X...");
    timeline_end(foreign);
    assert_outline(other, "X");
    timeline_isolate_release(other);
    finish_with("A!(Early B!)");
}

TEST(a_span_can_end_alone_or_as_unwound) {
    start(0);
    TimelineEvent outer = TIMELINE_BEGIN(gc, "Call");
    TimelineEvent inner = TIMELINE_BEGIN(gc, "Kept");
    timeline_end_alone(outer);
    TimelineEvent innermost = TIMELINE_BEGIN(gc, "Last");
    timeline_end_unwound(inner);
    timeline_end(innermost);
    finish_with("Call(Kept~) Kept!(Last!)");
}

TEST(switching_a_stream_inside_a_span_leaves_no_stray_end) {
    start(0);
    TimelineEvent recorded = TIMELINE_BEGIN(gc, "On");
    timeline_stream_set_enabled(gc, false);
    TimelineEvent skipped = TIMELINE_BEGIN(gc, "Off");
    timeline_end(recorded);
    timeline_stream_set_enabled(gc, true);
    timeline_end(skipped);
    finish_with("On");
}

static struct {
    TimelineEvent outer, inner;
    TimelineSuspension suspension;
} coroutine;

static void run_coroutine_until_it_yields(void) {
    TimelineMark mark = timeline_mark(isolate);
    coroutine.outer = TIMELINE_BEGIN(gc, "Task", "id", 7);
    coroutine.inner = TIMELINE_BEGIN(gc, "Read");
    coroutine.suspension = timeline_suspend(mark);
}

static void *finish_coroutine(void *unused) {
    TIMELINE_SCOPE(gc, "Worker");
    timeline_resume(coroutine.suspension);
    timeline_resume(coroutine.suspension);
    timeline_end(coroutine.inner);
    timeline_end(coroutine.outer);
    return unused;
}

TEST_IF(SYSTEM_HAS_THREADS, a_coroutine_resumes_on_another_thread_with_an_arrow) {
    start(0);
    TimelineEvent scheduler = TIMELINE_BEGIN(gc, "Main");
    run_coroutine_until_it_yields();
    assert_outline(isolate, "Main...(Task~(Read~)) Task~... Read~...");
    timeline_end(scheduler);
    on_another_thread(finish_coroutine, NULL);
    Events events = events_of(isolate);
    const Seen *first = &events.items[1], *second = &events.items[4];
    ck_assert_int_eq(seen_arg(second, "id").as.integer, 7);
    ck_assert_int_eq(first->args[1].value.type, TIMELINE_TYPE_FLOW_OUT);
    ck_assert_int_eq(second->args[1].value.type, TIMELINE_TYPE_FLOW_IN);
    ck_assert_uint_eq(first->args[1].value.as.bits, second->args[1].value.as.bits);
    events_free(&events);
    finish_with("Main(Task~(Read~)) | Worker(Task(Read))");
}

TEST(a_span_that_ends_while_suspended_does_not_come_back) {
    start(0);
    run_coroutine_until_it_yields();
    timeline_end(coroutine.outer);
    timeline_resume(coroutine.suspension);
    timeline_end(coroutine.inner);
    finish_with("Task~(Read~) Task Read");
}

TEST(dropped_coroutines_leak_nothing) {
    for (int i = 0; i < 20000; i++) {
        start(0);
        run_coroutine_until_it_yields();
        if (i % 2 == 0)
            timeline_abandon(coroutine.suspension);
        timeline_isolate_release(isolate);
        timeline_end(coroutine.inner);
    }
    ck_assert_uint_lt(slab_counts(&span_slab).made, 64);
}

static void *end_given_event(void *event) {
    TIMELINE_ARG(*(TimelineEvent *)event, "where", "there");
    timeline_end(*(TimelineEvent *)event);
    return NULL;
}

TEST_IF(SYSTEM_HAS_THREADS, a_span_that_ends_on_another_thread_gets_a_lane_and_leaks_nothing) {
    start(0);
    for (int i = 0; i < 500; i++) {
        TimelineEvent moved = TIMELINE_BEGIN(gc, "Moved");
        on_another_thread(end_given_event, &moved);
        timeline_end(moved);
    }
    Events events = events_of(isolate);
    ck_assert_uint_eq(events.totals.kept, 500);
    ck_assert_uint_eq(events.count, 500);
    ck_assert(text_is(events.items[0].record.lane, "Moved spans"));
    assert_text_value(seen_arg(&events.items[0], "where"), "there");
    ck_assert_uint_lt(slab_counts(&span_slab).made, 64);
    events_free(&events);
    timeline_isolate_release(isolate);
}

TEST(a_short_span_is_kept_only_for_what_is_inside_it) {
    start(0);
    TimelineIsolate *other = isolate_with_capacity(0);
    for (int round = 0; round < 2; round++) {
        TIMELINE_SCOPE_WITH(gc, HOUR, 0, "Empty");
        TIMELINE_SCOPE_WITH(gc, HOUR, 0, "AlsoEmpty", "n", 1);
        for (int i = 0; i < round * 1000; i++)
            TIMELINE_INSTANT(gc_of(other), "Foreign");
    }
    timeline_stream_set_threshold(gc, HOUR);
    TIMELINE_SPAN(gc, 0, HOUR - 1, "TooShort");
    {
        TIMELINE_SCOPE(gc, "Parent");
        timeline_end(TIMELINE_BEGIN(gc, "Before"));
        timeline_end(TIMELINE_BEGIN_WITH(gc, 1, 0, "Long"));
        timeline_end(TIMELINE_BEGIN(gc, "After"));
        for (int i = 0; i < 1000; i++)
            TIMELINE_INSTANT(gc_of(other), "Foreign");
    }
    timeline_isolate_release(other);
    finish_with("Parent(Long)");
}

TEST(spans_past_the_depth_limit_are_counted_and_the_rest_stay_right) {
    enum {
        BEYOND = 1000
    };
    start(TIMELINE_MAX_DEPTH);
    TimelineEvent *spans = calloc(TIMELINE_MAX_DEPTH + BEYOND, sizeof *spans);
    REQUIRE(spans);
    for (size_t i = 0; i < TIMELINE_MAX_DEPTH + BEYOND; i++)
        spans[i] = TIMELINE_BEGIN(gc, "Deep");
    for (size_t i = TIMELINE_MAX_DEPTH + BEYOND; i-- > TIMELINE_MAX_DEPTH / 2;)
        timeline_end(spans[i]);
    Events events = events_of(isolate);
    ck_assert_uint_eq(events.count, TIMELINE_MAX_DEPTH);
    ck_assert_uint_eq(events.items[events.count - 1].depth, TIMELINE_MAX_DEPTH - 1);
    ck_assert_uint_eq(events.totals.kept, TIMELINE_MAX_DEPTH / 2);
    ck_assert_uint_eq(events.totals.dropped, BEYOND);
    events_free(&events);
    timeline_end(spans[0]);
    timeline_clear(isolate);
    free(spans);
    finish_with("");
}

TEST(a_context_links_where_work_was_posted_to_where_it_ran) {
    start(0);
    TimelineContext context = TIMELINE_CAPTURE(gc, "Post");
    { TIMELINE_ENTER(context, gc, "Run"); }
    Events events = events_of(isolate);
    ck_assert_uint_ne(context.flow, 0);
    ck_assert_uint_eq(seen_arg(events_named(&events, "Post"), "context").as.bits, context.flow);
    ck_assert_int_eq(seen_arg(events_named(&events, "Run"), "context").type, TIMELINE_TYPE_FLOW_IN);
    events_free(&events);
    finish_with("Post Run");
}

TEST(an_arrow_reaches_only_the_first_piece_of_its_span) {
    start(0);
    TimelineMark mark = timeline_mark(isolate);
    TimelineEvent task = TIMELINE_BEGIN(gc, "Task", "from", timeline_flow_in(5), "kept", 1);
    timeline_resume(timeline_suspend(mark));
    timeline_end(task);
    Events events = events_of(isolate);
    ck_assert(text_is(events.items[0].args[0].key, "from"));
    ck_assert(text_is(events.items[1].args[0].key, "kept"));
    events_free(&events);
    finish_with("Task~ Task");
}

static void *begin_coroutine(void *unused) {
    run_coroutine_until_it_yields();
    return unused;
}

TEST_IF(SYSTEM_HAS_THREADS, a_thread_that_only_finishes_coroutines_hoards_no_records) {
    start(0);
    for (int i = 0; i < 500; i++) {
        on_another_thread(begin_coroutine, NULL);
        finish_coroutine(NULL);
    }
    ck_assert_uint_lt(slab_counts(&span_slab).made, 128);
    timeline_isolate_release(isolate);
}

TEST_IF(SYSTEM_HAS_THREADS, a_moved_spans_text_starts_no_event) {
    char marker[100];
    memset(marker, 0xff, sizeof marker);
    for (size_t capacity = 1; capacity < 6; capacity++) {
        start(capacity);
        TimelineEvent moved =
            TIMELINE_BEGIN(gc, "Moved", "text", timeline_string_n(marker, sizeof marker));
        on_another_thread(end_given_event, &moved);
        TimelineTrace *trace = timeline_snapshot(isolate, NULL);
        Slot whole[BLOCK_SLOTS];
        ring_copy(&isolate->rings[0], ring_oldest(&isolate->rings[0]), capacity, whole);
        for (size_t i = 0; i < capacity; i++)
            ck_assert(!slot_is_head(&whole[i]));
        ck_assert_uint_eq(timeline_trace_isolate(trace, 0)->overwritten, 1);
        timeline_trace_free(trace);
        finish_with("");
    }
}

TEST(a_short_parent_is_kept_for_its_child_wherever_the_block_fills) {
    start(1 << 16);
    TimelineIsolate *others[40];
    for (size_t i = 0; i < 40; i++)
        others[i] = isolate_with_capacity(0);
    for (size_t i = 0; i < 5000; i++) {
        {
            TIMELINE_SCOPE_WITH(gc, HOUR, 0, "Parent");
            TIMELINE_INSTANT(gc, "Child", "i", i);
        }
        TIMELINE_SCOPE_WITH(gc, HOUR, 0, "Empty");
        TIMELINE_INSTANT(gc_of(others[i % 40]), "Foreign");
    }
    Events events = events_of(isolate);
    ck_assert_uint_eq(events_count_named(&events, "Parent"), 5000);
    ck_assert_uint_eq(events.count, 10000);
    events_free(&events);
    for (size_t i = 0; i < 40; i++)
        timeline_isolate_release(others[i]);
    timeline_isolate_release(isolate);
}

TEST_IF(!IS_MINIMAL, thresholds_and_profiles_take_a_suspended_span_as_a_whole) {
    start(0);
    ASSERT_OK(timeline_profile_start(isolate, 0));
    TimelineMark mark = timeline_mark(isolate);
    TimelineEvent task = TIMELINE_BEGIN_WITH(gc, HOUR, 0, "Task");
    timeline_resume(timeline_suspend(mark));
    TIMELINE_INSTANT(gc, "Inside");
    timeline_resume(timeline_suspend(mark));
    timeline_end(task);
    TimelineProfile *profile = timeline_profile_read(isolate);
    const TimelineProfileNode *node = timeline_profile_root(profile)->first_child;
    ck_assert(node->count == 1 && node->max_ns > node->total_ns);
    timeline_profile_free(profile);
    finish_with("Task~(Inside) Task");
}

static TimelineMark mark_in_coroutine;

static void *resume_and_fail(void *unused) {
    TIMELINE_SCOPE(gc, "Worker");
    TimelineMark turn = timeline_mark(isolate);
    timeline_resume(coroutine.suspension);
    timeline_unwind(mark_in_coroutine);
    TIMELINE_INSTANT(gc, "Caught");
    timeline_end(coroutine.outer);
    timeline_suspend(turn);
    return unused;
}

static void run_until_a_protected_call_yields(bool inside_a_span) {
    start(0);
    TimelineMark turn = timeline_mark(isolate);
    timeline_resume((TimelineSuspension){0});
    coroutine.outer = inside_a_span ? TIMELINE_BEGIN(gc, "Task") : (TimelineEvent){0};
    TimelineEvent phase = inside_a_span ? TIMELINE_BEGIN(gc, "First") : (TimelineEvent){0};
    mark_in_coroutine = timeline_mark(isolate);
    TIMELINE_PHASE(phase, gc, "Call");
    coroutine.suspension = timeline_suspend(turn);
    on_another_thread(resume_and_fail, NULL);
}

TEST_IF(SYSTEM_HAS_THREADS, a_mark_inside_a_coroutine_spares_its_older_spans_and_its_schedulers) {
    run_until_a_protected_call_yields(false);
    finish_with("Call~ | Worker(Call! Caught)");
    run_until_a_protected_call_yields(true);
    finish_with("Task~(First Call~) | Worker(Task(Call! Caught))");
}

TEST_IF(SYSTEM_HAS_THREADS, an_error_in_an_inner_coroutine_stops_at_the_outer_ones_old_mark) {
    start(0);
    TimelineMark turn = timeline_mark(isolate);
    timeline_resume((TimelineSuspension){0});
    TimelineMark protected_call = timeline_mark(isolate);
    TIMELINE_BEGIN(gc, "Try");
    TimelineSuspension outer = timeline_suspend(turn);
    TimelineEvent slice = TIMELINE_BEGIN(gc, "Scheduler");
    timeline_resume(outer);
    timeline_resume((TimelineSuspension){0});
    TIMELINE_BEGIN(gc, "Inner");
    timeline_unwind(protected_call);
    timeline_end(slice);
    finish_with("Try~ Scheduler(Try!(Inner!))");
}

static bool is_in_use(const LiveProfile *profile) {
    return ((const RegionHeader *)profile)[-1].type != REGION_UNUSED;
}

TEST_IF(!IS_MINIMAL, suspended_spans_do_not_keep_a_released_isolates_profile) {
    start(0);
    ASSERT_OK(timeline_profile_start(isolate, 0));
    LiveProfile *profile = isolate->profile;
    run_coroutine_until_it_yields();
    ck_assert(is_in_use(profile));
    timeline_isolate_release(isolate);
    ck_assert(!is_in_use(profile));
    timeline_resume(coroutine.suspension);
    assert_outline(TIMELINE_ALL_ISOLATES, "");
}
