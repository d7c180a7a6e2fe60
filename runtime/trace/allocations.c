#include "runtime/trace/allocations.h"

#include "runtime/base/hash.h"
#include "runtime/base/numbering.h"
#include "runtime/base/text.h"
#include "runtime/trace/decode.h"

/* What the events of one block say together. */
typedef struct TracedBlock {
    uint64_t owner, time, bytes;
    size_t first_frame;
    uint16_t frame_count, stream;
    bool has_spans, stack_is_cut, may_be_live, is_freed;
} TracedBlock;

typedef struct TracedBlocks {
    const TimelineTrace *trace;
    bool only_live;
    uint64_t until;
    Numbering keys, sampled_isolates;
    ARRAY_OF(TracedBlock) all;
    ARRAY_OF(StackFrame) frames;
} TracedBlocks;

/* It is zeroed if it is new. NULL if out of memory. */
static TracedBlock *traced_block(TracedBlocks *blocks, uint64_t key, const Slot *event) {
    uint32_t number = numbering_add(&blocks->keys, key, slot_isolate(event));
    return number != NO_NUMBER && ARRAY_REACH(blocks->all, number) ? &blocks->all.items[number]
                                                                   : NULL;
}

static bool note_sampled_event(TracedBlocks *blocks, const Slot *event) {
    uint64_t time = slot_first_start(event);
    TracedBlock *block = traced_block(blocks, hash_mix(event->value * HASH_SPREAD, time), event);
    if (!block || numbering_add(&blocks->sampled_isolates, 0, slot_isolate(event)) == NO_NUMBER)
        return false;
    const Word *bytes = slot_find_cell(event, CELL_BYTES);
    if (slot_kind(event) == SLOT_KIND_SAMPLED_FREE || !bytes) {
        block->is_freed |= event->start <= blocks->until;
        return true;
    }
    block->owner = event->owner;
    block->stream = (uint16_t)slot_stream(event);
    block->time = time;
    block->bytes = bytes[1];
    block->may_be_live |= !(slot_flags(event) & SLOT_FLAG_NOT_LIVE);
    Stack stack = slot_stack(event, CELL_SCRIPT_FRAME);
    bool has_spans = stack.count == 0 && blocks->only_live;
    if (has_spans)
        stack = slot_stack(event, CELL_SPAN_FRAME);
    if (stack.count == 0 || (block->frame_count != 0 && !block->has_spans))
        return true;
    block->has_spans = has_spans;
    if (!ARRAY_RESERVE(blocks->frames, stack.count))
        return false;
    block->first_frame = blocks->frames.count;
    block->frame_count = (uint16_t)stack.count;
    block->stack_is_cut = stack.cut;
    for (size_t i = 0; i < stack.count; i++)
        blocks->frames.items[blocks->frames.count++] = stack.frames[i];
    return true;
}

static bool visit_traced_block(const TracedBlocks *blocks, const TracedBlock *block, SampleFn visit,
                               void *context) {
    Sample sample = {.isolate = (uint32_t)block->owner,
                     .thread = (uint32_t)(block->owner >> 32),
                     .stream = block->stream,
                     .time = block->time,
                     .cpu_ns = block->bytes,
                     .script_is_spans = block->has_spans};
    if (block->frame_count != 0)
        sample.script = (Stack){blocks->frames.items + block->first_frame, block->frame_count,
                                block->stack_is_cut};
    return visit(&sample, context);
}

/* Reads a pool's own event, whose arguments are the address and the size. */
static bool read_pool_event(const TracedBlocks *blocks, const Slot *event, uint64_t *address,
                            TracedBlock *block) {
    bool is_free = slot_kind(event) == TIMELINE_KIND_FREE;
    DecodedEvent decoded;
    if ((!is_free && slot_kind(event) != TIMELINE_KIND_ALLOCATE) || event->start > blocks->until ||
        numbering_find(&blocks->sampled_isolates, 0, slot_isolate(event)) != NO_NUMBER ||
        !decode_event(blocks->trace, event, &decoded) || decoded.record.arg_count < 2 ||
        value_is_text(decoded.args[1].value))
        return false;
    TimelineValue given = decoded.args[0].value;
    *address = value_is_text(given) ? hash_text((TimelineText){given.as.text, given.length, false})
                                    : given.as.bits;
    /* Pools may share an address, as an arena does with the first block in it. */
    TimelineText pool = decoded.record.name;
    static const char suffix[] = POOL_INEXACT_SUFFIX;
    uint32_t plain = pool.length - (uint32_t)LESSER(pool.length, sizeof suffix - 1);
    if (text_is((TimelineText){pool.bytes + plain, pool.length - plain, false}, suffix))
        pool.length = plain;
    *address = hash_mix(hash_text(pool), *address);
    *block = (TracedBlock){.owner = event->owner,
                           .time = event->start,
                           .bytes = decoded.args[1].value.as.bits,
                           .stream = (uint16_t)slot_stream(event),
                           .may_be_live = true,
                           .is_freed = is_free};
    return true;
}

bool trace_each_allocation(const TimelineTrace *trace, bool only_live, uint64_t until,
                           SampleFn visit, void *context) {
    bool has_window = trace->window.rule != TIMELINE_WINDOW_NONE;
    uint64_t from = has_window && !only_live ? trace->window.from : 0;
    TracedBlocks blocks = {.trace = trace,
                           .only_live = only_live,
                           .until = has_window ? LESSER(trace->window.to, until) : until};
    bool going = true, has_pool_events = false;
    SlotCursor cursor = {.trace = trace};
    for (const Slot *event; going && (event = slot_cursor_next_paced(&cursor));) {
        has_pool_events |= slot_kind(event) == TIMELINE_KIND_ALLOCATE;
        going = !slot_is_of_sampled_block(event) || note_sampled_event(&blocks, event);
    }
    cursor = (SlotCursor){.trace = trace};
    for (const Slot *event;
         going && has_pool_events && (event = slot_cursor_next_paced(&cursor));) {
        uint64_t address;
        TracedBlock block;
        if (!read_pool_event(&blocks, event, &address, &block))
            continue;
        /* Threads' events are not in order, so an address keeps its latest. */
        TracedBlock *latest = only_live ? traced_block(&blocks, address, event) : NULL;
        if (latest && latest->time <= block.time)
            *latest = block;
        going = only_live ? latest != NULL
                          : block.is_freed || block.time < from ||
                                visit_traced_block(&blocks, &block, visit, context);
    }
    for (size_t i = 0; going && i < blocks.all.count; i++) {
        const TracedBlock *block = &blocks.all.items[i];
        if (block->bytes != 0 && block->time >= from && block->time <= blocks.until &&
            (!only_live || (block->may_be_live && !block->is_freed)))
            going = visit_traced_block(&blocks, block, visit, context);
    }
    heap_free(blocks.keys.keys);
    heap_free(blocks.sampled_isolates.keys);
    heap_free(blocks.all.items);
    heap_free(blocks.frames.items);
    return going;
}
