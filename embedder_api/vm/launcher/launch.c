#include "launch.h"

#include "embedder_api/vm/isolate.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <timeline_service.h>
#include <unistd.h>

enum {
    DEFAULT_CALLS_CAPACITY = 1 << 16,
    PROFILE_PATHS = 1 << 21
};

static struct {
    const char *program;
    TimelineIsolate *isolate;
    TimelineMark start;
    bool profile, serve;
    bool gives_notes; /* only to a terminal, so that a script's output stays as it is */
    bool lacks_trace;
    uint16_t port;
} launch;

static bool check(TimelineStatus status) {
    if (status != TIMELINE_OK)
        (void)fprintf(stderr, "%s: %s\n", launch.program, timeline_last_error());
    return status == TIMELINE_OK;
}

static bool write_to_stderr(const char *bytes, size_t length, void *context) {
    (void)context;
    return fwrite(bytes, 1, length, stderr) == length;
}

static void print_profile(void) {
    (void)fflush(stdout);
    TimelineProfile *profile = timeline_profile_read(launch.isolate);
    check(profile ? timeline_profile_print(profile, NULL, write_to_stderr, NULL)
                  : TIMELINE_ERROR_MEMORY);
    timeline_profile_free(profile);
}

/* Whoever reads the URI should find the isolate there. A forked child has it already. */
static TimelineStatus serve_later(uint16_t port) {
    if (launch.isolate)
        return timeline_service_serve(port);
    launch.serve = true;
    launch.port = port;
    return TIMELINE_OK;
}

/* Whoever asks for a large ring wants room for calls too. The text has been checked by now. */
static size_t default_calls_capacity(const LaunchOptions *options) {
    const char *text = launch_setting(options, options->settings.capacity, "TIMELINE_CAPACITY");
    size_t capacity = 0;
    if (text)
        timeline_parse_capacity(text, &capacity);
    return capacity > DEFAULT_CALLS_CAPACITY ? capacity : DEFAULT_CALLS_CAPACITY;
}

static bool keeps_trace(const LaunchOptions *options) {
    const TimelineSettings *settings = &options->settings;
    return options->profile || launch_setting(options, settings->dir, "TIMELINE_DIR") ||
           launch_setting(options, settings->out, "TIMELINE_OUT") ||
           launch_setting(options, settings->crash_dir, "TIMELINE_CRASH_DIR") ||
           launch_setting(options, settings->trigger, "TIMELINE_TRIGGER") ||
           launch_setting(options, settings->service, "TIMELINE_SERVICE");
}

bool launch_configure(LaunchOptions *options) {
    launch.program = options->program;
    TimelineSettings settings = options->settings;
    settings.serve = serve_later;
    settings.use_environment = !options->ignore_environment;
    if (!launch_setting(options, settings.streams, "TIMELINE_STREAMS"))
        settings.streams = "all,Threads";
    if (!check(vm_declare_streams()) || !check(timeline_configure(&settings)))
        return false;
    if (!options->calls_capacity)
        options->calls_capacity = default_calls_capacity(options);
    return true;
}

bool launch_start(TimelineIsolate *isolate, const LaunchOptions *options) {
    if (!isolate)
        return check(TIMELINE_ERROR_ARGUMENT);
    launch.isolate = timeline_isolate_retain(isolate);
    launch.start = timeline_mark(isolate);
    if (options->profile && !check(timeline_profile_start(isolate, PROFILE_PATHS)))
        return false;
    if (launch.serve && !check(timeline_service_serve(launch.port)))
        return false;
    launch.profile = options->profile;
    launch.gives_notes = isatty(STDERR_FILENO);
    launch.lacks_trace = !keeps_trace(options);
    return true;
}

void launch_expect_no_trace(void) {
    launch.lacks_trace = false;
}

__attribute__((format(printf, 1, 2))) static void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s: ", launch.program);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
}

static void note_file(const char *file) {
    note("wrote %s", file);
    TimelineTrace *counts =
        timeline_snapshot(launch.isolate, &(TimelineSnapshotOptions){.counts_only = true});
    const TimelineIsolateInfo *info = counts ? timeline_trace_isolate(counts, 0) : NULL;
    if (info && info->overwritten > 0)
        note("%" PRIu64 " older events were overwritten; raise --capacity, or use --out FILE",
             info->overwritten);
    timeline_trace_free(counts);
}

void launch_finish(TimelineStatus (*shut_down_all)(void)) {
    timeline_unwind(launch.start); /* what a sudden exit has left open */
    if (launch.gives_notes && launch.lacks_trace)
        note("no trace was kept; add --dir DIR, --profile or --serve");
    check(shut_down_all());
    check(timeline_isolate_shutdown(launch.isolate));
    if (launch.profile)
        print_profile();
    check(timeline_configure_finish());
    const char *file = timeline_isolate_file(launch.isolate);
    if (launch.gives_notes && file)
        note_file(file);
    timeline_service_stop(timeline_service_shared());
    timeline_isolate_release(launch.isolate);
}
