/* Preloaded into `timeline`, it stands in for a kernel whose Yama lets no process read another. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

struct iovec;
ssize_t process_vm_readv(pid_t pid, const struct iovec *ours, unsigned long our_count,
                         const struct iovec *theirs, unsigned long their_count,
                         unsigned long flags);
int open(const char *path, int flags, ...);
int open64(const char *path, int flags, ...) __attribute__((alias("open")));

ssize_t process_vm_readv(pid_t pid, const struct iovec *ours, unsigned long our_count,
                         const struct iovec *theirs, unsigned long their_count,
                         unsigned long flags) {
    (void)pid, (void)ours, (void)our_count, (void)theirs, (void)their_count, (void)flags;
    errno = EPERM;
    return -1;
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    int (*real_open)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    bool is_setting = strcmp(path, "/proc/sys/kernel/yama/ptrace_scope") == 0;
    return real_open(is_setting ? getenv("YAMA_FILE") : path, flags, mode);
}
