#include "runtime/platform/os.h"

#include "runtime/base/text.h"
#include "runtime/platform/bulk_file.h"
#include "runtime/platform/file_system.h"
#include "runtime/platform/identity.h"
#include "runtime/platform/thread.h"

#if SYSTEM_POSIX

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

size_t os_page_size(void) {
    return (size_t)getpagesize();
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

void os_pages_unmap(void *pages, size_t size) {
    int saved = errno;
    munmap(pages, size);
    errno = saved;
}

int fs_map(int fd, size_t length, void **bytes) {
    *bytes = mmap(NULL, length, PROT_READ, MAP_PRIVATE, fd, 0);
    if (*bytes == MAP_FAILED)
        return errno;
    (void)madvise(*bytes, length, MADV_SEQUENTIAL);
    return 0;
}

void bulk_file_release_pages(const void *start, size_t size) {
    int saved = errno;
    size_t into_page = (uintptr_t)start % os_page_size();
    (void)madvise((char *)start - into_page, size + into_page, MADV_DONTNEED);
    errno = saved;
}

void os_pages_shrink(void *pages, size_t size, size_t kept) {
    os_pages_unmap((char *)pages + kept, size - kept);
}

void os_host_name(char *name, size_t room) {
    struct utsname system;
    text_copy_marked(name, room, uname(&system) == 0 ? system.nodename : "");
}

void os_at_quick_exit(void (*function)(void)) {
#if defined(__APPLE__) || defined(__OpenBSD__) /* which long had no quick_exit */
    (void)function;
#else
    (void)at_quick_exit(function);
#endif
}

uint32_t os_process_id(void) {
    return (uint32_t)getpid();
}

bool os_parent_is_hidden(void) {
    return getppid() == 0;
}

uint32_t os_session_id(void) {
    return (uint32_t)getsid(0);
}

int os_defer_cancel(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

void os_restore_cancel(int state) {
    pthread_setcancelstate(state, &state);
}

void interruptions_defer(Interruptions *before) {
    before->error = errno;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before->signals);
    before->cancel = os_defer_cancel();
}

void interruptions_allow(const Interruptions *before) {
    os_restore_cancel(before->cancel);
    pthread_sigmask(SIG_SETMASK, &before->signals, NULL);
    errno = before->error;
}

bool thread_is_on_signal_stack(void) {
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
}

#endif
