/* A VM with a service. It prints the URI, then obeys one command a line and answers each with one:
 *
 *     isolate NAME SLOTS     starts one, with every stream on; answers its id
 *     isolates NAME COUNT    starts many, NAME-1 and so on, each with one span
 *     end ID                 releases it
 *     spans ID NAME COUNT    records so many on GC, each with a child and an argument
 *     slow ID NAME MICROS    records one that takes so long
 *     old ID NAME            records one that is dated a second ago
 *     begin ID NAME          opens a span; `finish` ends it
 *     tenant ID              answers a tenant's URI; `remove` withdraws it
 *     churn                  starts threads on which isolates come, record and go
 *     heap                   answers the bytes that malloc has handed out
 *     stop                   stops the service
 *
 * Its argument is the most connections. */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timeline_service.h>
#include <unistd.h>

#ifdef UNDER_SANITIZER
size_t __sanitizer_get_current_allocated_bytes(void);
#define HEAP_BYTES __sanitizer_get_current_allocated_bytes()
#else
#define HEAP_BYTES mallinfo2().uordblks
#endif

enum {
    MAX_ISOLATES = 8192,
    CHURNERS = 2
};

static TimelineService *service;
static TimelineIsolate *isolates[MAX_ISOLATES];
static pthread_t churners[CHURNERS];
static size_t churner_count;
static atomic_bool leaving;

#ifdef PATIENT
/* A stop then waits for its listeners with no limit, so that load cannot decide a test. */
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           const struct timespec *deadline) {
    (void)deadline;
    return pthread_cond_wait(condition, mutex);
}
#endif

static TimelineStream *gc_of(TimelineIsolate *isolate) {
    return timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
}

static TimelineIsolate *start_isolate(const char *name, size_t capacity) {
    return timeline_isolate_create(name,
                                   &(TimelineOptions){.capacity = capacity, .streams = "all"});
}

static void record_spans(TimelineIsolate *isolate, const char *name, size_t count) {
    TimelineLabel label = timeline_label(name);
    for (size_t i = 0; i < count; i++) {
        TimelineEvent span = timeline_begin(gc_of(isolate), label);
        TIMELINE_ARG(span, "of", name);
        timeline_end(TIMELINE_BEGIN(gc_of(isolate), "Child"));
        timeline_end(span);
    }
}

static void *churn(void *unused) {
    while (!atomic_load(&leaving)) {
        TimelineIsolate *isolate = start_isolate("brief", 0);
        TimelineTenant *tenant = timeline_tenant_add(service, isolate);
        record_spans(isolate, "Churn", 10);
        usleep(5000);
        timeline_tenant_remove(tenant);
        timeline_isolate_release(isolate);
    }
    return unused;
}

static void start_many(const char *stem, size_t count) {
    for (size_t i = 1; i <= count; i++) {
        char name[128];
        (void)snprintf(name, sizeof name, "%.100s-%zu", stem, i);
        record_spans(start_isolate(name, 0), "Request", 1);
    }
}

static size_t number(const char *word) {
    return word ? strtoul(word, NULL, 10) : 0;
}

static void obey(const char *command, const char *first, const char *second, size_t last) {
    static TimelineEvent open_span;
    static TimelineTenant *tenant;
    TimelineIsolate *isolate = isolates[number(first) % MAX_ISOLATES];
    if (strcmp(command, "isolate") == 0) {
        isolate = start_isolate(first, number(second));
        isolates[timeline_isolate_id(isolate) % MAX_ISOLATES] = isolate;
        printf("%u", timeline_isolate_id(isolate));
    } else if (strcmp(command, "isolates") == 0) {
        start_many(first, number(second));
    } else if (strcmp(command, "end") == 0) {
        timeline_isolate_release(isolate);
    } else if (strcmp(command, "spans") == 0) {
        record_spans(isolate, second, last);
    } else if (strcmp(command, "slow") == 0) {
        TIMELINE_SCOPE_OF(timeline_begin_named(gc_of(isolate), second));
        usleep((useconds_t)last);
    } else if (strcmp(command, "old") == 0) {
        uint64_t then = timeline_now() - 1000000000;
        timeline_emit(gc_of(isolate), &(TimelineEventSpec){.name = second,
                                                           .timed = true,
                                                           .lane = timeline_label("Past"),
                                                           .start = then,
                                                           .end = then + 1000});
    } else if (strcmp(command, "begin") == 0) {
        open_span = timeline_begin_named(gc_of(isolate), second);
    } else if (strcmp(command, "finish") == 0) {
        timeline_end(open_span);
    } else if (strcmp(command, "tenant") == 0) {
        tenant = timeline_tenant_add(service, isolate);
        printf("%s", timeline_tenant_uri(tenant));
    } else if (strcmp(command, "remove") == 0) {
        timeline_tenant_remove(tenant);
    } else if (strcmp(command, "churn") == 0) {
        while (churner_count < CHURNERS)
            pthread_create(&churners[churner_count++], NULL, churn, NULL);
    } else if (strcmp(command, "heap") == 0) {
        printf("%zu", HEAP_BYTES);
    } else if (strcmp(command, "stop") == 0) {
        timeline_service_stop(service);
        service = NULL;
    } else {
        abort();
    }
}

int main(int argc, char **argv) {
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    service = timeline_service_start(&(TimelineServiceOptions){
        .max_connections = argc > 1 ? number(argv[1]) : 0, .rpc.ended_bytes = 64 << 10});
    puts(service ? timeline_service_uri(service) : timeline_last_error());
    char line[1024];
    while (fgets(line, sizeof line, stdin)) {
        char *rest = line;
        const char *command = strsep(&rest, "\t\n");
        const char *first = strsep(&rest, "\t\n");
        const char *second = strsep(&rest, "\t\n");
        obey(command, first, second, number(rest));
        puts("");
    }
    atomic_store(&leaving, true);
    for (size_t i = 0; i < churner_count; i++)
        pthread_join(churners[i], NULL);
    timeline_service_stop(service);
    return 0;
}
