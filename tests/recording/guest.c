/* Being a good guest: signals, forks, constructors, and memory that runs out. */
#include "tests/support/events.h"

#include "runtime/base/atomic.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static TimelineIsolate *isolate;

static volatile sig_atomic_t signals_handled;

static void record_in_handler(int signal) {
    (void)signal;
    /* NOLINTBEGIN(bugprone-signal-handler): being safe here is what is tested */
    TIMELINE_SCOPE(gc_of(isolate), "Handler", "n", signals_handled);
    TIMELINE_INSTANT(gc_of(isolate), "Inside");
    /* NOLINTEND(bugprone-signal-handler) */
    signals_handled++;
}

TEST(a_signal_handler_records_or_is_a_counted_drop) {
    isolate = isolate_with_capacity(5000);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = record_in_handler, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    uint64_t offered = 0;
    for (; signals_handled < 1500; offered += 2) {
        TIMELINE_SCOPE(gc_of(isolate), "Main", "n", offered);
        TIMELINE_COUNTER(gc_of(isolate), "Counter", offered);
        if (offered % 20000 == 0) {
            Events events = events_of(isolate);
            events_free(&events);
        }
    }
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    Events events = events_of(isolate);
    ck_assert_uint_eq(events.totals.kept + events.totals.overwritten + events.totals.dropped,
                      offered + 2 * (uint64_t)signals_handled);
    events_free(&events);
    timeline_isolate_release(isolate);
}

static bool stopping; /* relaxed: joining orders the rest */

static void *record_until_stopped(void *unused) {
    while (!LOAD_RELAXED(stopping)) {
        TIMELINE_SCOPE(gc_of(isolate), "Busy");
    }
    return unused;
}

static void *snapshot_until_stopped(void *unused) {
    while (!LOAD_RELAXED(stopping))
        timeline_trace_free(timeline_snapshot(TIMELINE_ALL_ISOLATES, NULL));
    return unused;
}

static bool count_record(const TimelineTrace *trace, const TimelineRecord *record, void *count) {
    *(size_t *)count += *timeline_trace_thread_name(trace, record->thread) != '\0' &&
                        !text_is(record->name, "Busy");
    return true;
}

/* A sanitizer's malloc may be left locked in the child of a threaded program. */
static char child_heap[1 << 20] __attribute__((aligned(16)));
static size_t child_heap_used;
static bool in_child;

static void *allocate_without_locks(size_t size, void *context) {
    (void)context;
    if (!in_child)
        return malloc(size);
    child_heap_used += (size + 15) / 16 * 16;
    return child_heap_used <= sizeof child_heap ? child_heap + sizeof child_heap - child_heap_used
                                                : NULL;
}

static void release_without_locks(void *memory, void *context) {
    (void)context;
    if (!in_child)
        free(memory);
}

static bool child_has_only_its_own(TimelineEvent open) {
    in_child = true;
    for (int i = 0; i < 1000; i++)
        TIMELINE_INSTANT(gc_of(isolate), "Child");
    timeline_end(open);
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    size_t count = 0;
    timeline_trace_each(trace, count_record, &count);
    const TimelineIsolateInfo *info = timeline_trace_isolate(trace, 0);
    return count == 1001 && info->kept == 1001 && info->overwritten == 0 &&
           !timeline_crash_file_path();
}

static void fork_while_busy(void) {
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, record_until_stopped, NULL);
    pthread_create(&threads[1], NULL, snapshot_until_stopped, NULL);
    for (int i = 0; i < 20; i++) {
        TimelineEvent open = TIMELINE_BEGIN(gc_of(isolate), "Forking");
        pid_t child = fork();
        if (child == 0)
            _exit(child_has_only_its_own(open) ? 0 : 1);
        timeline_end(open);
        int status = -1;
        waitpid(child, &status, 0);
        ck_assert_int_eq(status, 0);
    }
    STORE_RELAXED(stopping, true);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    Events events = events_of(isolate);
    ck_assert_uint_eq(events_count_named(&events, "Child"), 0);
    events_free(&events);
    timeline_isolate_release(isolate);
}

static const TimelineAllocator fork_safe_allocator = {allocate_without_locks, release_without_locks,
                                                      NULL};

TEST(a_forked_child_has_empty_rings_and_its_threads_open_spans) {
    ASSERT_OK(timeline_set_allocator(&fork_safe_allocator));
    isolate = isolate_with_capacity(0);
    fork_while_busy();
}

TEST_IF(SYSTEM_HAS_CRASH_FILES, a_forked_child_shares_nothing_with_a_crash_file) {
    ASSERT_OK(timeline_set_allocator(&fork_safe_allocator));
    isolate = isolate_with_capacity(0);
    ASSERT_OK(timeline_crash_file_start("crashes"));
    fork_while_busy();
    ck_assert_int_eq(access(timeline_crash_file_path(), R_OK), 0);
}

static size_t allocations_left, allocations_live;

static void *allocate_until_quota(size_t size, void *context) {
    (void)context;
    if (allocations_left == 0)
        return NULL;
    allocations_left--;
    allocations_live++;
    return malloc(size);
}

static void release_counted(void *memory, void *context) {
    (void)context;
    allocations_live--;
    free(memory);
}

static size_t describe_as_x(void *object, char *text, size_t room, void *context) {
    (void)object, (void)room, (void)context;
    *text = 'x';
    return 1;
}

static bool live_a_whole_life(void) {
    isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = "GC", .directory = "d"});
    TimelineStream *gc = gc_of(isolate);
    TimelinePool *pool = isolate ? timeline_pool_create(gc, "Heap", 0) : NULL;
    bool whole = pool && timeline_track_objects(isolate, 0, describe_as_x, NULL) == TIMELINE_OK;
    for (int i = 0; i < 300; i++)
        TIMELINE_INSTANT(gc, "Event", "object", timeline_object(gc, i < 2 ? gc : NULL));
    TimelineTrace *trace = whole ? timeline_snapshot(TIMELINE_ALL_ISOLATES, NULL) : NULL;
    TimelineTrace *part = trace ? timeline_trace_part(trace, 0, (TimelineWindow){0}) : NULL;
    whole = part && timeline_isolate_shutdown(isolate) == TIMELINE_OK;
    if (!whole)
        test_assert_error_has("out of memory");
    timeline_trace_free(part);
    timeline_trace_free(trace);
    timeline_pool_destroy(pool);
    timeline_isolate_release(isolate);
    return whole;
}

TEST(each_allocation_can_fail_in_turn) {
    ASSERT_OK(
        timeline_set_allocator(&(TimelineAllocator){allocate_until_quota, release_counted, NULL}));
    size_t quota = 0;
    for (bool whole = false; !whole; quota++) {
        allocations_left = quota;
        whole = live_a_whole_life();
        ck_assert_uint_eq(allocations_live, 0);
    }
    ck_assert_uint_gt(quota, 10);
}
