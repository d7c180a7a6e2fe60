/* The VM of tools/soak. Threads and isolates come and go under a service, a sink, a rotating
 * recording, a crash file and a trigger, beside an isolate that is sampled and switches fibers. It
 * prints the URI, and answers each line of input with the heap's bytes in use and held. It runs
 * until its input closes, and fails if a count is ever off. */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timeline_service.h>
#include <unistd.h>

enum {
    LANDLORDS = 2,
    THREADS = 3,
    ROUNDS = 400,
    EVENTS_A_ROUND = 7,
    FIBERS = 64,
    BATCHES_A_STALL = 500,
    MILLISECOND = 1000000
};

static TimelineIsolate *lasting;
static atomic_bool leaving;
static atomic_ullong isolates_ended;

static void insist(bool truth, const char *what) {
    if (!truth) {
        (void)fprintf(stderr, "soak: %s. %s\n", what, timeline_last_error());
        _exit(1);
    }
}

static void *work(void *isolate) {
    TimelineStream *gc = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
    for (int round = 0; round < ROUNDS; round++) {
        TimelineMark mark = timeline_mark(isolate);
        TimelineEvent outer = TIMELINE_BEGIN(gc, "Task", "text", TIMELINE_FORMAT("%*d", round, 1));
        TIMELINE_BEGIN(gc, "Left open", "round", round);
        timeline_resume(timeline_suspend(mark));
        TIMELINE_COUNTER(gc, "Round", round);
        TIMELINE_ASYNC_END(gc, TIMELINE_ASYNC_BEGIN(gc, "Wait"));
        timeline_end(outer);
        TIMELINE_INSTANT(timeline_builtin_stream(lasting, TIMELINE_STREAM_GC), "Beat");
    }
    return NULL;
}

static void check_counts(TimelineIsolate *isolate, uint64_t offered) {
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    const TimelineIsolateInfo *info = timeline_trace_isolate(trace, 0);
    insist(info && info->kept + info->overwritten + info->dropped == offered, "a count is off");
    timeline_trace_free(trace);
}

static void *house_isolates(void *unused) {
    for (size_t turn = 0; !atomic_load(&leaving); turn++) {
        TimelineIsolate *isolate = timeline_isolate_create(
            "brief", &(TimelineOptions){.capacity = 100 + turn % 50 * 200, .streams = "GC"});
        insist(isolate && (turn % 2 || timeline_profile_start(isolate, 0) == TIMELINE_OK),
               "no isolate");
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            insist(pthread_create(&threads[i], NULL, work, isolate) == 0, "no thread");
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        check_counts(isolate, (uint64_t)THREADS * ROUNDS * EVENTS_A_ROUND);
        timeline_isolate_release(isolate);
        atomic_fetch_add(&isolates_ended, 1);
        usleep(5000);
    }
    return unused;
}

static bool give_no_stack(void *unused) {
    (void)unused;
    return false;
}

/* Each fiber holds a block and a span with a name of its own, and changes both at its turn. */
static void *run_fibers(void *isolate) {
    static struct {
        TimelineFiber timeline;
        TimelineEvent span;
        void *block;
    } fibers[FIBERS];
    TimelineStream *api = timeline_builtin_stream(isolate, TIMELINE_STREAM_API);
    TimelinePool *pool = timeline_pool_create(api, "Blocks", FIBERS);
    timeline_set_running((TimelineRunning){isolate, give_no_stack, NULL});
    TimelineFiber host = {0};
    for (size_t turn = 0; !atomic_load(&leaving); turn++) {
        char name[32];
        (void)snprintf(name, sizeof name, "Request %zu", turn);
        size_t at = turn * 7 % FIBERS, size = 1000 + turn % 50 * 1000;
        timeline_switch_fiber(&host, &fibers[at].timeline, TIMELINE_SWITCH_ENTER);
        timeline_pool_free(pool, fibers[at].block, TIMELINE_UNKNOWN_SIZE);
        free(fibers[at].block);
        timeline_end(fibers[at].span);
        fibers[at].span = timeline_begin_named(api, name);
        timeline_pool_allocate(pool, fibers[at].block = malloc(size), size);
        for (uint64_t until = timeline_now() + (turn % 100 ? 20000 : 3 * MILLISECOND);
             timeline_now() < until;) {
        }
        timeline_switch_fiber(&fibers[at].timeline, &host, TIMELINE_SWITCH_TRANSFER);
        TIMELINE_FRAME(api, "Turns");
        usleep(500);
    }
    timeline_pool_destroy(pool);
    return NULL;
}

/* A thread and a stamp identify an event. */
typedef struct EventIdentity {
    uint32_t thread;
    uint64_t stamp;
} EventIdentity;

/* Only the sink's thread uses it, until that has stopped. */
typedef struct SinkCounts {
    uint64_t batches, delivered, dropped, dropped_of_sampled;
    EventIdentity first_of_batch;
} SinkCounts;

static bool identify_first(const TimelineTrace *batch, const TimelineRecord *record, void *first) {
    (void)batch;
    *(EventIdentity *)first = (EventIdentity){record->thread, record->recorded};
    return false;
}

/* Nobody knows how many events the sampled isolate offers, so its drops are counted apart. */
static void count_batch(SinkCounts *counts, const TimelineTrace *batch) {
    const TimelineIsolateInfo *info;
    for (size_t i = 0; (info = timeline_trace_isolate(batch, i)); i++)
        *(strcmp(info->name, "sampled") == 0 ? &counts->dropped_of_sampled : &counts->dropped) +=
            info->dropped;
    /* Two stalls in a row fill both halves of the queue, so that there are drops to count. */
    if (counts->batches++ % BATCHES_A_STALL < 2)
        sleep(2);
}

static bool count_sunk(const TimelineTrace *batch, const TimelineRecord *record, void *context) {
    SinkCounts *counts = context;
    insist(*timeline_trace_thread_name(batch, record->thread) != '\0', "a thread lost its name");
    EventIdentity first = {0};
    timeline_trace_each(batch, identify_first, &first);
    if (first.thread != counts->first_of_batch.thread ||
        first.stamp != counts->first_of_batch.stamp)
        count_batch(counts, batch);
    counts->first_of_batch = first;
    counts->delivered += record->stream_index == TIMELINE_STREAM_GC;
    return true;
}

int main(void) {
    insist(timeline_crash_file_start(".") == TIMELINE_OK, "no crash file");
    TimelineService *service = timeline_service_start(NULL);
    lasting = timeline_isolate_create("lasting", &(TimelineOptions){.streams = "GC"});
    SinkCounts sunk = {0};
    TimelineSink *sink = timeline_sink_start(TIMELINE_ALL_ISOLATES, count_sunk, &sunk);
    TimelineRecording *recording = timeline_recording_start(
        TIMELINE_ALL_ISOLATES, "soak.timeline",
        &(TimelineRecordingOptions){.rotate_bytes = 32 << 20, .keep_files = 2});
    TimelineIsolate *sampled = timeline_isolate_create(
        "sampled", &(TimelineOptions){.streams = "API,Threads,Samples,HeapSamples"});
    TimelineTrigger *trigger = timeline_trigger_start(
        sampled, "slow",
        &(TimelineTriggerOptions){.stream = "API", .longer_than = 40 * MILLISECOND});
    insist(service && lasting && sink && recording && sampled && trigger, "cannot start");
    insist(puts(timeline_service_uri(service)) >= 0 && fflush(stdout) == 0, "cannot print");
    pthread_t landlords[LANDLORDS], interpreter;
    insist(pthread_create(&interpreter, NULL, run_fibers, sampled) == 0, "no thread");
    for (int i = 0; i < LANDLORDS; i++)
        insist(pthread_create(&landlords[i], NULL, house_isolates, NULL) == 0, "no thread");
    while (getchar() != EOF) {
        struct mallinfo2 heap = mallinfo2();
        printf("%zu %zu\n", heap.uordblks + heap.hblkhd, heap.arena + heap.hblkhd);
        insist(fflush(stdout) == 0, "cannot print");
    }
    atomic_store(&leaving, true);
    for (int i = 0; i < LANDLORDS; i++)
        pthread_join(landlords[i], NULL);
    pthread_join(interpreter, NULL);
    insist(timeline_trigger_stop(trigger) == TIMELINE_OK, "the trigger failed");
    timeline_isolate_release(sampled);

    uint64_t isolates = atomic_load(&isolates_ended), beats = isolates * THREADS * ROUNDS;
    uint64_t offered = beats * (EVENTS_A_ROUND + 1), missed = timeline_sink_stop(sink);
    check_counts(lasting, beats);
    insist(sunk.delivered + sunk.dropped == offered, "the sink's batches are off");
    insist(sunk.dropped + sunk.dropped_of_sampled == missed, "the sink's missed count is off");
    insist(timeline_recording_stop(recording) == TIMELINE_OK, "the recording failed");
    timeline_service_stop(service);
    timeline_isolate_release(lasting);
    printf("%llu isolates, %llu threads and %llu events; every count added up, and the sink missed "
           "%llu\n",
           (unsigned long long)isolates, (unsigned long long)isolates * THREADS,
           (unsigned long long)offered, (unsigned long long)missed);
    return 0;
}
