#include "runtime/platform/mutex.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/platform/cpu_timer.h"
#include "runtime/platform/os.h"
#include "runtime/platform/thread.h"

enum {
    MUTEX_SPINS = 200, /* about as long as a holder takes to copy a block */
    MUTEX_NAP_NS = 2000000
};

bool mutex_try(Mutex *mutex) {
    thread_role.mutexes++;
    FENCE_COMPILER();
    bool taken = EXCHANGE_ACQ_REL(mutex->held, 1) == 0; /* pairs with mutex_release */
    if (!taken)
        thread_role.mutexes--;
    return taken;
}

static NEVER_INLINE void mutex_wait_for(Mutex *mutex) {
    for (int spin = 0; spin < MUTEX_SPINS; spin++) {
        if (LOAD_RELAXED(mutex->held) == 0 && mutex_try(mutex))
            return;
        os_relax_processor();
    }
    ADD_RELAXED(mutex->sleepers, 1); /* a hint to mutex_release */
    for (unsigned naps = 0; !mutex_try(mutex); naps++) {
        if (SYSTEM_HAS_CPU_TIMERS && naps > 1)
            signal_let_others_in();
        /* What the recorder's locks guard stays readable after a kill between any two stores. */
        if (os_other_threads_were_killed())
            STORE_RELAXED(mutex->held, 0);
        else
            os_wait(&mutex->held, 1, MUTEX_NAP_NS);
    }
    SUBTRACT_RELAXED(mutex->sleepers, 1);
}

void mutex_acquire(Mutex *mutex) {
    if (UNLIKELY(!mutex_try(mutex)))
        mutex_wait_for(mutex);
}

/* A plain store halves the cost of a lock. The price is that a thread which is preempted between
 * these two lines can miss a sleeper, who then wakes by itself. */
void mutex_release(Mutex *mutex) {
    bool awaited = LOAD_RELAXED(mutex->sleepers) != 0;
    STORE_RELEASE(mutex->held, 0); /* pairs with mutex_try */
    FENCE_COMPILER();
    thread_role.mutexes--;
    if (UNLIKELY(awaited))
        os_wake(&mutex->held, false);
}

/* Acquire: pairs with bell_ring, so that a listener who missed the ring sees its cause. */
uint32_t bell_listen(const Bell *bell) {
    return LOAD_ACQUIRE(bell->rings);
}

void bell_wait(Bell *bell, uint32_t heard, uint64_t timeout_ns) {
    os_wait(&bell->rings, heard, timeout_ns);
}

void bell_ring(Bell *bell) {
    ADD_RELEASE(bell->rings, 1); /* pairs with bell_listen */
    os_wake(&bell->rings, true);
}
