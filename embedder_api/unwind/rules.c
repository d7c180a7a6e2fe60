#include "rules.h"

#include <string.h>

static size_t count_starts_up_to(const Rules *rules, uintptr_t address) {
    size_t low = 0, high = rules->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (rules->ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t *rules_find(Rules *rules, uintptr_t address) {
    size_t count = count_starts_up_to(rules, address);
    const RuleRange *range = count > 0 ? &rules->ranges[count - 1] : NULL;
    return range && address - range->start < range->length ? &rules->words[range->first_word]
                                                           : NULL;
}

void rules_add(Rules *rules, uintptr_t start, uintptr_t end, const void *rule, size_t size) {
    size_t words = (size + sizeof *rules->words - 1) / sizeof *rules->words;
    if (words > RULE_WORDS || end - start > UINT32_MAX)
        return;
    if (rules->count == MAX_RULES || rules->words_used + words > RULE_WORDS)
        rules_clear(rules);
    size_t before = count_starts_up_to(rules, start);
    RuleRange *range = &rules->ranges[before];
    memmove(range + 1, range, (rules->count++ - before) * sizeof *range);
    *range = (RuleRange){start, (uint32_t)(end - start), (uint32_t)rules->words_used};
    memcpy(&rules->words[rules->words_used], rule, size);
    rules->words_used += words;
}

void rules_clear(Rules *rules) {
    rules->count = rules->words_used = 0;
}
