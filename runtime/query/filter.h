/* Which events a query looks at. */
#ifndef TIMELINE_RUNTIME_QUERY_FILTER_H
#define TIMELINE_RUNTIME_QUERY_FILTER_H

#include "runtime/model/model.h"
#include "runtime/query/sites.h"

typedef struct Patterns {
    const char *const *items;
    size_t count;
} Patterns;

/* Zeroed, it takes everything. A name, a file or a value may be a shell pattern. */
typedef struct Filter {
    const char *isolate, *thread; /* by id or name */
    const char *host;
    Patterns tags;       /* each is KEY=VALUE or KEY, and a process must have them all */
    const char *streams; /* a list */
    const char *name;    /* a tree starts at the spans so named */

    /* With a key, it takes the spans that have such an argument, and all that is inside them. */
    TimelineText argument_key;
    const char *argument_value; /* NULL for any */

    /* It is as if these had never been marked: their own time is their callers'. A file may lack
     * any of its leading folders, and each item of the streams is a list. */
    Patterns excluded_names, excluded_files, excluded_streams;
} Filter;

/* NULL stands for a process of which nothing is known. */
bool filter_takes_origin(const Filter *filter, const Origin *origin);
bool filter_takes_isolate(const Filter *filter, const TimelineTrace *trace, uint32_t id);
bool filter_takes_lane(const Filter *filter, const TimelineTrace *trace, const Lane *lane);
bool filter_takes_stream(const Filter *filter, const char *stream);
bool filter_takes_name(const Filter *filter, const char *name);
bool filter_takes_value(const Filter *filter, const char *text);
bool filter_excludes_name(const Filter *filter, const char *name);
bool filter_excludes_file(const Filter *filter, const char *file);
bool filter_excludes_stream(const Filter *filter, const char *stream);

/* Only the part of a filter that chooses isolates. */
static inline Filter filter_of_isolates(const Filter *filter) {
    return (Filter){.isolate = filter->isolate, .host = filter->host, .tags = filter->tags};
}

/* Gives the value of the last tag with this key. False if there is none. */
bool origin_find_tag(const Origin *origin, TimelineText key, TimelineText *value);

/* ---- Lists have commas between their items. Case, and spaces around an item, are ignored. ---- */

bool list_holds(const char *list, TimelineText wanted);
bool lists_overlap(const char *list, const char *other);

/* Whether an item of a list of streams means anything in this trace. */
bool trace_has_stream(const TimelineTrace *trace, TimelineText item);

/* ---- Arguments ---- */

/* The last with this key, or NULL. */
const TimelineField *find_argument(const TimelineRecord *record, TimelineText key);

typedef struct ArgumentText {
    char bytes[TIMELINE_MAX_STRING + 1];
} ArgumentText;

/* A value as people write it, with a NUL after it. It lasts as long as `room`. */
TimelineText argument_text(TimelineValue value, ArgumentText *room);

/* What an isolate has in common with others: its "host", its "process", its name for "isolate", or
 * else the value of that tag. It is "(none)" if that is unknown, and lasts as long as `room`. */
TimelineText isolate_group(const TimelineTrace *trace, uint32_t isolate, const char *key,
                           ArgumentText *room);

#endif
