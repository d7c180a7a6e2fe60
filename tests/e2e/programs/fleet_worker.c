/* A process of a fleet. It carries out its arguments in turn:
 *
 *     work=N     N rounds, each with one operation of every sort, and a counter set to the round
 *     threads=N  the same on each of three threads, which then sleep for ever
 *     names=N    a span under each of N names that no other process has
 *     flood=N    the same on a thread of its own, which then ends
 *     value=N    sets a counter
 *     user=N     takes that user's id
 *     open       begins a span and an async operation, and ends neither
 *     crash=DIR  starts a crash file
 *     serve      starts a service, and prints its URI
 *     wait       prints a line, and waits for one
 *     fork       the parent waits for the child, which takes the next two arguments and _exits
 *     kill       ends by SIGKILL
 */
#include <timeline.h>
#include <timeline_service.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static TimelineIsolate *isolate;
static TimelineStream *script;
static pthread_barrier_t threads_have_worked;

static void check(bool holds) {
    if (!holds) {
        (void)fprintf(stderr, "%s\n", timeline_last_error());
        _exit(EXIT_FAILURE);
    }
}

/* From 1 us to 16 ms, and the longer the rarer. */
static uint64_t random_duration(unsigned *seed) {
    unsigned octave = (unsigned)__builtin_ctz((unsigned)rand_r(seed) | 1U << 6);
    return (uint64_t)(1000 + rand_r(seed) % 3000) << (2 * octave);
}

static void work(long rounds) {
    unsigned seed = (unsigned)gettid();
    TimelineLabel function =
        timeline_label_at(&(TimelineSource){.name = "handle", .file = "shop.lua", .line = 7});
    for (long round = 1; round <= rounds; round++) {
        uint64_t id = TIMELINE_ASYNC_BEGIN(script, "Fetch", "round", round);
        TimelineMark mark = timeline_mark(isolate);
        /* An argument moves the cells that tell of its earlier piece by half a slot. */
        TimelineEvent task = round % 2 ? TIMELINE_BEGIN(script, "Task")
                                       : TIMELINE_BEGIN(script, "Task", "round", round);
        TimelineSuspension asleep = timeline_suspend(mark);
        timeline_end(timeline_begin(script, function));
        timeline_end(timeline_begin_named(script, "Say \"hi\"\\\n\xff"));
        timeline_end(TIMELINE_BEGIN(script, "Query", "table", "orders"));
        timeline_resume(asleep);
        timeline_end(task);
        TIMELINE_ASYNC_END(script, id);
        uint64_t now = timeline_now();
        TIMELINE_SPAN_ON(script, timeline_label("Requests"), now, now + random_duration(&seed),
                         "Request");
        TIMELINE_FRAME(script, "Tick");
        TIMELINE_COUNTER(script, "Round", round);
    }
}

static void *work_and_sleep(void *rounds) {
    work(*(const long *)rounds);
    pthread_barrier_wait(&threads_have_worked);
    for (;;)
        pause();
    return NULL;
}

static void work_on_threads(long rounds) {
    enum {
        THREADS = 3
    };
    pthread_barrier_init(&threads_have_worked, NULL, THREADS + 1);
    pthread_t thread;
    for (int i = 0; i < THREADS; i++)
        check(pthread_create(&thread, NULL, work_and_sleep, &rounds) == 0);
    pthread_barrier_wait(&threads_have_worked);
}

static void *use_names(void *count) {
    for (long i = 0; i < *(const long *)count; i++) {
        char name[64];
        (void)snprintf(name, sizeof name, "user %d/%ld", gettid(), i);
        timeline_end(timeline_begin_named(script, name));
    }
    return NULL;
}

static void carry_out(const char *step) {
    const char *value = step + strcspn(step, "=") + (strchr(step, '=') != NULL);
    long count = strtol(value, NULL, 10);
    char line[8];
    if (strncmp(step, "work=", 5) == 0) {
        work(count);
    } else if (strncmp(step, "threads=", 8) == 0) {
        work_on_threads(count);
    } else if (strncmp(step, "names=", 6) == 0) {
        use_names(&count);
    } else if (strncmp(step, "flood=", 6) == 0) {
        pthread_t thread;
        check(pthread_create(&thread, NULL, use_names, &count) == 0 &&
              pthread_join(thread, NULL) == 0);
    } else if (strncmp(step, "value=", 6) == 0) {
        TIMELINE_COUNTER(script, "Value", count);
    } else if (strncmp(step, "user=", 5) == 0) {
        check(setuid((uid_t)count) == 0);
    } else if (strcmp(step, "open") == 0) {
        TIMELINE_ASYNC_BEGIN(script, "Fetch");
        timeline_begin_named(script, "Stuck");
    } else if (strncmp(step, "crash=", 6) == 0) {
        check(timeline_crash_file_start(value) == TIMELINE_OK);
    } else if (strcmp(step, "serve") == 0) {
        check(timeline_service_serve(0) == TIMELINE_OK);
        puts(timeline_service_uri(timeline_service_shared()));
    } else if (strcmp(step, "wait") == 0) {
        check(puts("waiting") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin));
    } else {
        check(strcmp(step, "kill") == 0 && raise(SIGKILL) == 0);
    }
}

int main(int argc, char **argv) {
    check(timeline_configure_from_environment(NULL) == TIMELINE_OK);
    isolate =
        timeline_isolate_create("worker", &(TimelineOptions){.capacity = 1024, .streams = "all"});
    script = timeline_stream(isolate, "Script");
    check(script != NULL);
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "fork") != 0) {
            carry_out(argv[i]);
            continue;
        }
        pid_t child = fork();
        if (child == 0) {
            carry_out(argv[i + 1]);
            carry_out(argv[i + 2]);
            _exit(EXIT_SUCCESS);
        }
        check(waitpid(child, NULL, 0) == child);
        i += 2;
    }
    return EXIT_SUCCESS;
}
