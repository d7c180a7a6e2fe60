/* The replies to `record` that are under way. */
#ifndef TIMELINE_SERVICE_RECORD_H
#define TIMELINE_SERVICE_RECORD_H

#include "runtime/platform/waiting.h"

#include <timeline.h>

typedef struct LiveRecording LiveRecording;

typedef struct Recordings {
    /* One recording at a time switches streams. That calls observers, which may take `lock`, so
     * take this one first. */
    OsMutex switching;
    OsMutex lock; /* guards the list */
    OsCondition one_left;
    LiveRecording *first;
} Recordings;

void recordings_init(Recordings *recordings);
void recordings_destroy(Recordings *recordings);

/* Has those of an isolate, with a name, end their files; 0 and NULL match any. Returns how many. */
size_t recordings_stop(Recordings *recordings, uint32_t isolate, const char *name);

/* Waits until their clients have taken them all. */
void recordings_await(Recordings *recordings, uint64_t deadline);

#endif
