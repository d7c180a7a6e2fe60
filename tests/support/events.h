/* A snapshot's events as a sorted list, checked on the way for what every trace promises. */
#ifndef TIMELINE_TESTS_EVENTS_H
#define TIMELINE_TESTS_EVENTS_H

#include "runtime/base/text.h"
#include "tests/support/test.h"

/* Check reports each assertion that passes through a file, which is too slow for every event. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("not so: %s", #condition);                                                \
    } while (0)

enum {
    SEEN_ARGS = 10
};

typedef struct Seen {
    TimelineRecord record; /* its `args` is not valid: use the copy */
    TimelineField args[SEEN_ARGS];
    size_t depth; /* the recorded spans around it, on its thread and in its isolate */
} Seen;

typedef struct Events {
    TimelineTrace *trace;
    Seen *items; /* by isolate, thread and start, with sleeping spans last */
    size_t count, room;
    TimelineIsolateInfo totals; /* over all isolates */
} Events;

/* These fail the test unless spans nest, threads are named, and `kept` matches the events. */
Events events_of(TimelineIsolate *isolate);
Events events_in(TimelineTrace *trace); /* takes the trace */
void events_free(Events *events);

bool seen_is_asleep(const Seen *seen);
size_t events_count_named(const Events *events, const char *name);

/* The first with this name, and an argument by key. They fail the test if there is none. */
const Seen *events_named(const Events *events, const char *name);
TimelineValue seen_arg(const Seen *seen, const char *key);

void assert_text_value(TimelineValue value, const char *expected);

/* Compares an isolate's events with an outline such as "A(B! c) D...": spans hold their contents in
 * brackets, and end in "!" if unwound, "~" if suspended or "..." if unfinished. Threads are parted
 * by " | ". */
void assert_outline(TimelineIsolate *isolate, const char *expected);

/* An isolate with every stream on, and its GC stream. */
TimelineIsolate *isolate_with_capacity(size_t capacity);
TimelineStream *gc_of(TimelineIsolate *isolate);

/* Runs a function on a new thread, to its end. */
void on_another_thread(void *(*run)(void *), void *argument);

#endif
