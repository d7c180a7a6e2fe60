/* The short way for the macros' instants, counters and async events: a slot, straight into the
 * block. Each leaves for record.c by a tail call, so that it saves no registers on the way. */
#include "runtime/recording/record.h"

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
ALWAYS_INLINE bool point_publish(Writer *writer, const TimelineStream *stream, uint64_t head,
                                 uint64_t value, size_t extra) {
    uint64_t stamp;
    if (!clock_try_stamp(&writer->clock, &stamp))
        return false;
    StoredBlock *block = writer->block;
    uint64_t published = block->published;
    slot_store(&block->slots[(uint32_t)published], head | slot_make_extra(extra),
               writer->thread | stream->isolate_, stamp, value);
    block_publish(block, published, 1 + extra);
    return true;
}

void timeline_site_point(TimelineStream *stream, TimelineSite *site, TimelineKind kind,
                         TimelineValue value) {
    TimelineLabel label = site_label(site);
    Writer *writer =
        LIKELY(label != 0 && !point_lacks_id(kind, value.as.bits)) ? writer_try_enter() : NULL;
    if (LIKELY(writer)) {
        uint64_t head = slot_make_head(cells_kind_for(kind, value), stream->index_, label);
        bool done = LIKELY(block_used(writer->block) < BLOCK_SLOTS) &&
                    point_publish(writer, stream, head, value.as.bits, 0);
        writer_leave(writer);
        if (LIKELY(done))
            return;
    }
    point_in_general(stream, site, kind, value);
}

void timeline_site_point_with(TimelineStream *stream, TimelineSite *site, TimelineKind kind,
                              uint64_t id, const TimelineValue *values, size_t count) {
    TimelineLabel label = site_label(site);
    Writer *writer = LIKELY(label != 0 && !point_lacks_id(kind, id)) ? writer_try_enter() : NULL;
    if (LIKELY(writer)) {
        size_t at = block_used(writer->block) + 1;
        bool done = false;
        if (LIKELY(at < BLOCK_SLOTS)) {
            Word *words = (Word *)&writer->block->slots[at];
            size_t room = LESSER(BLOCK_SLOTS - at, SLOT_MAX_EXTRA) * SLOT_WORDS;
            size_t used = site_encode(site, values, count, words, 0, room);
            done = used != 0 &&
                   point_publish(writer, stream, slot_make_head(kind, stream->index_, label), id,
                                 cells_pad(words, used));
        }
        writer_leave(writer);
        if (LIKELY(done))
            return;
    }
    point_with_in_general(stream, site, kind, id, values, count);
}

void timeline_site_timed(TimelineStream *stream, TimelineSite *site, TimelineLabel lane,
                         uint64_t start, uint64_t end, const TimelineValue *values, size_t count) {
    TimelineEventSpec spec = {
        .kind = TIMELINE_KIND_SPAN, .timed = true, .lane = lane, .start = start, .end = end};
    record_at_site(stream, site, &spec, values, count);
}
