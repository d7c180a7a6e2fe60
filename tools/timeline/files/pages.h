/* Bytes that grow without being copied, and that a trace can adopt. */
#ifndef TIMELINE_TOOL_PAGES_H
#define TIMELINE_TOOL_PAGES_H

#include "runtime/trace/trace.h"

/* Zeroed, it is empty. */
typedef struct Pages {
    char *bytes;
    size_t used, room;
} Pages;

/* Makes room for `more` bytes after the used ones, and returns where. The bytes may move. */
void *pages_reserve(Pages *pages, size_t more);

static inline TraceMemory pages_memory(const Pages *pages) {
    return (TraceMemory){pages->bytes, pages->room, true};
}

static inline Slot *pages_slot(const Pages *pages, size_t index) {
    return (Slot *)(void *)pages->bytes + index;
}

void pages_free(Pages *pages);

#endif
