/* Bytes that grow without being copied. */
#ifndef TIMELINE_RUNTIME_PLATFORM_PAGES_H
#define TIMELINE_RUNTIME_PLATFORM_PAGES_H

#include <stddef.h>

/* Zeroed, it is empty. */
typedef struct Pages {
    char *bytes;
    size_t used, room;
} Pages;

/* Makes room for `more` bytes after the used ones, and returns where; NULL if out of memory. The
 * bytes may move. */
void *pages_reserve(Pages *pages, size_t more);
void pages_free(Pages *pages);

#endif
