#include "runtime/trace/packing.h"

#include "runtime/base/hash.h"
#include "runtime/base/hints.h"
#include "runtime/trace/decode.h"

#include <string.h>

/* An event's first byte has the lengths of its two numbers, and these. */
enum {
    LENGTH_BITS = 3,
    LENGTH_MASK = 7,
    STEP_IS_TO_END = 0x40, /* of a span that began before the last event's time */
    HAS_PREFIX = 0x80
};

/* The second number of a prefix: the high bytes of the event's two, then this. */
enum {
    PREFIX_STEP_IS_BACK = 1 << 16,
    LOW_BITS = 56,
    HEAD_HASH_BITS = 11
};

/* What both directions know of the run so far. Heads are numbered as they first come, and the
 * numbers go round. */
typedef struct Coder {
    uint64_t time, owner, new_head;
    uint8_t head_count;
} Coder;

/* An event with a new head is coded against this. */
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

/* ---- Packing ---- */

typedef struct Packer {
    Coder coder;
    uint8_t *out;
    uint64_t earliest, latest, latest_stamp; /* `latest` is of the times of events with cells */
    bool has_links;
} Packer;

/* The heads of the run so far, by their numbers, and the latest event with each. */
typedef struct KnownHeads {
    uint8_t by_hash[1 << HEAD_HASH_BITS];
    uint64_t heads[UINT8_MAX + 1];
    uint16_t latest[UINT8_MAX + 1];
} KnownHeads;

ALWAYS_INLINE uint8_t *head_index(KnownHeads *known, uint64_t head) {
    return &known->by_hash[head * HASH_SPREAD >> (64 - HEAD_HASH_BITS)];
}

/* Stores a number of up to two bytes, and returns how many are needed. */
ALWAYS_INLINE size_t put_short_number(uint8_t *out, uint64_t number) {
    memcpy(out, &number, sizeof number);
    return (size_t)(number != 0) + (number > UINT8_MAX);
}

/* Counting leading zeroes is slow on some CPUs, and most numbers are short. */
ALWAYS_INLINE size_t put_number(uint8_t *out, uint64_t number) {
    size_t length = put_short_number(out, number);
    return LIKELY(number <= UINT16_MAX) ? length : (size_t)(71 - __builtin_clzll(number)) / 8;
}

ALWAYS_INLINE uint8_t *put_pair(uint8_t *out, uint64_t first, uint64_t second) {
    size_t first_length = put_number(out + 1, first);
    size_t second_length = put_number(out + 1 + first_length, second);
    *out = (uint8_t)(first_length | second_length << 4);
    return out + 1 + first_length + second_length;
}

ALWAYS_INLINE uint8_t *pack_cells(uint8_t *out, const Slot *event, const Slot *like) {
    const Word *cells = slot_cells(event), *earlier = slot_cells(like);
    for (size_t i = 0, words = (size_t)(slot_size(event) - 1) * SLOT_WORDS; i < words; i += 2) {
        uint64_t first = cells[i] - earlier[i], second = cells[i + 1] - earlier[i + 1];
        if ((first | second) == 0)
            *out++ = 0;
        else
            out = put_pair(out, zigzag(first), zigzag(second));
    }
    return out;
}

/* Everything but the cells. `like` is the latest event with this head, whose number is `index`. */
ALWAYS_INLINE uint8_t *pack_head_slot(uint8_t *out, Coder *coder, const Slot *event,
                                      const Slot *like, uint8_t index) {
    bool is_span = slot_kind(event) == TIMELINE_KIND_SPAN;
    bool to_end = is_span & (event->start < coder->time);
    uint64_t time = is_span ? event->value : event->start;
    uint64_t step = (to_end ? time : event->start) - coder->time;
    uint64_t value = is_span ? event->value - event->start : zigzag(event->value - like->value);
    unsigned control = to_end ? STEP_IS_TO_END : 0;
    uint8_t *first = out;
    first[1] = index;
    out += 2;
    if (UNLIKELY(like == zero_event)) {
        uint64_t number = head_to_number(event->head);
        *out = (uint8_t)put_number(out + 1, number ^ coder->new_head);
        out += 1 + *out;
        coder->new_head = number;
    }
    if (UNLIKELY(((step | value) >> LOW_BITS | (event->owner ^ coder->owner)) != 0)) {
        uint64_t back = step >> 63 ? PREFIX_STEP_IS_BACK : 0;
        step = back ? 0 - step : step;
        out = put_pair(out, zigzag(event->owner - coder->owner),
                       step >> LOW_BITS | value >> LOW_BITS << 8 | back);
        step = step << 8 >> 8;
        value = value << 8 >> 8;
        coder->owner = event->owner;
        control |= HAS_PREFIX;
    }
    size_t step_length = put_number(out, step), value_length = put_number(out + step_length, value);
    *first = (uint8_t)(control | step_length | value_length << LENGTH_BITS);
    coder->time = time;
    return out + step_length + value_length;
}

/* The short way, for most of any long trace: spans with no cells, a known head, the same owner and
 * short numbers. Returns the first slot that is not one. */
ALWAYS_INLINE const Slot *pack_plain_spans(Packer *packer, KnownHeads *known, const Slot *event,
                                           const Slot *end) {
    uint64_t shape = slot_make_head(0xf, 0, 0) | slot_make_extra(SLOT_MAX_EXTRA);
    uint64_t time = packer->coder.time;
    for (; event != end && (event->head & shape) == SLOT_MARKER; event++) {
        uint64_t start = event->start, finish = event->value;
        uint8_t index = *head_index(known, event->head);
        uint64_t to_end = 0 - (uint64_t)(start < time), length = finish - start;
        uint64_t step = start - time + (length & to_end);
        if (UNLIKELY(known->heads[index] != event->head || index >= packer->coder.head_count ||
                     event->owner != packer->coder.owner || (step | length) > UINT16_MAX))
            break;
        uint8_t *out = packer->out;
        size_t step_length = put_short_number(out + 2, step);
        size_t value_length = put_short_number(out + 2 + step_length, length);
        out[0] = (uint8_t)((to_end & STEP_IS_TO_END) | step_length | value_length << LENGTH_BITS);
        out[1] = index;
        packer->out = out + 2 + step_length + value_length;
        packer->earliest = LESSER(packer->earliest, start);
        packer->latest_stamp = GREATER(packer->latest_stamp, finish);
        time = finish;
    }
    packer->coder.time = time;
    return event;
}

ALWAYS_INLINE void pack_event(Packer *packer, KnownHeads *known, const Slot *slots,
                              const Slot *event) {
    uint8_t *index = head_index(known, event->head);
    const Slot *like = zero_event;
    if (LIKELY(*index < packer->coder.head_count && known->heads[*index] == event->head)) {
        like = slots + known->latest[*index];
    } else {
        *index = packer->coder.head_count++;
        known->heads[*index] = event->head;
        packer->has_links |=
            slot_matters_outside_window(event) || (slot_flags(event) & TIMELINE_RECORD_UNFINISHED);
    }
    known->latest[*index] = (uint16_t)(event - slots);
    packer->out = pack_head_slot(packer->out, &packer->coder, event, like, *index);
    uint64_t stamp = packer->coder.time;
    if (slot_size(event) != 1) {
        packer->out = pack_cells(packer->out, event, like);
        packer->latest = GREATER(packer->latest, stamp);
        stamp = slot_stamp(event);
        packer->earliest = LESSER(packer->earliest, stamp);
    }
    packer->earliest = LESSER(packer->earliest, event->start);
    packer->latest_stamp = GREATER(packer->latest_stamp, stamp);
}

void slots_pack(const Slot *slots, size_t count, uint8_t packed[PACKED_RUN_MAX_BYTES],
                Packing *packing) {
    KnownHeads known = {0};
    Packer packer = {.out = packed, .earliest = UINT64_MAX};
    const Slot *at = slots, *end = slots + LESSER(count, PACKED_RUN_SLOTS);
    size_t skipped = 0;
    while ((at = pack_plain_spans(&packer, &known, at, end)) != end) {
        size_t size = slot_size(at);
        if (UNLIKELY(!slot_is_head(at) || size > (size_t)(slots + count - at))) {
            at++;
            skipped++;
        } else if (LIKELY(size <= (size_t)(end - at))) {
            pack_event(&packer, &known, slots, at);
            at += size;
        } else {
            break;
        }
    }
    uint64_t last = GREATER(packer.latest, packer.latest_stamp);
    *packing = (Packing){.run = {.count = (size_t)(at - slots) - skipped,
                                 .packed = packed,
                                 .packed_bytes = (size_t)(packer.out - packed),
                                 .time = {packer.earliest, last + (last != UINT64_MAX)},
                                 .has_links = packer.has_links},
                         .slots_read = (size_t)(at - slots),
                         .latest_stamp = packer.latest_stamp};
}

/* ---- Unpacking ---- */

/* A length over 8 is damage, and gives 0. */
ALWAYS_INLINE uint64_t get_number(const uint8_t *in, size_t length) {
    static const uint64_t masks[16] = {0,          0xff,         0xffff,         0xffffff,
                                       0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
                                       UINT64_MAX};
    uint64_t number;
    memcpy(&number, in, sizeof number);
    return number & masks[length];
}

ALWAYS_INLINE const uint8_t *get_pair(const uint8_t *in, uint64_t *first, uint64_t *second) {
    size_t first_length = *in & 0xf, second_length = *in >> 4;
    *first = get_number(in + 1, first_length);
    *second = get_number(in + 1 + first_length, second_length);
    return in + 1 + first_length + second_length;
}

ALWAYS_INLINE const uint8_t *unpack_cells(const uint8_t *in, const uint8_t *end, Slot *event,
                                          const Slot *like) {
    Word *cells = (Word *)(event + 1);
    const Word *earlier = slot_cells(like);
    size_t words = (size_t)(slot_size(event) - 1) * SLOT_WORDS;
    for (size_t i = 0; i < words && in <= end; i += 2) {
        uint64_t first = 0, second = 0;
        in = *in == 0 ? in + 1 : get_pair(in, &first, &second);
        cells[i] = earlier[i] + unzigzag(first);
        cells[i + 1] = earlier[i + 1] + unzigzag(second);
    }
    return in;
}

/* `in` is after the event's first two bytes, and its head if that is new. */
ALWAYS_INLINE const uint8_t *unpack_head_slot(const uint8_t *in, unsigned control, Coder *coder,
                                              Slot *event, const Slot *like) {
    uint64_t owner_step, high = 0;
    if (UNLIKELY(control & HAS_PREFIX)) {
        in = get_pair(in, &owner_step, &high);
        coder->owner += unzigzag(owner_step);
    }
    size_t step_length = control & LENGTH_MASK, value_length = control >> LENGTH_BITS & LENGTH_MASK;
    uint64_t step = get_number(in, step_length), value = get_number(in + step_length, value_length);
    if (UNLIKELY(high != 0)) {
        step |= high << LOW_BITS;
        step = high & PREFIX_STEP_IS_BACK ? 0 - step : step;
        value |= high >> 8 << LOW_BITS;
    }
    event->owner = coder->owner;
    coder->time += step;
    if (LIKELY(slot_kind(event) == TIMELINE_KIND_SPAN)) {
        /* A mask, since a branch on this would often be mispredicted. */
        coder->time += value & ((uint64_t)((control & STEP_IS_TO_END) != 0) - 1);
        event->start = coder->time - value;
        event->value = coder->time;
    } else {
        event->start = coder->time;
        event->value = like->value + unzigzag(value);
    }
    return in + step_length + value_length;
}

void slots_unpack(const SlotRun *run, Slot *slots) {
    uint16_t latest[UINT8_MAX + 1];
    Coder coder = {0};
    const uint8_t *in = run->packed, *end = in + run->packed_bytes;
    size_t at = 0, count = run->count;
    while (at < count) {
        Slot *event = slots + at;
        const Slot *like = zero_event;
        unsigned control = in[0], index = in[1];
        in += 2;
        if (LIKELY(index < coder.head_count)) {
            like = slots + latest[index];
            event->head = like->head;
        } else if (index == coder.head_count++) {
            coder.new_head ^= get_number(in + 1, *in & LENGTH_MASK);
            in += 1 + (*in & LENGTH_MASK);
            event->head = head_of_number(coder.new_head);
        } else {
            break;
        }
        latest[index] = (uint16_t)at;
        in = unpack_head_slot(in, control, &coder, event, like);
        size_t size = 1;
        if (UNLIKELY(slot_size(event) != 1)) {
            size = slot_size(event);
            if (size > count - at)
                break;
            in = unpack_cells(in, end, event, like);
        }
        if (UNLIKELY(in > end))
            break;
        at += size;
    }
    memset(slots + at, 0, (count - at) * sizeof(Slot));
}
