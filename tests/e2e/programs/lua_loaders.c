/* A host that knows nothing of the timeline. Its threads each make states that load the module and
 * a C library, call them, and are closed, so the links of one are changed while another loads.
 * The arguments are the libraries, one for each thread. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 8,
    ROUNDS = 40
};

/* Each require makes the binding look at what has been loaded since the last. */
static const char script[] =
    "local library, timeline = ..., require 'timeline'\n"
    "for i = 1, 20 do package.preload['m' .. i] = type require('m' .. i) end\n"
    "local process = assert(package.loadlib(library, 'luaopen_process'))()\n"
    "timeline.set_streams('API')\n"
    "assert(process.call(function() end))\n"
    "timeline.set_streams('none')";

static void *run_states(void *library) {
    for (int round = 0; round < ROUNDS; round++) {
        lua_State *L = luaL_newstate();
        luaL_openlibs(L);
        luaL_loadstring(L, script);
        lua_pushstring(L, library);
        if (lua_pcall(L, 1, 0, 0) != 0) {
            (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
            abort();
        }
        lua_close(L);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MAX_THREADS];
    int count = 0;
    for (; count < argc - 1 && count < MAX_THREADS; count++)
        if (pthread_create(&threads[count], NULL, run_states, argv[count + 1]) != 0)
            abort();
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", count * ROUNDS);
    return 0;
}
