/* The short way to record, for C11 and C++17. Include <timeline.h>, not this file.
 *
 * A name is a string literal, interned once with its file, line and function. Up to eight pairs
 * of a literal key and a value may follow it. A value is an integer, a bool, a floating-point
 * number, a string or a TimelineValue; any other type does not compile. While the stream is off, a
 * macro costs one load and one branch, and evaluates nothing but the stream. All are [records],
 * though TIMELINE_FORMAT and owned strings call printf and free, which a signal handler must not.
 * The stream is never NULL: timeline_builtin_stream(NULL, ...) gives one that is always off.
 *
 * Define TIMELINE_DISABLE to compile every macro and call away. */
#ifndef TIMELINE_MACROS_H
#define TIMELINE_MACROS_H

#include "expansion.h"

/* ---- Values ---- */

#define TIMELINE_BOOL(truth) timeline_bool(!!(truth)) /* C11's true is an int */
#define TIMELINE_PTR(pointer) timeline_address(TIMELINE_ADDRESS_(pointer))
#define TIMELINE_FORMAT(...) timeline_format(TIMELINE_BUFFER_, __VA_ARGS__)

/* ---- Spans ---- */

/* (stream, name, args...): returns a TimelineEvent for timeline_end. */
#define TIMELINE_BEGIN(stream, ...) TIMELINE_BEGIN_WITH(stream, 0, 0, __VA_ARGS__)

/* With a constant threshold in nanoseconds, and a TIMELINE_RGB colour; either may be 0. */
#define TIMELINE_BEGIN_WITH(stream, threshold, colour, ...)                                        \
    TIMELINE_SPAN_(TIMELINE_UNIQUE_, stream, threshold, colour, __VA_ARGS__)

/* A span that ends with its block, C++ exceptions included. A jump into it does not compile. */
#define TIMELINE_SCOPE(stream, ...) TIMELINE_SCOPE_OF(TIMELINE_BEGIN(stream, __VA_ARGS__))
#define TIMELINE_SCOPE_WITH(stream, threshold, colour, ...)                                        \
    TIMELINE_SCOPE_OF(TIMELINE_BEGIN_WITH(stream, threshold, colour, __VA_ARGS__))

/* The same, declaring the TimelineEvent `event`. */
#define TIMELINE_SCOPE_AS(event, stream, ...)                                                      \
    TIMELINE_GUARD_(event, TIMELINE_BEGIN(stream, __VA_ARGS__))

/* A scope for a span from any call, such as timeline_begin_named. */
#define TIMELINE_SCOPE_OF(begun) TIMELINE_GUARD_(TIMELINE_UNIQUE_, begun)

/* A scope on the isolate's Compiler stream, with the name of the function that is compiled. */
#define TIMELINE_COMPILER_PHASE(isolate, phase, function)                                          \
    TIMELINE_SCOPE(timeline_builtin_stream(isolate, TIMELINE_STREAM_COMPILER), phase, "function",  \
                   function)

/* (event, stream, name, args...): ends the variable `event`, if it is open, and stores the next
 * span in it, on one clock read. */
#define TIMELINE_PHASE(event, stream, ...)                                                         \
    TIMELINE_PHASE_(TIMELINE_UNIQUE_, event, stream, __VA_ARGS__)

/* (event, key, value, ...): adds arguments to an open span. */
#define TIMELINE_ARG(event, ...) TIMELINE_ARG_(TIMELINE_UNIQUE_, event, "", __VA_ARGS__)

/* (stream, key, value, ...): adds them to the innermost open span of the stream's isolate. */
#define TIMELINE_ANNOTATE(stream, ...)                                                             \
    TIMELINE_ARG(TIMELINE_INNERMOST_(TIMELINE_UNIQUE_, stream), __VA_ARGS__)

/* (stream, start, end, name, args...): a finished span, with times on timeline_now's clock. */
#define TIMELINE_SPAN(stream, start, end, ...) TIMELINE_SPAN_ON(stream, 0, start, end, __VA_ARGS__)

/* The same on a lane of its own, named by a TimelineLabel, where spans need not nest. */
#define TIMELINE_SPAN_ON(stream, lane, start, end, ...)                                            \
    TIMELINE_TIMED_(TIMELINE_UNIQUE_, stream, lane, start, end, __VA_ARGS__)

/* ---- Moments ---- */

/* (stream, name, args...) */
#define TIMELINE_INSTANT(stream, ...)                                                              \
    TIMELINE_POINT_(TIMELINE_UNIQUE_, stream, TIMELINE_KIND_INSTANT, timeline_uint(0), __VA_ARGS__)

/* The value is an integer or a floating-point number. */
#define TIMELINE_COUNTER(stream, name, value)                                                      \
    TIMELINE_POINT_(TIMELINE_UNIQUE_, stream, TIMELINE_KIND_COUNTER, TIMELINE_NUMBER_(value), name)

/* Ends one frame of the named set, and begins the next. */
#define TIMELINE_FRAME(stream, set)                                                                \
    TIMELINE_POINT_(TIMELINE_UNIQUE_, stream, TIMELINE_KIND_FRAME, timeline_uint(0), set)

/* The message is any string value, TIMELINE_FORMAT included. */
#define TIMELINE_LOG(stream, level, message) TIMELINE_LOG_(TIMELINE_UNIQUE_, stream, level, message)

/* ---- Async operations, which may overlap and end on any thread ---- */

/* (stream, name, args...): returns a new id, or 0 while the stream is off. */
#define TIMELINE_ASYNC_BEGIN(stream, ...)                                                          \
    TIMELINE_ASYNC_BEGIN_ID(stream, timeline_new_id(), __VA_ARGS__)

/* With an id of your own, not 0 and unique among the stream's open operations. */
#define TIMELINE_ASYNC_BEGIN_ID(stream, id, ...)                                                   \
    TIMELINE_IDENTIFIED_(TIMELINE_UNIQUE_, stream, TIMELINE_KIND_ASYNC_BEGIN, id, __VA_ARGS__)

/* (stream, id, name, args...) */
#define TIMELINE_ASYNC_INSTANT(stream, id, ...)                                                    \
    TIMELINE_POINT_(TIMELINE_UNIQUE_, stream, TIMELINE_KIND_ASYNC_INSTANT, timeline_uint(id),      \
                    __VA_ARGS__)

/* (stream, id, args...): recorded even if the stream has gone off; id 0 does nothing. */
#define TIMELINE_ASYNC_END(stream, ...) TIMELINE_ASYNC_END_(TIMELINE_UNIQUE_, stream, __VA_ARGS__)

/* ---- Handing work on ---- */

/* Records an instant where work is posted, and returns a TimelineContext to send with it. */
#define TIMELINE_CAPTURE(stream, name) TIMELINE_CAPTURE_(TIMELINE_UNIQUE_, stream, name)

/* (context, stream, name, args...): a scope where that work runs, with an arrow from there. */
#define TIMELINE_ENTER(context, stream, ...)                                                       \
    TIMELINE_SCOPE(stream, __VA_ARGS__, "context", timeline_flow_in((context).flow))

#endif
