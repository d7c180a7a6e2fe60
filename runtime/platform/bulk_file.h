/* Reading and writing files of gigabytes, with no copy through the CPU. */
#ifndef TIMELINE_RUNTIME_PLATFORM_BULK_FILE_H
#define TIMELINE_RUNTIME_PLATFORM_BULK_FILE_H

#include <timeline/base.h>

enum {
    BULK_FILE_PAGE = 4096,
    BULK_FILE_DIRECT_BYTES = 256 << 10
};

/* Maps a regular file for reading, until os_pages_unmap. An empty one gives NULL and 0. */
TimelineStatus bulk_file_map(const char *path, void **bytes, size_t *length);

/* How much later in a file these bytes must start, to be as far into a page there as in memory. */
static inline size_t bulk_file_misalignment(const void *bytes, uint64_t offset) {
    return (size_t)(((uintptr_t)bytes - offset) % BULK_FILE_PAGE);
}

/* As file_write_all, at the end of a regular file that is `offset` bytes long. From
 * BULK_FILE_DIRECT_BYTES on, bytes with no misalignment go to the disk past the page cache, which
 * would cost more than recording them did, and evict the host's own files. Call it only from a
 * thread that blocks SIGXFSZ. */
TimelineStatus bulk_file_append(int fd, uint64_t offset, const char *bytes, size_t length,
                                const char *name);

/* Advice to others that a file is being written. It ends with the process, and no forked child
 * keeps it up. Claiming gives NULL where the file system cannot; releasing NULL does nothing. */
typedef struct FileClaim FileClaim;
FileClaim *bulk_file_claim(const char *path);
void bulk_file_release(FileClaim *claim);
bool bulk_file_is_claimed(int directory, const char *path); /* as for openat */

#endif
