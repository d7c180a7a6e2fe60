/* Packs runs of slots into about a seventh of their size, and back, bit for bit. It knows nothing
 * of what cells mean, and a run needs no other to be unpacked. docs/format.md has the coding. */
#ifndef TIMELINE_RUNTIME_TRACE_PACKING_H
#define TIMELINE_RUNTIME_TRACE_PACKING_H

#include "runtime/trace/trace.h"

enum {
    /* Numbers are moved a word at a time, so so many bytes after a packed run must be readable. */
    PACKED_RUN_SLACK = 64,
    PACKED_SLOT_LEAST_BYTES = 1,
    PACKED_SLOT_MOST_BYTES = 35,
    PACKED_RUN_MAX_BYTES = PACKED_RUN_SLOTS * PACKED_SLOT_MOST_BYTES + PACKED_RUN_SLACK
};

typedef struct Packing {
    SlotRun run;
    size_t slots_read; /* more than the run's, if some were part of no whole event */
    uint64_t latest_stamp;
} Packing;

/* Packs up to PACKED_RUN_SLOTS of `count` slots: the first whole events that adjoin. */
void slots_pack(const Slot *slots, size_t count, uint8_t packed[PACKED_RUN_MAX_BYTES],
                Packing *packing);

/* Fills the run's `count` slots, with zeroes from the first event that is damaged or cut. */
void slots_unpack(const SlotRun *run, Slot *slots);

#endif
