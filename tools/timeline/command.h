/* How a subcommand of `timeline` declares itself, and what all of them share. */
#ifndef TIMELINE_TOOL_COMMAND_H
#define TIMELINE_TOOL_COMMAND_H

#include "runtime/formats/input.h"

#include <timeline.h>

#include <stdio.h>

/* As with diff and grep, 1 is an answer and 2 is a failure to give one. */
typedef enum ExitStatus {
    EXIT_OK = 0,
    EXIT_SLOWER = 1,
    EXIT_TROUBLE = 2
} ExitStatus;

/* ---- Declaring a command; main.c has the table of them ---- */

enum {
    COMMAND_MAX_OPTIONS = 32
};

typedef struct Option {
    const char *name;  /* without its dashes */
    char letter;       /* 0 for none */
    const char *value; /* as help shows it: "FILE", or "FILE..." if it may recur; NULL for a flag */
    const char *help;  /* up to 52 columns a line */
} Option;

typedef struct Arguments Arguments;

typedef struct Command {
    const char *name;
    const char *summary;     /* a few words for the list of commands */
    const char *operands;    /* as help shows them, such as "OLD NEW" */
    const char *description; /* lines of up to 80 columns, each ending in \n */
    const char *examples;    /* likewise; help indents them */
    size_t min_operands, max_operands;
    Option options[COMMAND_MAX_OPTIONS]; /* --help is added */
    ExitStatus (*run)(const Arguments *arguments);
} Command;

typedef ARRAY_OF(const char *) OptionValues;

struct Arguments {
    const Command *command;
    OptionValues values[COMMAND_MAX_OPTIONS];
    const char *const *operands;
    size_t operand_count;
};

/* What was given for an option: "" for a flag, NULL if it is absent. An option that is given twice
 * is refused before the command runs, unless it may recur. */
const char *option_value(const Arguments *arguments, const char *name);
OptionValues option_values(const Arguments *arguments, const char *name);

/* These leave the result alone if the option is absent. They print why a value is bad, and return
 * false. A duration needs its unit: 250ns, 40us, 1.5ms, 2s, 5m or 1h. */
bool option_duration(const Arguments *arguments, const char *name, uint64_t *nanoseconds);
bool option_count(const Arguments *arguments, const char *name, uint64_t *count);

/* ---- The terminal (terminal.c) ---- */

/* These print "timeline: MESSAGE" on standard error, made harmless as by print_harmless.
 * fail_with_last_error's message is timeline_last_error(). */
ExitStatus fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
ExitStatus fail_with_last_error(void);
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints text from a trace or a server so that it cannot drive a terminal: control characters and
 * bytes that are not UTF-8 appear as \xNN. */
void print_harmless(FILE *to, const char *text, size_t length);

/* Shows "ACTIVITY 12.3 MB", with a percentage unless `total_bytes` is 0, on standard error if that
 * is a terminal. Call it as often as you like. progress_end, fail and note erase it. */
void progress_show(const char *activity, uint64_t bytes, uint64_t total_bytes);
void progress_count(const char *activity, size_t done, size_t all); /* "ACTIVITY 12 of 500" */
void progress_end(void);

/* ---- Files (input.c, output.c). "-" is standard input or output. ---- */

/* Reads files and folders as one trace, as traces_open does, and prints the warnings. A PID or a
 * URI that no file has as its name stands for a dump of that VM. With NULL for
 * `needs_arguments` it keeps everything. On failure it prints why, and returns NULL. */
TimelineTrace *load_traces(const char *const *paths, size_t count,
                           NeedsArgumentsFn needs_arguments);

/* The same with any options, and for files alone. */
TimelineTrace *load_with(const char *const *paths, size_t count, ReadOptions options);

/* False, with a message, if more than one path is standard input. */
bool inputs_are_distinct(const char *const *paths, size_t count);

/* Writes a trace in the format that the path's extension names; JSON for "-". */
ExitStatus save_trace(const TimelineTrace *trace, const char *path);

/* main leaves SIGPIPE as it is by default, so a closed pipe ends the program quietly; a command
 * that writes to sockets must keep them from raising it. main also flushes standard output after
 * the command, and fails if that cannot be written. */

#endif
