/* The options of a program that runs a script and traces it, such as timeline-lua. */
#ifndef TIMELINE_VM_LAUNCHER_OPTIONS_H
#define TIMELINE_VM_LAUNCHER_OPTIONS_H

#include <timeline.h>

typedef struct LaunchOptions {
    const char *program; /* for messages */
    bool ignore_environment;
    TimelineSettings settings;
    char *trigger_rules; /* those of every --trigger, joined; the caller frees it */
    size_t calls_capacity;
    uint64_t calls_threshold;
    bool profile;
} LaunchOptions;

/* What launch_next_option returns, beside the VM's own letters. */
enum {
    LAUNCH_END = -1,
    LAUNCH_MISTAKE = '?', /* stderr has been told why */
    LAUNCH_HELP = 256,
    LAUNCH_VERSION
};

/* The parts of --help on these options, and on the variables that stand in for them. */
extern const char launch_options_help[], launch_variables_help[];

/* Calls getopt_long, and takes the timeline's options itself, until it meets something else.
 * `letters` are the VM's own options, in getopt's form. */
int launch_next_option(LaunchOptions *options, int argc, char **argv, const char *letters);

/* An option's text, or else its variable's; NULL if neither has any. */
const char *launch_setting(const LaunchOptions *options, const char *text, const char *variable);

#endif
