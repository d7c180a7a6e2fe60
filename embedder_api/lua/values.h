/* Lua values as typed arguments. No metamethod runs, and no error is raised. */
#ifndef TIMELINE_LUA_VALUES_H
#define TIMELINE_LUA_VALUES_H

#include "versions/versions.h"

#include <timeline.h>

enum {
    MAX_ARGS = 32
};

typedef struct Args {
    TimelineArg items[MAX_ARGS + 1]; /* the last says that there were more */
    size_t count;
    char numbered_keys[MAX_ARGS][24];
} Args;

/* Text is valid while the Lua value is. */
TimelineValue values_at(lua_State *L, int index);

/* Reads the stack from `first` up: one table, or keys and values in turn. */
void values_read_args(lua_State *L, int first, Args *args);

/* Adds those to a span. */
void values_add_args(TimelineEvent span, lua_State *L, int first);

#endif
