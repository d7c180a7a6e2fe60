#include "runtime/base/hash.h"

#include <string.h>

uint64_t hash_text(TimelineText text) {
    uint64_t hash = text.length * HASH_SPREAD, word = 0;
    size_t at = 0;
    for (; text.length - at > sizeof word; at += sizeof word) {
        memcpy(&word, text.bytes + at, sizeof word);
        hash = (hash ^ word) * HASH_SPREAD;
        hash ^= hash >> 32;
    }
    if (text.length >= sizeof word)
        memcpy(&word, text.bytes + text.length - sizeof word, sizeof word);
    else
        for (; at < text.length; at++)
            word = word << 8 | (unsigned char)text.bytes[at];
    return hash_mix(hash, word);
}
