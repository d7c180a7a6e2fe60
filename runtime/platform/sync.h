/* What happens once, at a fork or at a thread's end, and a lock that readers share. */
#ifndef TIMELINE_RUNTIME_PLATFORM_SYNC_H
#define TIMELINE_RUNTIME_PLATFORM_SYNC_H

#include "runtime/platform/system.h"

#if SYSTEM_HAS_THREADS
#include <pthread.h>
typedef pthread_once_t Once;
typedef pthread_key_t ThreadExitHook;
typedef pthread_rwlock_t SharedLock;
#define ONCE_INIT PTHREAD_ONCE_INIT
#define SHARED_LOCK_INIT PTHREAD_RWLOCK_INITIALIZER
#else
typedef bool Once, ThreadExitHook, SharedLock;
#define ONCE_INIT false
#define SHARED_LOCK_INIT false
#endif

/* Only the first call runs the function. The others wait until it has returned. */
void once_run(Once *once, void (*function)(void));

/* Any of them may be NULL. False if there is no memory. */
bool fork_add_handlers(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* A thread that has armed the hook with a value other than NULL calls the function as it ends. */
bool thread_exit_hook_create(ThreadExitHook *hook, void (*function)(void *value));
bool thread_exit_hook_arm(ThreadExitHook hook, void *value);
void thread_exit_hook_delete(ThreadExitHook hook);

void shared_lock_read(SharedLock *lock);
void shared_lock_write(SharedLock *lock);
void shared_lock_release(SharedLock *lock);

#endif
