/* The second VM of docs/guide.md: fibers that switch inside the interpreter's loop.
 *
 *     cc fibers.c $(pkg-config --cflags --libs timeline) -o fibers
 *     TIMELINE_STREAMS=all TIMELINE_DIR=traces ./fibers '[main c1 c1 ]' '[next ^ t2 ]' '[other ]
 * t1'
 *
 * Each argument is the program of a fiber, and the first one starts. cN calls fiber N, tN transfers
 * to it, and ^ yields to the caller. [NAME begins a span, and ] ends it. */
#include <timeline.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FIBERS = 10,
    MAX_SPANS = 8
};

typedef struct Fiber {
    char *rest; /* of its program */
    struct Fiber *caller;
    TimelineFiber timeline;
    TimelineEvent spans[MAX_SPANS];
    size_t span_count;
} Fiber;

typedef struct Vm {
    Fiber fibers[MAX_FIBERS];
    int fiber_count;
    Fiber *running; /* NULL when the program is over */
    TimelineFiber host;
    TimelineStream *script;
} Vm;

static void begin_span(Vm *vm, Fiber *fiber, const char *name) {
    fiber->spans[fiber->span_count++] = timeline_begin_named(vm->script, name);
}

static void end_span(Fiber *fiber) {
    timeline_end(fiber->spans[--fiber->span_count]);
}

static void switch_to(Vm *vm, Fiber *to, TimelineSwitch how) {
    timeline_switch_fiber(&vm->running->timeline, to ? &to->timeline : &vm->host, how);
    vm->running = to;
}

static void call(Vm *vm, Fiber *callee) {
    callee->caller = vm->running;
    switch_to(vm, callee, TIMELINE_SWITCH_CALL);
}

static void yield(Vm *vm) {
    Fiber *caller = vm->running->caller;
    vm->running->caller = NULL;
    switch_to(vm, caller, TIMELINE_SWITCH_TRANSFER);
}

/* NULL unless the word ends in the number of a fiber. */
static Fiber *fiber_named(Vm *vm, const char *word) {
    int number = word[1] - '0';
    return number >= 0 && number < vm->fiber_count ? &vm->fibers[number] : NULL;
}

/* Returns false for a word that cannot be run. */
static bool step(Vm *vm) {
    Fiber *fiber = vm->running;
    const char *word = strtok_r(fiber->rest, " ", &fiber->rest);
    Fiber *other = word ? fiber_named(vm, word) : NULL;
    if (!word || *word == '^')
        yield(vm);
    else if (*word == 'c' && other && other != fiber && !other->caller)
        call(vm, other);
    else if (*word == 't' && other)
        switch_to(vm, other, TIMELINE_SWITCH_TRANSFER);
    else if (*word == '[' && fiber->span_count < MAX_SPANS)
        begin_span(vm, fiber, word + 1);
    else if (*word == ']' && fiber->span_count > 0)
        end_span(fiber);
    else
        return false;
    return true;
}

static bool interpret(Vm *vm, Fiber *first) {
    timeline_switch_fiber(&vm->host, &first->timeline, TIMELINE_SWITCH_ENTER);
    for (vm->running = first; vm->running;) {
        if (!step(vm)) {
            switch_to(vm, NULL, TIMELINE_SWITCH_FAIL);
            return false;
        }
    }
    return true;
}

static int fail(const char *why) {
    (void)fprintf(stderr, "fibers: %s\n", why);
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    static Vm vm;
    if (argc < 2 || argc - 1 > MAX_FIBERS)
        return fail("give from one to ten programs, such as '[main c1 ]' '^'");
    if (timeline_declare_stream("Script", NULL) != TIMELINE_OK ||
        timeline_configure_from_environment(NULL) != TIMELINE_OK)
        return fail(timeline_last_error());
    TimelineIsolate *isolate = timeline_isolate_create("fibers", NULL);
    vm.script = timeline_stream(isolate, "Script");
    for (int i = 1; i < argc; i++)
        vm.fibers[vm.fiber_count++].rest = argv[i];

    bool finished = interpret(&vm, &vm.fibers[0]);
    for (int i = 0; i < vm.fiber_count; i++)
        timeline_abandon_fiber(&vm.fibers[i].timeline);
    timeline_isolate_release(isolate);
    return finished ? EXIT_SUCCESS : fail("a word cannot be run");
}
