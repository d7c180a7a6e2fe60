/* The script's stack, for samples. Python's one public safe point is a pending call, which runs on
 * the main thread of the main interpreter alone, so only that thread gives its stack. None of these
 * fails. */
#ifndef TIMELINE_PYTHON_SAMPLES_H
#define TIMELINE_PYTHON_SAMPLES_H

#include "binding.h"

/* Call it again in a forked child, whose main thread is the one that forked. */
void samples_start(Binding *binding);
void samples_stop(const Binding *binding);

/* Adds the pending call. It needs no GIL, but takes locks. */
void samples_ask_main_thread(void);

/* Around an allocator's report, which can then ask for the stack with no other thread's help. */
void samples_enter_allocator(void);
void samples_leave_allocator(void);

/* Returns whether this thread will give its stack. */
bool samples_ask_if_main_thread(void);

#endif
