#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

const char launch_options_help[] =
    "What to record:\n"
    "  --streams LIST          default: all,Threads. The list may have none; API, Compiler,\n"
    "                          Embedder, GC, Isolate and Script, or all for those six; and the\n"
    "                          costly Threads, Samples, HeapSamples, Calls and Allocations\n"
    "  --capacity N            the ring's size, in 32-byte slots (default 8192)\n"
    "  --calls-capacity N      the same for the rings of Calls, Allocations and HeapSamples\n"
    "                          (default 65536, or --capacity if that is more)\n"
    "  --calls-threshold TIME  leave out calls shorter than this, as in 50us\n"
    "\n"
    "Where it goes (with none of these, no trace is kept):\n"
    "  --dir DIR               write a trace there at exit\n"
    "  --out FILE              write every event to FILE as it happens, losing none. It ends\n"
    "                          in .timeline, .json, .json.gz or .pftrace\n"
    "  --crash-dir DIR         keep the ring in a file there, which outlives a crash\n"
    "  --trigger STREAM:TIME   write the ring when an operation takes longer, as in GC:20ms;\n"
    "                          repeat it, or join rules with commas\n"
    "  --serve[=PORT]          start the service on loopback, and print its URI on stderr\n"
    "  --profile               switch Calls on, and print the call tree on stderr at exit\n";

const char launch_variables_help[] =
    "TIMELINE_STREAMS, TIMELINE_CAPACITY, TIMELINE_DIR, TIMELINE_OUT, TIMELINE_CRASH_DIR,\n"
    "TIMELINE_TRIGGER and TIMELINE_SERVICE (a port, or 0) stand in for options that are not "
    "given.\n"
    "TIMELINE_WHEN_BEHIND=drop makes --out drop events where it would wait for the disk.\n"
    "TIMELINE_METRICS=on counts operations for `timeline agent`.\n"
    "TIMELINE_SAMPLE_RATE sets the samples for each second of CPU time (default 100).\n";

enum {
    STREAMS = LAUNCH_VERSION + 1,
    CAPACITY,
    CALLS_CAPACITY,
    CALLS_THRESHOLD,
    DIRECTORY,
    OUT,
    CRASH_DIRECTORY,
    TRIGGER,
    SERVE,
    PROFILE
};

static const struct option long_options[] = {
    {"streams", required_argument, NULL, STREAMS},
    {"capacity", required_argument, NULL, CAPACITY},
    {"calls-capacity", required_argument, NULL, CALLS_CAPACITY},
    {"calls-threshold", required_argument, NULL, CALLS_THRESHOLD},
    {"dir", required_argument, NULL, DIRECTORY},
    {"out", required_argument, NULL, OUT},
    {"crash-dir", required_argument, NULL, CRASH_DIRECTORY},
    {"trigger", required_argument, NULL, TRIGGER},
    {"serve", optional_argument, NULL, SERVE},
    {"profile", no_argument, NULL, PROFILE},
    {"help", no_argument, NULL, LAUNCH_HELP},
    {"version", no_argument, NULL, LAUNCH_VERSION},
    {NULL, 0, NULL, 0}};

static bool refuse(const LaunchOptions *options, const char *option, const char *reason) {
    (void)fprintf(stderr, "%s: %s: %s\n", options->program, option, reason);
    return false;
}

static bool add_trigger_rules(LaunchOptions *options, const char *rules) {
    const char *earlier = options->trigger_rules ? options->trigger_rules : "";
    char *joined;
    if (asprintf(&joined, "%s%s%s", earlier, *earlier && *rules ? "," : "", rules) < 0)
        return refuse(options, "--trigger", "out of memory");
    free(options->trigger_rules);
    options->settings.trigger = options->trigger_rules = joined;
    return true;
}

static bool take_option(LaunchOptions *options, int option) {
    TimelineSettings *settings = &options->settings;
    switch (option) {
    case STREAMS:
        settings->streams = *optarg ? optarg : "none";
        break;
    case CAPACITY:
        settings->capacity = optarg;
        break;
    case CALLS_CAPACITY:
        return timeline_parse_capacity(optarg, &options->calls_capacity) == TIMELINE_OK ||
               refuse(options, "--calls-capacity", timeline_last_error());
    case CALLS_THRESHOLD:
        return timeline_parse_duration(optarg, &options->calls_threshold) == TIMELINE_OK ||
               refuse(options, "--calls-threshold", timeline_last_error());
    case DIRECTORY:
        settings->dir = optarg;
        break;
    case OUT:
        /* With FILE forgotten, the script is next, and would be replaced. */
        if (*optarg && timeline_format_of(optarg) == TIMELINE_FORMAT_AUTO)
            return refuse(options, "--out", timeline_last_error());
        settings->out = optarg;
        break;
    case CRASH_DIRECTORY:
        settings->crash_dir = optarg;
        break;
    case TRIGGER:
        return add_trigger_rules(options, optarg);
    case SERVE:
        settings->service = optarg && *optarg ? optarg : "0";
        break;
    default:
        options->profile = true;
    }
    return true;
}

int launch_next_option(LaunchOptions *options, int argc, char **argv, const char *letters) {
    int option;
    while ((option = getopt_long(argc, argv, letters, long_options, NULL)) >= STREAMS)
        if (!take_option(options, option))
            return LAUNCH_MISTAKE;
    return option;
}

const char *launch_setting(const LaunchOptions *options, const char *text, const char *variable) {
    if (!text && !options->ignore_environment)
        text = getenv(variable);
    return text && *text ? text : NULL;
}
