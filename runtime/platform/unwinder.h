/* The unwinder is a library of its own, so that the core depends on nothing for it. */
#ifndef TIMELINE_RUNTIME_PLATFORM_UNWINDER_H
#define TIMELINE_RUNTIME_PLATFORM_UNWINDER_H

#include <timeline/companions.h>

/* NULL if it cannot be loaded, and then stderr is told why. Call it under no lock. */
TimelineUnwindFn_ unwinder_load(void);

#endif
