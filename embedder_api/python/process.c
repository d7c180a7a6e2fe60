#include "process.h"

#include "greenlets.h"
#include "messenger.h"
#include "samples.h"
#include "stand_in.h"
#include "switches.h"
#include "values.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/stat.h>
#include <timeline/companions.h>

ProcessHooks process_hooks;

/* ---- Threads and workers ---- */

/* A thread is sampled once it has said what it runs, and Python's name for it is not the OS's. */
static PyObject *run_thread(const Call *call) {
    const Binding *binding = binding_current();
    TimelineRunning before = timeline_set_running((TimelineRunning){0});
    timeline_set_running(before);
    if (!binding || before.isolate) /* under gevent, it is a greenlet of a thread that has begun */
        return call_original(call);
    PyObject *name = call->count > 0 ? PyObject_GetAttrString(call->args[0], "_name") : NULL;
    PyObject *kept = NULL;
    if (name && PyUnicode_Check(name))
        timeline_set_thread_name(values_text(name, &kept));
    Py_XDECREF(kept);
    Py_XDECREF(name);
    PyErr_Clear();
    timeline_set_running((TimelineRunning){.isolate = binding->isolate});
    PyObject *result = call_original(call);
    timeline_set_running(before);
    return result;
}

/* A worker that is spawned, or comes from the fork server, unpickles this before all else. */
static PyObject *prepare_worker(const Call *call) {
    PyObject *data = call_original(call);
    const Binding *binding = data && PyDict_Check(data) ? binding_current() : NULL;
    if (!binding)
        return data;
    PyObject *invitation = process_hooks.invite_worker(binding);
    if (!invitation || PyDict_SetItemString(data, "timeline", invitation) != 0)
        PyErr_Clear();
    Py_XDECREF(invitation);
    return data;
}

static void watch_threading(Binding *binding, PyObject *threading) {
    static StandIn start = {.name = "_bootstrap_inner", .run = run_thread};
    PyObject *class = PyObject_GetAttrString(threading, "Thread");
    stand_in_for_function(binding, &start, class);
    Py_XDECREF(class);
}

static void watch_spawning(Binding *binding, PyObject *spawn) {
    static StandIn prepare = {.name = "get_preparation_data", .run = prepare_worker};
    if (process_hooks.invite_worker)
        stand_in_for_function(binding, &prepare, spawn);
}

static const struct {
    const char *name;
    void (*watch)(Binding *binding, PyObject *module);
} watched_modules[] = {{"threading", watch_threading},
                       {"multiprocessing.spawn", watch_spawning},
                       {"greenlet", greenlets_note_import}};

void process_note_import(Binding *binding, PyObject *name, PyObject *module) {
    for (size_t i = 0; i < Py_ARRAY_LENGTH(watched_modules); i++)
        if (PyUnicode_CompareWithASCIIString(name, watched_modules[i].name) == 0)
            watched_modules[i].watch(binding, module);
}

/* ---- Forks ---- */

/* Python warns of a fork if the kernel counts several threads. The library's own are safe to fork
 * beside, so while there are any, the stand-ins fork by themselves and count only the others. */
static bool forks_by_itself(const Call *call) {
    return call->count == 0 && !call->names && timeline_thread_count_() > 0 && !Py_IsFinalizing() &&
           PyInterpreterState_Get() == PyInterpreterState_Main();
}

/* False if the warning has become an error, as it can from Python 3.15. */
static bool warn_of_other_threads(const char *function) {
    struct stat tasks; /* the folder has a link for each thread, and two more */
    if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink - 2 <= 1 + timeline_thread_count_())
        return true;
    if (PyErr_WarnFormat(PyExc_DeprecationWarning, 1,
                         "This process (pid=%d) is multi-threaded, use of %s() may lead to "
                         "deadlocks in the child.",
                         getpid(), function) == 0)
        return true;
    if (PY_VERSION_HEX >= 0x030f0000)
        return false;
    PyErr_Clear();
    return true;
}

/* `terminal` is NULL for a plain fork. Returns -1 with an exception. */
static pid_t fork_interpreter(const char *function, const char *audit_event, int *terminal) {
    if (PySys_Audit(audit_event, NULL) != 0)
        return -1;
    PyOS_BeforeFork();
    pid_t child = terminal ? forkpty(terminal, NULL, NULL, NULL) : fork();
    int error = errno;
    if (child == 0) {
        PyOS_AfterFork_Child();
        return 0;
    }
    PyOS_AfterFork_Parent();
    if (!warn_of_other_threads(function))
        return -1;
    errno = error;
    if (child < 0)
        PyErr_SetFromErrno(PyExc_OSError);
    return child;
}

static PyObject *fork_plainly(const Call *call) {
    if (!forks_by_itself(call))
        return call_original(call);
    pid_t child = fork_interpreter("fork", "os.fork", NULL);
    return child < 0 ? NULL : PyLong_FromPid(child);
}

static PyObject *fork_with_terminal(const Call *call) {
    if (!forks_by_itself(call))
        return call_original(call);
    int terminal = -1;
    pid_t child = fork_interpreter("forkpty", "os.forkpty", &terminal);
    if (PY_VERSION_HEX >= 0x030f0000 && child > 0)
        (void)fcntl(terminal, F_SETFD, FD_CLOEXEC);
    return child < 0 ? NULL : Py_BuildValue("Ni", PyLong_FromPid(child), terminal);
}

static PyObject *after_fork_in_child(Binding *binding, PyObject *unused) {
    (void)unused;
    if (binding->isolate) {
        samples_start(binding);
        switches_start(binding);
    }
    Py_RETURN_NONE;
}

/* ---- Exits ---- */

static PyObject *exit_at_once(const Call *call) {
    bool has_one_argument = call->count + (call->names ? PyTuple_GET_SIZE(call->names) : 0) == 1;
    int overflow = 0;
    long status = has_one_argument && PyLong_Check(call->args[0])
                      ? PyLong_AsLongAndOverflow(call->args[0], &overflow)
                      : LONG_MAX;
    if (!overflow && status >= INT_MIN && status <= INT_MAX) { /* or else Python raises */
        if (process_hooks.exit_at_once)
            process_hooks.exit_at_once();
        timeline_finish_process_();
    }
    return call_original(call);
}

static PyObject *before_interpreter_ends(Binding *binding, PyObject *unused) {
    (void)unused;
    if (messenger_refuse_visits(binding)) {
        PyThreadState *state = PyEval_SaveThread();
        messenger_await_end_of_visit(binding);
        PyEval_RestoreThread(state);
    }
    if (process_hooks.end_script && binding->interpreter == PyInterpreterState_Main())
        process_hooks.end_script();
    Py_RETURN_NONE;
}

/* Calls `module.function(keyword=callback)`; with no keyword, `module.function(callback)`. */
static bool add_callback(Binding *binding, const char *module, const char *function,
                         const char *keyword, PyMethodDef *definition) {
    PyObject *add = imported(module, function);
    PyObject *callback = add ? binding_function(binding, definition) : NULL;
    PyObject *names = callback && keyword ? Py_BuildValue("(s)", keyword) : NULL;
    bool added = callback && (names || !keyword) &&
                 succeeded(PyObject_Vectorcall(add, &callback, keyword ? 0 : 1, names));
    Py_XDECREF(names);
    Py_XDECREF(callback);
    Py_XDECREF(add);
    return added;
}

bool process_start(Binding *binding) {
    static PyMethodDef at_end = {"timeline_at_end", AS_METHOD(before_interpreter_ends), METH_NOARGS,
                                 NULL};
    static PyMethodDef in_child = {"timeline_in_child", AS_METHOD(after_fork_in_child), METH_NOARGS,
                                   NULL};
    static StandIn builtins[] = {{.name = "fork", .run = fork_plainly},
                                 {.name = "forkpty", .run = fork_with_terminal},
                                 {.name = "_exit", .run = exit_at_once}};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(builtins); i++)
        stand_in_for_builtin(binding, &builtins[i], "posix");
    for (size_t i = 0; i < Py_ARRAY_LENGTH(watched_modules); i++) {
        PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), watched_modules[i].name);
        if (module)
            watched_modules[i].watch(binding, module);
    }
    return add_callback(binding, "atexit", "register", NULL, &at_end) &&
           add_callback(binding, "posix", "register_at_fork", "after_in_child", &in_child);
}
