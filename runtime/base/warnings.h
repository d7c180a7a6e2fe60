/* What a job that succeeded has to say, such as what it left out. Its caller shows them. */
#ifndef TIMELINE_RUNTIME_WARNINGS_H
#define TIMELINE_RUNTIME_WARNINGS_H

#include "runtime/base/heap.h"

/* They quote users' text as it is. */
typedef struct Warning {
    char text[1024];
} Warning;

/* Zeroed, it is empty; heap_free(items) frees it. */
typedef ARRAY_OF(Warning) Warnings;

/* Returns false if out of memory. */
bool warnings_add(Warnings *warnings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
