/* The words that name a running VM: its process's id, or its service's URI. */
#ifndef TIMELINE_TOOL_REMOTE_TARGET_H
#define TIMELINE_TOOL_REMOTE_TARGET_H

#include <stdbool.h>
#include <stdint.h>

/* 0 unless the word is a process id. */
uint32_t target_pid(const char *word);

/* For where a file is expected: whether the word is a PID or a URI, and no file has that name. */
bool target_is_meant(const char *word);

/* Where a URI's path, which has the token, starts. */
char *uri_path(char *uri);

/* If a word of the command line is a URI, this cuts its token off. Messages then cannot show it,
 * nor can other users go on reading it in /proc. */
void uri_conceal(char *word);

/* The word as it was given. */
const char *uri_reveal(const char *word);

#endif
