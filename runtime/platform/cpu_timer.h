/* Timers that count one thread's CPU time, and the signal by which they interrupt it. All of these
 * are safe in a signal handler, and leave errno as they found it. */
#ifndef TIMELINE_RUNTIME_PLATFORM_CPU_TIMER_H
#define TIMELINE_RUNTIME_PLATFORM_CPU_TIMER_H

#include "runtime/platform/system.h"

#if SYSTEM_POSIX
#include <signal.h>
typedef siginfo_t SignalInfo;
#else
typedef struct SignalInfo SignalInfo;
#endif

typedef void (*SignalHandler)(int signal, SignalInfo *info, void *context);
typedef void (*PlainSignalHandler)(int signal);

/* Gives the handler a signal that is not ignored and has none, or has `replaceable`, and returns
 * it; 0 if there is none. No other signal interrupts the handler, but those that report a fault. */
int signal_claim(SignalHandler handler, PlainSignalHandler replaceable);

/* Replaces whatever handler the signal has. False if it cannot have one. */
bool signal_set_handler(int signal, PlainSignalHandler handler);

bool signal_has_handler(int signal, SignalHandler handler);

/* Ignores the signal from now on, which also discards any that is pending. */
void signal_disown(int signal);

typedef int CpuTimer;

enum {
    NO_CPU_TIMER = -1
};

/* `thread` is the OS's id of a thread of this process. Neither a fork nor an exec keeps timers. */
CpuTimer cpu_timer_create(uint32_t thread, int signal);
void cpu_timer_delete(CpuTimer timer);

/* Has it fire once, at the kernel's first tick after so much more CPU time. 0 stops it. */
void cpu_timer_set(CpuTimer timer, uint64_t ns);

/* What such a timer counts: the thread's CPU time so far. */
uint64_t cpu_timer_clock_ns(uint32_t thread);

/* In a handler with these arguments: calls a function on another stack, whose top is aligned to 16
 * bytes. On processors other than x86-64 and AArch64 it stays on this one. */
void signal_work_on_stack(int signal, const void *context, void (*work)(void *argument),
                          void *argument, void *top);

/* For such work that has to wait for another thread, which a collector may have stopped and will
 * not resume until this one takes its signal too. Anywhere else it does nothing. */
void signal_let_others_in(void);

#endif
