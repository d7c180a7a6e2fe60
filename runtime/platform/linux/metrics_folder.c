#include "runtime/platform/metrics_folder.h"

#include "runtime/base/error.h"
#include "runtime/base/heap.h"
#include "runtime/base/text.h"
#include "runtime/platform/file.h"
#include "runtime/platform/mapped_file.h"

#if SYSTEM_LINUX

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* It is the same for a login, a service and a cron job, and is in memory. Anyone may make a folder
 * there, so another user could have made this one. */
const char *metrics_folder_make_users(char path[USERS_FOLDER_ROOM]) {
    (void)snprintf(path, USERS_FOLDER_ROOM, "/dev/shm/timeline-%u", (unsigned)geteuid());
    struct stat info;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &info) != 0)
        return strerror(errno);
    bool is_own = S_ISDIR(info.st_mode) && info.st_uid == geteuid() && (info.st_mode & 022) == 0;
    return is_own ? NULL : "it is not a folder of this user's alone";
}

char *metrics_folder_make(const char *setting) {
    if (!metrics_setting_is_on(setting))
        return file_make_directory(setting) == TIMELINE_OK ? file_absolute_path(setting) : NULL;
    char path[USERS_FOLDER_ROOM];
    const char *fault = metrics_folder_make_users(path);
    if (fault)
        timeline_fail(TIMELINE_ERROR_IO, "cannot use %s: %s", path, fault);
    return fault ? NULL : heap_copy_string(path);
}

FolderSpace metrics_folder_space(const char *folder) {
    struct statfs info;
    if (statfs(folder, &info) != 0 || info.f_blocks == 0)
        return (FolderSpace){UINT64_MAX, UINT64_MAX};
    return (FolderSpace){(uint64_t)info.f_blocks * (uint64_t)info.f_bsize,
                         (uint64_t)info.f_bavail * (uint64_t)info.f_bsize};
}

int metrics_folder_link(const char *entry, const char *target) {
    (void)unlink(entry);
    return symlink(target, entry) == 0 ? 0 : errno;
}

/* An empty one is still being made. */
static bool entry_has_ended(int folder, const char *name) {
    int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT;
    char first = 0;
    bool has_ended = pread(fd, &first, 1, 0) == 1 && first != 0 && !mapped_file_is_in_use(fd);
    (void)close(fd);
    return has_ended;
}

/* opendir would call malloc. */
void metrics_folder_sweep(const char *folder, size_t kept) {
    enum {
        LENGTH_AT = 16, /* in a linux_dirent64 */
        NAME_AT = 19
    };
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    char entries[1024] = "";
    size_t ended = 0;
    for (long size; (size = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        uint16_t length;
        for (const char *entry = entries; entry < entries + size; entry += length) {
            memcpy(&length, entry + LENGTH_AT, sizeof length);
            const char *name = entry + NAME_AT;
            if (string_ends_with(name, METRICS_EXTENSION) && entry_has_ended(fd, name) &&
                ++ended > kept)
                (void)unlinkat(fd, name, 0);
        }
    }
    (void)close(fd);
}

#endif
