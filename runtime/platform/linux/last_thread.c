#include "runtime/platform/last_thread.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/platform/linux/proc.h"
#include "runtime/platform/mutex.h"
#include "runtime/platform/os.h"
#include "runtime/platform/thread.h"

#if SYSTEM_LINUX && SYSTEM_HAS_LIBRARY_THREADS

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WATCHER_FIRST_PAUSE_NS = 1000 * 1000,
    WATCHER_LONGEST_PAUSE_NS = 100 * 1000 * 1000
};

static const char task_directory[] = "/proc/self/task";

/* The key's only use is to call starter_exits. */
static pthread_key_t starter_key;
static bool starter_key_made; /* relaxed: it changes only at load and at exit */

static struct {
    Mutex lock;             /* guards the rest, but `bell` */
    size_t library_threads; /* the watcher is one */
    size_t starters;        /* the live host threads that have started one */
    sigset_t signals;       /* what the latest starter to exit had blocked */
    bool main_has_exited, watcher_is_starting, exiting;
    TimelineThread_ *watcher; /* it ends when it finds another here */
    Bell bell;
} lifetime;

/* The name holds the thread's id, since a thread that a host's callback starts inherits it. */
static void library_thread_name(char name[OS_THREAD_NAME_BYTES], LibraryThreadKind kind,
                                uint32_t id) {
    (void)snprintf(name, OS_THREAD_NAME_BYTES, LIBRARY_THREAD_PREFIX "%c%x", kind, id & 0xffffff);
}

void library_thread_take_name(LibraryThreadKind kind) {
    char name[OS_THREAD_NAME_BYTES];
    library_thread_name(name, kind, os_thread_id());
    prctl(PR_SET_NAME, name);
}

/* Of the watchers of several copies of the library, the one with the lowest id ends the process. */
static bool thread_lets_watcher_exit(uint32_t id) {
    char name[OS_THREAD_NAME_BYTES], plain[OS_THREAD_NAME_BYTES], watcher[OS_THREAD_NAME_BYTES];
    library_thread_name(plain, LIBRARY_THREAD_PLAIN, id);
    library_thread_name(watcher, LIBRARY_THREAD_WATCHER, id);
    return os_other_thread_name(id, name) &&
           (strcmp(name, plain) == 0 || (strcmp(name, watcher) == 0 && id >= os_thread_id()));
}

static bool host_threads_have_ended(void) {
    uint32_t main_id = os_process_id();
    DIR *tasks = os_main_thread_has_ended() ? opendir(task_directory) : NULL;
    if (!tasks)
        return false;
    size_t entries = 0;
    bool ended = true;
    for (const struct dirent *task; ended && (task = readdir(tasks)); entries++) {
        uint32_t id = (uint32_t)strtoul(task->d_name, NULL, 10);
        ended = id == 0 || id == main_id || thread_lets_watcher_exit(id);
    }
    (void)closedir(tasks);
    /* A listing can miss a thread while others come and go, but the directory's links count all. */
    struct stat info;
    return ended && stat(task_directory, &info) == 0 && info.st_nlink == entries;
}

static void take_hosts_signals(void *signals) {
    pthread_sigmask(SIG_SETMASK, signals, NULL);
}

static void exit_for_host(void *signals) {
    take_hosts_signals(signals);
    exit(EXIT_SUCCESS);
}

static void watcher_run(void *unused) {
    (void)unused;
    library_thread_take_name(LIBRARY_THREAD_WATCHER);
    for (uint64_t pause = WATCHER_FIRST_PAUSE_NS;;
         pause = LESSER(2 * pause, WATCHER_LONGEST_PAUSE_NS)) {
        uint32_t heard = bell_listen(&lifetime.bell);
        bool ended = host_threads_have_ended();
        mutex_acquire(&lifetime.lock);
        bool wanted =
            lifetime.watcher_is_starting || lifetime.watcher == thread_role.library_thread;
        bool main_has_exited = lifetime.main_has_exited;
        sigset_t signals = lifetime.signals;
        lifetime.exiting |= wanted && ended;
        mutex_release(&lifetime.lock);
        if (!wanted)
            return;
        if (ended)
            timeline_call_host_(exit_for_host, &signals);
        /* With no /proc the end cannot be seen, but a signal can still bring it about. */
        if (main_has_exited && thread_role.owns_descriptors && access(task_directory, F_OK) != 0)
            timeline_call_host_(take_hosts_signals, &signals);
        bell_wait(&lifetime.bell, heard, pause);
    }
}

static void starter_exits(void *unused) {
    (void)unused;
    mutex_acquire(&lifetime.lock);
    pthread_sigmask(SIG_SETMASK, NULL, &lifetime.signals);
    lifetime.main_has_exited |= os_thread_id() == os_process_id();
    bool needed = --lifetime.starters == 0 && lifetime.library_threads != 0 && !lifetime.watcher &&
                  !lifetime.watcher_is_starting;
    lifetime.watcher_is_starting |= needed;
    mutex_release(&lifetime.lock);
    if (!needed)
        return;
    thread_role.is_exiting = true;
    TimelineThread_ *watcher = timeline_thread_start_(
        &(TimelineThreadPlan_){.run = watcher_run, .owns_descriptors = true});
    mutex_acquire(&lifetime.lock);
    lifetime.watcher = watcher;
    lifetime.watcher_is_starting = false;
    mutex_release(&lifetime.lock);
}

void last_thread_count_start(void) {
    bool is_new_starter = LOAD_RELAXED(starter_key_made) && !thread_role.library_thread &&
                          !thread_role.is_exiting && !pthread_getspecific(starter_key) &&
                          pthread_setspecific(starter_key, &lifetime) == 0;
    mutex_acquire(&lifetime.lock);
    lifetime.library_threads++;
    lifetime.starters += is_new_starter;
    mutex_release(&lifetime.lock);
}

void last_thread_count_end(void) {
    mutex_acquire(&lifetime.lock);
    /* One of the library's own threads may be the last, and then the watcher has yet to exit. */
    bool idle = --lifetime.library_threads == 1 && !lifetime.exiting && !thread_role.library_thread;
    TimelineThread_ *watcher = idle ? lifetime.watcher : NULL;
    if (watcher)
        lifetime.watcher = NULL;
    mutex_release(&lifetime.lock);
    if (watcher) {
        bell_ring(&lifetime.bell);
        timeline_thread_join_(watcher);
    }
}

static void lifetime_forget_in_child(void) {
    memset(&lifetime, 0, sizeof lifetime);
    thread_role.library_thread = NULL;
    if (starter_key_made)
        pthread_setspecific(starter_key, NULL);
}

__attribute__((constructor(101))) static void lifetime_prepare(void) {
    starter_key_made = pthread_key_create(&starter_key, starter_exits) == 0;
    pthread_atfork(NULL, NULL, lifetime_forget_in_child);
}

/* A plugin that holds the static library can be unloaded while its threads live on. */
__attribute__((destructor(101))) static void delete_starter_key(void) {
    if (EXCHANGE_ACQ_REL(starter_key_made, false))
        pthread_key_delete(starter_key);
}

#endif
