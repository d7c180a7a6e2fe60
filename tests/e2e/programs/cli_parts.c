/* Leaves several files of one process in the current folder:
 *   cli_parts rotate   the parts of a rotation, with 200 requests of which five are open at a time
 *   cli_parts killed   a recording and a crash file of 1,000 spans, with one more still open
 *   cli_parts flood    the parts of a rotation of four million spans
 *   cli_parts dumps    400 dumps of 1.2 million spans, each of which shares most with the last */
#include <timeline.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void work(TimelineStream *stream, int spans) {
    for (int i = 0; i < spans; i++) {
        TIMELINE_SCOPE(stream, "Work");
    }
}

static void serve_requests(TimelineStream *stream) {
    uint64_t ids[5] = {0};
    for (int i = 0; i < 205; i++) {
        TIMELINE_ASYNC_END(stream, ids[i % 5]);
        ids[i % 5] = i < 200 ? TIMELINE_ASYNC_BEGIN(stream, "Request") : 0;
        work(stream, 200);
    }
}

static bool recording_has_events(void) {
    TimelineTrace *trace = timeline_trace_read("run.timeline");
    const TimelineIsolateInfo *isolate = timeline_trace_isolate(trace, 0);
    bool has_events = isolate && isolate->kept != 0;
    timeline_trace_free(trace);
    return has_events;
}

static bool write_dumps(TimelineIsolate *isolate, TimelineStream *stream) {
    bool ok = true;
    for (int i = 0; ok && i < 400; i++) {
        char path[32];
        (void)snprintf(path, sizeof path, "dump-%d.timeline", i);
        work(stream, 3000);
        ok = timeline_write(isolate, path) == TIMELINE_OK;
    }
    return ok;
}

int main(int argc, char **argv) {
    bool is_killed = argc == 2 && strcmp(argv[1], "killed") == 0;
    bool floods = argc == 2 && strcmp(argv[1], "flood") == 0;
    if (is_killed && timeline_crash_file_start(".") != TIMELINE_OK)
        return 1;
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = "all"});
    TimelineStream *api = timeline_stream(isolate, "API");
    if (argc == 2 && strcmp(argv[1], "dumps") == 0)
        return !write_dumps(isolate, api);
    TimelineRecordingOptions options = {.rotate_bytes = is_killed ? 0 : floods ? 1 << 20 : 20000};
    TimelineRecording *recording = timeline_recording_start(isolate, "run.timeline", &options);
    if (is_killed) {
        TIMELINE_BEGIN(api, "Serve");
        work(api, 900);
        while (!recording_has_events())
            usleep(1000);
        work(api, 100);
        return raise(SIGKILL);
    }
    if (floods)
        work(api, 4000000);
    else
        serve_requests(api);
    return timeline_recording_stop(recording) != TIMELINE_OK;
}
