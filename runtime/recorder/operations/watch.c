#include "runtime/recorder/operations/watch.h"

#include "runtime/base/hints.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/stand_in.h"

#include <string.h>

enum {
    MAX_WATCHES = 32
};

/* Changed under registry_mutex. Recording threads read one with no lock, also while it is reused:
 * relaxed, since the worst that can come of it is a needless ring. */
struct Watch {
    bool in_use, inherited, woken;
    uint32_t isolate, stream;
    Word longer_than;
    uint32_t rung;
    Bell bell;
};

static Watch all_watches[MAX_WATCHES];
static uint32_t active_watches;

static bool watch_covers(const Watch *watch, uint32_t isolate, uint32_t stream) {
    return LOAD_RELAXED(watch->stream) == stream &&
           selector_matches(LOAD_RELAXED(watch->isolate), isolate);
}

void watches_apply(TimelineIsolate *isolate) {
    for (uint32_t stream = 0, count = (uint32_t)streams_count(); stream < count; stream++) {
        bool watched = false;
        for (uint32_t set = active_watches; set != 0; set &= set - 1)
            watched |= watch_covers(&all_watches[__builtin_ctz(set)], isolate->id, stream);
        stream_set_feature(&isolate->streams[stream], FEATURE_WATCHED, watched);
    }
}

static void watch_set_active(Watch *watch, bool active) {
    uint32_t bit = (uint32_t)1 << (watch - all_watches);
    watch->in_use = active;
    STORE_RELAXED(active_watches, active ? active_watches | bit : active_watches & ~bit);
    for (TimelineIsolate *isolate = isolates_oldest(); isolate; isolate = isolate->newer)
        watches_apply(isolate);
}

void watches_check(uint32_t isolate, uint32_t stream, uint64_t duration) {
    for (uint32_t set = LOAD_RELAXED(active_watches); set != 0; set &= set - 1) {
        Watch *watch = &all_watches[__builtin_ctz(set)];
        if (duration > LOAD_RELAXED(watch->longer_than) && watch_covers(watch, isolate, stream)) {
            watch_ring(watch, isolate);
            stand_in_cue(CUE_WATCH);
        }
    }
}

Watch *watch_open(TimelineIsolate *isolate, const char *stream, uint64_t longer_than_ns) {
    uint32_t selector = isolate_selector(isolate);
    size_t index = stream ? streams_find(stream, strlen(stream)) : NO_STREAM;
    if (stream && index == NO_STREAM)
        streams_refuse_unknown(stream, strlen(stream));
    if (selector == 0 || (stream && index == NO_STREAM) || process_start_and_lock() != TIMELINE_OK)
        return NULL;
    Watch *watch = all_watches;
    while (watch != all_watches + MAX_WATCHES && watch->in_use)
        watch++;
    if (watch == all_watches + MAX_WATCHES) {
        watch = NULL;
        timeline_fail(TIMELINE_ERROR_LIMIT, "there are already %d triggers", MAX_WATCHES);
    } else {
        watch->inherited = watch->woken = false;
        STORE_RELAXED(watch->isolate, selector);
        STORE_RELAXED(watch->stream, (uint32_t)index);
        STORE_RELAXED(watch->longer_than, longer_than_ns);
        STORE_RELAXED(watch->rung, 0);
        watch_set_active(watch, true);
    }
    mutex_release(&registry_mutex);
    return watch;
}

void watch_close(Watch *watch) {
    if (!watch)
        return;
    mutex_acquire(&registry_mutex);
    watch_set_active(watch, false);
    mutex_release(&registry_mutex);
}

void watch_ring(Watch *watch, uint32_t isolate) {
    uint32_t rung = LOAD_RELAXED(watch->rung), wanted;
    /* Pairs with watch_take, so that the span is published by the time it is looked for. */
    do
        wanted = rung == 0 || rung == isolate ? isolate : WATCH_ALL_ISOLATES;
    while (!SWAP_IF_ACQ_REL(watch->rung, rung, wanted));
    if (rung == 0)
        bell_ring(&watch->bell);
}

uint32_t watch_take(Watch *watch) {
    return EXCHANGE_ACQ_REL(watch->rung, 0); /* pairs with watch_ring */
}

void watch_wait(Watch *watch) {
    for (;;) {
        uint32_t heard = bell_listen(&watch->bell);
        /* The bell orders both. */
        if (EXCHANGE_ACQ_REL(watch->woken, false) || LOAD_RELAXED(watch->rung) != 0)
            return;
        bell_wait(&watch->bell, heard, BELL_FOREVER);
    }
}

void watch_wake(Watch *watch) {
    STORE_RELEASE(watch->woken, true); /* pairs with watch_wait */
    bell_ring(&watch->bell);
}

bool watch_is_inherited(const Watch *watch) {
    return watch->inherited;
}

void watches_after_fork(void) {
    active_watches = 0;
    for (size_t i = 0; i < COUNT_OF(all_watches); i++) {
        all_watches[i].inherited = all_watches[i].in_use;
        all_watches[i].rung = 0;
    }
}
