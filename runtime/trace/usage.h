/* How a thread spent a long span, or one piece of it: what the stream Threads adds to its event. */
#ifndef TIMELINE_RUNTIME_TRACE_USAGE_H
#define TIMELINE_RUNTIME_TRACE_USAGE_H

#include "runtime/trace/slot.h"

/* Each is a cell of the type CELL_USAGE plus its number, with key 0. The three lengths of time are
 * what is certain, so they may add up to less than the span. */
typedef enum UsageFigure {
    USAGE_CLOCK_NS, /* the thread's CPU clock at the span's start */
    USAGE_CPU_NS,
    USAGE_PREEMPTED_NS, /* ready to run, and waiting for a CPU */
    USAGE_BLOCKED_NS,
    USAGE_MINOR_FAULTS,
    USAGE_MAJOR_FAULTS,
    USAGE_FIGURES
} UsageFigure;

enum {
    CELL_USAGE = 0x30,
    USAGE_SHORTEST_SPAN_NS = 2000000
};

typedef struct Usage {
    uint64_t figures[USAGE_FIGURES];
    size_t known; /* so many, from the first; the others are 0 */
} Usage;

/* What a whole event states. */
static inline Usage slot_usage(const Slot *span) {
    Usage usage = {{0}, 0};
    for (const Word *cell; usage.known < USAGE_FIGURES &&
                           (cell = slot_find_cell(span, CELL_USAGE + (uint32_t)usage.known));)
        usage.figures[usage.known++] = cell[1];
    return usage;
}

/* Whether it has the two figures that viewers call thread time. */
static inline bool usage_has_cpu_time(const Usage *usage) {
    return usage->known > USAGE_CPU_NS;
}

#endif
