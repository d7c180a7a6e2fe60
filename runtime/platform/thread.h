/* What the library knows of the calling thread. <timeline/companions.h> starts its own threads. */
#ifndef TIMELINE_RUNTIME_PLATFORM_THREAD_H
#define TIMELINE_RUNTIME_PLATFORM_THREAD_H

#include "runtime/platform/system.h"

#include <timeline/companions.h>

#if SYSTEM_POSIX
#include <signal.h>
typedef sigset_t SignalSet;
#else
typedef int SignalSet;
#endif

typedef struct InterruptedPlace InterruptedPlace;

typedef struct ThreadRole {
    InterruptedPlace *interrupted;   /* see signal_work_on_stack */
    TimelineThread_ *library_thread; /* NULL on the host's threads */
    uint32_t mutexes;                /* how many it holds, or is about to */
    bool owns_descriptors;
    bool is_brief; /* as in its plan */
    bool is_exiting, fork_is_followed;
    bool is_ending_process; /* its heap is mapped pages then, too */
    bool signal_safe;       /* see signal_safe_begin */
} ThreadRole;

extern _Thread_local ThreadRole thread_role THREAD_STATE_MODEL;

/* What the thread had before, to be put back. */
typedef struct Interruptions {
    SignalSet signals;
    int cancel, error;
} Interruptions;

/* Between these, signals and cancellation wait, and errno is kept. */
void interruptions_defer(Interruptions *before);
void interruptions_allow(const Interruptions *before);

/* Between these, which do not nest, the library's blocking code may run in a signal handler, in
 * the host's allocator, or in a fork handler, provided that the thread holds no Mutex. It takes
 * its heap from mapped pages, calls no code of the host's and starts no thread. Interruptions
 * are deferred. */
void signal_safe_begin(Interruptions *before);
void signal_safe_end(const Interruptions *before);

/* Whether this is a signal handler on an alternate stack, which is often too small for that. */
bool thread_is_on_signal_stack(void);

#endif
