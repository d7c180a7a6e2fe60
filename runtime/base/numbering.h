/* Gives each distinct key a number, counting from 0, so that plain arrays can hold the rest. */
#ifndef TIMELINE_RUNTIME_NUMBERING_H
#define TIMELINE_RUNTIME_NUMBERING_H

#include "runtime/base/heap.h"

#include <timeline/trace.h>

#define NO_NUMBER UINT32_MAX

typedef struct NumberedKey {
    uint64_t wide;
    uint32_t narrow;
    uint32_t number_plus_one; /* 0 while the entry is free */
} NumberedKey;

/* Zeroed, it is empty; heap_free(keys) frees it. */
typedef struct Numbering {
    NumberedKey *keys; /* open addressing; at most half full */
    size_t room;
    uint32_t count;
} Numbering;

/* The key's number, which for a new key is the old `count`. NO_NUMBER if out of memory. */
uint32_t numbering_add(Numbering *numbering, uint64_t wide, uint32_t narrow);

/* NO_NUMBER for a key that has none. */
uint32_t numbering_find(const Numbering *numbering, uint64_t wide, uint32_t narrow);

typedef struct NumberedText {
    char *bytes; /* a NUL follows them */
    uint32_t length;
} NumberedText;

/* The same for text, which it copies. Zeroed, it is empty. */
typedef struct TextNumbering {
    Numbering hashes;
    ARRAY_OF(NumberedText) texts;
} TextNumbering;

uint32_t text_numbering_add(TextNumbering *numbering, const char *bytes, size_t length);
uint32_t text_numbering_find(const TextNumbering *numbering, const char *bytes, size_t length);
void text_numbering_free(TextNumbering *numbering);

#endif
