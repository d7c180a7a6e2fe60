#include "runtime/platform/file_system.h"

#include "runtime/platform/os.h"

#if SYSTEM_LINUX

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From the kernel's headers, which a musl toolchain may lack. */
enum {
    CLOSE_RANGE_CALL = 436,
    CLOSE_RANGE_UNSHARING = 2,
    RENAME_UNLESS_TAKEN = 1
};

/* A thread may have descriptors of its own, and the main thread may have ended. */
static const char own_descriptors[] = "/proc/thread-self/fd/";

int fs_open_unnamed(const char *directory) {
    /* Without /proc, such a file could never be given its name. */
    return access(own_descriptors, X_OK) == 0
               ? open(directory, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600)
               : -1;
}

int fs_name_unnamed(int fd, const char *path) {
    char source[sizeof own_descriptors + 12];
    (void)snprintf(source, sizeof source, "%s%d", own_descriptors, fd);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

bool os_rename_if_free(const char *from, const char *to) {
    return syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, RENAME_UNLESS_TAKEN) == 0;
}

/* The mark is the signal that O_ASYNC would send, which nothing here asks for. */
void fs_set_mark(int fd) {
    (void)fcntl(fd, F_SETSIG, SIGWINCH);
}

int fs_mark(int fd) {
    return fcntl(fd, F_GETSIG);
}

/* ThreadSanitizer knows a descriptor by its number alone, so a second table gives false races. */
void __tsan_acquire(void *address) __attribute__((weak));

static bool close_all_but(int kept) {
    if (syscall(CLOSE_RANGE_CALL, kept + 1, ~0U, CLOSE_RANGE_UNSHARING) == 0)
        return kept <= 0 || syscall(CLOSE_RANGE_CALL, 0, kept - 1, 0) == 0;
    if (unshare(CLONE_FILES) != 0) /* the way before Linux 5.9 */
        return false;
    for (int fd = 0, count = getdtablesize(); fd < count; fd++) {
        if (fd != kept)
            (void)close(fd);
    }
    return true;
}

bool descriptors_unshare(int kept) {
    if (__tsan_acquire || !close_all_but(kept))
        return false;
    /* What a library prints from this thread must not reach a file that it opens later. */
    int blank;
    do
        blank = epoll_create1(EPOLL_CLOEXEC);
    while (blank >= 0 && blank < STDERR_FILENO);
    if (blank > STDERR_FILENO)
        (void)close(blank);
    return true;
}

#endif
