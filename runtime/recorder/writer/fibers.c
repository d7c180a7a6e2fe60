/* The spans of the running fiber are those that started after this_thread.fiber_since. Most fibers
 * have none, and their state is 0: a switch between two of those has nothing to do or to remember.
 *
 * The state of any other fiber says where its spans are. If it is awake, they are on the thread's
 * stack, and the state is one more than its `fiber_since`. If it is asleep, the top bit is set, and
 * the state is the ticket of their suspension. The callers of a fiber that is awake are awake. */
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/writer/closing.h"
#include "runtime/recorder/writer/suspension.h"

#include <timeline/fibers.h>

#define FIBER_ASLEEP ((uint64_t)1 << 63) /* as in every ticket */

static bool fiber_is_awake(const TimelineFiber *fiber) {
    return fiber->state_ != 0 && fiber->state_ < FIBER_ASLEEP;
}

static TimelineSuspension fiber_suspension(const TimelineFiber *fiber) {
    return (TimelineSuspension){fiber->asleep_, fiber->state_, 0};
}

static bool has_span_since(const Writer *writer, uint64_t since) {
    return writer && writer->depth > 0 &&
           writer->stack[writer->depth - 1]->stored.slot.start > since;
}

/* Where on the stack the spans that started after `since` begin. */
static size_t first_span_since(const Writer *writer, uint64_t since) {
    size_t index = writer->depth;
    while (index > 0 && writer->stack[index - 1]->stored.slot.start > since)
        index--;
    return index;
}

static bool is_caller_of(const TimelineFiber *caller, const TimelineFiber *fiber) {
    while (fiber && fiber != caller)
        fiber = fiber->caller_;
    return fiber != NULL;
}

/* Takes the running fiber off the stack, and its callers as far as `to`: to sleep, or for good. */
static void leave_with_callers(Writer *writer, TimelineFiber *fiber, const TimelineFiber *to,
                               bool has_failed) {
    bool loses_callers = has_failed || is_caller_of(to, fiber);
    for (uint64_t since = this_thread.fiber_since; fiber && fiber != to;) {
        TimelineFiber *caller = fiber->caller_;
        TimelineSuspension spans = {0};
        if (has_span_since(writer, since) && has_failed)
            spans_unwind(writer, first_span_since(writer, since), ANY_ISOLATE);
        else if (has_span_since(writer, since))
            spans = suspension_make(writer, first_span_since(writer, since), ANY_ISOLATE);
        *fiber = (TimelineFiber){spans.ticket_, spans.outermost_, loses_callers ? NULL : caller};
        if (fiber->caller_)
            fiber->state_ |= FIBER_ASLEEP;
        since = caller ? caller->state_ - 1 : 0;
        fiber = caller;
    }
}

/* Wakes the fiber and its callers, outermost first. The links are reversed on the way out, and
 * put back on the way in, since a chain may be too long for recursion. */
static void wake_with_callers(Writer *writer, TimelineFiber *fiber) {
    TimelineFiber *callee = NULL;
    while (fiber && !fiber_is_awake(fiber)) {
        TimelineFiber *caller = fiber->caller_;
        fiber->caller_ = callee;
        callee = fiber;
        fiber = caller;
    }
    while (callee) {
        TimelineFiber *next = callee->caller_;
        TimelineSuspension spans = fiber_suspension(callee);
        *callee = (TimelineFiber){thread_latest_stamp() + 1, NULL, fiber};
        if (writer && suspension_claim(spans))
            spans_take_up(writer, spans.outermost_);
        fiber = callee;
        callee = next;
    }
}

static bool has_spans_asleep(const TimelineFiber *fiber) {
    while (fiber && !fiber_is_awake(fiber) && !fiber->asleep_)
        fiber = fiber->caller_;
    return fiber && fiber->asleep_;
}

static NEVER_INLINE void switch_spans(TimelineFiber *from, TimelineFiber *to, TimelineSwitch how) {
    if (from == to)
        return;
    Writer *writer = has_spans_asleep(to) ? writer_enter() : writer_enter_if_any();
    if (how == TIMELINE_SWITCH_TRANSFER || how == TIMELINE_SWITCH_FAIL || fiber_is_awake(to)) {
        leave_with_callers(writer, from, to, how == TIMELINE_SWITCH_FAIL);
    } else {
        uint64_t since = this_thread.fiber_since;
        from->state_ = from->caller_ || has_span_since(writer, since) ? since + 1 : 0;
        if (how == TIMELINE_SWITCH_CALL)
            to->caller_ = from->state_ != 0 ? from : NULL;
    }
    wake_with_callers(writer, to);
    this_thread.fiber_since = to->state_ - 1;
    if (!to->caller_)
        to->state_ = 0;
    if (writer)
        writer_leave(writer);
}

void timeline_switch_fiber(TimelineFiber *from, TimelineFiber *to, TimelineSwitch how) {
    const Writer *writer = this_thread.writer;
    if (UNLIKELY((from->state_ | to->state_) != 0 ||
                 (writer && writer->clock.last != this_thread.fiber_since)))
        switch_spans(from, to, how);
}

void timeline_abandon_fiber(TimelineFiber *fiber) {
    timeline_abandon(fiber_suspension(fiber));
    *fiber = (TimelineFiber){0};
}
