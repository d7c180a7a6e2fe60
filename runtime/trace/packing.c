#include "runtime/trace/packing.h"

#include "runtime/base/hash.h"
#include "runtime/base/hints.h"
#include "runtime/trace/decode.h"

#include <string.h>

/* An event starts with a flag for its form and the place of its like: an earlier event with the
 * same head and owner. The short form then has its step and its value, in one 32-bit word. The long
 * form has their lengths, in a 16-bit word, and the numbers follow. */
enum {
    FORM_IS_LONG = 1,
    PLACE_SHIFT = 1,
    PLACE_MASK = PACKED_RUN_SLOTS - 1,
    NO_LIKE = PLACE_MASK, /* nothing comes after a run's last slot */
    FIELDS_SHIFT = 10,
    SHORT_BITS = 11,
    SHORT_MOST = (1 << SHORT_BITS) - 1,
    LENGTH_BITS = 3,
    LENGTH_MASK = 7,
    LIKE_HASH_BITS = 10,
    SHORT_MOST_EXTRA = 7, /* all ones, so that a mask tests it */
    KIND_MASK = 0xf << SLOT_KIND_SHIFT
};

_Static_assert(PACKED_RUN_SLOTS << PLACE_SHIFT == 1 << FIELDS_SHIFT, "a place fills its field");

/* What both directions know of the run so far. */
typedef struct Coder {
    uint64_t time;
    uint64_t head_number, owner; /* of the latest event that had no like */
} Coder;

/* An event with no like is coded against this. */
static const Slot zero_event[1 + SLOT_MAX_EXTRA];

ALWAYS_INLINE uint64_t zigzag(uint64_t difference) {
    return difference << 1 ^ (0 - (difference >> 63));
}

ALWAYS_INLINE uint64_t unzigzag(uint64_t number) {
    return number >> 1 ^ (0 - (number & 1));
}

/* The label differs most from one head to the next, so it goes lowest. The marker is left out. */
ALWAYS_INLINE uint64_t head_to_number(uint64_t head) {
    return head >> SLOT_LABEL_SHIFT | (head >> SLOT_KIND_SHIFT & UINT32_MAX) << 24;
}

ALWAYS_INLINE uint64_t head_of_number(uint64_t number) {
    return number << SLOT_LABEL_SHIFT | (number >> 24 & UINT32_MAX) << SLOT_KIND_SHIFT |
           SLOT_MARKER;
}

ALWAYS_INLINE bool head_has_cells(uint64_t head) {
    return (head & slot_make_extra(SLOT_MAX_EXTRA)) != 0;
}

ALWAYS_INLINE bool head_is_timed(uint64_t head) {
    return (head & slot_make_flags(TIMELINE_RECORD_TIMED)) != 0;
}

/* The bytes of a number whose length has this code. */
ALWAYS_INLINE size_t length_bytes(size_t code) {
    return code + (code == LENGTH_MASK);
}

/* ---- Packing ---- */

/* Its places are in bytes from the first slot, which saves a shift at each use. */
typedef struct Packer {
    /* For each hash of a head and an owner, the place of an event that may have them. */
    uint16_t likes[1 << LIKE_HASH_BITS];
    Coder coder;
    const Slot *slots, *end;
    uint8_t *out;
    uint64_t earliest, latest, latest_stamp; /* `latest` is of the times of timed events */
    bool has_links;
} Packer;

ALWAYS_INLINE const Slot *slot_at_offset(const Slot *slots, size_t offset) {
    return (const void *)((const char *)slots + offset);
}

ALWAYS_INLINE size_t slot_offset(const Slot *slots, const Slot *slot) {
    return (size_t)(slot - slots) * sizeof(Slot);
}

ALWAYS_INLINE uint16_t *likes_entry(Packer *packer, const Slot *event) {
    return &packer->likes[(event->head + event->owner) * HASH_SPREAD >> (64 - LIKE_HASH_BITS)];
}

ALWAYS_INLINE bool slots_are_alike(const Slot *event, const Slot *like) {
    return LIKELY(like->head == event->head) && LIKELY(like->owner == event->owner);
}

/* Returns the code of its length. Counting leading zeroes is slow on some CPUs, and most numbers
 * are short. */
ALWAYS_INLINE size_t put_number(uint8_t **out, uint64_t number) {
    memcpy(*out, &number, sizeof number);
    size_t code = (size_t)(number != 0) + (number > UINT8_MAX);
    if (UNLIKELY(number > UINT16_MAX))
        code = LESSER((size_t)(71 - __builtin_clzll(number)) / 8, LENGTH_MASK);
    *out += length_bytes(code);
    return code;
}

/* Returns the codes of both lengths. */
ALWAYS_INLINE size_t put_numbers(uint8_t **out, uint64_t first, uint64_t second) {
    size_t code = put_number(out, first);
    return code | put_number(out, second) << LENGTH_BITS;
}

ALWAYS_INLINE uint32_t place_field(size_t place) {
    return (uint32_t)(place / (sizeof(Slot) >> PLACE_SHIFT));
}

ALWAYS_INLINE uint8_t *put_short_form(uint8_t *out, size_t place, uint64_t step, uint64_t value) {
    uint32_t word = (uint32_t)(((value << SHORT_BITS) + step) << FIELDS_SHIFT) + place_field(place);
    memcpy(out, &word, sizeof word);
    return out + sizeof word;
}

ALWAYS_INLINE uint8_t *put_long_form(uint8_t *out, Coder *coder, const Slot *event, size_t place,
                                     uint64_t step, uint64_t value) {
    uint8_t *at = out + sizeof(uint16_t);
    if (place == NO_LIKE * sizeof(Slot)) {
        uint64_t number = head_to_number(event->head);
        uint8_t *lengths = at++;
        *lengths = (uint8_t)put_numbers(&at, number ^ coder->head_number,
                                        zigzag(event->owner - coder->owner));
        coder->head_number = number;
        coder->owner = event->owner;
    }
    uint16_t word = (uint16_t)(FORM_IS_LONG | place_field(place) |
                               put_numbers(&at, zigzag(step), value) << FIELDS_SHIFT);
    memcpy(out, &word, sizeof word);
    return at;
}

/* Stores a signed difference in no bytes, or in 2, 4 or 8. Returns 0 to 3 for those. */
ALWAYS_INLINE unsigned put_difference(uint8_t **out, uint64_t difference) {
    if (LIKELY(difference == 0))
        return 0;
    memcpy(*out, &difference, sizeof difference);
    if (LIKELY(difference + 0x8000 <= UINT16_MAX)) {
        *out += 2;
        return 1;
    }
    unsigned is_wide = difference + 0x80000000 > UINT32_MAX;
    *out += 4 + 4 * is_wide;
    return 2 + is_wide;
}

/* Returns the slot after the event. It counts down within the head, and adds up no size: then the
 * next event's loads wait only for a branch, which is predicted, and not for this head's. */
ALWAYS_INLINE const Slot *pack_cells(uint8_t **out, const Slot *event, uint64_t head,
                                     const Slot *like) {
    for (event++; head_has_cells(head); head -= slot_make_extra(1), event++) {
        like++;
        uint8_t *widths = (*out)++;
        unsigned bits = put_difference(out, event->head - like->head);
        bits |= put_difference(out, event->owner - like->owner) << 2;
        bits |= put_difference(out, event->start - like->start) << 4;
        bits |= put_difference(out, event->value - like->value) << 6;
        *widths = (uint8_t)bits;
    }
    return event;
}

/* The short way, for most of any long trace: events that take the short form, have few cells, and
 * whose times were not given. Their stamps are their times, which only rise. Returns the first that
 * is not one. */
ALWAYS_INLINE const Slot *pack_short_events(Packer *packer, const Slot *event, bool takes_cells) {
    uint64_t time = packer->coder.time, earliest = LESSER(packer->earliest, event->start);
    uint8_t *out = packer->out;
    const Slot *slots = packer->slots;
    /* It stops short of the end by the most cells that it takes, and so tests no event's size. */
    size_t most_extra = takes_cells ? SHORT_MOST_EXTRA : 0;
    const Slot *end = packer->end - LESSER((size_t)(packer->end - event), most_extra);
    uint64_t awkward = slot_make_extra(SLOT_MAX_EXTRA & ~most_extra) |
                       slot_make_flags(takes_cells ? TIMELINE_RECORD_TIMED : 0);
    while (event < end) {
        uint16_t *entry = likes_entry(packer, event);
        size_t place = *entry;
        const Slot *like = slot_at_offset(slots, place);
        if (UNLIKELY(!slots_are_alike(event, like)))
            break;
        uint64_t head = event->head, next_time, value;
        if (LIKELY((head & (awkward | KIND_MASK)) == 0)) { /* a span */
            next_time = event->value;
            value = next_time - event->start;
            if (UNLIKELY(value > SHORT_MOST) || UNLIKELY(next_time - time > SHORT_MOST))
                break;
            earliest = LESSER(earliest, event->start);
            if (takes_cells)
                *entry = (uint16_t)slot_offset(slots, event);
        } else {
            next_time = event->start;
            value = zigzag(event->value - like->value);
            if (UNLIKELY(head & awkward) || UNLIKELY(value > SHORT_MOST) ||
                UNLIKELY(next_time - time > SHORT_MOST))
                break;
            *entry = (uint16_t)slot_offset(slots, event);
        }
        out = put_short_form(out, place, next_time - time, value);
        time = next_time;
        event = takes_cells ? pack_cells(&out, event, head, like) : event + 1;
    }
    if (out != packer->out) {
        packer->out = out;
        packer->coder.time = time;
        packer->earliest = earliest;
        packer->latest_stamp = GREATER(packer->latest_stamp, time);
    }
    return event;
}

/* Each is a function, so that its loop has all the registers. */
static NEVER_INLINE const Slot *pack_short_bare_events(Packer *packer, const Slot *first) {
    return pack_short_events(packer, first, false);
}

static NEVER_INLINE const Slot *pack_short_events_with_cells(Packer *packer, const Slot *first) {
    return pack_short_events(packer, first, true);
}

ALWAYS_INLINE void pack_event(Packer *packer, const Slot *event) {
    uint16_t *entry = likes_entry(packer, event);
    size_t place = *entry;
    const Slot *like = slot_at_offset(packer->slots, place);
    *entry = (uint16_t)slot_offset(packer->slots, event);
    if (UNLIKELY(like == event || !slots_are_alike(event, like))) {
        place = NO_LIKE * sizeof(Slot);
        like = zero_event;
        packer->has_links |=
            slot_matters_outside_window(event) || (slot_flags(event) & TIMELINE_RECORD_UNFINISHED);
    }
    bool is_span = slot_kind(event) == TIMELINE_KIND_SPAN;
    uint64_t time = is_span ? event->value : event->start, step = time - packer->coder.time;
    uint64_t value = is_span ? time - event->start : zigzag(event->value - like->value);
    packer->out = LIKELY(like != zero_event && (step | value) <= SHORT_MOST)
                      ? put_short_form(packer->out, place, step, value)
                      : put_long_form(packer->out, &packer->coder, event, place, step, value);
    packer->coder.time = time;
    pack_cells(&packer->out, event, event->head, like);
    if (UNLIKELY(head_is_timed(event->head))) {
        packer->latest = GREATER(packer->latest, time);
        time = slot_stamp(event);
        packer->earliest = LESSER(packer->earliest, time);
    }
    packer->earliest = LESSER(packer->earliest, event->start);
    packer->latest_stamp = GREATER(packer->latest_stamp, time);
}

ALWAYS_INLINE bool slot_starts_event(const Slot *slot, const Slot *end) {
    return slot_is_head(slot) && slot_size(slot) <= (size_t)(end - slot);
}

static const Slot *skip_broken_slots(const Slot *at, const Slot *end) {
    while (at != end && !slot_starts_event(at, end))
        at++;
    return at;
}

void slots_pack(const Slot *slots, size_t count, uint8_t packed[PACKED_RUN_MAX_BYTES],
                Packing *packing) {
    const Slot *first = skip_broken_slots(slots, slots + count), *at = first,
               *end = first + LESSER((size_t)(slots + count - first), PACKED_RUN_SLOTS);
    Packer packer = {.slots = first, .end = end, .out = packed, .earliest = UINT64_MAX};
    while (at != end && slot_starts_event(at, end)) {
        pack_event(&packer, at);
        at += slot_size(at);
        /* A time that is near its end could wrap, and so not rise. */
        if (at != end && packer.coder.time <= INT64_MAX)
            at = head_has_cells(at->head) ? pack_short_events_with_cells(&packer, at)
                                          : pack_short_bare_events(&packer, at);
    }
    uint64_t last = GREATER(packer.latest, packer.latest_stamp);
    *packing = (Packing){.run = {.count = (size_t)(at - first),
                                 .packed = packed,
                                 .packed_bytes = (size_t)(packer.out - packed),
                                 .time = {packer.earliest, last + (last != UINT64_MAX)},
                                 .has_links = packer.has_links},
                         .slots_read = (size_t)(skip_broken_slots(at, slots + count) - slots),
                         .latest_stamp = packer.latest_stamp};
}

/* ---- Unpacking ---- */

ALWAYS_INLINE uint64_t get_number(const uint8_t **in, size_t code) {
    static const uint64_t masks[LENGTH_MASK + 1] = {
        0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff, 0xffffffffffff, UINT64_MAX};
    uint64_t number;
    memcpy(&number, *in, sizeof number);
    *in += length_bytes(code & LENGTH_MASK);
    return number & masks[code & LENGTH_MASK];
}

ALWAYS_INLINE uint64_t get_difference(const uint8_t **in, unsigned width) {
    if (width == 0)
        return 0;
    uint64_t number;
    memcpy(&number, *in, sizeof number);
    *in += 1U << width;
    unsigned unused = 64 - (8U << width);
    return (uint64_t)((int64_t)(number << unused) >> unused);
}

ALWAYS_INLINE const uint8_t *unpack_cells(const uint8_t *in, const uint8_t *end, Slot *event,
                                          const Slot *like) {
    for (const Slot *last = event + slot_size(event) - 1; event != last && in <= end;) {
        event++, like++;
        unsigned widths = *in++;
        event->head = like->head + get_difference(&in, widths & 3);
        event->owner = like->owner + get_difference(&in, widths >> 2 & 3);
        event->start = like->start + get_difference(&in, widths >> 4 & 3);
        event->value = like->value + get_difference(&in, widths >> 6);
    }
    return in;
}

/* Fills in the head and the owner of an event with no like. */
ALWAYS_INLINE const uint8_t *unpack_new_head(const uint8_t *in, Coder *coder, Slot *event) {
    size_t lengths = *in++;
    coder->head_number ^= get_number(&in, lengths);
    coder->owner += unzigzag(get_number(&in, lengths >> LENGTH_BITS));
    event->head = head_of_number(coder->head_number);
    event->owner = coder->owner;
    return in;
}

typedef struct Unpacker {
    Coder coder;
    const uint8_t *in, *end;
    Slot *slots, *full;
} Unpacker;

static Slot *unpack_any_events(Unpacker *unpacker, Slot *event);

/* Returns the first slot that it has not filled. Most runs have only plain spans. After any other
 * event the kinds may alternate at random, so from there it `takes_any`, by masks and not branches.
 */
ALWAYS_INLINE Slot *unpack_events(Unpacker *unpacker, Slot *event, bool takes_any) {
    Coder coder = unpacker->coder;
    const uint8_t *in = unpacker->in, *end = unpacker->end;
    const Slot *slots = unpacker->slots, *full = unpacker->full;
    while (event != full) {
        uint32_t word;
        memcpy(&word, in, sizeof word);
        size_t place = word >> PLACE_SHIFT & PLACE_MASK;
        const Slot *like = slots + place;
        in += sizeof(uint16_t);
        if (LIKELY(place < (size_t)(event - slots) && slot_is_head(like))) {
            event->head = like->head;
            event->owner = like->owner;
        } else if (place == NO_LIKE && (word & FORM_IS_LONG)) {
            like = zero_event;
            in = unpack_new_head(in, &coder, event);
        } else {
            break;
        }
        uint64_t head = event->head, value;
        if (LIKELY(!(word & FORM_IS_LONG))) {
            coder.time += word >> FIELDS_SHIFT & SHORT_MOST;
            value = word >> (FIELDS_SHIFT + SHORT_BITS);
            in += sizeof(uint16_t);
        } else {
            coder.time += unzigzag(get_number(&in, word >> FIELDS_SHIFT));
            value = get_number(&in, word >> (FIELDS_SHIFT + LENGTH_BITS));
        }
        if (!takes_any &&
            LIKELY(slot_kind(event) == TIMELINE_KIND_SPAN && !head_has_cells(head) && in <= end)) {
            event->start = coder.time - value;
            event++->value = coder.time;
            continue;
        }
        uint64_t if_span = 0 - (uint64_t)(slot_kind(event) == TIMELINE_KIND_SPAN);
        event->start = coder.time - (value & if_span);
        event->value = (coder.time & if_span) | ((like->value + unzigzag(value)) & ~if_span);
        Slot *next = event + 1;
        if (UNLIKELY(head_has_cells(head))) {
            if (slot_size(event) > (size_t)(full - event))
                break;
            next = event + slot_size(event);
            in = unpack_cells(in, end, event, like);
        }
        if (UNLIKELY(in > end))
            break;
        event = next;
        if (!takes_any) {
            unpacker->coder = coder;
            unpacker->in = in;
            return unpack_any_events(unpacker, event);
        }
    }
    return event;
}

static NEVER_INLINE Slot *unpack_any_events(Unpacker *unpacker, Slot *event) {
    return unpack_events(unpacker, event, true);
}

void slots_unpack(const SlotRun *run, Slot *slots) {
    /* A walk reads the runs backwards, which no processor foresees. */
    for (size_t at = 0; at < run->packed_bytes; at += 64)
        __builtin_prefetch(run->packed + at);
    Unpacker unpacker = {.in = run->packed,
                         .end = run->packed + run->packed_bytes,
                         .slots = slots,
                         .full = slots + run->count};
    Slot *rest = unpack_events(&unpacker, slots, false);
    memset(rest, 0, (size_t)(unpacker.full - rest) * sizeof(Slot));
}
