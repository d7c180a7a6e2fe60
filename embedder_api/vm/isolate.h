/* The isolate of a script's interpreter: its streams, its start and its end. */
#ifndef TIMELINE_VM_ISOLATE_H
#define TIMELINE_VM_ISOLATE_H

#include <timeline.h>

enum {
    VM_DEFAULT_CALLS_CAPACITY = 32768,
    VM_STREAM_LIST_SIZE = TIMELINE_MAX_STREAMS * (TIMELINE_MAX_STREAM_NAME + 1)
};

typedef struct VmStreams {
    TimelineStream *script, *calls, *allocations, *heap_samples, *gc, *api, *compiler;
} VmStreams;

/* Those of a NULL isolate are always off. */
VmStreams vm_streams_of(TimelineIsolate *isolate);

/* Declares Script, and the costly Calls, Allocations and HeapSamples. */
TimelineStatus vm_declare_streams(void);

/* Gives the three costly streams rings of their own, of `calls_capacity` slots or else the default,
 * so that they cannot crowd out the rest. Returns NULL on failure. */
TimelineIsolate *vm_create_isolate(const char *name, const TimelineOptions *options,
                                   size_t calls_capacity, uint64_t calls_threshold);

/* Call it once, just before the isolate is shut down. */
void vm_record_life(TimelineIsolate *isolate);

/* Records the isolate's life, and releases it. If no host asked for it, none will hear of a trace
 * that cannot be written, so that goes to stderr. */
void vm_end_isolate(TimelineIsolate *isolate, bool unasked);

/* Says on stderr why a trace that the environment asked for is missing. */
void vm_report(TimelineStatus status);

/* For a host that knows nothing of the timeline: applies the environment's settings, the first
 * time only, and has `shut_down_all` called at exit. A failure is returned every time. */
TimelineStatus vm_configure_unasked(TimelineStatus (*shut_down_all)(void));

/* The same with a script's own settings, which are applied each time. */
TimelineStatus vm_configure_unasked_with(const TimelineSettings *settings,
                                         TimelineStatus (*shut_down_all)(void));

/* NULL if no stream has the name. Unlike timeline_stream, this does not declare a misspelt one. */
TimelineStream *vm_find_stream(TimelineIsolate *isolate, const char *name);

/* Writes the streams that are on as a list that timeline_set_streams takes, and returns it. */
const char *vm_list_streams(TimelineIsolate *isolate, char list[VM_STREAM_LIST_SIZE]);

#endif
