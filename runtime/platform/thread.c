#include "runtime/platform/thread.h"

_Thread_local ThreadRole thread_role THREAD_STATE_MODEL;

void signal_safe_begin(Interruptions *before) {
    interruptions_defer(before);
    thread_role.signal_safe = true;
}

void signal_safe_end(const Interruptions *before) {
    thread_role.signal_safe = false;
    interruptions_allow(before);
}
