#include "runtime/base/error.h"

#include "runtime/base/atomic.h"
#include "runtime/platform/os.h"
#include "runtime/platform/sync.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    ERROR_BYTES = 512
};

/* The text is in a page that a thread maps when it first fails. Were it thread-local itself, a few
 * plugins that each hold this library would use up the loader's room for such data. */
static _Thread_local char *error_page;
static _Thread_local TimelineStatus last_status;

static ThreadExitHook error_page_key;
static bool error_page_key_made; /* relaxed: once_run orders the key */

static void free_error_page(void *page) {
    os_pages_unmap(page, ERROR_BYTES);
    error_page = NULL;
    last_status = TIMELINE_OK;
}

static void make_error_page_key(void) {
    STORE_RELAXED(error_page_key_made, thread_exit_hook_create(&error_page_key, free_error_page));
}

__attribute__((destructor(101))) static void delete_error_page_key(void) {
    if (EXCHANGE_ACQ_REL(error_page_key_made, false))
        thread_exit_hook_delete(error_page_key);
}

static bool map_error_page(void) {
    static Once once = ONCE_INIT;
    once_run(&once, make_error_page_key);
    error_page = os_pages_map(ERROR_BYTES);
    if (error_page && LOAD_RELAXED(error_page_key_made))
        thread_exit_hook_arm(error_page_key, error_page);
    return error_page != NULL;
}

const char *timeline_last_error(void) {
    if (error_page)
        return error_page;
    return last_status == TIMELINE_OK ? "" : "out of memory";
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
    last_status = status;
    if (!error_page && !map_error_page())
        return status;
    /* Messages quote users' text, and end up on terminals. */
    size_t length = 0;
    for (; message[length]; length++) {
        unsigned char byte = (unsigned char)message[length];
        error_page[length] = (char)(byte < ' ' || byte == 0x7f ? '?' : byte);
    }
    error_page[length] = '\0';
    return status;
}

TimelineStatus error_last_status(void) {
    return last_status;
}

TimelineStatus error_from_os(int code, const char *action, const char *path) {
    return timeline_fail(code == ENOMEM ? TIMELINE_ERROR_MEMORY : TIMELINE_ERROR_IO,
                         "cannot %s %.320s: %s", action, path, strerror(code));
}

TimelineStatus error_prefix(TimelineStatus status, const char *context) {
    return timeline_fail(status, "%.200s: %s", context, timeline_last_error());
}
