/* Reading /proc. Each call leaves errno as it found it, and gives "" or 0 on failure. */
#ifndef TIMELINE_RUNTIME_PLATFORM_LINUX_PROC_H
#define TIMELINE_RUNTIME_PLATFORM_LINUX_PROC_H

#include "runtime/platform/system.h"

#if SYSTEM_LINUX

/* Reads a small file of /proc or /sys, without its last byte, which ends the line. Returns the
 * length. */
size_t os_read_kernel_line(const char *path, char *line, size_t room);

/* As in identity.h, for any process. The paths are those of its `cmdline` and its `stat`. */
void proc_command_line(const char *path, char *command, size_t room);
int64_t proc_start_ns(const char *path);

bool os_main_thread_has_ended(void);

#endif
#endif
