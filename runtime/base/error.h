/* Failures that several parts report in the same words. timeline_fail reports the rest. */
#ifndef TIMELINE_RUNTIME_ERROR_H
#define TIMELINE_RUNTIME_ERROR_H

#include <timeline/base.h>

/* It is in heap.c, so that the service's copy of the heap needs no copy of the last error. */
TimelineStatus error_out_of_memory(void);

/* "cannot ACTION PATH: REASON", where the reason is that of the errno value `code`. */
TimelineStatus error_from_os(int code, const char *action, const char *path);

/* The status that came with the current message, as from a call that returned NULL. */
TimelineStatus error_last_status(void);

/* Puts "CONTEXT: " before the current message. */
TimelineStatus error_prefix(TimelineStatus status, const char *context);

#endif
