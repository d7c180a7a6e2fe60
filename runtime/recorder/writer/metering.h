/* Measures whether a thread runs or waits, for the stream Threads.
 *
 * Asking the kernel costs too much for each span. But a thread renews its clock before any stamp
 * that is a millisecond past the last renewal, and takes a reading then. So every span starts just
 * after a reading, and every long one is open at a later one, where it is marked to leave the short
 * way of ending. Only its own thread changes a writer's Meter, and under the writer's lock. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_METERING_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_METERING_H

#include "runtime/recorder/writer/writer.h"

/* These two are for the thread that has entered the writer. The first does nothing unless Threads
 * is on in some isolate. */
void metering_read(Writer *writer);
Usage metering_finish_span(Writer *writer, Interval time);

/* For any thread, under the writer's lock: adds the figures so far to the copy of an open span,
 * which has room for the largest event. `now` starts zeroed, and serves all the writer's spans. */
void metering_describe_copy(const Writer *writer, Slot *copy, MeterReading *now);

#endif
