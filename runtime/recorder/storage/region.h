/* Regions: all the memory that recording uses. Each is mapped pages, which are private until there
 * is a crash file and part of it from then on (crash_layout.h), at the same address. */
#ifndef TIMELINE_RUNTIME_RECORDER_STORAGE_REGION_H
#define TIMELINE_RUNTIME_RECORDER_STORAGE_REGION_H

#include "runtime/recorder/storage/lock.h"
#include "runtime/trace/crash_layout.h"

/* For what no reader of a crash file needs. It stays private. */
#define REGION_PRIVATE ((RegionType)(REGION_SPILLS + 1))

/* Guards the list of regions, and every slab. */
extern Lock storage_lock;

/* Returns zeroed room for `size` bytes of items, or NULL. The caller holds storage_lock. */
void *region_map(RegionType type, size_t stride, size_t size);

/* Rings come and go. A new one is empty, and has no isolate yet. */
StoredRing *region_map_ring(size_t capacity);
void region_unmap_ring(StoredRing *ring);
size_t region_ring_bytes(size_t capacity);

/* Reserves a ring's disk ahead of mapping it, with no lock held. False if there is no crash file,
 * or no room. */
bool region_reserve_ring(size_t capacity);

/* Moves every region into this empty file, and takes the descriptor if that could begin. Nothing
 * may write to a region meanwhile. Returns an errno value, or 0. */
int regions_move_to_file(int fd);

/* Around a fork, under storage_lock. The child is left with private copies, and no rings. */
void regions_before_fork(void);
void regions_after_fork(bool child);

#endif
