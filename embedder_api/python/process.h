/* What a script does with threads and processes: their starts, forks and exits. */
#ifndef TIMELINE_PYTHON_PROCESS_H
#define TIMELINE_PYTHON_PROCESS_H

#include "binding.h"

bool process_start(Binding *binding);

/* A module has been loaded, which may be one that starts threads or processes. It does not fail. */
void process_note_import(Binding *binding, PyObject *name, PyObject *module);

/* What the extension module adds, where there is one. All are NULL in a host that links the
 * binding. They are set before the first attach. */
typedef struct ProcessHooks {
    /* Returns what a new worker of multiprocessing must unpickle in order to be traced. */
    PyObject *(*invite_worker)(const Binding *binding);
    void (*end_script)(void);   /* the main interpreter is about to end */
    void (*exit_at_once)(void); /* the process is, by os._exit */
} ProcessHooks;

extern ProcessHooks process_hooks;

#endif
