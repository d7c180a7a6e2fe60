/* Traces: events at rest, from a snapshot or a file. Include <timeline.h>, not this file. */
#ifndef TIMELINE_TRACE_H
#define TIMELINE_TRACE_H

#include "events.h"

/* Never changes, so any number of threads may read one. */
typedef struct TimelineTrace TimelineTrace;

typedef enum TimelineWindowRule {
    TIMELINE_WINDOW_NONE,
    TIMELINE_WINDOW_OVERLAP, /* events that touch the window, unfinished spans too */
    TIMELINE_WINDOW_FINISHED /* finished events that were recorded in it, so that adjoining
                                windows share none */
} TimelineWindowRule;

typedef struct TimelineWindow {
    TimelineWindowRule rule;
    uint64_t from, to; /* on timeline_now's clock; both are inside */
} TimelineWindow;

typedef struct TimelineSnapshotOptions {
    TimelineWindow window;
    bool counts_only; /* isolates, their fill and their losses, with no events */
    uint64_t reserved[4];
} TimelineSnapshotOptions;

/* Copies what one isolate, or all running ones, have recorded. Returns NULL on failure. [blocks] */
TIMELINE_API TimelineTrace *timeline_snapshot(TimelineIsolate *isolate,
                                              const TimelineSnapshotOptions *options);

/* A trace that shows one isolate of another (all, for id 0) through a window (the other's, for
 * TIMELINE_WINDOW_NONE). It shares the events, so `whole` must outlive it. [blocks] */
TIMELINE_API TimelineTrace *timeline_trace_part(const TimelineTrace *whole, uint32_t isolate,
                                                TimelineWindow window);

TIMELINE_API void timeline_trace_free(TimelineTrace *trace); /* [blocks] */

/* The memory that the trace holds. [pure] */
TIMELINE_API size_t timeline_trace_bytes(const TimelineTrace *trace);

/* Since the last clear, kept + overwritten + dropped = the events offered. */
typedef struct TimelineIsolateInfo {
    uint32_t id;
    char name[124];
    uint64_t kept, overwritten, dropped;
    uint64_t capacity, used; /* in slots, over all of its rings */
} TimelineIsolateInfo;

/* The trace's isolates in order of id; NULL past the last. [pure] */
TIMELINE_API const TimelineIsolateInfo *timeline_trace_isolate(const TimelineTrace *trace,
                                                               size_t index);

/* "" for a thread that the trace does not know. [pure] */
TIMELINE_API const char *timeline_trace_thread_name(const TimelineTrace *trace, uint32_t thread);

/* ---- Decoded events ---- */

/* Bytes as they were given: not always UTF-8, and with no NUL after them. */
typedef struct TimelineText {
    const char *bytes;
    uint32_t length;
    bool cut;
} TimelineText;

/* Text values have their length set. An object has become a string: its description. */
typedef struct TimelineField {
    TimelineText key;
    TimelineLabel label; /* of the key; 0 if the key was copied */
    TimelineValue value;
} TimelineField;

/* These numbers are stored in files. A span that is both unfinished and suspended is asleep, and
 * starts with its first piece. A frame mark is unwound if the mark after it is lost. */
enum {
    TIMELINE_RECORD_UNFINISHED = 1, /* a span that is still open; `end` is its `start` */
    TIMELINE_RECORD_UNWOUND = 2,    /* a span that was closed from outside */
    TIMELINE_RECORD_SUSPENDED = 4,  /* a piece of a span that goes on later */
    TIMELINE_RECORD_TIMED = 8,      /* its times were given, so they may tie or overlap */
    TIMELINE_RECORD_ARGS_CUT = 16   /* some arguments did not fit */
};

/* The one decoded form of an event. An async end has no name: it shares its isolate, stream and
 * id with its begin. */
typedef struct TimelineRecord {
    TimelineKind kind;
    uint32_t flags;
    uint32_t isolate, thread;
    uint32_t stream_index;
    TimelineLabel label;      /* of the name, in this trace; 0 if the name was copied */
    TimelineLabel lane_label; /* 0 on the thread's own lane */
    TimelineText stream, name, lane;
    uint64_t start, end; /* equal for all but spans */
    uint64_t recorded;   /* when it was finished; never back-dated */
    TimelineValue value; /* as in TimelineEventSpec */
    const TimelineField *args;
    size_t arg_count;
} TimelineRecord;

/* A label's name and place, valid as long as the trace. Absent text is "". [pure] */
TIMELINE_API TimelineSource timeline_trace_source(const TimelineTrace *trace, TimelineLabel label);

/* The record is valid during the call. Return false to stop. */
typedef bool (*TimelineRecordFn)(const TimelineTrace *trace, const TimelineRecord *record,
                                 void *context);

/* Visits each event in the trace's window, in no promised order. Returns false if it was stopped.
 * [pure] */
TIMELINE_API bool timeline_trace_each(const TimelineTrace *trace, TimelineRecordFn visit,
                                      void *context);

#endif
