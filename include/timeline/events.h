/* Recording through plain functions, for FFIs, JITs and names made at run time. macros.h is the
 * short way to the same events. Include <timeline.h>, not this file.
 *
 * Every call here is [records], and does nothing while its stream is off. */
#ifndef TIMELINE_EVENTS_H
#define TIMELINE_EVENTS_H

#include "value.h"

/* Open spans per thread. Deeper ones are counted as dropped. */
#define TIMELINE_MAX_DEPTH 262144

/* An open span. One that is zeroed, ended or unwound does nothing, so copy it freely. */
typedef struct TimelineEvent {
    struct TimelineSpan *span_;
    uint64_t generation_;
} TimelineEvent;

/* These numbers are stored in files. */
typedef enum TimelineKind {
    TIMELINE_KIND_SPAN,
    TIMELINE_KIND_INSTANT,
    TIMELINE_KIND_ASYNC_BEGIN,
    TIMELINE_KIND_ASYNC_INSTANT,
    TIMELINE_KIND_ASYNC_END,
    TIMELINE_KIND_COUNTER,
    TIMELINE_KIND_FRAME,    /* ends one frame of the named set, and begins the next */
    TIMELINE_KIND_LOG,      /* named by its message */
    TIMELINE_KIND_ALLOCATE, /* named by its pool; the value is the pool's live bytes */
    TIMELINE_KIND_FREE
} TimelineKind;

typedef enum TimelineLevel {
    TIMELINE_LEVEL_DEBUG,
    TIMELINE_LEVEL_INFO,
    TIMELINE_LEVEL_WARNING,
    TIMELINE_LEVEL_ERROR
} TimelineLevel;

/* ---- Labels ---- */

/* Where in the source, of the host or of a script, a name is used. Only `name` is required. */
typedef struct TimelineSource {
    const char *name;
    const char *file;
    const char *function;
    uint32_t line;
    uint32_t colour; /* TIMELINE_RGB, or 0 for the viewer's choice */
} TimelineSource;

#define TIMELINE_RGB(rgb) (0x1000000u | (rgb))

/* Interns text for the life of the process; equal text gives one token. The table is capped:
 * when it is full these return 0, and names should be copied instead, by timeline_begin_named or
 * timeline_emit. A span that is begun with the label 0 has lost its name, and traces count it. */
TIMELINE_API TimelineLabel timeline_label(const char *name);
TIMELINE_API TimelineLabel timeline_label_at(const TimelineSource *source);

/* ---- Spans ---- */

/* Begins a span with an interned name, or with one that is copied into the ring. */
TIMELINE_HOT_ TimelineEvent timeline_begin(TimelineStream *stream, TimelineLabel name);
TIMELINE_HOT_ TimelineEvent timeline_begin_named(TimelineStream *stream, const char *name);

/* Ends a span, after closing as unwound any of its isolate that are still open inside it.
 * One that is ended on another thread, with no suspension, goes on a lane "Moved spans". */
TIMELINE_HOT_ void timeline_end(TimelineEvent event);

/* The same, and the span itself is marked as unwound: for an error that is seen only afterwards. */
TIMELINE_API void timeline_end_unwound(TimelineEvent event);

/* Ends only this span. Those still open inside it are recorded as pieces, and go on. */
TIMELINE_HOT_ void timeline_end_alone(TimelineEvent event);

/* Ends a span and begins the next, on one clock read. */
TIMELINE_HOT_ TimelineEvent timeline_phase(TimelineEvent event, TimelineStream *stream,
                                           TimelineLabel name);

/* Adds arguments to an open span. One thread at a time may add to it or end it. */
TIMELINE_API void timeline_add_args(TimelineEvent event, const TimelineArg *args, size_t count);

/* This thread's innermost open span in the stream's isolate; empty if the stream is off. */
TIMELINE_API TimelineEvent timeline_innermost(TimelineStream *stream);

/* Whether a span was begun at all: a cheap test before working out its arguments. */
TIMELINE_INLINE_API bool timeline_event_is_empty(TimelineEvent event) {
    return !event.span_;
}

/* ---- Any event ---- */

typedef struct TimelineEventSpec {
    TimelineKind kind;
    TimelineLabel label; /* the name; if 0, `name` is copied into the ring */
    const char *name;
    const TimelineArg *args;
    size_t arg_count;
    TimelineValue value; /* a counter's number, an async id, or a log's level */
    uint64_t threshold;  /* for a span that begins now, in place of its stream's */
    bool timed;          /* the event happened at `start`; a span is finished, at `end` */
    TimelineLabel lane;  /* for a timed event: a lane of this name, in place of the thread's */
    uint64_t start, end; /* on timeline_now's clock */
    uint64_t reserved[2];
} TimelineEventSpec;

/* Records any event. A span that is not timed is begun and returned; all else returns an empty
 * event. An async end is recorded even with the stream off, and async id 0 does nothing.
 * Timed spans on a thread's own lane should nest with its others; on a named lane they need not. */
TIMELINE_HOT_ TimelineEvent timeline_emit(TimelineStream *stream, const TimelineEventSpec *spec);

/* An id for an async operation or a flow, unique in the process. Its top bit is set, which keeps
 * it apart from addresses and counts that you use as ids of your own. */
TIMELINE_HOT_ uint64_t timeline_new_id(void);

/* ---- Errors and coroutines ---- */

/* A place among the spans that one isolate has open on this thread. It holds no resource. */
typedef struct TimelineMark {
    TimelineEvent innermost_;
    uint64_t time_, coroutine_, resumed_at_;
    uint32_t isolate_;
} TimelineMark;

/* Spans that are set aside while their coroutine sleeps. Zeroed, it holds none. */
typedef struct TimelineSuspension {
    struct TimelineSpan *outermost_;
    uint64_t ticket_, coroutine_;
} TimelineSuspension;

/* Take a mark before a setjmp, or before running a coroutine, whether or not streams are on.
 * A mark taken inside a coroutine moves with it, and never reaches its scheduler's spans, provided
 * that each of its turns lies between a timeline_resume and a timeline_suspend. The first turn
 * resumes a zeroed suspension. If a turn resumes spans of several isolates, a mark lasts for that
 * turn only: later, end an outer span to unwind. */
TIMELINE_API TimelineMark timeline_mark(TimelineIsolate *isolate);

/* Closes as unwound the isolate's spans that were opened since the mark. */
TIMELINE_API void timeline_unwind(TimelineMark mark);

/* Records those spans as pieces, and sets them aside. Their events stay valid. They keep the
 * memory that they had while open, and take no more, until they are resumed or abandoned or their
 * isolate is released, after which it is reused. */
TIMELINE_API TimelineSuspension timeline_suspend(TimelineMark mark);

/* Reopens the spans on this thread, with an arrow from their last piece. Take the mark for the
 * next suspension first. A suspension that was already resumed or abandoned does nothing. */
TIMELINE_API void timeline_resume(TimelineSuspension suspension);

/* Ends as unwound, with an empty last piece, the spans of a coroutine that will never run again. */
TIMELINE_API void timeline_abandon(TimelineSuspension suspension);

/* Where work was posted from (TIMELINE_CAPTURE). Zeroed, it draws no arrow. */
typedef struct TimelineContext {
    uint64_t flow;
} TimelineContext;

#endif
