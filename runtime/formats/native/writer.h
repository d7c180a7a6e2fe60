/* Encodes traces as a .timeline file (docs/format.md), in pieces of about 64 KiB. One thread at a
 * time may use a writer. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_WRITER_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_WRITER_H

#include "runtime/trace/trace.h"

typedef struct NativeWriter NativeWriter;

typedef enum NativeUse {
    NATIVE_FOR_ANYONE, /* only the names that its events use */
    NATIVE_FOR_DISK    /* every name ahead of the events, and larger pieces: both are cheaper */
} NativeUse;

/* A whole file, for anyone, from traces that share their labels and have no isolate
 * in common. They and their array must outlive the writer. Returns NULL on failure. */
NativeWriter *native_writer_open(const TimelineTrace *const *traces, size_t count,
                                 TimelineWindow window);

/* A file that grows by native_writer_add. Returns NULL on failure. */
NativeWriter *native_writer_open_growing(NativeUse use);

/* Call it only once all earlier pieces are taken, and keep the trace until its own are. Names that
 * the file already has are not repeated. With `last`, the file ends here; `trace` may be NULL. */
void native_writer_add(NativeWriter *writer, const TimelineTrace *trace, bool last);

/* How many slots from the start of a run, which is not packed, take about so many bytes of the
 * file. They are whole events, and at least one. */
size_t native_writer_slots_within(NativeWriter *writer, const SlotRun *run, uint64_t bytes);

/* A time just after the stamps of the file's events so far. */
uint64_t native_writer_events_end(const NativeWriter *writer);

/* For a file whose later events go to another: makes that time its moment, and returns it. Only its
 * end may follow. */
uint64_t native_writer_end_early(NativeWriter *writer);

/* Yields the next piece, valid until the next call; length 0 when there is no more. */
TimelineStatus native_writer_next(NativeWriter *writer, const char **bytes, size_t *length);

/* NULL does nothing. */
void native_writer_close(NativeWriter *writer);

#endif
