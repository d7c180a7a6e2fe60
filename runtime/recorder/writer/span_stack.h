/* A writer's stack of span records, which only its thread changes.
 *
 * A snapshot reads it from the top down while it changes. Records only ever move down, keeping
 * their order, and are stored in the new place first: so it misses none that stays open. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_SPAN_STACK_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_SPAN_STACK_H

#include "runtime/recorder/writer/writer.h"

#define NOT_ON_STACK SIZE_MAX

/* Release: pairs with the loads in open_copy_stack. */
ALWAYS_INLINE void stack_set_depth(Writer *writer, size_t depth) {
    STORE_RELEASE(writer->depth, depth);
}

/* Puts a free record at stack[depth]. False if the stack is at its limit, or out of memory. */
bool stack_restock(Writer *writer);

/* Pushes a span that was suspended. False likewise. */
bool stack_push(Writer *writer, Span *span);

/* Takes out of stack[from...] the spans that have ended. Those that were suspended leave it. */
void stack_compact(Writer *writer, size_t from);

size_t stack_find(const Writer *writer, const Span *span);

/* The isolate's innermost open span in stack[0, below), or NULL. */
ALWAYS_INLINE Span *stack_innermost(const Writer *writer, size_t below, uint32_t isolate) {
    while (below-- > 0) {
        Span *span = writer->stack[below];
        if (span && span_isolate(span) == isolate && span_is_open(span))
            return span;
    }
    return NULL;
}

/* Takes a suspended span out, leaving a hole for stack_compact. */
void stack_remove(Writer *writer, size_t index);

/* Says that a span was ended from another thread, which left it on its own thread's stack. */
void stacks_note_moved_end(void);

void stack_free(Writer *writer);

#endif
