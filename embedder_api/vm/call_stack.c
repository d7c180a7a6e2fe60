#include "call_stack.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CALLS = 4
};

bool call_stack_grow(CallStack *stack) {
    size_t room = stack->room ? 2 * stack->room : FIRST_CALLS;
    OpenCall *open = realloc(stack->open, room * sizeof *open);
    if (!open)
        return false;
    memset(open + stack->room, 0, (room - stack->room) * sizeof *open);
    stack->open = open;
    stack->room = room;
    return true;
}

bool call_stack_unwind_to(CallStack *stack, const void *call) {
    size_t depth = stack->depth;
    while (depth > 0 && stack->open[depth - 1].call != call)
        depth--;
    for (size_t dead = depth; dead < stack->depth; dead++)
        timeline_end_unwound(stack->open[dead].event);
    stack->depth = depth;
    return depth > 0;
}

void call_stack_return_past_dead(CallStack *stack, const void *call) {
    if (call_stack_unwind_to(stack, call))
        timeline_end_alone(stack->open[--stack->depth].event);
}

void call_end_switched_off(TimelineEvent call) {
    TIMELINE_ARG(call, "cut", "Calls was switched off");
    timeline_end_alone(call);
}

void call_stack_switch_off(CallStack *stack) {
    while (stack->depth > 0)
        call_end_switched_off(stack->open[--stack->depth].event);
}

void call_stack_free(CallStack *stack) {
    free(stack->open);
    *stack = (CallStack){0};
}
