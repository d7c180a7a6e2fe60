/* Regions: all the memory that recording uses. They are carved from arenas (arena.h), so the number
 * of mappings does not grow with that of isolates. Once there is a crash file they are part of it
 * (crash_layout.h), unless it has no room. Each call leaves errno as it found it. */
#ifndef TIMELINE_RUNTIME_RECORDER_STORAGE_REGION_H
#define TIMELINE_RUNTIME_RECORDER_STORAGE_REGION_H

#include "runtime/platform/sync.h"
#include "runtime/recorder/storage/lock.h"
#include "runtime/trace/crash_layout.h"

/* For what no reader of a crash file needs. It stays private. */
#define REGION_PRIVATE ((RegionType)INT32_MAX)

/* Guards the arenas, the unused regions and every slab. Regions move into a crash file before the
 * first writer is entered, so a thread that writes to one from outside a writer must hold this
 * lock, or labels_lock or names_lock. */
extern Lock storage_lock;

/* Returns zeroed room for `size` bytes of items, for good; or NULL. The caller holds storage_lock.
 */
void *region_map(RegionType type, size_t stride, size_t size);

/* Zeroed private memory, which is taken only as it is touched; or NULL. */
void *region_take(size_t size);

/* Room for slots, which a forked child does not inherit; or NULL. Only the first `needed` bytes may
 * be used until region_reserve allows more, and only the first 64 are zeroed. */
void *region_take_for_slots(RegionType type, size_t size, size_t needed);

/* Lets the bytes from `from` up to `to` be used. False if the crash file's disk is full. */
bool region_reserve(void *items, size_t from, size_t to);

/* Whether there is a crash file, and this region found no room in it. */
bool region_is_left_out(const void *items);

/* Gives back what was taken. */
void region_give(void *items);

/* Called, under storage_lock, when a region first finds no room in the crash file. May be NULL. */
typedef void (*CrashFileFullFn)(int code);
extern CrashFileFullFn on_crash_file_full;

/* In a forked child, under storage_lock. */
void regions_after_fork(void);

#endif
