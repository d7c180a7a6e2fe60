#include "runtime/recording/tally.h"

#include "runtime/base/error.h"
#include "runtime/recording/labels.h"
#include "runtime/recording/process.h"
#include "runtime/recording/streams.h"
#include "runtime/recording/tally_nodes.h"

#include <timeline/profile.h>

enum {
    DEFAULT_PROFILE_PATHS = 1 << 16,
    MAX_PROFILE_PATHS = 1 << 24
};

static Tally *tally_create(size_t paths) {
    size_t buckets = 1;
    while (buckets < paths)
        buckets *= 2;
    size_t size = sizeof(Tally) + (paths + 1) * sizeof(TallyNode) + buckets * sizeof(uint32_t);
    Tally *tally = os_pages_map(size);
    if (tally)
        *tally = (Tally){.size = size,
                         .capacity = (uint32_t)paths + 1,
                         .claimed = 1,
                         .bucket_mask = (uint32_t)buckets - 1,
                         .buckets = (uint32_t *)&tally->nodes[paths + 1]};
    return tally;
}

/* Under registry_mutex. */
static Tally *orphaned_tallies;
static size_t orphan_count, orphans_after_check;

/* Whether a thread has one of its spans open. A suspended one cannot come back now that the
 * isolate is gone, unless it is doing so already, under its lock. */
static bool orphan_is_in_use(const Tally *tally) {
    bool in_use = false;
    hold_begin();
    for (Span *span = NULL; !in_use && (span = slab_next(&span_slab, span));) {
        if (span_isolate(span) != tally->isolate || !span_is_open(span))
            continue;
        in_use = !mutex_try(&span->lock.mutex);
        if (!in_use) {
            Slot slot = span_slot(span);
            in_use = slot_thread(&slot) != 0;
            mutex_release(&span->lock.mutex);
        }
    }
    hold_end();
    return in_use;
}

void tally_free(TimelineIsolate *isolate) {
    Tally *tally = isolate->tally;
    if (!tally)
        return;
    isolate->tally = NULL;
    mutex_acquire(&registry_mutex);
    tally->isolate = timeline_isolate_id(isolate);
    tally->next_orphan = orphaned_tallies;
    orphaned_tallies = tally;
    /* The older ones are looked at again each time their number doubles. */
    bool check_all = ++orphan_count > 2 * orphans_after_check;
    size_t checks = check_all ? orphan_count : 1;
    for (Tally **link = &orphaned_tallies; *link && checks != 0; checks--) {
        tally = *link;
        if (orphan_is_in_use(tally)) {
            link = &tally->next_orphan;
        } else {
            *link = tally->next_orphan;
            os_pages_unmap(tally, tally->size);
            orphan_count--;
        }
    }
    if (check_all)
        orphans_after_check = orphan_count;
    mutex_release(&registry_mutex);
}

TimelineStatus timeline_profile_start(TimelineIsolate *isolate, size_t max_paths) {
    if (!isolate_is_one(isolate))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "a profile is started for one isolate");
    if (max_paths > MAX_PROFILE_PATHS)
        return timeline_fail(TIMELINE_ERROR_LIMIT, "a profile of %zu paths is past the limit of %d",
                             max_paths, MAX_PROFILE_PATHS);
    mutex_acquire(&registry_mutex);
    Tally *tally = isolate->tally;
    if (!tally)
        tally = tally_create(max_paths != 0 ? max_paths : DEFAULT_PROFILE_PATHS);
    STORE_RELEASE(isolate->tally, tally); /* pairs with tally_of */
    for (size_t i = 0; i < TIMELINE_MAX_STREAMS; i++)
        stream_set_feature(&isolate->streams[i], FEATURE_TALLY, tally != NULL);
    mutex_release(&registry_mutex);
    return tally ? TIMELINE_OK : error_out_of_memory();
}

void tally_reset(TimelineIsolate *isolate) {
    Tally *tally = tally_of(isolate);
    if (!tally)
        return;
    /* Relaxed: each thread zeroes its own nodes when it next sees this. */
    ADD_RELAXED(tally->epoch, 1);
    STORE_RELAXED(tally->nodes[0].count, 0);
    STORE_RELAXED(tally->nodes[0].total_ns, 0);
    STORE_RELAXED(tally->nodes[0].self_ns, 0);
    STORE_RELAXED(tally->nodes[0].max_ns, 0);
}

void timeline_profile_reset(TimelineIsolate *isolate) {
    if (isolate_is_one(isolate))
        tally_reset(isolate);
    if (isolate != TIMELINE_ALL_ISOLATES)
        return;
    mutex_acquire(&registry_mutex);
    for (isolate = isolates_oldest(); isolate; isolate = isolate->newer)
        tally_reset(isolate);
    mutex_release(&registry_mutex);
}

static TallyRow tally_row(const Tally *tally, const TallyNode *node) {
    /* Acquire: pairs with tally_count. */
    if (node != tally->nodes && LOAD_ACQUIRE(node->epoch) != LOAD_RELAXED(tally->epoch))
        return (TallyRow){0};
    return (TallyRow){.count = LOAD_RELAXED(node->count),
                      .total_ns = LOAD_RELAXED(node->total_ns),
                      .self_ns = LOAD_RELAXED(node->self_ns),
                      .max_ns = LOAD_RELAXED(node->max_ns)};
}

/* A row for every node, so that a node's index gives its row. */
static bool tally_append_rows(const Tally *tally, TallyRows *rows) {
    uint32_t claimed = LOAD_RELAXED(tally->claimed);
    size_t count = LESSER(claimed, tally->capacity);
    if (!ARRAY_RESERVE(*rows, count))
        return false;
    TallyRow *first = rows->items + rows->count;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = LOAD_ACQUIRE(tally->nodes[i].key); /* pairs with tally_add_node */
        uint32_t above = (uint32_t)(key >> 32);
        first[i] = i == 0 || key != 0 ? tally_row(tally, &tally->nodes[i]) : (TallyRow){0};
        first[i].label = label_find((TimelineLabel)(key >> 8 & SLOT_MAX_LABEL));
        if (!first[i].label)
            continue;
        first[i].stream = label_find(stored_process->streams[key & 0xff]);
        first[i].parent = above & TALLY_THREAD_ROOT ? 0 : (uint32_t)rows->count + above + 1;
    }
    rows->count += count;
    return true;
}

TimelineStatus tally_read(TimelineIsolate *isolate, TallyRows *rows) {
    if (isolate_is_one(isolate) && !tally_of(isolate))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the isolate %s keeps no profile",
                             timeline_isolate_name(isolate));
    BorrowedIsolates borrowed = {0};
    TimelineStatus status = isolates_borrow(isolate, &borrowed);
    for (size_t i = 0; i < borrowed.count && status == TIMELINE_OK; i++) {
        const Tally *tally = tally_of(borrowed.items[i]);
        if (tally && !tally_append_rows(tally, rows))
            status = TIMELINE_ERROR_MEMORY;
    }
    isolates_give_back(&borrowed);
    return status;
}
