/* Splits a file into its packets as it streams by. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_PACKETS_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_PACKETS_H

#include "runtime/formats/perfetto/reading/decoder.h"
#include "runtime/formats/reader.h"
#include "runtime/platform/pages.h"

/* Where a packet's fields lie in the file. Zeroed, it is before the first. */
typedef struct PacketPlace {
    uint64_t start, end;
} PacketPlace;

/* Zeroed but for `input`, it is at the start; pages_free(&held) frees it. */
typedef struct Packets {
    Input *input;
    Pages held;
    uint64_t held_from;   /* the place in the file of the first byte that is held */
    uint64_t needed_from; /* the caller sets this, and earlier bytes are then let go */
    bool has_ended, was_cut, is_damaged;
    bool failed; /* the last error says why */
} Packets;

/* Moves `place` on to the next whole packet. False at the end, or on failure. */
bool packets_advance(Packets *packets, PacketPlace *place);

/* It lasts until the next advance. */
static inline Message packets_message(Packets *packets, PacketPlace place) {
    const char *start = packets->held.bytes + (place.start - packets->held_from);
    return (Message){start, start + (place.end - place.start), &packets->is_damaged};
}

/* Sets the last error to say that the file is damaged there, and returns false. */
bool packets_fail_at(Packets *packets, uint64_t place);

#endif
