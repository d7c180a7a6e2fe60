#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_ENDING_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_ENDING_H

#include <stdbool.h>

/* Whether this is a .timeline file that lacks its end marker. Only its head and tail are read. */
bool native_file_is_unfinished(int fd);

#endif
