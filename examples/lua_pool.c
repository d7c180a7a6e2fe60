/* A host that runs 1,000 Lua isolates on a pool of threads, with the service on.
 *
 *     cc lua_pool.c $(pkg-config --cflags --libs timeline-lua) -o lua_pool
 *     ./lua_pool [TRACE]
 *
 * Each isolate is a coroutine that serves one request for each turn that it gets, on whichever
 * thread is free. The pool runs until standard input ends, and then writes TRACE if one is named.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <timeline_lua.h>
#include <timeline_service.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

enum {
    ISOLATES = 1000,
    THREADS = 4,
    MIN_TURNS = 3 /* for each isolate, however soon the input ends */
};

static const char script[] =
    "local timeline = require 'timeline'\n"
    "local function render(count)\n"
    "  local rows = {}\n"
    "  for i = 1, count do rows[i] = ('<li>%d</li>'):format(i) end\n"
    "  return table.concat(rows)\n"
    "end\n"
    "for number = 1, math.huge do\n"
    "  local request <close> = timeline.span('Request', 'number', number)\n"
    "  local page = render(math.random(100))\n"
    "  coroutine.yield() -- as if to wait for a database\n"
    "  timeline.annotate(request, 'bytes', #page)\n"
    "end\n";

typedef struct Worker {
    pthread_mutex_t lock; /* a Lua state is for one thread at a time */
    lua_State *state;
    lua_State *coroutine;
} Worker;

static Worker workers[ISOLATES];
static atomic_size_t turns;
static atomic_bool stopping;

static _Noreturn void fail(const char *why) {
    (void)fprintf(stderr, "lua_pool: %s\n", why);
    exit(EXIT_FAILURE);
}

static void start_worker(Worker *worker, size_t number) {
    char name[32];
    (void)snprintf(name, sizeof name, "worker %zu", number);
    lua_State *L = luaL_newstate();
    if (!L)
        fail("out of memory");
    luaL_openlibs(L);

    TimelineLuaOptions options = {.isolate = {.capacity = 512, .streams = "all"},
                                  .calls_capacity = 2048};
    if (!timeline_lua_attach(L, name, &options))
        fail(timeline_last_error());

    *worker = (Worker){PTHREAD_MUTEX_INITIALIZER, L, lua_newthread(L)};
    if (luaL_loadbuffer(worker->coroutine, script, sizeof script - 1, "=worker") != LUA_OK)
        fail(lua_tostring(worker->coroutine, -1));
}

static void *take_turns(void *unused) {
    timeline_set_thread_name("Pool");
    for (;;) {
        size_t turn = atomic_fetch_add(&turns, 1);
        if (turn >= ISOLATES * MIN_TURNS) {
            if (atomic_load(&stopping))
                return unused;
            (void)thrd_sleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        }
        Worker *worker = &workers[turn % ISOLATES];
        int results;
        pthread_mutex_lock(&worker->lock);
        /* The open Request span follows the coroutine to this thread. */
        if (lua_resume(worker->coroutine, NULL, 0, &results) != LUA_YIELD)
            fail(lua_tostring(worker->coroutine, -1));
        pthread_mutex_unlock(&worker->lock);
    }
}

int main(int argc, char **argv) {
    for (size_t i = 0; i < ISOLATES; i++)
        start_worker(&workers[i], i + 1);
    TimelineService *service = timeline_service_start(NULL);
    if (!service)
        fail(timeline_last_error());
    printf("%d isolates at %s\nPress Ctrl-D to stop.\n", ISOLATES, timeline_service_uri(service));
    (void)fflush(stdout);

    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, take_turns, NULL) != 0)
            fail("cannot start a thread");
    while (getchar() != EOF)
        continue;
    atomic_store(&stopping, true);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    if (argc > 1 && timeline_write(TIMELINE_ALL_ISOLATES, argv[1]) != TIMELINE_OK)
        fail(timeline_last_error());
    timeline_service_stop(service);
    for (size_t i = 0; i < ISOLATES; i++)
        lua_close(workers[i].state);
    return EXIT_SUCCESS;
}
