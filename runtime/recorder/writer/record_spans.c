/* The short ways to begin and end a span. The plain case is one clock read and some dozen stores.
 * Anything else leaves by a tail call, so that the plain case saves no registers. */
#include "runtime/recorder/writer/record_spans.h"

#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/profile/counting.h"
#include "runtime/recorder/writer/closing.h"
#include "runtime/recorder/writer/handover.h"
#include "runtime/recorder/writer/record.h"
#include "runtime/recorder/writer/span_stack.h"
#include "runtime/recorder/writer/suspension.h"

/* What becomes of the spans that are still open inside one that ends. */
typedef enum EndRule {
    END_UNWINDING_INNER,
    END_AS_UNWOUND,
    END_ALONE
} EndRule;

/* For a token of 0, as a full table of labels gives. */
static COLD TimelineEvent begin_with_lost_name(TimelineStream *stream) {
    TimelineEvent event = timeline_begin_named(stream, "(no label)");
    if (event.span_)
        ADD_RELAXED(stored_process->losses.names, 1); /* a count */
    return event;
}

/* Relaxed: span_apply_features loads them again before it acts on any. */
ALWAYS_INLINE bool stream_is_plain(const TimelineStream *stream) {
    return LOAD_RELAXED(stream->features_) == 0;
}

ALWAYS_INLINE bool stack_has_free_record(const Writer *writer) {
    return writer->depth != writer->stocked;
}

ALWAYS_INLINE Span *stack_free_record(const Writer *writer) {
    return writer->stack[writer->depth];
}

/* Opens the free record. */
ALWAYS_INLINE TimelineEvent span_push(Writer *writer, Span *span, const TimelineStream *stream,
                                      TimelineLabel label, uint64_t start) {
    stack_set_depth(writer, writer->depth + 1);
    return span_open(span, slot_make_head(TIMELINE_KIND_SPAN, stream->index_, label),
                     writer->thread | stream->isolate_, start);
}

ALWAYS_INLINE bool span_is_on_top(const Writer *writer, TimelineEvent event) {
    size_t depth = writer->depth;
    return depth != 0 && writer->stack[depth - 1] == event.span_ &&
           span_generation(event.span_) == event.generation_;
}

/* Whether a span has nothing beside its slot, and the block has room for that. */
ALWAYS_INLINE bool span_ends_plainly(const Writer *writer, const Span *span) {
    return LIKELY(span->stored.cell_words == 0) && LIKELY(span->extras == 0) &&
           block_has_room(writer->block, 1);
}

/* Publishes and retires the top span, whose `extra` slots of cells are in place. */
ALWAYS_INLINE void span_finish(Writer *writer, TimelineEvent event, uint64_t end, size_t extra) {
    const Slot *open = &event.span_->stored.slot;
    StoredBlock *block = writer->block;
    uint64_t published = block->published;
    Slot *slot = &block->slots[(uint32_t)published];
    /* Four plain stores. They are atomic only to stop the compiler from packing them into vectors,
     * which costs more than it saves. */
    STORE_RELAXED(slot->value, end);
    STORE_RELAXED(slot->start, open->start);
    STORE_RELAXED(slot->head, open->head | slot_make_extra(extra));
    uint64_t owner = open->owner;
    STORE_RELAXED(slot->owner, owner);
    block_publish(writer, block, published, (uint32_t)owner, 1 + extra);
    span_retire(event.span_, event.generation_);
}

ALWAYS_INLINE void span_pop(Writer *writer, TimelineEvent event, uint64_t end, size_t extra) {
    span_finish(writer, event, end, extra);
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

/* The writer is entered, and has a free record. This leaves it. */
static NEVER_INLINE TimelineEvent begin_with_features(TimelineStream *stream, TimelineLabel label,
                                                      Writer *writer, uint64_t threshold) {
    Span *span = stack_free_record(writer);
    unsigned features = LOAD_ACQUIRE(stream->features_); /* pairs with stream_set_feature */
    if (!IS_MINIMAL && features == FEATURE_PROFILE && threshold == 0) {
        span->features = FEATURE_PROFILE;
        live_profile_enter(writer, span, stream, label);
    } else if (features != 0 || threshold != 0) {
        span_apply_features(writer, span, stream, label, threshold);
    }
    TimelineEvent event = span_push(writer, span, stream, label, clock_stamp(&writer->clock));
    writer_leave(writer);
    return event;
}

ALWAYS_INLINE bool begins_plainly(const TimelineStream *stream, Writer *writer, uint64_t *start) {
    return LIKELY(stream_is_plain(stream)) && LIKELY(clock_try_stamp(&writer->clock, start));
}

ALWAYS_INLINE TimelineEvent span_push_and_leave(Writer *writer, Span *span,
                                                const TimelineStream *stream, TimelineLabel label,
                                                uint64_t start) {
    TimelineEvent event = span_push(writer, span, stream, label, start);
    writer_leave(writer);
    return event;
}

/* NULL unless the writer is ready, and has a free record. */
ALWAYS_INLINE Writer *enter_to_begin(void) {
    Writer *writer = writer_try_enter();
    if (LIKELY(writer) && UNLIKELY(!stack_has_free_record(writer))) {
        writer_leave(writer);
        return NULL;
    }
    return writer;
}

TimelineEvent timeline_site_begin(TimelineStream *stream, TimelineSite *site) {
    TimelineLabel label = site_label(site);
    Writer *writer = LIKELY(label != 0) ? enter_to_begin() : NULL;
    uint64_t start;
    if (UNLIKELY(!writer))
        return begin_at_site(stream, site, NULL, 0);
    if (!begins_plainly(stream, writer, &start))
        return begin_with_features(stream, label, writer, 0);
    return span_push_and_leave(writer, stack_free_record(writer), stream, label, start);
}

TimelineEvent timeline_begin(TimelineStream *stream, TimelineLabel name) {
    if (!stream_is_on(stream))
        return (TimelineEvent){NULL, 0};
    if (UNLIKELY(name == 0))
        return begin_with_lost_name(stream);
    Writer *writer = enter_to_begin();
    if (UNLIKELY(!writer))
        return begin_in_general(stream, name);
    uint64_t start;
    if (!begins_plainly(stream, writer, &start))
        return begin_with_features(stream, name, writer, 0);
    return span_push_and_leave(writer, stack_free_record(writer), stream, name, start);
}

/* ---- Beginning with arguments ---- */

/* Enters the writer if a span can take cells before it opens; else NULL. Two features need more
 * than that: one adds a cell of its own, and the other counts a copied name. */
ALWAYS_INLINE Writer *enter_for_cells(const TimelineStream *stream, bool has_label) {
    unsigned awkward = has_label ? FEATURE_CPU : FEATURE_CPU | FEATURE_PROFILE;
    return UNLIKELY(LOAD_RELAXED(stream->features_) & awkward) ? NULL : enter_to_begin();
}

/* The free record has its cells. */
ALWAYS_INLINE TimelineEvent begin_with_cells(TimelineStream *stream, TimelineLabel label,
                                             Writer *writer, uint64_t threshold) {
    uint64_t start;
    if (UNLIKELY(threshold != 0) || !begins_plainly(stream, writer, &start))
        return begin_with_features(stream, label, writer, threshold);
    return span_push_and_leave(writer, stack_free_record(writer), stream, label, start);
}

TimelineEvent timeline_site_begin_with(TimelineStream *stream, TimelineSite *site,
                                       const TimelineValue *values, size_t count) {
    TimelineLabel label = site_label(site);
    Writer *writer = LIKELY(label != 0) ? enter_for_cells(stream, true) : NULL;
    if (LIKELY(writer)) {
        Span *span = stack_free_record(writer);
        size_t used = site_encode(site, values, count, span->stored.cells, 0, SPAN_INLINE_WORDS);
        if (LIKELY(used != CELLS_NOT_SIMPLE)) {
            span_set_cell_words(span, used);
            return begin_with_cells(stream, label, writer, site->threshold);
        }
        writer_leave(writer);
    }
    return begin_at_site(stream, site, values, count);
}

/* The usual lists of arguments have a function each, which the macros choose at compile time. Those
 * take their values in registers, and test everything before they store anything. The second
 * value of a site that has one key is stored all the same, but not counted. */

enum {
    TEXT_BESIDE_NUMBER_MOST_BYTES = (SPAN_INLINE_WORDS - CELL_WORDS - 1) * sizeof(Word)
};

ALWAYS_INLINE Writer *enter_for_site(const TimelineStream *stream, const TimelineSite *site) {
    return !PREFERS_SIZE && LIKELY(site_label(site) != 0) && LIKELY(stream_is_plain(stream))
               ? enter_to_begin()
               : NULL;
}

/* The free record has its cells, and the stream is plain. */
ALWAYS_INLINE TimelineEvent begin_filled_at_site(TimelineStream *stream, const TimelineSite *site,
                                                 Writer *writer, Span *span) {
    uint64_t start;
    if (!clock_try_stamp(&writer->clock, &start))
        return begin_with_features(stream, site_label(site), writer, 0);
    return span_push_and_leave(writer, span, stream, site_label(site), start);
}

static NEVER_INLINE TimelineEvent begin_with_two(TimelineStream *stream, TimelineSite *site,
                                                 TimelineValue first, TimelineValue second) {
    return timeline_site_begin_with(stream, site, (TimelineValue[]){first, second},
                                    site->key_count);
}

TimelineEvent timeline_site_begin_numbers(TimelineStream *stream, TimelineSite *site,
                                          unsigned first_type, uint64_t first, unsigned second_type,
                                          uint64_t second) {
    Writer *writer = enter_for_site(stream, site);
    if (UNLIKELY(!writer))
        return begin_with_two(stream, site, timeline_bits_(first_type, first),
                              timeline_bits_(second_type, second));
    Span *span = stack_free_record(writer);
    site_store_bits(site, 0, span->stored.cells, first_type, first);
    site_store_bits(site, 1, span->stored.cells + CELL_WORDS, second_type, second);
    span_set_cell_words(span, (size_t)site->key_count * CELL_WORDS);
    return begin_filled_at_site(stream, site, writer, span);
}

/* The text is the site's first value or its second, and the number is the other. */
ALWAYS_INLINE TimelineEvent begin_with_text(TimelineStream *stream, TimelineSite *site,
                                            unsigned type, uint64_t number, const char *text,
                                            size_t length, bool text_is_first) {
    Writer *writer =
        LIKELY(length <= TEXT_BESIDE_NUMBER_MOST_BYTES) ? enter_for_site(stream, site) : NULL;
    if (UNLIKELY(!writer)) {
        TimelineValue string = timeline_string_n(text, length), bits = timeline_bits_(type, number);
        return text_is_first ? begin_with_two(stream, site, string, bits)
                             : begin_with_two(stream, site, bits, string);
    }
    Span *span = stack_free_record(writer);
    Word *cells = span->stored.cells;
    size_t used;
    if (text_is_first) {
        site_store_bits(site, 1, cells + cell_words(length), type, number);
        used = site_store_text(site, 0, cells, 0, text, length) +
               (size_t)(site->key_count - 1) * CELL_WORDS;
    } else {
        site_store_bits(site, 0, cells, type, number);
        used = site_store_text(site, 1, cells, CELL_WORDS, text, length);
    }
    span_set_cell_words(span, used);
    return begin_filled_at_site(stream, site, writer, span);
}

/* The loops that copy long text are apart, so that short text does not save their registers. */
static NEVER_INLINE TimelineEvent begin_number_long_text(TimelineStream *stream, TimelineSite *site,
                                                         unsigned type, uint64_t number,
                                                         const char *text, size_t length) {
    return begin_with_text(stream, site, type, number, text, length, false);
}

static NEVER_INLINE TimelineEvent begin_long_text_number(TimelineStream *stream, TimelineSite *site,
                                                         unsigned type, uint64_t number,
                                                         const char *text, size_t length) {
    return begin_with_text(stream, site, type, number, text, length, true);
}

TimelineEvent timeline_site_begin_number_text(TimelineStream *stream, TimelineSite *site,
                                              unsigned type, uint64_t number, const char *text,
                                              size_t length) {
    if (UNLIKELY(length > TEXT_LOOPLESS_MOST_BYTES))
        return begin_number_long_text(stream, site, type, number, text, length);
    return begin_with_text(stream, site, type, number, text, length, false);
}

TimelineEvent timeline_site_begin_text_number(TimelineStream *stream, TimelineSite *site,
                                              unsigned type, uint64_t number, const char *text,
                                              size_t length) {
    if (UNLIKELY(length > TEXT_LOOPLESS_MOST_BYTES))
        return begin_long_text_number(stream, site, type, number, text, length);
    return begin_with_text(stream, site, type, number, text, length, true);
}

TimelineEvent record_span_spec(TimelineStream *stream, const TimelineEventSpec *spec,
                               TimelineValue name) {
    Writer *writer = PREFERS_SIZE ? NULL : enter_for_cells(stream, spec->label != 0);
    if (LIKELY(writer)) {
        Span *span = stack_free_record(writer);
        size_t used = spec_encode(spec, &name, span->stored.cells, SPAN_INLINE_WORDS);
        if (LIKELY(used != CELLS_NOT_SIMPLE)) {
            span_set_cell_words(span, used);
            return begin_with_cells(stream, spec->label, writer, spec->threshold);
        }
        writer_leave(writer);
    }
    return record_event(stream, spec, name);
}

void timeline_site_args(TimelineEvent event, TimelineSite *site, const TimelineValue *values,
                        size_t count) {
    Writer *writer = !PREFERS_SIZE && LIKELY(site_label(site) != 0) ? writer_try_enter() : NULL;
    if (LIKELY(writer)) {
        Span *span = event.span_;
        size_t used = CELLS_NOT_SIMPLE;
        if (LIKELY(span_is_on_top(writer, event) && !span->spill))
            used = site_encode(site, values, count, span->stored.cells, span->stored.cell_words,
                               SPAN_INLINE_WORDS);
        if (LIKELY(used != CELLS_NOT_SIMPLE))
            span_set_cell_words(span, used);
        writer_leave(writer);
        if (LIKELY(used != CELLS_NOT_SIMPLE))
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

/* The writer is entered. These two leave it. */
static NEVER_INLINE void end_entered(TimelineEvent event, Writer *writer, EndRule rule) {
    span_end(writer, event, rule);
    writer_leave(writer);
}

enum {
    STAGED_RECORD_SLOTS = 2 + SPAN_INLINE_WORDS / SLOT_WORDS /* with its head, and any padding */
};

/* Copies the cells of a span that has no spill to the block, by halves, which takes no loop, and
 * pads them with no test. Returns their slots. */
ALWAYS_INLINE size_t span_stage_cells(StoredBlock *block, const Span *span) {
    enum {
        HALF = SPAN_INLINE_WORDS / 2
    };
    Word *words = (Word *)block_next(block); /* from the head, which saves a register */
    size_t used = span->stored.cell_words;
    memcpy(words + SLOT_WORDS, span->stored.cells, HALF * sizeof(Word));
    if (UNLIKELY(used > HALF))
        memcpy(words + SLOT_WORDS + HALF, span->stored.cells + HALF, HALF * sizeof(Word));
    cells_store_bits(words + SLOT_WORDS + used, CELL_PADDING, 0, 0);
    return cells_slots(used);
}

/* For the top span, when span_try_end will not do. A profile and a full block are still quick. */
static NEVER_INLINE void end_top_span(TimelineEvent event, Writer *writer) {
    Span *span = event.span_;
    uint64_t end;
    if (UNLIKELY(IS_MINIMAL || (span->extras & ~FEATURE_PROFILE) != 0 ||
                 writer->clock.valid_ticks == 0 || !clock_try_stamp(&writer->clock, &end))) {
        end_entered(event, writer, END_UNWINDING_INNER);
        return;
    }
    if (span->extras != 0)
        live_profile_leave(writer, writer->depth - 1, end, true);
    writer_reserve(writer, STAGED_RECORD_SLOTS);
    span->features = 0;
    span_pop(writer, event, end,
             span->stored.cell_words != 0 ? span_stage_cells(writer->block, span) : 0);
    span_set_cell_words(span, 0);
    writer_leave(writer);
}

/* For the top span, which has no features. */
ALWAYS_INLINE bool span_try_end(Writer *writer, TimelineEvent event, bool has_cells) {
    if (UNLIKELY(!block_has_room(writer->block, has_cells ? STAGED_RECORD_SLOTS : 1)))
        return false;
    size_t extra = has_cells ? span_stage_cells(writer->block, event.span_) : 0;
    uint64_t end;
    if (!clock_try_stamp(&writer->clock, &end))
        return false;
    span_pop(writer, event, end, extra);
    if (has_cells)
        span_set_cell_words(event.span_, 0);
    return true;
}

ALWAYS_INLINE void end_by_rule(TimelineEvent event, EndRule rule) {
    Writer *writer = writer_try_enter();
    if (UNLIKELY(!writer))
        end_in_general(event, rule);
    else if (UNLIKELY(!span_is_on_top(writer, event)))
        end_entered(event, writer, rule);
    else if (LIKELY(event.span_->extras == 0) &&
             (LIKELY(event.span_->stored.cell_words == 0) ? span_try_end(writer, event, false)
                                                          : span_try_end(writer, event, true)))
        writer_leave(writer);
    else
        end_top_span(event, writer);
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
                       end != 0 ? clock_stamp_next(&writer->clock) : 0);
    writer_leave(writer);
    return event;
}

ALWAYS_INLINE TimelineEvent phase_labelled(TimelineEvent event, TimelineStream *stream,
                                           TimelineLabel label) {
    Writer *writer = PREFERS_SIZE ? NULL : writer_try_enter();
    if (LIKELY(writer)) {
        uint64_t end;
        if (LIKELY(span_is_on_top(writer, event) && span_ends_plainly(writer, event.span_) &&
                   stream_is_plain(stream) && clock_try_stamp(&writer->clock, &end))) {
            span_finish(writer, event, end, 0);
            event =
                span_open(event.span_, slot_make_head(TIMELINE_KIND_SPAN, stream->index_, label),
                          writer->thread | stream->isolate_, clock_stamp_next(&writer->clock));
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
    if (LIKELY(stream_is_on(stream) && name != 0))
        return phase_labelled(event, stream, name);
    timeline_end(event);
    return begin_with_lost_name(stream);
}

uint32_t spans_measure_cost(void) {
    enum {
        ROUNDS = 4,
        SPANS = 64
    };
    struct {
        Span span;
        Writer writer;
        StoredBlock block;
        Span *stack[1];
        TimelineStream stream;
    } *dummy = os_pages_map(sizeof *dummy);
    if (!dummy)
        return 0;
    Writer *writer = &dummy->writer;
    writer->clock = clock_for_measuring();
    writer->block = &dummy->block;
    writer->stack = dummy->stack;
    dummy->stack[0] = &dummy->span;
    uint64_t least = UINT32_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        dummy->block.published = 0;
        uint64_t before = os_monotonic_ns();
        for (int i = 0; i < SPANS; i++) {
            TimelineEvent event =
                span_push(writer, &dummy->span, &dummy->stream, 0, clock_stamp(&writer->clock));
            span_pop(writer, event, clock_stamp(&writer->clock), 0);
        }
        uint64_t each = (os_monotonic_ns() - before + SPANS - 1) / SPANS;
        least = LESSER(least, each);
    }
    os_pages_unmap(dummy, sizeof *dummy);
    return (uint32_t)least;
}
