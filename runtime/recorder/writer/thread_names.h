/* Threads' names. They live outside the rings, and outlast a thread while events of it remain. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_THREAD_NAMES_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_THREAD_NAMES_H

#include "runtime/recorder/storage/slab.h"

typedef struct NamedThread NamedThread;

extern Lock names_lock;

/* These three are for the thread itself. Adding gives it a new id; NULL if there is no memory. */
NamedThread *thread_name_add(void);
void thread_name_set(NamedThread *thread, const char *name);
void thread_name_retire(NamedThread *thread);

uint32_t thread_name_id(const NamedThread *thread);

typedef ARRAY_OF(uint32_t) ThreadIds;

/* Adds to the trace the names of the threads in two sorted lists. For `ids` it also asks the OS
 * again, since threads are often named after they start. For `queued`, which may be NULL, that
 * would slow every take. */
bool thread_names_copy(TimelineTrace *trace, const ThreadIds *ids, const ThreadIds *queued);

/* Now and then, frees the names of dead threads that no block, ring or queue holds an event of. */
void thread_names_sweep(void);

enum {
    SWEEP_PIECE_SLOTS = 128 /* that it reads at a time, under a lock that hand-overs need */
};

/* These tell the sweep that has these marks to keep a name, or all that some slots refer to. */
void thread_name_mark(uint8_t *marks, uint32_t id);
void thread_names_mark_slots(uint8_t *marks, const Slot *slots, size_t count);

/* In a forked child: every thread but `survivor`, which may be NULL, is gone. */
void thread_names_after_fork(NamedThread *survivor);

#endif
