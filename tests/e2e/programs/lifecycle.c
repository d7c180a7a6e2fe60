/* A server's life, as a list of steps on the command line; `steps` below names them. It takes its
 * settings from the environment. Each span has a serial number, so that a test can find every one.
 *
 * "fork ... end" runs the steps between in a child, which then calls exit unless a step has ended
 * it. The parent goes on after "end", and waits for its children at "wait". */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <timeline_service.h>
#include <unistd.h>

enum {
    DATABASES = 8,
    NOBODY = 65534,
    SLOW_NS = 30 * 1000 * 1000
};

static char **next_word;
static TimelineIsolate *isolate;
static TimelineStream *gc;
static int databases[DATABASES];

/* As in some VMs. It must not leave the library's threads short of stack. */
__attribute__((used)) static _Thread_local char per_thread[1000 << 10];

static void require(bool holds, const char *what) {
    if (!holds) {
        perror(what);
        _exit(99);
    }
}

static const char *word(void) {
    require(*next_word, "a step lacks its argument");
    return *next_word++;
}

static long number(void) {
    return strtol(word(), NULL, 10);
}

static void say(const char *text) {
    require(printf("%s\n", text) > 0 && fflush(stdout) == 0, "stdout");
}

/* ---- Recording ---- */

static void create_isolate(void) {
    isolate = timeline_isolate_create("main", &(TimelineOptions){.streams = "GC"});
    gc = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
}

static void release_isolate(void) {
    timeline_isolate_release(isolate);
}

static void record(long first, long count) {
    for (long serial = first; serial < first + count; serial++) {
        TIMELINE_SCOPE(gc, "Work", "serial", serial);
    }
}

static void work(void) {
    long first = number();
    record(first, number());
}

static void *record_range(void *range) {
    record(((long *)range)[0], ((long *)range)[1]);
    return NULL;
}

/* Four new threads share the work. */
static void work_on_threads(void) {
    long first = number(), each = number() / 4, ranges[4][2];
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) {
        ranges[i][0] = first + i * each;
        ranges[i][1] = each;
        require(pthread_create(&threads[i], NULL, record_range, ranges[i]) == 0, "pthread_create");
    }
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static long handler_next, handler_end;

static void record_in_handler(int signal) {
    (void)signal;
    long count = handler_end - handler_next < 1000 ? handler_end - handler_next : 1000;
    record(handler_next, count);
    __atomic_store_n(&handler_next, handler_next + count, __ATOMIC_RELAXED);
}

static void ring_alarms(void (*handler)(int), long microseconds) {
    struct sigaction action = {.sa_handler = handler};
    struct timeval period = {.tv_usec = microseconds};
    require(sigaction(SIGALRM, &action, NULL) == 0 &&
                setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0,
            "setitimer");
}

/* Every event comes from a handler that has most likely interrupted malloc. */
static void work_in_handlers(void) {
    handler_next = number();
    handler_end = handler_next + number();
    ring_alarms(record_in_handler, 1000);
    while (__atomic_load_n(&handler_next, __ATOMIC_RELAXED) != handler_end) {
        void *volatile memory = malloc(100000);
        free(memory);
    }
    ring_alarms(SIG_IGN, 0);
}

static void be_slow(void) {
    TIMELINE_SCOPE(gc, "Work", "serial", number());
    for (uint64_t start = timeline_now(); timeline_now() - start < SLOW_NS;)
        usleep(1000);
}

static bool ignore(const TimelineTrace *trace, const TimelineRecord *event, void *context) {
    (void)trace, (void)event, (void)context;
    return true;
}

static void start_sink(void) {
    require(timeline_sink_start(isolate, ignore, NULL), "sink");
}

static void start_recording(void) {
    require(timeline_recording_start(isolate, word(), NULL), "recording");
}

static void start_crash_file(void) {
    require(timeline_crash_file_start(word()) == TIMELINE_OK, timeline_last_error());
}

static void finish(void) {
    say(timeline_configure_finish() == TIMELINE_OK ? "finished" : timeline_last_error());
}

/* ---- Descriptors ---- */

static void open_databases(void) {
    for (int i = 0; i < DATABASES; i++) {
        char name[] = {'d', 'b', (char)('0' + i), '\0'};
        databases[i] = open(name, O_RDWR | O_CREAT, 0600);
        require(databases[i] >= 0, "open");
    }
}

static void close_from(void) {
    closefrom((int)number());
    open_databases();
}

static void cover_descriptors(void) {
    open_databases();
    for (int fd = 3; fd < 256; fd++)
        require(fd == databases[0] || dup2(databases[0], fd) == fd, "dup2");
}

static void check_databases(void) {
    for (int i = 0; i < DATABASES; i++) {
        struct stat info;
        require(fstat(databases[i], &info) == 0 && info.st_size == 0, "a database was touched");
    }
}

static void *close_repeatedly(void *unused) {
    for (;;) {
        closefrom(3);
        open_databases();
        check_databases();
    }
    return unused;
}

static void start_closing(void) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, close_repeatedly, NULL) == 0, "pthread_create");
}

static size_t describe_and_close(void *object, char *text, size_t room, void *context) {
    (void)object, (void)text, (void)room, (void)context;
    closefrom(3);
    open_databases();
    return 0;
}

/* The descriptors are closed after the dump has opened its file. */
static void dump_while_closing(void) {
    timeline_track_objects(isolate, 0, describe_and_close, NULL);
    TIMELINE_INSTANT(gc, "Object", "object", timeline_object(gc, &isolate));
    say(timeline_write(isolate, "dump.json") == TIMELINE_OK ? "written" : timeline_last_error());
}

static size_t describe_aloud(void *object, char *text, size_t room, void *context) {
    (void)object, (void)text, (void)room, (void)context;
    say("described");
    return 0;
}

static void record_object(void) {
    timeline_track_objects(isolate, 0, describe_aloud, NULL);
    TIMELINE_INSTANT(gc, "Object", "object", timeline_object(gc, &isolate));
}

static char *answer_aloud(const char *params, TimelineIsolate *asked, void *context) {
    (void)params, (void)asked, (void)context;
    say("asked");
    return strdup("{}");
}

static void add_method(void) {
    timeline_rpc_add_method(timeline_service_rpc(timeline_service_shared()), "ask", answer_aloud,
                            NULL, NULL);
}

static void close_output(void) {
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
}

/* ---- Forks ---- */

static void fork_worker(void) {
    pid_t child = fork();
    require(child >= 0, "fork");
    for (int depth = child != 0; depth != 0;) {
        const char *skipped = word();
        depth += (strcmp(skipped, "fork") == 0) - (strcmp(skipped, "end") == 0);
    }
}

static void wait_for_workers(void) {
    for (int status; wait(&status) > 0;)
        require(status == 0 || status == SIGKILL, "a worker failed");
}

static void become_daemon(void) {
    require(daemon(1, 1) == 0, "daemon");
}

static void leave_to_child(void) {
    if (fork() != 0)
        _exit(0);
}

static void exit_to_child(void) {
    if (fork() != 0)
        exit(0);
}

static void new_session(void) {
    require(setsid() > 0, "setsid");
}

static void count_threads(void) {
    struct stat tasks;
    require(stat("/proc/self/task", &tasks) == 0, "/proc");
    require(printf("threads %ld\n", (long)tasks.st_nlink - 2) > 0 && fflush(stdout) == 0, "stdout");
}

/* ---- Privileges, namespaces and limits ---- */

static void drop_privileges(void) {
    require(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0, "setuid");
}

static void change_root(void) {
    require(chroot(word()) == 0 && chdir("/") == 0, "chroot");
}

static void change_directory(void) {
    require(chdir(word()) == 0, "chdir");
}

static void new_user_namespace(void) {
    require(unshare(CLONE_NEWUSER) == 0, "unshare");
}

/* A process that has done this can start no thread. */
static void new_process_namespace(void) {
    require(unshare(CLONE_NEWPID) == 0, "unshare");
}

static void limit(int resource) {
    rlim_t value = (rlim_t)number();
    require(setrlimit(resource, &(struct rlimit){value, value}) == 0, "setrlimit");
}

static void limit_file_size(void) {
    limit(RLIMIT_FSIZE);
}

static void limit_address_space(void) {
    limit(RLIMIT_AS);
}

static void limit_descriptors(void) {
    limit(RLIMIT_NOFILE);
    while (open("/dev/null", O_RDONLY) >= 0) {
    }
}

/* As an old kernel in a container does. */
static void refuse_own_descriptors(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close_range, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_unshare, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
            "seccomp");
}

/* ---- Exits ---- */

static void exit_normally(void) {
    exit(0);
}

static void exit_at_once(void) {
    _exit(0);
}

static void exit_quickly(void) {
    quick_exit(0);
}

static void be_killed(void) {
    (void)raise(SIGKILL);
}

static void execute(void) {
    execvp(*next_word, next_word);
    require(false, "exec");
}

static void say_goodbye(void) {
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    record(-1, 1);
    (void)printf("goodbye%s\n", sigismember(&blocked, SIGTERM) ? ", deaf to SIGTERM" : "");
}

static void add_exit_handler(void) {
    require(atexit(say_goodbye) == 0, "atexit");
}

static void exit_from_handler(int signal) {
    (void)signal;
    exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): many programs do */
}

static void work_until_alarm(void) {
    ring_alarms(exit_from_handler, number());
    for (;;)
        record(0, 1000);
}

static void await_input(void) {
    say("ready");
    for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;) {
    }
}

static void sleep_milliseconds(void) {
    usleep((useconds_t)number() * 1000);
}

static void *run_steps(void *unused);

static pthread_t ending_thread;

/* pthread_exit loads libc's unwinder, which a chroot would put out of reach. */
static void *run_steps_afterwards(void *unused) {
    require(pthread_join(ending_thread, NULL) == 0, "pthread_join");
    return run_steps(unused);
}

/* Another thread takes the remaining steps. */
static void end_this_thread(void) {
    pthread_t thread;
    ending_thread = pthread_self();
    require(pthread_create(&thread, NULL, run_steps_afterwards, NULL) == 0, "pthread_create");
    pthread_exit(NULL);
}

static void configure(void) {
    require(timeline_configure_from_environment(timeline_service_serve) == TIMELINE_OK,
            timeline_last_error());
}

static void configure_other_copy(void) {
    void *library = dlopen(word(), RTLD_NOW);
    require(library, "dlopen");
    TimelineStatus (*configure_copy)(TimelineServeFn) = NULL;
    *(void **)&configure_copy = dlsym(library, "timeline_configure_from_environment");
    require(configure_copy && configure_copy(NULL) == TIMELINE_OK, "the other copy");
}

static const struct {
    const char *name;
    void (*take)(void);
} steps[] = {{"configure", configure},
             {"other-copy", configure_other_copy},
             {"isolate", create_isolate},
             {"release", release_isolate},
             {"work", work},
             {"work-on-threads", work_on_threads},
             {"work-in-handlers", work_in_handlers},
             {"work-until-alarm", work_until_alarm},
             {"slow", be_slow},
             {"object", record_object},
             {"sink", start_sink},
             {"recording", start_recording},
             {"crash-file", start_crash_file},
             {"remove-crash-file", timeline_crash_file_remove},
             {"method", add_method},
             {"safe-point", timeline_safe_point},
             {"finish", finish},
             {"closefrom", close_from},
             {"dup2", cover_descriptors},
             {"keep-closing", start_closing},
             {"dump-while-closing", dump_while_closing},
             {"check-databases", check_databases},
             {"close-output", close_output},
             {"fork", fork_worker},
             {"end", exit_normally},
             {"wait", wait_for_workers},
             {"daemon", become_daemon},
             {"fork-and-_exit", leave_to_child},
             {"fork-and-exit", exit_to_child},
             {"setsid", new_session},
             {"threads", count_threads},
             {"setuid", drop_privileges},
             {"chroot", change_root},
             {"chdir", change_directory},
             {"unshare-users", new_user_namespace},
             {"unshare-processes", new_process_namespace},
             {"limit-file-size", limit_file_size},
             {"limit-address-space", limit_address_space},
             {"limit-descriptors", limit_descriptors},
             {"seccomp", refuse_own_descriptors},
             {"_exit", exit_at_once},
             {"quick_exit", exit_quickly},
             {"kill", be_killed},
             {"exec", execute},
             {"atexit", add_exit_handler},
             {"pthread_exit", end_this_thread},
             {"sleep", sleep_milliseconds},
             {"pause", await_input}};

static void *run_steps(void *unused) {
    while (*next_word) {
        const char *name = word();
        size_t i = 0;
        while (strcmp(steps[i].name, name) != 0)
            require(++i < sizeof steps / sizeof *steps, name);
        steps[i].take();
    }
    return unused;
}

int main(int argc, char **argv) {
    (void)argc;
    next_word = argv + 1;
    run_steps(NULL);
    return 0;
}
