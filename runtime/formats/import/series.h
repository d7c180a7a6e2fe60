/* Sorts moments into series, each in order of time: an async operation's events, a flow's
 * points, or a thread's begins and ends. */
#ifndef TIMELINE_RUNTIME_FORMATS_IMPORT_SERIES_H
#define TIMELINE_RUNTIME_FORMATS_IMPORT_SERIES_H

#include "runtime/base/numbering.h"
#include "runtime/platform/pages.h"

typedef struct Moment {
    uint64_t time;
    uint64_t what; /* the caller's own */
    uint32_t series;
    uint32_t order; /* in which it was added; it breaks ties */
} Moment;

/* Zeroed, it is empty. */
typedef struct Series {
    Numbering scopes, groups; /* a group is a few neighbouring ids */
    uint64_t last_scope;
    uint32_t last_scope_number;
    Pages moments;
    bool may_run_backwards; /* if a series was added newest first, so were its ties */
} Series;

/* Moments with the same `scope` and `id` form a series. False if out of memory. */
bool series_add(Series *series, uint64_t scope, uint64_t id, uint64_t time, uint64_t what);

/* Visits each series, then frees them all. False if out of memory. */
typedef void (*SeriesFn)(const Moment *moments, size_t count, void *context);
bool series_consume(Series *series, SeriesFn visit, void *context);

void series_free(Series *series);

#endif
