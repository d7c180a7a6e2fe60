/* Atomic access to plain words, with the order in the name. The words stay plain types because
 * they also live in mapped files and in the public header, which C++ reads. */
#ifndef TIMELINE_RUNTIME_ATOMIC_H
#define TIMELINE_RUNTIME_ATOMIC_H

#define LOAD_RELAXED(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define LOAD_ACQUIRE(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE_RELAXED(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#define STORE_RELEASE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

/* These return the old value. */
#define ADD_RELAXED(word, value) __atomic_fetch_add(&(word), value, __ATOMIC_RELAXED)
#define ADD_RELEASE(word, value) __atomic_fetch_add(&(word), value, __ATOMIC_RELEASE)
#define SUBTRACT_RELAXED(word, value) __atomic_fetch_sub(&(word), value, __ATOMIC_RELAXED)
#define SUBTRACT_ACQ_REL(word, value) __atomic_fetch_sub(&(word), value, __ATOMIC_ACQ_REL)
#define EXCHANGE_ACQ_REL(word, value) __atomic_exchange_n(&(word), value, __ATOMIC_ACQ_REL)

/* On failure, `expected` is set to what was found. */
#define SWAP_IF_ACQ_REL(word, expected, value)                                                     \
    __atomic_compare_exchange_n(&(word), &(expected), value, false, __ATOMIC_ACQ_REL,              \
                                __ATOMIC_ACQUIRE)

/* Orders this thread against its own signal handlers, and against being killed. */
#define FENCE_COMPILER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* gcc's TSan refuses fences. It needs none here: the words that they order are all atomic. */
#ifdef __SANITIZE_THREAD__
#define FENCE_ACQUIRE() FENCE_COMPILER()
#define FENCE_RELEASE() FENCE_COMPILER()
#else
#define FENCE_ACQUIRE() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define FENCE_RELEASE() __atomic_thread_fence(__ATOMIC_RELEASE)
#endif

#endif
