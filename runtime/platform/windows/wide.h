/* Windows' own calls take UTF-16, and the library's text is UTF-8. */
#ifndef TIMELINE_RUNTIME_PLATFORM_WINDOWS_WIDE_H
#define TIMELINE_RUNTIME_PLATFORM_WINDOWS_WIDE_H

#include "runtime/platform/system.h"

#if SYSTEM_WINDOWS

#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#include <windows.h>

/* False if it does not fit. */
static inline bool text_from_wide(char *text, size_t room, const wchar_t *wide) {
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)room, NULL, NULL) != 0;
}

/* Windows counts steps of 100 ns from 1601. */
static inline int64_t ns_since_1970(FILETIME time) {
    int64_t steps = (int64_t)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime);
    return (int64_t)((uint64_t)(steps - 116444736000000000) * 100);
}

#endif
#endif
