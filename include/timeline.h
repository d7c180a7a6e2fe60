/* libtimeline: a timeline that a virtual machine can leave on in production.
 *
 *     TimelineIsolate *isolate = timeline_isolate_create("main", &(TimelineOptions){
 *         .streams = "GC", .directory = "traces"});
 *     TimelineStream *gc = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
 *     {
 *         TIMELINE_SCOPE(gc, "Scavenge", "space", "new");
 *     }
 *     timeline_isolate_release(isolate);
 *
 * The headers below are the API reference. Any thread may make any call unless its comment says
 * otherwise. Each call wears one of three tags:
 *
 *     [pure]     takes no lock and allocates nothing.
 *     [records]  is safe in a signal handler and leaves errno alone. It takes no lock and no
 *                memory per event; now and then it maps pages or takes a briefly held lock.
 *     [blocks]   may allocate, wait for other threads, or do I/O.
 *
 * No caller's text is kept by pointer. An options pointer may be NULL, and a zeroed options
 * struct means the defaults; leave its `reserved` fields zero. */
#ifndef TIMELINE_H
#define TIMELINE_H

#include "timeline/base.h"
#include "timeline/events.h"
#include "timeline/fibers.h"
#include "timeline/isolate.h"
#include "timeline/keep.h"
#include "timeline/macros.h"
#include "timeline/memory.h"
#include "timeline/output.h"
#include "timeline/profile.h"
#include "timeline/samples.h"
#include "timeline/settings.h"
#include "timeline/trace.h"
#include "timeline/value.h"

#ifdef TIMELINE_DISABLE
#include "timeline/disabled.h"
#endif

#endif
