/* Lets a thread follow, interrupt and cancel its own long passes over a trace. */
#ifndef TIMELINE_RUNTIME_PACER_H
#define TIMELINE_RUNTIME_PACER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct Pacer {
    /* Hears that so many more slots are done, and may block. It returns false, with the last error
     * set, to end the pass. */
    bool (*step)(struct Pacer *self, size_t slots);
} Pacer;

/* Sets this thread's pacer, or takes it away with NULL. */
void pacer_set(Pacer *pacer);

/* A pass calls this about once for each segment. With no pacer it returns true. */
bool pacer_step(size_t slots);

#endif
