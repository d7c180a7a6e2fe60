/* The calls that one thread or fiber has open, each with its span. A VM may report no return for
 * the calls that an error unwinds, and reports returns of calls that began before its hook was set.
 * So each event is matched by the VM's own record of the call. */
#ifndef TIMELINE_VM_CALL_STACK_H
#define TIMELINE_VM_CALL_STACK_H

#include <timeline.h>

typedef struct OpenCall {
    /* The VM's records of the call, and of the last one that it made: compared, never followed. */
    const void *call, *callee;
    TimelineEvent event;
} OpenCall;

/* Zeroed, it is empty. */
typedef struct CallStack {
    OpenCall *open;
    size_t depth, room;
} CallStack;

/* The stack must not be empty. */
static inline OpenCall *call_stack_top(const CallStack *stack) {
    return &stack->open[stack->depth - 1];
}

static inline bool call_stack_is_innermost(const CallStack *stack, const void *call) {
    return stack->depth > 0 && call_stack_top(stack)->call == call;
}

bool call_stack_grow(CallStack *stack);

/* Makes room for one more call. False if memory is short. */
static inline bool call_stack_reserve(CallStack *stack) {
    return stack->depth < stack->room || call_stack_grow(stack);
}

/* There must be room. The caller begins the span, and stores it in the result. */
static inline OpenCall *call_stack_push(CallStack *stack, const void *call) {
    OpenCall *open = &stack->open[stack->depth++];
    if (open->call != call)
        *open = (OpenCall){.call = call};
    return open;
}

/* Closes as unwound the calls inside `call`: all of them if it is not open. Returns whether it is.
 */
bool call_stack_unwind_to(CallStack *stack, const void *call);

void call_stack_return_past_dead(CallStack *stack, const void *call);

/* Ends the call's span. A span that the script began in it and left open goes on. */
static inline void call_stack_return(CallStack *stack, const void *call) {
    if (call_stack_is_innermost(stack, call))
        timeline_end_alone(stack->open[--stack->depth].event);
    else
        call_stack_return_past_dead(stack, call);
}

/* These end one call and every call, for when the hook is removed and no return will be seen. */
void call_end_switched_off(TimelineEvent call);
void call_stack_switch_off(CallStack *stack);

/* Forgets the calls without ending their spans, and leaves the stack empty. */
void call_stack_free(CallStack *stack);

#endif
