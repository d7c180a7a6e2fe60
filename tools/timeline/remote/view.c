#include "runtime/service/server/service.h"
#include "tools/timeline/remote/remote.h"
#include "tools/timeline/symbols.h"
#include "tools/timeline/tool.h"

#include <timeline_service.h>

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The address is printed too, so a desktop with no opener loses nothing. Any user can read a
 * browser's command line, so that gets a ticket in place of the token. */
static void open_in_browser(TimelineService *service) {
    char program[] = "xdg-open", address[URI_ROOM];
    Token ticket;
    if (access_make_ticket(&service->access, &ticket) != TIMELINE_OK)
        return;
    service_write_uri(address, service, &ticket);
    /* In a group of its own, so that our Ctrl-C leaves the browser open. */
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    need(posix_spawnattr_init(&attributes) == 0);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &none);
    (void)posix_spawnp(NULL, program, NULL, &attributes, (char *[]){program, address, NULL},
                       environ);
    posix_spawnattr_destroy(&attributes);
}

static ExitStatus serve(const TimelineServiceOptions *options, bool wants_browser) {
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    TimelineService *service = timeline_service_start(options);
    if (!service)
        return fail_with_last_error();
    printf("%s\n", timeline_service_uri(service));
    (void)fflush(stdout);
    if (isatty(STDOUT_FILENO)) {
        note("showing %s at that address; Ctrl-C ends it", options->rpc.name);
        if (wants_browser && (getenv("DISPLAY") || getenv("WAYLAND_DISPLAY")))
            open_in_browser(service);
    }
    int number = 0;
    sigwait(&endings, &number);
    timeline_service_stop(service);
    return EXIT_OK;
}

/* Looking for frames takes a pass over the events, which most large traces can be spared. */
static bool may_have_native_frames(const TimelineTrace *trace) {
    for (size_t i = 0; i < trace->periods.count; i++) {
        const StreamPeriod *period = &trace->periods.items[i];
        const Label *stream = trace_find_stream(trace, period->stream);
        if (stream && strcmp(stream->text, "Samples") == 0)
            return true;
    }
    return trace->periods.count == 0;
}

static ExitStatus run_view(const Arguments *arguments) {
    const char *path = arguments->operands[0];
    uint64_t port = 0;
    if (!option_count(arguments, "port", &port))
        return EXIT_TROUBLE;
    if (port > UINT16_MAX)
        return fail("--port is at most %d", UINT16_MAX);
    TimelineTrace *trace = load_traces(arguments->operands, arguments->operand_count, NULL);
    if (!trace)
        return EXIT_TROUBLE;
    progress_end();
    if (may_have_native_frames(trace))
        name_native_frames(trace);
    TimelineServiceOptions options = {.port = (uint16_t)port,
                                      .rpc = {.name = basename(input_name(path)), .trace = trace}};
    ExitStatus status = serve(&options, !option_value(arguments, "no-browser"));
    timeline_trace_free(trace);
    return status;
}

const Command view_command = {
    .name = "view",
    .summary = "look at a trace in a browser",
    .operands = "FILE...",
    .description = "Serves the trace on this machine alone, prints the page's address, and on a\n"
                   "desktop opens it. It runs until you press Ctrl-C.\n",
    .examples = "timeline view run.timeline\n"
                "timeline view build-trace.json --port 8181 --no-browser\n",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = {{"port", 'p', "PORT", "listen here, not on a free port"},
                {"no-browser", 0, NULL, "only print the address"}},
    .run = run_view,
};
