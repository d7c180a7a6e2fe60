#include "runtime/platform/other_process.h"

#include "runtime/base/sort.h"
#include "runtime/base/text.h"
#include "runtime/platform/beacon.h"
#include "runtime/platform/descriptor.h"
#include "runtime/platform/last_thread.h"
#include "runtime/platform/linux/proc.h"

#if SYSTEM_LINUX

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define IN_MEMORY "/memfd:"

typedef struct ProcPath {
    char text[96];
} ProcPath;

static ProcPath thread_path(uint32_t pid, uint32_t thread, const char *file) {
    ProcPath path;
    (void)snprintf(path.text, sizeof path.text, "/proc/%u/task/%u/%s", pid, thread, file);
    return path;
}

static ProcPath path_of(const OtherProcess *process, const char *file) {
    return thread_path(process->pid, process->thread, file);
}

static int compare_ids(const void *one, const void *other) {
    return COMPARE(*(const uint32_t *)one, *(const uint32_t *)other);
}

/* The entries of a folder whose names are numbers, in order. Returns 0 or an errno value. */
static int list_numbers(const char *path, ProcessIds *ids) {
    DIR *folder = opendir(path);
    if (!folder)
        return errno;
    bool listed = true;
    for (const struct dirent *entry; listed && (entry = readdir(folder));) {
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            listed = ARRAY_PUSH(*ids, (uint32_t)strtoul(entry->d_name, NULL, 10));
    }
    (void)closedir(folder);
    sort_items(ids->items, ids->count, sizeof *ids->items, compare_ids);
    return listed ? 0 : ENOMEM;
}

static int list_threads(uint32_t pid, ProcessIds *threads) {
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%u/task", pid);
    return list_numbers(path, threads);
}

bool other_processes_list(ProcessIds *ids) {
    int code = list_numbers("/proc", ids);
    if (code != 0 || ids->count == 0)
        timeline_fail(TIMELINE_ERROR_IO, "cannot list the processes in /proc: %s",
                      code != 0 ? strerror(code) : "it is not mounted");
    return code == 0 && ids->count != 0;
}

/* ---- Finding one ---- */

static const char *status_field(const char *status, const char *label) {
    const char *field = strstr(status, label);
    return field ? field + strlen(label) : "";
}

/* The field has a real, an effective and a saved id. */
static bool ids_are_all(const char *field, unsigned long id) {
    bool same = true;
    for (int i = 0; i < 3; i++) {
        char *end;
        same &= strtoul(field, &end, 10) == id;
        field = end;
    }
    return same;
}

/* False if the thread has ended. */
static bool read_status(OtherProcess *process) {
    char status[1024];
    os_read_kernel_line(path_of(process, "status").text, status, sizeof status);
    char state = *status_field(status, "\nState:\t");
    const char *users = status_field(status, "\nUid:");
    process->is_stopped = state == 'T' || state == 't';
    process->parent = (uint32_t)strtoul(status_field(status, "\nPPid:"), NULL, 10);
    process->user = (uint32_t)strtoul(users, NULL, 10);
    process->is_ours_alone =
        ids_are_all(users, getuid()) && ids_are_all(status_field(status, "\nGid:"), getgid());
    return state != '\0' && state != 'Z' && state != 'X';
}

static int find_living_thread(OtherProcess *process) {
    process->thread = process->pid;
    if (read_status(process))
        return 0;
    ProcessIds threads = {0};
    bool found = false;
    list_threads(process->pid, &threads);
    for (size_t i = 0; i < threads.count && !found; i++) {
        process->thread = threads.items[i];
        found = read_status(process);
    }
    heap_free(threads.items);
    return found ? 0 : ESRCH;
}

static int find_recorders(OtherProcess *process) {
    static const char beacon[] = IN_MEMORY RECORDER_BEACON;
    FILE *maps = fopen(path_of(process, "maps").text, "re");
    if (!maps)
        return errno;
    char *line = NULL;
    for (size_t room = 0;
         process->recorder_count < MOST_RECORDERS && getline(&line, &room, maps) > 0;) {
        const char *name = strchr(line, '/');
        if (name && strncmp(name, beacon, strlen(beacon)) == 0)
            process->recorders[process->recorder_count++] =
                strtoull(name + strlen(beacon), NULL, 16);
    }
    free(line);
    (void)fclose(maps);
    return 0;
}

TimelineStatus other_process_find(OtherProcess *process, uint32_t pid) {
    *process = (OtherProcess){.pid = pid};
    (void)snprintf(process->name, sizeof process->name, "process %u", pid);
    if (find_living_thread(process) != 0)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "there is no %s", process->name);
    int code = find_recorders(process);
    if (code != 0)
        return other_process_fail(process, code);
    process->start_ns = proc_start_ns(thread_path(pid, pid, "stat").text);
    return TIMELINE_OK;
}

void other_process_command(const OtherProcess *process, char *command, size_t room) {
    proc_command_line(path_of(process, "cmdline").text, command, room);
}

/* ---- Its service ---- */

static bool read_if_beacon(const char *path, char *uri, size_t room) {
    static const char beacon[] = IN_MEMORY SERVICE_BEACON " (deleted)";
    char name[sizeof beacon];
    if (readlink(path, name, sizeof name) != sizeof beacon - 1 ||
        memcmp(name, beacon, sizeof beacon - 1) != 0)
        return false;
    /* The number may stand for another file by now, which must not be waited for or drained. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ssize_t length = fd >= 0 ? pread(fd, uri, room - 1, 0) : 0;
    if (fd >= 0)
        (void)close(fd);
    uri[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* The service's thread has a table of descriptors of its own. The host's table may be huge, and
 * each of its threads shows it, so only threads with the library's name are searched. */
static bool thread_has_service(uint32_t pid, uint32_t thread, char *uri, size_t room) {
    char name[32];
    os_read_kernel_line(thread_path(pid, thread, "comm").text, name, sizeof name);
    ProcessIds descriptors = {0};
    if (text_starts_with(text_of(name), LIBRARY_THREAD_PREFIX))
        list_numbers(thread_path(pid, thread, "fd").text, &descriptors);
    bool found = false;
    for (size_t i = 0; i < descriptors.count && !found; i++) {
        (void)snprintf(name, sizeof name, "fd/%u", descriptors.items[i]);
        found = read_if_beacon(thread_path(pid, thread, name).text, uri, room);
    }
    heap_free(descriptors.items);
    return found;
}

bool other_process_service(const OtherProcess *process, char *uri, size_t room) {
    ProcessIds threads = {0};
    bool found = false;
    list_threads(process->pid, &threads);
    for (size_t i = 0; i < threads.count && !found; i++)
        found = thread_has_service(process->pid, threads.items[i], uri, room);
    heap_free(threads.items);
    return found;
}

bool other_process_shares_network(const OtherProcess *process) {
    FileIdentity ours = path_identity("/proc/self/ns/net"); /* none if the kernel has only one */
    return ours.inode == 0 || is_same_file(ours, path_identity(path_of(process, "ns/net").text));
}

/* ---- Its memory ---- */

static int64_t clock_offset_ns(uint32_t pid) {
    char path[48], offsets[128], *end;
    (void)snprintf(path, sizeof path, "/proc/%u/timens_offsets", pid);
    os_read_kernel_line(path, offsets, sizeof offsets);
    int64_t seconds = strtoll(status_field(offsets, "monotonic"), &end, 10);
    return seconds * 1000000000 + strtoll(end, NULL, 10);
}

int64_t other_process_clock_lead_ns(const OtherProcess *process) {
    if (is_same_file(path_identity("/proc/self/ns/time"),
                     path_identity(path_of(process, "ns/time").text)))
        return 0;
    return clock_offset_ns(process->thread) - clock_offset_ns((uint32_t)getpid());
}

int other_process_read(const OtherProcess *process, const Stretch *stretches, size_t count) {
    struct iovec ours[MOST_STRETCHES], theirs[MOST_STRETCHES];
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        ours[i] = (struct iovec){stretches[i].copy, stretches[i].size};
        theirs[i] = (struct iovec){(void *)(uintptr_t)stretches[i].address, stretches[i].size};
        total += stretches[i].size;
    }
    ssize_t copied = process_vm_readv((pid_t)process->thread, ours, count, theirs, count, 0);
    return copied < 0 ? errno : (size_t)copied != total ? EFAULT : 0;
}

/* The kernel gives root the files of a process that is not dumpable. */
static bool is_dumpable(const OtherProcess *process) {
    struct stat info;
    return stat(path_of(process, "status").text, &info) != 0 || info.st_uid == process->user;
}

static const char *explain_refusal(const OtherProcess *process, int code) {
    char yama[8];
    os_read_kernel_line("/proc/sys/kernel/yama/ptrace_scope", yama, sizeof yama);
    if (geteuid() != 0 && !process->is_ours_alone)
        return "it belongs to another user or group; run this as that one, or as root";
    if (geteuid() != 0 && !is_dumpable(process))
        return "it is not dumpable, as after a change of user; run this as root, or have it call "
               "prctl(PR_SET_DUMPABLE, 1)";
    if (code == EPERM && yama[0] == '3')
        return "kernel.yama.ptrace_scope is 3, which allows nobody; start it with "
               "TIMELINE_SERVICE=0, and its service will be asked";
    if (code == EPERM && geteuid() != 0 && (yama[0] == '1' || yama[0] == '2'))
        return "Yama forbids it; run this as root, or after `sysctl kernel.yama.ptrace_scope=0`, "
               "or start it with TIMELINE_SERVICE=0";
    return "the system forbids it; run this as root with CAP_SYS_PTRACE, which a container gets "
           "from `--cap-add SYS_PTRACE`";
}

TimelineStatus other_process_fail(const OtherProcess *process, int code) {
    const char *reason = code == EPERM || code == EACCES   ? explain_refusal(process, code)
                         : code == ESRCH || code == ENOENT ? "it has ended"
                         : code == EFAULT ? "its recorder is gone, as after an exec"
                                          : strerror(code);
    return timeline_fail(TIMELINE_ERROR_IO, "cannot read %s: %s", process->name, reason);
}

#endif
