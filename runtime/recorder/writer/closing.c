#include "runtime/recorder/writer/closing.h"

#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/operations/watch.h"
#include "runtime/recorder/profile/counting.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/handover.h"
#include "runtime/recorder/writer/metering.h"
#include "runtime/recorder/writer/span_stack.h"

/* Whether its isolate has recorded anything on this thread since the span began. */
static bool span_has_contents(const Writer *writer, const Span *span) {
    const Slot *open = &span->stored.slot;
    if (LOAD_RELAXED(span->inside_stamp) > open->start)
        return true;
    const Slot *slots = writer->block->slots;
    size_t at = span->staged_block == writer->hand_overs ? span->staged_from : 0;
    for (size_t used = block_used(writer->block); at < used; at += slot_size(&slots[at])) {
        /* Relaxed: timeline_clear may be disowning it. */
        if (LOAD_RELAXED(slots[at].owner) == open->owner)
            return true;
    }
    return false;
}

/* Whether a span that ends now fires a trigger. No threshold leaves such a span out. */
static bool span_is_slow(const Span *span, uint64_t end) {
    return (span->features & FEATURE_WATCHED) &&
           watches_find_slow(&span->stored.slot, end - LESSER(span_first_start(span), end));
}

/* What a closed span has beside its own cells. */
typedef struct SpanLinks {
    TimelineLabel lane;
    uint64_t stamp, flow_out;
    bool abandoned;
    const Usage *usage; /* or NULL */
} SpanLinks;

static void span_publish(Writer *writer, Span *span, Interval time, uint32_t flags,
                         SpanLinks links) {
    size_t words = span->stored.cell_words;
    size_t most_words = words + SPAN_LINK_WORDS + (links.usage ? USAGE_FIGURES * CELL_WORDS : 0);
    Slot *slot = writer_reserve(writer, 1 + cells_slots(most_words));
    Cells cells = {(Word *)(slot + 1), 0, SLOT_MAX_CELL_WORDS, false};
    const Word *own = span_cells(span);
    if (flags & TIMELINE_RECORD_TIMED) {
        /* A whole slot, so that the span's text keeps its place within slots (slot.h). */
        cells_add_bits(&cells, CELL_TIMED, links.lane, links.stamp);
        cells_add_bits(&cells, CELL_PADDING, 0, 0);
    }
    memcpy(cells.words + cells.used, own, words * sizeof(Word));
    cells.used += words;
    if ((flags & TIMELINE_RECORD_SUSPENDED) || (span->features & SPAN_RESUMED))
        cells_add_pieces(&cells, span_first_start(span), span->stored.pieces.earlier_ns);
    if (links.abandoned)
        cells_add_bits(&cells, CELL_ABANDONED, 0, 0);
    if (span->flow_in != 0)
        cells_add_value(&cells, 0, timeline_flow_in(span->flow_in));
    if (links.flow_out != 0)
        cells_add_value(&cells, 0, timeline_flow_out(links.flow_out));
    size_t extra = cells_pad(cells.words, cells.used);
    Slot head = {span->stored.slot.head | slot_make_flags(flags) | slot_make_extra(extra),
                 writer->thread | span_isolate(span), time.from, time.to};
    *slot = head;
    if (!IS_MINIMAL && links.usage) {
        usage_add_to_event(links.usage, slot);
        head = *slot;
    }
    block_publish_next(writer);
    if ((span->features & FEATURE_WATCHED) && !(flags & TIMELINE_RECORD_SUSPENDED))
        watches_check(head, cells.words, time.to - LESSER(span_first_start(span), time.to));
}

bool span_record(Writer *writer, size_t index, uint64_t end, uint32_t flags, uint64_t flow_out) {
    Span *span = writer->stack[index];
    uint64_t duration = end - span->stored.slot.start;
    bool is_metered = !IS_MINIMAL && span->is_metered;
    span->is_metered = false;
    if (span->features & FEATURE_PROFILE)
        live_profile_leave(writer, index, end, !(flags & TIMELINE_RECORD_SUSPENDED));
    if ((span->features & (FEATURE_THRESHOLD | SPAN_SHOWN)) == FEATURE_THRESHOLD &&
        span->stored.pieces.earlier_ns + duration < span->threshold &&
        ((flags & TIMELINE_RECORD_SUSPENDED) || !span_is_slow(span, end)) &&
        !span_has_contents(writer, span))
        return false;
    Interval time = {span->stored.slot.start, end};
    Usage usage;
    if (is_metered)
        usage = metering_finish_span(writer, time);
    span_publish(writer, span, time, flags,
                 (SpanLinks){.flow_out = flow_out, .usage = is_metered ? &usage : NULL});
    return true;
}

void span_close(Writer *writer, size_t index, uint64_t end, uint32_t flags) {
    Span *span = writer->stack[index];
    span_record(writer, index, end, flags, 0);
    span_retire(span, span->stored.generation);
    span_clean(span, &writer->spare_spills);
}

void spans_unwind(Writer *writer, size_t from, uint32_t isolate) {
    for (size_t i = writer->depth; i-- > from;) {
        Span *span = writer->stack[i];
        if (!selector_matches(isolate, span_isolate(span)))
            continue;
        lock_acquire(&span->lock);
        if (span_is_open(span))
            span_close(writer, i, clock_stamp(&writer->clock), TIMELINE_RECORD_UNWOUND);
        lock_release(&span->lock);
    }
    stack_compact(writer, from);
}

/* Gives a sleeping span its empty last piece, unless a threshold has left out all the others. */
static void span_record_asleep(Writer *writer, Span *span, uint32_t flags, bool abandoned) {
    /* Threads' clocks differ a little, and the last piece must not come before another. */
    uint64_t end = clock_stamp(&writer->clock);
    if (end <= span->stored.slot.value)
        end = clock_stamp_at(&writer->clock, span->stored.slot.value + CLOCK_STEP_NS);
    if (span->features & FEATURE_PROFILE)
        live_profile_end_elsewhere(writer, span, (Interval){end, end}, 0);
    if ((span->features & SPAN_SHOWN) || span_is_slow(span, end))
        span_publish(writer, span, (Interval){end, end}, flags,
                     (SpanLinks){.abandoned = abandoned});
}

void span_record_abandoned(Writer *writer, Span *span) {
    span_record_asleep(writer, span, TIMELINE_RECORD_UNWOUND, true);
}

static void span_record_moved(Writer *writer, Span *span, uint32_t flags, TimelineLabel lane) {
    uint64_t start = span->stored.slot.start, stamp = clock_stamp(&writer->clock);
    uint64_t end = GREATER(stamp, start);
    if (span->features & FEATURE_PROFILE)
        live_profile_end_elsewhere(writer, span, (Interval){start, end}, lane);
    span_publish(writer, span, (Interval){start, end}, flags | TIMELINE_RECORD_TIMED,
                 (SpanLinks){.lane = lane, .stamp = stamp});
}

void span_end_elsewhere(Writer *writer, TimelineEvent event, uint32_t flags) {
    Span *span = event.span_;
    TimelineLabel lane = label_intern_name(MOVED_SPANS_LANE, LABEL_FROM_PROGRAM);
    lock_acquire(&span->lock);
    if (event_is_valid(event)) {
        if (slot_thread(&span->stored.slot) != 0)
            span_record_moved(writer, span, flags, lane);
        else
            span_record_asleep(writer, span, flags, false);
        span_dispose(span);
        stacks_note_moved_end();
    }
    lock_release(&span->lock);
}
