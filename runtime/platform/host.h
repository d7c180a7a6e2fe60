/* What the service asks of the C library beyond ISO C. */
#ifndef TIMELINE_RUNTIME_PLATFORM_HOST_H
#define TIMELINE_RUNTIME_PLATFORM_HOST_H

#include <stdbool.h>
#include <stdio.h>

const char *host_program_name(void);

/* As `uname -m` prints it. */
void host_processor_name(char *name, size_t room);

/* Up to 256 bytes that nobody can guess. False with errno set. */
bool host_random_bytes(void *bytes, size_t length);

/* A stream, for one thread, whose text is the caller's to free after fclose. NULL on failure. */
FILE *host_open_text_stream(char **text, size_t *length);

#endif
