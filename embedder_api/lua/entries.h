/* Probes on the calls by which C code enters Lua: lua_pcall, lua_resume and closing a coroutine. */
#ifndef TIMELINE_LUA_ENTRIES_H
#define TIMELINE_LUA_ENTRIES_H

#include "binding.h"

/* With --wrap=f, the linker sends each call of f that crosses object files to __wrap_f, and
 * __real_f to f itself. The real ones are weak, so the binding also links without those options. */
#define REAL(name) JOINED(__real_, name)
#define WRAP(name) JOINED(__wrap_, name)
#define JOINED(prefix, name) prefix##name
#define PROBE(result, name, parameters)                                                            \
    __attribute__((weak, visibility("default"))) result REAL(name) parameters;                     \
    __attribute__((visibility("default"))) result WRAP(name) parameters

/* The linker reaches neither a module's host nor the C modules that scripts load. This sends the
 * calls of all that is loaded now to the probes. It does little if nothing is new. */
void entries_redirect(void);

/* lua_resume as 5.4 has it, and through its probe. */
int entries_resume(Binding *binding, lua_State *L, lua_State *from, int arguments, int *results);

/* Ends the span of a protected call. An error is on top of the stack. */
void entries_end_with_status(TimelineEvent event, lua_State *L, int status);

#endif
