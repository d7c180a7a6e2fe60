/* Where the releases of Lua 5.4 differ. A module that was built for one may be loaded by another,
 * so the choice is made at run time. */
#ifndef TIMELINE_LUA_RELEASES_H
#define TIMELINE_LUA_RELEASES_H

#include <lua.h>
#include <stdlib.h>
#include <string.h>

/* Only 5.4.5 has the second parameter, and the others never look at it. */
int reset_thread(lua_State *L, lua_State *from) __asm__("lua_resetthread");

/* Since 5.4.6, where lua_resetthread forgets how deep the C stack is. */
__attribute__((weak)) int close_thread(lua_State *L, lua_State *from) __asm__("lua_closethread");

/* The N of the 5.4.N that is running. */
static inline long running_release(void) {
    static const char series[] = "Lua 5.4.";
    const char *found = strstr(lua_ident, series);
    return found ? strtol(found + sizeof series - 1, NULL, 10) : LUA_VERSION_RELEASE_NUM % 100;
}

#endif
