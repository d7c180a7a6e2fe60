#include "state.h"

#include <string.h>
#include <timeline/companions.h>

/* ---- What LuaJIT keeps to itself ---- */

enum {
    WORDS_SEARCHED = 256 /* the state that they are in is several times as large */
};

typedef struct Search {
    const int32_t *words, *found;
} Search;

static int search_for_running(lua_State *L) {
    Search *search = lua_touserdata(L, 1);
    for (size_t i = 0; i < WORDS_SEARCHED && !search->found; i++)
        if (search->words[i] == (int32_t)(uintptr_t)L)
            search->found = &search->words[i];
    return 0;
}

static int do_nothing(lua_State *L) {
    (void)L;
    return 0;
}

/* The running coroutine is further on in the global state than the hooks' flags, at a place that
 * depends on the build, so a trial finds it. */
static void find_private_fields(Jit *jit, lua_State *L) {
    static uint8_t no_flags;
    uint8_t *flags = private_fields_are_known ? luajits_hook_flags(L) : &no_flags;
    jit->hook_flags = flags;
    if (!private_fields_are_known)
        return;
    Search search = {(const int32_t *)(const void *)(flags - (uintptr_t)flags % sizeof(int32_t)),
                     NULL};
    call_protected(lua_newthread(L), search_for_running, &search);
    if (call_protected(L, do_nothing, NULL) && search.found &&
        *search.found == (int32_t)(uintptr_t)L)
        jit->running_coroutine = search.found;
    lua_pop(L, 1);
}

/* ---- The parts that are in Lua ---- */

#define EMBED(stem)                                                                                \
    __asm__(".pushsection .rodata\n" #stem "_source:\n"                                            \
            ".incbin \"embedder_api/lua/jit/" #stem ".lua\"\n"                                     \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char stem##_source[] __attribute__((visibility("hidden")))
EMBED(traces);
EMBED(spans);
EMBED(requests);

/* The module is on top of the stack. A host need not open all of Lua's libraries, and then the
 * module goes without the part that needs them. */
static void run_part(Jit *jit, lua_State *L, const char *source,
                     int (*push_arguments)(Jit *jit, lua_State *L, int module)) {
    int module = lua_gettop(L);
    if (luaL_loadbuffer(L, source, strlen(source), "=timeline") != LUA_OK)
        lua_error(L);
    (void)lua_pcall(L, push_arguments(jit, L, module), 0, 0);
    lua_settop(L, module);
}

/* The library's stream exists once a list has named it. */
static TimelineStream *samples_of(TimelineIsolate *isolate) {
    if (!vm_find_stream(isolate, "Samples"))
        timeline_switch_streams_(isolate, "Samples", false);
    return timeline_stream(isolate, "Samples");
}

/* Like the binding, it is a userdata that outlasts every finalizer. */
static Jit *new_jit(Binding *binding, lua_State *L) {
    Jit *jit = lua_newuserdata(L, sizeof *jit);
    *jit = (Jit){.binding = binding, .samples = samples_of(binding->isolate)};
    lua_setfield(L, LUA_REGISTRYINDEX, "timeline.jit");
    find_private_fields(jit, L);
    run_part(jit, L, traces_source, traces_push_arguments);
    return jit;
}

void jit_open(Binding *binding, lua_State *L) {
    if (!binding->jit)
        binding->jit = new_jit(binding, L);
    if (binding->jit->running_coroutine)
        run_part(binding->jit, L, spans_source, spans_push_arguments);
    run_part(binding->jit, L, requests_source, requests_push_arguments);
    binding_poll(binding, L);
}

void jit_close(Binding *binding) {
    profiler_forget(binding);
    requests_free(binding->jit);
    binding->jit->samples = timeline_stream(NULL, "Samples");
}
