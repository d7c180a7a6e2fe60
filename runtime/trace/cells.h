/* Encodes arguments as cells (slot.h), for recording and for importers alike. */
#ifndef TIMELINE_RUNTIME_CELLS_H
#define TIMELINE_RUNTIME_CELLS_H

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/trace/slot.h"

#include <string.h>

/* `words` starts a slot. `used` and `room` are even. */
typedef struct Cells {
    Word *words;
    size_t used, room;
    bool cut; /* a cell was left out */
} Cells;

static inline bool value_is_text(TimelineValue value) {
    return value.type >= TIMELINE_TYPE_STRING;
}

/* A text value's length, or more than TIMELINE_MAX_STRING. */
ALWAYS_INLINE size_t value_length(TimelineValue value) {
    if (!value.as.text)
        return 0;
    return value.length == TIMELINE_TERMINATED ? strnlen(value.as.text, TIMELINE_MAX_STRING + 1)
                                               : value.length;
}

/* The caller has checked the room. */
ALWAYS_INLINE void cells_store_bits(Word *cell, uint32_t type, TimelineLabel key, uint64_t bits) {
    cell[0] = cell_make(type, false, 0, key);
    cell[1] = bits;
}

enum {
    TEXT_LOOPLESS_MOST_BYTES = 32 /* that cells_store_text copies with no loop */
};

/* Copies from `size` to twice as many bytes, by two moves that may overlap. */
ALWAYS_INLINE void text_copy_ends(char *copy, const char *text, size_t length, size_t size) {
    memcpy(copy, text, size);
    memcpy(copy + length - size, text + length - size, size);
}

/* Of text that lies in the cells from `at`: the byte that starts the slot after that word's. */
ALWAYS_INLINE void cells_unmark_next_slot(Word *words, size_t at) {
    unsigned char *first = (unsigned char *)(words + (at | (SLOT_WORDS - 1)) + 1);
    if (UNLIKELY(*first == SLOT_MARKER))
        *first = SLOT_MARKER - 1;
}

/* Stores a text cell at words[at], and returns the index after it. It reads only the text's own
 * bytes, and zeroes the rest of the cell so that no older text reaches a file. It has no call to
 * memcpy, so that those who record save no registers. */
ALWAYS_INLINE size_t cells_store_text(Word *words, size_t at, uint64_t cell, const char *text,
                                      size_t length) {
    size_t end = cell_words(at * sizeof(Word) + length); /* as `at` is even */
    memset(words + end - CELL_WORDS, 0, CELL_WORDS * sizeof(Word));
    words[at] = cell;
    char *copy = (char *)(words + at + 1);
    if (LIKELY(length >= 16)) {
        text_copy_ends(copy, text, length, 16);
    } else if (length >= 8) {
        text_copy_ends(copy, text, length, 8);
    } else if (length >= 4) {
        text_copy_ends(copy, text, length, 4);
    } else if (length != 0) {
        text_copy_ends(copy, text, length, 1);
        copy[length / 2] = text[length / 2];
    }
    if (UNLIKELY(length > TEXT_LOOPLESS_MOST_BYTES)) {
        for (size_t done = 16; done + 16 < length; done += 16) {
            memcpy(copy + done, text + done, 16);
            FENCE_COMPILER(); /* or the loop becomes a call again */
        }
        for (size_t word = at + SLOT_WORDS; (word | (SLOT_WORDS - 1)) + 1 < end; word += SLOT_WORDS)
            cells_unmark_next_slot(words, word);
    }
    if (length > (SLOT_WORDS - 1 - at % SLOT_WORDS) * sizeof(Word))
        cells_unmark_next_slot(words, at);
    return end;
}

/* What cells_try_value returns for a value that needs cells_add_value. */
#define CELLS_NOT_SIMPLE SIZE_MAX

/* The short way to add a value that needs no cutting or freeing, and fits: an argument, or text
 * that is the event's name. Returns the words then used. */
ALWAYS_INLINE size_t cells_try_value(Word *words, size_t used, size_t room, bool is_name,
                                     TimelineLabel key, const TimelineValue *value) {
    if (!value_is_text(*value)) {
        if (UNLIKELY(used == room))
            return CELLS_NOT_SIMPLE;
        cells_store_bits(words + used, cell_type_of(value->type), key, value->as.bits);
        return used + CELL_WORDS;
    }
    if (UNLIKELY(value->type > TIMELINE_TYPE_JSON || value->flags != 0 || !value->as.text))
        return CELLS_NOT_SIMPLE;
    size_t length = value_length(*value);
    if (UNLIKELY(length > TIMELINE_MAX_STRING || cell_words(length) > room - used))
        return CELLS_NOT_SIMPLE;
    return cells_store_text(
        words, used, cell_make(is_name ? CELL_NAME : cell_type_of(value->type), false, length, key),
        value->as.text, length);
}

/* The slots that so many words of cells take. */
ALWAYS_INLINE size_t cells_slots(size_t words) {
    return (words + CELL_WORDS) / SLOT_WORDS;
}

/* Pads `used` words to whole slots, and returns how many those are. */
ALWAYS_INLINE size_t cells_pad(Word *words, size_t used) {
    if (used % SLOT_WORDS != 0)
        cells_store_bits(words + used, CELL_PADDING, 0, 0);
    return cells_slots(used);
}

/* These cut what does not fit. None frees owned text. */
void cells_add_bits(Cells *cells, uint32_t type, TimelineLabel key, uint64_t bits);
void cells_add_text(Cells *cells, uint32_t type, TimelineLabel key, TimelineValue text);
void cells_add_value(Cells *cells, TimelineLabel key, TimelineValue value);
void cells_add_arg(Cells *cells, const TimelineArg *arg);

/* Adds what every piece of a suspended span has (slot.h). */
static inline void cells_add_pieces(Cells *cells, uint64_t first_start, uint64_t earlier_ns) {
    cells_add_bits(cells, CELL_FIRST_START, 0, first_start);
    cells_add_bits(cells, CELL_EARLIER_NS, 0, earlier_ns);
}

/* An arrow to or from a span belongs to one piece of it, and is erased from what lives on. */
void cells_erase_flows(Word *cells, size_t words);

/* Adds a copied name, unless it is null, then the arguments; in at most cells_needed words. */
void cells_add_all(Cells *cells, TimelineValue name, const TimelineArg *args, size_t count);
size_t cells_needed(TimelineValue name, const TimelineArg *args, size_t count);

/* The slot's kind for an event whose value has this type. */
static inline uint32_t cells_kind_for(TimelineKind kind, TimelineValue value) {
    if (kind != TIMELINE_KIND_COUNTER)
        return kind;
    if (value.type == TIMELINE_TYPE_DOUBLE)
        return SLOT_KIND_COUNTER_DOUBLE;
    return value.type == TIMELINE_TYPE_UINT ? SLOT_KIND_COUNTER_UINT : TIMELINE_KIND_COUNTER;
}

#endif
