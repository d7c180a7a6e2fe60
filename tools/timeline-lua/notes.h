/* What a person at a terminal is told at exit: where the trace is, and what it lacks. Anywhere
 * else, stderr stays as lua5.4 leaves it. */
#ifndef TIMELINE_LUA_NOTES_H
#define TIMELINE_LUA_NOTES_H

#include "options.h"

/* Call it after attaching. It may raise a memory error. */
void notes_start(struct lua_State *L, const Options *options);

/* Call the first before the isolate is shut down, and the second afterwards. */
void notes_on_recording(void);
void notes_on_file(TimelineIsolate *isolate);

#endif
