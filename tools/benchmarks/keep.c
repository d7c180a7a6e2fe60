/* keep EVENTS: records so many spans from four threads into keep.timeline, and reads them back.
 * Prints the seconds and CPU seconds that recording took, its peak memory in KiB, the seconds that
 * opening and then reading took, the peak memory by then, and how many events were missing or
 * extra. */
#include "tools/benchmarks/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <timeline.h>
#include <unistd.h>

enum {
    THREADS = 4
};

static const char path[] = "keep.timeline";
static TimelineStream *stream;
static uint64_t per_thread;

/* Of each thread, by id. Rising starts rule out a repeat that hides a gap. */
typedef struct Lane {
    uint64_t count, latest;
} Lane;

static void *record(void *unused) {
    for (uint64_t i = 0; i < per_thread; i++) {
        TIMELINE_SCOPE(stream, "Work");
    }
    return unused;
}

static bool count_record(const TimelineTrace *trace, const TimelineRecord *record, void *lanes) {
    (void)trace;
    Lane *lane = (Lane *)lanes + record->thread % THREADS;
    lane->count += record->start > lane->latest;
    lane->latest = record->start;
    return true;
}

static void require(bool succeeded) {
    if (!succeeded) {
        (void)fprintf(stderr, "keep: %s\n", timeline_last_error());
        (void)unlink(path);
        exit(EXIT_FAILURE);
    }
}

static double seconds_on(clockid_t clock) {
    return nanoseconds_on(clock) / 1e9;
}

int main(int argc, char **argv) {
    per_thread = argc == 2 ? strtoull(argv[1], NULL, 10) / THREADS : 0;
    TimelineIsolate *isolate = timeline_isolate_create("main", &(TimelineOptions){.streams = "GC"});
    stream = timeline_stream(isolate, "GC");
    double began = seconds_on(CLOCK_MONOTONIC), cpu_began = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    TimelineRecording *recording = timeline_recording_start(isolate, path, NULL);
    require(recording);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, record, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    require(timeline_recording_stop(recording) == TIMELINE_OK);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double recorded = seconds_on(CLOCK_MONOTONIC);
    printf("%f %f %ld ", recorded - began, seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_began,
           usage.ru_maxrss);

    TimelineTrace *trace = timeline_trace_read(path);
    require(trace && unlink(path) == 0);
    double opened = seconds_on(CLOCK_MONOTONIC);
    Lane lanes[THREADS] = {{0}};
    timeline_trace_each(trace, count_record, lanes);
    long long wrong = 0;
    for (int i = 0; i < THREADS; i++)
        wrong += llabs((long long)(per_thread - lanes[i].count));
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %f %ld %lld\n", opened - recorded, seconds_on(CLOCK_MONOTONIC) - opened,
           usage.ru_maxrss, wrong);
    timeline_trace_free(trace);
    timeline_isolate_release(isolate);
    return EXIT_SUCCESS;
}
