/* Counting spans into their isolate's profile as they begin and end. A thread that calls these has
 * entered its writer, and the span has FEATURE_PROFILE. */
#ifndef TIMELINE_RUNTIME_RECORDER_PROFILE_COUNTING_H
#define TIMELINE_RUNTIME_RECORDER_PROFILE_COUNTING_H

#include "runtime/recorder/writer/writer.h"

/* For a span that is about to be pushed; for one that was just pushed again. */
void live_profile_enter(Writer *writer, Span *span, TimelineStream *stream, TimelineLabel label);
void live_profile_resume(Writer *writer, Span *span);

/* Counts the piece of stack[index] that ends now. Only a last piece counts its operation. */
void live_profile_leave(Writer *writer, size_t index, uint64_t end, bool is_last);

/* Counts the last piece of a span that is not on this thread's stack. Lane 0 is the thread's. */
void live_profile_end_elsewhere(Writer *writer, Span *span, Interval time, TimelineLabel lane);

/* Counts a span with given times. */
void live_profile_timed(Writer *writer, TimelineStream *stream, TimelineLabel label, Interval time,
                        TimelineLabel lane);

/* Interns a copied name. 0, which goes to the overflow, if no node could come of it. */
TimelineLabel live_profile_label_for(TimelineStream *stream, const char *name);

#endif
