/* Recording any event, with every option. The macros' short cuts (record_spans.c, record_points.c)
 * come here whenever something is out of the ordinary. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_RECORD_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_RECORD_H

#include "runtime/recorder/writer/writer.h"

#include <timeline/expansion.h>

/* `name` is copied if the spec has no label. The stream need not be on. Owned text is freed. */
TimelineEvent record_event(TimelineStream *stream, const TimelineEventSpec *spec,
                           TimelineValue name);

/* The same for a macro: the spec gets the site's name, and these values under its keys. */
TimelineEvent record_at_site(TimelineStream *stream, TimelineSite *site,
                             const TimelineEventSpec *spec, const TimelineValue *values,
                             size_t count);

void add_args_at_site(TimelineEvent event, TimelineSite *site, const TimelineValue *values,
                      size_t count);

/* Begins a span as the spec says, at a stamp that was just taken, or now if `start` is 0. */
TimelineEvent span_begin(Writer *writer, TimelineStream *stream, const TimelineEventSpec *spec,
                         TimelineValue name, uint64_t start);

/* Gives a span, about to open at stack[depth], what its stream's features ask for. */
void span_apply_features(Writer *writer, Span *span, TimelineStream *stream, TimelineLabel label,
                         uint64_t threshold);

/* 0 until the site is interned. Acquire: pairs with site_intern, which stores the keys first. */
ALWAYS_INLINE TimelineLabel site_label(const TimelineSite *site) {
    return LOAD_ACQUIRE(site->label);
}

/* Returns 0 if the table of labels is full; then its names are copied instead. */
TimelineLabel site_intern(TimelineSite *site);

/* These two store the site's value of this index. The key is relaxed, as it follows site_label. */
ALWAYS_INLINE void site_store_bits(const TimelineSite *site, size_t index, Word *cell,
                                   TimelineType type, uint64_t bits) {
    /* Atomic for the reason that span_finish gives. Adding the type last saves an instruction. */
    STORE_RELAXED(cell[1], bits);
    STORE_RELAXED(cell[0],
                  cell_make(cell_type_of(0), false, 0, LOAD_RELAXED(site->keys[index])) + type);
}

/* Returns the words then used. */
ALWAYS_INLINE size_t site_store_text(const TimelineSite *site, size_t index, Word *words,
                                     size_t used, const char *text, size_t length) {
    uint64_t cell = cell_make(cell_type_of(TIMELINE_TYPE_STRING), false, length,
                              LOAD_RELAXED(site->keys[index]));
    return cells_store_text(words, used, cell, text, length);
}

/* The short ways to encode what an event has beside its slot. They return the words then used, or
 * CELLS_NOT_SIMPLE. */
ALWAYS_INLINE size_t site_encode(const TimelineSite *site, const TimelineValue *values,
                                 size_t count, Word *words, size_t used, size_t room) {
    for (size_t i = 0; i < count && used != CELLS_NOT_SIMPLE; i++)
        used = cells_try_value(words, used, room, false, LOAD_RELAXED(site->keys[i]),
                               &values[i]); /* after site_label */
    return used;
}

ALWAYS_INLINE size_t spec_encode(const TimelineEventSpec *spec, const TimelineValue *name,
                                 Word *words, size_t room) {
    size_t used = spec->label == 0 ? cells_try_value(words, 0, room, true, 0, name) : 0;
    const TimelineArg *arg = spec->args;
    for (size_t left = spec->arg_count; left != 0 && used != CELLS_NOT_SIMPLE; left--, arg++)
        used = LIKELY(arg->label != 0)
                   ? cells_try_value(words, used, room, false, arg->label, &arg->value)
                   : CELLS_NOT_SIMPLE;
    return used;
}

/* The short ways to do what record_event does, for an event whose times are not given. `name` is a
 * text value. */
TimelineEvent record_span_spec(TimelineStream *stream, const TimelineEventSpec *spec,
                               TimelineValue name);
void record_point_spec(TimelineStream *stream, const TimelineEventSpec *spec, TimelineValue name);

/* An allocation or a free, whose site has the keys of an address and a size. */
void record_pool_event(TimelineStream *stream, TimelineSite *site, TimelineKind kind, uint64_t live,
                       uintptr_t address, size_t size);

/* Frees the text that a value, or any of the arguments, hands over. */
void value_free_if_owned(TimelineValue value);
void args_free_owned(const TimelineArg *args, size_t count);

#endif
