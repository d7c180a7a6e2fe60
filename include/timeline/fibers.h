/* Fibers that pass control to one another, with no scheduler between them, as inside an
 * interpreter's loop. Include <timeline.h>, not this file. Both calls are [records]. */
#ifndef TIMELINE_FIBERS_H
#define TIMELINE_FIBERS_H

#include "events.h"

/* Keep one in each fiber, zeroed at first. It may be moved or freed while no other has it as its
 * caller. A fiber may go on on any thread. */
typedef struct TimelineFiber {
    uint64_t state_;
    struct TimelineSpan *asleep_;
    struct TimelineFiber *caller_;
} TimelineFiber;

typedef enum TimelineSwitch {
    /* A yield, a return or a transfer. The spans of `from` go to sleep. So do those of its callers,
     * as far as `to` if that is one of them; otherwise they wake again when `from` does. */
    TIMELINE_SWITCH_TRANSFER,

    /* `from` becomes the caller of `to`, whose spans nest in its own. */
    TIMELINE_SWITCH_CALL,

    /* `from` is a zeroed TimelineFiber that stands for the host's code, whose spans stay open
     * whatever the fibers do. Transfer to it, on this thread, before that code goes on. */
    TIMELINE_SWITCH_ENTER,

    /* `from` has failed, and so have its callers as far as `to`, or all if that is none of them.
     * Their spans end as unwound. */
    TIMELINE_SWITCH_FAIL
} TimelineSwitch;

/* Call it at every switch, whether or not streams are on. A fiber's spans, of whatever isolate,
 * are recorded in pieces, as by timeline_suspend. A mark lasts until the next switch, or for as
 * long as a span that its fiber had open when it was taken. */
TIMELINE_HOT_ void timeline_switch_fiber(TimelineFiber *from, TimelineFiber *to,
                                         TimelineSwitch how);

/* Ends as unwound the sleeping spans of a fiber that will never run again, and zeroes it. */
TIMELINE_API void timeline_abandon_fiber(TimelineFiber *fiber);

#endif
