/* The command line: lua5.4's options, and the timeline's. */
#ifndef TIMELINE_LUA_OPTIONS_H
#define TIMELINE_LUA_OPTIONS_H

#include "embedder_api/vm/launcher/options.h"

#include <timeline_lua.h>

/* One of -e, -l and -W, which act in the order given. */
typedef struct Action {
    int option;
    const char *text;
} Action;

typedef struct Options {
    int argc;
    char **argv;
    int script; /* its index in argv; argc if there is none */
    bool script_is_stdin;
    bool interactive, show_version, has_statement;
    Action *actions;
    size_t action_count;
    LaunchOptions launch;
} Options;

/* Exits after --help, --version or a mistake. Free `actions` and `launch.trigger_rules`. */
Options options_parse(int argc, char **argv);

#endif
