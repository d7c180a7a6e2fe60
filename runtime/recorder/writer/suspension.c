#include "runtime/recorder/writer/suspension.h"

#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/operations/open.h"
#include "runtime/recorder/profile/counting.h"
#include "runtime/recorder/writer/closing.h"
#include "runtime/recorder/writer/span_stack.h"

TimelineMark timeline_mark(TimelineIsolate *isolate) {
    TimelineMark mark = {.time_ = thread_latest_stamp(),
                         .coroutine_ = this_thread.turn.coroutine,
                         .resumed_at_ = this_thread.turn.resumed_at,
                         .isolate_ = timeline_isolate_id(isolate)};
    Writer *writer = writer_enter_if_any();
    if (writer) {
        mark.innermost_ = span_event(stack_innermost(writer, writer->depth, mark.isolate_));
        writer_leave(writer);
    }
    return mark;
}

/* The present turn of the coroutine that took a mark. */
typedef struct MarkTurn {
    Turn turn;
    uint64_t interrupted_at; /* spans that started later are those of coroutines that it runs */
    uint32_t outer_turns;
} MarkTurn;

static MarkTurn mark_turn(const Writer *writer, const TimelineMark *mark) {
    uint32_t count = writer ? writer->outer_turn_count : 0;
    MarkTurn found = {this_thread.turn, UINT64_MAX, count};
    while (found.turn.coroutine != mark->coroutine_) {
        if (found.outer_turns == 0)
            return (MarkTurn){{mark->coroutine_, mark->resumed_at_}, 0, count};
        found.interrupted_at = found.turn.resumed_at;
        found.turn = writer->outer_turns[--found.outer_turns];
    }
    return found;
}

static void turn_begin(Writer *writer, uint64_t coroutine) {
    if (writer && writer->outer_turn_count == WRITER_OUTER_TURNS)
        memmove(writer->outer_turns, writer->outer_turns + 1,
                --writer->outer_turn_count * sizeof(Turn));
    if (writer)
        writer->outer_turns[writer->outer_turn_count++] = this_thread.turn;
    this_thread.turn = (Turn){coroutine, thread_latest_stamp()};
}

/* A span has a new start each time it resumes. To a scheduler's mark it is then new. To a mark from
 * an earlier turn of its own coroutine it is as old as its first piece. */
static bool span_is_before_mark(const Span *span, const TimelineMark *mark, const MarkTurn *now) {
    if (span_generation(span) == mark->innermost_.generation_ && span == mark->innermost_.span_)
        return true;
    uint64_t start = span->stored.slot.start;
    if (mark->resumed_at_ == now->turn.resumed_at || start > now->interrupted_at ||
        span_isolate(span) != mark->isolate_ || !span_is_open(span))
        return false;
    uint64_t first_start = span_pieces(span).first_start;
    return start <= now->turn.resumed_at || (first_start != 0 && first_start <= mark->time_);
}

/* Puts the thread back in the code that took the mark. Returns where on the stack the spans that
 * were opened since then start. The writer may be NULL. */
static size_t return_to_mark(Writer *writer, const TimelineMark *mark) {
    MarkTurn now = mark_turn(writer, mark);
    this_thread.turn = now.turn;
    if (!writer)
        return 0;
    writer->outer_turn_count = now.outer_turns;
    size_t index = writer->depth;
    while (index > 0 && writer->stack[index - 1]->stored.slot.start > mark->time_ &&
           !span_is_before_mark(writer->stack[index - 1], mark, &now))
        index--;
    return index;
}

void timeline_unwind(TimelineMark mark) {
    Writer *writer = writer_enter_if_any();
    size_t from = return_to_mark(writer, &mark);
    if (writer) {
        spans_unwind(writer, from, mark.isolate_);
        writer_leave(writer);
    }
}

static void span_set_aside(Writer *writer, size_t index, bool linked) {
    Span *span = writer->stack[index];
    uint64_t flow = linked ? writer_new_id(writer) : 0;
    uint64_t start = span->stored.slot.start, end = clock_stamp(&writer->clock);
    bool kept = span_record(writer, index, end, TIMELINE_RECORD_SUSPENDED, flow);
    SpanPieces *pieces = &span->stored.pieces;
    if (!(span->features & SPAN_RESUMED)) {
        open_count_suspended(span_isolate(span), 1);
        STORE_RELAXED(pieces->first_start, start);
    }
    STORE_RELAXED(pieces->latest_thread, writer->thread);
    STORE_RELAXED(span->stored.slot.value, end);
    span_note_leaving(span);
    span_set_owner(span, span_isolate(span));
    FENCE_RELEASE(); /* pairs with the fence in span_read */
    STORE_RELAXED(pieces->earlier_ns, pieces->earlier_ns + end - start);
    span->features |= kept ? SPAN_RESUMED | SPAN_SHOWN : SPAN_RESUMED;
    if (kept) {
        span->flow_in = flow;
        cells_erase_flows(span_cells(span), span->stored.cell_words);
    }
    stack_remove(writer, index);
}

static bool span_is_of(const Span *span, uint32_t isolate) {
    return isolate == ANY_ISOLATE || span_isolate(span) == isolate;
}

Span *spans_set_aside(Writer *writer, size_t from, uint32_t isolate, bool linked) {
    while (from < writer->depth &&
           (!span_is_of(writer->stack[from], isolate) || !span_is_open(writer->stack[from])))
        from++;
    Span *outermost = NULL;
    for (size_t i = writer->depth; i-- > from;) {
        Span *span = writer->stack[i];
        if (!span_is_of(span, isolate))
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
        bool wanted = span_is_open(span) && isolate_find(span_isolate(span));
        if (!wanted || !stack_push(writer, span)) {
            if (wanted)
                isolate_count_drop(span_isolate(span), slot_stream(&span->stored.slot));
            span_free_suspended(span);
            continue;
        }
        if (span->features & FEATURE_THRESHOLD)
            writer_watch_contents(writer, span, writer->depth - 1);
        if (span->features & FEATURE_PROFILE)
            live_profile_resume(writer, span);
        STORE_RELAXED(span->stored.slot.start, clock_stamp(&writer->clock));
        span_set_owner(span, writer->thread | span_isolate(span));
        lock_release(&span->lock);
    }
}

TimelineSuspension suspension_make(Writer *writer, size_t from, uint32_t isolate) {
    TimelineSuspension suspension = {spans_set_aside(writer, from, isolate, true), 0, 0};
    if (suspension.outermost_) {
        suspension.ticket_ = writer_new_id(writer);
        /* Pairs with suspension_claim. */
        STORE_RELEASE(suspension.outermost_->ticket, suspension.ticket_);
    }
    return suspension;
}

TimelineSuspension timeline_suspend(TimelineMark mark) {
    bool resumed = this_thread.turn.coroutine != mark.coroutine_;
    uint64_t coroutine = resumed ? this_thread.turn.coroutine : 0;
    TimelineSuspension suspension = {0};
    Writer *writer = writer_enter_if_any();
    size_t from = return_to_mark(writer, &mark);
    if (writer) {
        suspension = suspension_make(writer, from, mark.isolate_);
        writer_leave(writer);
    }
    suspension.coroutine_ = coroutine;
    return suspension;
}

bool suspension_claim(TimelineSuspension suspension) {
    /* Pairs with suspension_make. */
    return suspension.outermost_ && suspension.ticket_ != 0 &&
           SWAP_IF_ACQ_REL(suspension.outermost_->ticket, suspension.ticket_, 0);
}

void timeline_resume(TimelineSuspension suspension) {
    uint64_t coroutine = suspension.coroutine_ != 0 ? suspension.coroutine_ : timeline_new_id();
    Writer *writer = suspension.outermost_ ? writer_enter() : writer_enter_if_any();
    bool claimed = writer && suspension_claim(suspension);
    if (claimed && writer->clock.last == 0)
        clock_stamp(&writer->clock); /* so that this turn differs from one on another new thread */
    if (claimed || !suspension.outermost_)
        turn_begin(writer, coroutine);
    if (claimed)
        spans_take_up(writer, suspension.outermost_);
    if (writer)
        writer_leave(writer);
}

/* With no writer, the spans' last pieces are dropped. */
static void suspension_abandon(Writer *writer, TimelineSuspension suspension) {
    if (this_thread.holds != 0 || !suspension_claim(suspension))
        return;
    for (Span *span = suspension.outermost_, *inner; span; span = inner) {
        inner = span->inner;
        lock_acquire(&span->lock);
        if (span_is_open(span) && writer)
            span_record_abandoned(writer, span);
        else if (span_is_open(span))
            isolate_count_drop(span_isolate(span), slot_stream(&span->stored.slot));
        span_free_suspended(span);
    }
}

void timeline_abandon(TimelineSuspension suspension) {
    Writer *writer = suspension.outermost_ ? writer_enter() : NULL;
    suspension_abandon(writer, suspension);
    if (writer)
        writer_leave(writer);
}

/* A sweep looks at every record, so it waits until enough have been taken since the last. */
void suspensions_sweep(void) {
    static size_t fewest_in_use; /* relaxed: it only decides when to sweep */
    if (crash_file_is_due())
        return; /* a thread with no writer must not change records that are about to move */
    SlabCounts spans = slab_counts(&span_slab);
    size_t fewest = LOAD_RELAXED(fewest_in_use);
    if (spans.in_use <= fewest + spans.made / 8) {
        STORE_RELAXED(fewest_in_use, LESSER(fewest, spans.in_use));
        return;
    }
    for (Span *span = NULL; (span = slab_next(&span_slab, span));) {
        TimelineSuspension suspension = {span, LOAD_ACQUIRE(span->ticket), 0}; /* as in the claim */
        if (suspension.ticket_ != 0 && !isolate_find(span_isolate(span)))
            suspension_abandon(NULL, suspension);
    }
    STORE_RELAXED(fewest_in_use, slab_counts(&span_slab).in_use);
}
