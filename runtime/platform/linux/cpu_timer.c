#include "runtime/platform/cpu_timer.h"

#include "runtime/base/hints.h"
#include "runtime/platform/thread.h"

#if SYSTEM_LINUX

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static bool signal_take_if_free(int signal, SignalHandler handler, PlainSignalHandler replaceable) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    struct sigaction action;
    if (sigaction(signal, NULL, &action) != 0 ||
        (action.sa_handler != SIG_DFL && action.sa_handler != replaceable))
        return false;
    action = (struct sigaction){.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    action.sa_sigaction = handler;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&action.sa_mask, faults[i]);
    return sigaction(signal, &action, NULL) == 0;
}

/* SIGURG comes first because it does nothing by default: a daemon that resets every signal lives,
 * and a debugger does not stop. Programs take real-time signals from either end of their range. */
int signal_claim(SignalHandler handler, PlainSignalHandler replaceable) {
    int saved = errno, signal = SIGURG;
    for (int next = (SIGRTMIN + SIGRTMAX) / 2;
         signal && !signal_take_if_free(signal, handler, replaceable);)
        signal = next <= SIGRTMAX ? next++ : 0;
    errno = saved;
    return signal;
}

bool signal_set_handler(int signal, PlainSignalHandler handler) {
    int saved = errno;
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    bool is_set = sigaction(signal, &action, NULL) == 0;
    errno = saved;
    return is_set;
}

bool signal_has_handler(int signal, SignalHandler handler) {
    struct sigaction action;
    return signal != 0 && sigaction(signal, NULL, &action) == 0 && action.sa_sigaction == handler;
}

void signal_disown(int signal) {
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

/* As the kernel numbers them. pthread_getcpuclockid wants a pthread_t. */
static clockid_t cpu_clock_of(uint32_t thread) {
    return (clockid_t)(~thread << 3 | 6);
}

/* These are system calls, since older C libraries allocate in their timer_create. */
CpuTimer cpu_timer_create(uint32_t thread, int signal) {
    struct {
        union sigval value;
        int signal, notify, thread;
        char padding[64];
    } event = {.signal = signal, .notify = SIGEV_THREAD_ID, .thread = (int)thread};
    CpuTimer timer = NO_CPU_TIMER;
    int saved = errno;
    bool made = syscall(SYS_timer_create, cpu_clock_of(thread), &event, &timer) == 0;
    errno = saved;
    return made ? timer : NO_CPU_TIMER;
}

void cpu_timer_delete(CpuTimer timer) {
    int saved = errno;
    if (timer != NO_CPU_TIMER)
        syscall(SYS_timer_delete, timer);
    errno = saved;
}

void cpu_timer_set(CpuTimer timer, uint64_t ns) {
    long times[4] = {0, 0, (long)(ns / 1000000000), (long)(ns % 1000000000)};
    int saved = errno;
    if (timer != NO_CPU_TIMER)
        syscall(SYS_timer_settime, timer, 0, times, NULL);
    errno = saved;
}

uint64_t cpu_timer_clock_ns(uint32_t thread) {
    struct timespec time = {0, 0};
    int saved = errno;
    clock_gettime(cpu_clock_of(thread), &time);
    errno = saved;
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* swapcontext would cost system calls, and musl has none. */
static void switch_stack_and_call(void *argument, void (*function)(void *argument), void *top) {
#if defined(__x86_64__)
    __asm__ volatile("mov %%rsp, %%rbx; mov %2, %%rsp; call *%1; mov %%rbx, %%rsp"
                     : "+D"(argument), "+S"(function), "+d"(top)
                     :
                     : "rbx", "cc", "memory");
#elif defined(__aarch64__)
    __asm__ volatile("mov x19, sp; mov sp, %2; mov x0, %0; blr %1; mov sp, x19"
                     :
                     : "r"(argument), "r"(function), "r"(top)
                     : "x0", "x19", "x30", "cc", "memory");
#else
    (void)top;
    function(argument);
#endif
}

/* Through a pointer, the compiler takes it to change every register that a call may. */
static void call_on_stack(void *argument, void (*function)(void *argument), void *top) {
    __typeof__(&switch_stack_and_call) volatile call = switch_stack_and_call;
    call(argument, function, top);
}

struct InterruptedPlace {
    int signal;
    const ucontext_t *context;
    char *free_stack; /* below the frames that lead to the other stack */
};

NEVER_INLINE void signal_work_on_stack(int signal, const void *context,
                                       void (*work)(void *argument), void *argument, void *top) {
    enum {
        FRAMES_BYTES = 512
    };
    char *below = (char *)__builtin_frame_address(0) - FRAMES_BYTES;
    InterruptedPlace place = {signal, context, below - (uintptr_t)below % 16};
    thread_role.interrupted = &place;
    call_on_stack(argument, work, top);
    thread_role.interrupted = NULL;
}

static void take_pending_signals(void *argument) {
    const InterruptedPlace *place = argument;
    sigset_t blocked, others = place->context->uc_sigmask;
    sigaddset(&others, place->signal);
    pthread_sigmask(SIG_SETMASK, &others, &blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

/* The host's handlers run on the thread's own stack, which is the one that a collector scans. */
void signal_let_others_in(void) {
    InterruptedPlace *place = thread_role.interrupted;
    thread_role.interrupted = NULL;
    if (place)
        call_on_stack(place, take_pending_signals, place->free_stack);
    thread_role.interrupted = place;
}

#endif
