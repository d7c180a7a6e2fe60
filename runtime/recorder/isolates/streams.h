/* The streams that the process has declared, and their switches in each isolate. Every isolate has
 * each stream, at the same index. Changes are made under registry_mutex. */
#ifndef TIMELINE_RUNTIME_RECORDER_ISOLATES_STREAMS_H
#define TIMELINE_RUNTIME_RECORDER_ISOLATES_STREAMS_H

#include "runtime/recorder/isolates/isolate.h"

/* In TimelineStream.features_. A span on a stream with any of them leaves the fastest path. The
 * minimal build has no triggers or profiles, so its compiler drops what their bits guard. */
enum {
    FEATURE_THRESHOLD = 1,
    FEATURE_CPU = 2,
    FEATURE_WATCHED = IS_MINIMAL ? 0 : 4,
    FEATURE_PROFILE = IS_MINIMAL ? 0 : 8
};

enum {
    STREAM_NAME_ROOM = TIMELINE_MAX_STREAM_NAME + 1,
    NO_STREAM = TIMELINE_MAX_STREAMS
};

typedef struct StreamSet {
    uint64_t mask;
    bool all; /* also each stream that is declared later, unless it is costly */
} StreamSet;

/* Relaxed: pairs with stream_switch, and orders nothing else. */
static inline bool stream_is_on(const TimelineStream *stream) {
    return stream && LOAD_RELAXED(stream->enabled);
}

/* For a stream that has been seen to be on, or otherwise has an isolate. */
static inline TimelineIsolate *stream_owner(TimelineStream *stream) {
    return (TimelineIsolate *)(stream - stream->index_);
}

/* NULL for the stream that is always off. */
static inline TimelineIsolate *stream_isolate(TimelineStream *stream) {
    return stream && stream->isolate_ != 0 ? stream_owner(stream) : NULL;
}

/* These three need no lock. */
size_t streams_count(void);
size_t streams_find(const char *name, size_t length); /* an index, or NO_STREAM */
uint64_t streams_enabled_in(const TimelineIsolate *isolate);

/* The streams that make the recorder itself measure something. Each is declared, as costly, when a
 * list first names it, so a program that asks for neither has its streams where it expects them.
 * If the program has declared a stream of that name by then, that stays its own. */
typedef enum RecorderStream {
    RECORDER_STREAM_THREADS,
    RECORDER_STREAM_SAMPLES,
    RECORDER_STREAM_HEAP_SAMPLES, /* never the program's own: a binding declares it, to follow it */
    RECORDER_STREAMS
} RecorderStream;

/* These three need no lock. The index is NO_STREAM until it is declared. */
size_t recorder_stream_index(RecorderStream which);
bool recorder_stream_is_on(RecorderStream which, uint32_t isolate);
bool recorder_stream_is_on_anywhere(RecorderStream which);

bool streams_declare_builtin(void);
TimelineStatus streams_declare(const char *name, size_t length,
                               const TimelineStreamOptions *options);

/* Fails with a message that lists the streams that there are. */
TimelineStatus streams_refuse_unknown(const char *name, size_t length);

/* Reads a list such as "GC, compiler" or "all", and declares the RecorderStreams in it. */
TimelineStatus streams_parse(const char *list, StreamSet *set);

/* Sets up a new isolate's streams: `wanted` and those set for all isolates are on. */
void streams_start(TimelineIsolate *isolate, StreamSet wanted);

void stream_switch(TimelineStream *stream, bool enabled);
void streams_switch(TimelineIsolate *isolate, StreamSet set); /* or TIMELINE_ALL_ISOLATES */
void streams_switch_only(TimelineIsolate *isolate, uint64_t mask, bool enabled);
uint64_t streams_enabled_for_future(void);
uint64_t streams_enabled_anywhere(void); /* now, or in future isolates */

void stream_set_feature(TimelineStream *stream, unsigned feature, bool present);
TimelineStatus stream_give_ring(TimelineStream *stream, size_t capacity);

TimelineStatus capacity_check(size_t capacity);

#endif
