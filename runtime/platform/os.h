/* Pages, time and threads, as the OS gives them. Each call leaves errno as it found it. */
#ifndef TIMELINE_RUNTIME_PLATFORM_OS_H
#define TIMELINE_RUNTIME_PLATFORM_OS_H

#include "runtime/platform/system.h"

size_t os_page_size(void);

/* Rounds up to whole pages. */
size_t os_page_round(size_t size);

/* Zeroed, private pages that take memory only once touched; NULL on failure. */
void *os_pages_map(size_t size);
void os_pages_unmap(void *pages, size_t size);

/* Keeps only the first whole pages of a mapping, which then has that size. At least one must stay:
 * on Windows and WASI only os_pages_unmap gives a mapping back. */
void os_pages_shrink(void *pages, size_t size, size_t kept);

/* The same, but forked children share them. */
void *os_pages_map_shared(size_t size);

/* Gives back the memory of private pages, and returns whether they now read as zeroes. */
bool os_pages_discard(void *pages, size_t size);

/* Puts `pages` in place of those at `place`. */
void os_pages_move(void *pages, size_t size, void *place);

/* Copies words that other threads may be writing to. The caller finds out afterwards whether they
 * did, or, as with fork, does not mind. */
void os_copy_in_use(void *copy, const void *words, size_t size);

/* Keeps huge pages out of a mapping, so that it takes only the pages that are touched. */
void os_pages_will_be_sparse(void *pages, size_t size);

/* Asks for a stretch of new pages as huge ones where the kernel has them, which saves faults. */
void os_pages_will_fill(void *start, size_t size);

/* The same, and takes their memory now. */
void os_pages_commit(void *start, size_t size);

uint64_t os_monotonic_ns(void);
uint64_t os_clock_resolution_ns(void);

/* Nanoseconds since 1970, and what to add to another clock, now, to get them. */
int64_t os_wall_ns(void);
int64_t os_wall_offset_from(uint64_t (*read_clock)(void));

static inline int64_t os_wall_offset_ns(void) {
    return os_wall_offset_from(os_monotonic_ns);
}

/* For less than a second. A signal may cut it short. */
void os_sleep(uint32_t ns);
void os_yield(void);

/* Waits while the word has this value. It may return early. UINT64_MAX is no timeout. A signal
 * handler may make both calls. */
void os_wait(uint32_t *word, uint32_t value, uint64_t timeout_ns);
void os_wake(uint32_t *word, bool all);

/* For each turn of a loop that spins. */
static inline void os_relax_processor(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

/* The name of the CPU's counter if the kernel keeps time by it; else NULL. */
const char *os_trusted_counter(void);

static inline uint64_t os_read_counter(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return 0;
#endif
}

uint32_t os_process_id(void);
uint32_t os_thread_id(void);
uint32_t os_current_cpu(void); /* UINT32_MAX if it is unknown */

/* Windows ends a process's other threads, wherever they are, before it tells a DLL of the exit. */
#if SYSTEM_WINDOWS
bool os_other_threads_were_killed(void);
#else
static inline bool os_other_threads_were_killed(void) {
    return false;
}
#endif

/* How much of a new thread's stack the C library takes for itself. */
size_t os_stack_overhead(void);

/* A variable of the environment; NULL in a program with more privileges than whoever ran it. */
const char *os_trusted_variable(const char *name);

void os_at_quick_exit(void (*function)(void));

/* Renames a file unless the new name is taken. It may change errno. */
bool os_rename_if_free(const char *from, const char *to);

enum {
    OS_THREAD_NAME_BYTES = 16
};
void os_thread_name(char name[OS_THREAD_NAME_BYTES]);
bool os_other_thread_name(uint32_t os_id, char name[OS_THREAD_NAME_BYTES]);

uint32_t os_session_id(void);

/* Whether this process is in another PID namespace than its parent. */
bool os_parent_is_hidden(void);

typedef enum ProcessState {
    PROCESS_BUSY, /* or there is no /proc to tell */
    PROCESS_ASLEEP,
    PROCESS_ENDED
} ProcessState;

ProcessState os_process_state(uint32_t process);

/* Between these, cancellation cannot end the thread halfway through a job. */
int os_defer_cancel(void);
void os_restore_cancel(int state);

#endif
