/* A request for the script's stack, for samples. It is made in a signal handler or an allocator,
 * where no VM's stack can be read, and answered at the VM's next safe point. */
#ifndef TIMELINE_VM_STACK_REQUEST_H
#define TIMELINE_VM_STACK_REQUEST_H

#include <timeline.h>

/* One for each thread that runs the VM. */
typedef struct StackRequest {
    bool is_pending;       /* relaxed: it pairs with a signal handler on the same thread */
    TimelineRunning outer; /* what the thread ran before */
} StackRequest;

/* A stack that is being collected, innermost frame first. Only `count` needs to be zeroed. */
typedef struct ScriptFrames {
    size_t count;
    TimelineScriptFrame frames[TIMELINE_MAX_FRAMES + 1]; /* one more shows that it was cut */
} ScriptFrames;

/* Call it from `ask_for_stack`, once the VM is sure to reach a safe point. */
static inline void request_note(StackRequest *request) {
    __atomic_store_n(&request->is_pending, true, __ATOMIC_RELAXED);
}

static inline bool request_is_pending(const StackRequest *request) {
    return __atomic_load_n(&request->is_pending, __ATOMIC_RELAXED);
}

/* Begins the answer, which timeline_give_stack then takes. */
static inline void request_answer(StackRequest *request, ScriptFrames *stack) {
    __atomic_store_n(&request->is_pending, false, __ATOMIC_RELAXED);
    stack->count = 0;
}

static inline bool frames_have_room(const ScriptFrames *stack) {
    return stack->count <= TIMELINE_MAX_FRAMES;
}

/* A line that is not positive is unknown. */
static inline void frames_add(ScriptFrames *stack, TimelineLabel function, int line) {
    stack->frames[stack->count++] = (TimelineScriptFrame){function, line > 0 ? (uint32_t)line : 0};
}

/* This thread runs the VM, and takes its requests, until request_leave_thread. */
static inline void request_enter_thread(StackRequest *request, TimelineRunning running) {
    request->outer = timeline_set_running(running);
}

static inline void request_leave_thread(const StackRequest *request) {
    timeline_set_running(request->outer);
}

/* As the VM is closed: leaves this thread, if it still runs the VM that gave `context`. */
static inline void request_stop(const StackRequest *request, const void *context) {
    TimelineRunning running = timeline_set_running((TimelineRunning){0});
    timeline_set_running(running.context == context ? request->outer : running);
}

#endif
