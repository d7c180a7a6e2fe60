/* Encodes arguments as cells (slot.h), for recording and for importers alike.
 *
 * Words are stored atomically because a snapshot may read an open span's cells while the span is
 * reused. Relaxed: the reader checks the span's generation afterwards (span_read). */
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
    STORE_RELAXED(cell[0], cell_make(type, false, 0, key));
    STORE_RELAXED(cell[1], bits);
}

ALWAYS_INLINE void cells_store_text_word(Word *words, size_t at, uint64_t word) {
    if (UNLIKELY((word & 0xff) == SLOT_MARKER) && at % SLOT_WORDS == 0)
        word--;
    STORE_RELAXED(words[at], word);
}

/* Stores a text cell at words[at], and returns the index after it. It reads only the text's own
 * bytes, and zeroes the rest of the cell so that no older text reaches a file. */
ALWAYS_INLINE size_t cells_store_text(Word *words, size_t at, uint64_t cell, const char *text) {
    size_t length = cell_length(cell);
    size_t end = at + cell_words(length);
    STORE_RELAXED(words[end - 1], 0);
    STORE_RELAXED(words[at++], cell);
    uint64_t word = 0;
    for (size_t done = 8; done <= length; done += 8) {
        memcpy(&word, text + done - 8, 8);
        cells_store_text_word(words, at++, word);
    }
    size_t rest = length % 8;
    if (rest == 0)
        return end;
    if (length > 8) {
        memcpy(&word, text + length - 8, 8);
        word >>= 64 - 8 * rest;
    } else {
        while (rest-- > 0)
            word = word << 8 | (unsigned char)text[rest];
    }
    cells_store_text_word(words, at, word);
    return end;
}

/* Pads `used` words to whole slots, and returns how many those are. */
ALWAYS_INLINE size_t cells_pad(Word *words, size_t used) {
    if (used % SLOT_WORDS != 0)
        cells_store_bits(words + used, CELL_PADDING, 0, 0);
    return (used + CELL_WORDS) / SLOT_WORDS;
}

/* These cut what does not fit. None frees owned text. */
void cells_add_bits(Cells *cells, uint32_t type, TimelineLabel key, uint64_t bits);
void cells_add_text(Cells *cells, uint32_t type, TimelineLabel key, TimelineValue text);
void cells_add_value(Cells *cells, TimelineLabel key, TimelineValue value);
void cells_add_arg(Cells *cells, const TimelineArg *arg);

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
