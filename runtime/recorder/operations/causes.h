/* Slow operations that fired a trigger, each with a copy of its event, so that the trigger's file
 * holds them whatever the ring has lost by then. */
#ifndef TIMELINE_RUNTIME_RECORDER_OPERATIONS_CAUSES_H
#define TIMELINE_RUNTIME_RECORDER_OPERATIONS_CAUSES_H

#include "runtime/trace/trace.h"

enum {
    MAX_CAUSES = 1024,
    MAX_CAUSE_SLOTS = 8192
};

typedef struct Slowness {
    uint64_t elapsed_ns, limit_ns;
    bool is_open;
} Slowness;

/* Mapped, so only what is used takes memory, and adding takes no heap. */
typedef struct Causes {
    size_t count, used;
    uint64_t slowest_ns;
    uint64_t lost; /* those that there was no room for */
    Slowness slowness[MAX_CAUSES];
    Slot events[MAX_CAUSE_SLOTS]; /* one for each, as the recorder has it */
} Causes;

/* NULL if out of memory. */
Causes *causes_create(void);
void causes_free(Causes *causes);

/* Adds a cause, or counts it as lost. Half of the room is kept for those that are slower than all
 * before them, so that a storm cannot crowd out the worst. */
void causes_add(Causes *causes, Slot head, const Word *cells, Slowness slowness);

/* Moves the causes of one isolate, or ANY_ISOLATE, and the count of those that were lost. With no
 * `to`, they all stay in that count. */
void causes_move(Causes *from, uint32_t isolate, Causes *to);

/* The one isolate of the causes: 0 if there are none, and ANY_ISOLATE if there are several. */
uint32_t causes_isolate(const Causes *causes);
bool causes_include(const Causes *causes, uint32_t isolate);

/* Lists in a snapshot the causes of its isolates, slowest first, and adds the events that it lacks.
 * False if out of memory. */
bool causes_give(const Causes *causes, TimelineTrace *trace);

#endif
