/* Setting spans aside, and taking them up again. The caller has entered its writer. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_SUSPENSION_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_SUSPENSION_H

#include "runtime/recorder/writer/writer.h"

static inline uint64_t thread_latest_stamp(void) {
    return this_thread.writer ? clock_last(&this_thread.writer->clock) : 0;
}

/* Records as pieces the isolate's spans in stack[from...], and takes them off the stack. It may
 * be ANY_ISOLATE. Returns the outermost, which leads to the rest; with `linked`, an arrow will join
 * its pieces. */
Span *spans_set_aside(Writer *writer, size_t from, uint32_t isolate, bool linked);

void spans_take_up(Writer *writer, Span *outermost);

/* Sets those spans aside, under a new ticket. */
TimelineSuspension suspension_make(Writer *writer, size_t from, uint32_t isolate);

/* Only one claim of a ticket succeeds, and that caller then owns the spans. */
bool suspension_claim(TimelineSuspension suspension);

/* Now and then, frees the suspended spans of isolates that are gone. */
void suspensions_sweep(void);

#endif
