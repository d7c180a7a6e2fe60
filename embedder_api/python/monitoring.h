/* The binding as a tool of sys.monitoring. It takes an id only once it needs one. Neither function
 * fails: if no id is free, stderr is told. */
#ifndef TIMELINE_PYTHON_MONITORING_H
#define TIMELINE_PYTHON_MONITORING_H

#include "binding.h"

/* Has every call, yield and return of the interpreter reported, or ends that and the open calls. */
void monitoring_trace_calls(Binding *binding, bool traced);

/* Has those of one code object reported, whatever the streams. Returns whether they are. */
bool monitoring_watch_code(Binding *binding, PyCodeObject *code);

#endif
