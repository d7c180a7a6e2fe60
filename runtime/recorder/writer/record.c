#include "runtime/recorder/writer/record.h"

#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/operations/begins.h"
#include "runtime/recorder/operations/watch.h"
#include "runtime/recorder/profile/counting.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/handover.h"
#include "runtime/recorder/writer/span_stack.h"

#include <errno.h>
#include <stdlib.h>

static const TimelineValue no_name = {TIMELINE_TYPE_NULL, 0, 0, {0}};
static const TimelineEvent no_event = {NULL, 0};

void value_free_if_owned(TimelineValue value) {
    if (LIKELY(!(value.flags & TIMELINE_VALUE_OWNED)) || !value_is_text(value))
        return;
    int saved = errno;
    free((void *)(uintptr_t)value.as.text); /* NOLINT(performance-no-int-to-ptr): drops const */
    errno = saved;
}

void args_free_owned(const TimelineArg *args, size_t count) {
    for (size_t i = 0; i < count; i++)
        value_free_if_owned(args[i].value);
}

void span_apply_features(Writer *writer, Span *span, TimelineStream *stream, TimelineLabel label,
                         uint64_t threshold) {
    unsigned features = LOAD_ACQUIRE(stream->features_); /* pairs with stream_set_feature */
    if (threshold != 0)
        features |= FEATURE_THRESHOLD;
    if (features & FEATURE_THRESHOLD) {
        /* Relaxed: stored by timeline_stream_set_threshold; it orders nothing. */
        span->threshold = threshold != 0 ? threshold : LOAD_RELAXED(stream->threshold_);
        writer_watch_contents(writer, span, writer->depth);
    }
    span->features |= (uint8_t)(features & ~(unsigned)FEATURE_CPU);
    if (features & FEATURE_PROFILE)
        live_profile_enter(writer, span, stream, label);
    if (features & FEATURE_CPU)
        span_add_cells(span, &writer->spare_spills, no_name,
                       &(TimelineArg){"cpu", timeline_uint(os_current_cpu()), 0}, 1);
}

/* The name under which a profile counts the span. */
static TimelineLabel label_to_count(TimelineStream *stream, TimelineLabel label,
                                    TimelineValue name) {
    if (label != 0 || !(LOAD_ACQUIRE(stream->features_) & FEATURE_PROFILE)) /* as above */
        return label;
    return live_profile_label_for(stream, name.as.text ? name.as.text : "");
}

TimelineEvent span_begin(Writer *writer, TimelineStream *stream, const TimelineEventSpec *spec,
                         TimelineValue name, uint64_t start) {
    if (writer->depth == writer->stocked && !stack_restock(writer)) {
        isolate_count_drop(stream->isolate_, stream->index_);
        return no_event;
    }
    Span *span = writer->stack[writer->depth];
    /* Adding cells may flag the head. */
    STORE_RELAXED(span->stored.slot.head,
                  slot_make_head(TIMELINE_KIND_SPAN, stream->index_, spec->label));
    if (value_is_text(name) || spec->arg_count != 0)
        span_add_cells(span, &writer->spare_spills, name, spec->args, spec->arg_count);
    span_apply_features(writer, span, stream, label_to_count(stream, spec->label, name),
                        spec->threshold);
    stack_set_depth(writer, writer->depth + 1);
    return span_open(span, span->stored.slot.head, writer->thread | stream->isolate_,
                     start != 0 ? start : clock_stamp(&writer->clock));
}

/* For a span with given times: counts it, and says whether a threshold lets it stay. */
static bool timed_span_is_kept(Writer *writer, TimelineStream *stream,
                               const TimelineEventSpec *spec, TimelineValue name, uint64_t end) {
    unsigned features = LOAD_ACQUIRE(stream->features_); /* pairs with stream_set_feature */
    if (features & FEATURE_PROFILE)
        live_profile_timed(writer, stream, label_to_count(stream, spec->label, name),
                           (Interval){spec->start, end}, spec->lane);
    uint64_t threshold = spec->threshold != 0 ? spec->threshold : LOAD_RELAXED(stream->threshold_);
    Slot head = {.head = slot_make_head(TIMELINE_KIND_SPAN, stream->index_, 0),
                 .owner = stream->isolate_};
    return end - spec->start >= threshold ||
           ((features & FEATURE_WATCHED) && watches_find_slow(&head, end - spec->start));
}

static void record_finished(Writer *writer, TimelineStream *stream, const TimelineEventSpec *spec,
                            TimelineValue name) {
    bool span = spec->kind == TIMELINE_KIND_SPAN;
    uint64_t value = span ? GREATER(spec->start, spec->end) : spec->value.as.bits;
    if (span && !timed_span_is_kept(writer, stream, spec, name, value))
        return;
    size_t words = cells_needed(name, spec->args, spec->arg_count) + (spec->timed ? CELL_WORDS : 0);
    words = LESSER(words, SLOT_MAX_CELL_WORDS);
    Slot *slot = writer_reserve(writer, 1 + cells_slots(words));
    Cells cells = {(Word *)(slot + 1), 0, words, false};
    uint64_t stamp = clock_stamp(&writer->clock);
    if (spec->timed)
        cells_add_bits(&cells, CELL_TIMED, spec->lane, stamp);
    cells_add_all(&cells, name, spec->args, spec->arg_count);
    size_t extra = cells_pad(cells.words, cells.used);
    uint32_t flags =
        (spec->timed ? TIMELINE_RECORD_TIMED : 0U) | (cells.cut ? TIMELINE_RECORD_ARGS_CUT : 0U);
    uint64_t head =
        slot_make_head(cells_kind_for(spec->kind, spec->value), stream->index_, spec->label);
    Slot event = {head | slot_make_flags(flags) | slot_make_extra(extra),
                  writer->thread | stream->isolate_, spec->timed ? spec->start : stamp, value};
    *slot = event;
    if (kind_bounds_operation(spec->kind))
        begins_publish(writer, stream);
    else
        block_publish_next(writer);
    if (span && (LOAD_RELAXED(stream->features_) & FEATURE_WATCHED))
        watches_check(event, cells.words, value - spec->start);
}

static bool kind_is_async(TimelineKind kind) {
    return kind >= TIMELINE_KIND_ASYNC_BEGIN && kind <= TIMELINE_KIND_ASYNC_END;
}

TimelineEvent record_event(TimelineStream *stream, const TimelineEventSpec *spec,
                           TimelineValue name) {
    TimelineEvent event = no_event;
    if (!kind_is_async(spec->kind) || spec->value.as.bits != 0) {
        Writer *writer = writer_enter();
        TimelineValue copied = spec->label == 0 && name.as.text ? name : no_name;
        if (!writer)
            isolate_count_drop(stream->isolate_, stream->index_);
        else if (spec->kind == TIMELINE_KIND_SPAN && !spec->timed)
            event = span_begin(writer, stream, spec, copied, 0);
        else
            record_finished(writer, stream, spec, copied);
        if (writer)
            writer_leave(writer);
    }
    value_free_if_owned(name);
    args_free_owned(spec->args, spec->arg_count);
    return event;
}

void timeline_add_args(TimelineEvent event, const TimelineArg *args, size_t count) {
    Writer *writer = event_is_valid(event) ? writer_enter() : NULL;
    if (writer) {
        Span *span = event.span_;
        Slot slot = span_slot(span);
        bool elsewhere = slot_thread(&slot) != writer_thread(writer);
        if (elsewhere)
            lock_acquire(&span->lock);
        if (event_is_valid(event))
            span_add_cells(span, &writer->spare_spills, no_name, args, count);
        if (elsewhere)
            lock_release(&span->lock);
        writer_leave(writer);
    }
    args_free_owned(args, count);
}

/* Racing threads store the same tokens. */
TimelineLabel site_intern(TimelineSite *site) {
    const char *key = site->key_names;
    for (size_t i = 0; i < site->key_count; i++) {
        TimelineLabel label = label_intern_name(key, LABEL_FROM_PROGRAM);
        if (label == 0)
            return 0;
        STORE_RELAXED(site->keys[i], label);
        key += strlen(key) + 1;
    }
    TimelineLabel label = label_intern(&site->source, LABEL_FROM_PROGRAM);
    if (label != 0)
        STORE_RELEASE(site->label, label); /* pairs with site_label */
    return label;
}

static TimelineLabel site_args(TimelineSite *site, const TimelineValue *values, size_t count,
                               TimelineArg *args) {
    TimelineLabel label = site_label(site);
    if (label == 0)
        label = site_intern(site);
    const char *key = site->key_names;
    for (size_t i = 0; i < count; i++) {
        args[i] = (TimelineArg){key, values[i], label != 0 ? LOAD_RELAXED(site->keys[i]) : 0};
        if (label == 0)
            key += strlen(key) + 1;
    }
    return label;
}

TimelineEvent record_at_site(TimelineStream *stream, TimelineSite *site,
                             const TimelineEventSpec *spec, const TimelineValue *values,
                             size_t count) {
    TimelineArg args[TIMELINE_MAX_PAIRS_];
    TimelineEventSpec named = *spec;
    named.label = site_args(site, values, count, args);
    named.args = args;
    named.arg_count = count;
    named.threshold = site->threshold;
    return record_event(stream, &named, timeline_string(site->source.name));
}

void add_args_at_site(TimelineEvent event, TimelineSite *site, const TimelineValue *values,
                      size_t count) {
    TimelineArg args[TIMELINE_MAX_PAIRS_];
    site_args(site, values, count, args);
    timeline_add_args(event, args, count);
}
