/* When each isolate's streams were on, and with what thresholds. storage_lock guards all of it, and
 * changes are made under registry_mutex too. */
#ifndef TIMELINE_RUNTIME_RECORDER_ISOLATES_HISTORY_H
#define TIMELINE_RUNTIME_RECORDER_ISOLATES_HISTORY_H

#include "runtime/trace/periods.h"

enum {
    MAX_ENDED_PERIODS = 1000 /* of one isolate; then the oldest are summed up as one */
};

/* Zeroed, it is empty. */
typedef struct History {
    struct Period *lasting; /* no two have a stream in common */
    struct Period *oldest_ended, *newest_ended;
    uint32_t ended_count;
} History;

/* Call it after switching any of the isolate's streams, or changing a threshold. */
void history_note_switches(TimelineIsolate *isolate);

/* Tells queues when an isolate stopped. */
void history_note_end(uint32_t isolate, uint64_t time);

void history_free(TimelineIsolate *isolate);

/* Gives a trace the periods of one isolate, with the losses that `kept` states. If that is NULL,
 * it gives only those that still last. */
bool history_describe(TimelineTrace *trace, uint32_t isolate, const KeptFrom *kept);

/* Where the reader of a queue stands. */
typedef struct HistoryCursor {
    uint64_t since;   /* its takes so far hold every event that was finished by then */
    uint64_t changes; /* how many it has been told of */
} HistoryCursor;

/* A cursor for a queue that starts now. Call it under registry_mutex. */
HistoryCursor history_follow(void);

/* Gives a take, whose tables are sorted, its moment and its periods: those of its own isolates, and
 * any of the selected ones that have changed. With this take, the reader has had every event that
 * was finished by `until`. The cursor moves only if this succeeds. */
bool history_describe_take(TimelineTrace *trace, uint32_t selector, HistoryCursor *cursor,
                           uint64_t until);

#endif
