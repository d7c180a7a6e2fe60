#include "runtime/base/warnings.h"

#include <stdarg.h>
#include <stdio.h>

bool warnings_add(Warnings *warnings, const char *format, ...) {
    Warning warning;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(warning.text, sizeof warning.text, format, args);
    va_end(args);
    return ARRAY_PUSH(*warnings, warning);
}
