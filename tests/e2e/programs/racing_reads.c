/* Preloaded into `timeline`, it makes watched.c record in the middle of the reads of its memory. So
 * the races of a machine with many cores happen on any, and a seed repeats them.
 * $RACE is the seed, and the descriptors of the host's input and output. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

static unsigned seed;
static int orders, replies;

__attribute__((constructor)) static void read_setting(void) {
    char *rest = getenv("RACE");
    seed = (unsigned)strtoul(rest ? rest : "", &rest, 10);
    orders = (int)strtol(rest, &rest, 10);
    replies = (int)strtol(rest, &rest, 10);
}

/* From one step to several blocks, and more often during a long read. */
static void maybe_let_host_record(size_t size) {
    char reply[sizeof "done"];
    if (rand_r(&seed) % (size > 256 ? 2 : 12) != 0)
        return;
    if (dprintf(orders, "advance=%d\n", 1 << rand_r(&seed) % 8) < 0 ||
        read(replies, reply, sizeof reply) != sizeof reply)
        abort();
}

static bool read_part(pid_t pid, struct iovec ours, struct iovec theirs, size_t from, size_t to) {
    __typeof__(process_vm_readv) *real_read = dlsym(RTLD_NEXT, "process_vm_readv");
    maybe_let_host_record(ours.iov_len);
    ours = (struct iovec){(char *)ours.iov_base + from, to - from};
    theirs = (struct iovec){(char *)theirs.iov_base + from, to - from};
    return real_read(pid, &ours, 1, &theirs, 1, 0) >= 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t process_vm_readv(pid_t pid, const struct iovec *ours, unsigned long count,
                         const struct iovec *theirs, unsigned long their_count,
                         unsigned long flags) {
    (void)their_count, (void)flags;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = ours[i].iov_len, cut = (size_t)rand_r(&seed) % (size / 8 + 1) * 8;
        if (!read_part(pid, ours[i], theirs[i], 0, cut) ||
            !read_part(pid, ours[i], theirs[i], cut, size))
            return -1;
        total += size;
    }
    return (ssize_t)total;
}
