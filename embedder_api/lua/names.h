/* From a function that is called to its label, in two steps: a cache by the closure's address, and
 * behind it a table by where the function is defined. Neither takes memory from Lua nor keeps a
 * Lua object alive. */
#ifndef TIMELINE_LUA_NAMES_H
#define TIMELINE_LUA_NAMES_H

#include "fibers.h"

typedef struct NameEntry {
    uint64_t key;
    TimelineLabel label;
} NameEntry;

typedef struct Names {
    /* Addresses are reused, so this exists only while the allocator reports new closures. */
    NameEntry *closures;
    size_t closure_mask;
    bool closures_watched;
    NameEntry *functions;
    size_t function_count, function_room;
    size_t searches;
} Names;

static inline NameEntry *names_closure_entry(const Names *names, const void *closure) {
    return &names->closures[((uintptr_t)closure >> 4) & names->closure_mask];
}

/* 0 if it is not in the cache. */
static inline TimelineLabel names_recall(const Names *names, const void *closure) {
    if (!names->closures)
        return 0;
    const NameEntry *entry = names_closure_entry(names, closure);
    return entry->key == (uintptr_t)closure ? entry->label : 0;
}

/* A new closure has taken this address. */
static inline void names_forget(Names *names, const void *closure) {
    if (names_recall(names, closure))
        names_closure_entry(names, closure)->key = 0;
}

void names_set_closures_watched(Names *names, bool watched);

/* In a hook, with the function on top of the fiber's stack: names it, and begins its span. */
TimelineEvent names_begin_call(Names *names, TimelineStream *stream, const Fiber *fiber,
                               const lua_Debug *ar);

/* The label of a call that lua_getstack has found; 0 if there is no room for it. */
TimelineLabel names_label_of_call(Names *names, lua_State *L, const lua_Debug *call);

void names_free(Names *names);

#endif
