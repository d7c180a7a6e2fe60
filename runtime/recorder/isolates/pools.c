/* Pools of allocations: their live bytes, and the sizes that frees do not know. */
#include "runtime/base/error.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/sampling/heap_samples.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/record.h"

#include <stdio.h>
#include <timeline/memory.h>

enum {
    MAX_REMEMBERED = 1 << 26,
    /* An address lies within so many entries of where it hashes to. With a table at most half full,
     * no room there is too unlikely to meet. A search needs no tombstones, and so no lock. */
    POOL_WINDOW = 128,
    POOL_TABLES = 21 /* each has twice the entries of the one before, up to 2 * MAX_REMEMBERED */
};

static const char inexact_suffix[] = POOL_INEXACT_SUFFIX;

/* Claimed by swapping the address in. The host's own ordering of an allocation before its free
 * orders the size, so all of it is relaxed. */
typedef struct Remembered {
    uintptr_t address;
    size_t size;
} Remembered;

struct TimelinePool {
    TimelineStream *stream;
    TimelineSite site, inexact_site;
    HeapSampler sampler;
    bool sampler_is_taken;

    /* Entries never move, so a pool that runs out of room adds a table, and fills that. */
    Remembered *tables[POOL_TABLES];
    size_t table_count, first_entries;

    /* Relaxed: the host orders an allocation before its free, and the rest are only reported. */
    Word live_bytes;
    bool has_forgotten; /* an allocation is in no table */
    bool inexact;       /* and a free has lacked a size */
    char inexact_name[];
};

/* Any thread may add table `index` once the one before is there. False if there is no room. */
static COLD bool pool_add_table(TimelinePool *pool, size_t index) {
    size_t entries = pool->first_entries << index;
    if (entries > (size_t)2 * MAX_REMEMBERED)
        return false;
    /* A signal handler must not wait for a lock that its own thread holds. */
    Remembered *table = this_thread.holds == 0 ? region_take(entries * sizeof *table) : NULL;
    Remembered *none = NULL;
    if (!table)
        return false;
    /* These two pair with pool_table_count. */
    if (!SWAP_IF_ACQ_REL(pool->tables[index], none, table))
        region_give(table);
    SWAP_IF_ACQ_REL(pool->table_count, index, index + 1);
    return true;
}

static size_t pool_table_count(const TimelinePool *pool) {
    return LOAD_ACQUIRE(pool->table_count); /* pairs with pool_add_table */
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
    size_t length = strlen(name);
    TimelinePool *pool = heap_allocate(sizeof *pool + length + sizeof inexact_suffix);
    if (!pool)
        return NULL;
    TimelineSite site = {.key_count = 2, .key_names = "address\0size", .source.name = name};
    *pool = (TimelinePool){
        .stream = stream, .site = site, .inexact_site = site, .first_entries = POOL_WINDOW};
    (void)snprintf(pool->inexact_name, length + sizeof inexact_suffix, "%s%s", name,
                   inexact_suffix);
    pool->inexact_site.source.name = pool->inexact_name;
    while (pool->first_entries < remembered * 2)
        pool->first_entries *= 2;
    if (site_intern(&pool->site) != 0 && (remembered == 0 || pool_add_table(pool, 0))) {
        pool->site.source.name = NULL;
        heap_sampler_start(&pool->sampler, stream_owner(stream), site_label(&pool->site));
        return pool;
    }
    timeline_pool_destroy(pool);
    error_out_of_memory();
    return NULL;
}

void timeline_pool_destroy(TimelinePool *pool) {
    if (!pool)
        return;
    heap_sampler_stop(&pool->sampler);
    for (size_t i = 0; i < pool->table_count; i++)
        region_give(pool->tables[i]);
    heap_free(pool);
}

TimelineSampler *timeline_pool_take_sampler(TimelinePool *pool) {
    if (!pool)
        return NULL;
    pool->sampler_is_taken = true;
    return &pool->sampler.taken;
}

/* The entry in the address's window that holds `found`; one that is free is claimed for it. */
static Remembered *pool_search(TimelinePool *pool, size_t index, uintptr_t address,
                               uintptr_t found) {
    Remembered *table = LOAD_RELAXED(pool->tables[index]); /* after pool_table_count */
    size_t mask = (pool->first_entries << index) - 1;
    size_t home = (size_t)(address * 0x9e3779b97f4a7c15U >> 32);
    for (size_t i = 0; i < POOL_WINDOW; i++) {
        Remembered *entry = &table[(home + i) & mask];
        uintptr_t expected = found;
        if (LOAD_RELAXED(entry->address) == found &&
            (found == address || SWAP_IF_ACQ_REL(entry->address, expected, address)))
            return entry;
    }
    return NULL;
}

static Remembered *pool_claim(TimelinePool *pool, uintptr_t address) {
    for (size_t count; (count = pool_table_count(pool)) != 0;) {
        Remembered *entry = pool_search(pool, count - 1, address, 0);
        if (entry || !pool_add_table(pool, count))
            return entry;
    }
    return NULL;
}

static Remembered *pool_find(TimelinePool *pool, uintptr_t address) {
    Remembered *entry = NULL;
    for (size_t index = pool_table_count(pool); !entry && index-- > 0;)
        entry = pool_search(pool, index, address, address);
    return entry;
}

static void pool_record(TimelinePool *pool, TimelineKind kind, uintptr_t address, size_t size) {
    uint64_t change = kind == TIMELINE_KIND_ALLOCATE ? size : 0 - (uint64_t)size;
    uint64_t live = ADD_RELAXED(pool->live_bytes, change) + change;
    if (stream_is_on(pool->stream))
        record_pool_event(pool->stream,
                          LOAD_RELAXED(pool->inexact) ? &pool->inexact_site : &pool->site, kind,
                          live, address, size);
}

void timeline_pool_allocate(TimelinePool *pool, const void *address, size_t size) {
    if (!pool || !address)
        return;
    Remembered *entry = pool_claim(pool, (uintptr_t)address);
    if (entry)
        STORE_RELAXED(entry->size, size);
    else if (!LOAD_RELAXED(pool->has_forgotten))
        STORE_RELAXED(pool->has_forgotten, true);
    if (!pool->sampler_is_taken)
        heap_sampler_allocate(&pool->sampler, address, size);
    pool_record(pool, TIMELINE_KIND_ALLOCATE, (uintptr_t)address, size);
}

void timeline_pool_free(TimelinePool *pool, const void *address, size_t size) {
    if (!pool || !address)
        return;
    if (!pool->sampler_is_taken)
        heap_sampler_free(&pool->sampler, address);
    Remembered *entry = pool_find(pool, (uintptr_t)address);
    if (entry) {
        size = size == TIMELINE_UNKNOWN_SIZE ? LOAD_RELAXED(entry->size) : size;
        STORE_RELEASE(entry->address, 0); /* pairs with the swap in pool_search */
    }
    bool is_forgotten = size == TIMELINE_UNKNOWN_SIZE && LOAD_RELAXED(pool->has_forgotten);
    if (is_forgotten)
        STORE_RELAXED(pool->inexact, true);
    if (size != TIMELINE_UNKNOWN_SIZE || is_forgotten)
        pool_record(pool, TIMELINE_KIND_FREE, (uintptr_t)address, is_forgotten ? 0 : size);
    else if (stream_is_on(pool->stream)) /* the pool was never told of that allocation */
        isolate_count_drop(pool->stream->isolate_, pool->stream->index_);
}

int64_t timeline_pool_live_bytes(const TimelinePool *pool) {
    return pool ? (int64_t)LOAD_RELAXED(pool->live_bytes) : 0;
}
