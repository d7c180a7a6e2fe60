#include "process.h"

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
    PyObject *name = call->count > 0 ? PyObject_GetAttrString(call->args[0], "_name") : NULL;
    PyObject *kept = NULL;
    if (name && PyUnicode_Check(name))
        timeline_set_thread_name(values_text(name, &kept));
    Py_XDECREF(kept);
    Py_XDECREF(name);
    PyErr_Clear();
    TimelineRunning before =
        timeline_set_running((TimelineRunning){.isolate = call->binding->isolate});
    PyObject *result = call_original(call);
    timeline_set_running(before);
    return result;
}

/* A worker that is spawned, or comes from the fork server, unpickles this before all else. */
static PyObject *prepare_worker(const Call *call) {
    PyObject *data = call_original(call);
    if (!data || !PyDict_Check(data) || !call->binding->isolate)
        return data;
    PyObject *invitation = process_hooks.invite_worker(call->binding);
    if (!invitation || PyDict_SetItemString(data, "timeline", invitation) != 0)
        PyErr_Clear();
    Py_XDECREF(invitation);
    return data;
}

static void watch_threading(Binding *binding, PyObject *threading) {
    PyObject *class = threading ? PyObject_GetAttrString(threading, "Thread") : NULL;
    if (class)
        stand_in_install(binding, class, NULL, "_bootstrap_inner", run_thread);
    Py_XDECREF(class);
    PyErr_Clear();
}

static void watch_spawning(Binding *binding, PyObject *spawn) {
    if (process_hooks.invite_worker)
        stand_in_install(binding, spawn, NULL, "get_preparation_data", prepare_worker);
    PyErr_Clear();
}

void process_note_import(Binding *binding, PyObject *name, PyObject *module) {
    if (PyUnicode_CompareWithASCIIString(name, "threading") == 0)
        watch_threading(binding, module);
    else if (PyUnicode_CompareWithASCIIString(name, "multiprocessing.spawn") == 0)
        watch_spawning(binding, module);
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
    PyObject *modules = PyImport_GetModuleDict();
    watch_threading(binding, PyDict_GetItemString(modules, "threading"));
    watch_spawning(binding, PyDict_GetItemString(modules, "multiprocessing.spawn"));
    PyObject *posix = PyDict_GetItemString(modules, "posix");
    PyObject *os = PyDict_GetItemString(modules, "os");
    return add_callback(binding, "atexit", "register", NULL, &at_end) &&
           add_callback(binding, "posix", "register_at_fork", "after_in_child", &in_child) &&
           stand_in_install(binding, posix, os, "fork", fork_plainly) &&
           stand_in_install(binding, posix, os, "forkpty", fork_with_terminal) &&
           stand_in_install(binding, posix, os, "_exit", exit_at_once);
}
