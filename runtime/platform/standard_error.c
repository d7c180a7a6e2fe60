/* A daemon may close stderr, and the next file or connection that it opens gets that number. */
#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/platform/file_system.h"
#include "runtime/platform/os.h"

#include <stdarg.h>
#include <stdio.h>
#include <timeline/companions.h>

typedef struct PrintedLine {
    char text[640];
    size_t length;
} PrintedLine;

/* Relaxed: a torn pair matches nothing, and costs one message at most. */
static struct { uint64_t device, inode; } __attribute__((aligned(8))) trusted_stderr;

void timeline_trust_stderr_(void) {
    FileIdentity now = descriptor_identity(STANDARD_ERROR);
    STORE_RELAXED(trusted_stderr.device, now.device);
    STORE_RELAXED(trusted_stderr.inode, now.inode);
}

/* A redirection shows as a terminal, a log that is appended to, or the same file as stdout. */
static bool stderr_takes_messages(void) {
    FileIdentity now = descriptor_identity(STANDARD_ERROR);
    FileIdentity trusted = {LOAD_RELAXED(trusted_stderr.device),
                            LOAD_RELAXED(trusted_stderr.inode)};
    return is_same_file(now, trusted) || fs_is_terminal(STANDARD_ERROR) ||
           is_same_file(now, descriptor_identity(STANDARD_OUTPUT)) ||
           fs_only_appends(STANDARD_ERROR);
}

static void print_to_stderr(void *context) {
    const PrintedLine *line = context;
    int cancel = os_defer_cancel();
    if (stderr_takes_messages())
        fs_write(STANDARD_ERROR, line->text, line->length);
    os_restore_cancel(cancel);
}

void timeline_print_line_(const char *format, ...) {
    PrintedLine line;
    va_list args;
    va_start(args, format);
    int length = vsnprintf(line.text, sizeof line.text, format, args);
    va_end(args);
    line.length = LESSER((size_t)GREATER(length, 0), sizeof line.text - 1);
    line.text[line.length++] = '\n';
    timeline_call_host_(print_to_stderr, &line);
}
