#include "runtime/platform/thread_counters.h"

#include "runtime/base/hints.h"
#include "runtime/platform/os.h"

#if SYSTEM_LINUX

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    TASK_PATH_BYTES = 48,
    TASK_LINE_BYTES = 256
};

/* As stpcpy, for a number, or for `own` in place of 0. snprintf is not safe in a signal handler. */
static char *append_id(char *end, uint32_t id, const char *own) {
    char digits[12] = "", *first = digits + sizeof digits - 1;
    for (uint32_t left = id; left != 0; left /= 10)
        *--first = (char)('0' + left % 10);
    return stpcpy(end, id != 0 ? first : own);
}

/* Opens, reads and closes one of a thread's files in /proc. A host that closes descriptors blindly
 * may meanwhile have given the number to a file of its own. So the read moves no offset, and the
 * close is left out if the answer is not the kernel's. */
static bool read_task_file(OsThread thread, const char *name, char line[TASK_LINE_BYTES]) {
    char path[TASK_PATH_BYTES], *end = stpcpy(path, "/proc/");
    if (thread.id != 0)
        end = stpcpy(append_id(end, thread.process, "self"), "/task/");
    (void)stpcpy(stpcpy(append_id(end, thread.id, "thread-self"), "/"), name);
    int cancel = os_defer_cancel();
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd >= 0 ? pread(fd, line, TASK_LINE_BYTES - 1, 0) : 0;
    line[got > 0 ? got : 0] = '\0';
    size_t number_length = strspn(line, "0123456789");
    bool is_read = number_length != 0 && line[number_length] == ' ';
    bool is_refused = got < 0 && errno != EBADF && errno != ESPIPE && errno != EISDIR;
    if (is_read || is_refused)
        close(fd);
    os_restore_cancel(cancel);
    return is_read;
}

/* The number after so many spaces, or 0. */
static uint64_t number_in_line(const char *line, int spaces) {
    for (; line && spaces > 0; spaces--)
        line = strchr(line + 1, ' ');
    return line ? strtoull(line, NULL, 10) : 0;
}

/* A kernel that does not keep these figures gives zeroes, even for the count of turns on a CPU. */
static bool read_schedstat(ThreadCounters *counters, OsThread thread, char line[TASK_LINE_BYTES]) {
    counters->has_queued_ns =
        read_task_file(thread, "schedstat", line) && number_in_line(line, 2) != 0;
    if (counters->has_queued_ns)
        counters->queued_ns = number_in_line(line, 1);
    return counters->has_queued_ns;
}

/* The CPU time in getrusage is as old as the latest tick, so the clock is read too. */
static bool update_own_counters(ThreadCounters *counters) {
    struct timespec time;
    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) != 0)
        return false;
    counters->cpu_ns = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    struct rusage usage;
    bool had_counts = counters->has_counts;
    counters->has_counts = getrusage(RUSAGE_THREAD, &usage) == 0;
    if (!counters->has_counts)
        return true;
    /* The time in the queue grows only with a switch. */
    char line[TASK_LINE_BYTES];
    if (!had_counts || counters->sleeps != (uint64_t)usage.ru_nvcsw ||
        counters->preemptions != (uint64_t)usage.ru_nivcsw)
        read_schedstat(counters, (OsThread){0, 0}, line);
    counters->sleeps = (uint64_t)usage.ru_nvcsw;
    counters->preemptions = (uint64_t)usage.ru_nivcsw;
    counters->minor_faults = (uint64_t)usage.ru_minflt;
    counters->major_faults = (uint64_t)usage.ru_majflt;
    return true;
}

/* The state is read first: a thread that is asleep then has finished all its waits for a CPU, and
 * has had all its CPU time counted. */
static bool update_other_counters(ThreadCounters *counters, OsThread thread) {
    enum {
        SPACES_TO_MINOR_FAULTS = 8, /* in the file "stat", from the end of the name */
        SPACES_TO_MAJOR_FAULTS = 10
    };
    char stat[TASK_LINE_BYTES], schedstat[TASK_LINE_BYTES];
    const char *name_end = read_task_file(thread, "stat", stat) ? strrchr(stat, ')') : NULL;
    if (!name_end || name_end[1] == '\0' || !read_schedstat(counters, thread, schedstat))
        return false;
    uint64_t cpu_ns = number_in_line(schedstat, 0);
    counters->cpu_ns = GREATER(counters->cpu_ns, cpu_ns);
    counters->sleeps += name_end[2] != 'R';
    counters->minor_faults = number_in_line(name_end, SPACES_TO_MINOR_FAULTS);
    counters->major_faults = number_in_line(name_end, SPACES_TO_MAJOR_FAULTS);
    return true;
}

bool thread_counters_update(ThreadCounters *counters, OsThread thread) {
    int saved = errno;
    bool is_known =
        thread.id != 0 ? update_other_counters(counters, thread) : update_own_counters(counters);
    errno = saved;
    return is_known;
}

#endif
