/* Every way to record, as cases for recording.py and peers.py. An argument of "crash" starts a
 * crash file first, "lossless" records each batch to a file, "threads" parks a crowd of threads,
 * and a number chooses where the case placed_args has its stack, its text and its block. */
#include "tools/benchmarks/worker.h"

#include <alloca.h>
#include <pthread.h>
#include <semaphore.h>
#include <timeline.h>
#include <unistd.h>

enum {
    MANY_ISOLATES = 5000,
    MANY_THREADS = 2000,
    PAGE_BYTES = 4096,
    GIB_OF_SLOTS = 1 << 25,
    LIVE_ALLOCATIONS = 1024
};

static TimelineIsolate *isolate;
static TimelineStream *on;

static void succeed(bool succeeded) {
    insist(succeeded, timeline_last_error());
}

static TimelineStream *new_stream(size_t capacity) {
    TimelineIsolate *owner =
        timeline_isolate_create("bench", &(TimelineOptions){.capacity = capacity, .streams = "GC"});
    succeed(owner);
    return timeline_builtin_stream(owner, TIMELINE_STREAM_GC);
}

/* Declares a stream of the case's own isolate, and prepares it on the first batch. */
#define OWN_STREAM(capacity, ...)                                                                  \
    static TimelineStream *own;                                                                    \
    if (!own) {                                                                                    \
        own = new_stream(capacity);                                                                \
        __VA_ARGS__;                                                                               \
    }

static inline __attribute__((always_inline)) void span_on(TimelineStream *stream) {
    TIMELINE_SCOPE(stream, "Span");
}

static void fill(TimelineStream *stream, long spans) {
    for (long i = 0; i < spans; i++)
        span_on(stream);
}

/* ---- Floors ---- */

CASE(floor_span) {
    REPEAT {
        KEEP(read_counter());
        KEEP(read_counter());
    }
}

CASE(floor_instant) {
    REPEAT KEEP(read_counter());
}

CASE(empty_loop) {
    REPEAT KEEP(i);
}

/* ---- Macros ---- */

CASE(off) {
    TimelineStream *off = timeline_builtin_stream(isolate, TIMELINE_STREAM_API);
    REPEAT {
        TIMELINE_SCOPE(off, "Span", "index", i, "path", TEXT_28_BYTES);
        KEEP(i);
    }
}

CASE(span) {
    REPEAT span_on(on);
}

static inline __attribute__((always_inline)) void spans_with(const char *text, long count) {
    REPEAT {
        TIMELINE_SCOPE(on, "Span", "index", i, "path", opaque(text));
    }
}

static size_t opaque_length(void) {
    size_t length = sizeof TEXT_28_BYTES - 1;
    __asm__("" : "+r"(length));
    return length;
}

CASE(span_args) {
    spans_with(TEXT_28_BYTES, count);
}

CASE(span_sized_args) {
    REPEAT {
        TIMELINE_SCOPE(on, "Span", "index", i, "path",
                       timeline_string_n(opaque(TEXT_28_BYTES), opaque_length()));
    }
}

CASE(span_numbers) {
    REPEAT {
        TIMELINE_SCOPE(on, "Span", "index", i, "count", count);
    }
}

CASE(span_four_args) {
    REPEAT {
        TIMELINE_SCOPE(on, "Span", "index", i, "path", opaque(TEXT_28_BYTES), "mode",
                       opaque("eval"), "count", count);
    }
}

CASE(span_non_ascii) {
    spans_with("модуль/函数/é😀.rb", count);
}

CASE(span_long) {
    static char text[1024 + 1];
    spans_with(memset(text, 'x', sizeof text - 1), count);
}

CASE(span_cut) {
    static char text[(1 << 20) + 1];
    spans_with(memset(text, 'x', sizeof text - 1), count);
}

CASE(late_args) {
    REPEAT {
        TIMELINE_SCOPE_AS(span, on, "Span");
        TIMELINE_ARG(span, "index", i, "path", opaque(TEXT_28_BYTES));
    }
}

CASE(annotate) {
    REPEAT {
        TIMELINE_SCOPE(on, "Span");
        TIMELINE_ANNOTATE(on, "index", i);
    }
}

CASE(formatted) {
    REPEAT {
        TIMELINE_SCOPE(on, "Span", "index", TIMELINE_FORMAT("item %ld", i));
    }
}

CASE(json) {
    REPEAT {
        TIMELINE_SCOPE(on, "Span", "sizes", timeline_json(opaque("{\"young\":12,\"old\":[3,4]}")));
    }
}

CASE(instant) {
    REPEAT TIMELINE_INSTANT(on, "Instant");
}

CASE(counter) {
    REPEAT TIMELINE_COUNTER(on, "Counter", i);
}

CASE(real_counter) {
    REPEAT TIMELINE_COUNTER(on, "Counter", (double)i);
}

CASE(frame) {
    REPEAT TIMELINE_FRAME(on, "Frames");
}

CASE(message) {
    REPEAT TIMELINE_LOG(on, TIMELINE_LEVEL_INFO, opaque(TEXT_28_BYTES));
}

CASE(phase) {
    TimelineEvent phase = {0};
    REPEAT TIMELINE_PHASE(phase, on, "Phase");
    timeline_end(phase);
}

CASE(async) {
    REPEAT TIMELINE_ASYNC_END(on, TIMELINE_ASYNC_BEGIN(on, "Read"));
}

CASE(async_overlapping) {
    static uint64_t ids[1000];
    size_t next = 0;
    OWN_STREAM(0, (void)0);
    REPEAT {
        TIMELINE_ASYNC_END(own, ids[next]);
        ids[next] = TIMELINE_ASYNC_BEGIN(own, "Read");
        next = next + 1 != sizeof ids / sizeof *ids ? next + 1 : 0;
    }
}

CASE(timed) {
    uint64_t start = timeline_now();
    TimelineLabel lane = timeline_label("GPU");
    REPEAT TIMELINE_SPAN_ON(on, lane, start + (uint64_t)i * 4, start + (uint64_t)i * 4 + 2, "Draw");
}

CASE(flow) {
    REPEAT {
        uint64_t id = timeline_new_id();
        timeline_end(TIMELINE_BEGIN(on, "Send", "flow", timeline_flow_out(id)));
        timeline_end(TIMELINE_BEGIN(on, "Receive", "flow", timeline_flow_in(id)));
    }
}

CASE(context) {
    REPEAT {
        TimelineContext context = TIMELINE_CAPTURE(on, "Post");
        TIMELINE_ENTER(context, on, "Run");
    }
}

CASE(threshold) {
    REPEAT {
        TIMELINE_SCOPE_WITH(on, 1000000, 0, "Span");
    }
}

CASE(unwind) {
    REPEAT {
        TimelineMark mark = timeline_mark(isolate);
        (void)TIMELINE_BEGIN(on, "Span");
        timeline_unwind(mark);
    }
}

CASE(suspend) {
    TimelineMark mark = timeline_mark(isolate);
    TIMELINE_SCOPE(on, "Coroutine");
    REPEAT {
        TimelineSuspension suspension = timeline_suspend(mark);
        mark = timeline_mark(isolate);
        timeline_resume(suspension);
    }
}

/* One operation is a switch there and one back. */
CASE(fibers) {
    static TimelineFiber caller, called;
    REPEAT {
        timeline_switch_fiber(&caller, &called, TIMELINE_SWITCH_CALL);
        timeline_switch_fiber(&called, &caller, TIMELINE_SWITCH_TRANSFER);
    }
}

CASE(cpu) {
    OWN_STREAM(0, timeline_stream_set_cpu_recorded(own, true))
    REPEAT span_on(own);
}

CASE(profiled) {
    OWN_STREAM(0, succeed(timeline_profile_start(timeline_stream_isolate(own), 0) == TIMELINE_OK))
    TIMELINE_SCOPE(own, "Parent");
    REPEAT span_on(own);
}

static size_t describe(void *object, char *text, size_t room, void *context) {
    (void)context;
    return (size_t)snprintf(text, room, "%p", object);
}

CASE(object) {
    OWN_STREAM(0, succeed(timeline_track_objects(timeline_stream_isolate(own), 0, describe, NULL) ==
                          TIMELINE_OK))
    REPEAT {
        TIMELINE_SCOPE(own, "Span", "object", timeline_object(own, &worker));
    }
}

static void allocate_and_free(size_t remembered, size_t size_at_free, long count) {
    static char heap[LIVE_ALLOCATIONS][64];
    TimelinePool *pool = timeline_pool_create(on, "Heap", remembered);
    succeed(pool);
    REPEAT {
        timeline_pool_allocate(pool, heap[i % LIVE_ALLOCATIONS], 64);
        timeline_pool_free(pool, heap[i % LIVE_ALLOCATIONS], size_at_free);
    }
    timeline_pool_destroy(pool);
}

CASE(allocation) {
    allocate_and_free(0, 64, count);
}

CASE(unsized_allocation) {
    allocate_and_free(LIVE_ALLOCATIONS, TIMELINE_UNKNOWN_SIZE, count);
}

/* ---- Plain functions ---- */

CASE(plain_span) {
    TimelineLabel name = timeline_label("Span");
    REPEAT timeline_end(timeline_begin(on, name));
}

CASE(plain_args) {
    TimelineArg args[] = {
        {.label = timeline_label("index")},
        {.label = timeline_label("path"), .value = timeline_string(TEXT_28_BYTES)}};
    TimelineEventSpec spec = {.label = timeline_label("Span"), .args = args, .arg_count = 2};
    REPEAT {
        args[0].value = timeline_int(i);
        timeline_end(timeline_emit(on, &spec));
    }
}

CASE(plain_instant) {
    TimelineEventSpec spec = {.kind = TIMELINE_KIND_INSTANT, .label = timeline_label("Instant")};
    REPEAT timeline_emit(on, &spec);
}

CASE(plain_counter) {
    TimelineEventSpec spec = {.kind = TIMELINE_KIND_COUNTER, .label = timeline_label("Counter")};
    REPEAT {
        spec.value = timeline_int(i);
        timeline_emit(on, &spec);
    }
}

CASE(plain_message) {
    TimelineEventSpec spec = {.kind = TIMELINE_KIND_LOG,
                              .name = TEXT_28_BYTES,
                              .value = timeline_uint(TIMELINE_LEVEL_INFO)};
    REPEAT timeline_emit(on, &spec);
}

CASE(named) {
    REPEAT timeline_end(timeline_begin_named(on, opaque(TEXT_28_BYTES)));
}

CASE(interned) {
    REPEAT timeline_end(timeline_begin(on, timeline_label(opaque(TEXT_28_BYTES))));
}

/* ---- Scale ---- */

#define EIGHT_TIMES(statement)                                                                     \
    statement statement statement statement statement statement statement statement

/* One operation is a span at each of 512 sites. */
CASE(many_sites) { /* NOLINT(readability-function-size): its size is the point */
    REPEAT {
        EIGHT_TIMES(EIGHT_TIMES(EIGHT_TIMES({ TIMELINE_SCOPE(on, "Site"); })))
    }
}

static void nest(int depth) {
    TIMELINE_SCOPE(on, "Nested");
    if (depth > 1)
        nest(depth - 1);
}

/* One operation is 16 spans. */
CASE(nested) {
    REPEAT nest(16);
}

CASE(huge_ring_filling) {
    OWN_STREAM(GIB_OF_SLOTS, (void)0)
    REPEAT span_on(own);
}

CASE(huge_ring_full) {
    OWN_STREAM(GIB_OF_SLOTS, fill(own, GIB_OF_SLOTS))
    REPEAT span_on(own);
}

CASE(two_isolates) {
    OWN_STREAM(0, (void)0)
    REPEAT span_on(i & 1 ? own : on);
}

CASE(many_isolates) {
    static TimelineStream *streams[MANY_ISOLATES];
    for (int i = 0; i < MANY_ISOLATES && !streams[i]; i++)
        fill(streams[i] = new_stream(256), 256);
    REPEAT span_on(streams[i % MANY_ISOLATES]);
}

CASE(isolate_life) {
    REPEAT timeline_isolate_release(timeline_stream_isolate(new_stream(0)));
}

CASE(used_isolate_life) {
    REPEAT {
        TimelineStream *stream = new_stream(0);
        span_on(stream);
        timeline_isolate_release(timeline_stream_isolate(stream));
    }
}

static double resident_bytes(void) {
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    insist(file && fgets(line, sizeof line, file), "cannot read /proc/self/statm");
    (void)fclose(file);
    return strtod(strchr(line, ' '), NULL) * (double)sysconf(_SC_PAGESIZE);
}

CASE(idle_isolates) {
    double before = resident_bytes();
    REPEAT new_stream(0);
    worker.figures[0] = (resident_bytes() - before) / (double)count;
}

/* ---- Beside another thread ---- */

/* Relaxed: flags that order nothing. The helper sets the first, and `beside` the second. */
static bool helper_runs, helper_must_stop;

static bool helper_goes_on(void) {
    __atomic_store_n(&helper_runs, true, __ATOMIC_RELAXED);
    return !__atomic_load_n(&helper_must_stop, __ATOMIC_RELAXED);
}

static void *record_spans(void *unused) {
    while (helper_goes_on())
        fill(on, 1000);
    return unused;
}

static bool discard(const char *bytes, size_t length, void *context) {
    (void)bytes, (void)length, (void)context;
    return true;
}

static void *dump_again_and_again(void *unused) {
    while (helper_goes_on())
        succeed(timeline_write_callback(isolate, discard, NULL, NULL) == TIMELINE_OK);
    return unused;
}

static void beside(void *(*helper)(void *), void (*run)(long count), long count) {
    helper_runs = helper_must_stop = false;
    pthread_t thread;
    insist(pthread_create(&thread, NULL, helper, NULL) == 0, "cannot start a thread");
    while (!__atomic_load_n(&helper_runs, __ATOMIC_RELAXED))
        continue;
    run(count);
    __atomic_store_n(&helper_must_stop, true, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
}

CASE(two_threads) {
    beside(record_spans, case_span, count);
}

CASE(during_dump) {
    beside(dump_again_and_again, case_span, count);
}

/* ---- Among threads that have recorded, and sleep ---- */

static sem_t parked;

static void *record_and_sleep(void *unused) {
    span_on(on);
    sem_post(&parked);
    pause();
    return unused;
}

static void park_threads(long count) {
    insist(sem_init(&parked, 0, 0) == 0, "cannot make a semaphore");
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        insist(pthread_create(&thread, NULL, record_and_sleep, NULL) == 0, "cannot start a thread");
        sem_wait(&parked);
    }
}

/* ---- Wherever the stack, the text, the span's record and the block lie ---- */

static size_t placement;

static __attribute__((noinline)) void spans_at_depth(size_t depth, const char *text, long count) {
    TIMELINE_SCOPE(on, "Outer");
    if (depth != 0)
        spans_at_depth(depth - 1, text, count);
    else
        spans_with(text, count);
}

/* The steps share no factor with a page. One text in four crosses from one page to the next. */
CASE(placed_args) {
    static _Alignas(PAGE_BYTES) char pages[2 * PAGE_BYTES];
    size_t offset =
        placement % 4 == 3 ? PAGE_BYTES - 1 - placement % 27 : placement * 1187 % PAGE_BYTES;
    KEEP(alloca(1 + placement * 37 % 256 * 16));
    spans_at_depth(placement % 13, memcpy(pages + offset, TEXT_28_BYTES, sizeof TEXT_28_BYTES),
                   count);
}

/* ---- Stalls: the figures are the 99.9th percentile and the worst time of one operation ---- */

static int by_size(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void time_each(bool records, long count) {
    uint64_t *ticks = malloc((size_t)count * sizeof *ticks);
    insist(ticks, "out of memory");
    memset(ticks, 1, (size_t)count * sizeof *ticks); /* takes the page faults now */
    uint64_t previous = 0, total = 0;
    REPEAT {
        if (i == 0)
            previous = read_counter();
        if (records) {
            span_on(on);
        } else {
            KEEP(read_counter());
            KEEP(read_counter());
        }
        ticks[i] = read_counter() - previous;
        previous += ticks[i];
        total += ticks[i];
    }
    qsort(ticks, (size_t)count, sizeof *ticks, by_size);
    double nanoseconds_per_tick = worker.wall / (double)total;
    long rare = count - 1 - count / 1000;
    worker.figures[0] = (double)ticks[rare] * nanoseconds_per_tick;
    worker.figures[1] = (double)ticks[count - 1] * nanoseconds_per_tick;
    free(ticks);
}

CASE(floor_stalls) {
    time_each(false, count);
}

CASE(stalls) {
    time_each(true, count);
}

CASE(stalls_during_dump) {
    beside(dump_again_and_again, case_stalls, count);
}

/* ---- Modes ---- */

static TimelineRecording *recording;

static void start_recording(void) {
    (void)unlink("bench.timeline");
    recording = timeline_recording_start(isolate, "bench.timeline", NULL);
    succeed(recording);
}

static void stop_recording(void) {
    succeed(timeline_recording_stop(recording) == TIMELINE_OK);
}

/* An event that is dropped is cheap, and would flatter the figures. */
static void check_nothing_was_dropped(void) {
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    succeed(trace);
    insist(timeline_trace_isolate(trace, 0)->dropped == 0, "events were dropped");
    timeline_trace_free(trace);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "crash") == 0)
        succeed(timeline_crash_file_start(".") == TIMELINE_OK);
    if (strcmp(mode, "lossless") == 0) {
        worker.prepare = start_recording;
        worker.settle = stop_recording;
    }
    on = new_stream(0);
    isolate = timeline_stream_isolate(on);
    placement = strtoul(mode, NULL, 10);
    /* Each takes a block before this thread does. */
    park_threads(strcmp(mode, "threads") == 0 ? MANY_THREADS : (long)placement);
    serve_cases();
    check_nothing_was_dropped();
    return EXIT_SUCCESS;
}
