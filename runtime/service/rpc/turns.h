/* Queries that read a trace take turns of a few milliseconds. So a long one holds up no other, and
 * all of them together use one CPU of the host's. The turn is also the lock on every View. */
#ifndef TIMELINE_SERVICE_TURNS_H
#define TIMELINE_SERVICE_TURNS_H

#include "runtime/base/pacer.h"
#include "runtime/platform/waiting.h"

#include <stdatomic.h>
#include <stdint.h>

typedef struct Task Task;

typedef struct Turns {
    OsMutex lock; /* guards the rest, and each task's `next`, `stage` and `is_dumping` */
    OsCondition passed;
    uint64_t next_ticket, served_ticket;
    Task *tasks;
} Turns;

/* One query. Set `turns`, `name` and `tenant`, and zero the rest. */
struct Task {
    Pacer pacer; /* first, so that its address is ours */
    Turns *turns;
    const char *name; /* by which a client asks about it; or NULL */
    uint32_t tenant;

    Task *next;
    const char *stage;
    uint64_t expected_slots, turn_ends;
    bool is_dumping;

    /* These two publish nothing else, so they pair with nothing. */
    _Atomic uint64_t done_slots;
    atomic_bool is_cancelled;
};

void turns_init(Turns *turns);
void turns_destroy(Turns *turns);

/* Between these two, a client can find the task by its name. */
void task_enlist(Task *task);
void task_delist(Task *task);

/* Between these two the task has the turn, but for the steps of this thread's passes. */
void task_take_turn(Task *task);
void task_give_turn(Task *task);

/* Starts the count of its progress again, for work that will read about so many slots. */
void task_begin_stage(Task *task, const char *stage, uint64_t slots);

/* Each of the rest returns false, with the last error set, if the task was cancelled. Any thread
 * may call the first. */
bool task_advance(Task *task, size_t slots);

/* A dump takes no turns, and cannot be stopped once it has begun. So it first waits until its
 * token has few others under way, or clients that ask and leave would pile them up. */
bool task_begin_dump(Task *task);

/* Goes without the turn for a moment. */
bool task_rest(Task *task);

/* Waits until no other task has the flag set, and sets it. Clear it before giving up the turn. */
bool task_claim(Task *task, bool *is_claimed);

#endif
