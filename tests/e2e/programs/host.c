/* Hosts that treat the library roughly. The first argument picks one. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <timeline.h>
#include <unistd.h>

static TimelineIsolate *isolate;
static TimelineStream *gc;

static void insist(bool truth) {
    if (!truth) {
        puts(timeline_last_error());
        exit(1);
    }
}

/* The lowest priority there is, so that it runs before the library's own. */
__attribute__((constructor(101))) static void before_main(void) {
    isolate =
        timeline_isolate_create("host", &(TimelineOptions){.streams = "GC", .directory = "."});
    gc = timeline_stream(isolate, "GC");
    TIMELINE_INSTANT(gc, "Constructor");
}

static void at_exit(void) {
    TIMELINE_INSTANT(gc, "At exit");
    timeline_isolate_release(isolate);
}

static void run_plugins(char **paths) {
    for (; *paths; paths++) {
        void *plugin = dlopen(*paths, RTLD_NOW);
        insist(plugin);
        void (*run)(TimelineStream *);
        *(void **)&run = dlsym(plugin, "plugin_run");
        run(gc);
        dlclose(plugin);
    }
}

static void fork_a_child(void) {
    TIMELINE_SCOPE(gc, "Fork");
    pid_t child = fork();
    TIMELINE_INSTANT(gc, "Side", "child", TIMELINE_BOOL(child == 0));
    int status = 0;
    insist(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}

static sem_t started;

static void *record_past_shutdown(void *retained) {
    for (int late = 0; late < 1000; late += !timeline_stream_enabled(gc)) {
        TIMELINE_SCOPE(gc, "Outer", "late", late);
        TIMELINE_SCOPE(gc, "Inner");
        if (late % 100 == 1)
            insist(timeline_write(retained, "late.pftrace") == TIMELINE_OK);
        sem_post(&started);
    }
    insist(timeline_isolate_shutdown(retained) == TIMELINE_OK);
    timeline_isolate_release(retained);
    return NULL;
}

static void shut_down_under_threads(void) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, record_past_shutdown, timeline_isolate_retain(isolate));
    for (int i = 0; i < 20000; i++)
        sem_wait(&started);
    insist(timeline_isolate_shutdown(isolate) == TIMELINE_OK);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void print_resident_kib(void) {
    char line[128];
    FILE *statm = fopen("/proc/self/statm", "r");
    insist(statm && fgets(line, sizeof line, statm) && fclose(statm) == 0);
    printf("%ld\n", strtol(strchr(line, ' '), NULL, 10) * (getpagesize() / 1024));
}

static void *live_briefly(void *number) {
    TimelineIsolate *brief = timeline_isolate_create("brief", &(TimelineOptions){.streams = "GC"});
    for (int i = 0; i < 20; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "name %d.%d", *(int *)number, i);
        timeline_end(timeline_begin_named(i % 2 ? gc : timeline_stream(brief, "GC"), name));
    }
    timeline_isolate_release(brief);
    return NULL;
}

static void churn(void) {
    for (int i = 1; i <= 100000; i++) {
        pthread_t thread;
        insist(pthread_create(&thread, NULL, live_briefly, &i) == 0);
        pthread_join(thread, NULL);
        if (i % 20000 == 0)
            print_resident_kib();
    }
}

static void *park(void *records) {
    if (records)
        TIMELINE_INSTANT(gc, "Once");
    sem_post(&started);
    pause();
    return NULL;
}

/* First 2,000 threads that do not record, to show what a thread costs anyway. */
static void park_threads(void) {
    for (int i = 0; i <= 4000; i++) {
        if (i % 2000 == 0)
            print_resident_kib();
        pthread_t thread;
        insist(pthread_create(&thread, NULL, park, i >= 2000 ? gc : NULL) == 0);
        sem_wait(&started);
    }
}

static bool pages_are_huge;
static int huge_mappings;

/* The library maps by this name. It acts as a system does whose huge pages are set to `always`. */
void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset) {
    void *pages = mmap(addr, len, prot, flags, fd, offset);
    if (pages_are_huge && pages != MAP_FAILED) {
        (void)madvise(pages, len, MADV_HUGEPAGE);
        huge_mappings++;
    }
    return pages;
}

static void open_idle_feeds(void) {
    for (int i = 0; i <= 16; i++) {
        TimelineFeed *feed = timeline_feed_open(isolate, 0);
        insist(feed);
        TIMELINE_INSTANT(gc, "Once");
        timeline_trace_free(timeline_feed_take(feed));
        if (i % 16 == 0)
            print_resident_kib();
        pages_are_huge = true;
    }
    insist(huge_mappings >= 16);
}

/* The largest ring cannot be mapped under this cap. */
static void run_out_of_memory(void) {
    setrlimit(RLIMIT_AS, &(struct rlimit){512 << 20, 512 << 20});
    TimelineIsolate *large = timeline_isolate_create(
        "large", &(TimelineOptions){.capacity = TIMELINE_MAX_CAPACITY, .streams = "GC"});
    for (int i = 0; i < 10000; i++)
        TIMELINE_INSTANT(timeline_stream(large, "GC"), "Offered");
    insist(timeline_write(large, "large.trace.json") == TIMELINE_OK);
    timeline_isolate_release(large);
    size_t count = 0;
    while (timeline_isolate_create("one more", NULL))
        count++;
    printf("%zu %s\n", count, timeline_last_error());
}

int main(int argc, char **argv) {
    insist(argc > 1 && atexit(at_exit) == 0 && sem_init(&started, 0, 0) == 0);
    const char *host = argv[1];
    if (strcmp(host, "plugins") == 0)
        run_plugins(argv + 2);
    if (strcmp(host, "fork") == 0)
        fork_a_child();
    if (strcmp(host, "shutdown") == 0)
        shut_down_under_threads();
    if (strcmp(host, "churn") == 0)
        churn();
    if (strcmp(host, "park") == 0)
        park_threads();
    if (strcmp(host, "feeds") == 0)
        open_idle_feeds();
    if (strcmp(host, "memory") == 0)
        run_out_of_memory();
    return 0;
}
