/* Which system this is, and what it can do. Every file of runtime/platform is compiled everywhere,
 * and those in a system's folder are empty on the others. */
#ifndef TIMELINE_RUNTIME_PLATFORM_SYSTEM_H
#define TIMELINE_RUNTIME_PLATFORM_SYSTEM_H

#include "runtime/base/features.h"

#include <timeline/base.h>

#include <limits.h> /* for __GLIBC__ */
#include <string.h>

#if defined(_WIN32)
#define SYSTEM_WINDOWS 1
#define SYSTEM_NAME "Windows"
#else
#define SYSTEM_WINDOWS 0
#endif

#if defined(__wasi__)
#define SYSTEM_WASI 1
#define SYSTEM_NAME "WASI"
#else
#define SYSTEM_WASI 0
#endif

/* TIMELINE_PLAIN_POSIX switches the Linux parts off, so that what replaces them can be tested. */
#if defined(__linux__) && !defined(TIMELINE_PLAIN_POSIX)
#define SYSTEM_LINUX 1
#define SYSTEM_NAME "Linux"
#else
#define SYSTEM_LINUX 0
#endif

#define SYSTEM_POSIX (!SYSTEM_WINDOWS && !SYSTEM_WASI)
#define SYSTEM_PLAIN_POSIX (SYSTEM_POSIX && !SYSTEM_LINUX) /* macOS and the BSDs */

#if SYSTEM_PLAIN_POSIX
#define SYSTEM_NAME "plain POSIX"
#endif

#define SYSTEM_CLOCK_NAME (SYSTEM_WINDOWS ? "qpc" : "clock_gettime")

#define SYSTEM_HAS_THREADS (!SYSTEM_WASI) /* POSIX threads, which mingw has too */
#define SYSTEM_HAS_LIBRARY_THREADS (SYSTEM_HAS_THREADS && !IS_MINIMAL)
#define SYSTEM_HAS_CRASH_FILES (SYSTEM_LINUX && !IS_MINIMAL)
#define SYSTEM_HAS_CPU_TIMERS (SYSTEM_LINUX && !IS_MINIMAL)
#define SYSTEM_HAS_THREAD_COUNTERS (SYSTEM_LINUX && !IS_MINIMAL)

/* Fails, and says that this build has no such feature. */
static inline TimelineStatus system_refuse(const char *feature) {
    return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the %s build has no %s",
                         IS_MINIMAL ? "minimal" : SYSTEM_NAME, feature);
}

/* In bytes, with the terminator. */
enum {
    PATH_ROOM = 4096,
    FILE_NAME_ROOM = 256
};

/* This model makes access one instruction. musl cannot dlopen a library that uses it. */
#if defined(__GLIBC__) && defined(__PIC__) && !defined(__PIE__)
#define THREAD_STATE_MODEL __attribute__((tls_model("initial-exec")))
#else
#define THREAD_STATE_MODEL
#endif

#if SYSTEM_WINDOWS /* whose C library lacks it */
static inline char *copy_to_end(char *to, const char *from) {
    size_t length = strlen(from);
    return (char *)memcpy(to, from, length + 1) + length;
}
#define stpcpy copy_to_end
#endif

#endif
