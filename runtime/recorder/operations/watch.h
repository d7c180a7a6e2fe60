/* A watch notices slow spans, for a trigger. One thread at a time may wait on it. */
#ifndef TIMELINE_RUNTIME_RECORDER_OPERATIONS_WATCH_H
#define TIMELINE_RUNTIME_RECORDER_OPERATIONS_WATCH_H

#include <timeline/base.h>

typedef struct Watch Watch;

/* Watches a declared stream of one isolate, or of all present and future ones. With a NULL stream
 * it rings only by hand. It keeps no isolate alive. Returns NULL on failure. */
Watch *watch_open(TimelineIsolate *isolate, const char *stream, uint64_t longer_than_ns);

/* Rings for the isolate with this id; WATCH_ALL_ISOLATES is all. Safe in a signal handler. */
void watch_ring(Watch *watch, uint32_t isolate);

#define WATCH_ALL_ISOLATES UINT32_MAX

/* Returns when the watch has rung, or watch_wake is called. */
void watch_wait(Watch *watch);
void watch_wake(Watch *watch);

/* The isolate that rang since the last call: 0 if none did, WATCH_ALL_ISOLATES if several. The slow
 * span is in its next snapshot. Any thread may take. */
uint32_t watch_take(Watch *watch);

void watch_close(Watch *watch);

/* Whether this is a forked child's copy, which never rings and has no waiting thread. */
bool watch_is_inherited(const Watch *watch);

/* ---- For the recorder ---- */

/* Marks the isolate's watched streams, under registry_mutex. */
void watches_apply(TimelineIsolate *isolate);

/* Rings each watch that a span which was just published is too slow for. */
void watches_check(uint32_t isolate, uint32_t stream, uint64_t duration);

void watches_after_fork(void);

#endif
