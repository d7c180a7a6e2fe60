/* Arenas: the few large mappings that regions are carved from. Each is private memory, or a stretch
 * of the crash file. All of this is called under storage_lock, and may change errno. */
#ifndef TIMELINE_RUNTIME_RECORDER_STORAGE_ARENA_H
#define TIMELINE_RUNTIME_RECORDER_STORAGE_ARENA_H

#include "runtime/platform/mapped_file.h"
#include "runtime/trace/crash_layout.h"

typedef enum ArenaUse {
    ARENA_PRIVATE, /* never in the crash file */
    ARENA_RECORDS, /* moved into it at the same address, and copied for a forked child */
    ARENA_RINGS    /* never moved, and gone in a forked child */
} ArenaUse;

/* Adds an unused region of `size` bytes to an arena. In the crash file, only its first `needed`
 * bytes get their disk. On failure it returns NULL, and errno says why. */
RegionHeader *arena_carve(ArenaUse use, bool in_file, size_t size, size_t needed);

/* Unmaps a region that is so large that it has an arena of private memory to itself. */
bool arena_unmap_if_alone(RegionHeader *region);

/* Lets the process's user find the arenas from outside. If the OS refuses, a later call may do. */
void arenas_show_beacon(void);

/* Writes a header, with the magic last. */
void region_header_write(RegionHeader *region, RegionType type, size_t size);

/* The item on the first page of a crash file. */
static inline StoredFile *stored_file_of(const MappedFile *file) {
    return (StoredFile *)((RegionHeader *)file->first_page + 1);
}

/* As mapped_file_create, and fills in the first page. */
int arena_file_create(MappedFile *file, char *directory, const char *stem, const char *extension);

/* Moves the records into a file that has only its first page, and carves from it from then on.
 * Nothing may write to a region meanwhile. Returns an errno value, or 0. A file that does not take
 * rings is no crash file, and one may follow it. */
int arenas_move_to_file(MappedFile *file, bool takes_rings);

/* Copies the records there, as they are. It needs no lock. */
int arenas_copy_to_file(MappedFile *file);

/* The file that regions of this use are carved from, or NULL. A thread that records may ask with no
 * lock. */
MappedFile *arenas_file(ArenaUse use);

void arenas_before_fork(void);
void arenas_after_fork(bool child);

#endif
