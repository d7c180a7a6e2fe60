/* What the macros of macros.h expand to. Nothing here is for direct use. */
#ifndef TIMELINE_EXPANSION_H
#define TIMELINE_EXPANSION_H

#include "events.h"
#include "isolate.h"

#define TIMELINE_MAX_PAIRS_ 8

/* One use of a macro. The library fills in the labels when it first records there. */
typedef struct TimelineSite {
    TimelineLabel label;
    TimelineLabel keys[TIMELINE_MAX_PAIRS_];
    uint32_t key_count;
    const char *key_names; /* each followed by a NUL */
    TimelineSource source;
    uint64_t threshold;
} TimelineSite;

TIMELINE_HOT_ TimelineEvent timeline_site_begin(TimelineStream *stream, TimelineSite *site);
TIMELINE_HOT_ TimelineEvent timeline_site_begin_with(TimelineStream *stream, TimelineSite *site,
                                                     const TimelineValue *values, size_t count);
TIMELINE_HOT_ TimelineEvent timeline_site_phase(TimelineEvent event, TimelineStream *stream,
                                                TimelineSite *site);
TIMELINE_HOT_ void timeline_site_args(TimelineEvent event, TimelineSite *site,
                                      const TimelineValue *values, size_t count);
TIMELINE_HOT_ void timeline_site_instant(TimelineStream *stream, TimelineSite *site);
TIMELINE_HOT_ void timeline_site_point(TimelineStream *stream, TimelineSite *site,
                                       TimelineKind kind, TimelineValue value);
TIMELINE_HOT_ void timeline_site_point_with(TimelineStream *stream, TimelineSite *site,
                                            TimelineKind kind, uint64_t id,
                                            const TimelineValue *values, size_t count);
TIMELINE_HOT_ void timeline_site_timed(TimelineStream *stream, TimelineSite *site,
                                       TimelineLabel lane, uint64_t start, uint64_t end,
                                       const TimelineValue *values, size_t count);
TIMELINE_HOT_ void timeline_log(TimelineStream *stream, TimelineLevel level, TimelineValue message);
TIMELINE_HOT_ void timeline_site_log(TimelineStream *stream, TimelineLevel level, const char *text,
                                     size_t length);

/* For a site with one or two keys and no threshold. A number is any value that is not text, and
 * the text is a string, whose length is SIZE_MAX if it is NULL. */
TIMELINE_HOT_ TimelineEvent timeline_site_begin_numbers(TimelineStream *stream, TimelineSite *site,
                                                        unsigned first_type, uint64_t first,
                                                        unsigned second_type, uint64_t second);
TIMELINE_HOT_ TimelineEvent timeline_site_begin_number_text(TimelineStream *stream,
                                                            TimelineSite *site, unsigned type,
                                                            uint64_t number, const char *text,
                                                            size_t length);
TIMELINE_HOT_ TimelineEvent timeline_site_begin_text_number(TimelineStream *stream,
                                                            TimelineSite *site, unsigned type,
                                                            uint64_t number, const char *text,
                                                            size_t length);

/* strnlen, which C11 lacks. */
TIMELINE_HOT_ size_t timeline_site_text_length(const char *text, size_t most);

#ifdef TIMELINE_DISABLE
#define TIMELINE_IF_(condition) if (0 && (condition))
#else
#define TIMELINE_IF_(condition) if (condition)
#endif

/* clang-format off */
#ifdef __GNUC__
/* Relaxed: pairs with the store in stream_switch, and orders nothing else. */
#define TIMELINE_IF_ON_(stream)                                                                    \
    TIMELINE_IF_(__builtin_expect(__atomic_load_n(&(stream)->enabled, __ATOMIC_RELAXED), 0))
#define TIMELINE_KNOWN_(condition) (__builtin_constant_p(condition) && (condition))
#define TIMELINE_LIKELY_(condition) __builtin_expect(condition, 1)

/* Statements between these two are an expression. */
#define TIMELINE_BLOCK_ __extension__({
#define TIMELINE_GIVES_(result) result; })
#define TIMELINE_FUNCTION_ __func__
#else
/* The same in standard C++. Standard C has only the plain functions. */
#define TIMELINE_IF_ON_(stream) TIMELINE_IF_(*static_cast<volatile uint8_t *>(&(stream)->enabled))
#define TIMELINE_KNOWN_(condition) (condition)
#define TIMELINE_LIKELY_(condition) (condition)
#define TIMELINE_BLOCK_ ([&](TimelineCaller_ timeline_function_) { (void)timeline_function_;
#define TIMELINE_GIVES_(result) return result; }(TimelineCaller_{TIMELINE_FUNCTION_}))
#define TIMELINE_FUNCTION_ timeline_function_(__func__)
#endif
/* clang-format on */

TIMELINE_INLINE_ void timeline_scope_end_(TimelineEvent *event) {
    TIMELINE_IF_(event->span_) {
        timeline_end(*event);
    }
}

/* ---- Choices that the compiler makes, as it knows each site's kind, count and types ---- */

TIMELINE_INLINE_ bool timeline_is_number_(TimelineValue value) {
    return TIMELINE_KNOWN_(value.type < TIMELINE_TYPE_STRING);
}

TIMELINE_INLINE_ bool timeline_is_string_(TimelineValue value) {
    return TIMELINE_KNOWN_(value.type == TIMELINE_TYPE_STRING) && TIMELINE_KNOWN_(value.flags == 0);
}

/* A string is measured here, where a literal costs nothing, and a call seldom saves a register. */
TIMELINE_INLINE_ size_t timeline_length_(TimelineValue string) {
    if (string.length != TIMELINE_TERMINATED)
        return string.length;
#ifdef __GNUC__
    if (__builtin_constant_p(__builtin_strlen(string.as.text)))
        return __builtin_strlen(string.as.text);
#endif
    return timeline_site_text_length(string.as.text, TIMELINE_MAX_STRING + 1);
}

TIMELINE_INLINE_ size_t timeline_length_or_null_(TimelineValue string) {
    return TIMELINE_LIKELY_(!!string.as.text) ? timeline_length_(string) : SIZE_MAX;
}

TIMELINE_INLINE_ void timeline_log_(TimelineStream *stream, TimelineLevel level,
                                    TimelineValue message) {
    if (timeline_is_string_(message) && message.as.text)
        timeline_site_log(stream, level, message.as.text, timeline_length_(message));
    else
        timeline_log(stream, level, message);
}

TIMELINE_INLINE_ TimelineEvent timeline_site_begin_with_(TimelineStream *stream, TimelineSite *site,
                                                         const TimelineValue *values,
                                                         size_t count) {
    if (count > 2)
        return timeline_site_begin_with(stream, site, values, count);
    TimelineValue a = values[0], b = count == 2 ? values[1] : timeline_uint(0);
    if (timeline_is_number_(a) && timeline_is_number_(b))
        return timeline_site_begin_numbers(stream, site, a.type, a.as.bits, b.type, b.as.bits);
    if (timeline_is_number_(a) && timeline_is_string_(b))
        return timeline_site_begin_number_text(stream, site, a.type, a.as.bits, b.as.text,
                                               timeline_length_or_null_(b));
    if (timeline_is_string_(a) && timeline_is_number_(b))
        return timeline_site_begin_text_number(stream, site, b.type, b.as.bits, a.as.text,
                                               timeline_length_or_null_(a));
    return timeline_site_begin_with(stream, site, values, count);
}

TIMELINE_INLINE_ void timeline_site_point_(TimelineStream *stream, TimelineSite *site,
                                           TimelineKind kind, TimelineValue value) {
    if (kind == TIMELINE_KIND_INSTANT)
        timeline_site_instant(stream, site);
    else
        timeline_site_point(stream, site, kind, value);
}

/* ---- Pairs of keys and values ---- */

/* clang-format off */
#define TIMELINE_PASTE_(a, b) a##b
#define TIMELINE_JOIN_(a, b) TIMELINE_PASTE_(a, b)
#ifdef __COUNTER__
#define TIMELINE_UNIQUE_ TIMELINE_JOIN_(timeline_local_, __COUNTER__)
#else
#define TIMELINE_UNIQUE_ TIMELINE_JOIN_(timeline_local_, __LINE__)
#endif
#define TIMELINE_FIRST_(first, ...) first
#define TIMELINE_PICK_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, picked, ...) picked
#define TIMELINE_BY_PAIRS_(odd, many, p8, p7, p6, p5, p4, p3, p2, p1, p0, ...)                     \
    TIMELINE_PICK_(__VA_ARGS__, many, odd, p8, odd, p7, odd, p6, odd, p5, odd, p4, odd, p3, odd,   \
                   p2, odd, p1, odd, p0, ~)
#define TIMELINE_COUNT_(...)                                                                       \
    TIMELINE_BY_PAIRS_(a_key_has_no_value, more_than_eight_pairs, 8, 7, 6, 5, 4, 3, 2, 1, 0,       \
                       __VA_ARGS__)
#define TIMELINE_EITHER_(bare, with, ...)                                                          \
    TIMELINE_BY_PAIRS_(with, with, with, with, with, with, with, with, with, with, bare,           \
                       __VA_ARGS__)
#define TIMELINE_EACH_(f, ...)                                                                     \
    TIMELINE_JOIN_(TIMELINE_EACH_, TIMELINE_COUNT_(__VA_ARGS__))(f, __VA_ARGS__)
#define TIMELINE_EACH_0(f, name)
#define TIMELINE_EACH_1(f, name, k, v) f(k, v)
#define TIMELINE_EACH_2(f, name, k, v, ...) f(k, v) TIMELINE_EACH_1(f, name, __VA_ARGS__)
#define TIMELINE_EACH_3(f, name, k, v, ...) f(k, v) TIMELINE_EACH_2(f, name, __VA_ARGS__)
#define TIMELINE_EACH_4(f, name, k, v, ...) f(k, v) TIMELINE_EACH_3(f, name, __VA_ARGS__)
#define TIMELINE_EACH_5(f, name, k, v, ...) f(k, v) TIMELINE_EACH_4(f, name, __VA_ARGS__)
#define TIMELINE_EACH_6(f, name, k, v, ...) f(k, v) TIMELINE_EACH_5(f, name, __VA_ARGS__)
#define TIMELINE_EACH_7(f, name, k, v, ...) f(k, v) TIMELINE_EACH_6(f, name, __VA_ARGS__)
#define TIMELINE_EACH_8(f, name, k, v, ...) f(k, v) TIMELINE_EACH_7(f, name, __VA_ARGS__)
#define TIMELINE_KEY_OF_(k, v) k "\0"
#define TIMELINE_VALUE_OF_(k, v) TIMELINE_VALUE(v),
#define TIMELINE_VALUES_(...)                                                                      \
    TIMELINE_ARRAY_(TIMELINE_EACH_(TIMELINE_VALUE_OF_, __VA_ARGS__)), TIMELINE_COUNT_(__VA_ARGS__)
#define TIMELINE_NO_VALUES_(...) TIMELINE_NULL_, 0
#define TIMELINE_ANY_VALUES_(...)                                                                  \
    TIMELINE_EITHER_(TIMELINE_NO_VALUES_, TIMELINE_VALUES_, __VA_ARGS__)(__VA_ARGS__)

#define TIMELINE_SITE_(u, threshold, colour, name, ...)                                            \
    static TimelineSite TIMELINE_AT_(u) = {0, {0}, TIMELINE_COUNT_(__VA_ARGS__),                   \
        "" TIMELINE_EACH_(TIMELINE_KEY_OF_, __VA_ARGS__),                                          \
        {"" name, __FILE__, TIMELINE_FUNCTION_, __LINE__, colour}, threshold}
#define TIMELINE_NAMED_SITE_(u, threshold, colour, ...)                                            \
    TIMELINE_SITE_(u, threshold, colour, TIMELINE_FIRST_(__VA_ARGS__, ~), __VA_ARGS__)

/* ---- Bodies. `u` is a unique name, which cannot capture one of the caller's ---- */

#define TIMELINE_ON_(u) TIMELINE_JOIN_(u, _stream)
#define TIMELINE_AT_(u) TIMELINE_JOIN_(u, _site)

#define TIMELINE_CALL_BEGIN_(u, stream, ...) timeline_site_begin(stream, &TIMELINE_AT_(u))
#define TIMELINE_CALL_BEGIN_WITH_(u, stream, ...)                                                  \
    timeline_site_begin_with_(stream, &TIMELINE_AT_(u), TIMELINE_VALUES_(__VA_ARGS__))
#define TIMELINE_SPAN_(u, stream, threshold, colour, ...) TIMELINE_BLOCK_                          \
    TimelineStream *TIMELINE_ON_(u) = (stream);                                                    \
    TimelineEvent u = {TIMELINE_NULL_, 0};                                                         \
    TIMELINE_IF_ON_(TIMELINE_ON_(u)) {                                                             \
        TIMELINE_NAMED_SITE_(u, threshold, colour, __VA_ARGS__);                                   \
        u = (threshold) != 0                                                                       \
            ? timeline_site_begin_with(TIMELINE_ON_(u), &TIMELINE_AT_(u),                          \
                                       TIMELINE_ANY_VALUES_(__VA_ARGS__))                          \
            : TIMELINE_EITHER_(TIMELINE_CALL_BEGIN_, TIMELINE_CALL_BEGIN_WITH_, __VA_ARGS__)(      \
                  u, TIMELINE_ON_(u), __VA_ARGS__);                                                \
    }                                                                                              \
TIMELINE_GIVES_(u)

#define TIMELINE_NO_ARGS_(u, event, ...) (void)0
#define TIMELINE_CALL_ARGS_(u, event, ...)                                                         \
    timeline_site_args(event, &TIMELINE_AT_(u), TIMELINE_VALUES_(__VA_ARGS__))
#define TIMELINE_PHASE_(u, event, stream, ...) do {                                                \
    TimelineEvent *u = &(event);                                                                   \
    TimelineStream *TIMELINE_ON_(u) = (stream);                                                    \
    TIMELINE_IF_ON_(TIMELINE_ON_(u)) {                                                             \
        TIMELINE_NAMED_SITE_(u, 0, 0, __VA_ARGS__);                                                \
        *u = timeline_site_phase(*u, TIMELINE_ON_(u), &TIMELINE_AT_(u));                           \
        TIMELINE_EITHER_(TIMELINE_NO_ARGS_, TIMELINE_CALL_ARGS_, __VA_ARGS__)(u, *u, __VA_ARGS__); \
    } else {                                                                                       \
        timeline_scope_end_(u);                                                                    \
        u->span_ = TIMELINE_NULL_;                                                                 \
    }                                                                                              \
} while (0)

#define TIMELINE_ARG_(u, event, ...) do {                                                          \
    TimelineEvent u = (event);                                                                     \
    TIMELINE_IF_(u.span_) {                                                                        \
        TIMELINE_NAMED_SITE_(u, 0, 0, __VA_ARGS__);                                                \
        TIMELINE_CALL_ARGS_(u, u, __VA_ARGS__);                                                    \
    }                                                                                              \
} while (0)

#define TIMELINE_INNERMOST_(u, stream) TIMELINE_BLOCK_                                             \
    TimelineStream *TIMELINE_ON_(u) = (stream);                                                    \
    TimelineEvent u = {TIMELINE_NULL_, 0};                                                         \
    TIMELINE_IF_ON_(TIMELINE_ON_(u)) { u = timeline_innermost(TIMELINE_ON_(u)); }                  \
TIMELINE_GIVES_(u)

#define TIMELINE_TIMED_(u, stream, lane, start, end, ...) do {                                     \
    TimelineStream *u = (stream);                                                                  \
    TIMELINE_IF_ON_(u) {                                                                           \
        TIMELINE_NAMED_SITE_(u, 0, 0, __VA_ARGS__);                                                \
        timeline_site_timed(u, &TIMELINE_AT_(u), lane, start, end,                                 \
                            TIMELINE_ANY_VALUES_(__VA_ARGS__));                                    \
    }                                                                                              \
} while (0)

#define TIMELINE_CALL_POINT_(u, stream, kind, value, ...)                                          \
    timeline_site_point_(stream, &TIMELINE_AT_(u), kind, value)
#define TIMELINE_CALL_POINT_WITH_(u, stream, kind, value, ...)                                     \
    timeline_site_point_with(stream, &TIMELINE_AT_(u), kind, (value).as.bits,                      \
                             TIMELINE_VALUES_(__VA_ARGS__))
#define TIMELINE_CALL_ANY_POINT_(u, stream, kind, value, ...)                                      \
    TIMELINE_EITHER_(TIMELINE_CALL_POINT_, TIMELINE_CALL_POINT_WITH_, __VA_ARGS__)(                \
        u, stream, kind, value, __VA_ARGS__)
#define TIMELINE_POINT_(u, stream, kind, value, ...) do {                                          \
    TimelineStream *u = (stream);                                                                  \
    TIMELINE_IF_ON_(u) {                                                                           \
        TIMELINE_NAMED_SITE_(u, 0, 0, __VA_ARGS__);                                                \
        TIMELINE_CALL_ANY_POINT_(u, u, kind, value, __VA_ARGS__);                                  \
    }                                                                                              \
} while (0)

#define TIMELINE_LOG_(u, stream, level, message) do {                                              \
    TimelineStream *u = (stream);                                                                  \
    TIMELINE_IF_ON_(u) { timeline_log_(u, level, TIMELINE_VALUE(message)); }                       \
} while (0)

#define TIMELINE_IDENTIFIED_(u, stream, kind, id, ...) TIMELINE_BLOCK_                             \
    TimelineStream *TIMELINE_ON_(u) = (stream);                                                    \
    uint64_t u = 0;                                                                                \
    TIMELINE_IF_ON_(TIMELINE_ON_(u)) {                                                             \
        TIMELINE_NAMED_SITE_(u, 0, 0, __VA_ARGS__);                                                \
        u = (id);                                                                                  \
        TIMELINE_CALL_ANY_POINT_(u, TIMELINE_ON_(u), kind, timeline_uint(u), __VA_ARGS__);         \
    }                                                                                              \
TIMELINE_GIVES_(u)

#define TIMELINE_ASYNC_END_(u, stream, ...) do {                                                   \
    TimelineStream *TIMELINE_ON_(u) = (stream);                                                    \
    uint64_t u = TIMELINE_FIRST_(__VA_ARGS__, ~);                                                  \
    TIMELINE_IF_(u != 0) {                                                                         \
        TIMELINE_SITE_(u, 0, 0, "", __VA_ARGS__);                                                  \
        TIMELINE_CALL_ANY_POINT_(u, TIMELINE_ON_(u), TIMELINE_KIND_ASYNC_END, timeline_uint(u),    \
                                 __VA_ARGS__);                                                     \
    }                                                                                              \
} while (0)

#define TIMELINE_CAPTURE_(u, stream, name) TIMELINE_BLOCK_                                         \
    TimelineContext u = {0};                                                                       \
    TIMELINE_INSTANT(stream, name, "context", timeline_flow_out(u.flow = timeline_new_id()));      \
TIMELINE_GIVES_(u)
/* clang-format on */

/* Each language gives TIMELINE_VALUE(x), the TimelineValue for a value of any accepted type. */
#ifdef __cplusplus
#include "expansion_cxx.h"
#else
#include "expansion_c.h"
#endif

#endif
