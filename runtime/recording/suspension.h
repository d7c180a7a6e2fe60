/* Setting spans aside, and taking them up again. The caller has entered its writer. */
#ifndef TIMELINE_RUNTIME_SUSPENSION_H
#define TIMELINE_RUNTIME_SUSPENSION_H

#include "runtime/recording/writer.h"

/* Records as pieces the isolate's spans in stack[from...], and takes them off the stack. Returns
 * the outermost, which leads to the rest; with `linked`, an arrow will join its pieces. */
Span *spans_set_aside(Writer *writer, size_t from, uint32_t isolate, bool linked);

void spans_take_up(Writer *writer, Span *outermost);

/* An isolate was freed with so many spans suspended. Now and then this frees all such spans. */
void suspensions_orphan(size_t spans);

#endif
