/* Reads .timeline files and crash files (docs/format.md) from memory, trusting nothing in them.
 * timeline_trace_read does the same for a path. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_READER_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_READER_H

#include "runtime/trace/meter.h"

enum {
    NATIVE_MAGIC_BYTES = 8
};

/* Whether these bytes start a file of either kind. Give NATIVE_MAGIC_BYTES, or all that there are.
 */
bool native_recognises(const void *bytes, size_t length);

/* Decodes the first `length` bytes of `memory`, which is aligned to 8. The memory then goes with
 * the trace; on failure it is freed and this returns NULL. `name` is for messages. */
TimelineTrace *native_read(TraceMemory memory, size_t length, const char *name);

/* The same for regions that were copied from a live process after `moment`. It gives the trace as
 * it stood then. */
TimelineTrace *native_read_as_of(uint64_t moment, LiveMeters meters, TraceMemory memory,
                                 size_t length, const char *name);

#endif
