/* What report, flame and diff share: a query from their options, put to their files. */
#ifndef TIMELINE_TOOL_INQUIRY_H
#define TIMELINE_TOOL_INQUIRY_H

#include "runtime/query/compare.h"
#include "runtime/query/sum.h"
#include "tools/timeline/command.h"

/* For a Command's options. */
/* clang-format off */
#define FILTER_OPTIONS                                                                             \
    {"host", 0, "HOST", "only the processes of this machine"},                                     \
    {"tag", 0, "KEY[=VALUE]...", "only those with this tag; it may be given many times"},          \
    {"isolate", 0, "ISOLATE", "only this isolate or process: its id or name"},                     \
    {"thread", 0, "THREAD", "only this thread or lane: its id or name"},                           \
    {"stream", 0, "LIST", "only these streams or categories, as in GC,API"},                       \
    {"name", 0, "NAME", "only spans so named; in a tree, from them down.\n"                        \
                        "Any name may be a pattern, such as 'Mark*'"},                             \
    {"arg", 0, "KEY[=VALUE]", "only spans with this argument, and what is inside"},                \
    {"from", 0, "TIME", "leave out time before this, such as 1.5s, counted\n"                      \
                        "from the trace's first event"},                                           \
    {"to", 0, "TIME", "leave out time after this"}

#define QUERY_OPTIONS                                                                              \
    {"of", 0, "WHAT", "measure the time in spans, samples of CPU time, or\n"                       \
                      "bytes: time, samples, allocated or live"},                                  \
    {"lines", 0, NULL, "tell sampled calls apart by the line that ran"},                           \
    FILTER_OPTIONS,                                                                                \
    {"exclude", 'x', "NAME...", "count spans so named as their callers' own time;\n"               \
                                "this and the next two may be given many times"},                  \
    {"exclude-file", 0, "FILE...", "likewise the spans of a source file"},                         \
    {"exclude-stream", 0, "LIST...", "likewise those of these streams"},                           \
    {"depth", 0, "N", "likewise those more than N levels deep"},                                   \
    {"split", 0, "KEY", "tell spans apart by their values of this argument"},                       \
    {"group-by", 0, "WHAT", "tell them apart by host, process, isolate or the\n"                   \
                            "value of a tag, such as release"}

#define OLD_SIDE_OPTIONS                                                                           \
    {"old-host", 0, "HOST", "in place of --host, for the old side"},                               \
    {"old-tag", 0, "KEY[=VALUE]...", "in place of --tag, for the old side"}
/* clang-format on */

typedef struct Inquiry {
    Query query; /* until it has run, its range counts from the trace's first event */
    bool is_filtered;
    bool states_quantity;  /* else it is time, or samples in a trace that has nothing else */
    bool prefers_samples;  /* in that case, samples in any trace that has them */
    bool shows_operations; /* with their arguments and their samples' stacks */
    char name[512];        /* of the files, for messages */
    bool needs_model;      /* so however many the files are, they are merged */
    TimelineTrace *trace;  /* these two are NULL if the files were many */
    Model *model;
    Answer *answer;
    ARRAY_OF(Outline) outlines; /* of that model, or else of each process that the filter takes */
    uint64_t first_time;        /* the times that users give and see count from this */
    uint64_t last_time, events;
    size_t isolates, threads, processes;
} Inquiry;

/* As --of takes it. */
const char *quantity_name(Quantity quantity);

/* Reads --of alone. False, with a message, if its value is bad. */
bool inquiry_read_quantity(Inquiry *inquiry, const Arguments *arguments);

/* Adds the QUERY_OPTIONS to the query. False, with a message, if a value is bad. */
bool inquiry_read_options(Inquiry *inquiry, const Arguments *arguments);

/* Reads the files as one trace, and answers. On failure it prints why. Either way, free it. */
bool inquiry_run(Inquiry *inquiry, const char *const *paths, size_t count);
void inquiry_free(Inquiry *inquiry);

/* Makes `old` ask as `new` does, but for the OLD_SIDE_OPTIONS. Returns whether one was given. */
bool inquiry_for_old_side(Inquiry *old, const Inquiry *new, const Arguments *arguments);

/* Runs both, compares their trees if they want those and otherwise their rows, and notes whatever
 * limits the comparison. On failure it prints why. */
bool inquiry_compare(Comparison *comparison, Inquiry *old, Inquiry *new,
                     const char *const *old_paths, size_t old_count, const char *const *new_paths,
                     size_t new_count);

/* ---- For many_files.c too ---- */

bool can_be_read_again(const char *path);
bool trace_has_samples(const TimelineTrace *trace);

/* An import saves much memory by keeping few arguments. */
NeedsArgumentsFn inquiry_needs_arguments(const Inquiry *inquiry, bool has_causes);

/* From a range that counts from `first`, one of times. Coverage may begin before the first event,
 * and a range from 0 has all of it. */
static inline TimeRange range_after(TimeRange range, uint64_t first) {
    return (TimeRange){range.from ? first + LESSER(range.from, ~first) : 0,
                       first + LESSER(range.to, ~first)};
}

/* From a range of the answer's times, one of an outline's own. */
static inline TimeRange range_before_shift(TimeRange range, uint64_t shift) {
    return (TimeRange){range.from - LESSER(range.from, shift),
                       range.to == NO_END ? NO_END : range.to - LESSER(range.to, shift)};
}

/* ---- Notes ---- */

typedef struct SamplesText {
    char text[96];
} SamplesText;

/* What a sampled answer adds up to, as in "1.20 s of CPU time in 120 samples". */
SamplesText samples_text(const Basis *basis);

/* For output that has no place to say what it rests on. */
void note_losses_and_thresholds(const Inquiry *inquiry);

#endif
