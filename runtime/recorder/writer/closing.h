/* Turning open spans into events. The caller has entered its writer. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_CLOSING_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_CLOSING_H

#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/writer/writer.h"

/* Records stack[index], or a piece of it, as ending at `end`, with these TIMELINE_RECORD flags.
 * It stays open. False if a threshold left it out. */
bool span_record(Writer *writer, size_t index, uint64_t end, uint32_t flags, uint64_t flow_out);

/* Records it and retires it. It stays on the stack. */
void span_close(Writer *writer, size_t index, uint64_t end, uint32_t flags);

/* Closes as unwound, and removes, the spans in stack[from...] of one isolate, or ANY_ISOLATE. */
void spans_unwind(Writer *writer, size_t from, uint32_t isolate);

/* Ends a valid event that is not on this thread's stack: it is suspended, or another thread's. */
void span_end_elsewhere(Writer *writer, TimelineEvent event, uint32_t flags);

/* Records the last piece of a sleeping span that will never run again. The caller holds its lock.
 */
void span_record_abandoned(Writer *writer, Span *span);

#endif
