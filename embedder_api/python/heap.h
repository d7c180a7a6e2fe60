/* Allocations and HeapSamples. Python has one set of allocators for the process, so only the main
 * interpreter's streams can watch them. */
#ifndef TIMELINE_PYTHON_HEAP_H
#define TIMELINE_PYTHON_HEAP_H

#include "binding.h"

/* It does not fail. */
void heap_follow(const Binding *binding, bool reported, bool sampled);

#endif
