#include "runtime/recorder/writer/span_stack.h"

enum {
    STACK_GROWTH = 8,
    RESTOCK_RECORDS = 8,
    MAX_SPARE_RECORDS = 64 /* past this, a thread that only resumes gives records back */
};

static uint32_t moved_ends; /* relaxed: a hint that a stack may hold ended spans */

void stacks_note_moved_end(void) {
    ADD_RELAXED(moved_ends, 1);
}

static void stack_store(Writer *writer, size_t index, Span *span) {
    STORE_RELEASE(writer->stack[index], span); /* pairs with the loads in open_copy_stack */
}

static void stack_replace(Writer *writer, Span **stack, size_t room) {
    Span **old = writer->stack;
    size_t old_room = writer->stack_room;
    lock_acquire(&writer->lock);
    writer->stack = stack;
    writer->stack_room = room;
    lock_release(&writer->lock);
    if (old != writer->inline_stack)
        os_pages_unmap((void *)old, old_room * sizeof(Span *));
}

static bool stack_make_room(Writer *writer) {
    if (writer->stocked < writer->stack_room)
        return true;
    size_t room = LESSER(writer->stack_room * STACK_GROWTH, TIMELINE_MAX_DEPTH);
    Span **stack = room > writer->stack_room ? (Span **)os_pages_map(room * sizeof(Span *)) : NULL;
    if (!stack)
        return false;
    memcpy((void *)stack, (void *)writer->stack, writer->stocked * sizeof(Span *));
    stack_replace(writer, stack, room);
    return true;
}

static void stack_reap(Writer *writer) {
    uint32_t ends = LOAD_RELAXED(moved_ends);
    if (ends != writer->moved_ends_seen) {
        writer->moved_ends_seen = ends;
        stack_compact(writer, 0);
    }
}

bool stack_restock(Writer *writer) {
    if (writer->depth == writer->stocked)
        stack_reap(writer);
    if (writer->depth < writer->stocked)
        return true;
    /* In proportion to the depth, which pays for the reaping. */
    size_t wanted = writer->stocked + RESTOCK_RECORDS + LESSER(writer->depth / 8, 1024);
    while (writer->stocked < wanted && stack_make_room(writer)) {
        Span *span = slab_take(&span_slab);
        if (!span)
            break;
        stack_store(writer, writer->stocked++, span);
    }
    return writer->depth < writer->stocked;
}

bool stack_push(Writer *writer, Span *span) {
    if (writer->stocked == writer->stack_room)
        stack_reap(writer);
    size_t depth = writer->depth;
    size_t spare = writer->stocked - depth;
    if (spare >= MAX_SPARE_RECORDS || !stack_make_room(writer)) {
        if (spare == 0)
            return false;
        slab_give(&span_slab, writer->stack[--writer->stocked]);
    }
    stack_store(writer, writer->stocked++, writer->stack[depth]);
    stack_store(writer, depth, span);
    stack_set_depth(writer, depth + 1);
    return true;
}

void stack_remove(Writer *writer, size_t index) {
    stack_store(writer, index, NULL);
}

void stack_compact(Writer *writer, size_t from) {
    if (writer->lowest_watched != NOT_ON_STACK)
        writer->lowest_watched = LESSER(writer->lowest_watched, from);
    size_t depth = from;
    for (size_t i = from; i < writer->depth; i++) {
        Span *span = writer->stack[i];
        if (span && span_is_open(span)) {
            Span *displaced = writer->stack[depth];
            stack_store(writer, depth++, span);
            stack_store(writer, i, displaced);
        }
    }
    size_t old_depth = writer->depth;
    stack_set_depth(writer, depth);
    for (size_t i = old_depth; i-- > depth;) {
        if (!writer->stack[i])
            stack_store(writer, i, writer->stack[--writer->stocked]);
    }
}

size_t stack_find(const Writer *writer, const Span *span) {
    Slot slot = span_slot(span);
    if (slot_thread(&slot) != writer_thread(writer))
        return NOT_ON_STACK;
    for (size_t i = writer->depth; i-- > 0;) {
        if (writer->stack[i] == span)
            return i;
    }
    return NOT_ON_STACK;
}

void stack_free(Writer *writer) {
    while (writer->stocked != 0)
        slab_give(&span_slab, writer->stack[--writer->stocked]);
    stack_replace(writer, writer->inline_stack, WRITER_INLINE_STACK);
}
