#include "runtime/recorder/sampling/heap_samples.h"

#include "runtime/base/hash.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/operations/begins.h"
#include "runtime/recorder/sampling/script_stack.h"
#include "runtime/recorder/writer/handover.h"
#include "runtime/trace/stacks.h"

enum {
    HEAP_MARKS = 1 << 16, /* as timeline_sampler_skips has it */
    MAX_DOUBLINGS = 40,
    MAX_SPAN_FRAMES = SPAN_INLINE_WORDS / CELL_WORDS - 1, /* what fits in a record */
    SURE_HIT_INTERVALS = 32 /* a block this long is as good as never missed, so its size is exact */
};

/* A mark counts the sampled blocks whose addresses lead to it. These stay zero. */
static uint8_t no_marks[HEAP_MARKS];

static uint32_t samplers_started, live_samples; /* relaxed: they are counts */

/* NULL until the stream is declared. */
static TimelineStream *heap_stream_of(TimelineIsolate *isolate) {
    size_t index = recorder_stream_index(RECORDER_STREAM_HEAP_SAMPLES);
    return isolate && index != NO_STREAM ? &isolate->streams[index] : NULL;
}

/* ---- The intervals ---- */

static uint32_t next_random(Writer *writer) {
    uint64_t *state = &writer->heap_samples.random;
    if (*state == 0)
        *state = hash_mix(clock_stamp(&writer->clock), writer->thread);
    *state += HASH_SPREAD;
    return (uint32_t)hash_mix(*state, 0);
}

/* An exponential variate with mean 1, by von Neumann's method, which needs no libm. A fraction is
 * accepted if the falling run that it starts has an odd length, and each refusal adds one. */
static double next_exponential(Writer *writer) {
    for (uint32_t refusals = 0;; refusals++) {
        uint32_t fraction = next_random(writer);
        bool is_odd = true;
        for (uint32_t least = fraction, next; (next = next_random(writer)) < least; least = next)
            is_odd = !is_odd;
        if (is_odd)
            return refusals + fraction * 0x1p-32;
    }
}

static uint32_t doublings_past(uint32_t count, uint32_t first, uint32_t step) {
    return count < first ? 0 : 1 + (count - first) / step;
}

static void draw_countdown(TimelineSampler *countdown, const HeapSampler *sampler, Writer *writer) {
    uint32_t doublings =
        LOAD_RELAXED(sampler->samples) / HEAP_SAMPLES_PER_DOUBLING +
        doublings_past(LOAD_RELAXED(live_samples), HEAP_LIVE_UNTHINNED, HEAP_LIVE_PER_DOUBLING) +
        doublings_past(writer->heap_samples.waiting_count, HEAP_WAITING_UNTHINNED,
                       HEAP_WAITING_PER_DOUBLING);
    countdown->interval_ = (uint64_t)HEAP_FIRST_INTERVAL << LESSER(doublings, MAX_DOUBLINGS);
    countdown->countdown_ = (uint64_t)(next_exponential(writer) * (double)countdown->interval_);
}

static void count_sample(HeapSampler *sampler) {
    uint32_t samples = LOAD_RELAXED(sampler->samples);
    /* Threads that race here only settle later. */
    if (HEAP_FIRST_INTERVAL << samples / HEAP_SAMPLES_PER_DOUBLING < HEAP_SETTLED_INTERVAL)
        STORE_RELAXED(sampler->samples, samples + 1);
}

/* ---- Marks ---- */

static uint8_t *marks_of(const HeapSampler *sampler) {
    return LOAD_ACQUIRE(sampler->taken.marks_); /* pairs with make_marks */
}

static uint8_t *mark_of(const HeapSampler *sampler, const void *address) {
    return &marks_of(sampler)[(uintptr_t)address >> 4 & (HEAP_MARKS - 1)];
}

static bool make_marks(HeapSampler *sampler) {
    if (marks_of(sampler) != no_marks)
        return true;
    uint8_t *marks = region_take(HEAP_MARKS);
    uint8_t *none = no_marks;
    /* Pairs with marks_of. */
    if (marks && !SWAP_IF_ACQ_REL(sampler->taken.marks_, none, marks))
        region_give(marks);
    return marks != NULL;
}

/* A mark that is full stays so, since it has lost count. */
static void count_live(HeapSampler *sampler, const void *address, int change) {
    uint8_t *mark = mark_of(sampler, address);
    uint8_t count = LOAD_RELAXED(*mark);
    while (count != UINT8_MAX && !SWAP_IF_ACQ_REL(*mark, count, (uint8_t)(count + change)))
        continue;
    ADD_RELAXED(sampler->live, (uint32_t)change);
    ADD_RELAXED(live_samples, (uint32_t)change);
}

/* ---- Recording ---- */

/* The spans themselves will not outlast a wrap, and for a VM that gives no stack they are all that
 * can name a leak. */
static void add_span_frames(Cells *cells, const Writer *writer, uint32_t isolate) {
    for (size_t depth = writer->depth, added = 0; depth-- != 0;) {
        Slot span = span_slot(writer->stack[depth]);
        if (span.owner != (writer->thread | isolate) || !span_is_open(writer->stack[depth]))
            continue;
        if (added++ == MAX_SPAN_FRAMES) {
            cells_cut_stack(cells);
            return;
        }
        cells_add_bits(cells, CELL_SPAN_FRAME, slot_label(&span), 0);
    }
}

/* Writes the block's event where the next one goes, unpublished. A block that has a time is stated
 * again. Returns the stamp. */
static uint64_t stage_block(Writer *writer, const TimelineStream *stream, const SampledBlock *block,
                            const TimelineScriptFrame *frames, size_t count) {
    size_t words = (2 + MAX_SPAN_FRAMES + LESSER(count, TIMELINE_MAX_FRAMES)) * CELL_WORDS;
    Slot *event = writer_reserve(writer, 1 + (words + CELL_WORDS) / SLOT_WORDS);
    Cells cells = {(Word *)(event + 1), 0, words, false};
    if (block->time != 0)
        cells_add_bits(&cells, CELL_FIRST_START, 0, block->time);
    cells_add_bits(&cells, CELL_BYTES, 0, block->bytes);
    if (block->time != 0)
        cells_add_script_stack(&cells, frames, count);
    else
        add_span_frames(&cells, writer, block->isolate);
    *event = (Slot){slot_make_head(SLOT_KIND_SAMPLED_BLOCK, stream->index_, block->pool) |
                        slot_make_extra(cells_pad(cells.words, cells.used)),
                    writer->thread | stream->isolate_, clock_stamp(&writer->clock), block->address};
    return event->start;
}

/* Counts a block down. Returns the bytes that it stands for, or 0 if it is not hit. */
static uint64_t weigh_block(TimelineSampler *countdown, const HeapSampler *sampler, Writer *writer,
                            size_t size) {
    if (countdown->interval_ == 0)
        draw_countdown(countdown, sampler, writer);
    if (timeline_sampler_skips(countdown, NULL, size))
        return 0;
    bool is_exact = size / SURE_HIT_INTERVALS >= countdown->interval_;
    uint64_t bytes = is_exact ? size : size - countdown->countdown_ + countdown->interval_;
    draw_countdown(countdown, sampler, writer);
    return bytes;
}

/* Returns whether the block is sampled. It then waits for its stack. */
static bool sample_block(TimelineSampler *countdown, HeapSampler *sampler, Writer *writer,
                         const void *address, size_t size) {
    TimelineStream *stream = heap_stream_of(sampler->isolate);
    uint64_t bytes = weigh_block(countdown, sampler, writer, size);
    if (bytes == 0 || !stream_is_on(stream))
        return false;
    if (!make_marks(sampler)) {
        isolate_count_drop(stream->isolate_, stream->index_);
        return false;
    }
    SampledBlock block = {stream->isolate_, sampler->label, (uintptr_t)address, 0, bytes};
    block.time = stage_block(writer, stream, &block, NULL, 0);
    if (begins_publish_block(writer, stream, sampler->number))
        count_live(sampler, address, 1);
    count_sample(sampler);
    ThreadHeapSamples *thread = &writer->heap_samples;
    /* A VM that lets so many wait will not answer, and must not thin the samples for ever. */
    thread->waiting_count %= HEAP_MAX_WAITING;
    thread->waiting[thread->waiting_count++] = block;
    return true;
}

static Writer *enter_or_count_drop(const HeapSampler *sampler) {
    Writer *writer = writer_enter();
    const TimelineStream *stream = writer ? NULL : heap_stream_of(sampler->isolate);
    if (stream_is_on(stream))
        isolate_count_drop(stream->isolate_, stream->index_);
    return writer;
}

void heap_sampler_allocate(HeapSampler *sampler, const void *address, size_t size) {
    Writer *writer =
        stream_is_on(heap_stream_of(sampler->isolate)) ? enter_or_count_drop(sampler) : NULL;
    if (!writer)
        return;
    ThreadHeapSamples *thread = &writer->heap_samples;
    if (sample_block(&thread->countdown, sampler, writer, address, size) && !script_stack_ask())
        thread->waiting_count--;
    writer_leave(writer);
}

void heap_sampler_free(HeapSampler *sampler, const void *address) {
    /* Relaxed: the host orders a block's allocation, and so its mark, before its free. */
    Writer *writer =
        LOAD_RELAXED(*mark_of(sampler, address)) != 0 ? enter_or_count_drop(sampler) : NULL;
    if (!writer)
        return;
    if (begins_free_block(writer, heap_stream_of(sampler->isolate), sampler->number,
                          (uintptr_t)address))
        count_live(sampler, address, -1);
    writer_leave(writer);
}

bool timeline_sampler_report(TimelineSampler *taken, const void *old, const void *block,
                             size_t size) {
    HeapSampler *sampler = (HeapSampler *)taken;
    if (sampler && old)
        heap_sampler_free(sampler, old);
    Writer *writer = sampler && block ? enter_or_count_drop(sampler) : NULL;
    if (!writer)
        return false;
    bool is_sampled = sample_block(taken, sampler, writer, block, size);
    writer_leave(writer);
    return is_sampled;
}

void heap_samples_give_stack(uint32_t isolate, const TimelineScriptFrame *frames, size_t count) {
    Writer *writer = writer_enter_if_any();
    if (!writer)
        return;
    ThreadHeapSamples *thread = &writer->heap_samples;
    if (isolate == 0 && thread->waiting_count != 0)
        isolate = thread->waiting[thread->waiting_count - 1].isolate;
    TimelineStream *stream = count != 0 ? heap_stream_of(isolate_find(isolate)) : NULL;
    for (uint32_t i = 0; stream && i < thread->waiting_count; i++) {
        if (thread->waiting[i].isolate != isolate)
            continue;
        stage_block(writer, stream, &thread->waiting[i], frames, count);
        begins_publish_block_again(writer, stream);
    }
    thread->waiting_count = 0;
    writer_leave(writer);
}

/* ---- A sampler's life ---- */

void heap_sampler_start(HeapSampler *sampler, TimelineIsolate *isolate, TimelineLabel pool) {
    *sampler = (HeapSampler){.taken.marks_ = no_marks, .isolate = isolate, .label = pool};
    while (sampler->number == 0)
        sampler->number = ADD_RELAXED(samplers_started, 1) + 1;
    /* Pairs with heap_sampler_stop. */
    Writer *writer = EXCHANGE_ACQ_REL(isolate->has_orphaned_blocks, false) ? writer_enter() : NULL;
    if (writer) {
        begins_free_orphans(writer, heap_stream_of(isolate));
        writer_leave(writer);
    }
}

void heap_sampler_stop(HeapSampler *sampler) {
    if (sampler->live != 0) {
        SUBTRACT_RELAXED(live_samples, sampler->live);
        begins_orphan_blocks(sampler->number);
        /* Pairs with heap_sampler_start. */
        STORE_RELEASE(sampler->isolate->has_orphaned_blocks, true);
    }
    if (sampler->isolate && marks_of(sampler) != no_marks)
        region_give(marks_of(sampler));
}
