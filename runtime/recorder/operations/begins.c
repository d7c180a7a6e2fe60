#include "runtime/recorder/operations/begins.h"

#include "runtime/base/hash.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/operations/watch.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/handover.h"
#include "runtime/trace/restore.h"

enum {
    BUCKETS = 1 << 13,
    NEIGHBOURING_IDS = 64 /* a thread's next ids go to the next buckets, which its cache has */
};

typedef struct Bucket {
    /* A thread takes it only while its writer is busy, or under a hold, and then takes no other. */
    Mutex mutex;
    Span *newest; /* the older ones follow by `inner` */

    /* The latest end that had no begin. A begin with a given time may yet be recorded for it. */
    uint64_t early_end_hash, early_end_time;
} Bucket;

static Bucket buckets[BUCKETS] __attribute__((aligned(64)));

/* Relaxed, as is each isolate's `held`: they are counts, and a flag that the locks of a hand-over
 * order for those who read the events. */
static uint32_t shared_room_used, released_room;
static bool any_was_held;

bool begins_were_held(void) {
    return LOAD_RELAXED(any_was_held);
}

/* ---- Room ---- */

static uint32_t shared_part(uint32_t held) {
    return held - LESSER(held, BEGINS_OWN_ROOM);
}

static void room_give(TimelineIsolate *isolate, uint32_t size) {
    uint32_t held = SUBTRACT_RELAXED(isolate->held, size);
    if (UNLIKELY(held > BEGINS_OWN_ROOM))
        SUBTRACT_RELAXED(shared_room_used, shared_part(held) - shared_part(held - size));
}

static bool room_take(TimelineIsolate *isolate, uint32_t size) {
    uint32_t held = ADD_RELAXED(isolate->held, size) + size;
    if (LIKELY(held <= BEGINS_OWN_ROOM))
        return true;
    uint32_t more = shared_part(held) - shared_part(held - size);
    if (ADD_RELAXED(shared_room_used, more) + more + shared_part(held) <= BEGINS_SHARED_ROOM)
        return true;
    room_give(isolate, size);
    return false;
}

/* A thread keeps the room of one ended operation for its next, and so seldom changes a count. */
ALWAYS_INLINE bool room_take_for(Writer *writer, TimelineStream *stream, uint32_t size) {
    if (UNLIKELY(size != 1 || writer->keeps_room_of != stream->isolate_))
        return room_take(stream_owner(stream), size);
    writer->keeps_room_of = 0;
    return true;
}

static void room_stop_keeping(Writer *writer) {
    TimelineIsolate *isolate = isolate_find_and_lock(writer->keeps_room_of);
    if (isolate) {
        room_give(isolate, 1);
        lock_release(&isolate->lock);
    }
    writer->keeps_room_of = 0;
}

ALWAYS_INLINE void room_give_for(Writer *writer, TimelineStream *stream, uint32_t size) {
    enum {
        PATIENCE = 256 /* the ends for which it keeps room that it may need no more */
    };
    if (LIKELY(size == 1 && writer->keeps_room_of == 0)) {
        writer->keeps_room_of = stream->isolate_;
        return;
    }
    room_give(stream_owner(stream), size);
    if (++writer->ends_while_keeping % PATIENCE == 0)
        room_stop_keeping(writer);
}

/* Sampled blocks have a cap of their own, and must leave room for operations. */
static uint32_t room_for(const Slot *begin, size_t cell_words) {
    bool is_large = cell_words > SPAN_INLINE_WORDS && slot_kind(begin) != SLOT_KIND_SAMPLED_BLOCK;
    return is_large ? BEGINS_SPILLED_SIZE : 1;
}

/* ---- Records ---- */

/* Records move between threads in batches, since one thread may begin all that another ends. */
ALWAYS_INLINE Span *record_take(Writer *writer) {
    if (UNLIKELY(writer->spare_record_count == 0))
        writer->spare_record_count =
            slab_take_many(&span_slab, writer->spare_records, WRITER_SPARE_RECORDS / 2);
    return writer->spare_record_count != 0 ? writer->spare_records[--writer->spare_record_count]
                                           : NULL;
}

static void spares_trim(Writer *writer, size_t kept) {
    slab_give_many(&span_slab, writer->spare_records + kept, writer->spare_record_count - kept);
    writer->spare_record_count = kept;
}

ALWAYS_INLINE void record_give(Writer *writer, Span *record) {
    if (UNLIKELY(writer->spare_record_count == WRITER_SPARE_RECORDS))
        spares_trim(writer, WRITER_SPARE_RECORDS / 2);
    writer->spare_records[writer->spare_record_count++] = record;
}

void begins_free_spares(Writer *writer) {
    spares_trim(writer, 0);
    room_stop_keeping(writer);
}

/* Takes a record, and gives it the event's cells. Past the caps it counts the event, and returns
 * NULL. */
ALWAYS_INLINE Span *record_prepare(Writer *writer, TimelineStream *stream, const Slot *event) {
    size_t words = (size_t)(slot_size(event) - 1) * SLOT_WORDS;
    bool has_room = room_take_for(writer, stream, room_for(event, words));
    Span *record = has_room ? record_take(writer) : NULL;
    if (UNLIKELY(record && words > SPAN_INLINE_WORDS) &&
        !span_spill(record, &writer->spare_spills)) {
        record_give(writer, record);
        record = NULL;
    }
    if (UNLIKELY(!record)) {
        if (has_room)
            room_give(stream_owner(stream), room_for(event, words));
        ADD_RELAXED(stream_owner(stream)->record->stored.unheld, 1); /* a count */
        METRICS_HOOK(count_loss(stream->isolate_, LOSS_OF_BEGINS, 1));
        return NULL;
    }
    if (UNLIKELY(!begins_were_held()))
        STORE_RELAXED(any_was_held, true);
    if (words != 0) {
        memcpy(span_cells(record), slot_cells(event), words * sizeof(Word));
        span_set_cell_words(record, words);
    }
    return record;
}

/* Completes the copy of the event, which it marks as held. Snapshots find it from then on. */
ALWAYS_INLINE void record_hold(Span *record, Slot *event, uint64_t key) {
    event->head |= slot_make_flags(SLOT_FLAG_HELD);
    record->key = key;
    STORE_RELAXED(record->stored.slot.value, event->value); /* span_open orders it */
    span_open(record, event->head & ~slot_make_extra(SLOT_MAX_EXTRA), event->owner, event->start);
}

ALWAYS_INLINE Span *record_open(Writer *writer, TimelineStream *stream, Slot *event, uint64_t key) {
    Span *record = record_prepare(writer, stream, event);
    if (LIKELY(record))
        record_hold(record, event, key);
    return record;
}

/* Frees a record that was prepared for this event, and is not open. */
ALWAYS_INLINE void record_free(Writer *writer, TimelineStream *stream, Span *record,
                               const Slot *event) {
    room_give_for(writer, stream, room_for(event, record->stored.cell_words));
    if (record->stored.cell_words != 0)
        span_clean(record, &writer->spare_spills);
    record_give(writer, record);
}

ALWAYS_INLINE void record_close(Writer *writer, TimelineStream *stream, Span *record) {
    span_retire(record, record->stored.generation);
    record_free(writer, stream, record, &record->stored.slot);
}

/* ---- The table ---- */

ALWAYS_INLINE uint64_t key_hash(uint32_t isolate, uint64_t key) {
    return (((key / NEIGHBOURING_IDS) ^ (uint64_t)isolate << 24) * HASH_SPREAD >> 32) + key;
}

ALWAYS_INLINE Bucket *bucket_of(uint32_t isolate, uint64_t key) {
    return &buckets[key_hash(isolate, key) % BUCKETS];
}

static uint64_t async_identity(const Slot *event) {
    return hash_mix(slot_make_owner(slot_isolate(event), slot_stream(event)) * HASH_SPREAD,
                    event->value);
}

static bool is_timed(const Slot *event) {
    return (slot_flags(event) & TIMELINE_RECORD_TIMED) != 0;
}

/* Whether this end or mark closes what the record holds. Times that were not given are in order,
 * whatever two threads' clocks say. */
ALWAYS_INLINE bool event_closes(const Slot *event, uint64_t key, const Span *record) {
    const Slot *begin = &record->stored.slot;
    if (record->key != key || slot_isolate(begin) != slot_isolate(event))
        return false;
    if (slot_kind(event) == TIMELINE_KIND_FRAME)
        return slot_kind(begin) == TIMELINE_KIND_FRAME;
    return slot_kind(begin) == TIMELINE_KIND_ASYNC_BEGIN &&
           slot_stream(begin) == slot_stream(event) &&
           (begin->start <= event->start || !(is_timed(begin) || is_timed(event)));
}

/* The link to the newest record that the event closes, or the NULL at the chain's end. */
ALWAYS_INLINE Span **bucket_find(Bucket *bucket, const Slot *event, uint64_t key) {
    Span **link = &bucket->newest;
    while (*link && !event_closes(event, key, *link))
        link = &(*link)->inner;
    return link;
}

ALWAYS_INLINE void bucket_push(Bucket *bucket, Span *record) {
    record->inner = bucket->newest;
    bucket->newest = record;
}

/* ---- Recording ---- */

/* Hands the block over, and moves the unpublished event to its start. */
static NEVER_INLINE Slot *make_room_after_next(Writer *writer) {
    const Slot *event = block_next(writer->block);
    writer_hand_over(writer);
    return memmove(writer->block->slots, event, slot_size(event) * sizeof(Slot));
}

/* An end or a mark must come after what it closes. Its stamp may not, since threads' clocks differ
 * a little, and a thread may be held up after it has read its own. */
ALWAYS_INLINE void stamp_after(Writer *writer, Slot *event, const Slot *begin) {
    if (UNLIKELY(event->start <= begin->start) && !is_timed(event) && !is_timed(begin))
        event->start = clock_stamp_at(&writer->clock, begin->start + CLOCK_STEP_NS);
}

/* Publishes the block's next event with the begin that it closes, and frees that record. */
ALWAYS_INLINE void publish_closing(Writer *writer, TimelineStream *stream, Span *record) {
    Slot *event = block_next(writer->block);
    const Slot *begin = &record->stored.slot;
    size_t words = record->stored.cell_words;
    if (UNLIKELY(block_used(writer->block) + slot_size(event) + 1 + words / SLOT_WORDS >
                 BLOCK_SLOTS))
        event = make_room_after_next(writer);
    stamp_after(writer, event, begin);
    restore_attach_begin(event, begin, span_cells(record), words);
    uint64_t begun = begin->start;
    block_publish_next(writer);
    record_close(writer, stream, record);
    /* Relaxed: stored by stream_set_feature; a watch is read under its own lock. */
    if (UNLIKELY(LOAD_RELAXED(stream->features_) & FEATURE_WATCHED) &&
        !slot_is_of_sampled_block(event))
        watches_check(
            (Slot){event->head, writer->thread | stream->isolate_, event->start, event->value},
            slot_cells(event), event->start - LESSER(begun, event->start));
}

static NEVER_INLINE bool end_came_early(Bucket *bucket, const Slot *begin) {
    mutex_acquire(&bucket->mutex);
    bool came =
        bucket->early_end_hash == async_identity(begin) && bucket->early_end_time >= begin->start;
    if (came)
        bucket->early_end_hash = 0;
    mutex_release(&bucket->mutex);
    return came;
}

static void publish_begin(Writer *writer, TimelineStream *stream) {
    Slot *event = block_next(writer->block);
    Bucket *bucket = bucket_of(stream->isolate_, event->value);
    Span *record = UNLIKELY(is_timed(event)) && end_came_early(bucket, event)
                       ? NULL
                       : record_open(writer, stream, event, event->value);
    block_publish_next(writer);
    if (LIKELY(record)) {
        mutex_acquire(&bucket->mutex);
        bucket_push(bucket, record);
        mutex_release(&bucket->mutex);
    }
}

static void publish_end(Writer *writer, TimelineStream *stream) {
    const Slot *event = block_next(writer->block);
    Bucket *bucket = bucket_of(stream->isolate_, event->value);
    mutex_acquire(&bucket->mutex);
    Span **link = bucket_find(bucket, event, event->value), *record = *link;
    if (LIKELY(record)) {
        *link = record->inner;
    } else {
        bucket->early_end_hash = async_identity(event);
        bucket->early_end_time = event->start;
    }
    mutex_release(&bucket->mutex);
    if (LIKELY(record))
        publish_closing(writer, stream, record);
    else
        block_publish_next(writer);
}

/* Frames are of one set if their names are equal, though their labels may differ. */
static uint64_t frame_set_of(const Slot *mark) {
    const Label *label = label_find(slot_label(mark));
    const Word *cell = label ? NULL : slot_find_cell(mark, CELL_NAME);
    return hash_text(label  ? (TimelineText){label->text, label->name_length, false}
                     : cell ? (TimelineText){(const char *)(cell + 1), cell_length(*cell), false}
                            : (TimelineText){"", 0, false});
}

static uint64_t frame_set_for(Writer *writer, const Slot *mark) {
    if (slot_label(mark) == 0 || slot_label(mark) != writer->frame_label) {
        writer->frame_label = label_find(slot_label(mark)) ? slot_label(mark) : 0;
        writer->frame_set = frame_set_of(mark);
    }
    return writer->frame_set;
}

static NEVER_INLINE void publish_frame(Writer *writer, TimelineStream *stream) {
    Slot *mark = block_next(writer->block);
    uint64_t set = frame_set_for(writer, mark);
    Bucket *bucket = bucket_of(stream->isolate_, set);
    Span *record = record_prepare(writer, stream, mark);
    mutex_acquire(&bucket->mutex);
    Span **link = bucket_find(bucket, mark, set), *previous = *link;
    /* The stamp is settled under the lock, so a set's marks are in one order for everyone. */
    if (previous)
        stamp_after(writer, mark, &previous->stored.slot);
    bool is_latest = !previous || previous->stored.slot.start <= mark->start;
    if (is_latest && previous)
        *link = previous->inner;
    if (is_latest && record) {
        record_hold(record, mark, set);
        bucket_push(bucket, record);
    }
    mutex_release(&bucket->mutex);
    if (!is_latest && record)
        record_free(writer, stream, record, mark);
    if (is_latest && previous)
        publish_closing(writer, stream, previous);
    else
        block_publish_next(writer);
}

/* What was open at a shutdown stays so. Relaxed: stored by recorder_stop. */
ALWAYS_INLINE bool stream_has_ended(TimelineStream *stream) {
    return stream->isolate_ == 0 || LOAD_RELAXED(stream_owner(stream)->closed_at) != STILL_RUNNING;
}

void begins_publish(Writer *writer, TimelineStream *stream) {
    uint32_t kind = slot_kind(block_next(writer->block));
    if (UNLIKELY(stream_has_ended(stream)))
        block_publish_next(writer);
    else if (kind == TIMELINE_KIND_ASYNC_BEGIN)
        publish_begin(writer, stream);
    else if (kind == TIMELINE_KIND_ASYNC_END)
        publish_end(writer, stream);
    else
        publish_frame(writer, stream);
}

/* ---- Sampled blocks ---- */

static bool holds_block_of(const Span *record, uint32_t isolate) {
    return slot_kind(&record->stored.slot) == SLOT_KIND_SAMPLED_BLOCK &&
           slot_isolate(&record->stored.slot) == isolate;
}

bool begins_publish_block(Writer *writer, TimelineStream *stream, uint32_t sampler) {
    Slot *event = block_next(writer->block);
    Bucket *bucket = bucket_of(stream->isolate_, event->value);
    Span *record = record_open(writer, stream, event, event->value);
    if (!record)
        event->head |= slot_make_flags(SLOT_FLAG_NOT_LIVE);
    block_publish_next(writer);
    if (!record)
        return false;
    record->sampler = sampler;
    mutex_acquire(&bucket->mutex);
    bucket_push(bucket, record);
    mutex_release(&bucket->mutex);
    return true;
}

void begins_publish_block_again(Writer *writer, TimelineStream *stream) {
    if (stream_has_ended(stream))
        return;
    Slot *event = block_next(writer->block);
    uint64_t allocated_at = slot_first_start(event);
    Bucket *bucket = bucket_of(stream->isolate_, event->value);
    Span *record = record_open(writer, stream, event, event->value);
    mutex_acquire(&bucket->mutex);
    Span **link = &bucket->newest, *first;
    while ((first = *link) &&
           !(holds_block_of(first, stream->isolate_) && first->key == event->value &&
             first->stored.slot.start == allocated_at))
        link = &first->inner;
    if (first && record) {
        record->sampler = first->sampler;
        record->inner = first->inner;
        *link = record;
    }
    mutex_release(&bucket->mutex);
    if (first && record) {
        publish_closing(writer, stream, first);
        return;
    }
    event->head &= ~slot_make_flags(SLOT_FLAG_HELD);
    event->head |= slot_make_flags(SLOT_FLAG_NOT_LIVE);
    block_publish_next(writer);
    if (record)
        record_close(writer, stream, record);
}

/* The address 0 stands for any. */
static bool bucket_free_block(Bucket *bucket, Writer *writer, TimelineStream *stream,
                              uint32_t sampler, uint64_t address) {
    mutex_acquire(&bucket->mutex);
    Span **link = &bucket->newest, *record;
    while ((record = *link) &&
           !((record->key == address || address == 0) && holds_block_of(record, stream->isolate_) &&
             record->sampler == sampler))
        link = &record->inner;
    if (record)
        *link = record->inner;
    mutex_release(&bucket->mutex);
    if (!record)
        return false;
    const Slot *block = &record->stored.slot;
    const Word *cells = span_cells(record); /* one that is stated again starts with its time */
    Slot *event = writer_reserve(writer, 2);
    uint64_t head = slot_make_head(SLOT_KIND_SAMPLED_FREE, stream->index_, slot_label(block));
    event[0] = (Slot){head | slot_make_extra(1), writer->thread | stream->isolate_,
                      clock_stamp(&writer->clock), record->key};
    event[1] = (Slot){cell_make(CELL_FIRST_START, false, 0, 0),
                      cell_type(cells[0]) == CELL_FIRST_START ? cells[1] : block->start, 0, 0};
    publish_closing(writer, stream, record);
    return true;
}

bool begins_free_block(Writer *writer, TimelineStream *stream, uint32_t sampler, uint64_t address) {
    return !stream_has_ended(stream) && bucket_free_block(bucket_of(stream->isolate_, address),
                                                          writer, stream, sampler, address);
}

COLD void begins_orphan_blocks(uint32_t sampler) {
    hold_begin();
    for (Bucket *bucket = buckets; bucket != buckets + BUCKETS; bucket++) {
        mutex_acquire(&bucket->mutex);
        for (Span *record = bucket->newest; record; record = record->inner) {
            if (slot_is_of_sampled_block(&record->stored.slot) && record->sampler == sampler)
                record->sampler = 0;
        }
        mutex_release(&bucket->mutex);
    }
    hold_end();
}

COLD void begins_free_orphans(Writer *writer, TimelineStream *stream) {
    for (Bucket *bucket = buckets; bucket != buckets + BUCKETS && !stream_has_ended(stream);) {
        if (!bucket_free_block(bucket, writer, stream, 0, 0))
            bucket++;
    }
}

/* ---- Isolates that end, and forks ---- */

static COLD void bucket_free_released(Bucket *bucket) {
    Span *released = NULL;
    hold_begin();
    mutex_acquire(&bucket->mutex);
    for (Span **link = &bucket->newest, *record; (record = *link);) {
        if (isolate_find(span_isolate(record))) {
            link = &record->inner;
        } else {
            *link = record->inner;
            record->inner = released;
            released = record;
        }
    }
    mutex_release(&bucket->mutex);
    hold_end();
    for (Span *record; (record = released);) {
        released = record->inner;
        span_retire(record, record->stored.generation);
        span_clean(record, NULL);
        slab_give(&span_slab, record);
    }
}

/* A sweep looks at every record, so it waits until it would free a good part of them. */
COLD void begins_release(TimelineIsolate *isolate) {
    uint32_t held = LOAD_RELAXED(isolate->held);
    if (held == 0)
        return;
    room_give(isolate, held);
    /* While a crash file is due, a thread with no writer must not change records. */
    if (ADD_RELAXED(released_room, held) + held < BUCKETS / 8 + slab_counts(&span_slab).made / 8 ||
        crash_file_is_due())
        return;
    STORE_RELAXED(released_room, 0);
    for (Bucket *bucket = buckets; bucket != buckets + BUCKETS; bucket++)
        bucket_free_released(bucket);
}

COLD void begins_after_fork(void) {
    if (!any_was_held)
        return;
    /* Most are only read, so that their pages stay shared with the parent. */
    for (Bucket *bucket = buckets; bucket != buckets + BUCKETS; bucket++) {
        if (bucket->newest || (bucket->mutex.held | bucket->mutex.sleepers) != 0)
            *bucket = (Bucket){0};
    }
    shared_room_used = released_room = 0;
    if (this_thread.writer)
        this_thread.writer->keeps_room_of = 0;
    for (TimelineIsolate *isolate = NULL; (isolate = isolates_next_ever_made(isolate));)
        isolate->held = 0;
    for (Span *record = NULL; (record = slab_next(&span_slab, record));) {
        if (!span_is_open(record) || slot_kind(&record->stored.slot) == TIMELINE_KIND_SPAN)
            continue;
        TimelineIsolate *isolate = isolate_find(span_isolate(record));
        if (isolate &&
            room_take(isolate, room_for(&record->stored.slot, record->stored.cell_words)))
            bucket_push(bucket_of(isolate->id, record->key), record);
        else
            span_retire(record, record->stored.generation);
    }
}
