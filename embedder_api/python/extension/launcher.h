/* The C half of `python -m timeline`; package/_timeline/launcher.py is the other. These are
 * functions of the module _timeline, whose stub says what each takes. */
#ifndef TIMELINE_PYTHON_EXTENSION_LAUNCHER_H
#define TIMELINE_PYTHON_EXTENSION_LAUNCHER_H

#include "embedder_api/python/binding.h"

PyObject *launcher_parse(PyObject *module, PyObject *arguments);
PyObject *launcher_start(PyObject *module, PyObject *name);
PyObject *launcher_run(PyObject *module, PyObject *arguments);
PyObject *launcher_join(PyObject *module, PyObject *arguments);

/* Whether settings have been applied by one of those, in place of the environment's. If so, it
 * fills in what an interpreter's isolate should take from them. */
bool launcher_has_configured(TimelinePythonOptions *options);

/* For ProcessHooks. */
void launcher_end_script(void);
void launcher_finish(void);

/* The timeline's own options that this process was given, as a list. */
PyObject *launcher_options(void);

#endif
