/* The command line: lua5.4's options, and the timeline's. */
#ifndef TIMELINE_LUA_OPTIONS_H
#define TIMELINE_LUA_OPTIONS_H

#include <timeline_lua.h>

/* One of -e, -l and -W, which act in the order given. */
typedef struct Action {
    int option;
    const char *text;
} Action;

typedef struct Options {
    int argc;
    char **argv;
    const char *program;
    int script; /* its index in argv; argc if there is none */
    bool script_is_stdin;
    bool interactive, show_version, has_statement, ignore_environment;
    Action *actions;
    size_t action_count;

    TimelineSettings settings;
    char *trigger_rules; /* those of every --trigger, joined */
    TimelineLuaOptions attachment;
    bool profile;
} Options;

/* Exits after --help, --version or a mistake. Free `actions` and `trigger_rules`. */
Options options_parse(int argc, char **argv);

/* An option's text, or else its variable's; NULL if neither has any. */
const char *options_setting(const Options *options, const char *text, const char *variable);

#endif
