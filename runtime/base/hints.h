/* Hints to the compiler, and two small conveniences. */
#ifndef TIMELINE_RUNTIME_HINTS_H
#define TIMELINE_RUNTIME_HINTS_H

#include "runtime/base/features.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define NEVER_INLINE __attribute__((noinline))
#define COLD __attribute__((cold)) /* seldom run, so compiled for size */

#if PREFERS_SIZE
#define ALWAYS_INLINE static inline
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

#endif
