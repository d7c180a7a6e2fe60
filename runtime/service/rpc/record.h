/* The replies to `record` that are under way. */
#ifndef TIMELINE_SERVICE_RECORD_H
#define TIMELINE_SERVICE_RECORD_H

#include <timeline.h>

#include <pthread.h>

typedef struct LiveRecording LiveRecording;

typedef struct Recordings {
    /* One recording at a time switches streams. That calls observers, which may take `lock`, so
     * take this one first. */
    pthread_mutex_t switching;
    pthread_mutex_t lock; /* guards the list */
    pthread_cond_t one_left;
    LiveRecording *first;
} Recordings;

void recordings_init(Recordings *recordings);
void recordings_destroy(Recordings *recordings);

/* Has those of an isolate, with a name, end their files; 0 and NULL match any. Returns how many. */
size_t recordings_stop(Recordings *recordings, uint32_t isolate, const char *name);

/* Waits until their clients have taken them all. */
void recordings_await(Recordings *recordings, const struct timespec *deadline);

#endif
