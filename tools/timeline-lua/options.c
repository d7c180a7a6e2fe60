#include "options.h"

#include <getopt.h>
#include <lua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: timeline-lua [options] [script [args]]\n"
    "Runs a Lua script as lua5.4 does, and records its timeline.\n"
    "\n"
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
    "  --profile               switch Calls on, and print the call tree on stderr at exit\n"
    "\n"
    "Lua's options:\n"
    "  -e STATEMENT            run STATEMENT\n"
    "  -l [NAME=]MODULE        require MODULE into the global NAME\n"
    "  -i                      read statements interactively after the script\n"
    "  -v                      show Lua's version\n"
    "  -E                      ignore Lua's and the timeline's environment variables\n"
    "  -W                      turn warnings on\n"
    "  -                       run standard input\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "TIMELINE_STREAMS, TIMELINE_CAPACITY, TIMELINE_DIR, TIMELINE_OUT, TIMELINE_CRASH_DIR,\n"
    "TIMELINE_TRIGGER and TIMELINE_SERVICE (a port, or 0) stand in for options that are not "
    "given.\n"
    "TIMELINE_WHEN_BEHIND=drop makes --out drop events where it would wait for the disk.\n"
    "TIMELINE_SAMPLE_RATE sets the samples for each second of CPU time (default 100).\n"
    "\n"
    "Example: timeline-lua --streams all,Calls --dir traces script.lua\n"
    "Then open the file in traces/ at https://ui.perfetto.dev.\n";

enum {
    STREAMS = 256,
    CAPACITY,
    CALLS_CAPACITY,
    CALLS_THRESHOLD,
    DIRECTORY,
    OUT,
    CRASH_DIRECTORY,
    TRIGGER,
    SERVE,
    PROFILE,
    HELP,
    VERSION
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
    {"help", no_argument, NULL, HELP},
    {"version", no_argument, NULL, VERSION},
    {NULL, 0, NULL, 0}};

static _Noreturn void finish(Options *options, int status) {
    if (status != EXIT_SUCCESS)
        (void)fprintf(stderr, "Try '%s --help'.\n", options->program);
    free(options->actions);
    free(options->trigger_rules);
    exit(status);
}

static _Noreturn void refuse(Options *options, const char *option) {
    (void)fprintf(stderr, "%s: %s: %s\n", options->program, option, timeline_last_error());
    finish(options, EXIT_FAILURE);
}

static void add_trigger_rules(Options *options, const char *rules) {
    const char *earlier = options->trigger_rules ? options->trigger_rules : "";
    char *joined;
    if (asprintf(&joined, "%s%s%s", earlier, *earlier && *rules ? "," : "", rules) < 0) {
        perror(options->program);
        exit(EXIT_FAILURE);
    }
    free(options->trigger_rules);
    options->settings.trigger = options->trigger_rules = joined;
}

static void take_timeline_option(Options *options, int option) {
    TimelineSettings *settings = &options->settings;
    switch (option) {
    case STREAMS:
        settings->streams = *optarg ? optarg : "none";
        break;
    case CAPACITY:
        settings->capacity = optarg;
        break;
    case CALLS_CAPACITY:
        if (timeline_parse_capacity(optarg, &options->attachment.calls_capacity) != TIMELINE_OK)
            refuse(options, "--calls-capacity");
        break;
    case CALLS_THRESHOLD:
        if (timeline_parse_duration(optarg, &options->attachment.calls_threshold) != TIMELINE_OK)
            refuse(options, "--calls-threshold");
        break;
    case DIRECTORY:
        settings->dir = optarg;
        break;
    case OUT:
        /* With FILE forgotten, the script is next, and would be replaced. */
        if (*optarg && timeline_format_of(optarg) == TIMELINE_FORMAT_AUTO)
            refuse(options, "--out");
        settings->out = optarg;
        break;
    case CRASH_DIRECTORY:
        settings->crash_dir = optarg;
        break;
    case TRIGGER:
        add_trigger_rules(options, optarg);
        break;
    case SERVE:
        settings->service = optarg && *optarg ? optarg : "0";
        break;
    case PROFILE:
        options->profile = true;
        break;
    case HELP:
        (void)fputs(help, stdout);
        finish(options, EXIT_SUCCESS);
    case VERSION:
        printf("timeline-lua %s (%s)\n", timeline_version(), LUA_RELEASE);
        finish(options, EXIT_SUCCESS);
    default:
        finish(options, EXIT_FAILURE); /* getopt has said why */
    }
}

Options options_parse(int argc, char **argv) {
    Options options = {.argc = argc,
                       .argv = argv,
                       .program = argc > 0 && *argv[0] ? argv[0] : "timeline-lua",
                       .actions = calloc((size_t)argc + 1, sizeof(Action))};
    if (!options.actions) {
        perror(options.program);
        exit(EXIT_FAILURE);
    }
    for (int option; (option = getopt_long(argc, argv, "+e:l:ivEW", long_options, NULL)) != -1;) {
        if (option == 'e' || option == 'l' || option == 'W')
            options.actions[options.action_count++] = (Action){option, optarg};
        else if (option == 'i' || option == 'v')
            options.show_version = true;
        else if (option == 'E')
            options.ignore_environment = true;
        else
            take_timeline_option(&options, option);
        options.has_statement |= option == 'e';
        options.interactive |= option == 'i';
    }
    options.script = optind;
    options.script_is_stdin =
        optind < argc && strcmp(argv[optind], "-") == 0 && strcmp(argv[optind - 1], "--") != 0;
    return options;
}

const char *options_setting(const Options *options, const char *text, const char *variable) {
    if (!text && !options->ignore_environment)
        text = getenv(variable);
    return text && *text ? text : NULL;
}
