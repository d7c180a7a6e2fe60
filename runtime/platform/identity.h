/* Which machine and process this is. Each call leaves errno as it found it, and gives "" or 0 for
 * what the OS will not tell. */
#ifndef TIMELINE_RUNTIME_PLATFORM_IDENTITY_H
#define TIMELINE_RUNTIME_PLATFORM_IDENTITY_H

#include <stddef.h>
#include <stdint.h>

/* Reads a small file of /proc or /sys, without its last byte, which ends the line. Returns the
 * length; 0 on failure. */
size_t os_read_kernel_line(const char *path, char *line, size_t room);

void os_host_name(char *name, size_t room);

/* Text that is new each time the machine starts. */
void os_boot_id(char *id, size_t room);

/* A process's arguments, parted by spaces, and cut to fit. `path` is its `cmdline` in /proc. */
void os_command_line(const char *path, char *command, size_t room);

/* What to add to os_monotonic_ns, now, for nanoseconds since 1970. */
int64_t os_wall_offset_ns(void);

/* In nanoseconds since 1970, to the kernel's tick. `path` is its `stat` in /proc. */
int64_t os_process_start_ns(const char *path);

#endif
