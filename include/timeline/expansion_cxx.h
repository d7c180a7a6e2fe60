/* The parts of the macros that are particular to C++. Nothing here is for direct use. */
#ifndef TIMELINE_EXPANSION_CXX_H
#define TIMELINE_EXPANSION_CXX_H

#include "value.h"

extern "C++" {

#include <initializer_list>
#include <type_traits>
#if __cplusplus >= 201703L
#include <string_view>
typedef std::string_view TimelineCxxText_;
#else
#include <string>
typedef const std::string &TimelineCxxText_;
#endif

template <typename T, typename std::enable_if<std::is_arithmetic<T>::value, int>::type = 0>
static inline TimelineValue timeline_number_(T number) {
    static_assert(sizeof(T) <= 8, "a number has at most 64 bits");
    return std::is_floating_point<T>::value ? timeline_double(static_cast<double>(number))
           : std::is_signed<T>::value       ? timeline_int(static_cast<int64_t>(number))
                                            : timeline_uint(static_cast<uint64_t>(number));
}

template <typename T, typename std::enable_if<std::is_enum<T>::value, int>::type = 0>
static inline TimelineValue timeline_number_(T number) {
    return timeline_number_(static_cast<typename std::underlying_type<T>::type>(number));
}

template <typename T>
static inline auto timeline_value_(T number) -> decltype(timeline_number_(number)) {
    return std::is_same<T, bool>::value ? timeline_bool(static_cast<bool>(number))
                                        : timeline_number_(number);
}

TIMELINE_INLINE_ TimelineValue timeline_value_(const char *text) {
    return timeline_string(text);
}

TIMELINE_INLINE_ TimelineValue timeline_value_(TimelineCxxText_ text) {
    return timeline_string_n(text.empty() ? "" : text.data(), text.size());
}

TIMELINE_INLINE_ TimelineValue timeline_value_(TimelineValue value) {
    return value;
}

/* Temporaries, such as a std::string, last to the end of the call that records them. */
TIMELINE_INLINE_ const TimelineValue *timeline_array_(std::initializer_list<TimelineValue> values) {
    return values.begin();
}

TIMELINE_INLINE_ TimelineFormatBuffer *timeline_buffer_(TimelineFormatBuffer &&buffer) {
    return &buffer;
}

/* Inside a macro's lambda, __func__ would name the lambda. There a parameter hides this function,
 * and answers with the caller's name. */
TIMELINE_INLINE_ const char *timeline_function_(const char *name) {
    return name;
}

struct TimelineCaller_ {
    const char *name;
    const char *operator()(const char *) const {
        return name;
    }
};

struct TimelineScopeGuard {
    TimelineEvent *event;
    explicit TimelineScopeGuard(TimelineEvent *begun) : event(begun) {}
    TimelineScopeGuard(const TimelineScopeGuard &) = delete;
    TimelineScopeGuard &operator=(const TimelineScopeGuard &) = delete;
    TIMELINE_ATTRIBUTE_(always_inline) ~TimelineScopeGuard() {
        timeline_scope_end_(event);
    }
};
}

#define TIMELINE_NULL_ nullptr
#define TIMELINE_ADDRESS_(pointer) reinterpret_cast<uintptr_t>(pointer)
#define TIMELINE_BUFFER_ timeline_buffer_(TimelineFormatBuffer())
#define TIMELINE_ARRAY_(...) timeline_array_({__VA_ARGS__})
#define TIMELINE_NUMBER_(x) timeline_number_(x)
#define TIMELINE_VALUE(x) timeline_value_(x)
#define TIMELINE_GUARD_(event, begun)                                                              \
    TimelineEvent event = (begun);                                                                 \
    const TimelineScopeGuard TIMELINE_JOIN_(event, _is_a_scope)(&event)

#endif
