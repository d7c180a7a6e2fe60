#include "runtime/recorder/operations/watch.h"

#include "runtime/base/error.h"
#include "runtime/base/sort.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/operations/open.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/stand_in.h"

enum {
    MAX_WATCHES = 32
};

#define NO_LIMIT UINT64_MAX

struct Watch {
    /* Changed under registry_mutex. Recording threads read these with no lock, also while the watch
     * is reused: relaxed, since they read them again under its lock. */
    uint32_t isolate; /* or ANY_ISOLATE; 0 while the watch is free */
    Word limits[TIMELINE_MAX_STREAMS];

    bool by_hand;
    Bell bell;
    Lock lock; /* guards the causes; no other is taken under it */
    Causes *causes;
};

static Watch all_watches[MAX_WATCHES];
static uint32_t active_watches; /* relaxed: it only says which are worth a look */

TimelineStatus watch_rules_add(WatchRules *rules, TimelineText stream, uint64_t longer_than_ns) {
    size_t index = streams_find(stream.bytes, stream.length);
    if (index == NO_STREAM)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "there is no stream named \"%.*s\"",
                             (int)LESSER(stream.length, STREAM_NAME_ROOM), stream.bytes);
    if (!(rules->streams >> index & 1) || longer_than_ns < rules->longer_than_ns[index])
        rules->longer_than_ns[index] = longer_than_ns;
    rules->streams |= (uint64_t)1 << index;
    return TIMELINE_OK;
}

static uint64_t watch_limit(const Watch *watch, uint32_t isolate, uint32_t stream) {
    return selector_matches(LOAD_RELAXED(watch->isolate), isolate)
               ? LOAD_RELAXED(watch->limits[stream])
               : NO_LIMIT;
}

void watches_apply(TimelineIsolate *isolate) {
    for (uint32_t stream = 0, count = (uint32_t)streams_count(); stream < count; stream++) {
        bool watched = false;
        for (uint32_t set = active_watches; set != 0; set &= set - 1)
            watched |=
                watch_limit(&all_watches[__builtin_ctz(set)], isolate->id, stream) != NO_LIMIT;
        stream_set_feature(&isolate->streams[stream], FEATURE_WATCHED, watched);
    }
}

/* With no causes, it frees the watch. Returns the causes that it had. */
static Causes *watch_set(Watch *watch, uint32_t isolate, const WatchRules *rules, Causes *causes) {
    lock_acquire(&watch->lock);
    Causes *old = watch->causes;
    watch->causes = causes;
    STORE_RELAXED(watch->isolate, isolate);
    for (size_t i = 0; i < TIMELINE_MAX_STREAMS && rules; i++)
        STORE_RELAXED(watch->limits[i],
                      rules->streams >> i & 1 ? rules->longer_than_ns[i] : NO_LIMIT);
    STORE_RELAXED(watch->by_hand, false);
    lock_release(&watch->lock);
    uint32_t bit = (uint32_t)1 << (watch - all_watches);
    STORE_RELAXED(active_watches, causes ? active_watches | bit : active_watches & ~bit);
    for (TimelineIsolate *at = isolates_oldest(); at; at = at->newer)
        watches_apply(at);
    return old;
}

Watch *watch_open(TimelineIsolate *isolate, const WatchRules *rules) {
    uint32_t selector = isolate_selector(isolate);
    if (selector == 0 || process_start_and_lock() != TIMELINE_OK)
        return NULL;
    Watch *watch = all_watches;
    while (watch != all_watches + MAX_WATCHES && watch->isolate != 0)
        watch++;
    Causes *causes = watch != all_watches + MAX_WATCHES ? causes_create() : NULL;
    if (causes)
        watch_set(watch, selector, rules, causes);
    else if (watch != all_watches + MAX_WATCHES)
        error_out_of_memory();
    else
        timeline_fail(TIMELINE_ERROR_LIMIT, "there are already %d triggers", MAX_WATCHES);
    mutex_release(&registry_mutex);
    return causes ? watch : NULL;
}

void watch_close(Watch *watch) {
    if (!watch)
        return;
    mutex_acquire(&registry_mutex);
    causes_free(watch_set(watch, 0, NULL, NULL));
    mutex_release(&registry_mutex);
}

void watches_after_fork(void) {
    active_watches = 0;
    for (Watch *watch = all_watches; watch != all_watches + MAX_WATCHES; watch++) {
        if (watch->isolate != 0 || watch->lock.mutex.held != 0)
            watch->lock = (Lock){{0}};
    }
}

/* ---- Ringing ---- */

/* Returns whether the operation is too slow. */
static bool watch_note(Watch *watch, Slot head, const Word *cells, Slowness slowness) {
    lock_acquire(&watch->lock);
    slowness.limit_ns = watch_limit(watch, slot_isolate(&head), slot_stream(&head));
    bool is_slow = slowness.elapsed_ns > slowness.limit_ns;
    bool is_first = is_slow && watch->causes->count == 0;
    if (is_slow)
        causes_add(watch->causes, head, cells, slowness);
    lock_release(&watch->lock);
    if (is_first)
        bell_ring(&watch->bell);
    return is_slow;
}

/* A bit for each watch that the operation is too slow for. */
static uint32_t watches_passed(const Slot *head, uint64_t elapsed_ns) {
    uint32_t passed = 0;
    for (uint32_t set = LOAD_RELAXED(active_watches); set != 0; set &= set - 1) {
        int index = __builtin_ctz(set);
        if (elapsed_ns > watch_limit(&all_watches[index], slot_isolate(head), slot_stream(head)))
            passed |= (uint32_t)1 << index;
    }
    return passed;
}

bool watches_find_slow(const Slot *head, uint64_t elapsed_ns) {
    return watches_passed(head, elapsed_ns) != 0;
}

void watches_check(Slot head, const Word *cells, uint64_t elapsed_ns) {
    bool rang = false;
    for (uint32_t set = watches_passed(&head, elapsed_ns); set != 0; set &= set - 1)
        rang |= watch_note(&all_watches[__builtin_ctz(set)], head, cells,
                           (Slowness){.elapsed_ns = elapsed_ns});
    if (rang)
        stand_in_cue(CUE_WATCH);
}

void watch_ring_by_hand(Watch *watch) {
    /* Pairs with watch_take, so that what came before is published by the time it is copied. */
    if (!EXCHANGE_ACQ_REL(watch->by_hand, true))
        bell_ring(&watch->bell);
}

/* ---- Looking at what is open ---- */

typedef struct Look {
    OpenCopies copies;
    Watch *watch;
    Interval time;
    bool is_last, is_of_shutdown;
} Look;

/* A span that has been suspended may be copied twice, from one record. */
typedef struct SlowCopy {
    uintptr_t record;
    const Slot *event;
} SlowCopy;

/* Each operation passes its limit at one time, and so in one look. */
static bool look_finds_slow(const OpenCopies *copies, const Slot *event) {
    const Look *look = (const Look *)copies;
    uint64_t limit = watch_limit(look->watch, slot_isolate(event), slot_stream(event));
    uint64_t start = slot_first_start(event);
    TimelineIsolate *isolate = isolate_find(slot_isolate(event));
    if (!isolate || limit >= UINT64_MAX - start || slot_is_of_sampled_block(event))
        return false;
    uint64_t known_from = slot_kind(event) == TIMELINE_KIND_SPAN ? start : slot_stamp(event);
    uint64_t passed_at = GREATER(start + limit + 1, known_from);
    if (passed_at < look->time.from || passed_at >= look->time.to ||
        (isolate_closed_at(slot_isolate(event)) != STILL_RUNNING) != look->is_of_shutdown)
        return false;
    return slot_kind(event) != TIMELINE_KIND_FRAME ||
           (!look->is_last && stream_is_on(&isolate->streams[slot_stream(event)]));
}

static int compare_records(const void *left, const void *right) {
    const SlowCopy *a = left, *b = right;
    ORDER_BY(a->record, b->record);
    return COMPARE(a->event, b->event);
}

static bool look_in(Look *look, uint32_t isolate) {
    OpenCopies *copies = &look->copies;
    copies->wants = look_finds_slow;
    ARRAY_OF(SlowCopy) slow = {0};
    bool looked = open_copy_all(copies, isolate);
    const Slot *event = copies->events.items;
    for (size_t i = 0; i < copies->records.count && looked; i++, event += slot_size(event))
        looked = ARRAY_PUSH(slow, (SlowCopy){(uintptr_t)copies->records.items[i].span_, event});
    sort_items(slow.items, slow.count, sizeof *slow.items, compare_records);
    uint64_t now = os_monotonic_ns();
    for (size_t i = 0; i < slow.count; i++) {
        event = slow.items[i].event;
        uint64_t until = LESSER(now, isolate_closed_at(slot_isolate(event)));
        uint64_t elapsed_ns = until - LESSER(until, slot_first_start(event));
        if (i == 0 || slow.items[i].record != slow.items[i - 1].record)
            watch_note(look->watch, *event, slot_cells(event),
                       (Slowness){.elapsed_ns = elapsed_ns, .is_open = true});
    }
    heap_free(slow.items);
    open_copies_free(copies);
    return looked;
}

bool watch_look(Watch *watch, Interval time) {
    return look_in(&(Look){.watch = watch, .time = time}, watch->isolate);
}

bool watch_look_last(Watch *watch, uint32_t isolate, uint64_t since) {
    Look look = {.watch = watch,
                 .time = {since, os_monotonic_ns()},
                 .is_last = true,
                 .is_of_shutdown = isolate != ANY_ISOLATE};
    if (!look.is_of_shutdown)
        return look_in(&look, watch->isolate);
    return !selector_matches(watch->isolate, isolate) || look_in(&look, isolate);
}

/* ---- Taking ---- */

/* Relaxed, here and below: watch_take acquires the flag. */
uint32_t watch_rung(Watch *watch) {
    lock_acquire(&watch->lock);
    uint32_t rung = LOAD_RELAXED(watch->by_hand) ? watch->isolate : causes_isolate(watch->causes);
    lock_release(&watch->lock);
    return rung;
}

bool watch_has_rung_for(Watch *watch, uint32_t isolate) {
    lock_acquire(&watch->lock);
    bool has_rung = (LOAD_RELAXED(watch->by_hand) && selector_matches(watch->isolate, isolate)) ||
                    causes_include(watch->causes, isolate);
    lock_release(&watch->lock);
    return has_rung;
}

void watch_take(Watch *watch, uint32_t isolate, Causes *causes) {
    if (isolate == watch->isolate)
        (void)EXCHANGE_ACQ_REL(watch->by_hand, false); /* pairs with watch_ring_by_hand */
    lock_acquire(&watch->lock);
    causes_move(watch->causes, isolate, causes);
    lock_release(&watch->lock);
}

Bell *watch_bell(Watch *watch) {
    return &watch->bell;
}
