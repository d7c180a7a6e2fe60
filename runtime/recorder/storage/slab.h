/* Slabs hand out items of one type from regions. An item is never unmapped or given another type,
 * so a stale pointer is safe to read, and its generation or id says that it is stale. */
#ifndef TIMELINE_RUNTIME_RECORDER_STORAGE_SLAB_H
#define TIMELINE_RUNTIME_RECORDER_STORAGE_SLAB_H

#include "runtime/recorder/storage/region.h"

/* A member of each item. */
typedef struct SlabLinks {
    struct SlabLinks *next_free, *made_before;
} SlabLinks;

typedef struct SlabCounts {
    size_t made, in_use;
} SlabCounts;

typedef struct Slab {
    RegionType type;
    size_t item_size, links_offset, items_per_region;
    char *fresh, *fresh_end;
    SlabLinks *free, *newest;
    SlabCounts counts;
} Slab;

#define SLAB_OF(Type, region_type, per_region)                                                     \
    {                                                                                              \
        region_type, sizeof(Type), offsetof(Type, links), per_region, NULL, NULL, NULL, NULL, {    \
            0, 0                                                                                   \
        }                                                                                          \
    }

/* An item as it was given back, or a zeroed one; NULL if there is no memory. */
void *slab_take(Slab *slab);
void slab_give(Slab *slab, void *item);

/* The same for several, under one hold of the lock. Returns how many it took. */
size_t slab_take_many(Slab *slab, void **items, size_t count);
void slab_give_many(Slab *slab, void *const *items, size_t count);

/* Walks every item that was ever made, free ones too, with no lock. Start from NULL. */
void *slab_next(const Slab *slab, void *item);

SlabCounts slab_counts(const Slab *slab);

#endif
