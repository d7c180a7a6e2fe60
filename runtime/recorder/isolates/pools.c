/* Pools of allocations: their live bytes, and the sizes that frees do not know. */
#include "runtime/base/error.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/record.h"

#include <timeline/memory.h>

enum {
    MAX_REMEMBERED = 1 << 26,
    /* An address lies within so many entries of where it hashes to. With the table at most half
     * full, no room there is too unlikely to meet. A search needs no tombstones, and so no lock. */
    POOL_WINDOW = 128
};

/* Claimed by swapping the address in. The host's own ordering of an allocation before its free
 * orders the size, so all of it is relaxed. */
typedef struct Remembered {
    uintptr_t address;
    size_t size;
} Remembered;

struct TimelinePool {
    TimelineStream *stream;
    TimelineSite site;
    Remembered *table;
    size_t table_mask;
    Word live_bytes; /* relaxed: a count */
};

static size_t pool_table_size(const TimelinePool *pool) {
    return (pool->table_mask + 1) * sizeof(Remembered);
}

TimelinePool *timeline_pool_create(TimelineStream *stream, const char *name, size_t remembered) {
    if (!stream_isolate(stream) || !name) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "a pool needs a name, and an isolate's stream");
        return NULL;
    }
    if (remembered > MAX_REMEMBERED) {
        timeline_fail(TIMELINE_ERROR_LIMIT, "a pool remembers at most %d allocations, not %zu",
                      MAX_REMEMBERED, remembered);
        return NULL;
    }
    TimelinePool *pool = heap_allocate(sizeof *pool);
    if (!pool)
        return NULL;
    *pool =
        (TimelinePool){.stream = stream,
                       .site = {.key_count = 2, .key_names = "address\0size", .source.name = name},
                       .table_mask = POOL_WINDOW - 1};
    while (pool->table_mask < remembered * 2 - 1 && remembered != 0)
        pool->table_mask = pool->table_mask * 2 + 1;
    pool->table = remembered != 0 ? os_pages_map(pool_table_size(pool)) : NULL;
    if (site_intern(&pool->site) != 0 && (pool->table || remembered == 0)) {
        pool->site.source.name = NULL;
        return pool;
    }
    timeline_pool_destroy(pool);
    error_out_of_memory();
    return NULL;
}

void timeline_pool_destroy(TimelinePool *pool) {
    if (pool && pool->table)
        os_pages_unmap(pool->table, pool_table_size(pool));
    heap_free(pool);
}

/* The entry in the address's window that holds `found`; one that is free is claimed for it. */
static Remembered *pool_search(TimelinePool *pool, uintptr_t address, uintptr_t found) {
    size_t home = (size_t)(address * 0x9e3779b97f4a7c15U >> 32);
    for (size_t i = 0; i < POOL_WINDOW && pool->table; i++) {
        Remembered *entry = &pool->table[(home + i) & pool->table_mask];
        uintptr_t expected = found;
        if (LOAD_RELAXED(entry->address) == found &&
            (found == address || SWAP_IF_ACQ_REL(entry->address, expected, address)))
            return entry;
    }
    return NULL;
}

static void pool_record(TimelinePool *pool, TimelineKind kind, uintptr_t address, size_t size) {
    uint64_t change = kind == TIMELINE_KIND_ALLOCATE ? size : 0 - (uint64_t)size;
    uint64_t live = ADD_RELAXED(pool->live_bytes, change) + change;
    if (stream_is_on(pool->stream))
        timeline_site_point_with(
            pool->stream, &pool->site, kind, live,
            (const TimelineValue[]){timeline_address(address), timeline_uint(size)}, 2);
}

void timeline_pool_allocate(TimelinePool *pool, const void *address, size_t size) {
    if (!pool || !address)
        return;
    Remembered *entry = pool_search(pool, (uintptr_t)address, 0);
    if (entry)
        STORE_RELAXED(entry->size, size);
    pool_record(pool, TIMELINE_KIND_ALLOCATE, (uintptr_t)address, size);
}

void timeline_pool_free(TimelinePool *pool, const void *address, size_t size) {
    if (!pool || !address)
        return;
    Remembered *entry = pool_search(pool, (uintptr_t)address, (uintptr_t)address);
    if (entry) {
        size = size == TIMELINE_UNKNOWN_SIZE ? LOAD_RELAXED(entry->size) : size;
        STORE_RELEASE(entry->address, 0); /* pairs with the swap in pool_search */
    }
    if (size != TIMELINE_UNKNOWN_SIZE)
        pool_record(pool, TIMELINE_KIND_FREE, (uintptr_t)address, size);
    else if (stream_is_on(pool->stream))
        isolate_count_drop(pool->stream->isolate_, pool->stream->index_);
}

int64_t timeline_pool_live_bytes(const TimelinePool *pool) {
    return pool ? (int64_t)LOAD_RELAXED(pool->live_bytes) : 0;
}
