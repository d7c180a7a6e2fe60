/* A Lua function has no name of its own. It takes the first that it is known by: in its module, at
 * its call, or in a variable. Asking is slow, so it is done once per definition. */
#include "names.h"

#include "script.h"
#include "search.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_SEARCHES = 16384,
    MAX_FILE = 256
};

static bool is_c(const lua_Debug *ar) {
    return ar->what[0] == 'C';
}

static bool is_chunk(const lua_Debug *ar) {
    return ar->what[0] == 'm';
}

/* A file's whole path; Lua's short form of anything else, which may be a chunk's whole text. */
static const char *file_of(const lua_Debug *ar) {
    bool is_path = ar->source[0] == '@' && strnlen(ar->source, MAX_FILE + 1) <= MAX_FILE;
    return is_path ? ar->source + 1 : ar->short_src;
}

/* Takes the fields of "Su". */
static uint64_t definition_key(const lua_Debug *ar) {
    const char *file = file_of(ar);
    uint64_t key =
        labels_mix(labels_mix(0, (uint64_t)ar->linedefined), (uint64_t)ar->lastlinedefined);
    return labels_mix_text(labels_mix(key, (uint64_t)ar->nups << 8 | parameter_count(ar)), file,
                           strlen(file));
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
        if (!labels_look_up(&names->labels, key))
            labels_remember(&names->labels, key, intern(name, &ar));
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
        (void)snprintf(name, MAX_NAME, "%s%s", is_metamethod(ar) && ar->name[0] != '_' ? "__" : "",
                       ar->name);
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
    uint64_t key = is_c(ar) ? labels_mix(0, (uintptr_t)lua_tocfunction(L, -1)) : definition_key(ar);
    TimelineLabel label = labels_look_up(&names->labels, key);
    if (label)
        return label;

    lua_getinfo(L, "n", ar);
    if (ar->name && (strcmp(ar->name, "?") == 0 || strcmp(ar->name, NAMELESS) == 0))
        ar->name = NULL;
    uint64_t by_closure = labels_mix(key, (uintptr_t)lua_topointer(L, -1));
    uint64_t by_name = labels_mix_text(key, ar->name, ar->name ? strlen(ar->name) : 0);
    if ((label = labels_look_up(&names->labels, by_closure)) ||
        (label = labels_look_up(&names->labels, by_name)))
        return label;

    bool found = search_for_name(names, fiber, ar, name);
    if (!found)
        describe(L, ar, name);
    label = intern(name, ar);
    if (!has_key_to_itself(ar) && !(found && is_c(ar) && ar->nups == 0)) {
        /* What a search finds holds for this closure alone, until another turns up the same. */
        uint64_t first_find = labels_mix(by_name, 1);
        TimelineLabel earlier = labels_look_up(&names->labels, first_find);
        if (found && !earlier)
            labels_remember(&names->labels, first_find, label);
        key = found && earlier != label ? by_closure : by_name;
    }
    labels_remember(&names->labels, key, label);
    if (label && !is_c(ar))
        name_upvalues(names, L, ar);
    return label;
}

TimelineEvent names_begin_call(Names *names, TimelineStream *stream, const Fiber *fiber,
                               const lua_Debug *ar) {
    char name[MAX_NAME];
    lua_Debug call = {.i_ci = ar->i_ci};
    lua_getinfo(fiber->state, "f", &call);
    TimelineLabel label = find_label(names, fiber, &call, name);
    if (!label)
        return timeline_begin_named(stream, name);
    labels_cache(&names->labels, lua_topointer(fiber->state, -1), label);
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
