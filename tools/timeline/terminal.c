/* Messages, progress and colour. */
#include "runtime/platform/os.h"
#include "runtime/query/print.h"
#include "tools/timeline/tool.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PROGRESS_INTERVAL_NS = 200000000
};

static bool progress_is_shown;
static uint64_t progress_due;

static bool is_capable_terminal(int fd) {
    const char *kind = getenv("TERM");
    return isatty(fd) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *style(Style which) {
    static const char *const codes[] = {[STYLE_PLAIN] = "\033[0m",
                                        [STYLE_HEADING] = "\033[1m",
                                        [STYLE_FAINT] = "\033[2m",
                                        [STYLE_BAD] = "\033[31m",
                                        [STYLE_GOOD] = "\033[32m"};
    static bool decided, coloured;
    if (!decided) {
        const char *refused = getenv("NO_COLOR");
        coloured = is_capable_terminal(STDOUT_FILENO) && !(refused && *refused);
        decided = true;
    }
    return coloured ? codes[which] : "";
}

void print_to(FILE *to, const char *format, ...) {
    va_list args;
    va_start(args, format);
    (void)vfprintf(to, format, args);
    va_end(args);
}

bool write_to_file(const char *bytes, size_t length, void *file) {
    return fwrite(bytes, 1, length, file) == length;
}

void print_harmless(FILE *to, const char *text, size_t length) {
    Printer printer = {.write = write_to_file, .context = to};
    printer_add_harmless(&printer, text, length);
    printer_flush(&printer);
}

static bool begin_progress(const char *activity) {
    uint64_t now = os_monotonic_ns();
    if (now < progress_due)
        return false;
    bool is_first = progress_due == 0; /* quick work shows nothing */
    progress_due = now + PROGRESS_INTERVAL_NS;
    if (is_first || !is_capable_terminal(STDERR_FILENO))
        return false;
    print_to(stderr, "\r\033[K%s", activity);
    return progress_is_shown = true;
}

void progress_count(const char *activity, size_t done, size_t all) {
    if (begin_progress(activity))
        print_to(stderr, " %zu of %zu", done + 1, all);
}

void progress_show(const char *activity, uint64_t bytes, uint64_t total_bytes) {
    if (!begin_progress(activity))
        return;
    print_to(stderr, " %.1f MB", (double)bytes / 1e6);
    if (total_bytes != 0)
        print_to(stderr, " (%.0f%%)", 100 * (double)bytes / (double)total_bytes);
}

/* It writes nothing unless progress_show has been called, so any thread of the agent may note. */
void progress_end(void) {
    if (progress_due == 0)
        return;
    if (progress_is_shown)
        print_to(stderr, "\r\033[K");
    progress_is_shown = false;
    progress_due = 0;
}

__attribute__((format(printf, 1, 0))) static void print_message(const char *format, va_list args) {
    char message[2048];
    (void)vsnprintf(message, sizeof message, format, args);
    progress_end();
    (void)fflush(stdout);
    flockfile(stderr);
    print_to(stderr, "timeline: ");
    print_harmless(stderr, message, strlen(message));
    print_to(stderr, "\n");
    funlockfile(stderr);
}

void note(const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_message(format, args);
    va_end(args);
}

ExitStatus fail(const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_message(format, args);
    va_end(args);
    return EXIT_TROUBLE;
}

ExitStatus fail_with_last_error(void) {
    return fail("%s", timeline_last_error());
}

void exit_for_lack_of_memory(void) {
    _Exit((int)fail("out of memory"));
}
