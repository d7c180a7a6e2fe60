/* Takes the service's place in a binding's launcher and module, and loads it when it is first
 * started. Loading libwebsockets and OpenSSL takes several times as long as all of a small VM's own
 * start-up. The library finds the core in the program or module that loads it. */
#include <timeline_service.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static struct {
    TimelineStatus (*serve)(uint16_t port);
    TimelineService *(*shared)(void);
    const char *(*uri)(const TimelineService *service);
    void (*stop)(TimelineService *service);
} library;

static bool is_loaded;
static char load_error[256];

#define FIND(handle, name) (*(void **)&library.name = dlsym(handle, "timeline_service_" #name))

static void load(void) {
    void *handle = dlopen("libtimeline-service.so.0", RTLD_NOW);
    if (handle && FIND(handle, serve) && FIND(handle, shared) && FIND(handle, uri) &&
        FIND(handle, stop))
        /* Release: pairs with the load in loaded. */
        __atomic_store_n(&is_loaded, true, __ATOMIC_RELEASE);
    else
        (void)snprintf(load_error, sizeof load_error, "%s", dlerror());
}

static bool loaded(void) {
    return __atomic_load_n(&is_loaded, __ATOMIC_ACQUIRE);
}

TimelineStatus timeline_service_serve(uint16_t port) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded() ? library.serve(port)
                    : timeline_fail(TIMELINE_ERROR_IO, "cannot load the service: %s", load_error);
}

TimelineService *timeline_service_shared(void) {
    return loaded() ? library.shared() : NULL;
}

const char *timeline_service_uri(const TimelineService *service) {
    return loaded() ? library.uri(service) : "";
}

void timeline_service_stop(TimelineService *service) {
    if (loaded())
        library.stop(service);
}
