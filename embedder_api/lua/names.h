/* The names of Lua's functions. */
#ifndef TIMELINE_LUA_NAMES_H
#define TIMELINE_LUA_NAMES_H

#include "embedder_api/vm/function_labels.h"
#include "fibers.h"

typedef struct Names {
    FunctionLabels labels; /* its addresses are those of closures */
    size_t searches;
} Names;

/* In a hook: names the function, and begins its span. It leaves the function on the stack. */
TimelineEvent names_begin_call(Names *names, TimelineStream *stream, const Fiber *fiber,
                               const lua_Debug *ar);

/* The label of a call that lua_getstack has found; 0 if there is no room for it. */
TimelineLabel names_label_of_call(Names *names, lua_State *L, const lua_Debug *call);

#endif
