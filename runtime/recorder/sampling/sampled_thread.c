#include "runtime/recorder/sampling/sampled_thread.h"

#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/queues/filling.h"
#include "runtime/recorder/writer/handover.h"

enum {
    SAMPLE_CELL_WORDS = (1 + TIMELINE_MAX_FRAMES) * CELL_WORDS,
    SAMPLE_MAX_SLOTS = 2 + SAMPLE_CELL_WORDS / SLOT_WORDS
};

_Thread_local SampledThread *sampled_thread THREAD_STATE_MODEL;

SampledThread *sampled_thread_enter(void) {
    SampledThread *thread = sampled_thread;
    if (!thread || LOAD_RELAXED(thread->is_busy))
        return NULL;
    STORE_RELAXED(thread->is_busy, true);
    FENCE_COMPILER();
    return thread;
}

void sampled_thread_leave(SampledThread *thread) {
    FENCE_COMPILER();
    STORE_RELAXED(thread->is_busy, false);
}

/* The writer may have been interrupted, even under a lock. Its stack can be read all the same: one
 * that grows is filled before it takes the old one's place, and the old one is freed after that. */
uint32_t sampled_thread_isolate(const SampledThread *thread) {
    const Writer *writer = this_thread.writer;
    if (thread->running_id != 0 || !writer)
        return thread->running_id != 0 ? thread->running_id : thread->created;
    for (size_t i = writer->depth; i-- > 0;) {
        const Span *span = writer->stack[i];
        if (span && span_is_open(span))
            return span_isolate(span);
    }
    for (size_t i = block_used(writer->block); i-- > 0;) {
        const Slot *slot = &writer->block->slots[i];
        if (slot_is_head(slot))
            return slot_stamp(slot) > thread->created_at ? slot_isolate(slot) : thread->created;
    }
    return writer->handed_stamp > thread->created_at ? writer->handed_isolate : thread->created;
}

uint32_t sampled_thread_guess_isolate(const SampledThread *thread) {
    uint32_t running = LOAD_RELAXED(thread->running_id);
    const Writer *writer = LOAD_ACQUIRE(thread->state->writer); /* pairs with writer_make_ready */
    Slot recent = {0};
    if (running == 0 && writer)
        os_copy_in_use(&recent, writer->block->slots, sizeof recent);
    if (running == 0)
        running = slot_isolate(&recent);
    return running != 0 ? running : LOAD_RELAXED(thread->created);
}

Cells backlog_reserve(SampledThread *thread) {
    Slot *backlog = LOAD_ACQUIRE(thread->backlog); /* pairs with thread_start_timer */
    if (!backlog || thread->backlog_to + SAMPLE_MAX_SLOTS > BACKLOG_SLOTS)
        return (Cells){NULL, 0, 0, true};
    Cells cells = {(Word *)(backlog + thread->backlog_to + 1), 0, SAMPLE_CELL_WORDS, false};
    cells_add_bits(&cells, CELL_TIMED, 0, 0);
    return cells;
}

void backlog_add(SampledThread *thread, uint32_t kind, uint32_t isolate, uint64_t start,
                 uint64_t value, Cells cells) {
    uint32_t stream = (uint32_t)recorder_stream_index(RECORDER_STREAM_SAMPLES);
    if (!cells.words) {
        isolate_count_drop(isolate, stream);
        return;
    }
    size_t extra = cells_pad(cells.words, cells.used);
    thread->backlog[thread->backlog_to] =
        (Slot){slot_make_head(kind, stream, 0) | slot_make_flags(TIMELINE_RECORD_TIMED) |
                   slot_make_extra(extra),
               isolate, start, value};
    thread->backlog_to += 1 + extra;
}

void backlog_record(SampledThread *thread, bool may_wait) {
    Writer *writer = thread->backlog_to != 0 ? writer_enter() : NULL;
    if (!writer)
        return;
    while (thread->backlog_from != thread->backlog_to) {
        const Slot *event = thread->backlog + thread->backlog_from;
        size_t size = slot_size(event);
        if (!may_wait && block_used(writer->block) + size > BLOCK_SLOTS &&
            !queues_fill_without_waiting(writer))
            break;
        Slot *slot = memcpy(writer_reserve(writer, size), event, size * sizeof(Slot));
        slot->owner |= writer->thread;
        clock_stamp(&writer->clock);
        cells_store_bits((Word *)(slot + 1), CELL_TIMED, 0,
                         clock_stamp_at(&writer->clock, slot->start));
        block_publish_next(writer);
        thread->backlog_from += size;
    }
    if (thread->backlog_from == thread->backlog_to)
        thread->backlog_from = thread->backlog_to = 0;
    writer_leave(writer);
}
