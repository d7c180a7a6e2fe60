/* Packed runs: any slots come back bit for bit, and any bytes are safe to unpack. */
#include "runtime/trace/packing.h"

#include "runtime/base/hints.h"
#include "tests/keep/events.h"
#include "tests/support/events.h"

#include <stdlib.h>
#include <string.h>

/* Of any length, and often near an earlier one or a limit. */
static uint64_t random_word(uint64_t *seed, uint64_t near) {
    uint64_t word = (uint64_t)test_random(seed, UINT32_MAX) << 32 | test_random(seed, UINT32_MAX);
    word >>= test_random(seed, 64);
    uint64_t choices[] = {near, near + word, near - word, word, ~word, 0};
    return choices[test_random(seed, COUNT_OF(choices))];
}

/* Fills the slots with whole events, whose heads are of so many kinds. */
static void make_events(uint64_t *seed, uint32_t heads, Slot *slots, size_t count) {
    Slot last = {0};
    for (size_t at = 0; at < count;) {
        uint64_t head_seed = 1 + test_random(seed, heads);
        size_t extra = head_seed % 7 != 0 ? 0 : test_random(&head_seed, SLOT_MAX_EXTRA + 1);
        extra = LESSER(extra, count - at - 1);
        uint64_t head = random_word(&head_seed, 0) & ~slot_make_extra(SLOT_MAX_EXTRA);
        last = (Slot){head | SLOT_MARKER | slot_make_extra(extra), random_word(seed, last.owner),
                      random_word(seed, last.start), random_word(seed, last.value)};
        slots[at++] = last;
        for (; extra != 0; extra--)
            slots[at++] = (Slot){random_word(seed, 0), random_word(seed, 0), random_word(seed, 0),
                                 random_word(seed, 0)};
    }
}

/* From a copy with no more slack than is promised, so that a sanitizer sees a read past it. */
static void unpack_copy(SlotRun run, Slot *slots) {
    uint8_t *copy = calloc(1, run.packed_bytes + PACKED_RUN_SLACK);
    run.packed = memcpy(copy, run.packed, run.packed_bytes);
    slots_unpack(&run, slots);
    free(copy);
}

TEST(any_events_are_unpacked_as_they_were_and_lie_in_their_run_s_time) {
    enum {
        SLOTS = 1500
    };
    static Slot slots[SLOTS], unpacked[PACKED_RUN_SLOTS];
    static uint8_t packed[PACKED_RUN_MAX_BYTES];
    for (uint64_t round = 1, seed = 1; round <= 200; round++) {
        make_events(&seed, round % 2 ? 6 : 2000, slots, SLOTS);
        Packing packing;
        for (const Slot *at = slots; at != slots + SLOTS; at += packing.slots_read) {
            slots_pack(at, (size_t)(slots + SLOTS - at), packed, &packing);
            SlotRun run = packing.run;
            REQUIRE(run.count != 0 && run.count == packing.slots_read);
            REQUIRE(run.packed_bytes >= run.count * PACKED_SLOT_LEAST_BYTES &&
                    run.packed_bytes <= run.count * PACKED_SLOT_MOST_BYTES);
            unpack_copy(run, unpacked);
            REQUIRE(memcmp(unpacked, at, run.count * sizeof(Slot)) == 0);
            for (const Slot *event = at; event != at + run.count; event += slot_size(event))
                REQUIRE(run.time.from <= event->start && slot_stamp(event) <= run.time.to);
        }
    }
}
END_TEST

/* Events that repeat take the short way. The slots end anywhere in one, and with their allocation,
 * so that a sanitizer sees a read past them. */
TEST(repeated_events_of_any_size_are_packed_up_to_the_last_whole_one) {
    static Slot unpacked[PACKED_RUN_SLOTS];
    static uint8_t packed[PACKED_RUN_MAX_BYTES];
    for (size_t round = 0; round < 24; round++) {
        size_t size = 1 + round / 2;
        uint32_t kind = round % 2 ? TIMELINE_KIND_SPAN : TIMELINE_KIND_LOG;
        uint64_t head = slot_make_head(kind, 0, 1) | slot_make_extra(size - 1);
        for (size_t count = size; count <= PACKED_RUN_SLOTS + size; count++) {
            Slot *slots = malloc(count * sizeof *slots);
            for (size_t i = 0; i < count; i++)
                slots[i] = (Slot){i % size == 0 ? head : i << 8, 1, i, i + 1};
            Packing packing;
            slots_pack(slots, count, packed, &packing);
            REQUIRE(packing.run.count == LESSER(count, PACKED_RUN_SLOTS) / size * size);
            unpack_copy(packing.run, unpacked);
            REQUIRE(memcmp(unpacked, slots, packing.run.count * sizeof(Slot)) == 0);
            free(slots);
        }
    }
}
END_TEST

TEST(a_run_may_have_more_heads_than_a_byte_can_number) {
    static Slot slots[PACKED_RUN_SLOTS], unpacked[PACKED_RUN_SLOTS];
    static uint8_t packed[PACKED_RUN_MAX_BYTES];
    for (uint32_t i = 0; i < PACKED_RUN_SLOTS; i++)
        slots[i] = (Slot){slot_make_head(TIMELINE_KIND_COUNTER, 0, i % 300), 1, i, i};
    Packing packing;
    slots_pack(slots, PACKED_RUN_SLOTS, packed, &packing);
    unpack_copy(packing.run, unpacked);
    ck_assert_mem_eq(unpacked, slots, sizeof slots);
}
END_TEST

TEST(slots_of_no_whole_event_are_left_out) {
    uint64_t whole = slot_make_head(TIMELINE_KIND_INSTANT, 0, 1);
    Slot slots[] = {{0}, {whole, 1, 2, 3}, {whole | slot_make_extra(2), 1, 4, 5}, {0}};
    Slot unpacked = {0};
    static uint8_t packed[PACKED_RUN_MAX_BYTES];
    Packing packing;
    slots_pack(slots, COUNT_OF(slots), packed, &packing);
    ck_assert(packing.slots_read == COUNT_OF(slots) && packing.run.count == 1);
    unpack_copy(packing.run, &unpacked);
    ck_assert_int_eq(memcmp(&unpacked, &slots[1], sizeof(Slot)), 0);
}
END_TEST

TEST(a_damaged_run_gives_whole_events_then_zeroes) {
    static Slot slots[PACKED_RUN_SLOTS], unpacked[PACKED_RUN_SLOTS];
    static uint8_t packed[PACKED_RUN_MAX_BYTES];
    for (uint64_t round = 0, seed = 2; round < 1000; round++) {
        make_events(&seed, 20, slots, PACKED_RUN_SLOTS);
        Packing packing;
        slots_pack(slots, PACKED_RUN_SLOTS, packed, &packing);
        packing.run.packed_bytes = 1 + test_random(&seed, (uint32_t)packing.run.packed_bytes);
        packed[test_random(&seed, (uint32_t)packing.run.packed_bytes)] ^= (uint8_t)round;
        unpack_copy(packing.run, unpacked);
        size_t at = 0;
        while (at < PACKED_RUN_SLOTS && slot_is_head(&unpacked[at]))
            at += slot_size(&unpacked[at]);
        REQUIRE(at <= PACKED_RUN_SLOTS);
        for (; at < PACKED_RUN_SLOTS; at++)
            REQUIRE(memcmp(&unpacked[at], &(Slot){0}, sizeof(Slot)) == 0);
    }
}
END_TEST
