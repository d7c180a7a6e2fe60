#include "runtime/base/numbering.h"

#include "runtime/base/hash.h"
#include "runtime/base/hints.h"

#include <string.h>

static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15U;
    return bits ^ bits >> 29;
}

/* The key's entry, or the free one where it belongs. */
static inline NumberedKey *numbering_place(const Numbering *numbering, uint64_t wide,
                                           uint32_t narrow) {
    /* Ids often count up, so neighbours are kept together, where they share a cache line. */
    for (size_t at = (size_t)(scramble(scramble(wide / 8) + narrow) + wide % 8);; at++) {
        NumberedKey *key = &numbering->keys[at & (numbering->room - 1)];
        if (key->number_plus_one == 0 || (key->wide == wide && key->narrow == narrow))
            return key;
    }
}

static NEVER_INLINE bool numbering_grow(Numbering *numbering) {
    Numbering grown = {.room = GREATER(numbering->room * 2, 16), .count = numbering->count};
    grown.keys = heap_allocate_zeroed(grown.room, sizeof(NumberedKey));
    if (!grown.keys)
        return false;
    for (size_t i = 0; i < numbering->room; i++) {
        NumberedKey key = numbering->keys[i];
        if (key.number_plus_one != 0)
            *numbering_place(&grown, key.wide, key.narrow) = key;
    }
    heap_free(numbering->keys);
    *numbering = grown;
    return true;
}

uint32_t numbering_add(Numbering *numbering, uint64_t wide, uint32_t narrow) {
    if (numbering->count >= numbering->room / 2 && !numbering_grow(numbering))
        return NO_NUMBER;
    NumberedKey *key = numbering_place(numbering, wide, narrow);
    if (key->number_plus_one == 0)
        *key = (NumberedKey){wide, narrow, ++numbering->count};
    return key->number_plus_one - 1;
}

uint32_t numbering_find(const Numbering *numbering, uint64_t wide, uint32_t narrow) {
    return numbering->count != 0 ? numbering_place(numbering, wide, narrow)->number_plus_one - 1
                                 : NO_NUMBER;
}

uint32_t text_numbering_add(TextNumbering *numbering, const char *bytes, size_t length) {
    if (!ARRAY_RESERVE(numbering->texts, 1))
        return NO_NUMBER;
    uint64_t hash = hash_text((TimelineText){bytes, (uint32_t)length, false});
    for (uint32_t collisions = 0;; collisions++) {
        uint32_t number = numbering_add(&numbering->hashes, hash, collisions);
        if (number == NO_NUMBER)
            return number;
        NumberedText *text = &numbering->texts.items[number];
        if (number == numbering->texts.count) {
            numbering->texts.count++;
            text->bytes = NULL;
        }
        if (!text->bytes) { /* new, or left so by a failed allocation */
            *text = (NumberedText){heap_allocate(length + 1), (uint32_t)length};
            if (!text->bytes)
                return NO_NUMBER;
            memcpy(text->bytes, bytes, length);
            text->bytes[length] = '\0';
            return number;
        }
        if (text->length == length && memcmp(text->bytes, bytes, length) == 0)
            return number;
    }
}

COLD uint32_t text_numbering_find(const TextNumbering *numbering, const char *bytes,
                                  size_t length) {
    uint64_t hash = hash_text((TimelineText){bytes, (uint32_t)length, false});
    for (uint32_t collisions = 0;; collisions++) {
        uint32_t number = numbering_find(&numbering->hashes, hash, collisions);
        const NumberedText *text = number != NO_NUMBER ? &numbering->texts.items[number] : NULL;
        if (!text ||
            (text->bytes && text->length == length && memcmp(text->bytes, bytes, length) == 0))
            return number;
    }
}

void text_numbering_free(TextNumbering *numbering) {
    for (size_t i = 0; i < numbering->texts.count; i++)
        heap_free(numbering->texts.items[i].bytes);
    heap_free(numbering->texts.items);
    heap_free(numbering->hashes.keys);
}
