/* Which module holds an address, found with no lock and no allocation. */
#ifndef TIMELINE_UNWIND_MODULES_H
#define TIMELINE_UNWIND_MODULES_H

#include <timeline/companions.h>

enum {
    MAX_KNOWN_MODULES = 128
};

typedef struct Module {
    uintptr_t start, end, bias;
    const uint8_t *eh_frame_header; /* may be NULL */
    uint64_t identity;              /* a hash of its name and build id */
    uint64_t checked_in;            /* the last sample in which it is known to be loaded */
    TimelineLabel label;            /* 0 until it has one */
} Module;

/* Zeroed, it is ready. */
typedef struct Modules {
    Module known[MAX_KNOWN_MODULES];
    size_t count;
    uint64_t sample;    /* the caller counts these */
    bool has_forgotten; /* so what was learned about addresses may be stale; the caller clears it */
} Modules;

/* NULL if the address is in none. The result lasts until the next call. */
const Module *modules_find(Modules *modules, uintptr_t address, TimelineInternFn_ intern);

#endif
