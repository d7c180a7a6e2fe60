/* Which part of a trace a command looks at. */
#ifndef TIMELINE_TOOL_FILTER_H
#define TIMELINE_TOOL_FILTER_H

#include "runtime/trace/trace.h"
#include "tools/timeline/command.h"

/* For a Command's options. */
/* clang-format off */
#define FILTER_OPTIONS                                                                             \
    {"isolate", 0, "ISOLATE", "only this isolate or process: its id or name"},                     \
    {"thread", 0, "THREAD", "only this thread or lane: its id or name"},                           \
    {"stream", 0, "LIST", "only these streams or categories, as in GC,API"},                       \
    {"name", 0, "NAME", "only spans so named; in a tree, from them down.\n"                        \
                        "Any name may be a pattern, such as 'Mark*'"},                             \
    {"from", 0, "TIME", "leave out time before this, such as 1.5s, counted\n"                      \
                        "from the trace's first event"},                                           \
    {"to", 0, "TIME", "leave out time after this"}
/* clang-format on */

/* NULL text takes everything. */
typedef struct Filter {
    const char *isolate, *thread, *streams, *name;
    uint64_t from, to; /* after the first event */
} Filter;

/* False, with a message, if a value is bad. */
bool filter_read(Filter *filter, const Arguments *arguments);

bool filter_is_set(const Filter *filter);

/* One misspelt stream in a list would otherwise go unseen. */
void filter_note_unknown_streams(const Filter *filter, const TimelineTrace *trace,
                                 const char *input_name);

bool filter_takes_isolate(const Filter *filter, const TimelineTrace *trace, uint32_t id);

/* `thread` is a label if the lane is `named`. */
bool filter_takes_lane(const Filter *filter, const TimelineTrace *trace, uint32_t isolate,
                       uint32_t thread, bool named);
bool filter_takes_stream(const Filter *filter, const char *stream);
bool filter_takes_name(const Filter *filter, const char *name);

/* Whether two comma-separated lists share an item, ignoring case and spaces around items. */
bool lists_overlap(const char *list, const char *other);

#endif
