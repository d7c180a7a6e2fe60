#include "tests/profiles/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TimelineIsolate *start_isolate(size_t capacity) {
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.capacity = capacity, .streams = "all"});
    ck_assert_ptr_nonnull(isolate);
    return isolate;
}

TimelineProfile *profile_of_rings(TimelineIsolate *isolate) {
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    TimelineProfile *profile = timeline_profile_from_trace(trace);
    ck_assert_ptr_nonnull(profile);
    timeline_trace_free(trace);
    return profile;
}

const TimelineProfileNode *node_at(TimelineProfile *profile, const char *path) {
    const TimelineProfileNode *node = timeline_profile_root(profile);
    for (const char *rest = path; node && *rest;) {
        size_t length = strcspn(rest, "/");
        node = node->first_child;
        while (node && (strlen(node->name) != length || strncmp(node->name, rest, length) != 0))
            node = node->next_sibling;
        rest += length + (rest[length] == '/');
    }
    ck_assert_msg(node != NULL, "the profile has no %s", path);
    return node;
}

typedef struct PrintedText {
    char *items;
    size_t count, room;
} PrintedText;

static bool append(const char *bytes, size_t length, void *context) {
    PrintedText *text = context;
    if (text->room - text->count <= length) {
        text->room = 2 * (text->count + length) + 1;
        char *items = realloc(text->items, text->room);
        if (!items)
            return false;
        text->items = items;
    }
    memcpy(text->items + text->count, bytes, length);
    text->items[text->count += length] = '\0';
    return true;
}

char *printed(TimelineProfile *profile, const char *name) {
    PrintedText text = {0};
    ck_assert(append("", 0, &text));
    ASSERT_OK(timeline_profile_print(profile, name, append, &text));
    return text.items;
}

void add_span(TimelineStream *stream, const char *lane, const char *name, uint64_t start,
              uint64_t end) {
    timeline_emit(stream, &(TimelineEventSpec){.name = name,
                                               .timed = true,
                                               .lane = lane ? timeline_label(lane) : 0,
                                               .start = start,
                                               .end = end});
}
