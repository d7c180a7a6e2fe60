/* Windows and WASI have no fork, no signals that interrupt a thread, and no cancellation. */
#include "runtime/platform/bulk_file.h"
#include "runtime/platform/file_system.h"
#include "runtime/platform/os.h"
#include "runtime/platform/thread.h"

#if !SYSTEM_POSIX

#include <errno.h>

void interruptions_defer(Interruptions *before) {
    before->error = errno;
}

void interruptions_allow(const Interruptions *before) {
    errno = before->error;
}

int fs_map(int fd, size_t length, void **bytes) {
    *bytes = os_pages_map(length);
    if (!*bytes)
        return ENOMEM;
    if (fs_read_at(fd, *bytes, length, 0))
        return 0;
    os_pages_unmap(*bytes, length);
    return EIO;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
/* clang-format off */

void bulk_file_release_pages(const void *start, size_t size) {}
void *os_pages_map_shared(size_t size) { return NULL; }
uint32_t os_session_id(void) { return 0; }
bool os_parent_is_hidden(void) { return false; }
ProcessState os_process_state(uint32_t process) { return PROCESS_BUSY; }
void os_at_quick_exit(void (*function)(void)) {}
bool thread_is_on_signal_stack(void) { return false; }
int os_defer_cancel(void) { return 0; }
void os_restore_cancel(int state) {}

/* clang-format on */
/* NOLINTEND(misc-unused-parameters) */
#pragma GCC diagnostic pop

#endif
