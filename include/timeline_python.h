/* A timeline for an unmodified CPython, 3.12 or later.
 *
 *     Py_Initialize();
 *     timeline_python_attach("main", &(TimelinePythonOptions){
 *         .isolate = {.streams = "all", .directory = "traces"}});
 *     ...
 *     Py_FinalizeEx();
 *
 * Link libtimeline-pythonVERSION.a, which is built for one version of Python, before the core and
 * Python itself. The tags and the rules for options are those of <timeline.h>; docs/python.md says
 * what is recorded. */
#ifndef TIMELINE_PYTHON_H
#define TIMELINE_PYTHON_H

#include "timeline.h"

typedef struct TimelinePythonOptions {
    TimelineOptions isolate;
    size_t calls_capacity;    /* slots each for Calls, Allocations, HeapSamples; 0 means 32,768 */
    uint64_t calls_threshold; /* nanoseconds; shorter calls are left out */
    uint64_t reserved[4];
} TimelinePythonOptions;

/* Declares the streams Script, Calls, Allocations and HeapSamples. Attaching does so too; call this
 * first to name them in timeline_configure or timeline_set_streams before any interpreter is
 * attached. [blocks] */
TIMELINE_API TimelineStatus timeline_python_declare_streams(void);

/* Makes this thread's interpreter an isolate, and lets its scripts import timeline. Call it once
 * for each interpreter, with the GIL held. The interpreter's end releases the isolate, which writes
 * its directory; to learn whether that failed, retain it and shut it down afterwards. Returns NULL
 * on failure, and sets no Python exception. [blocks] */
TIMELINE_API TimelineIsolate *timeline_python_attach(const char *name,
                                                     const TimelinePythonOptions *options);

/* The isolate of this thread's interpreter; NULL if it is not attached, or the thread does not hold
 * its GIL. [blocks] */
TIMELINE_API TimelineIsolate *timeline_python_isolate(void);

#endif
