#include "runtime/recorder/storage/region.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/platform/os.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Lies in RegionHeader.private_to_process. */
typedef struct RegionLinks {
    RegionHeader *next, *previous;
    bool in_file;
} __attribute__((may_alias)) RegionLinks;

Lock storage_lock;

static RegionHeader *regions_in_use, *regions_to_reuse;
static int crash_fd = -1;
static uint64_t crash_file_size, crash_disk_reserved;
static uint64_t disk_full_until; /* asking again can be slow */
static StoredProcess *process_region;

/* What a forked child must put in place of a region that it shares with its parent. */
typedef struct Shadow {
    RegionHeader *region, *copy;
    size_t size;
    bool ring;
} Shadow;

static Shadow *shadows;
static size_t shadow_count;

static RegionLinks *links_of(RegionHeader *region) {
    return (RegionLinks *)region->private_to_process;
}

static void region_link(RegionHeader **list, RegionHeader *region) {
    links_of(region)->previous = NULL;
    links_of(region)->next = *list;
    if (*list)
        links_of(*list)->previous = region;
    *list = region;
}

static void region_unlink(RegionHeader **list, RegionHeader *region) {
    RegionLinks *links = links_of(region);
    *(links->previous ? &links_of(links->previous)->next : list) = links->next;
    if (links->next)
        links_of(links->next)->previous = links->previous;
}

static bool reserve_in_crash_file(size_t size) {
    enum {
        RETRY_NS = 100000000,
        QUICK_BYTES = 1 << 20
    };
    if (crash_file_size + size <= crash_disk_reserved)
        return true;
    if (size > QUICK_BYTES && os_monotonic_ns() < disk_full_until)
        return false;
    bool reserved = os_reserve_disk(crash_fd, crash_file_size, size) == 0;
    disk_full_until = reserved ? 0 : os_monotonic_ns() + RETRY_NS;
    return reserved;
}

void *region_map(RegionType type, size_t stride, size_t size) {
    size = os_page_round(sizeof(RegionHeader) + size);
    bool in_file = crash_fd >= 0 && type != REGION_PRIVATE;
    if (in_file && !reserve_in_crash_file(size))
        return NULL;
    RegionHeader *region =
        in_file ? os_pages_map_file(NULL, size, crash_fd, crash_file_size) : os_pages_map(size);
    if (!region)
        return NULL;
    crash_file_size += in_file ? size : 0;
    region->version = CRASH_VERSION;
    region->type = type;
    region->size = size;
    region->stride = (uint32_t)stride;
    FENCE_COMPILER();
    memcpy(region->magic, CRASH_MAGIC, sizeof region->magic);
    links_of(region)->in_file = in_file;
    if (type != REGION_PRIVATE)
        region_link(&regions_in_use, region);
    if (type == REGION_PROCESS)
        process_region = (StoredProcess *)(region + 1);
    if (in_file)
        process_region->file_size = crash_file_size;
    return region + 1;
}

static size_t ring_size_for(size_t capacity) {
    return sizeof(StoredRing) + capacity * sizeof(Slot);
}

size_t region_ring_bytes(size_t capacity) {
    return os_page_round(sizeof(RegionHeader) + ring_size_for(capacity));
}

/* A file cannot shrink in the middle, so its rings are used again. */
static StoredRing *reuse_ring(size_t capacity) {
    size_t size = region_ring_bytes(capacity);
    for (RegionHeader *region = regions_to_reuse; region; region = links_of(region)->next) {
        if (region->size >= size && region->size / 2 < size) {
            region_unlink(&regions_to_reuse, region);
            region_link(&regions_in_use, region);
            memset(region + 1, 0, sizeof(StoredRing));
            FENCE_COMPILER();
            region->type = REGION_RING;
            return (StoredRing *)(region + 1);
        }
    }
    return NULL;
}

bool region_reserve_ring(size_t capacity) {
    enum {
        SLACK_BYTES = 1 << 20
    }; /* for what other threads add meanwhile */
    lock_acquire(&storage_lock);
    int fd = crash_fd;
    uint64_t from = crash_file_size;
    lock_release(&storage_lock);
    size_t size = region_ring_bytes(capacity) + SLACK_BYTES;
    if (fd < 0 || os_reserve_disk(fd, from, size) != 0)
        return false;
    lock_acquire(&storage_lock);
    crash_disk_reserved = GREATER(crash_disk_reserved, from + size);
    lock_release(&storage_lock);
    return true;
}

StoredRing *region_map_ring(size_t capacity) {
    lock_acquire(&storage_lock);
    StoredRing *ring = reuse_ring(capacity);
    if (!ring)
        ring = region_map(REGION_RING, 0, ring_size_for(capacity));
    lock_release(&storage_lock);
    if (ring)
        ring->capacity = capacity;
    return ring;
}

void region_unmap_ring(StoredRing *ring) {
    RegionHeader *region = (RegionHeader *)ring - 1;
    lock_acquire(&storage_lock);
    region_unlink(&regions_in_use, region);
    region->type = REGION_UNUSED;
    bool in_file = links_of(region)->in_file;
    if (in_file)
        region_link(&regions_to_reuse, region);
    lock_release(&storage_lock);
    if (!in_file)
        os_pages_unmap(region, (size_t)region->size);
}

/* A large ring's untouched pages stay so. */
static size_t region_bytes_used(const RegionHeader *region) {
    const StoredRing *ring = (const StoredRing *)(region + 1);
    if (region->type != REGION_RING || ring->reserved >= ring->capacity)
        return (size_t)region->size;
    return sizeof *region + ring_size_for((size_t)ring->reserved);
}

static int region_move_to_file(RegionHeader *region) {
    size_t size = (size_t)region->size;
    RegionHeader *copy = os_pages_map_file(NULL, size, crash_fd, crash_file_size);
    if (!copy)
        return ENOMEM;
    links_of(region)->in_file = true;
    memcpy(copy, region, region_bytes_used(region));
    os_pages_move(copy, size, region);
    crash_file_size += size;
    return 0;
}

int regions_move_to_file(int fd) {
    lock_acquire(&storage_lock);
    size_t total = 0;
    for (RegionHeader *region = regions_in_use; region; region = links_of(region)->next)
        total += (size_t)region->size;
    int code = crash_fd >= 0 ? EBUSY : os_reserve_disk(fd, 0, total);
    if (code == 0)
        crash_fd = fd;
    for (RegionHeader *at = regions_in_use; at && code == 0; at = links_of(at)->next)
        code = region_move_to_file(at);
    if (crash_fd == fd)
        process_region->file_size = crash_file_size;
    else
        close(fd);
    lock_release(&storage_lock);
    return code;
}

static size_t list_shadows(Shadow *list) {
    size_t count = 0;
    for (int reused = 0; reused < 2; reused++) {
        RegionHeader *region = reused ? regions_to_reuse : regions_in_use;
        for (; region; region = links_of(region)->next, count++) {
            if (list)
                list[count] = (Shadow){region, NULL, (size_t)region->size,
                                       reused || region->type == REGION_RING};
        }
    }
    return count;
}

void regions_before_fork(void) {
    shadow_count = list_shadows(NULL);
    shadows = shadow_count != 0 ? os_pages_map(shadow_count * sizeof *shadows) : NULL;
    if (!shadows) {
        shadow_count = 0;
        return;
    }
    list_shadows(shadows);
    /* The parent goes on writing to the file, so the child's copy must be made now. */
    for (Shadow *shadow = shadows; shadow != shadows + shadow_count; shadow++) {
        if (shadow->ring || !links_of(shadow->region)->in_file)
            continue;
        shadow->copy = os_pages_map(shadow->size);
        if (shadow->copy)
            os_copy_in_use(shadow->copy, shadow->region, shadow->size);
    }
}

static void take_shadows_in_child(void) {
    if (crash_fd >= 0)
        close(crash_fd);
    crash_fd = -1;
    crash_file_size = crash_disk_reserved = 0;
    regions_in_use = regions_to_reuse = NULL;
    for (Shadow *shadow = shadows; shadow != shadows + shadow_count; shadow++) {
        if (shadow->ring) {
            os_pages_unmap(shadow->region, shadow->size);
            continue;
        }
        if (shadow->copy)
            os_pages_move(shadow->copy, shadow->size, shadow->region);
        links_of(shadow->region)->in_file = false;
        region_link(&regions_in_use, shadow->region);
    }
}

void regions_after_fork(bool child) {
    if (child)
        take_shadows_in_child();
    for (size_t i = 0; i < shadow_count && !child; i++) {
        if (shadows[i].copy)
            os_pages_unmap(shadows[i].copy, shadows[i].size);
    }
    if (shadows)
        os_pages_unmap(shadows, shadow_count * sizeof *shadows);
}
