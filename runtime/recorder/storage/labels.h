/* The process's interned names. The table only grows, so readers take no lock. */
#ifndef TIMELINE_RUNTIME_RECORDER_STORAGE_LABELS_H
#define TIMELINE_RUNTIME_RECORDER_STORAGE_LABELS_H

#include "runtime/recorder/storage/lock.h"
#include "runtime/trace/trace.h"

enum {
    MAX_LABELS = 1 << 18,
    MAX_LABEL_BYTES = 32 << 20
};

/* Names made at run time get half of the table, so that they cannot crowd out the program's. */
typedef enum LabelOrigin {
    LABEL_FROM_PROGRAM,
    LABEL_FROM_RUN_TIME,
    LABEL_IF_KNOWN /* only looks */
} LabelOrigin;

extern Lock labels_lock;

/* Returns 0 if there is no room, or if this thread holds a Lock. */
TimelineLabel label_intern(const TimelineSource *source, LabelOrigin origin);
TimelineLabel label_intern_name(const char *name, LabelOrigin origin);

/* NULL for a token that was never issued. */
const Label *label_find(TimelineLabel id);

/* Lends a trace every label so far. */
void labels_lend(TimelineTrace *trace);

#endif
