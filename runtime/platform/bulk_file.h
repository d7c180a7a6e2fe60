/* Reading files of gigabytes, with no copy through the CPU. */
#ifndef TIMELINE_RUNTIME_PLATFORM_BULK_FILE_H
#define TIMELINE_RUNTIME_PLATFORM_BULK_FILE_H

#include <timeline/base.h>

/* Maps a regular file for reading, until os_pages_unmap. An empty one gives NULL and 0. */
TimelineStatus bulk_file_map(const char *path, void **bytes, size_t *length);

/* Stops these bytes of such a mapping from taking memory, until they are next read. */
void bulk_file_release_pages(const void *start, size_t size);

#endif
