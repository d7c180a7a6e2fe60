/* Keeps the interpreter's hooks in step with its streams, whichever thread switches them. None of
 * these fails. */
#ifndef TIMELINE_PYTHON_SWITCHES_H
#define TIMELINE_PYTHON_SWITCHES_H

#include "binding.h"

/* Call it again in a forked child. */
void switches_start(Binding *binding);

void switches_follow(Binding *binding);
void switches_stop(Binding *binding);

#endif
