/* timeline.call and timeline.wrap, whose span ends however the function does, and follows it
 * across yields. */
#ifndef TIMELINE_LUA_VERSIONS_CALL_IN_SPAN_H
#define TIMELINE_LUA_VERSIONS_CALL_IN_SPAN_H

#include "versions.h"

/* The stack ends with the module's table and the two upvalues of its functions, and stays so. */
void call_in_span_add_functions(lua_State *L);

#endif
