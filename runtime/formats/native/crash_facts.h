/* What a crash file says beside its events: its moment, origin, losses and periods. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_CRASH_FACTS_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_CRASH_FACTS_H

#include "runtime/formats/native/crash_regions.h"

/* Call it once the trace has its events. False if out of memory. */
bool crash_add_facts(const CrashRegions *found);

#endif
