/* Reads what another process has recorded straight from its memory, with no help from it. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_PROCESS_READER_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_PROCESS_READER_H

#include "runtime/platform/other_process.h"
#include "runtime/trace/trace.h"

typedef enum ProcessPart {
    PROCESS_EVERYTHING,
    PROCESS_TABLES /* isolates, names, the origin and when streams were on, but no event */
} ProcessPart;

/* The trace of one of its recorders as of now. Returns NULL, with the last error set, on failure.
 */
TimelineTrace *process_read(const OtherProcess *process, size_t recorder, ProcessPart part);

#endif
