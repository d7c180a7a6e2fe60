/* The parts of the macros that are particular to C. Nothing here is for direct use. */
#ifndef TIMELINE_EXPANSION_C_H
#define TIMELINE_EXPANSION_C_H

#include "value.h"

TIMELINE_INLINE_ TimelineValue timeline_same_(TimelineValue value) {
    return value;
}

#define TIMELINE_NULL_ NULL
#define TIMELINE_ADDRESS_(pointer) ((uintptr_t)(pointer))
#define TIMELINE_BUFFER_ (&(TimelineFormatBuffer){{0}})

/* clang-format off */
#define TIMELINE_ARRAY_(...) (const TimelineValue[]){__VA_ARGS__}

/* gcc gives bit-fields types that cannot be named, so signed integers are the default case, and
 * the `| 0` refuses whatever else would land there. */
#define TIMELINE_TYPED_(x, others, ...) __extension__(                                             \
    (void)sizeof(char[sizeof(_Generic((x), __VA_ARGS__ float: 0, double: 0, default: (x)) | 0) <= 8\
                      ? 1 : -1]),                                                                  \
    _Generic((x), others() float: timeline_float_, double: timeline_double,                        \
             unsigned: timeline_uint, unsigned long: timeline_uint,                                \
             unsigned long long: timeline_uint, default: timeline_int)(x))
#define TIMELINE_NO_OTHERS_()
#define TIMELINE_OTHERS_()                                                                         \
    bool: timeline_bool, char *: timeline_string, const char *: timeline_string,                   \
    TimelineValue: timeline_same_,
#define TIMELINE_NUMBER_(x) TIMELINE_TYPED_(x, TIMELINE_NO_OTHERS_, )
#define TIMELINE_VALUE(x)                                                                          \
    TIMELINE_TYPED_(x, TIMELINE_OTHERS_, char *: 0, const char *: 0, TimelineValue: 0,)

/* clang refuses a jump past a cleanup; gcc refuses one only past a variably modified type. */
#ifdef __clang__
#define TIMELINE_NO_JUMP_IN_(event)
#else
#define TIMELINE_NO_JUMP_IN_(event)                                                                \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wvla\"")                     \
    typedef char (*TIMELINE_JOIN_(event, _is_a_scope))[((void)0, 1)] __attribute__((unused));      \
    _Pragma("GCC diagnostic pop")
#endif

#define TIMELINE_GUARD_(event, begun)                                                              \
    TIMELINE_NO_JUMP_IN_(event)                                                                    \
    TimelineEvent event __attribute__((cleanup(timeline_scope_end_), unused)) = (begun)
/* clang-format on */

TIMELINE_INLINE_ TimelineValue timeline_float_(float real) {
    return timeline_double((double)real);
}

#endif
