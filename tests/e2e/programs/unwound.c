/* Compares libtimeline-unwind's stacks with backtrace's, and prints the first that differs. */
#include <dlfcn.h>
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <timeline/companions.h>
#include <unistd.h>

__typeof__(*(TimelineUnwindFn_)NULL) timeline_unwind_;

enum {
    ROOM = 100,
    TIMED_SAMPLES = 50
};

#define OWN_FRAME __attribute__((noinline))

static volatile sig_atomic_t compared;
static volatile int work;
static sigjmp_buf way_out;

/* With no label, a frame has its address in the process. */
static TimelineLabel give_no_label(const TimelineSource *module) {
    (void)module;
    return 0;
}

/* backtrace begins with this handler and its signal's frame. It gives return addresses, which are
 * one past ours, and interrupted ones, which follow a signal's frame and are not. */
static void compare(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    void *expected[ROOM];
    TimelineNativeFrame_ frames[ROOM];
    size_t expected_count = (size_t)backtrace(expected, ROOM) - 2;
    size_t count = timeline_unwind_(0, context, give_no_label, frames, ROOM), same = 0;
    while (same < count && same < expected_count &&
           frames[same].address + (expected[same + 1] != expected[1]) ==
               (uintptr_t)expected[same + 2])
        same++;
    if (same != count || same != expected_count) {
        (void)fprintf(stderr, "stack %d: %zu frames for %zu, of which %zu agree\n", (int)compared,
                      count, expected_count, same);
        _Exit(1);
    }
    compared++;
}

/* Its caller's last instruction is the call, so the return address is outside that function. */
static OWN_FRAME _Noreturn void leave(void) {
    (void)raise(SIGPROF);
    siglongjmp(way_out, 1);
}

static OWN_FRAME void end_in_call(int signal) {
    work += signal;
    leave();
}

static OWN_FRAME void spin(void) {
    for (int i = 0; i < 100; i++)
        work++;
}

/* Each frame has another size, so only the frame pointer finds its caller. */
static OWN_FRAME void recurse(int depth, void (*innermost)(void)) { /* NOLINT(misc-no-recursion) */
    volatile char bytes[1 + 100 * depth];
    bytes[0] = 1;
    if (depth > 0)
        recurse(depth - 1, innermost);
    else
        innermost();
    work += bytes[0];
}

static OWN_FRAME void enter_other_handler(void) {
    if (sigsetjmp(way_out, 1) == 0)
        (void)raise(SIGUSR1);
}

/* Each call is at another depth of the stack, and so has its own rule. They overfill the cache. */
#if defined(__x86_64__)
void call_at_many_depths(void (*function)(void));
__asm__(".pushsection .text\n"
        "call_at_many_depths: .cfi_startproc\n"
        "push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rbx, -16\n"
        "mov %rdi, %rbx\n"
        ".rept 2500\n"
        "sub $16, %rsp; .cfi_adjust_cfa_offset 16\n"
        "call *%rbx\n"
        ".endr\n"
        "add $40000, %rsp; .cfi_adjust_cfa_offset -40000\n"
        "pop %rbx; .cfi_adjust_cfa_offset -8\n"
        "ret; .cfi_endproc\n"
        ".popsection");
#else
#define call_at_many_depths(function) (function)()
#endif

static void sample(void) {
    (void)raise(SIGPROF);
}

/* Each plugin is loaded under one name, and the loader puts it where the last one was. */
static void sample_through_plugin(const char *path) {
    static const char name[] = "./plugin.so";
    void *plugin = symlink(path, name) == 0 ? dlopen(name, RTLD_NOW) : NULL;
    void (*call_back)(void (*)(void)) = plugin ? dlsym(plugin, "call_back") : NULL;
    if (!call_back)
        abort();
    call_back(sample);
    dlclose(plugin);
    unlink(name);
}

int main(int argc, char **argv) {
    void *first;
    backtrace(&first, 1); /* its first call loads a library, which a handler must not */
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = compare, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = end_in_call}, NULL);
    for (int round = 0; round < 2; round++) { /* the second finds the rules in the cache */
        recurse(20, sample);
        recurse(20, enter_other_handler);
    }
    for (int i = 1; i < argc; i++)
        sample_through_plugin(argv[i]);
    call_at_many_depths(sample);
    /* A timer interrupts at any instruction, as in a prologue. */
    int enough = compared + TIMED_SAMPLES;
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    while (compared < enough)
        recurse(20, spin);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    return 0;
}
