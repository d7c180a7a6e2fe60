/* Recognises collections and compiles, in our traces and in those of Dart, V8 and clang. */
#ifndef TIMELINE_RUNTIME_QUERY_ROLES_H
#define TIMELINE_RUNTIME_QUERY_ROLES_H

#include <timeline/trace.h>

typedef enum Role {
    ROLE_NONE = 0,
    ROLE_COLLECTION = 1,
    ROLE_COMPILE = 2
} Role;

Role role_of(const char *stream, const char *name);

/* clang ends a trace with a "Total NAME" span for each name, all starting at 0. They repeat the
 * time of the real spans. */
bool is_summary(const TimelineRecord *record);

/* Whether is_summary or a report of collections and compiles looks at the arguments of such spans.
 */
bool role_needs_arguments(const char *stream, const char *name);

/* The argument that says what a span worked on: "function", or else the first text; or "". */
TimelineText record_detail(const TimelineRecord *record);

#endif
