/* WASI's C library has most of these calls too. */
#include "runtime/platform/file_system.h"

#include "runtime/platform/os.h"

#if SYSTEM_POSIX || SYSTEM_WASI

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

static int code_of(int result) {
    return result == 0 ? 0 : errno;
}

static int status_from_stat(int result, const struct stat *info, FileStatus *status) {
    if (result != 0) {
        *status = (FileStatus){0}; /* gcc cannot know that errno is set, and warns the callers */
        return errno;
    }
    *status = (FileStatus){S_ISREG(info->st_mode)   ? KIND_REGULAR_FILE
                           : S_ISDIR(info->st_mode) ? KIND_DIRECTORY
                                                    : KIND_STREAM,
                           {(uint64_t)info->st_dev, (uint64_t)info->st_ino},
                           (uint64_t)info->st_size,
                           (int64_t)info->st_mtim.tv_sec * 1000000000 + info->st_mtim.tv_nsec};
    return 0;
}

int fs_status(const char *path, FileStatus *status) {
    struct stat info;
    return status_from_stat(stat(path, &info), &info, status);
}

int fs_descriptor_status(int fd, FileStatus *status) {
    struct stat info;
    return status_from_stat(fstat(fd, &info), &info, status);
}

bool fs_name_is_taken(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0;
}

int fs_check_writable(const char *directory) {
    return code_of(access(directory, W_OK | X_OK));
}

bool fs_is_absolute(const char *path) {
    return path[0] == '/';
}

int fs_make_absolute(const char *path, char absolute[PATH_ROOM]) {
    if (!getcwd(absolute, PATH_ROOM))
        return errno;
    size_t used = absolute[1] ? strlen(absolute) : 0, room = PATH_ROOM - used;
    return (size_t)snprintf(absolute + used, room, "/%s", path) < room ? 0 : ENAMETOOLONG;
}

int fs_make_directory(const char *path) {
    return code_of(mkdir(path, 0755));
}

int fs_remove(const char *path) {
    return code_of(unlink(path));
}

int fs_rename(const char *from, const char *to) {
    return code_of(rename(from, to));
}

int fs_link_new(const char *from, const char *to) {
    /* Some file systems have no hard links, and others no such rename. */
    if (link(from, to) == 0 || os_rename_if_free(from, to))
        return 0;
    int code = errno;
    return fs_name_is_taken(to) ? EEXIST : code;
}

int fs_list(const char *directory, void (*visit)(const char *name, void *context), void *context) {
    DIR *entries = opendir(directory);
    if (!entries)
        return errno;
    for (const struct dirent *entry; (entry = readdir(entries));)
        visit(entry->d_name, context);
    return code_of(closedir(entries));
}

int fs_open(const char *path, OpenPurpose purpose) {
    static const int flags[] = {[OPEN_TO_CREATE] = O_RDWR | O_CREAT | O_EXCL,
                                [OPEN_TO_STREAM] = O_WRONLY,
                                [OPEN_TO_APPEND] = O_RDWR | O_APPEND,
                                [OPEN_TO_READ] = O_RDONLY | O_NONBLOCK,
                                [OPEN_TO_LOCK] = O_RDWR | O_NONBLOCK};
    int fd;
    do
        fd = open(path, flags[purpose] | O_NOCTTY | O_CLOEXEC, 0600);
    while (fd < 0 && errno == EINTR);
    return fd;
}

int fs_close(int fd) {
    return close(fd) == 0 || errno == EINTR ? 0 : errno;
}

bool fs_is_terminal(int fd) {
    return isatty(fd);
}

bool fs_only_appends(int fd) {
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && (flags & (O_APPEND | O_ACCMODE)) == (O_APPEND | O_WRONLY);
}

bool fs_read_at(int fd, void *bytes, size_t length, uint64_t offset) {
    return pread(fd, bytes, length, (off_t)offset) == (ssize_t)length;
}

static int write_through_interruptions(int fd, const char *bytes, size_t length) {
    while (length != 0) {
        ssize_t written = write(fd, bytes, length < INT_MAX ? length : INT_MAX);
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (written == 0) {
            return EIO;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

#if SYSTEM_WASI

int fs_write(int fd, const void *bytes, size_t length) {
    return write_through_interruptions(fd, bytes, length);
}

#else

#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>

static void signal_discard_if_pending(int signal) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, signal);
#if SYSTEM_LINUX
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) < 0 && errno == EINTR) {
    }
#else
    sigset_t pending;
    if (sigpending(&pending) == 0 && sigismember(&pending, signal))
        sigwait(&signals, &signal);
#endif
}

int fs_write(int fd, const void *bytes, size_t length) {
    sigset_t signals, old_mask, already_pending;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &old_mask);
    sigpending(&already_pending);
#ifdef F_SETNOSIGPIPE /* Such a system sends SIGPIPE to any thread that does not block it. */
    int was_quiet = fcntl(fd, F_GETNOSIGPIPE);
    (void)fcntl(fd, F_SETNOSIGPIPE, 1);
#endif
    int code = write_through_interruptions(fd, bytes, length);
#ifdef F_SETNOSIGPIPE
    (void)fcntl(fd, F_SETNOSIGPIPE, was_quiet > 0);
#endif
    int raised = code == EPIPE ? SIGPIPE : code == EFBIG ? SIGXFSZ : 0;
    if (raised != 0 && !sigismember(&already_pending, raised))
        signal_discard_if_pending(raised);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    return code;
}

int fs_resolve(const char *path, char resolved[PATH_ROOM]) {
    _Static_assert(PATH_ROOM >= PATH_MAX, "realpath has the room that it takes for granted");
    return realpath(path, resolved) ? 0 : errno;
}

int fs_duplicate(int fd) {
    return fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_ERROR + 1);
}

bool fs_lock(int fd, FileLock lock) {
    static const int kinds[] = {
        [FILE_UNLOCKED] = LOCK_UN, [FILE_LOCKED_SHARED] = LOCK_SH, [FILE_LOCKED_ALONE] = LOCK_EX};
    return flock(fd, kinds[lock] | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

#endif
#endif
