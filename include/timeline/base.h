/* Versions, errors, the clock and the allocator. Include <timeline.h>, not this file. */
#ifndef TIMELINE_BASE_H
#define TIMELINE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TIMELINE_VERSION "0.2.0"

#ifdef __cplusplus
#define TIMELINE_LINKAGE_ extern "C"
#else
#define TIMELINE_LINKAGE_ extern
#endif

/* Only the macros of C need GNU extensions. Elsewhere they are hints. */
#ifdef __GNUC__
#define TIMELINE_ATTRIBUTE_(...) __attribute__((__VA_ARGS__))
#else
#define TIMELINE_ATTRIBUTE_(...)
#endif

#ifdef _WIN32
#define TIMELINE_API TIMELINE_LINKAGE_
#else
#define TIMELINE_API TIMELINE_LINKAGE_ TIMELINE_ATTRIBUTE_(visibility("default"))
#endif

/* The library formats as C99 does, where mingw's gcc would check for Microsoft's rules. */
#if defined(__MINGW32__) && !defined(__clang__)
#define TIMELINE_PRINTF_(text, first) TIMELINE_ATTRIBUTE_(format(gnu_printf, text, first))
#else
#define TIMELINE_PRINTF_(text, first) TIMELINE_ATTRIBUTE_(format(printf, text, first))
#endif

/* A call through the GOT saves the shared library's users a jump. */
#if defined(__GNUC__) && !defined(__clang__) && defined(__ELF__)
#define TIMELINE_HOT_ TIMELINE_API __attribute__((noplt))
#else
#define TIMELINE_HOT_ TIMELINE_API
#endif

typedef struct TimelineIsolate TimelineIsolate;
typedef struct TimelineStream TimelineStream;

/* A call that fails returns one of these, or NULL, and explains in timeline_last_error. */
typedef enum TimelineStatus {
    TIMELINE_OK = 0,
    TIMELINE_ERROR_ARGUMENT, /* a bad value, or a call made at the wrong time */
    TIMELINE_ERROR_LIMIT,    /* past a limit in docs/limits.md */
    TIMELINE_ERROR_MEMORY,
    TIMELINE_ERROR_IO,
    TIMELINE_ERROR_FORMAT /* input that is damaged, foreign or too new */
} TimelineStatus;

/* Why this thread's latest failed call failed. Never NULL. [pure] */
TIMELINE_API const char *timeline_last_error(void);

/* Sets that message and returns `status`: for callbacks and libraries built on this one.
 * [blocks] */
TIMELINE_API TimelineStatus timeline_fail(TimelineStatus status, const char *format, ...)
    TIMELINE_PRINTF_(2, 3);

/* The linked library's TIMELINE_VERSION. [pure] */
TIMELINE_API const char *timeline_version(void);

/* Nanoseconds on CLOCK_MONOTONIC, in order with the events that this thread records. [pure] */
TIMELINE_API uint64_t timeline_now(void);

/* `allocate` returns memory aligned as malloc's is, or NULL. Both are called from any thread,
 * never while recording. */
typedef struct TimelineAllocator {
    void *(*allocate)(size_t size, void *context);
    void (*release)(void *memory, void *context);
    void *context;
} TimelineAllocator;

/* Replaces malloc and free; NULL restores them. Rings, labels and per-thread buffers are mapped
 * pages, not heap. malloc still serves, for a moment, jansson as it checks a JSON argument and
 * libc as it lists the files of a rotation. Call it first: it fails while the library holds heap
 * memory. [pure] */
TIMELINE_API TimelineStatus timeline_set_allocator(const TimelineAllocator *allocator);

/* Memory from that allocator, for libraries built on this one, such as the service's. The first
 * returns NULL on failure, and the second accepts NULL. [blocks] */
TIMELINE_API void *timeline_allocate(size_t size);
TIMELINE_API void timeline_deallocate(void *memory);

#endif
