#include "runtime/platform/os.h"

#include "runtime/platform/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

size_t os_page_round(size_t size) {
    size_t page = (size_t)getpagesize();
    return (size + page - 1) / page * page;
}

static void *map_anonymous(size_t size, int sharing) {
    int saved = errno;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    errno = saved;
    return pages == MAP_FAILED ? NULL : pages;
}

void *os_pages_map(size_t size) {
    return map_anonymous(size, MAP_PRIVATE);
}

void *os_pages_map_shared(size_t size) {
    return map_anonymous(size, MAP_SHARED);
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

void os_pages_commit(void *start, size_t size) {
    os_pages_will_fill(start, size);
    for (size_t at = 0, page = os_page_round(1); at < size; at += page)
        ((volatile char *)start)[at] = 0;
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

__attribute__((no_sanitize("thread"))) void os_copy_in_use(void *copy, const void *words,
                                                           size_t size) {
    typedef size_t __attribute__((may_alias)) AnyWord;
    for (size_t i = 0; i < size / sizeof(AnyWord); i++)
        ((AnyWord *)copy)[i] = ((const volatile AnyWord *)words)[i];
}

void os_pages_unmap(void *pages, size_t size) {
    int saved = errno;
    munmap(pages, size);
    errno = saved;
}

static uint64_t nanoseconds_of(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

uint64_t os_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return nanoseconds_of(now);
}

void os_sleep(uint32_t ns) {
    int saved = errno;
    (void)nanosleep(&(struct timespec){.tv_nsec = (long)ns}, NULL);
    errno = saved;
}

uint64_t os_clock_resolution_ns(void) {
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC, &resolution);
    return nanoseconds_of(resolution);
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

uint32_t os_process_id(void) {
    return (uint32_t)getpid();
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

bool os_parent_is_hidden(void) {
    return getppid() == 0;
}

uint32_t os_session_id(void) {
    return (uint32_t)getsid(0);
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

int os_defer_cancel(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

void os_restore_cancel(int state) {
    pthread_setcancelstate(state, &state);
}
