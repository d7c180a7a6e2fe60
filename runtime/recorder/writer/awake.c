#include "runtime/recorder/writer/awake.h"

#include "runtime/recorder/writer/writer.h"

/* Threads push onto it, and it is only ever taken whole. Writers are never unmapped. */
static Writer *awake_writers;

/* The exchange pairs with the one in awake_latest_stamp: either that sees the new `until`, or this
 * sees that the writer is off the list. The swap pairs with the taking of the list. */
static void awake_list(Writer *writer) {
    if (EXCHANGE_ACQ_REL(writer->awake.is_listed, true))
        return;
    Writer *first = NULL;
    do
        writer->awake.next = first;
    while (!SWAP_IF_ACQ_REL(awake_writers, first, writer));
}

void awake_note(Writer *writer, uint64_t until) {
    STORE_RELAXED(writer->awake.until, until); /* awake_list orders it */
    awake_list(writer);
}

uint64_t awake_latest_stamp(uint64_t now) {
    uint64_t latest = now;
    /* Both exchanges pair with awake_list. */
    for (Writer *next, *writer = EXCHANGE_ACQ_REL(awake_writers, NULL); writer; writer = next) {
        next = writer->awake.next;
        (void)EXCHANGE_ACQ_REL(writer->awake.is_listed, false);
        uint64_t last = clock_last(&writer->clock), until = LOAD_RELAXED(writer->awake.until);
        latest = GREATER(latest, last);
        if (GREATER(last, until) + CLOCKS_DIFFER_BY_NS > now)
            awake_list(writer);
    }
    return latest;
}

void awake_after_fork(void) {
    awake_writers = NULL;
    for (Writer *writer = NULL; (writer = writers_next(writer));)
        writer->awake.is_listed = false;
    if (this_thread.writer)
        awake_list(this_thread.writer);
}
