/* Locks and waits. Unlike those of pthreads, these are ready when zeroed
 * (as in mapped pages, or after a fork), work in a signal handler, and are never cancelled. */
#ifndef TIMELINE_RUNTIME_PLATFORM_MUTEX_H
#define TIMELINE_RUNTIME_PLATFORM_MUTEX_H

#include <stdbool.h>
#include <stdint.h>

typedef struct Mutex {
    uint32_t held, sleepers;
} Mutex;

void mutex_acquire(Mutex *mutex);
bool mutex_try(Mutex *mutex);
void mutex_release(Mutex *mutex);

/* To wait for a condition: listen, test the condition, then wait with what was heard. */
typedef struct Bell {
    uint32_t rings;
} Bell;

#define BELL_FOREVER UINT64_MAX

uint32_t bell_listen(const Bell *bell);
void bell_wait(Bell *bell, uint32_t heard, uint64_t timeout_ns); /* may return early */
void bell_ring(Bell *bell);

#endif
