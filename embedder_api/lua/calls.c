#include "calls.h"

#include "binding.h"
#include "hooks.h"
#include "script.h"

/* NULL if the stack is not that deep. */
static const void *record_at(lua_State *L, int level) {
    lua_Debug call;
    return find_call(L, level, &call) ? call_record(&call) : NULL;
}

static bool is_closing_a_span(lua_State *L, lua_Debug *ar) {
    lua_getinfo(L, "f", ar);
    bool is_closing = lua_tocfunction(L, -1) == script_close_span;
    lua_pop(L, 1);
    return is_closing;
}

/* Makes the innermost call the one at `level`, and room for one more. */
static bool find_caller(Fiber *fiber, lua_Debug *ar, const void *record, int level) {
    const void *caller = record_at(fiber->state, level);
    /* A span that is closed after an error unwinds the calls inside it, and no others. */
    bool in_place =
        call_stack_is_innermost(&fiber->calls, caller) ||
        (!is_closing_a_span(fiber->state, ar) && call_stack_unwind_to(&fiber->calls, caller));
    if (in_place)
        call_stack_top(&fiber->calls)->callee = record;
    return call_stack_reserve(&fiber->calls);
}

/* Lua reuses a call's record for each of the calls that it makes. */
static inline bool is_as_before(const CallStack *calls, const void *record) {
    return calls->depth > 0 && calls->depth < calls->room &&
           call_stack_top(calls)->callee == record;
}

/* It may leave the function on the stack, which Lua restores after a hook. */
static OUT_OF_LINE void on_any_call(lua_State *L, lua_Debug *ar, Binding *binding, Fiber *fiber) {
    if (!private_fields_are_known) {
        binding_follow_switches(binding, L); /* it refuses the stream */
        return;
    }
    if (wake_take(&binding->wake))
        heap_follow_switches(binding, L);
    const void *record = call_record(ar);
    int callers_level = 1;
    if (may_be_tail_call(L, ar) && is_tail_call(L, ar)) {
        if (TAIL_CALL_HAS_OWN_LEVEL)
            record = record_at(L, callers_level++);
        call_stack_return(&fiber->calls, record);
    }
    if (!is_as_before(&fiber->calls, record) && !find_caller(fiber, ar, record, callers_level))
        return;
    OpenCall *call = call_stack_push(&fiber->calls, record);
    TimelineLabel label = labels_at_address(&binding->names.labels, called_function(L, ar));
    call->event = label ? timeline_begin(binding->streams.calls, label)
                        : names_begin_call(&binding->names, binding->streams.calls, fiber, ar);
}

/* The common call asks Lua nothing. A call is as before only once on_any_call has taken one. */
static OUT_OF_LINE void on_call(lua_State *L, lua_Debug *ar, Binding *binding, Fiber *fiber) {
    TimelineLabel label = is_as_before(&fiber->calls, call_record(ar))
                              ? labels_at_address(&binding->names.labels, called_function(L, ar))
                              : 0;
    if (!label || may_be_tail_call(L, ar) || wake_is_noted(&binding->wake)) {
        on_any_call(L, ar, binding, fiber);
        return;
    }
    OpenCall *call = call_stack_push(&fiber->calls, call_record(ar));
    call->event = timeline_begin(binding->streams.calls, label);
}

void calls_switch_off(Binding *binding, lua_State *L) {
    hooks_remove(L);
    if (!binding)
        return;
    Fiber *fiber = fibers_current(&binding->fibers, binding->isolate, L);
    if (fiber)
        call_stack_switch_off(&fiber->calls);
    binding_poll(binding, L);
}

static inline void on_event(lua_State *L, lua_Debug *ar, Binding *binding, Fiber *fiber) {
    if (ar->event == LUA_HOOKRET)
        call_stack_return(&fiber->calls, call_record(ar));
    else if (TAIL_EVENT_IS_CALL || ar->event != TAIL_EVENT)
        on_call(L, ar, binding, fiber);
}

static OUT_OF_LINE void on_any_event(lua_State *L, lua_Debug *ar) {
    Binding *binding = binding_of(L);
    if (!binding || !is_on(binding->streams.calls)) {
        calls_switch_off(binding, L);
        return;
    }
    Fiber *fiber = fibers_current(&binding->fibers, binding->isolate, L);
    if (fiber)
        on_event(L, ar, binding, fiber);
}

/* The common case saves no registers, and leaves by a tail call. */
void calls_hook(lua_State *L, lua_Debug *ar) {
    Binding *binding = binding_cache.binding;
    if (binding_is_cached(L) && binding->fibers.top == &binding->fibers.main &&
        is_on(binding->streams.calls))
        on_event(L, ar, binding, &binding->fibers.main);
    else
        on_any_event(L, ar);
}

static void step_aside(Fiber *fiber, int levels) {
    const CallStack *calls = &fiber->calls;
    for (int level = 0; level < levels && (size_t)level < calls->depth; level++) {
        const OpenCall *open = call_stack_top(calls) - level;
        if (open->call != record_at(fiber->state, level))
            return;
        timeline_end(open->event);
    }
}

void calls_step_aside(Fiber *fiber) {
    step_aside(fiber, 1);
}

void calls_step_aside_levels(Binding *binding, lua_State *L, int levels) {
    if (binding->fibers.top->state == L)
        step_aside(binding->fibers.top, levels);
}

void calls_unwind_dead(Fibers *fibers, lua_State *L) {
    if (fibers->top->state == L)
        call_stack_unwind_to(&fibers->top->calls, record_at(L, 0));
}
