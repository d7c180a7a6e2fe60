#include "runtime/recorder/profile/live_profile.h"

#include "runtime/base/error.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/profile/nodes.h"
#include "runtime/recorder/storage/labels.h"

#include <timeline/profile.h>

enum {
    DEFAULT_PROFILE_PATHS = 1 << 16,
    MAX_PROFILE_PATHS = 1 << 24
};

static LiveProfile *live_profile_create(size_t paths) {
    size_t buckets = 1;
    while (buckets < paths)
        buckets *= 2;
    size_t size = sizeof(LiveProfile) + (paths + 1) * sizeof(LiveNode) + buckets * sizeof(uint32_t);
    LiveProfile *profile = region_take(size);
    if (profile)
        *profile = (LiveProfile){.capacity = (uint32_t)paths + 1,
                                 .claimed = 1,
                                 .bucket_mask = (uint32_t)buckets - 1,
                                 .buckets = (uint32_t *)&profile->nodes[paths + 1]};
    return profile;
}

/* Under registry_mutex. */
static LiveProfile *orphaned_profiles;
static size_t orphan_count, orphans_after_check;

/* Whether a thread has one of its spans open. A suspended one cannot come back now that the
 * isolate is gone, unless it is doing so already, under its lock. */
static bool orphan_is_in_use(const LiveProfile *profile) {
    /* While a crash file is due, a thread with no writer must not lock records. */
    bool in_use = crash_file_is_due();
    hold_begin();
    for (Span *span = NULL; !in_use && (span = slab_next(&span_slab, span));) {
        if (span_isolate(span) != profile->isolate || !span_is_open(span))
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

void live_profile_free(TimelineIsolate *isolate) {
    LiveProfile *profile = isolate->profile;
    if (!profile)
        return;
    isolate->profile = NULL;
    mutex_acquire(&registry_mutex);
    profile->isolate = timeline_isolate_id(isolate);
    profile->next_orphan = orphaned_profiles;
    orphaned_profiles = profile;
    /* The older ones are looked at again each time their number doubles. */
    bool check_all = ++orphan_count > 2 * orphans_after_check;
    size_t checks = check_all ? orphan_count : 1;
    for (LiveProfile **link = &orphaned_profiles; *link && checks != 0; checks--) {
        profile = *link;
        if (orphan_is_in_use(profile)) {
            link = &profile->next_orphan;
        } else {
            *link = profile->next_orphan;
            if (profile->named_lanes)
                region_give(profile->named_lanes);
            region_give(profile);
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
    LiveProfile *profile = isolate->profile;
    if (!profile)
        profile = live_profile_create(max_paths != 0 ? max_paths : DEFAULT_PROFILE_PATHS);
    STORE_RELEASE(isolate->profile, profile); /* pairs with live_profile_of */
    for (size_t i = 0; i < TIMELINE_MAX_STREAMS; i++)
        stream_set_feature(&isolate->streams[i], FEATURE_PROFILE, profile != NULL);
    mutex_release(&registry_mutex);
    return profile ? TIMELINE_OK : error_out_of_memory();
}

void live_profile_reset(TimelineIsolate *isolate) {
    LiveProfile *profile = live_profile_of(isolate);
    if (!profile)
        return;
    /* Relaxed: each thread zeroes its own nodes when it next sees this. */
    ADD_RELAXED(profile->epoch, 1);
    STORE_RELAXED(profile->nodes[OVERFLOW_NODE].count, 0);

    STORE_RELAXED(profile->nodes[OVERFLOW_NODE].self_ns, 0);
    STORE_RELAXED(profile->nodes[OVERFLOW_NODE].max_ns, 0);
}

void timeline_profile_reset(TimelineIsolate *isolate) {
    if (isolate_is_one(isolate))
        live_profile_reset(isolate);
    if (isolate != TIMELINE_ALL_ISOLATES)
        return;
    mutex_acquire(&registry_mutex);
    for (isolate = isolates_oldest(); isolate; isolate = isolate->newer)
        live_profile_reset(isolate);
    mutex_release(&registry_mutex);
}

static LiveRow live_profile_row(const LiveProfile *profile, const LiveNode *node) {
    /* Acquire: pairs with node_count. */
    if (node != profile->nodes && LOAD_ACQUIRE(node->epoch) != LOAD_RELAXED(profile->epoch))
        return (LiveRow){0};
    return (LiveRow){.count = LOAD_RELAXED(node->count),
                     .total_ns = LOAD_RELAXED(node->total_ns),
                     .self_ns = LOAD_RELAXED(node->self_ns),
                     .max_ns = LOAD_RELAXED(node->max_ns)};
}

/* A row for every node, so that a node's index gives its row. */
static bool live_profile_append_rows(const LiveProfile *profile, LiveRows *rows) {
    uint32_t claimed = LOAD_RELAXED(profile->claimed);
    size_t count = LESSER(claimed, profile->capacity);
    if (!ARRAY_RESERVE(*rows, count))
        return false;
    LiveRow *first = rows->items + rows->count;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = LOAD_ACQUIRE(profile->nodes[i].key); /* pairs with node_add */
        uint32_t above = (uint32_t)(key >> 32);
        first[i] =
            i == 0 || key != 0 ? live_profile_row(profile, &profile->nodes[i]) : (LiveRow){0};
        first[i].label = label_find((TimelineLabel)(key >> 8 & SLOT_MAX_LABEL));
        if (!first[i].label)
            continue;
        first[i].stream = label_find(stored_process->streams[key & 0xff]);
        first[i].parent = above & LIVE_PROFILE_THREAD_ROOT ? 0 : (uint32_t)rows->count + above + 1;
    }
    rows->count += count;
    return true;
}

/* Where the rows of one isolate start. */
typedef struct RowsOfIsolate {
    uint32_t id;
    size_t first, count;
} RowsOfIsolate;

typedef ARRAY_OF(RowsOfIsolate) RowsOfIsolates;

/* A span that is still running adds its time so far. The nodes were read first, so one that ends
 * meanwhile is missed this once, and is never there twice. */
static void live_profile_add_open_span(const Span *span, const RowsOfIsolates *isolates,
                                       LiveRow *rows, uint64_t now) {
    uint64_t generation = span_generation(span);
    Slot slot = span_slot(span);
    /* Relaxed: pairs with span_set_node, and the generation says whether they belong together. */
    bool is_in_profile = LOAD_RELAXED(span->is_in_profile);
    uint32_t node = LOAD_RELAXED(span->node);
    uint64_t child_ns = LOAD_RELAXED(span->child_ns);
    FENCE_ACQUIRE(); /* pairs with span_retire */
    const RowsOfIsolate *isolate = FIND_BY_ID(*isolates, slot_isolate(&slot));
    if (!is_in_profile || !generation_is_open(generation) || span_generation(span) != generation ||
        slot_thread(&slot) == 0 || !isolate || node >= isolate->count || slot.start >= now)
        return;
    LiveRow *row = &rows[isolate->first + node];
    row->total_ns += now - slot.start;
    row->self_ns += now - slot.start - child_ns;
    if (row->parent != 0)
        rows[row->parent - 1].self_ns -= now - slot.start;
}

static void live_profile_settle_rows(RowsOfIsolates *isolates, LiveRows *rows, uint64_t now) {
    SORT_BY_ID(*isolates);
    for (Span *span = NULL; (span = slab_next(&span_slab, span));)
        live_profile_add_open_span(span, isolates, rows->items, now);
    /* A reset can fall between what a thread takes back and what it had added. */
    for (LiveRow *row = rows->items; row != rows->items + rows->count; row++) {
        row->count = (uint64_t)GREATER((int64_t)row->count, 0);
        row->self_ns = (uint64_t)GREATER((int64_t)row->self_ns, 0);
        row->total_ns = row->label ? (uint64_t)GREATER((int64_t)row->total_ns, 0) : row->self_ns;
    }
}

TimelineStatus live_profile_read(TimelineIsolate *isolate, LiveRows *rows) {
    if (isolate_is_one(isolate) && !live_profile_of(isolate))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the isolate %s keeps no profile",
                             timeline_isolate_name(isolate));
    BorrowedIsolates borrowed = {0};
    TimelineStatus status = isolates_borrow(isolate, &borrowed);
    RowsOfIsolates isolates = {0};
    uint64_t now = timeline_now();
    for (size_t i = 0; i < borrowed.count && status == TIMELINE_OK; i++) {
        const LiveProfile *profile = live_profile_of(borrowed.items[i]);
        size_t first = rows->count;
        if (profile &&
            !(live_profile_append_rows(profile, rows) &&
              ARRAY_PUSH(isolates, (RowsOfIsolate){timeline_isolate_id(borrowed.items[i]), first,
                                                   rows->count - first})))
            status = TIMELINE_ERROR_MEMORY;
    }
    if (status == TIMELINE_OK && rows->count != 0)
        live_profile_settle_rows(&isolates, rows, now);
    heap_free(isolates.items);
    isolates_give_back(&borrowed);
    return status;
}
