/* Setting spans aside, and taking them up again. The caller has entered its writer. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_SUSPENSION_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_SUSPENSION_H

#include "runtime/recorder/writer/writer.h"

/* Records as pieces the isolate's spans in stack[from...], and takes them off the stack. Returns
 * the outermost, which leads to the rest; with `linked`, an arrow will join its pieces. */
Span *spans_set_aside(Writer *writer, size_t from, uint32_t isolate, bool linked);

void spans_take_up(Writer *writer, Span *outermost);

/* Now and then, frees the suspended spans of isolates that are gone. */
void suspensions_sweep(void);

#endif
