/* Hashes for keys and ids. */
#ifndef TIMELINE_RUNTIME_HASH_H
#define TIMELINE_RUNTIME_HASH_H

#include <timeline/trace.h>

/* Multiplying by this spreads a number over the high bits. */
#define HASH_SPREAD UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * HASH_SPREAD;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93U;
    return hash ^ hash >> 32;
}

/* Text is hashed with its length. */
uint64_t hash_text(TimelineText text);

#endif
