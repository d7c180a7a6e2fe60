#include "runtime/platform/identity.h"

#include "runtime/base/text.h"
#include "runtime/platform/linux/proc.h"
#include "runtime/platform/os.h"

#if SYSTEM_LINUX

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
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

void os_boot_id(char *id, size_t room) {
    os_read_kernel_line("/proc/sys/kernel/random/boot_id", id, room);
}

void proc_command_line(const char *path, char *command, size_t room) {
    char arguments[1024];
    size_t length = os_read_kernel_line(path, arguments, sizeof arguments);
    while (length != 0 && arguments[length - 1] == '\0')
        length--;
    arguments[length] = '\0';
    for (char *end = arguments; (end = memchr(end, '\0', length - (size_t)(end - arguments)));)
        *end = ' ';
    text_copy_marked(command, room, arguments);
}

static uint64_t boot_clock_ns(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

int64_t proc_start_ns(const char *path) {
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
    return os_wall_offset_from(boot_clock_ns) + since_boot;
}

void os_command_line(char *command, size_t room) {
    proc_command_line("/proc/self/cmdline", command, room);
}

int64_t os_process_start_ns(void) {
    return proc_start_ns("/proc/self/stat");
}

#endif
