/* A watch notices slow operations, for a trigger, and keeps them as causes until they are taken.
 * One thread at a time may wait on it. */
#ifndef TIMELINE_RUNTIME_RECORDER_OPERATIONS_WATCH_H
#define TIMELINE_RUNTIME_RECORDER_OPERATIONS_WATCH_H

#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/operations/causes.h"

typedef struct Watch Watch;

/* Zeroed, it has no rule. */
typedef struct WatchRules {
    uint64_t streams; /* a bit for each that has one */
    uint64_t longer_than_ns[TIMELINE_MAX_STREAMS];
} WatchRules;

/* Adds a rule for a declared stream. Of two for one stream, the lower limit holds. */
TimelineStatus watch_rules_add(WatchRules *rules, TimelineText stream, uint64_t longer_than_ns);

/* Watches one isolate, or all present and future ones. It keeps no isolate alive. Returns NULL on
 * failure. */
Watch *watch_open(TimelineIsolate *isolate, const WatchRules *rules);
void watch_close(Watch *watch);

/* Asks for all its isolates, with no cause. Safe in a signal handler. */
void watch_ring_by_hand(Watch *watch);

/* Notes as causes the open operations that passed their limit during this time, in the watched
 * isolates that are running. False if out of memory. */
bool watch_look(Watch *watch, Interval time);

/* The same since a time, for isolates that will be looked at no more: one that has shut down, or
 * else ANY_ISOLATE. Their last frames, which never end, are no causes. */
bool watch_look_last(Watch *watch, uint32_t isolate, uint64_t since);

/* The isolate that it has rung for: 0 if none, and ANY_ISOLATE if several. */
uint32_t watch_rung(Watch *watch);
bool watch_has_rung_for(Watch *watch, uint32_t isolate);

/* Takes what it has rung for in one isolate, or ANY_ISOLATE, as causes_move does. */
void watch_take(Watch *watch, uint32_t isolate, Causes *causes);

/* It rings when watch_rung stops being 0, and whenever its owner likes. */
Bell *watch_bell(Watch *watch);

/* ---- For the recorder ---- */

/* Marks the isolate's watched streams, under registry_mutex. */
void watches_apply(TimelineIsolate *isolate);

/* Whether an operation with this head is too slow for any watch. */
bool watches_find_slow(const Slot *head, uint64_t elapsed_ns);

/* Rings each watch that an operation is too slow for. Its last event was just published, with this
 * head: timeline_clear may be changing the one in the block. */
void watches_check(Slot head, const Word *cells, uint64_t elapsed_ns);

/* The child's copies of its parent's watches never ring. */
void watches_after_fork(void);

#endif
