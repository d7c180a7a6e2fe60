/* Traces that are made by hand, and dumps that are read back by a strict parser. */
#ifndef TIMELINE_TESTS_EXPORT_DUMPS_H
#define TIMELINE_TESTS_EXPORT_DUMPS_H

#include "runtime/trace/cells.h"
#include "runtime/trace/trace.h"
#include "tests/support/test.h"

#include <jansson.h>

/* ---- Making a trace ---- */

/* What is left out is that of an untimed event on isolate 1, thread 1 and the stream "GC". */
typedef struct Made {
    uint32_t kind; /* a slot's */
    uint32_t flags;
    const char *name, *lane;
    bool copy_name;
    uint32_t isolate, thread, stream; /* stream 1 is "IO" */
    uint64_t start, value, stamp;
    TimelineArg args[4]; /* up to the first with no key */
} Made;

/* Isolates 1 and 2, "main" and "other", and threads 1 and 2, "first" and "second". */
TimelineTrace *make_trace(void);
TimelineLabel make_label(TimelineTrace *trace, TimelineSource source);
void make_event(TimelineTrace *trace, Made made);

#define EVENT(trace, ...) make_event(trace, (Made){__VA_ARGS__})
#define SPAN(trace, label, from, to, ...)                                                          \
    EVENT(trace, .name = (label), .start = (from), .value = (to), __VA_ARGS__)
#define TIMED .flags = TIMELINE_RECORD_TIMED
#define RECORDED .flags = 0
#define ARG(key, value)                                                                            \
    { key, value, 0 }

/* A little of everything. */
TimelineTrace *make_varied_trace(size_t rounds);

/* ---- Reading it back ---- */

/* With a NUL after them; free() them. */
typedef struct Bytes {
    char *items;
    size_t count;
} Bytes;

bool bytes_append(const char *bytes, size_t length, void *context);
Bytes export_all(const TimelineTrace *const *traces, size_t count, TimelineWriteOptions options);
Bytes export_bytes(const TimelineTrace *trace, TimelineWriteOptions options);
Bytes file_bytes(const char *path);

/* These last until the next of either. */
json_t *parse_dump(Bytes bytes); /* frees the bytes */
json_t *export_json(const TimelineTrace *trace, TimelineWriteOptions options);

#define DEFAULTS ((TimelineWriteOptions){.format = TIMELINE_FORMAT_JSON})

const char *text_at(const json_t *object, const char *key); /* "" if there is none */
uint64_t time_at(const json_t *event, const char *key);     /* in nanoseconds */

/* A NULL name matches any. */
size_t count_events(const json_t *dump, const char *phase, const char *name);
json_t *nth_event(const json_t *dump, const char *phase, const char *name, size_t index);
json_t *only_event(const json_t *dump, const char *phase, const char *name);
const char *lane_of(const json_t *dump, const json_t *event);

/* The events but for metadata, in order, as in "X:outer i:tick". It lasts until the next call. */
const char *outline(const json_t *dump);

/* `expected` has ' in place of ". */
void assert_json(const json_t *found, const char *expected);

#endif
