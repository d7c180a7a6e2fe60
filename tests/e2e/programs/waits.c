/* A server with one slow request for each cause, among quick ones.
 *
 *     waits OUT.timeline...            writes each file while one request hangs
 *     waits --hang                     says "hung" once one does, and stays until its input ends
 *     waits --refuse CALL OUT          a request sleeps while seccomp refuses one kind of call
 *     waits --fork OUT                 a child ends a request that its parent began, and serves one
 */
#include <timeline.h>

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PLANTED_MS = 40,
    PLANTED_FAULTS = 3000,
    HOGS = 3,
    QUICK_REQUESTS = 50
};

static TimelineIsolate *isolate;
static TimelineStream *server, *collector;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t has_begun;
static atomic_bool hogs_stop;
static atomic_int waiter_id;

static void require(bool condition, const char *what) {
    if (!condition) {
        (void)fprintf(stderr, "waits: %s failed: %s\n", what, timeline_last_error());
        _exit(1);
    }
}

static double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void spin(void) {
    for (double until = cpu_ms() + PLANTED_MS; cpu_ms() < until;) {
    }
}

static void doze(void) {
    usleep(PLANTED_MS * 1000);
}

static void spin_and_doze(void) {
    spin();
    doze();
}

static void idle(void) {}

static void touch_pages(void) {
    size_t page = (size_t)getpagesize(), size = PLANTED_FAULTS * page;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED, "mmap");
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        ((volatile char *)pages)[at] = 1;
    spin();
}

static void collect(void) {
    TIMELINE_SCOPE(collector, "Collect", "space", "old");
    TIMELINE_SCOPE(collector, "Mark");
    spin();
}

static void take_lock(void) {
    waiter_id = (int)syscall(SYS_gettid);
    sem_post(&has_begun);
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
}

static void serve(const char *cause, void (*work)(void)) {
    TIMELINE_SCOPE(timeline_stream(isolate, "API"), "dispatch");
    TIMELINE_SCOPE(server, "request", "cause", cause);
    TIMELINE_SCOPE(server, "handler");
    work();
}

static void *serve_with_lock(void *cause) {
    serve(cause, take_lock);
    return NULL;
}

static bool waiter_is_asleep(void) {
    char path[64], line[256] = "";
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", waiter_id);
    FILE *file = fopen(path, "r");
    require(file && fgets(line, sizeof line, file) && fclose(file) == 0, path);
    return strstr(line, ") S ") != NULL;
}

/* Returns once the request has waited for the lock, which the caller then holds. */
static pthread_t keep_waiting(char *cause) {
    pthread_t thread;
    pthread_mutex_lock(&table_lock);
    require(pthread_create(&thread, NULL, serve_with_lock, cause) == 0, "pthread_create");
    sem_wait(&has_begun);
    while (!waiter_is_asleep())
        sched_yield();
    doze();
    return thread;
}

static void *hog(void *unused) {
    sem_post(&has_begun);
    while (!hogs_stop) {
    }
    return unused;
}

/* New threads inherit the one CPU. */
static void serve_among_hogs(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0, "sched_setaffinity");
    pthread_t hogs[HOGS];
    for (int i = 0; i < HOGS; i++) {
        require(pthread_create(&hogs[i], NULL, hog, NULL) == 0, "pthread_create");
        sem_wait(&has_begun);
    }
    serve("starved", spin);
    serve("starved and asleep", spin_and_doze);
    hogs_stop = true;
    for (int i = 0; i < HOGS; i++)
        pthread_join(hogs[i], NULL);
}

static void serve_each_cause(void) {
    for (int i = 0; i < QUICK_REQUESTS; i++)
        serve("none", idle);
    serve("busy", spin);
    serve("faults", touch_pages);
    serve("collector", collect);
    pthread_t waiter = keep_waiting((char[]){"lock"});
    pthread_mutex_unlock(&table_lock);
    pthread_join(waiter, NULL);
    serve_among_hogs();
    keep_waiting((char[]){"hung"});
}

/* Of clock_gettime, only the thread's CPU clock is refused. */
static void refuse(const char *call) {
    bool is_clock = strcmp(call, "clock_gettime") == 0;
    uint32_t number = is_clock                         ? SYS_clock_gettime
                      : strcmp(call, "getrusage") == 0 ? SYS_getrusage
                                                       : SYS_pread64;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CLOCK_THREAD_CPUTIME_ID, 0, is_clock),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
            "seccomp");
}

static int lowest_free_descriptor(void) {
    int fd = dup(STDERR_FILENO);
    close(fd);
    return fd;
}

static void serve_while_refused(const char *call) {
    int free_before = lowest_free_descriptor();
    refuse(call);
    errno = EDOM;
    serve("asleep", doze);
    require(errno == EDOM && lowest_free_descriptor() == free_before, "leaving no trace");
}

static void fork_and_go_on_in_child(void) {
    spin();
    pid_t child = fork();
    int status = 0;
    if (child != 0)
        _exit(waitpid(child, &status, 0) != child || status != 0);
    doze();
}

int main(int argc, char **argv) {
    sem_init(&has_begun, 0, 0);
    isolate = timeline_isolate_create("server", &(TimelineOptions){.streams = "all,Threads"});
    server = timeline_stream(isolate, "Server");
    collector = timeline_stream(isolate, "GC");
    TIMELINE_SCOPE(server, "main");
    int first_file = 1;
    if (strcmp(argv[1], "--refuse") == 0) {
        serve_while_refused(argv[2]);
        first_file = 3;
    } else if (strcmp(argv[1], "--hang") == 0) {
        keep_waiting((char[]){"hung"});
        require(puts("hung") >= 0 && fflush(stdout) == 0, "puts");
        _exit(getchar() != EOF);
    } else if (strcmp(argv[1], "--fork") == 0) {
        serve("forked", fork_and_go_on_in_child);
        serve("busy", spin);
        first_file = 2;
    } else {
        serve_each_cause();
    }
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    for (int i = first_file; i < argc; i++)
        require(timeline_trace_write(trace, argv[i], NULL) == TIMELINE_OK, argv[i]);
    _exit(0);
}
