/* Collections, through gc.callbacks. */
#ifndef TIMELINE_PYTHON_COLLECTOR_H
#define TIMELINE_PYTHON_COLLECTOR_H

#include "binding.h"

bool collector_start(Binding *binding);

/* Python builds a dictionary for each callback, so ours is in the list only while GC is on. It
 * does not fail. */
void collector_follow(Binding *binding, bool on);

void collector_stop(Binding *binding);

#endif
