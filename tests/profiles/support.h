/* What the tests of profiles share. */
#ifndef TIMELINE_TESTS_PROFILES_SUPPORT_H
#define TIMELINE_TESTS_PROFILES_SUPPORT_H

#include "tests/support/test.h"

/* An isolate with every stream on. */
TimelineIsolate *start_isolate(size_t capacity);

/* The tree of what the isolate's rings hold. */
TimelineProfile *profile_of_rings(TimelineIsolate *isolate);

/* The node at a path such as "a/b", which must exist. */
const TimelineProfileNode *node_at(TimelineProfile *profile, const char *path);

/* What timeline_profile_print gives. The caller frees it. */
char *printed(TimelineProfile *profile, const char *name);

/* A finished span, with times in nanoseconds. `lane` may be NULL. */
void add_span(TimelineStream *stream, const char *lane, const char *name, uint64_t start,
              uint64_t end);

#define ASSERT_NODE(profile, path, expected_count, total, self)                                    \
    do {                                                                                           \
        const TimelineProfileNode *found = node_at(profile, path);                                 \
        ck_assert_uint_eq(found->count, expected_count);                                           \
        ck_assert_uint_eq(found->total_ns, total);                                                 \
        ck_assert_uint_eq(found->self_ns, self);                                                   \
    } while (0)

#endif
