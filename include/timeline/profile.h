/* Exact call trees. Include <timeline.h>, not this file. Every call here [blocks]. */
#ifndef TIMELINE_PROFILE_H
#define TIMELINE_PROFILE_H

#include "output.h"

/* Has the isolate count each span that begins from now on, however often its ring wraps, and
 * whatever thresholds leave out. It keeps up to `max_paths` paths (0 means 65,536; a path counts
 * once for each thread that takes it), in 72 bytes each. The rest go to one node, "(overflow)". */
TIMELINE_API TimelineStatus timeline_profile_start(TimelineIsolate *isolate, size_t max_paths);

/* Zeroes the counts of one isolate, or all. */
TIMELINE_API void timeline_profile_reset(TimelineIsolate *isolate);

/* A copy of a call tree. One thread at a time may use it. */
typedef struct TimelineProfile TimelineProfile;

typedef struct TimelineProfileNode {
    const char *name, *stream;
    const char *file; /* "" if unknown */
    uint32_t line;
    /* The count and the longest elapsed time are of spans that have ended. The total and self times
     * also have those that are still running, up to now or to the trace's moment. */
    uint64_t count, total_ns, self_ns, max_ns;
    const struct TimelineProfileNode *parent, *first_child, *next_sibling; /* costliest first */
} TimelineProfileNode;

/* The tree of one isolate or all, merged across threads. Returns NULL on failure. */
TIMELINE_API TimelineProfile *timeline_profile_read(TimelineIsolate *isolate);

/* The tree of a trace's spans, over the time that it covers. Returns NULL on failure. */
TIMELINE_API TimelineProfile *timeline_profile_from_trace(const TimelineTrace *trace);

TIMELINE_API TimelineStatus timeline_profile_merge(TimelineProfile *into,
                                                   const TimelineProfile *other);

/* A nameless node above the outermost spans, valid until the profile is merged into or freed. */
TIMELINE_API const TimelineProfileNode *timeline_profile_root(TimelineProfile *profile);

/* Prints the tree as a table: whole, or from the spans called `name` down. */
TIMELINE_API TimelineStatus timeline_profile_print(TimelineProfile *profile, const char *name,
                                                   TimelineWriteFn write, void *context);

TIMELINE_API void timeline_profile_free(TimelineProfile *profile);

#endif
