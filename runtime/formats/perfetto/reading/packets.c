#include "runtime/formats/perfetto/reading/packets.h"

#include "runtime/formats/perfetto/schema.h"

#include <inttypes.h>

enum {
    PACKETS_READ_BYTES = 1 << 17,
    MAX_PADDING_BYTES = 1 << 24,
    MAX_PACKET_MIB = 256, /* Perfetto's own writers make none larger */
    MAX_HELD_MIB = 1024
};

bool packets_fail_at(Packets *packets, uint64_t place) {
    timeline_fail(TIMELINE_ERROR_FORMAT,
                  "%s starts like Perfetto's protobuf, but is damaged near byte %" PRIu64,
                  packets->input->name, place);
    packets->failed = true;
    return false;
}

static bool fail_past_limit(Packets *packets, const char *what, int mebibytes) {
    timeline_fail(TIMELINE_ERROR_LIMIT, "%s has %s, past the limit of %d MiB", packets->input->name,
                  what, mebibytes);
    packets->failed = true;
    return false;
}

/* Reads until the bytes before `end` are held. False if the file is shorter, or on failure. */
static bool hold_until(Packets *packets, uint64_t end) {
    Pages *held = &packets->held;
    while (packets->held_from + held->used < end && !packets->has_ended && !packets->failed) {
        if (end - packets->needed_from > (uint64_t)MAX_HELD_MIB << 20)
            return fail_past_limit(packets, "events far ahead of the tracks that they are on",
                                   MAX_HELD_MIB);
        size_t unneeded = (size_t)(packets->needed_from - packets->held_from), length = 0;
        if (unneeded > held->used / 2) {
            held->used -= unneeded;
            memmove(held->bytes, held->bytes + unneeded, held->used);
            packets->held_from += unneeded;
        }
        char *room = pages_reserve(held, PACKETS_READ_BYTES);
        packets->failed =
            !room || !packets->input->read(packets->input, room, PACKETS_READ_BYTES, &length);
        packets->has_ended = length == 0;
        held->used += length;
    }
    return packets->held_from + held->used >= end && !packets->failed;
}

bool packets_advance(Packets *packets, PacketPlace *place) {
    /* A tracer that is killed can leave zeroes after its last packet. */
    uint64_t at = place->end;
    while (at - place->end < MAX_PADDING_BYTES && hold_until(packets, at + 1) &&
           packets->held.bytes[at - packets->held_from] == 0)
        at++;
    bool has_whole_header = hold_until(packets, at + 1 + WIRE_VARINT_BYTES);
    uint64_t held_to = packets->held_from + packets->held.used, length;
    if (packets->failed || at == held_to)
        return false;
    Message rest = packets_message(packets, (PacketPlace){at, held_to});
    if (*rest.at++ != (PB_TRACE_PACKET << 3 | WIRE_BYTES))
        return packets_fail_at(packets, at);
    if (!message_read_varint(&rest, &length)) {
        packets->was_cut = true;
        return has_whole_header && packets_fail_at(packets, at);
    }
    if (length > (uint64_t)MAX_PACKET_MIB << 20)
        return fail_past_limit(packets, "a very large packet", MAX_PACKET_MIB);
    uint64_t start = held_to - (uint64_t)(rest.end - rest.at);
    if (!hold_until(packets, start + length)) {
        packets->was_cut = true;
        return false;
    }
    *place = (PacketPlace){start, start + length};
    return true;
}
