/* Recording any event, with every option. The macros' short cuts (record_spans.c, record_points.c)
 * come here whenever something is out of the ordinary. */
#ifndef TIMELINE_RUNTIME_RECORD_H
#define TIMELINE_RUNTIME_RECORD_H

#include "runtime/recording/writer.h"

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

/* Encodes a site's values after `used` words, if that is simple and they fit in `room`. Returns
 * the words then used, or else 0. */
ALWAYS_INLINE size_t site_encode(const TimelineSite *site, const TimelineValue *values,
                                 size_t count, Word *words, size_t used, size_t room) {
    for (size_t i = 0; i < count; i++) {
        TimelineValue value = values[i];
        TimelineLabel key = LOAD_RELAXED(site->keys[i]); /* ordered by site_label */
        if (!value_is_text(value)) {
            if (UNLIKELY(used == room))
                return 0;
            cells_store_bits(words + used, cell_type_of(value.type), key, value.as.bits);
            used += CELL_WORDS;
            continue;
        }
        if (UNLIKELY(value.type != TIMELINE_TYPE_STRING || value.flags != 0 || !value.as.text))
            return 0;
        size_t length = value_length(value);
        if (UNLIKELY(length > TIMELINE_MAX_STRING || cell_words(length) > room - used))
            return 0;
        used = cells_store_text(words, used,
                                cell_make(cell_type_of(TIMELINE_TYPE_STRING), false, length, key),
                                value.as.text);
    }
    return used;
}

#endif
