/* A cache of unwinding rules, each of which finds the caller's frame for a range of addresses.
 * libunwind's own makes two system calls for each frame, and knows only exact addresses, so it
 * seldom has the interrupted one. Zeroed, this is empty. */
#ifndef TIMELINE_UNWIND_RULES_H
#define TIMELINE_UNWIND_RULES_H

#include <stddef.h>
#include <stdint.h>

enum {
    MAX_RULES = 2048,
    RULE_WORDS = 48 << 10 /* a rule takes 23 on x86-64 */
};

typedef struct RuleRange {
    uintptr_t start;
    uint32_t length;
    uint32_t first_word;
} RuleRange;

typedef struct Rules {
    size_t count, words_used;
    RuleRange ranges[MAX_RULES]; /* in the order of their starts */
    uint64_t words[RULE_WORDS];  /* only libunwind knows their form */
} Rules;

/* NULL if there is none. */
uint64_t *rules_find(Rules *rules, uintptr_t address);

/* A cache that is full starts afresh. */
void rules_add(Rules *rules, uintptr_t start, uintptr_t end, const void *rule, size_t size);

void rules_clear(Rules *rules);

#endif
