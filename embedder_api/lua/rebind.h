/* A host that links Lua as a shared library calls it through a table of addresses, which the loader
 * fills in. Changing an entry there does at run time what the linker's --wrap does for probes.c. */
#ifndef TIMELINE_LUA_REBIND_H
#define TIMELINE_LUA_REBIND_H

#include <stdbool.h>

typedef void (*AnyFunction)(void);

/* From now on, the program and its loaded libraries call `stand_in` where they called `original`,
 * whose name this is. Lua's own calls and the binding's stay as they are. Returns whether any
 * caller was found. It cannot be undone, so the stand-in must never be unloaded. Both functions
 * here take the lock of the bindings. */
bool rebind(const char *name, AnyFunction original, AnyFunction stand_in);

/* It grows with each library that is loaded, and so with each that may need rebinding. */
unsigned long long rebind_count_loads(void);

#endif
