#include "runtime/platform/thread_counters.h"

#include "runtime/platform/os.h"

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

/* Opens, reads and closes one of a thread's files in /proc; `os_id` is 0 for the caller's. A host
 * that closes descriptors blindly may meanwhile have given the number to a file of its own. So the
 * read moves no offset, and the close is left out if the answer is not the kernel's. */
static bool read_task_file(uint32_t os_id, const char *name, char line[TASK_LINE_BYTES]) {
    char path[TASK_PATH_BYTES], digits[12] = "", *first = digits + sizeof digits - 1;
    for (uint32_t left = os_id; left != 0; left /= 10)
        *--first = (char)('0' + left % 10);
    char *end = stpcpy(path, os_id != 0 ? "/proc/self/task/" : "/proc/thread-self");
    (void)stpcpy(stpcpy(stpcpy(end, first), "/"), name);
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
static void read_queued_time(ThreadCounters *counters, uint32_t os_id) {
    char line[TASK_LINE_BYTES];
    counters->has_queued_ns =
        read_task_file(os_id, "schedstat", line) && number_in_line(line, 2) != 0;
    if (counters->has_queued_ns)
        counters->queued_ns = number_in_line(line, 1);
}

static bool read_cpu_time(ThreadCounters *counters, clockid_t clock) {
    struct timespec time;
    if (clock_gettime(clock, &time) != 0)
        return false;
    counters->cpu_ns = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    return true;
}

/* The CPU time in getrusage is as old as the latest tick, so the clock is read too. */
bool thread_counters_update(ThreadCounters *counters) {
    int saved = errno;
    struct rusage usage;
    bool is_known = read_cpu_time(counters, CLOCK_THREAD_CPUTIME_ID);
    bool had_counts = counters->has_counts;
    counters->has_counts = is_known && getrusage(RUSAGE_THREAD, &usage) == 0;
    if (counters->has_counts) {
        /* The time in the queue grows only with a switch. */
        if (!had_counts || counters->sleeps != (uint64_t)usage.ru_nvcsw ||
            counters->preemptions != (uint64_t)usage.ru_nivcsw)
            read_queued_time(counters, 0);
        counters->sleeps = (uint64_t)usage.ru_nvcsw;
        counters->preemptions = (uint64_t)usage.ru_nivcsw;
        counters->minor_faults = (uint64_t)usage.ru_minflt;
        counters->major_faults = (uint64_t)usage.ru_majflt;
    }
    errno = saved;
    return is_known;
}

/* The state is read first: a thread that is asleep then has finished all its waits for a CPU. */
bool thread_counters_update_other(ThreadCounters *counters, uint32_t os_id) {
    enum {
        SPACES_TO_MINOR_FAULTS = 8, /* in the file "stat", from the end of the name */
        SPACES_TO_MAJOR_FAULTS = 10,
        THREAD_CPU_CLOCK = 6 /* the low bits of the id that pthread_getcpuclockid makes */
    };
    int saved = errno;
    char line[TASK_LINE_BYTES];
    const char *name_end = read_task_file(os_id, "stat", line) ? strrchr(line, ')') : NULL;
    counters->has_counts = name_end && name_end[1] != '\0';
    if (counters->has_counts) {
        read_queued_time(counters, os_id);
        counters->sleeps += name_end[2] != 'R' && counters->has_queued_ns;
        counters->minor_faults = number_in_line(name_end, SPACES_TO_MINOR_FAULTS);
        counters->major_faults = number_in_line(name_end, SPACES_TO_MAJOR_FAULTS);
    }
    bool is_known = read_cpu_time(counters, (clockid_t)(~os_id << 3 | THREAD_CPU_CLOCK));
    errno = saved;
    return is_known;
}
