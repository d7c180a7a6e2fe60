/* What POSIX alone can do in place of Linux's own calls. */
#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/base/text.h"
#include "runtime/platform/identity.h"
#include "runtime/platform/os.h"

#if SYSTEM_PLAIN_POSIX

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__FreeBSD__) || defined(__OpenBSD__)
#include <pthread_np.h>
#define pthread_getname_np pthread_get_name_np
#endif

enum {
    FIRST_NAP_NS = 20 * 1000,
    LONGEST_NAP_NS = 10 * 1000 * 1000
};

/* POSIX has nothing that a signal handler can wake and that works on every system, but for a pipe,
 * which the host could close. So a waiter looks for itself, less and less often. */
void os_wait(uint32_t *word, uint32_t value, uint64_t timeout_ns) {
    uint64_t began = os_monotonic_ns();
    /* Relaxed: the caller reads the word again. */
    for (uint64_t waited = 0; LOAD_RELAXED(*word) == value && waited < timeout_ns;
         waited = os_monotonic_ns() - began) {
        uint64_t nap = LESSER(FIRST_NAP_NS + waited / 4, LONGEST_NAP_NS);
        os_sleep((uint32_t)LESSER(nap, timeout_ns - waited));
    }
}

void os_wake(uint32_t *word, bool all) {
    (void)word, (void)all;
}

/* Only a new mapping is sure both to read as zeroes and to take no memory. */
bool os_pages_discard(void *pages, size_t size) {
    int saved = errno;
    bool discarded = mmap(pages, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    errno = saved;
    return discarded;
}

/* Threads are numbered as they first ask. */
uint32_t os_thread_id(void) {
    static uint32_t threads_numbered; /* relaxed: it only hands out numbers */
    static _Thread_local uint32_t own_number;
    if (own_number == 0)
        own_number = ADD_RELAXED(threads_numbered, 1) + 1;
    return own_number;
}

void os_thread_name(char name[OS_THREAD_NAME_BYTES]) {
    int saved = errno;
    char whole[64] = "";
    pthread_getname_np(pthread_self(), whole, sizeof whole);
    memset(name, 0, OS_THREAD_NAME_BYTES);
    text_copy_marked(name, OS_THREAD_NAME_BYTES, whole[0] ? whole : "thread");
    errno = saved;
}

const char *os_trusted_variable(const char *name) {
#ifdef __linux__
    bool is_privileged = getuid() != geteuid() || getgid() != getegid();
#else
    bool is_privileged = issetugid();
#endif
    return is_privileged ? NULL : getenv(name);
}

/* One that has ended counts as busy until its parent has waited for it. */
ProcessState os_process_state(uint32_t process) {
    int saved = errno;
    bool ended = kill((pid_t)process, 0) != 0 && errno == ESRCH;
    errno = saved;
    return ended ? PROCESS_ENDED : PROCESS_BUSY;
}

void os_command_line(char *command, size_t room) {
#ifdef __linux__
    const char *program = program_invocation_short_name;
#else
    const char *program = getprogname();
#endif
    text_copy_marked(command, room, program ? program : "");
}

#endif
