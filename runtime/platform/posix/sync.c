#include "runtime/platform/sync.h"

#include "runtime/platform/os.h"

#if SYSTEM_HAS_THREADS

void once_run(Once *once, void (*function)(void)) {
    pthread_once(once, function);
}

bool fork_add_handlers(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
#if SYSTEM_POSIX
    return pthread_atfork(before, in_parent, in_child) == 0;
#else
    (void)before, (void)in_parent, (void)in_child;
    return true;
#endif
}

bool thread_exit_hook_create(ThreadExitHook *hook, void (*function)(void *value)) {
    return pthread_key_create(hook, function) == 0;
}

bool thread_exit_hook_arm(ThreadExitHook hook, void *value) {
    return pthread_setspecific(hook, value) == 0;
}

void thread_exit_hook_delete(ThreadExitHook hook) {
    /* This takes a lock of mingw's threads, which one that was killed may hold for ever. */
    if (!os_other_threads_were_killed())
        pthread_key_delete(hook);
}

void shared_lock_read(SharedLock *lock) {
    pthread_rwlock_rdlock(lock);
}

void shared_lock_write(SharedLock *lock) {
    pthread_rwlock_wrlock(lock);
}

void shared_lock_release(SharedLock *lock) {
    pthread_rwlock_unlock(lock);
}

#endif
