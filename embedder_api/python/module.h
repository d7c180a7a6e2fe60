/* The functions of `import timeline`. */
#ifndef TIMELINE_PYTHON_MODULE_H
#define TIMELINE_PYTHON_MODULE_H

#include "binding.h"

/* Adds them to a module's dictionary. */
bool module_fill(Binding *binding, PyObject *dictionary);

#endif
