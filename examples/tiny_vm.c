/* The VM of docs/guide.md: a stack calculator with a compiler, a collector, errors, coroutines and
 * threads, and a timeline for each.
 *
 *     cc tiny_vm.c $(pkg-config --cflags --libs timeline-service) -o tiny_vm
 *     TIMELINE_STREAMS=all TIMELINE_DIR=traces ./tiny_vm '6 7 * .' '1 0 / .' '20 ~ 1 + ~ 2 * .'
 *
 * Each argument is a program, which runs as a coroutine. A number pushes itself; + * / do
 * arithmetic; . prints; ~ yields. */
#include <timeline.h>
#include <timeline_service.h>

#include <ctype.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CODE = 256,
    MAX_TASKS = 8,
    MAX_STACK = 8,
    HEAP_CELLS = MAX_TASKS * MAX_STACK + 1
};

typedef struct Cell {
    double number;
    bool used, marked;
} Cell;

typedef struct Instruction {
    char operation; /* 'n' pushes `number`; 0 ends the program */
    double number;
} Instruction;

typedef struct Task {
    const char *source;
    Instruction code[MAX_CODE];
    size_t next;
    Cell *stack[MAX_STACK];
    size_t depth;
    bool started, finished;
    TimelineLabel label;
    TimelineEvent span;
    TimelineSuspension suspension;
} Task;

typedef struct Vm {
    TimelineIsolate *isolate;
    TimelineStream *gc, *compiler, *interpreter;
    TimelinePool *cells;
    volatile sig_atomic_t stack_is_wanted;
    Cell heap[HEAP_CELLS];
    Task tasks[MAX_TASKS];
    size_t task_count;
    jmp_buf on_error;
    const char *error;
} Vm;

static bool vm_start(Vm *vm, const char *name) {
    vm->isolate = timeline_isolate_create(name, NULL);
    vm->gc = timeline_builtin_stream(vm->isolate, TIMELINE_STREAM_GC);
    vm->compiler = timeline_builtin_stream(vm->isolate, TIMELINE_STREAM_COMPILER);
    vm->interpreter = timeline_stream(vm->isolate, "Interpreter");
    vm->cells = timeline_pool_create(timeline_stream(vm->isolate, "Allocations"), "Cells", 0);
    return vm->isolate != NULL;
}

static bool vm_stop(Vm *vm) {
    bool written = timeline_isolate_shutdown(vm->isolate) == TIMELINE_OK;
    timeline_pool_destroy(vm->cells);
    timeline_isolate_release(vm->isolate);
    return written;
}

static _Noreturn void raise_error(Vm *vm, const char *error) {
    TIMELINE_LOG(vm->interpreter, TIMELINE_LEVEL_ERROR, error);
    vm->error = error;
    longjmp(vm->on_error, 1);
}

static size_t mark_stacks(Vm *vm) {
    size_t live = 0;
    for (size_t task = 0; task < vm->task_count; task++)
        for (size_t i = 0; i < vm->tasks[task].depth; i++, live++)
            vm->tasks[task].stack[i]->marked = true;
    return live;
}

static void sweep(Vm *vm) {
    for (Cell *cell = vm->heap; cell < vm->heap + HEAP_CELLS; cell++) {
        if (cell->used && !cell->marked)
            timeline_pool_free(vm->cells, cell, sizeof *cell);
        cell->used = cell->marked;
        cell->marked = false;
    }
}

static Cell *allocate(Vm *vm, Cell *cell, double number) {
    *cell = (Cell){.number = number, .used = true};
    timeline_pool_allocate(vm->cells, cell, sizeof *cell);
    return cell;
}

static void collect(Vm *vm) {
    TIMELINE_SCOPE_AS(collection, vm->gc, "Collect", "reason", "heap full");
    TimelineEvent phase = TIMELINE_BEGIN(vm->gc, "Mark");
    size_t live = mark_stacks(vm);
    TIMELINE_PHASE(phase, vm->gc, "Sweep");
    sweep(vm);
    timeline_end(phase);
    TIMELINE_ARG(collection, "freed", HEAP_CELLS - live);
    TIMELINE_COUNTER(vm->gc, "Heap", live * sizeof(Cell));
}

static void push(Vm *vm, Task *task, double number) {
    if (task->depth == MAX_STACK)
        raise_error(vm, "the stack is full");
    size_t at = 0;
    while (vm->heap[at].used) {
        if (++at == HEAP_CELLS) {
            collect(vm);
            at = 0;
        }
    }
    task->stack[task->depth++] = allocate(vm, &vm->heap[at], number);
}

static double pop(Vm *vm, Task *task) {
    if (task->depth == 0)
        raise_error(vm, "the stack is empty");
    return task->stack[--task->depth]->number;
}

/* Returns how many instructions it made. */
static size_t parse(Vm *vm, Task *task) {
    size_t count = 0;
    for (const char *at = task->source; *(at += strspn(at, " ")); count++) {
        if (count == MAX_CODE - 1)
            raise_error(vm, "the program is too long");
        if (isdigit((unsigned char)*at)) {
            char *end;
            task->code[count] = (Instruction){'n', strtod(at, &end)};
            at = end;
        } else if (strchr("+*/.~", *at)) {
            task->code[count].operation = *at++;
        } else {
            raise_error(vm, "unknown word");
        }
    }
    return count;
}

static void compile(Vm *vm, Task *task) {
    TimelineEvent event = TIMELINE_BEGIN(vm->compiler, "Compile", "source", task->source);
    size_t instructions = parse(vm, task);
    TIMELINE_ARG(event, "instructions", instructions);
    timeline_end(event);
}

static void calculate(Vm *vm, Task *task, char operation) {
    double right = pop(vm, task);
    double left = pop(vm, task);
    if (operation == '/' && right == 0)
        raise_error(vm, "division by zero");
    push(vm, task,
         operation == '+'   ? left + right
         : operation == '*' ? left * right
                            : left / right);
}

static bool ask_for_stack(void *vm) {
    ((Vm *)vm)->stack_is_wanted = true;
    return true;
}

static void give_stack_if_wanted(Vm *vm, const Task *task) {
    if (vm->stack_is_wanted) {
        vm->stack_is_wanted = false;
        timeline_give_stack(&(TimelineScriptFrame){.function = task->label}, 1);
    }
}

/* Returns true at the program's end, and false at a yield. */
static bool execute(Vm *vm, Task *task) {
    for (;;) {
        give_stack_if_wanted(vm, task);
        Instruction instruction = task->code[task->next++];
        if (instruction.operation == '\0' || instruction.operation == '~')
            return instruction.operation == '\0';
        if (instruction.operation == 'n')
            push(vm, task, instruction.number);
        else if (instruction.operation == '.')
            printf("%g\n", pop(vm, task));
        else
            calculate(vm, task, instruction.operation);
    }
}

static void run(Vm *vm, Task *task) {
    if (!task->started) {
        task->started = true;
        task->span = timeline_begin_named(vm->interpreter, task->source);
        compile(vm, task);
    }
    task->finished = execute(vm, task);
    if (task->finished)
        timeline_end(task->span);
}

static void run_protected(Vm *vm, Task *task) {
    TimelineMark mark = timeline_mark(vm->isolate);
    if (setjmp(vm->on_error) == 0) {
        run(vm, task);
    } else {
        timeline_unwind(mark);
        printf("error: %s\n", vm->error);
        task->finished = true;
    }
}

static void resume(Vm *vm, Task *task) {
    TimelineMark mark = timeline_mark(vm->isolate);
    timeline_resume(task->suspension);
    run_protected(vm, task);
    task->suspension = timeline_suspend(mark);
}

typedef struct Turn {
    Vm *vm;
    Task *task;
    TimelineContext posted;
} Turn;

static void *take_turn(void *argument) {
    Turn *turn = argument;
    timeline_set_thread_name("Worker");
    TIMELINE_ENTER(turn->posted, turn->vm->interpreter, "Turn");
    timeline_set_running((TimelineRunning){turn->vm->isolate, ask_for_stack, turn->vm});
    resume(turn->vm, turn->task);
    return NULL;
}

static bool give_turn(Vm *vm, Task *task) {
    Turn turn = {vm, task, TIMELINE_CAPTURE(vm->interpreter, "Post")};
    pthread_t thread;
    return pthread_create(&thread, NULL, take_turn, &turn) == 0 && pthread_join(thread, NULL) == 0;
}

static bool run_all(Vm *vm) {
    for (bool busy = true; busy;) {
        busy = false;
        for (Task *task = vm->tasks; task < vm->tasks + vm->task_count; task++) {
            if (!task->finished && !give_turn(vm, task))
                return false;
            busy |= !task->finished;
        }
    }
    return true;
}

static bool configure_timeline(void) {
    const TimelineStreamOptions costly = {.costly = true};
    return timeline_declare_stream("Interpreter", NULL) == TIMELINE_OK &&
           timeline_declare_stream("Allocations", &costly) == TIMELINE_OK &&
           timeline_declare_stream("HeapSamples", &costly) == TIMELINE_OK &&
           timeline_configure_from_environment(timeline_service_serve) == TIMELINE_OK;
}

static int fail(const char *why) {
    (void)fprintf(stderr, "tiny_vm: %s\n", why);
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    static Vm vm;
    if (argc < 2 || argc - 1 > MAX_TASKS)
        return fail("give from one to eight programs, such as '6 7 * .'");
    if (!configure_timeline() || !vm_start(&vm, "calculator"))
        return fail(timeline_last_error());
    for (int i = 1; i < argc; i++)
        vm.tasks[vm.task_count++] = (Task){.source = argv[i], .label = timeline_label(argv[i])};
    if (!run_all(&vm))
        return fail("cannot start a thread");
    return vm_stop(&vm) ? EXIT_SUCCESS : fail(timeline_last_error());
}
