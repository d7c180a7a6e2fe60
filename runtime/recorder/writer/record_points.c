/* The short ways for instants, counters and async events: a slot, straight into the
 * block. Each leaves for record.c by a tail call, so that it saves no registers on the way. */
#include "runtime/recorder/operations/begins.h"
#include "runtime/recorder/writer/record.h"

static NEVER_INLINE void point_in_general(TimelineStream *stream, TimelineSite *site,
                                          TimelineKind kind, TimelineValue value) {
    if (stream->isolate_ != 0)
        record_at_site(stream, site, &(TimelineEventSpec){.kind = kind, .value = value}, NULL, 0);
}

static NEVER_INLINE void point_with_in_general(TimelineStream *stream, TimelineSite *site,
                                               TimelineKind kind, uint64_t id,
                                               const TimelineValue *values, size_t count) {
    record_at_site(stream, site, &(TimelineEventSpec){.kind = kind, .value = timeline_uint(id)},
                   values, count);
}

/* Async id 0 records nothing, which record_event sees to. */
ALWAYS_INLINE bool point_lacks_id(TimelineKind kind, uint64_t value) {
    return (unsigned)kind - TIMELINE_KIND_ASYNC_BEGIN <= 2 && value == 0;
}

/* The block has room, and any cells are in place. */
ALWAYS_INLINE bool point_publish(Writer *writer, TimelineStream *stream, uint64_t head,
                                 uint64_t value, size_t extra, bool bounds_operation) {
    StoredBlock *block = writer->block;
    uint64_t published = block->published, stamp;
    if (!clock_try_stamp(&writer->clock, &stamp))
        return false;
    slot_store(&block->slots[(uint32_t)published], head | slot_make_extra(extra),
               writer->thread | stream->isolate_, stamp, value);
    if (bounds_operation)
        begins_publish(writer, stream);
    else
        block_publish(block, published, 1 + extra);
    return true;
}

ALWAYS_INLINE bool point_try(TimelineStream *stream, TimelineLabel label, TimelineKind kind,
                             TimelineValue value, bool bounds_operation) {
    Writer *writer = LIKELY(label != 0) ? writer_try_enter() : NULL;
    if (UNLIKELY(!writer))
        return false;
    uint64_t head = slot_make_head(cells_kind_for(kind, value), stream->index_, label);
    bool done = LIKELY(block_used(writer->block) < BLOCK_SLOTS) &&
                point_publish(writer, stream, head, value.as.bits, 0, bounds_operation);
    writer_leave(writer);
    return LIKELY(done);
}

ALWAYS_INLINE bool kind_is_of_operation(TimelineKind kind) {
    return kind_bounds_operation(kind) || kind == TIMELINE_KIND_ASYNC_INSTANT;
}

/* It is apart, so that instants and counters call nothing. */
static NEVER_INLINE void point_of_operation(TimelineStream *stream, TimelineSite *site,
                                            TimelineKind kind, TimelineValue value) {
    if (point_lacks_id(kind, value.as.bits) ||
        !point_try(stream, site_label(site), kind, value, kind_bounds_operation(kind)))
        point_in_general(stream, site, kind, value);
}

void timeline_site_point(TimelineStream *stream, TimelineSite *site, TimelineKind kind,
                         TimelineValue value) {
    if (kind_is_of_operation(kind))
        point_of_operation(stream, site, kind, value);
    else if (!point_try(stream, site_label(site), kind, value, false))
        point_in_general(stream, site, kind, value);
}

/* Where the next event's cells would go. There is no room if its slot would be the last. */
ALWAYS_INLINE Cells block_next_cells(StoredBlock *block) {
    size_t at = LESSER(block_used(block) + 1, BLOCK_SLOTS);
    return (Cells){(Word *)(block->slots + at), 0,
                   LESSER(BLOCK_SLOTS - at, SLOT_MAX_EXTRA) * SLOT_WORDS, false};
}

/* Leaves the writer. */
ALWAYS_INLINE bool point_finish(Writer *writer, TimelineStream *stream, uint32_t kind,
                                TimelineLabel label, uint64_t value, Cells cells) {
    bool done = LIKELY(cells.used != CELLS_NOT_SIMPLE && cells.room != 0) &&
                point_publish(writer, stream, slot_make_head(kind, stream->index_, label), value,
                              cells_pad(cells.words, cells.used), kind_bounds_operation(kind));
    writer_leave(writer);
    return LIKELY(done);
}

void timeline_site_point_with(TimelineStream *stream, TimelineSite *site, TimelineKind kind,
                              uint64_t id, const TimelineValue *values, size_t count) {
    TimelineLabel label = site_label(site);
    Writer *writer = LIKELY(label != 0 && !point_lacks_id(kind, id)) ? writer_try_enter() : NULL;
    if (LIKELY(writer)) {
        Cells cells = block_next_cells(writer->block);
        cells.used = site_encode(site, values, count, cells.words, 0, cells.room);
        if (point_finish(writer, stream, kind, label, id, cells))
            return;
    }
    point_with_in_general(stream, site, kind, id, values, count);
}

static NEVER_INLINE void point_with_cells(TimelineStream *stream, const TimelineEventSpec *spec,
                                          TimelineValue name) {
    uint64_t value = spec->value.as.bits;
    Writer *writer = LIKELY(!point_lacks_id(spec->kind, value)) ? writer_try_enter() : NULL;
    if (LIKELY(writer)) {
        Cells cells = block_next_cells(writer->block);
        cells.used = spec_encode(spec, &name, cells.words, cells.room);
        uint32_t kind = cells_kind_for(spec->kind, spec->value);
        if (point_finish(writer, stream, kind, spec->label, value, cells))
            return;
    }
    record_event(stream, spec, name);
}

void record_point_spec(TimelineStream *stream, const TimelineEventSpec *spec, TimelineValue name) {
    if (spec->arg_count != 0 || kind_is_of_operation(spec->kind) ||
        !point_try(stream, spec->label, spec->kind, spec->value, false))
        point_with_cells(stream, spec, name);
}

void timeline_site_timed(TimelineStream *stream, TimelineSite *site, TimelineLabel lane,
                         uint64_t start, uint64_t end, const TimelineValue *values, size_t count) {
    TimelineEventSpec spec = {
        .kind = TIMELINE_KIND_SPAN, .timed = true, .lane = lane, .start = start, .end = end};
    record_at_site(stream, site, &spec, values, count);
}
