#include "runtime/platform/beacon.h"

#include "runtime/platform/os.h"

#if SYSTEM_LINUX

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool beacon_map_recorder(const void *address) {
    int saved = errno, cancel = os_defer_cancel();
    char name[sizeof RECORDER_BEACON + 16];
    (void)snprintf(name, sizeof name, RECORDER_BEACON "%" PRIxPTR, (uintptr_t)address);
    int fd = memfd_create(name, MFD_CLOEXEC);
    bool mapped = fd >= 0 && mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0) != MAP_FAILED;
    if (fd >= 0)
        (void)close(fd);
    os_restore_cancel(cancel);
    errno = saved;
    return mapped;
}

int beacon_open_service(const char *uri) {
    int fd = memfd_create(SERVICE_BEACON, MFD_CLOEXEC);
    if (fd < 0 || write(fd, uri, strlen(uri)) == (ssize_t)strlen(uri))
        return fd;
    (void)close(fd);
    return -1;
}

#endif
