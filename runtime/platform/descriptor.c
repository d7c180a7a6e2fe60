#include "runtime/platform/descriptor.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From the kernel's headers, which a musl toolchain may lack. */
enum {
    CLOSE_RANGE_CALL = 436,
    CLOSE_RANGE_UNSHARING = 2
};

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

static FileIdentity identity_from_stat(const struct stat *info) {
    return (FileIdentity){(uint64_t)info->st_dev, (uint64_t)info->st_ino};
}

FileIdentity descriptor_identity(int fd) {
    struct stat info;
    return fstat(fd, &info) == 0 ? identity_from_stat(&info) : (FileIdentity){0};
}

FileIdentity path_identity(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 ? identity_from_stat(&info) : (FileIdentity){0};
}

/* The mark is the signal that O_ASYNC would send, which nothing here asks for. */
DescriptorSeal descriptor_seal(int fd, bool shared_with_host) {
    if (!shared_with_host)
        (void)fcntl(fd, F_SETSIG, SIGWINCH);
    return (DescriptorSeal){descriptor_identity(fd), fcntl(fd, F_GETSIG)};
}

bool descriptor_keeps_seal(int fd, DescriptorSeal seal) {
    return is_same_file(descriptor_identity(fd), seal.file) && fcntl(fd, F_GETSIG) == seal.mark;
}
