#include "runtime/recording/suspension.h"

#include "runtime/recording/closing.h"
#include "runtime/recording/span_stack.h"
#include "runtime/recording/streams.h"
#include "runtime/recording/tally_nodes.h"

static size_t orphaned_spans; /* relaxed: it only decides when to sweep */

TimelineMark timeline_mark(TimelineIsolate *isolate) {
    TimelineMark mark = {.isolate_ = timeline_isolate_id(isolate)};
    Writer *writer = writer_try_enter();
    if (writer) {
        mark.innermost_ = span_event(stack_innermost(writer, writer->depth, mark.isolate_));
        mark.time_ = writer->clock.last;
        writer_leave(writer);
    } else if (this_thread.writer) {
        mark.time_ = clock_last(&this_thread.writer->clock);
    }
    return mark;
}

/* Where the spans that were opened since the mark start. A span that was resumed since has a new
 * start, so the mark's own span comes first, if it is here. */
static size_t mark_index(const Writer *writer, TimelineMark mark) {
    size_t index =
        event_is_valid(mark.innermost_) ? stack_find(writer, mark.innermost_.span_) : NOT_ON_STACK;
    if (index != NOT_ON_STACK)
        return index + 1;
    index = writer->depth;
    while (index > 0 && writer->stack[index - 1]->stored.slot.start > mark.time_)
        index--;
    return index;
}

void timeline_unwind(TimelineMark mark) {
    Writer *writer = writer_try_enter();
    if (!writer)
        return;
    spans_unwind(writer, mark_index(writer, mark), mark.isolate_);
    writer_leave(writer);
}

/* An arrow to or from a span belongs to one piece of it. */
static void span_erase_flows(Span *span) {
    Word *cells = span_cells(span);
    for (size_t at = 0; at < span->stored.cell_words; at += cell_size(cells[at])) {
        uint32_t type = cell_type(cells[at]);
        if (type == cell_type_of(TIMELINE_TYPE_FLOW_IN) ||
            type == cell_type_of(TIMELINE_TYPE_FLOW_OUT))
            cells[at] = CELL_PADDING;
    }
}

static void span_set_aside(Writer *writer, size_t index, bool linked) {
    Span *span = writer->stack[index];
    uint64_t flow = linked ? writer_new_id(writer) : 0;
    bool kept =
        span_record(writer, index, clock_stamp(&writer->clock), TIMELINE_RECORD_SUSPENDED, flow);
    span_set_owner(span, span_isolate(span));
    FENCE_RELEASE(); /* pairs with the fence in span_read */
    span->features |= SPAN_RESUMED;
    if (kept) {
        span->flow_in = flow;
        span_erase_flows(span);
    }
    stack_remove(writer, index);
}

Span *spans_set_aside(Writer *writer, size_t from, uint32_t isolate, bool linked) {
    while (from < writer->depth &&
           (span_isolate(writer->stack[from]) != isolate || !span_is_open(writer->stack[from])))
        from++;
    Span *outermost = NULL;
    for (size_t i = writer->depth; i-- > from;) {
        Span *span = writer->stack[i];
        if (span_isolate(span) != isolate)
            continue;
        lock_acquire(&span->lock);
        if (span_is_open(span)) {
            span_set_aside(writer, i, linked && i == from);
            span->inner = outermost;
            outermost = span;
        }
        lock_release(&span->lock);
    }
    stack_compact(writer, from);
    return outermost;
}

/* The caller holds the span's lock, which this releases. */
static void span_free_suspended(Span *span) {
    if (span_is_open(span))
        span_dispose(span);
    lock_release(&span->lock);
    slab_give(&span_slab, span);
}

void spans_take_up(Writer *writer, Span *outermost) {
    for (Span *span = outermost, *inner; span; span = inner) {
        inner = span->inner;
        lock_acquire(&span->lock);
        if (!writer || !span_is_open(span) || !isolate_find(span_isolate(span)) ||
            !stack_push(writer, span)) {
            span_free_suspended(span);
            continue;
        }
        span->staged_from = (uint16_t)block_used(writer->block);
        if (span->features & FEATURE_TALLY)
            tally_resume(writer, span);
        STORE_RELAXED(span->stored.slot.start, clock_stamp(&writer->clock));
        span_set_owner(span, writer->thread | span_isolate(span));
        lock_release(&span->lock);
    }
}

/* Keeps count, so that an isolate's release knows how many spans it orphans. */
static void count_suspended(const Span *outermost, bool adding) {
    size_t count = 0;
    for (const Span *span = outermost; span; span = span->inner)
        count++;
    TimelineIsolate *isolate = isolate_find(span_isolate(outermost));
    if (isolate)
        ADD_RELAXED(isolate->suspended_spans, adding ? count : 0 - count); /* only a hint */
}

TimelineSuspension timeline_suspend(TimelineMark mark) {
    TimelineSuspension suspension = {NULL, 0};
    Writer *writer = writer_try_enter();
    if (!writer)
        return suspension;
    Span *outermost = spans_set_aside(writer, mark_index(writer, mark), mark.isolate_, true);
    if (outermost) {
        count_suspended(outermost, true);
        suspension = (TimelineSuspension){outermost, writer_new_id(writer)};
        STORE_RELEASE(outermost->ticket, suspension.ticket_); /* pairs with suspension_claim */
    }
    writer_leave(writer);
    return suspension;
}

/* Only one claim of a ticket succeeds. Pairs with timeline_suspend. */
static bool suspension_claim(TimelineSuspension suspension) {
    if (!suspension.outermost_ || suspension.ticket_ == 0 ||
        !SWAP_IF_ACQ_REL(suspension.outermost_->ticket, suspension.ticket_, 0))
        return false;
    count_suspended(suspension.outermost_, false);
    return true;
}

void timeline_resume(TimelineSuspension suspension) {
    Writer *writer = suspension.outermost_ ? writer_enter() : NULL;
    if (!writer)
        return;
    if (suspension_claim(suspension))
        spans_take_up(writer, suspension.outermost_);
    writer_leave(writer);
}

void timeline_abandon(TimelineSuspension suspension) {
    if (this_thread.holds == 0 && suspension_claim(suspension))
        spans_take_up(NULL, suspension.outermost_);
}

void suspensions_orphan(size_t spans) {
    /* A sweep looks at every record, so it waits until it can free a good share of them. */
    if (spans == 0 || (ADD_RELAXED(orphaned_spans, spans) + spans) < slab_made(&span_slab) / 8)
        return;
    STORE_RELAXED(orphaned_spans, 0);
    for (Span *span = NULL; (span = slab_next(&span_slab, span));) {
        TimelineSuspension suspension = {span, LOAD_ACQUIRE(span->ticket)}; /* as in the claim */
        if (suspension.ticket_ != 0 && !isolate_find(span_isolate(span)))
            timeline_abandon(suspension);
    }
}
