/* Copies a live process's rings, while its threads overwrite them. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_PROCESS_RINGS_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_PROCESS_RINGS_H

#include "runtime/formats/native/process_image.h"

/* A ring as it was when it was listed. */
typedef struct LiveRing {
    uint64_t address, serial, capacity, appended_until;
    uint32_t isolate;
} LiveRing;

typedef ARRAY_OF(LiveRing) LiveRings;

/* Replaces the list with the rings of isolates, the most lately used first. Returns about how many
 * bytes their copies will take. */
uint64_t rings_plan(ProcessImage *image, LiveRings *rings);

/* How much of what a ring held at the moment was overwritten before it could be copied. */
typedef enum Overtaken {
    OVERTAKEN_LITTLE,
    OVERTAKEN_MOSTLY,
    OVERTAKEN_WHOLLY
} Overtaken;

/* Copies the planned rings, and those that have been made or moved since. Returns the worst. */
Overtaken rings_copy(ProcessImage *image, LiveRings *planned, uint64_t moment);

#endif
