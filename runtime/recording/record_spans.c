/* The short ways to begin and end a span. The plain case is one clock read and some dozen stores.
 * Anything else leaves by a tail call, so that the plain case saves no registers. */
#include "runtime/recording/record_spans.h"

#include "runtime/recording/closing.h"
#include "runtime/recording/handover.h"
#include "runtime/recording/record.h"
#include "runtime/recording/span_stack.h"
#include "runtime/recording/streams.h"
#include "runtime/recording/suspension.h"
#include "runtime/recording/tally_nodes.h"

/* What becomes of the spans that are still open inside one that ends. */
typedef enum EndRule {
    END_UNWINDING_INNER,
    END_AS_UNWOUND,
    END_ALONE
} EndRule;

/* Relaxed: span_apply_features loads them again before it acts on any. */
ALWAYS_INLINE bool stream_is_plain(const TimelineStream *stream) {
    return LOAD_RELAXED(stream->features_) == 0;
}

ALWAYS_INLINE bool stack_has_free_record(const Writer *writer) {
    return writer->depth != writer->stocked;
}

ALWAYS_INLINE TimelineEvent span_push(Writer *writer, const TimelineStream *stream,
                                      TimelineLabel label, uint64_t start) {
    size_t depth = writer->depth;
    Span *span = writer->stack[depth];
    stack_set_depth(writer, depth + 1);
    return span_open(span, slot_make_head(TIMELINE_KIND_SPAN, stream->index_, label),
                     writer->thread | stream->isolate_, start);
}

ALWAYS_INLINE bool span_is_on_top(const Writer *writer, TimelineEvent event) {
    size_t depth = writer->depth;
    return depth != 0 && writer->stack[depth - 1] == event.span_ &&
           span_generation(event.span_) == event.generation_;
}

/* Whether a span is on top, has nothing beside its slot, and the block has room for that. */
ALWAYS_INLINE bool span_ends_plainly(const Writer *writer, TimelineEvent event) {
    return span_is_on_top(writer, event) &&
           (event.span_->stored.cell_words | event.span_->features) == 0 &&
           block_used(writer->block) < BLOCK_SLOTS;
}

/* Publishes the top span, whose `extra` slots of cells are in place, and pops it. */
ALWAYS_INLINE void span_pop(Writer *writer, TimelineEvent event, uint64_t end, size_t extra) {
    StoredBlock *block = writer->block;
    uint64_t published = block->published;
    const Slot *open = &event.span_->stored.slot;
    slot_store(&block->slots[(uint32_t)published], open->head | slot_make_extra(extra), open->owner,
               open->start, end);
    block_publish(block, published, 1 + extra);
    span_retire(event.span_, event.generation_);
    stack_set_depth(writer, writer->depth - 1);
}

/* ---- Beginning ---- */

static NEVER_INLINE TimelineEvent begin_at_site(TimelineStream *stream, TimelineSite *site,
                                                const TimelineValue *values, size_t count) {
    return record_at_site(stream, site, &(TimelineEventSpec){.kind = TIMELINE_KIND_SPAN}, values,
                          count);
}

static NEVER_INLINE TimelineEvent begin_in_general(TimelineStream *stream, TimelineLabel label) {
    TimelineEventSpec spec = {.kind = TIMELINE_KIND_SPAN, .label = label};
    return record_event(stream, &spec, timeline_string(NULL));
}

/* The writer is entered, and has a free record. */
static NEVER_INLINE TimelineEvent begin_with_features(TimelineStream *stream, TimelineLabel label,
                                                      Writer *writer, uint64_t threshold) {
    if (threshold != 0 || !stream_is_plain(stream))
        span_apply_features(writer, writer->stack[writer->depth], stream, label, threshold);
    TimelineEvent event = span_push(writer, stream, label, clock_stamp(&writer->clock));
    writer_leave(writer);
    return event;
}

ALWAYS_INLINE TimelineEvent begin_labelled(TimelineStream *stream, TimelineLabel label) {
    Writer *writer = writer_try_enter();
    if (UNLIKELY(!writer))
        return begin_in_general(stream, label);
    if (UNLIKELY(!stack_has_free_record(writer))) {
        writer_leave(writer);
        return begin_in_general(stream, label);
    }
    uint64_t start;
    if (UNLIKELY(!stream_is_plain(stream) || !clock_try_stamp(&writer->clock, &start)))
        return begin_with_features(stream, label, writer, 0);
    TimelineEvent event = span_push(writer, stream, label, start);
    writer_leave(writer);
    return event;
}

TimelineEvent timeline_site_begin(TimelineStream *stream, TimelineSite *site) {
    TimelineLabel label = site_label(site);
    if (UNLIKELY(label == 0))
        return begin_at_site(stream, site, NULL, 0);
    return begin_labelled(stream, label);
}

TimelineEvent timeline_begin(TimelineStream *stream, TimelineLabel name) {
    if (!stream_is_on(stream))
        return (TimelineEvent){NULL, 0};
    return begin_labelled(stream, name);
}

/* False if they need more than the span's own record. */
static inline bool span_add_values(Span *span, const TimelineSite *site,
                                   const TimelineValue *values, size_t count) {
    size_t used = site_encode(site, values, count, span->stored.cells, span->stored.cell_words,
                              SPAN_INLINE_WORDS);
    if (used != 0)
        span_set_cell_words(span, used);
    return used != 0 || count == 0;
}

TimelineEvent timeline_site_begin_with(TimelineStream *stream, TimelineSite *site,
                                       const TimelineValue *values, size_t count) {
    TimelineLabel label = site_label(site);
    Writer *writer = LIKELY(label != 0) ? writer_try_enter() : NULL;
    if (LIKELY(writer)) {
        /* A feature could add a cell, and flag a head that is not yet written. */
        if (LIKELY(stack_has_free_record(writer) &&
                   !(LOAD_RELAXED(stream->features_) & FEATURE_CPU) &&
                   span_add_values(writer->stack[writer->depth], site, values, count)))
            return begin_with_features(stream, label, writer, site->threshold);
        writer_leave(writer);
    }
    return begin_at_site(stream, site, values, count);
}

void timeline_site_args(TimelineEvent event, TimelineSite *site, const TimelineValue *values,
                        size_t count) {
    Writer *writer = LIKELY(site_label(site) != 0) ? writer_try_enter() : NULL;
    if (LIKELY(writer)) {
        bool done = span_is_on_top(writer, event) && !event.span_->spill &&
                    span_add_values(event.span_, site, values, count);
        writer_leave(writer);
        if (LIKELY(done))
            return;
    }
    add_args_at_site(event, site, values, count);
}

TimelineEvent timeline_innermost(TimelineStream *stream) {
    Writer *writer = stream_is_on(stream) ? writer_try_enter() : NULL;
    if (!writer)
        return (TimelineEvent){NULL, 0};
    TimelineEvent event = span_event(stack_innermost(writer, writer->depth, stream->isolate_));
    writer_leave(writer);
    return event;
}

/* ---- Ending ---- */

/* Returns the stamp at which it ended a span of this thread's, or else 0. */
static uint64_t span_end(Writer *writer, TimelineEvent event, EndRule rule) {
    if (!event_is_valid(event))
        return 0;
    uint32_t flags = rule == END_AS_UNWOUND ? TIMELINE_RECORD_UNWOUND : 0;
    size_t index = stack_find(writer, event.span_);
    if (index == NOT_ON_STACK) {
        span_end_elsewhere(writer, event, flags);
        return 0;
    }
    Span *set_aside = NULL;
    if (index + 1 < writer->depth && rule == END_ALONE)
        set_aside = spans_set_aside(writer, index + 1, span_isolate(event.span_), false);
    else if (index + 1 < writer->depth)
        spans_unwind(writer, index + 1, span_isolate(event.span_));
    uint64_t end = clock_stamp(&writer->clock);
    span_close(writer, index, end, flags);
    stack_compact(writer, index);
    if (set_aside)
        spans_take_up(writer, set_aside);
    return end;
}

static NEVER_INLINE void end_in_general(TimelineEvent event, EndRule rule) {
    Writer *writer = event_is_valid(event) ? writer_enter() : NULL;
    if (!writer)
        return;
    span_end(writer, event, rule);
    writer_leave(writer);
}

/* The writer is entered. This is still quick for a top span with arguments or a profile. */
static NEVER_INLINE void end_with_extras(TimelineEvent event, Writer *writer, EndRule rule) {
    Span *span = event.span_;
    if (!span_is_on_top(writer, event) || (span->features & ~FEATURE_TALLY) != 0) {
        span_end(writer, event, rule);
        writer_leave(writer);
        return;
    }
    uint64_t end = clock_stamp(&writer->clock);
    size_t used = span->stored.cell_words;
    Word *words = (Word *)(writer_reserve(writer, 1 + (used + CELL_WORDS) / SLOT_WORDS) + 1);
    for (size_t i = 0; i < used; i += CELL_WORDS) {
        words[i] = LOAD_RELAXED(span->stored.cells[i]); /* word by word, as they were stored */
        words[i + 1] = LOAD_RELAXED(span->stored.cells[i + 1]);
    }
    if (span->features != 0)
        tally_leave(span, stack_innermost(writer, writer->depth - 1, span_isolate(span)),
                    end - span->stored.slot.start);
    span_pop(writer, event, end, cells_pad(words, used));
    span_set_cell_words(span, 0);
    span->features = 0;
    writer_leave(writer);
}

ALWAYS_INLINE void end_by_rule(TimelineEvent event, EndRule rule) {
    Writer *writer = writer_try_enter();
    if (UNLIKELY(!writer)) {
        end_in_general(event, rule);
        return;
    }
    uint64_t end;
    if (UNLIKELY(!span_ends_plainly(writer, event) || !clock_try_stamp(&writer->clock, &end))) {
        end_with_extras(event, writer, rule);
        return;
    }
    span_pop(writer, event, end, 0);
    writer_leave(writer);
}

void timeline_end(TimelineEvent event) {
    end_by_rule(event, END_UNWINDING_INNER);
}

void timeline_end_alone(TimelineEvent event) {
    end_by_rule(event, END_ALONE);
}

void timeline_end_unwound(TimelineEvent event) {
    end_in_general(event, END_AS_UNWOUND);
}

/* ---- Phases ---- */

static NEVER_INLINE TimelineEvent phase_in_general(TimelineEvent event, TimelineStream *stream,
                                                   TimelineLabel label) {
    Writer *writer = writer_enter();
    if (!writer)
        return begin_in_general(stream, label);
    uint64_t end = span_end(writer, event, END_UNWINDING_INNER);
    TimelineEventSpec spec = {.kind = TIMELINE_KIND_SPAN, .label = label};
    event = span_begin(writer, stream, &spec, timeline_uint(0),
                       end != 0 ? clock_stamp_at(&writer->clock, end) : 0);
    writer_leave(writer);
    return event;
}

ALWAYS_INLINE TimelineEvent phase_labelled(TimelineEvent event, TimelineStream *stream,
                                           TimelineLabel label) {
    Writer *writer = writer_try_enter();
    if (LIKELY(writer)) {
        uint64_t end;
        if (LIKELY(span_ends_plainly(writer, event) && stream_is_plain(stream) &&
                   clock_try_stamp(&writer->clock, &end))) {
            span_pop(writer, event, end, 0);
            event = span_push(writer, stream, label, clock_stamp_at(&writer->clock, end));
            writer_leave(writer);
            return event;
        }
        writer_leave(writer);
    }
    return phase_in_general(event, stream, label);
}

static NEVER_INLINE TimelineEvent phase_at_new_site(TimelineEvent event, TimelineStream *stream,
                                                    TimelineSite *site) {
    TimelineLabel label = site_intern(site);
    if (label != 0)
        return phase_in_general(event, stream, label);
    timeline_end(event);
    return begin_at_site(stream, site, NULL, 0);
}

TimelineEvent timeline_site_phase(TimelineEvent event, TimelineStream *stream, TimelineSite *site) {
    TimelineLabel label = site_label(site);
    if (UNLIKELY(label == 0))
        return phase_at_new_site(event, stream, site);
    return phase_labelled(event, stream, label);
}

TimelineEvent timeline_phase(TimelineEvent event, TimelineStream *stream, TimelineLabel name) {
    if (LIKELY(stream_is_on(stream)))
        return phase_labelled(event, stream, name);
    timeline_end(event);
    return (TimelineEvent){NULL, 0};
}

uint32_t spans_measure_cost(void) {
    enum {
        ROUNDS = 4,
        SPANS = 64
    };
    StoredBlock *block = os_pages_map(sizeof *block);
    if (!block)
        return 0;
    Span span = {0};
    Span *stack[] = {&span};
    TimelineStream stream = {0};
    Writer writer = {.clock = clock_for_measuring(), .block = block, .stack = stack, .stocked = 1};
    __asm__ volatile("" : : "r"(&writer) : "memory"); /* so that no store is optimised away */
    uint64_t least = UINT32_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        block->published = 0;
        uint64_t before = os_monotonic_ns();
        for (int i = 0; i < SPANS; i++) {
            TimelineEvent event = span_push(&writer, &stream, 0, clock_stamp(&writer.clock));
            span_pop(&writer, event, clock_stamp(&writer.clock), 0);
        }
        uint64_t each = (os_monotonic_ns() - before + SPANS - 1) / SPANS;
        least = LESSER(least, each);
    }
    os_pages_unmap(block, sizeof *block);
    return (uint32_t)least;
}
