#include "runtime/recorder/storage/lock.h"

#include "runtime/base/atomic.h"

#include <stddef.h>

_Thread_local ThreadState this_thread THREAD_STATE_MODEL;

void hold_begin(void) {
    bool first = this_thread.holds++ == 0;
    FENCE_COMPILER();
    if (first) {
        this_thread.parked = this_thread.ready;
        this_thread.ready = NULL;
    }
    FENCE_COMPILER();
}

void hold_end(void) {
    FENCE_COMPILER();
    if (this_thread.holds == 1)
        this_thread.ready = this_thread.parked;
    FENCE_COMPILER();
    this_thread.holds--;
}

void lock_acquire(Lock *lock) {
    hold_begin();
    mutex_acquire(&lock->mutex);
}

void lock_release(Lock *lock) {
    mutex_release(&lock->mutex);
    hold_end();
}
