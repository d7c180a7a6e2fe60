/* The VM of tools/soak. Threads and isolates come and go under a service, a sink and a rotating
 * recording. It prints the URI, runs until its input closes, and fails if a count is ever off. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <timeline_service.h>
#include <unistd.h>

enum {
    LANDLORDS = 2,
    THREADS = 3,
    ROUNDS = 400,
    EVENTS_A_ROUND = 7
};

static TimelineIsolate *lasting;
static atomic_bool leaving;
static atomic_ullong isolates_ended, sunk;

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

static bool count_sunk(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    (void)context;
    insist(*timeline_trace_thread_name(trace, record->thread) != '\0', "a thread lost its name");
    atomic_fetch_add(&sunk, 1);
    return true;
}

int main(void) {
    TimelineService *service = timeline_service_start(NULL);
    lasting = timeline_isolate_create("lasting", &(TimelineOptions){.streams = "GC"});
    TimelineSink *sink = timeline_sink_start(TIMELINE_ALL_ISOLATES, count_sunk, NULL);
    TimelineRecording *recording = timeline_recording_start(
        TIMELINE_ALL_ISOLATES, "soak.timeline",
        &(TimelineRecordingOptions){.rotate_bytes = 32 << 20, .keep_files = 2});
    insist(service && lasting && sink && recording, "cannot start");
    insist(puts(timeline_service_uri(service)) >= 0 && fflush(stdout) == 0, "cannot print");
    pthread_t landlords[LANDLORDS];
    for (int i = 0; i < LANDLORDS; i++)
        insist(pthread_create(&landlords[i], NULL, house_isolates, NULL) == 0, "no thread");
    while (getchar() != EOF) {
    }
    atomic_store(&leaving, true);
    for (int i = 0; i < LANDLORDS; i++)
        pthread_join(landlords[i], NULL);

    uint64_t isolates = atomic_load(&isolates_ended), beats = isolates * THREADS * ROUNDS;
    uint64_t offered = beats * (EVENTS_A_ROUND + 1), missed = timeline_sink_stop(sink);
    check_counts(lasting, beats);
    insist(atomic_load(&sunk) + missed == offered, "the sink's counts are off");
    insist(timeline_recording_stop(recording) == TIMELINE_OK, "the recording failed");
    timeline_service_stop(service);
    timeline_isolate_release(lasting);
    printf("%llu isolates, %llu threads and %llu events; every count added up\n",
           (unsigned long long)isolates, (unsigned long long)isolates * THREADS,
           (unsigned long long)offered);
    return 0;
}
