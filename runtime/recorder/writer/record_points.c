/* The short ways for instants, counters, messages and async events: straight into the
 * block. Each leaves for record.c by a tail call, so that it saves no registers on the way. */
#include "runtime/recorder/isolates/streams.h"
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

/* Enters the writer, and stamps an event of so many slots. NULL if there is no short way. */
ALWAYS_INLINE Writer *point_enter(size_t slots, uint64_t *stamp) {
    Writer *writer = writer_try_enter();
    if (UNLIKELY(!writer))
        return NULL;
    if (LIKELY(block_has_room(writer->block, slots)) &&
        LIKELY(clock_try_stamp(&writer->clock, stamp)))
        return writer;
    writer_leave(writer);
    return NULL;
}

/* Four plain stores, atomic for the reason that span_finish gives. */
ALWAYS_INLINE void point_store(const Writer *writer, Slot *slot, const TimelineStream *stream,
                               uint32_t kind, TimelineLabel label, size_t extra, uint64_t stamp,
                               uint64_t value) {
    STORE_RELAXED(slot->start, stamp);
    STORE_RELAXED(slot->value, value);
    STORE_RELAXED(slot->head, slot_make_head(kind, stream->index_, label) | slot_make_extra(extra));
    STORE_RELAXED(slot->owner, writer->thread | stream->isolate_);
}

ALWAYS_INLINE void point_publish(Writer *writer, TimelineStream *stream, size_t extra,
                                 bool bounds_operation) {
    if (bounds_operation)
        begins_publish(writer, stream);
    else
        block_publish(writer, writer->block, writer->block->published, stream->isolate_, 1 + extra);
    writer_leave(writer);
}

ALWAYS_INLINE bool point_try(TimelineStream *stream, TimelineLabel label, TimelineKind kind,
                             TimelineValue value, bool bounds_operation) {
    uint64_t stamp;
    Writer *writer = LIKELY(label != 0) ? point_enter(1, &stamp) : NULL;
    if (UNLIKELY(!writer))
        return false;
    point_store(writer, block_next(writer->block), stream, cells_kind_for(kind, value), label, 0,
                stamp, value.as.bits);
    point_publish(writer, stream, 0, bounds_operation);
    return true;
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

void timeline_site_instant(TimelineStream *stream, TimelineSite *site) {
    if (!point_try(stream, site_label(site), TIMELINE_KIND_INSTANT, timeline_uint(0), false))
        point_in_general(stream, site, TIMELINE_KIND_INSTANT, timeline_uint(0));
}

void timeline_site_point(TimelineStream *stream, TimelineSite *site, TimelineKind kind,
                         TimelineValue value) {
    if (kind == TIMELINE_KIND_COUNTER) {
        if (!point_try(stream, site_label(site), TIMELINE_KIND_COUNTER, value, false))
            point_in_general(stream, site, TIMELINE_KIND_COUNTER, value);
    } else if (kind == TIMELINE_KIND_INSTANT) {
        timeline_site_instant(stream, site); /* for a program built with the headers of 0.1.0 */
    } else {
        point_of_operation(stream, site, kind, value);
    }
}

static NEVER_INLINE void log_in_general(TimelineStream *stream, TimelineLevel level,
                                        TimelineValue message) {
    bool text = message.type == TIMELINE_TYPE_STRING || message.type == TIMELINE_TYPE_JSON;
    TimelineArg arg = {"message", message, 0};
    TimelineEventSpec spec = {.kind = TIMELINE_KIND_LOG,
                              .value = timeline_uint(level),
                              .args = &arg,
                              .arg_count = text ? 0 : 1};
    record_event(stream, &spec, text ? message : timeline_string(NULL));
}

void timeline_site_log(TimelineStream *stream, TimelineLevel level, const char *text,
                       size_t length) {
    size_t extra = cells_slots(cell_words(length));
    uint64_t stamp;
    Writer *writer = LIKELY(length <= TIMELINE_MAX_STRING) ? point_enter(1 + extra, &stamp) : NULL;
    if (UNLIKELY(!writer)) {
        log_in_general(stream, level, timeline_string_n(text, length));
        return;
    }
    Slot *slot = block_next(writer->block);
    point_store(writer, slot, stream, TIMELINE_KIND_LOG, 0, extra, stamp, level);
    memset((Word *)(slot + extra) + CELL_WORDS, 0, CELL_WORDS * sizeof(Word)); /* any padding */
    cells_store_text((Word *)(slot + 1), 0, cell_make(CELL_NAME, false, length, 0), text, length);
    point_publish(writer, stream, extra, false);
}

void timeline_log(TimelineStream *stream, TimelineLevel level, TimelineValue message) {
    if (!stream_is_on(stream))
        value_free_if_owned(message);
    else if (message.type == TIMELINE_TYPE_STRING && message.flags == 0 && message.as.text)
        timeline_site_log(stream, level, message.as.text, value_length(message));
    else
        log_in_general(stream, level, message);
}

void record_pool_event(TimelineStream *stream, TimelineSite *site, TimelineKind kind, uint64_t live,
                       uintptr_t address, size_t size) {
    uint64_t stamp;
    Writer *writer = LIKELY(site_label(site) != 0) ? point_enter(2, &stamp) : NULL;
    if (UNLIKELY(!writer)) {
        point_with_in_general(
            stream, site, kind, live,
            (const TimelineValue[]){timeline_address(address), timeline_uint(size)}, 2);
        return;
    }
    Slot *slot = block_next(writer->block);
    point_store(writer, slot, stream, kind, site_label(site), 1, stamp, live);
    site_store_bits(site, 0, (Word *)(slot + 1), TIMELINE_TYPE_POINTER, address);
    site_store_bits(site, 1, (Word *)(slot + 1) + CELL_WORDS, TIMELINE_TYPE_UINT, size);
    point_publish(writer, stream, 1, false);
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
    uint64_t stamp;
    if (UNLIKELY(cells.used == CELLS_NOT_SIMPLE || cells.room == 0 ||
                 !clock_try_stamp(&writer->clock, &stamp))) {
        writer_leave(writer);
        return false;
    }
    size_t extra = cells_pad(cells.words, cells.used);
    point_store(writer, block_next(writer->block), stream, kind, label, extra, stamp, value);
    point_publish(writer, stream, extra, kind_bounds_operation(kind));
    return true;
}

void timeline_site_point_with(TimelineStream *stream, TimelineSite *site, TimelineKind kind,
                              uint64_t id, const TimelineValue *values, size_t count) {
    TimelineLabel label = site_label(site);
    Writer *writer = !PREFERS_SIZE && LIKELY(label != 0 && !point_lacks_id(kind, id))
                         ? writer_try_enter()
                         : NULL;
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
    Writer *writer =
        !PREFERS_SIZE && LIKELY(!point_lacks_id(spec->kind, value)) ? writer_try_enter() : NULL;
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
