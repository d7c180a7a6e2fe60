/* A Lua function has no name of its own. It takes the first that it is known by: in its module, at
 * its call, or in a variable. Asking is slow, so it is done once per definition. */
#include "names.h"

#include "script.h"
#include "search.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_ROOM = 64,
    MAX_ROOM = 1 << 17, /* a table that is half full at this size starts afresh */
    MAX_CLOSURES = 1 << 13,
    CLOSURES_PER_ROOM = 4,
    MAX_SEARCHES = 16384,
    MAX_FILE = 256
};

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}

static uint64_t mix_text(uint64_t hash, const char *text, size_t length) {
    uint64_t word;
    hash = mix(hash, length);
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | (unsigned char)*text++;
    return mix(hash, word);
}

static NameEntry *entry_for(NameEntry *table, size_t room, uint64_t key) {
    size_t at = (size_t)key & (room - 1);
    while (table[at].label && table[at].key != key)
        at = (at + 1) & (room - 1);
    return &table[at];
}

static TimelineLabel look_up(const Names *names, uint64_t key) {
    return names->functions ? entry_for(names->functions, names->function_room, key)->label : 0;
}

static void renew_closures(Names *names) {
    size_t room = CLOSURES_PER_ROOM * names->function_room;
    room = room < MAX_CLOSURES ? room : MAX_CLOSURES;
    free(names->closures);
    names->closures = names->closures_watched && room ? calloc(room, sizeof(NameEntry)) : NULL;
    names->closure_mask = room - 1;
}

static bool make_room(Names *names) {
    bool afresh = names->function_room == 0 || names->function_room == MAX_ROOM;
    size_t room = afresh ? FIRST_ROOM : 2 * names->function_room;
    NameEntry *table = calloc(room, sizeof *table);
    if (!table)
        return false;
    if (afresh)
        names->function_count = 0;
    else
        for (size_t i = 0; i < names->function_room; i++)
            if (names->functions[i].label)
                *entry_for(table, room, names->functions[i].key) = names->functions[i];
    free(names->functions);
    names->functions = table;
    names->function_room = room;
    renew_closures(names);
    return true;
}

static void remember(Names *names, uint64_t key, TimelineLabel label) {
    if (!label || (2 * names->function_count >= names->function_room && !make_room(names)))
        return;
    *entry_for(names->functions, names->function_room, key) = (NameEntry){key, label};
    names->function_count++;
}

static bool is_c(const lua_Debug *ar) {
    return ar->what[0] == 'C';
}

static bool is_chunk(const lua_Debug *ar) {
    return ar->what[0] == 'm';
}

/* A file's whole path; Lua's short form of anything else, which may be a chunk's whole text. */
static const char *file_of(const lua_Debug *ar) {
    return ar->source[0] == '@' && ar->srclen <= MAX_FILE ? ar->source + 1 : ar->short_src;
}

/* Takes the fields of "Su". */
static uint64_t definition_key(const lua_Debug *ar) {
    const char *file = file_of(ar);
    uint64_t key = mix(mix(0, (uint64_t)ar->linedefined), (uint64_t)ar->lastlinedefined);
    return mix_text(mix(key, (uint64_t)ar->nups << 8 | ar->nparams), file, strlen(file));
}

/* Several functions may be defined on one line, and one C function may serve many closures. */
static bool has_key_to_itself(const lua_Debug *ar) {
    return is_chunk(ar) || ar->lastlinedefined > ar->linedefined;
}

static TimelineLabel intern(const char *name, const lua_Debug *ar) {
    return timeline_label_at(&(TimelineSource){
        .name = name, .file = file_of(ar), .line = is_c(ar) ? 0 : (uint32_t)ar->linedefined});
}

/* A tail call has no name, and by then its caller is gone. So the local functions that a function
 * can reach are named as soon as it is first seen. */
static void name_upvalues(Names *names, lua_State *L, const lua_Debug *owner) {
    for (int i = 1; i <= owner->nups; i++) {
        const char *name = lua_getupvalue(L, -1, i);
        if (!name)
            return;
        if (!lua_isfunction(L, -1) || !search_is_identifier(name)) {
            lua_pop(L, 1);
            continue;
        }
        lua_Debug ar;
        lua_getinfo(L, ">Su", &ar);
        if (ar.source != owner->source || !has_key_to_itself(&ar))
            continue;
        uint64_t key = definition_key(&ar);
        if (!look_up(names, key))
            remember(names, key, intern(name, &ar));
    }
}

static bool is_metamethod(const lua_Debug *ar) {
    return strcmp(ar->namewhat, "metamethod") == 0;
}

/* A file without its folders, but for the one that gives an init.lua its name. */
static const char *base_name(const lua_Debug *ar) {
    const char *base = ar->short_src;
    for (const char *at = base; ar->source[0] == '@' && *at; at++)
        if (*at == '/' && strcmp(at, "/init.lua") != 0)
            base = at + 1;
    return base;
}

/* A call's own name serves, unless it is only an operation, or a module has a fuller one. */
static bool search_for_name(Names *names, const Fiber *fiber, const lua_Debug *ar,
                            char name[MAX_NAME]) {
    if (is_chunk(ar) || names->searches == MAX_SEARCHES)
        return false;
    names->searches++;
    const void *function = lua_topointer(fiber->state, -1);
    if (ar->source[0] == '@' && search_own_module(fiber->state, function, base_name(ar), name))
        return true;
    if (!is_c(ar) && ar->name && !is_metamethod(ar))
        return false;
    if (!is_c(ar) && (search_callers(fiber->state, function, name) ||
                      (fiber->resumer && search_callers(fiber->resumer->state, function, name))))
        return true;
    return search_modules(fiber->state, function, name);
}

static void describe(lua_State *L, const lua_Debug *ar, char name[MAX_NAME]) {
    const char *file = base_name(ar);
    if (is_chunk(ar))
        (void)snprintf(name, MAX_NAME, "main chunk <%s>", file);
    else if (ar->name)
        (void)snprintf(name, MAX_NAME, "%s%s", is_metamethod(ar) ? "__" : "", ar->name);
    else if (is_c(ar))
        (void)snprintf(name, MAX_NAME,
                       lua_tocfunction(L, -1) == script_close_span ? "__close" : "function <C>");
    else
        (void)snprintf(name, MAX_NAME, "function <%s:%d>", file, ar->linedefined);
}

/* Leaves the text in `name` if it returns 0, as when the process's label table is full. */
static TimelineLabel find_label(Names *names, const Fiber *fiber, lua_Debug *ar,
                                char name[MAX_NAME]) {
    lua_State *L = fiber->state;
    lua_getinfo(L, "Su", ar);
    uint64_t key = is_c(ar) ? mix(0, (uintptr_t)lua_tocfunction(L, -1)) : definition_key(ar);
    TimelineLabel label = look_up(names, key);
    if (label)
        return label;

    lua_getinfo(L, "n", ar);
    if (ar->name && strcmp(ar->name, "?") == 0)
        ar->name = NULL;
    uint64_t by_closure = mix(key, (uintptr_t)lua_topointer(L, -1));
    uint64_t by_name = mix_text(key, ar->name, ar->name ? strlen(ar->name) : 0);
    if ((label = look_up(names, by_closure)) || (label = look_up(names, by_name)))
        return label;

    bool found = search_for_name(names, fiber, ar, name);
    if (!found)
        describe(L, ar, name);
    label = intern(name, ar);
    if (!has_key_to_itself(ar) && !(found && is_c(ar) && ar->nups == 0)) {
        /* What a search finds holds for this closure alone, until another turns up the same. */
        uint64_t first_find = mix(by_name, 1);
        TimelineLabel earlier = look_up(names, first_find);
        if (found && !earlier)
            remember(names, first_find, label);
        key = found && earlier != label ? by_closure : by_name;
    }
    remember(names, key, label);
    if (label && !is_c(ar))
        name_upvalues(names, L, ar);
    return label;
}

TimelineEvent names_begin_call(Names *names, TimelineStream *stream, const Fiber *fiber,
                               const lua_Debug *ar) {
    char name[MAX_NAME];
    lua_Debug call = {.i_ci = ar->i_ci};
    TimelineLabel label = find_label(names, fiber, &call, name);
    if (!label)
        return timeline_begin_named(stream, name);
    if (names->closures) {
        const void *closure = lua_topointer(fiber->state, -1);
        *names_closure_entry(names, closure) = (NameEntry){(uintptr_t)closure, label};
    }
    return timeline_begin(stream, label);
}

TimelineLabel names_label_of_call(Names *names, lua_State *L, const lua_Debug *call) {
    char name[MAX_NAME];
    lua_Debug ar = {.i_ci = call->i_ci};
    if (!lua_checkstack(L, LUA_MINSTACK))
        return 0;
    lua_getinfo(L, "f", &ar);
    TimelineLabel label = find_label(names, &(Fiber){.state = L}, &ar, name);
    lua_pop(L, 1);
    return label;
}

void names_set_closures_watched(Names *names, bool watched) {
    names->closures_watched = watched;
    renew_closures(names);
}

void names_free(Names *names) {
    free(names->closures);
    free(names->functions);
    *names = (Names){0};
}
