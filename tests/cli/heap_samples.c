/* Sampled allocations: that their estimates are fair, and that the live ones are never lost. The
 * addresses are made up, since a pool never follows one. */
#include "tests/cli/support.h"

#include "runtime/recorder/operations/begins.h"
#include "runtime/trace/allocations.h"

#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LINES = 8,
    HUGE_BLOCK = 64 << 20, /* always sampled, and at its exact size */
    SMALL_RING = 512
};

/* Its script is one function, and each line of that allocates in one way. */
typedef struct Vm {
    TimelineIsolate *isolate;
    TimelinePool *pool;
    TimelineSampler *sampler; /* if it has been taken */
    bool is_asked;
    uintptr_t latest_address;
} Vm;

/* Bytes by line. Those with no stack are at 0. */
typedef struct Charges {
    uint64_t of[LINES];
    size_t blocks;
} Charges;

static bool note_asking(void *vm) {
    return ((Vm *)vm)->is_asked = true;
}

static void start_vm(Vm *vm, size_t capacity, uint64_t seed) {
    static const TimelineStreamOptions own_ring = {.costly = true, .capacity = SMALL_RING};
    ASSERT_OK(timeline_declare_stream("HeapSamples", &own_ring));
    *vm = (Vm){.isolate =
                   timeline_isolate_create("vm", &(TimelineOptions){.streams = "HeapSamples"})};
    ASSERT_OK(timeline_stream_set_capacity(timeline_stream(vm->isolate, "HeapSamples"), capacity));
    vm->pool = timeline_pool_create(gc_of(vm->isolate), "Heap", 0);
    timeline_set_running((TimelineRunning){vm->isolate, note_asking, vm});
    Writer *writer = writer_enter();
    writer->heap_samples = (ThreadHeapSamples){.random = hash_mix(seed, 1)};
    writer_leave(writer);
}

static void stop_vm(Vm *vm) {
    timeline_set_running((TimelineRunning){0});
    timeline_pool_destroy(vm->pool);
    timeline_isolate_release(vm->isolate);
}

static void reach_safe_point(Vm *vm, uint32_t line) {
    if (vm->is_asked)
        timeline_give_stack(&(TimelineScriptFrame){timeline_label("script"), line}, 1);
    vm->is_asked = false;
}

/* As realloc, with no safe point. */
static const void *resize(Vm *vm, const void *old, size_t size) {
    vm->latest_address += 48;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const void *block = size != 0 ? (const void *)vm->latest_address : NULL;
    if (!vm->sampler) {
        timeline_pool_free(vm->pool, old, 0);
        timeline_pool_allocate(vm->pool, block, size);
    } else if (!timeline_sampler_skips(vm->sampler, old, size)) {
        vm->is_asked |= timeline_sampler_report(vm->sampler, old, block, size);
    }
    return block;
}

static const void *allocate_at(Vm *vm, uint32_t line, size_t size) {
    const void *block = resize(vm, NULL, size);
    reach_safe_point(vm, line);
    return block;
}

static void churn(Vm *vm) {
    for (int i = 0; i < SMALL_RING; i++)
        resize(vm, allocate_at(vm, 7, HUGE_BLOCK), 0);
}

static bool charge(const Sample *sample, void *context) {
    Charges *charges = context;
    charges->of[sample->script.count != 0 ? sample->script.frames[0].place : 0] += sample->cpu_ns;
    charges->blocks++;
    return true;
}

/* It takes the trace. */
static Charges charges_in(TimelineTrace *trace, bool only_live) {
    Charges charges = {0};
    ck_assert_msg(trace, "%s", timeline_last_error());
    ck_assert(trace_each_allocation(trace, only_live, NO_END, charge, &charges));
    timeline_trace_free(trace);
    return charges;
}

static Charges charges_of(const Vm *vm, bool only_live) {
    return charges_in(timeline_snapshot(vm->isolate, NULL), only_live);
}

/* Just these lines, given as digits, have a huge block live. */
static void assert_live_lines(TimelineTrace *trace, const char *lines) {
    Charges live = charges_in(trace, true);
    for (int line = 0; line < LINES; line++)
        ck_assert_uint_eq(live.of[line], strchr(lines, '0' + line) ? HUGE_BLOCK : 0);
}

/* Estimates of one figure, each as its error relative to the truth. */
typedef struct Errors {
    double count, sum, squares;
} Errors;

static void add_estimate(Errors *errors, uint64_t estimate, uint64_t truth) {
    double error = (double)estimate / (double)truth - 1;
    *errors = (Errors){errors->count + 1, errors->sum + error, errors->squares + error * error};
}

/* The mean is within four standard errors of the truth, and one estimate's is under `spread`. */
static void assert_fair(Errors errors, double spread) {
    double mean = errors.sum / errors.count, variance = errors.squares / errors.count;
    ck_assert_double_le(mean * mean, 16 * variance / errors.count);
    ck_assert_double_le(variance, spread * spread);
}

TEST(estimates_are_fair_for_tiny_huge_and_resized_blocks) {
    static const size_t sizes[] = {0, 8, 700, 5000, 40000, HUGE_BLOCK};
    static const int counts[] = {0, 600, 10, 2, 1, 0};
    Errors allocated[LINES] = {0}, live[LINES] = {0};
    for (uint64_t seed = 0; seed < 60; seed++) {
        Vm vm;
        start_vm(&vm, 1 << 15, seed);
        vm.sampler = seed % 2 ? timeline_pool_take_sampler(vm.pool) : NULL;
        Charges all = {0}, kept = {0};
        for (int round = 0; round < 100; round++) {
            for (uint32_t line = 1; line <= 5; line++) {
                for (int i = 0; i < counts[line] + (round < 2); i++) {
                    const void *block = allocate_at(&vm, line, sizes[line]);
                    all.of[line] += sizes[line];
                    kept.of[line] += round % 2 ? 0 : sizes[line];
                    resize(&vm, round % 2 ? block : NULL, 0);
                }
            }
            const void *vector = NULL;
            for (size_t size = 16; size <= 8192; size *= 2) {
                vector = resize(&vm, vector, size);
                all.of[6] += size;
            }
            kept.of[6] += 8192;
            reach_safe_point(&vm, 6);
        }
        Charges estimated_all = charges_of(&vm, false), estimated_kept = charges_of(&vm, true);
        ck_assert_uint_eq(estimated_all.of[0], 0);
        for (int line = 1; line <= 6; line++) {
            add_estimate(&allocated[line], estimated_all.of[line], all.of[line]);
            add_estimate(&live[line], estimated_kept.of[line], kept.of[line]);
        }
        stop_vm(&vm);
    }
    for (int line = 1; line <= 6; line++) {
        assert_fair(allocated[line], line == 5 ? 0 : 0.2);
        assert_fair(live[line], line == 5 ? 0 : 0.3);
    }
}
END_TEST

TEST(a_vast_heap_is_thinned_fairly_and_loses_no_sample) {
    enum {
        BLOCKS = 200000,
        SIZE = 1 << 18
    };
    Errors early = {0}, late = {0};
    for (uint64_t seed = 0; seed < 12; seed++) {
        Vm vm;
        start_vm(&vm, SMALL_RING, seed);
        for (int i = 0; i < BLOCKS; i++)
            allocate_at(&vm, i < BLOCKS / 2 ? 1 : 2, SIZE);
        TimelineTrace *trace = timeline_snapshot(vm.isolate, NULL);
        ck_assert_uint_eq(trace->losses.open_operations, 0);
        Charges live = charges_in(trace, true);
        ck_assert_uint_lt(live.blocks, HEAP_LIVE_UNTHINNED + 8 * HEAP_LIVE_PER_DOUBLING);
        add_estimate(&early, live.of[1], (uint64_t)BLOCKS / 2 * SIZE);
        add_estimate(&late, live.of[2], (uint64_t)BLOCKS / 2 * SIZE);
        stop_vm(&vm);
    }
    assert_fair(early, 0.05);
    assert_fair(late, 0.07);
}
END_TEST

TEST(one_long_call_has_its_stack_on_all_that_it_allocates) {
    Errors errors = {0};
    for (uint64_t seed = 0; seed < 40; seed++) {
        Vm vm;
        start_vm(&vm, SMALL_RING, seed);
        for (int i = 0; i < 20000; i++)
            resize(&vm, NULL, 5000);
        reach_safe_point(&vm, 1);
        Charges live = charges_of(&vm, true);
        ck_assert_uint_eq(live.of[0], 0);
        add_estimate(&errors, live.of[1], 100000000);
        stop_vm(&vm);
    }
    assert_fair(errors, 0.4);
}
END_TEST

TEST(blocks_past_the_room_for_what_is_open_are_counted_and_never_seem_leaked) {
    Vm vm;
    start_vm(&vm, SMALL_RING, 1);
    timeline_stream_set_enabled(gc_of(vm.isolate), true);
    for (int i = 0; i < BEGINS_OWN_ROOM + BEGINS_SHARED_ROOM / 2; i++)
        (void)TIMELINE_ASYNC_BEGIN(gc_of(vm.isolate), "Leaked");
    resize(&vm, allocate_at(&vm, 1, HUGE_BLOCK), 0);
    TimelineTrace *trace = timeline_snapshot(vm.isolate, NULL);
    ck_assert_uint_ne(trace->losses.open_operations, 0);
    assert_live_lines(trace, "");
    ck_assert_uint_eq(charges_of(&vm, false).of[1], HUGE_BLOCK);
    stop_vm(&vm);
}
END_TEST

/* Valid until the next call. */
static const char *file_matching(const char *pattern, bool last) {
    static glob_t found;
    globfree(&found);
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    return found.gl_pathv[last ? found.gl_pathc - 1 : 0];
}

TEST(live_blocks_outlast_a_wrap_in_every_way_of_keeping) {
    Vm vm;
    start_vm(&vm, SMALL_RING, 1);
    allocate_at(&vm, 1, HUGE_BLOCK);
    const void *second = allocate_at(&vm, 2, HUGE_BLOCK);
    churn(&vm);
    ASSERT_OK(timeline_write(vm.isolate, "early.timeline"));
    churn(&vm);
    TimelineRecording *late = timeline_recording_start(vm.isolate, "late.timeline", NULL);
    TimelineRecording *parts = timeline_recording_start(
        vm.isolate, "part.timeline", &(TimelineRecordingOptions){.rotate_bytes = 8192});
    TimelineTrigger *trigger = timeline_trigger_start(
        vm.isolate, "fired",
        &(TimelineTriggerOptions){
            .stream = "HeapSamples", .longer_than = 1, .format = TIMELINE_FORMAT_NATIVE});
    allocate_at(&vm, 3, HUGE_BLOCK);
    resize(&vm, second, 0);
    churn(&vm);
    timeline_trigger_fire(trigger);
    ASSERT_OK(timeline_trigger_stop(trigger));
    ASSERT_OK(timeline_recording_stop(late));
    ASSERT_OK(timeline_recording_stop(parts));
    ASSERT_OK(timeline_write(vm.isolate, "dump.timeline"));

    assert_live_lines(OPEN("early.timeline"), "12");
    assert_live_lines(OPEN("dump.timeline"), "13");
    assert_live_lines(OPEN("early.timeline", "dump.timeline"), "13");
    assert_live_lines(OPEN("late.timeline"), "13");
    assert_live_lines(OPEN("early.timeline", "late.timeline", "dump.timeline"), "13");
    ck_assert_ptr_null(strstr(file_matching("part.*", true), "000001"));
    assert_live_lines(OPEN(file_matching("part.*", true)), "13");
    TimelineTrace *fired = OPEN("fired");
    ck_assert_uint_eq(fired->causes.count, 0); /* a block is no slow operation */
    assert_live_lines(fired, "13");
    timeline_clear(vm.isolate);
    assert_live_lines(timeline_snapshot(vm.isolate, NULL), "13");
    stop_vm(&vm);
}
END_TEST

TEST(a_crash_file_has_the_live_blocks_even_one_that_waits_for_its_stack) {
    pid_t child = fork();
    if (child == 0) {
        Vm vm;
        ASSERT_OK(timeline_crash_file_start("crashes"));
        start_vm(&vm, SMALL_RING, 1);
        allocate_at(&vm, 1, HUGE_BLOCK);
        churn(&vm);
        resize(&vm, NULL, HUGE_BLOCK);
        (void)raise(SIGKILL);
    }
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    assert_live_lines(OPEN(file_matching("crashes/*", false)), "01");
}
END_TEST

TEST(a_window_has_what_was_live_at_its_end) {
    Vm vm;
    start_vm(&vm, SMALL_RING, 1);
    const void *first = allocate_at(&vm, 1, HUGE_BLOCK);
    churn(&vm);
    TimelineSnapshotOptions options = {.window = {TIMELINE_WINDOW_OVERLAP, timeline_now(), 0}};
    allocate_at(&vm, 2, HUGE_BLOCK);
    options.window.to = timeline_now();
    resize(&vm, first, 0);
    allocate_at(&vm, 3, HUGE_BLOCK);
    assert_live_lines(timeline_snapshot(vm.isolate, &options), "12");
    ck_assert_uint_eq(charges_in(timeline_snapshot(vm.isolate, &options), false).blocks, 1);
    stop_vm(&vm);
}
END_TEST

TEST(a_pool_leaves_its_leaks_until_the_next_and_frees_count_while_off) {
    Vm vm;
    start_vm(&vm, SMALL_RING, 1);
    allocate_at(&vm, 1, HUGE_BLOCK);
    const void *second = allocate_at(&vm, 2, HUGE_BLOCK);
    timeline_stream_set_enabled(timeline_stream(vm.isolate, "HeapSamples"), false);
    resize(&vm, second, 0);
    allocate_at(&vm, 3, HUGE_BLOCK);
    timeline_pool_destroy(vm.pool);
    assert_live_lines(timeline_snapshot(vm.isolate, NULL), "1");
    vm.pool = timeline_pool_create(gc_of(vm.isolate), "Heap", 0);
    assert_live_lines(timeline_snapshot(vm.isolate, NULL), "");
    stop_vm(&vm);
}
END_TEST

typedef struct Handover {
    TimelinePool *pool;
    const void *block; /* the allocating thread's release pairs with the other's exchange */
    int left;
} Handover;

static void *free_what_is_handed_over(void *argument) {
    Handover *handover = argument;
    while (handover->left != 0) {
        const void *block = EXCHANGE_ACQ_REL(handover->block, NULL);
        timeline_pool_free(handover->pool, block, HUGE_BLOCK);
        handover->left -= block != NULL;
        sched_yield();
    }
    return NULL;
}

TEST(a_block_that_another_thread_frees_around_its_safe_point_is_not_live) {
    enum {
        BLOCKS = 300
    };
    Vm vm;
    start_vm(&vm, 1 << 15, 1);
    Handover handover = {vm.pool, NULL, BLOCKS};
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, free_what_is_handed_over, &handover), 0);
    for (int i = 0; i < BLOCKS; i++) {
        STORE_RELEASE(handover.block, resize(&vm, NULL, HUGE_BLOCK));
        if (i % 2)
            reach_safe_point(&vm, 1);
        while (LOAD_ACQUIRE(handover.block))
            sched_yield();
        reach_safe_point(&vm, 1);
    }
    pthread_join(thread, NULL);
    assert_live_lines(timeline_snapshot(vm.isolate, NULL), "");
    ck_assert_uint_eq(charges_of(&vm, false).of[1], (uint64_t)BLOCKS * HUGE_BLOCK);
    stop_vm(&vm);
}
END_TEST

TEST(a_pools_own_events_answer_when_there_are_no_samples) {
    static char blocks[3];
    TimelineIsolate *isolate = isolate_with_capacity(0);
    TimelinePool *pool = timeline_pool_create(gc_of(isolate), "Heap", 0);
    TimelinePool *arenas = timeline_pool_create(gc_of(isolate), "Arenas", 0);
    timeline_pool_allocate(arenas, &blocks[0], 1000);
    timeline_pool_allocate(pool, &blocks[0], 1);
    timeline_pool_allocate(pool, &blocks[1], 20);
    timeline_pool_free(pool, &blocks[0], TIMELINE_UNKNOWN_SIZE);
    timeline_pool_free(pool, &blocks[1], 20);
    timeline_pool_allocate(pool, &blocks[1], 300);
    ASSERT_OK(timeline_write(isolate, "pools.json"));
    ck_assert_uint_eq(charges_in(timeline_snapshot(isolate, NULL), false).of[0], 1321);
    ck_assert_uint_eq(charges_in(timeline_snapshot(isolate, NULL), true).of[0], 1300);
    ck_assert_uint_eq(charges_in(OPEN("pools.json"), true).of[0], 1300);
    timeline_pool_destroy(pool);
    timeline_pool_destroy(arenas);
    timeline_isolate_release(isolate);
}
END_TEST
