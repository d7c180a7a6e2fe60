#include "tracing.h"

#include "notes.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timeline_service.h>

enum {
    DEFAULT_CALLS_CAPACITY = 1 << 16,
    PROFILE_PATHS = 1 << 21
};

static struct {
    const char *program;
    TimelineIsolate *isolate;
    TimelineMark start;
    bool profile, serve;
    uint16_t port;
} tracing;

static bool check(TimelineStatus status) {
    if (status != TIMELINE_OK)
        (void)fprintf(stderr, "%s: %s\n", tracing.program, timeline_last_error());
    return status == TIMELINE_OK;
}

static bool write_to_stderr(const char *bytes, size_t length, void *context) {
    (void)context;
    return fwrite(bytes, 1, length, stderr) == length;
}

static void print_profile(void) {
    (void)fflush(stdout);
    TimelineProfile *profile = timeline_profile_read(tracing.isolate);
    check(profile ? timeline_profile_print(profile, NULL, write_to_stderr, NULL)
                  : TIMELINE_ERROR_MEMORY);
    timeline_profile_free(profile);
}

/* A trace that cannot be written is reported, but the exit status stays the script's. */
static void finish(void) {
    timeline_unwind(tracing.start); /* what os.exit has left open */
    notes_on_recording();
    check(timeline_lua_shutdown_all());
    check(timeline_isolate_shutdown(tracing.isolate));
    if (tracing.profile)
        print_profile();
    check(timeline_configure_finish());
    notes_on_file(tracing.isolate);
    timeline_service_stop(timeline_service_shared());
    timeline_isolate_release(tracing.isolate);
}

/* Whoever reads the URI should find the isolate there. A forked child has it already. */
static TimelineStatus serve_later(uint16_t port) {
    if (tracing.isolate)
        return timeline_service_serve(port);
    tracing.serve = true;
    tracing.port = port;
    return TIMELINE_OK;
}

static bool configure(const Options *options) {
    TimelineSettings settings = options->settings;
    settings.serve = serve_later;
    settings.use_environment = !options->ignore_environment;
    if (!options_setting(options, settings.streams, "TIMELINE_STREAMS"))
        settings.streams = "all,Threads";
    return check(timeline_lua_declare_streams()) && check(timeline_configure(&settings));
}

/* Whoever asks for a large ring wants room for calls too. The text has been checked by now. */
static size_t default_calls_capacity(const Options *options) {
    const char *text = options_setting(options, options->settings.capacity, "TIMELINE_CAPACITY");
    size_t capacity = 0;
    if (text)
        timeline_parse_capacity(text, &capacity);
    return capacity > DEFAULT_CALLS_CAPACITY ? capacity : DEFAULT_CALLS_CAPACITY;
}

static const char *isolate_name(const Options *options) {
    if (options->script >= options->argc || options->script_is_stdin)
        return "lua";
    const char *script = options->argv[options->script];
    const char *slash = strrchr(script, '/');
    return slash ? slash + 1 : script;
}

bool tracing_start(struct lua_State *L, const Options *options) {
    tracing.program = options->program;
    if (!configure(options))
        return false;
    TimelineLuaOptions attachment = options->attachment;
    attachment.wake_signal = SIGURG; /* ignored by default, so no script misses it */
    attachment.isolate.streams = options->profile ? "Calls" : NULL;
    if (!attachment.calls_capacity)
        attachment.calls_capacity = default_calls_capacity(options);
    tracing.isolate =
        timeline_isolate_retain(timeline_lua_attach(L, isolate_name(options), &attachment));
    if (!tracing.isolate)
        return check(TIMELINE_ERROR_ARGUMENT);
    timeline_set_thread_name("Lua");
    tracing.start = timeline_mark(tracing.isolate);
    (void)atexit(finish);
    if (options->profile && !check(timeline_profile_start(tracing.isolate, PROFILE_PATHS)))
        return false;
    if (tracing.serve && !check(timeline_service_serve(tracing.port)))
        return false;
    tracing.profile = options->profile;
    notes_start(L, options);
    return true;
}
