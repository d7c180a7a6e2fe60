/* Reads decimal numbers exactly. A double cannot hold a time since 1970 to the nanosecond. */
#ifndef TIMELINE_RUNTIME_DECIMAL_H
#define TIMELINE_RUNTIME_DECIMAL_H

#include <timeline/trace.h>

/* The text's number times 10^`shift`, rounded. It may have a sign, a fraction and an exponent.
 * False if it is anything else, or does not fit. */
bool decimal_read(TimelineText text, int shift, int64_t *number);

#endif
