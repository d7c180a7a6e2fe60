/* Numbered operations, and what a trace holds of each. */
#ifndef TIMELINE_TESTS_KEEP_OPERATIONS_H
#define TIMELINE_TESTS_KEEP_OPERATIONS_H

#include "tests/keep/events.h"

/* The events of the operation whose argument "n" is its index. */
typedef struct Found {
    unsigned begins; /* async begins, or frame marks */
    unsigned ends;   /* async ends, or last pieces */
    unsigned running, asleep;
    uint32_t flags;     /* of the begin */
    uint64_t start;     /* likewise */
    size_t text_length; /* of the argument "text" */
} Found;

typedef struct Findings {
    Found *of;
    size_t count;
    uint64_t finished; /* events of any kind */
    uint64_t kept, offered;
} Findings;

/* Takes the trace. It fails the test for a numbered begin or span that lacks the name "Operation",
 * or the name of its thread. Numbers from `count` on are ignored. */
Findings findings_in(TimelineTrace *trace, size_t count);
void findings_free(Findings *findings);

/* Records so many events, which take a slot each. */
void record_noise(TimelineStream *stream, unsigned count);

/* Runs the first turn of a coroutine, which opens a span with this number. */
TimelineSuspension start_sleeper(TimelineStream *stream, size_t number, TimelineEvent *span);

#endif
