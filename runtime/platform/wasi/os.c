/* WASI has one thread, and a memory that only grows. Its clocks and most calls on files are in
 * ../posix. */
#include "runtime/platform/os.h"

#include "runtime/platform/file_system.h"
#include "runtime/platform/identity.h"
#include "runtime/platform/sync.h"

#if SYSTEM_WASI

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

/* The pages come from malloc, so they need not be WebAssembly's own, of 64 KiB. */
size_t os_page_size(void) {
    return 4096;
}

void *os_pages_map(size_t size) {
    int saved = errno;
    size_t rounded = os_page_round(size);
    void *pages = rounded >= size ? aligned_alloc(os_page_size(), rounded) : NULL;
    errno = saved;
    return pages ? memset(pages, 0, rounded) : NULL;
}

void os_pages_unmap(void *pages, size_t size) {
    free(pages);
}

void once_run(Once *once, void (*function)(void)) {
    bool has_run = *once;
    *once = true;
    if (!has_run)
        function();
}

/* A link is replaced, since WASI has no realpath. */
int fs_resolve(const char *path, char resolved[PATH_ROOM]) {
    return snprintf(resolved, PATH_ROOM, "%s", path) < PATH_ROOM ? 0 : ENAMETOOLONG;
}

int fs_duplicate(int fd) {
    errno = ENOTSUP;
    return -1;
}

/* clang-format off */
void os_pages_shrink(void *pages, size_t size, size_t kept) {}
bool os_pages_discard(void *pages, size_t size) { return false; }
uint32_t os_process_id(void) { return 1; }
uint32_t os_thread_id(void) { return 1; }
void os_thread_name(char name[OS_THREAD_NAME_BYTES]) { strncpy(name, "main", OS_THREAD_NAME_BYTES); }
void os_host_name(char *name, size_t room) { *name = '\0'; }
void os_command_line(char *command, size_t room) { *command = '\0'; }
const char *os_trusted_variable(const char *name) { return getenv(name); }
bool fs_lock(int fd, FileLock lock) { return true; }

void os_wait(uint32_t *word, uint32_t value, uint64_t timeout_ns) {}
void os_wake(uint32_t *word, bool all) {}
bool fork_add_handlers(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) { return true; }
bool thread_exit_hook_create(ThreadExitHook *hook, void (*function)(void *value)) { return true; }
bool thread_exit_hook_arm(ThreadExitHook hook, void *value) { return true; }
void thread_exit_hook_delete(ThreadExitHook hook) {}
void shared_lock_read(SharedLock *lock) {}
void shared_lock_write(SharedLock *lock) {}
void shared_lock_release(SharedLock *lock) {}
/* clang-format on */

/* NOLINTEND(misc-unused-parameters) */
#pragma GCC diagnostic pop

#endif
