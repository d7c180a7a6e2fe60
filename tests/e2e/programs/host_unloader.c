/* Loads a plugin that brings the library, and unloads it while a thread that used it lives on. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void (*PluginRunFn)(void *stream);

static pthread_barrier_t barrier;

static void *run_and_linger(void *plugin) {
    PluginRunFn run;
    *(void **)&run = dlsym(plugin, "plugin_run");
    run(NULL);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_barrier_init(&barrier, NULL, 2);
    for (int round = 0; round < 3; round++) {
        void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
        if (!plugin)
            return puts(dlerror());
        pthread_t thread;
        pthread_create(&thread, NULL, run_and_linger, plugin);
        pthread_barrier_wait(&barrier);
        dlclose(plugin);
        pthread_barrier_wait(&barrier);
        pthread_join(thread, NULL);
    }
    int status = 1;
    if (fork() == 0)
        _exit(0);
    wait(&status);
    return status != 0;
}
