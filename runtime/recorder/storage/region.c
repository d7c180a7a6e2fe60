#include "runtime/recorder/storage/region.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/storage/arena.h"

#include <errno.h>
#include <string.h>

enum {
    SMALLEST_REGION = 1024,
    SIZES_PER_DOUBLING = 4,
    SIZE_CLASSES = 32 * SIZES_PER_DOUBLING,
    ZEROED_FOR_SLOTS = 64,
    SMALL_RING_BYTES = 16 << 10,
    MOST_KEPT_BYTES = 4 << 20
};

/* Lies in RegionHeader.private_to_process. */
typedef struct RegionState {
    RegionHeader *next_unused;
    ArenaUse use;
    bool in_file, left_out;
    bool is_kept; /* it is unused, and counts in kept_bytes */
    uint8_t size_class;
} __attribute__((may_alias)) RegionState;

Lock storage_lock;
CrashFileFullFn on_crash_file_full;

/* Regions that were given back, by their arena's use, whether that is in the file, and size. */
static RegionHeader *unused_regions[ARENA_RINGS + 1][2][SIZE_CLASSES];

/* Unused rings that still have their pages, so that isolates which come and go cost little. */
static size_t kept_bytes;

static RegionState *state_of(const RegionHeader *region) {
    return (RegionState *)region->private_to_process;
}

static bool region_is_in_file(const RegionHeader *region) {
    return !IS_MINIMAL && state_of(region)->in_file;
}

static RegionHeader *header_of(const void *items) {
    return (RegionHeader *)items - 1;
}

/* Rounds a size up to its class's, which it returns. */
static uint8_t round_to_class(size_t *size) {
    uint8_t size_class = 0;
    size_t rounded = SMALLEST_REGION;
    for (size_t step = rounded / SIZES_PER_DOUBLING; rounded < *size;) {
        rounded += step;
        step *= ++size_class % SIZES_PER_DOUBLING == 0 ? 2 : 1;
    }
    *size = rounded;
    return size_class;
}

static RegionHeader *region_find(ArenaUse use, bool in_file, size_t size, size_t needed) {
    uint8_t size_class = round_to_class(&size);
    RegionHeader **unused = &unused_regions[use][in_file][size_class], *region = *unused;
    if (!region)
        region = arena_carve(use, in_file, size, needed);
    else if (!IS_MINIMAL && in_file && (errno = mapped_file_reserve(region, needed)) != 0)
        region = NULL;
    else
        *unused = state_of(region)->next_unused;
    if (!region)
        return NULL;
    kept_bytes -= state_of(region)->is_kept ? size : 0;
    *state_of(region) = (RegionState){.use = use, .in_file = in_file, .size_class = size_class};
    return region;
}

static void note_crash_file_full(MappedFile *file, int code) {
    StoredFile *stored = stored_file_of(file);
    bool first = !stored->incomplete;
    stored->incomplete = true;
    mapped_file_rearm(file);
    if (first && on_crash_file_full)
        on_crash_file_full(code);
}

/* Both sizes are of the items. Those of a region for records are all needed, as readers scan it. */
static RegionHeader *region_find_anywhere(ArenaUse use, size_t size, size_t needed) {
    int saved = errno;
    size += sizeof(RegionHeader);
    if (use == ARENA_RECORDS)
        round_to_class(&size);
    needed = use == ARENA_RECORDS ? size : needed + sizeof(RegionHeader);
    MappedFile *file = arenas_file(use);
    RegionHeader *region = file ? region_find(use, true, size, needed) : NULL;
    if (file && !region)
        note_crash_file_full(file, errno);
    if (!region && (region = region_find(use, false, size, needed)))
        state_of(region)->left_out = file != NULL;
    errno = saved;
    return region;
}

void *region_map(RegionType type, size_t stride, size_t size) {
    RegionHeader *region =
        region_find_anywhere(type == REGION_PRIVATE ? ARENA_PRIVATE : ARENA_RECORDS, size, size);
    if (!region)
        return NULL;
    region->stride = (uint32_t)stride;
    FENCE_COMPILER();
    region->type = type;
    return region + 1;
}

void *region_take(size_t size) {
    lock_acquire(&storage_lock);
    void *items = region_map(REGION_PRIVATE, 0, size);
    lock_release(&storage_lock);
    return items;
}

void *region_take_for_slots(RegionType type, size_t size, size_t needed) {
    lock_acquire(&storage_lock);
    RegionHeader *region = region_find_anywhere(ARENA_RINGS, size, needed);
    lock_release(&storage_lock);
    if (!region)
        return NULL;
    memset(region + 1, 0, ZEROED_FOR_SLOTS);
    FENCE_COMPILER();
    region->type = type;
    return region + 1;
}

bool region_reserve(void *items, size_t from, size_t to) {
    int saved = errno;
    bool reserved = !region_is_in_file(header_of(items)) ||
                    mapped_file_reserve((char *)items + from, to - from) == 0;
    errno = saved;
    return reserved;
}

bool region_is_left_out(const void *items) {
    return state_of(header_of(items))->left_out;
}

/* Gives the OS the whole pages among a region's items, and zeroes a private region. */
static void region_empty(RegionHeader *region) {
    char *start = (char *)(region + 1), *end = (char *)region + region->size;
    char *pages = LESSER((char *)os_page_round((uintptr_t)start), end);
    size_t page = os_page_round(1), size = (size_t)(end - pages) / page * page;
    if (size != 0 && region_is_in_file(region))
        mapped_file_discard(pages, size);
    else if (size != 0 && !os_pages_discard(pages, size))
        size = 0;
    if (state_of(region)->use == ARENA_PRIVATE) {
        memset(start, 0, (size_t)(pages - start));
        memset(pages + size, 0, (size_t)(end - pages) - size);
    }
}

/* A recording thread gives small rings back as its ring grows, and must not wait for a disk. */
static bool region_keeps_pages(RegionHeader *region) {
    RegionState *state = state_of(region);
    if (state->use != ARENA_RINGS || region->size <= SMALL_RING_BYTES)
        return state->use == ARENA_RINGS;
    lock_acquire(&storage_lock);
    state->is_kept = kept_bytes + region->size <= MOST_KEPT_BYTES;
    kept_bytes += state->is_kept ? (size_t)region->size : 0;
    lock_release(&storage_lock);
    return state->is_kept;
}

void region_give(void *items) {
    int saved = errno;
    RegionHeader *region = header_of(items);
    RegionState *state = state_of(region);
    region->type = REGION_UNUSED;
    FENCE_COMPILER();
    if (!region_keeps_pages(region))
        region_empty(region);
    lock_acquire(&storage_lock);
    if (!arena_unmap_if_alone(region)) {
        RegionHeader **unused = &unused_regions[state->use][state->in_file][state->size_class];
        state->next_unused = *unused;
        *unused = region;
    }
    lock_release(&storage_lock);
    errno = saved;
}

void regions_after_fork(void) {
    memset(unused_regions[ARENA_RINGS], 0, sizeof unused_regions[ARENA_RINGS]);
    kept_bytes = 0;
}
