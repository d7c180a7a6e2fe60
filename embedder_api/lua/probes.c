#include "probes.h"

#include "entries.h"

#include <string.h>

_Static_assert(LUA_VERSION_NUM == 504, "these probes are for Lua 5.4");

/* clang-format off */
PROBE(void, luaC_step, (lua_State *L));
PROBE(void, luaC_fullgc, (lua_State *L, int emergency));
PROBE(void, luaC_changemode, (lua_State *L, int kind));
PROBE(int, lua_load, (lua_State *L, lua_Reader read, void *data, const char *name,
                      const char *mode));
PROBE(void, lua_close, (lua_State *L));
/* clang-format on */

/* Lua installs no header for the collector. This and the luaC functions are as in every 5.4. */
enum {
    KIND_GENERATIONAL = 1
};

typedef enum CollectionKind {
    INCREMENTAL_STEP,
    GENERATIONAL_COLLECTION,
    FULL_COLLECTION,
    EMERGENCY_COLLECTION,
    MODE_SWITCH
} CollectionKind;

typedef struct Collection {
    TimelineEvent event;
    int64_t bytes_before;
} Collection;

static TimelineEvent begin_kind(TimelineStream *gc, CollectionKind kind) {
    switch (kind) {
    case INCREMENTAL_STEP:
        return TIMELINE_BEGIN(gc, "Incremental step");
    case GENERATIONAL_COLLECTION:
        return TIMELINE_BEGIN(gc, "Generational collection");
    case FULL_COLLECTION:
        return TIMELINE_BEGIN(gc, "Full collection");
    case EMERGENCY_COLLECTION:
        return TIMELINE_BEGIN(gc, "Emergency collection");
    default:
        return TIMELINE_BEGIN(gc, "Collector mode switch");
    }
}

static Collection collection_begin(const Binding *binding, lua_State *L, CollectionKind kind) {
    Collection collection = {.bytes_before = -1};
    if (binding && is_on(binding->streams.gc)) {
        collection.bytes_before = heap_bytes(L);
        if (collection.bytes_before >= 0)
            TIMELINE_COUNTER(binding->streams.gc, "Heap", collection.bytes_before);
        collection.event = begin_kind(binding->streams.gc, kind);
    }
    return collection;
}

static void collection_end(const Binding *binding, lua_State *L, Collection collection) {
    int64_t bytes = collection.bytes_before >= 0 ? heap_bytes(L) : -1;
    if (bytes >= 0)
        TIMELINE_ARG(collection.event, "freed", collection.bytes_before - bytes, "heap", bytes);
    timeline_end_alone(collection.event);
    if (bytes >= 0)
        TIMELINE_COUNTER(binding->streams.gc, "Heap", bytes);
}

void __wrap_luaC_step(lua_State *L) {
    Binding *binding = binding_of(L);
    /* A stopped collector is still entered, for nothing. */
    if (binding && is_on(binding->streams.gc) && lua_gc(L, LUA_GCISRUNNING) == 1) {
        Collection collection = collection_begin(
            binding, L, binding->generational ? GENERATIONAL_COLLECTION : INCREMENTAL_STEP);
        __real_luaC_step(L);
        collection_end(binding, L, collection);
    } else {
        __real_luaC_step(L);
    }
    if (binding)
        binding_poll(binding, L);
}

/* An emergency starts inside an allocation, so the allocator is not changed here. */
void __wrap_luaC_fullgc(lua_State *L, int emergency) {
    const Binding *binding = binding_of(L);
    Collection collection =
        collection_begin(binding, L, emergency ? EMERGENCY_COLLECTION : FULL_COLLECTION);
    __real_luaC_fullgc(L, emergency);
    collection_end(binding, L, collection);
}

static _Thread_local bool only_asking_mode;

/* Lua tells the mode only as it sets one, and setting it back would run a full collection. */
bool probes_find_generational(lua_State *L) {
    only_asking_mode = true;
    int mode = lua_gc(L, LUA_GCINC, 0, 0, 0);
    only_asking_mode = false;
    return mode == LUA_GCGEN;
}

void __wrap_luaC_changemode(lua_State *L, int kind) {
    if (only_asking_mode)
        return;
    Binding *binding = binding_of(L);
    bool generational = kind == KIND_GENERATIONAL;
    if (!binding || binding->generational == generational) {
        __real_luaC_changemode(L, kind);
        return;
    }
    binding->generational = generational;
    Collection collection = collection_begin(binding, L, MODE_SWITCH);
    TIMELINE_ARG(collection.event, "mode", generational ? "generational" : "incremental");
    __real_luaC_changemode(L, kind);
    collection_end(binding, L, collection);
}

typedef struct CountingReader {
    lua_Reader read;
    void *data;
    size_t bytes;
} CountingReader;

static const char *read_and_count(lua_State *L, void *data, size_t *size) {
    CountingReader *reader = data;
    const char *piece = reader->read(L, reader->data, size);
    if (piece)
        reader->bytes += *size;
    return piece;
}

/* A chunk with no name is named by its whole text. */
static TimelineValue chunk_name(const char *name) {
    if (!name || *name == '@' || *name == '=')
        return timeline_string(name ? name + 1 : "?");
    TimelineValue start = timeline_string_n(name, strnlen(name, LUA_IDSIZE));
    if (name[start.length])
        start.flags |= TIMELINE_VALUE_CUT;
    return start;
}

int __wrap_lua_load(lua_State *L, lua_Reader read, void *data, const char *name, const char *mode) {
    Binding *binding = binding_of(L);
    if (!binding)
        return __real_lua_load(L, read, data, name, mode);
    binding_poll(binding, L);
    CountingReader reader = {read, data, 0};
    TimelineEvent event =
        TIMELINE_BEGIN(binding->streams.compiler, "Compile", "chunk", chunk_name(name));
    int status = __real_lua_load(L, read_and_count, &reader, name, mode);
    TIMELINE_ARG(event, "bytes", reader.bytes);
    entries_end_with_status(event, L, status);
    return status;
}

void __wrap_lua_close(lua_State *L) {
    Binding *binding = binding_of(L);
    if (!binding || !binding->probed) {
        __real_lua_close(L);
        return;
    }
    TimelineIsolate *isolate = timeline_isolate_retain(binding->isolate);
    bool unasked = binding->unasked;
    TimelineEvent event = TIMELINE_BEGIN(binding->streams.api, "lua_close");
    __real_lua_close(L);
    timeline_end(event);
    vm_end_isolate(isolate, unasked);
}
