/* Shares out the elapsed time of the operations that slowest.c has chosen. */
#ifndef TIMELINE_RUNTIME_QUERY_SLOWEST_PARTS_H
#define TIMELINE_RUNTIME_QUERY_SLOWEST_PARTS_H

#include "runtime/query/slowest/slowest.h"

static inline const char *time_part_name(TimePart part) {
    static const char *const names[TIME_PARTS] = {"suspended", "collector", "running",
                                                  "preempted", "blocked",   "unknown"};
    return names[part];
}

/* With its isolate, this tells a span from others, and is the same for each of its pieces. */
uint64_t operation_identity(const Operation *operation);

/* Each comes with only its PART_SUSPENDED. False if out of memory. */
bool slowest_find_parts(Slowest *slowest, const Model *model);

#endif
