#include "runtime/recorder/isolates/drops.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/recorder/process.h"
#include "runtime/trace/periods.h"

enum {
    DROPS_JOINED_NS = 10000, /* closer ones share an entry, so that a burst takes only one */
    DROPS_LOOKED_AT = 4      /* the latest entries, which a drop may join */
};

static void word_raise(Word *word, uint64_t value) {
    uint64_t found = LOAD_RELAXED(*word);
    while (found < value && !SWAP_IF_ACQ_REL(*word, found, value)) {
    }
}

/* Relaxed: periods_add_drops needs no order among these. */
static void drops_forget(StoredDrops *drops, const StoredDrop *drop) {
    uint64_t source = LOAD_RELAXED(drop->source), none = 0;
    if (source == 0)
        return;
    uint32_t stream = (uint32_t)(source >> 32);
    SWAP_IF_ACQ_REL(drops->forgotten_from, none, LOAD_RELAXED(drop->from));
    word_raise(&drops->forgotten_to, LOAD_RELAXED(drop->to));
    __atomic_fetch_or(&drops->forgotten_streams,
                      stream == EVERY_STREAM ? UINT64_MAX : (uint64_t)1 << stream,
                      __ATOMIC_RELAXED);
}

void drops_note(uint32_t isolate, uint32_t stream, Interval time) {
    StoredDrops *drops = &stored_process->drops; /* it was set before the isolate was made */
    uint64_t source = isolate | (uint64_t)stream << 32;
    uint32_t count = LOAD_RELAXED(drops->count); /* it only hands out places */
    for (uint32_t back = 1; back <= DROPS_LOOKED_AT; back++) {
        StoredDrop *drop = &drops->latest[(count - back) % DROPS_KEPT];
        /* Acquire: pairs with the last store below. */
        if (LOAD_ACQUIRE(drop->source) == source && time.from >= LOAD_RELAXED(drop->from) &&
            time.from <= LOAD_RELAXED(drop->to) + DROPS_JOINED_NS) {
            word_raise(&drop->to, time.to);
            return;
        }
    }
    StoredDrop *drop = &drops->latest[ADD_RELAXED(drops->count, 1) % DROPS_KEPT];
    drops_forget(drops, drop);
    /* These pair with periods_add_drops. */
    STORE_RELAXED(drop->from, time.from);
    STORE_RELEASE(drop->to, time.to);
    STORE_RELEASE(drop->source, source);
}

bool drops_describe(TimelineTrace *trace, uint64_t since) {
    return trace->isolates.count == 0 || periods_add_drops(trace, &stored_process->drops, since);
}
