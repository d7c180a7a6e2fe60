/* One thread for what neither a signal handler nor the service may do: take a lock of Python's, or
 * wait for a GIL. It starts when it is first needed. None of these needs a GIL, or fails. */
#ifndef TIMELINE_PYTHON_MESSENGER_H
#define TIMELINE_PYTHON_MESSENGER_H

#include "binding.h"

void messenger_start(void);

/* Has it call samples_ask_main_thread. This is safe in a signal handler. False if it is not
 * running. */
bool messenger_ask_for_stack(void);

/* Has it take the interpreter's GIL, and call switches_follow. */
void messenger_visit(Binding *binding);

/* An interpreter must have no visitor as it ends. The first returns whether one is there now; if so
 * the caller lets go of the GIL, and waits with the second. */
bool messenger_refuse_visits(Binding *binding);
void messenger_await_end_of_visit(const Binding *binding);

#endif
