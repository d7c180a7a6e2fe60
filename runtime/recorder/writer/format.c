/* printf-formatted arguments. */
#include "runtime/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <timeline/value.h>

TimelineValue timeline_format(TimelineFormatBuffer *buffer, const char *format, ...) {
    int saved = errno;
    va_list args;
    va_start(args, format);
    int length = vsnprintf(buffer->bytes, sizeof buffer->bytes, format, args);
    va_end(args);
    errno = saved;
    if (length <= TIMELINE_MAX_FORMATTED)
        return timeline_string_n(length >= 0 ? buffer->bytes : NULL, (size_t)length);
    TimelineValue value =
        timeline_string_n(buffer->bytes, text_cut_length(buffer->bytes, TIMELINE_MAX_FORMATTED));
    value.flags = TIMELINE_VALUE_CUT;
    return value;
}
