/* Recognises collections and compiles, in our traces and in those of Dart, V8 and clang. */
#ifndef TIMELINE_TOOL_ROLES_H
#define TIMELINE_TOOL_ROLES_H

#include <timeline/trace.h>

typedef enum Role {
    ROLE_NONE = 0,
    ROLE_COLLECTION = 1,
    ROLE_COMPILE = 2
} Role;

Role role_of(const char *stream, const char *name);

/* clang ends a trace with a "Total NAME" span for each name, all starting at 0. They repeat the
 * time of the real spans. The first needs no arguments, and says if the second is worth asking. */
bool may_be_summary(const TimelineRecord *record);
bool is_summary(const TimelineRecord *record);

/* The argument that says what a span worked on: "function", or else the first text; or NULL. */
const TimelineField *detail_among(const TimelineField *fields, size_t count);

#endif
