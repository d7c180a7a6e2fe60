#include "runtime/platform/unwinder.h"

#include "runtime/platform/system.h"

#if SYSTEM_LINUX

#include <dlfcn.h>

/* Binding now keeps the loader out of the signal handler. Binding locally keeps libunwind's own
 * _Unwind functions away from the host's exceptions. */
TimelineUnwindFn_ unwinder_load(void) {
    TimelineUnwindFn_ unwind = NULL;
    void *library = dlopen("libtimeline-unwind.so.0", RTLD_NOW | RTLD_LOCAL);
    if (library)
        *(void **)&unwind = dlsym(library, "timeline_unwind_");
    if (!unwind)
        timeline_print_line_("timeline: samples will have no native stacks: %s", dlerror());
    return unwind;
}

#endif
