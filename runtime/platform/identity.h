/* Which machine and process this is. Each call leaves errno as it found it, and gives "" or 0 for
 * what the OS will not tell. */
#ifndef TIMELINE_RUNTIME_PLATFORM_IDENTITY_H
#define TIMELINE_RUNTIME_PLATFORM_IDENTITY_H

#include <stddef.h>
#include <stdint.h>

void os_host_name(char *name, size_t room);

/* Text that is new each time the machine starts. */
void os_boot_id(char *id, size_t room);

/* The arguments, parted by spaces, and cut to fit. */
void os_command_line(char *command, size_t room);

/* In nanoseconds since 1970, to the kernel's tick. */
int64_t os_process_start_ns(void);

#endif
