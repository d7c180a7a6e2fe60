#include "runtime/platform/os.h"

#include "runtime/base/hints.h"
#include "runtime/platform/linux/proc.h"

#if SYSTEM_LINUX

#include <errno.h>
#include <link.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From <linux/futex.h>, which a musl toolchain may lack. */
enum {
    FUTEX_PRIVATE_WAIT = 128,
    FUTEX_PRIVATE_WAKE = 129
};

static void futex_call(uint32_t *word, int operation, uint32_t value, uint64_t timeout_ns) {
    long timeout[2] = {(long)LESSER(timeout_ns / 1000000000, INT_MAX),
                       (long)(timeout_ns % 1000000000)};
    int saved = errno;
    syscall(SYS_futex, word, operation, value, timeout_ns == UINT64_MAX ? NULL : timeout);
    errno = saved;
}

void os_wait(uint32_t *word, uint32_t value, uint64_t timeout_ns) {
    futex_call(word, FUTEX_PRIVATE_WAIT, value, timeout_ns);
}

void os_wake(uint32_t *word, bool all) {
    futex_call(word, FUTEX_PRIVATE_WAKE, all ? INT_MAX : 1, UINT64_MAX);
}

/* glibc takes each module's thread-local storage out of the stack. */
static int add_thread_local_storage(struct dl_phdr_info *module, size_t size, void *total) {
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
    }
    return 0;
}

size_t os_stack_overhead(void) {
    size_t total = 0;
    dl_iterate_phdr(add_thread_local_storage, &total);
    return total;
}

const char *os_trusted_variable(const char *name) {
    return secure_getenv(name);
}

void os_pages_will_be_sparse(void *pages, size_t size) {
    int saved = errno;
    (void)madvise(pages, size, MADV_NOHUGEPAGE);
    errno = saved;
}

void os_pages_will_fill(void *start, size_t size) {
    int saved = errno;
    size_t page = os_page_round(1), into_page = (uintptr_t)start % page;
    (void)madvise((char *)start - into_page, size + into_page, MADV_HUGEPAGE);
    errno = saved;
}

bool os_pages_discard(void *pages, size_t size) {
    int saved = errno;
    bool discarded = madvise(pages, size, MADV_DONTNEED) == 0;
    errno = saved;
    return discarded;
}

void os_pages_move(void *pages, size_t size, void *place) {
    int saved = errno;
    (void)mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place);
    errno = saved;
}

const char *os_trusted_counter(void) {
#if defined(__x86_64__) || defined(__aarch64__)
#ifdef __x86_64__
    static const char counter[] = "tsc";
#else
    static const char counter[] = "arch_sys_counter";
#endif
    char source[32];
    if (os_read_kernel_line("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                            source, sizeof source) &&
        strcmp(source, counter) == 0)
        return counter;
#endif
    return NULL;
}

uint32_t os_thread_id(void) {
    return (uint32_t)syscall(SYS_gettid);
}

uint32_t os_current_cpu(void) {
    int saved = errno;
    int cpu = sched_getcpu();
    errno = saved;
    return (uint32_t)cpu;
}

void os_thread_name(char name[OS_THREAD_NAME_BYTES]) {
    int saved = errno;
    memset(name, 0, OS_THREAD_NAME_BYTES);
    prctl(PR_GET_NAME, name);
    errno = saved;
}

bool os_other_thread_name(uint32_t os_id, char name[OS_THREAD_NAME_BYTES]) {
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/self/task/%u/comm", os_id);
    return os_read_kernel_line(path, name, OS_THREAD_NAME_BYTES);
}

/* The letter that /proc gives for the state of a process's main thread, or 0. */
static char main_thread_state(const char *process) {
    char path[32], line[64];
    (void)snprintf(path, sizeof path, "/proc/%s/stat", process);
    const char *name_end = os_read_kernel_line(path, line, sizeof line) ? strrchr(line, ')') : NULL;
    return name_end && name_end[1] ? name_end[2] : '\0';
}

bool os_main_thread_has_ended(void) {
    return main_thread_state("self") == 'Z';
}

ProcessState os_process_state(uint32_t process) {
    int saved = errno;
    char id[12], tasks[32];
    (void)snprintf(id, sizeof id, "%u", process);
    (void)snprintf(tasks, sizeof tasks, "/proc/%s/task", id);
    char state = main_thread_state(id);
    struct stat info; /* the directory has a link for each thread, and two more */
    bool ended = (state == 'Z' && stat(tasks, &info) == 0 && info.st_nlink <= 3) ||
                 (getsid((pid_t)process) < 0 && errno == ESRCH);
    errno = saved;
    return ended ? PROCESS_ENDED : state == 'S' ? PROCESS_ASLEEP : PROCESS_BUSY;
}

#endif
