/* Isolates, their streams and their threads. Include <timeline.h>, not this file.
 *
 * A NULL isolate, as a failed create gives, is accepted everywhere: its streams are always off,
 * and calls that return a status fail. */
#ifndef TIMELINE_ISOLATE_H
#define TIMELINE_ISOLATE_H

#include "base.h"

/* Stands for every isolate in the calls that say so. */
#define TIMELINE_ALL_ISOLATES ((TimelineIsolate *)1)

#define TIMELINE_DEFAULT_CAPACITY 8192
#define TIMELINE_MAX_CAPACITY (sizeof(void *) < 8 ? 1u << 25 : 1u << 28)
#define TIMELINE_MAX_STREAMS 64
#define TIMELINE_MAX_STREAM_NAME 63 /* bytes */

typedef struct TimelineOptions {
    size_t capacity;       /* the ring's 32-byte slots; 0 means the default */
    const char *streams;   /* on from the start, beside those set for all isolates */
    const char *directory; /* written at shutdown or exit; NULL means the default: nowhere */
    uint64_t reserved[8];
} TimelineOptions;

/* Returns an isolate with one reference, or NULL. [blocks] */
TIMELINE_API TimelineIsolate *timeline_isolate_create(const char *name,
                                                      const TimelineOptions *options);

/* Stops recording for good, and writes a uniquely named file in the isolate's directory, which is
 * created if need be. Later calls wait for that write and do nothing more. [blocks] */
TIMELINE_API TimelineStatus timeline_isolate_shutdown(TimelineIsolate *isolate);

/* The file that shutdown wrote, or NULL. Valid until the last release. [pure] */
TIMELINE_API const char *timeline_isolate_file(const TimelineIsolate *isolate);

/* Adds a reference, for a thread that may outlive the owner. Returns `isolate`. [pure] */
TIMELINE_API TimelineIsolate *timeline_isolate_retain(TimelineIsolate *isolate);

/* The last release shuts down if need be, then frees the isolate and its streams. [blocks] */
TIMELINE_API void timeline_isolate_release(TimelineIsolate *isolate);

/* Ids count up from 1; a NULL isolate has id 0 and the name "". [pure] */
TIMELINE_API uint32_t timeline_isolate_id(const TimelineIsolate *isolate);
TIMELINE_API const char *timeline_isolate_name(const TimelineIsolate *isolate);

/* When the isolate was created, on timeline_now's clock. [pure] */
TIMELINE_API uint64_t timeline_isolate_created(const TimelineIsolate *isolate);

/* Forgets the finished events and the losses of one isolate or all. What is open stays: spans,
 * async begins and the latest frame marks. [blocks] */
TIMELINE_API void timeline_clear(TimelineIsolate *isolate);

/* The bytes that a full ring takes; 0 for a capacity past the limit. [pure] */
TIMELINE_API size_t timeline_capacity_bytes(size_t capacity);

/* Names this thread's lane in every isolate, in place of its OS name. [records] */
TIMELINE_API void timeline_set_thread_name(const char *name);

/* ---- Streams ---- */

/* Public so that the check can be inlined; only the library writes it. */
struct TimelineStream {
    uint8_t enabled;
    uint8_t features_;
    uint8_t index_;
    uint8_t ring_;
    uint32_t isolate_;
    uint64_t threshold_ TIMELINE_ATTRIBUTE_(aligned(8));
};

typedef enum TimelineBuiltinStream {
    TIMELINE_STREAM_API,
    TIMELINE_STREAM_COMPILER,
    TIMELINE_STREAM_EMBEDDER,
    TIMELINE_STREAM_GC,
    TIMELINE_STREAM_ISOLATE
} TimelineBuiltinStream;

typedef struct TimelineStreamOptions {
    bool costly;     /* left out of "all" */
    size_t capacity; /* a ring of its own in each isolate; 0 shares the isolate's */
    uint64_t reserved[4];
} TimelineStreamOptions;

/* Gives every isolate, present and future, a stream. Declaring a name again changes nothing.
 * A name has no comma, and is neither "all" nor "none". [blocks] */
TIMELINE_API TimelineStatus timeline_declare_stream(const char *name,
                                                    const TimelineStreamOptions *options);

/* Finds a stream, whatever its letter case, or declares it. Never NULL: on failure the stream is
 * always off. It lives as long as the isolate. [blocks] */
TIMELINE_API TimelineStream *timeline_stream(TimelineIsolate *isolate, const char *name);

/* One of the five streams, with no look-up. [pure] */
TIMELINE_API TimelineStream *timeline_builtin_stream(TimelineIsolate *isolate,
                                                     TimelineBuiltinStream which);

/* The declared streams' names, in order; NULL past the last. [pure] */
TIMELINE_API const char *timeline_stream_name_at(size_t index);

TIMELINE_API const char *timeline_stream_name(const TimelineStream *stream);   /* [pure] */
TIMELINE_API TimelineIsolate *timeline_stream_isolate(TimelineStream *stream); /* [pure] */
TIMELINE_API bool timeline_stream_enabled(const TimelineStream *stream);       /* [pure] */

/* For generated code: a byte that is not zero while the stream is on. [pure] */
TIMELINE_API const volatile uint8_t *timeline_stream_flag(const TimelineStream *stream);

/* A span that was begun gets its end, however the stream is switched meanwhile. [blocks] */
TIMELINE_API void timeline_stream_set_enabled(TimelineStream *stream, bool enabled);

/* Switches on the streams of a comma-separated list, and the rest off, in one isolate, or in all
 * present and future ones. The list may hold "all" or "none", and ignores letter case and spaces.
 * An unknown name is an error, and nothing changes. [blocks] */
TIMELINE_API TimelineStatus timeline_set_streams(TimelineIsolate *isolate, const char *list);

/* Bit i is set if timeline_stream_name_at(i) is on. For TIMELINE_ALL_ISOLATES: on in some
 * isolate, or in future ones. [blocks] */
TIMELINE_API uint64_t timeline_enabled_streams(TimelineIsolate *isolate);

/* The same for the streams that new isolates start with, beside their own. [blocks] */
TIMELINE_API uint64_t timeline_future_streams(void);

/* Gives the stream a ring of its own, once, so that it neither evicts nor is evicted. [blocks] */
TIMELINE_API TimelineStatus timeline_stream_set_capacity(TimelineStream *stream, size_t capacity);

/* Leaves out shorter spans, unless something inside them was kept, or they fire a trigger. 0 keeps
 * all. [blocks] */
TIMELINE_API void timeline_stream_set_threshold(TimelineStream *stream, uint64_t nanoseconds);

/* Adds to each span an argument "cpu": the processor that it began on. [blocks] */
TIMELINE_API void timeline_stream_set_cpu_recorded(TimelineStream *stream, bool recorded);

/* ---- For monitors, such as the service ---- */

/* Stores up to `room` ids of running isolates, oldest first. Returns how many run. [blocks] */
TIMELINE_API size_t timeline_isolate_ids(uint32_t *ids, size_t room);

/* Finds a running isolate, or returns NULL. It stays valid until it is given back, but unlike a
 * reference this does not put off the shutdown that its owner's release causes. [blocks] */
TIMELINE_API TimelineIsolate *timeline_isolate_borrow(uint32_t id);
TIMELINE_API void timeline_isolate_give_back(TimelineIsolate *isolate);

typedef enum TimelineChange {
    TIMELINE_ISOLATE_STARTED,
    TIMELINE_ISOLATE_ENDED,   /* it has stopped recording; its events can still be read */
    TIMELINE_STREAMS_SWITCHED /* the isolate may be TIMELINE_ALL_ISOLATES */
} TimelineChange;

/* The caller owns this, and keeps it in place while it is added. `changed` runs on the thread that
 * made the change, under no lock that recording needs. It must not add or remove observers. */
typedef struct TimelineObserver {
    void (*changed)(struct TimelineObserver *self, TimelineChange change, TimelineIsolate *isolate);
    struct TimelineObserver *next_;
} TimelineObserver;

/* Removal waits for calls in progress. A forked child starts with no observers. [blocks] */
TIMELINE_API void timeline_observer_add(TimelineObserver *observer);
TIMELINE_API void timeline_observer_remove(TimelineObserver *observer);

#endif
