/* The system's own ways to wait, for the service. Its library cannot share mutex.h, which keeps
 * count in the core's state for each thread. */
#ifndef TIMELINE_RUNTIME_PLATFORM_WAITING_H
#define TIMELINE_RUNTIME_PLATFORM_WAITING_H

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

typedef pthread_mutex_t OsMutex;
#define OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER

static inline void os_mutex_init(OsMutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

static inline void os_mutex_destroy(OsMutex *mutex) {
    pthread_mutex_destroy(mutex);
}

static inline void os_mutex_lock(OsMutex *mutex) {
    pthread_mutex_lock(mutex);
}

static inline void os_mutex_unlock(OsMutex *mutex) {
    pthread_mutex_unlock(mutex);
}

typedef pthread_cond_t OsCondition;

static inline void os_condition_init(OsCondition *condition) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

static inline void os_condition_destroy(OsCondition *condition) {
    pthread_cond_destroy(condition);
}

static inline void os_condition_broadcast(OsCondition *condition) {
    pthread_cond_broadcast(condition);
}

static inline void os_condition_wait(OsCondition *condition, OsMutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

/* False once os_monotonic_ns has passed the deadline. */
static inline bool os_condition_wait_until(OsCondition *condition, OsMutex *mutex,
                                           uint64_t deadline_ns) {
    struct timespec deadline = {(time_t)(deadline_ns / 1000000000),
                                (long)(deadline_ns % 1000000000)};
    return pthread_cond_timedwait(condition, mutex, &deadline) == 0;
}

/* It starts at 0. A signal handler may post it. */
typedef sem_t OsSemaphore;

static inline void os_semaphore_init(OsSemaphore *semaphore) {
    sem_init(semaphore, 0, 0);
}

static inline void os_semaphore_post(OsSemaphore *semaphore) {
    sem_post(semaphore);
}

static inline void os_semaphore_wait(OsSemaphore *semaphore) {
    while (sem_wait(semaphore) != 0 && errno == EINTR) {
    }
}

#endif
