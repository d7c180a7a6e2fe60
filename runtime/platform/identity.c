#include "runtime/platform/identity.h"

#include "runtime/base/text.h"
#include "runtime/platform/os.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

enum {
    NS_PER_SECOND = 1000000000,
    STAT_START_TIME_FIELD = 22
};

size_t os_read_kernel_line(const char *path, char *line, size_t room) {
    int saved = errno;
    int cancel = os_defer_cancel();
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = -1;
    if (fd >= 0) {
        got = read(fd, line, room);
        close(fd);
    }
    size_t length = got > 0 ? (size_t)got - 1 : 0;
    line[length] = '\0';
    os_restore_cancel(cancel);
    errno = saved;
    return length;
}

void os_host_name(char *name, size_t room) {
    struct utsname system;
    text_copy_marked(name, room, uname(&system) == 0 ? system.nodename : "");
}

void os_boot_id(char *id, size_t room) {
    os_read_kernel_line("/proc/sys/kernel/random/boot_id", id, room);
}

void os_command_line(const char *path, char *command, size_t room) {
    char arguments[1024];
    size_t length = os_read_kernel_line(path, arguments, sizeof arguments);
    while (length != 0 && arguments[length - 1] == '\0')
        length--;
    arguments[length] = '\0';
    for (char *end = arguments; (end = memchr(end, '\0', length - (size_t)(end - arguments)));)
        *end = ' ';
    text_copy_marked(command, room, arguments);
}

static int64_t clock_read_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* The thread may lose its CPU between two reads, so the closest of a few pairs is taken. */
static int64_t wall_offset_from(clockid_t clock) {
    int64_t offset = INT64_MIN;
    for (int i = 0; i < 3; i++) {
        int64_t wall = clock_read_ns(CLOCK_REALTIME), found = wall - clock_read_ns(clock);
        offset = found > offset ? found : offset;
    }
    return offset;
}

int64_t os_wall_offset_ns(void) {
    return wall_offset_from(CLOCK_MONOTONIC);
}

int64_t os_process_start_ns(const char *path) {
    char stat[512];
    /* The second field, the program's name in brackets, may itself hold brackets and spaces. */
    const char *field = os_read_kernel_line(path, stat, sizeof stat) ? strrchr(stat, ')') : NULL;
    for (int i = 2; i < STAT_START_TIME_FIELD && field; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    int saved = errno;
    int64_t since_boot = strtoll(field, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
    errno = saved;
    return wall_offset_from(CLOCK_BOOTTIME) + since_boot;
}
