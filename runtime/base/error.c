#include "runtime/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    ERROR_BYTES = 512
};

static _Thread_local char last_error[ERROR_BYTES];
static _Thread_local TimelineStatus last_status;

const char *timeline_last_error(void) {
    return last_error;
}

const char *timeline_version(void) {
    return TIMELINE_VERSION;
}

TimelineStatus timeline_fail(TimelineStatus status, const char *format, ...) {
    char message[ERROR_BYTES]; /* the arguments may quote the current message */
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    /* Messages quote users' text, and end up on terminals. */
    size_t length = 0;
    for (; message[length]; length++) {
        unsigned char byte = (unsigned char)message[length];
        last_error[length] = (char)(byte < ' ' || byte == 0x7f ? '?' : byte);
    }
    last_error[length] = '\0';
    last_status = status;
    return status;
}

TimelineStatus error_last_status(void) {
    return last_status;
}

TimelineStatus error_out_of_memory(void) {
    return timeline_fail(TIMELINE_ERROR_MEMORY, "out of memory");
}

TimelineStatus error_from_os(int code, const char *action, const char *path) {
    return timeline_fail(code == ENOMEM ? TIMELINE_ERROR_MEMORY : TIMELINE_ERROR_IO,
                         "cannot %s %.320s: %s", action, path, strerror(code));
}

TimelineStatus error_prefix(TimelineStatus status, const char *context) {
    return timeline_fail(status, "%.200s: %s", context, last_error);
}
