/* The operations that are open, and copies of them for any thread to take. */
#ifndef TIMELINE_RUNTIME_RECORDER_OPERATIONS_OPEN_H
#define TIMELINE_RUNTIME_RECORDER_OPERATIONS_OPEN_H

#include "runtime/recorder/writer/writer.h"
#include "runtime/trace/restore.h"

/* Counts an isolate's open spans that have ever been suspended. They are on no stack while they
 * sleep, so only a search of all records finds them, which an isolate that has none is spared. */
void open_count_suspended(uint32_t id, int change);

/* Copies of open operations, and the records that they were read from. Zeroed, it is empty. */
typedef struct OpenCopies {
    SlotArray events;
    ARRAY_OF(TimelineEvent) records; /* one for each event */
    uint64_t taken_at;               /* just before open_copy_all began */
    bool measures_usage;             /* spans on stacks get the figures of the stream Threads */

    /* NULL wants all. It may be called under a writer's lock. */
    bool (*wants)(const struct OpenCopies *self, const Slot *copy);
} OpenCopies;

/* Under the writer's lock: appends its open spans that had begun by `until`, innermost first. It
 * allocates nothing, and returns false if it needs more room. */
bool open_copy_stack(OpenCopies *copies, const Writer *writer, uint32_t isolate, uint64_t until);

/* Makes more room than open_copy_stack last had. False if out of memory. */
bool open_copies_grow(OpenCopies *copies);

/* Appends all that is open in one isolate, or ANY_ISOLATE. What stays open meanwhile is copied at
 * least once, wherever it moves. */
bool open_copy_all(OpenCopies *copies, uint32_t isolate);

void open_copies_free(OpenCopies *copies);

#endif
