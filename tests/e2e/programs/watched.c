/* A host for test_processes.py to look at. It does what its arguments say, in order, prints
 * "ready", and then does what each line of its input says, and prints "done". */
#include <timeline.h>
#include <timeline_service.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define TOKEN "a-token-for-this-test"

static pthread_rwlock_t allocator_lock = PTHREAD_RWLOCK_INITIALIZER;
static TimelineIsolate *isolate;
static TimelineStream *api;
static TimelineService *service;
static sem_t started;

static void require(bool holds) {
    if (!holds) {
        perror(timeline_last_error());
        _exit(1);
    }
}

static TimelineIsolate *make_isolate(const char *name, size_t capacity) {
    TimelineIsolate *made =
        timeline_isolate_create(name, &(TimelineOptions){.streams = "API", .capacity = capacity});
    require(made != NULL);
    return made;
}

/* One letter over and over, which shows any tear. The longer ones outgrow a span's own record. */
static const char *text_for(long number, char text[200]) {
    size_t length = (size_t)(number % 7 * 30 + 1);
    memset(text, 'a' + (int)(number % 26), length);
    text[length] = '\0';
    return text;
}

static TimelineSuspension put_to_sleep(long number) {
    char text[200];
    TimelineMark mark = timeline_mark(isolate);
    (void)TIMELINE_BEGIN(api, "Sleeper", "n", number, "text", text_for(number, text));
    return timeline_suspend(mark);
}

/* Takes the thread through its rounds, in steps of which four make one. */
static void advance(long steps) {
    static _Thread_local long step;
    static _Thread_local TimelineEvent round;
    static _Thread_local TimelineMark mark;
    static _Thread_local TimelineSuspension fiber;
    static _Thread_local uint64_t job, before_last_step;
    char text[200];
    if (step == 0) {
        (void)TIMELINE_BEGIN(api, "Forever");
        fiber = put_to_sleep(0);
    }
    for (long end = step + steps; step != end; step++) {
        long n = step / 4;
        if (step % 4 == 0) {
            timeline_end(round);
            round = TIMELINE_BEGIN(api, "Round", "n", n, "text", text_for(n, text));
        } else if (step % 4 == 1) {
            uint64_t next_job = TIMELINE_ASYNC_BEGIN(api, "Job", "n", n);
            TIMELINE_ASYNC_END(api, job);
            job = next_job;
        } else if (step % 4 == 2) {
            uint64_t now = timeline_now();
            TIMELINE_INSTANT(api, "Step", "n", n, "text", text_for(n, text), "last",
                             before_last_step);
            before_last_step = now;
            mark = timeline_mark(isolate);
            timeline_resume(fiber);
        } else {
            timeline_end(TIMELINE_BEGIN(api, "Inner"));
            fiber = timeline_suspend(mark);
        }
    }
}

static void *record_flat_out(void *unused) {
    advance(20000);
    sem_post(&started);
    for (;;)
        advance(1000);
    return unused;
}

static void *churn_isolates(void *unused) {
    for (long round = 0;; round++) {
        TimelineIsolate *brief = make_isolate("brief", 4096);
        for (long n = 0; n < round % 1500; n++)
            TIMELINE_INSTANT(timeline_stream(brief, "API"), "Brief", "n", n);
        timeline_isolate_release(brief);
        if (round == 0)
            sem_post(&started);
    }
    return unused;
}

static void *deadlock(void *unused) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    TIMELINE_SCOPE(api, "Waiting for a lock", "table", "users");
    sem_post(&started);
    pthread_mutex_lock(&mutex);
    return unused;
}

static void start_threads(void *(*run)(void *), long count) {
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, run, NULL) == 0 && sem_wait(&started) == 0);
    }
}

static void record_steps(TimelineStream *stream, long count) {
    for (long n = 0; n < count; n++)
        TIMELINE_INSTANT(stream, "Step", "n", n);
}

static void leak(long kilobytes) {
    TimelinePool *pool = timeline_pool_create(api, "heap", 0);
    TIMELINE_SCOPE(api, "Leaking");
    for (long i = 0; i < kilobytes; i++)
        timeline_pool_allocate(pool, (char *)pool + i, 1000);
}

static void spin(long milliseconds) {
    TIMELINE_SCOPE(api, "Spinning");
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
    }
}

/* The child says its id, and lives as long as its parent. */
static void fork_worker(void) {
    int ends[2];
    require(pipe(ends) == 0);
    if (fork() != 0)
        return;
    close(ends[1]);
    TIMELINE_INSTANT(api, "In the worker");
    printf("%d\n", getpid());
    (void)fflush(stdout);
    _exit((int)read(ends[0], &(char){0}, 1));
}

static void cover_descriptors(void) {
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDERR_FILENO + 1; fd < 100; fd++)
        require(dup2(null, fd) == fd);
}

static void obey(const char *word, const char *value) {
    long number = strtol(value, NULL, 10);
    if (strcmp(word, "isolate") == 0) {
        isolate = make_isolate(number != 0 ? "main" : value, (size_t)number);
        api = timeline_stream(isolate, "API");
    } else if (strcmp(word, "isolates") == 0) {
        for (long i = 0; i < number; i++)
            record_steps(timeline_stream(make_isolate("one of many", 0), "API"), i % 50);
    } else if (strcmp(word, "steps") == 0) {
        record_steps(api, number);
    } else if (strcmp(word, "sleepers") == 0) {
        for (long n = 1; n <= number; n++)
            put_to_sleep(n);
    } else if (strcmp(word, "async") == 0) {
        (void)TIMELINE_ASYNC_BEGIN(api, "Request", "path", value);
    } else if (strcmp(word, "streams") == 0) {
        require(timeline_set_streams(isolate, value) == TIMELINE_OK);
    } else if (strcmp(word, "leak") == 0) {
        leak(number);
    } else if (strcmp(word, "spin") == 0) {
        spin(number);
    } else if (strcmp(word, "advance") == 0) {
        advance(number);
    } else if (strcmp(word, "busy") == 0) {
        start_threads(record_flat_out, number);
    } else if (strcmp(word, "churn") == 0) {
        start_threads(churn_isolates, 1);
    } else if (strcmp(word, "deadlock") == 0) {
        start_threads(deadlock, 1);
    } else if (strcmp(word, "jam") == 0) {
        pthread_rwlock_wrlock(&allocator_lock);
    } else if (strcmp(word, "serve") == 0) {
        require((service = timeline_service_start(&(TimelineServiceOptions){.token = TOKEN})));
    } else if (strcmp(word, "unserve") == 0) {
        timeline_service_stop(service);
    } else if (strcmp(word, "write") == 0) {
        require(timeline_write(TIMELINE_ALL_ISOLATES, value) == TIMELINE_OK);
    } else if (strcmp(word, "fork") == 0) {
        fork_worker();
    } else if (strcmp(word, "cover") == 0) {
        cover_descriptors();
    } else if (strcmp(word, "undumpable") == 0) {
        require(prctl(PR_SET_DUMPABLE, 0) == 0);
    } else if (strcmp(word, "load") == 0) {
        require(dlopen(value, RTLD_NOW | RTLD_DEEPBIND) != NULL);
    } else {
        require(strcmp(word, "exec") == 0);
        require(execlp(value, value, NULL) == 0);
    }
}

/* An order is WORD or WORD=VALUE. */
static void obey_order(char *order) {
    const char *word = strsep(&order, "=\n");
    obey(word, order ? strsep(&order, "\n") : "");
}

#ifdef AS_PLUGIN
__attribute__((constructor)) static void start_as_plugin(void) {
    obey_order((char[]){"isolate=plugin"});
    record_steps(api, 7);
}
#else
static void *obey_input(void *unused) {
    char line[4096];
    for (puts("ready"); fflush(stdout) == 0 && fgets(line, sizeof line, stdin); puts("done"))
        obey_order(line);
    _exit(0);
    return unused;
}

static void *allocate(size_t size, void *context) {
    (void)context;
    pthread_rwlock_rdlock(&allocator_lock);
    pthread_rwlock_unlock(&allocator_lock);
    return malloc(size);
}

static void release(void *memory, void *context) {
    (void)context;
    free(memory);
}

int main(int argc, char **argv) {
    (void)prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for a kernel with Yama */
    require(timeline_set_allocator(&(TimelineAllocator){allocate, release, NULL}) == TIMELINE_OK);
    require(timeline_configure_from_environment(NULL) == TIMELINE_OK);
    sem_init(&started, 0, 0);
    for (int i = 1; i < argc; i++) {
        char order[4096];
        (void)snprintf(order, sizeof order, "%s", argv[i]);
        if (strcmp(order, "headless") == 0) {
            require(pthread_create(&(pthread_t){0}, NULL, obey_input, NULL) == 0);
            pthread_exit(NULL);
        }
        obey_order(order);
    }
    obey_input(NULL);
}
#endif
