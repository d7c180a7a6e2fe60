#include "runtime/os/mutex.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MUTEX_FREE,
    MUTEX_HELD,
    MUTEX_AWAITED
};

/* About as long as a holder takes to copy a block. */
enum {
    MUTEX_SPINS = 200
};

/* From <linux/futex.h>, which a musl toolchain may lack. */
enum {
    FUTEX_PRIVATE_WAIT = 128,
    FUTEX_PRIVATE_WAKE = 129
};

static void futex_call(uint32_t *word, int operation, uint32_t value, uint64_t timeout_ns) {
    long timeout[2] = {(long)LESSER(timeout_ns / 1000000000, INT_MAX),
                       (long)(timeout_ns % 1000000000)};
    int saved = errno;
    syscall(SYS_futex, word, operation, value, timeout_ns == BELL_FOREVER ? NULL : timeout);
    errno = saved;
}

/* Each change of `state` acquires from, and releases to, the others in this file. */
bool mutex_try(Mutex *mutex) {
    uint32_t expected = MUTEX_FREE;
    return SWAP_IF_ACQ_REL(mutex->state, expected, MUTEX_HELD);
}

void mutex_acquire(Mutex *mutex) {
    for (int spin = 0; spin < MUTEX_SPINS; spin++) {
        if (LOAD_RELAXED(mutex->state) == MUTEX_FREE && mutex_try(mutex))
            return;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
    }
    while (EXCHANGE_ACQ_REL(mutex->state, MUTEX_AWAITED) != MUTEX_FREE)
        futex_call(&mutex->state, FUTEX_PRIVATE_WAIT, MUTEX_AWAITED, BELL_FOREVER);
}

void mutex_release(Mutex *mutex) {
    if (EXCHANGE_ACQ_REL(mutex->state, MUTEX_FREE) == MUTEX_AWAITED)
        futex_call(&mutex->state, FUTEX_PRIVATE_WAKE, 1, BELL_FOREVER);
}

/* Acquire: pairs with bell_ring, so that a listener who missed the ring sees its cause. */
uint32_t bell_listen(const Bell *bell) {
    return LOAD_ACQUIRE(bell->rings);
}

void bell_wait(Bell *bell, uint32_t heard, uint64_t timeout_ns) {
    futex_call(&bell->rings, FUTEX_PRIVATE_WAIT, heard, timeout_ns);
}

void bell_ring(Bell *bell) {
    ADD_RELEASE(bell->rings, 1); /* pairs with bell_listen */
    futex_call(&bell->rings, FUTEX_PRIVATE_WAKE, INT_MAX, BELL_FOREVER);
}
