#include "launcher.h"

#include "embedder_api/python/loading.h"
#include "embedder_api/python/values.h"
#include "embedder_api/vm/isolate.h"
#include "embedder_api/vm/launcher/launch.h"

#include <getopt.h>
#include <timeline/companions.h>

static const char program[] = "python -m timeline";

static const char help[] =
    "Usage: python -m timeline [options] [script | -m module | -c command | -] [args]\n"
    "Runs a program as python does, and records its timeline. Python's other options go before\n"
    "-m timeline.\n"
    "\n%s\n"
    "  --help, --version\n"
    "\n%s\n"
    "Example: python -m timeline --streams all,Calls --dir traces script.py\n"
    "Then open the file in traces/ at https://ui.perfetto.dev.\n";

/* Only the main interpreter sets these, before the script runs. */
static struct {
    LaunchOptions options;
    char **argv; /* the options point into it */
    int option_count;
    bool has_configured;
    pid_t process; /* the one that prints the profile and the notes; 0 once it has */
    TimelineEvent script;
} launcher;

/* Returns the argument count, or -1. */
static int set_arguments(PyObject *list) {
    if (!PyList_Check(list) || launcher.has_configured) {
        PyErr_SetString(PyExc_RuntimeError, "the timeline's launcher takes one list, once");
        return -1;
    }
    int count = (int)PyList_GET_SIZE(list) + 1;
    launcher.argv = calloc((size_t)count + 1, sizeof *launcher.argv);
    for (int i = 0; launcher.argv && i < count; i++) {
        PyObject *bytes = NULL;
        if (i > 0 && !PyUnicode_FSConverter(PyList_GET_ITEM(list, i - 1), &bytes))
            return -1;
        launcher.argv[i] = strdup(bytes ? PyBytes_AS_STRING(bytes) : program);
        Py_XDECREF(bytes);
        if (!launcher.argv[i])
            break;
    }
    if (launcher.argv && launcher.argv[count - 1])
        return count;
    PyErr_NoMemory();
    return -1;
}

static bool flag_is_set(const char *name) {
    PyObject *flags = PySys_GetObject("flags");
    PyObject *flag = flags ? PyObject_GetAttrString(flags, name) : NULL;
    bool is_set = flag && PyObject_IsTrue(flag) == 1;
    Py_XDECREF(flag);
    PyErr_Clear();
    return is_set;
}

/* Takes options up to the program's own words, and returns what ended them. */
static int take_options(int count) {
    launcher.options = (LaunchOptions){.program = program,
                                       .ignore_environment = flag_is_set("ignore_environment")};
    optind = 0;
    int ending = launch_next_option(&launcher.options, count, launcher.argv, "+c:m:");
    bool has_letter = ending == 'c' || ending == 'm';
    launcher.option_count = optind - 1 -
                            (!has_letter                           ? 0
                             : optarg == launcher.argv[optind - 1] ? 2
                                                                   : 1);
    if (!has_letter && strcmp(launcher.argv[launcher.option_count], "--") == 0)
        launcher.option_count--;
    optind = 1;
    return ending;
}

static PyObject *exit_with(long status) {
    PyObject *code = PyLong_FromLong(status);
    if (code)
        PyErr_SetObject(PyExc_SystemExit, code);
    Py_XDECREF(code);
    return NULL;
}

PyObject *launcher_parse(PyObject *module, PyObject *arguments) {
    (void)module;
    int count = set_arguments(arguments);
    if (count < 0)
        return NULL;
    switch (take_options(count)) {
    case LAUNCH_HELP:
        printf(help, launch_options_help, launch_variables_help);
        return exit_with(EXIT_SUCCESS);
    case LAUNCH_VERSION:
        printf("timeline %s (Python %s)\n", timeline_version(), PY_VERSION);
        return exit_with(EXIT_SUCCESS);
    case LAUNCH_MISTAKE:
        (void)fprintf(stderr, "Try '%s --help'.\n", program);
        return exit_with(EXIT_FAILURE);
    default:
        return PyLong_FromLong(launcher.option_count);
    }
}

PyObject *launcher_options(void) {
    PyObject *list = PyList_New(launcher.option_count);
    for (int i = 0; list && i < launcher.option_count; i++) {
        PyObject *option = PyUnicode_DecodeFSDefault(launcher.argv[i + 1]);
        if (!option || PyList_SetItem(list, i, option) != 0)
            Py_CLEAR(list);
    }
    return list;
}

bool launcher_has_configured(TimelinePythonOptions *options) {
    options->calls_capacity = launcher.options.calls_capacity;
    options->calls_threshold = launcher.options.calls_threshold;
    return launcher.has_configured;
}

/* The interpreter is attached already if it has imported timeline, as a fork server's often has.
 * Its isolate then has the wrong capacities, and ends before the settings can give it a file. */
static bool configure(void) {
    const Binding *binding = binding_current();
    if (binding)
        timeline_isolate_shutdown(binding->isolate);
    launcher.has_configured = launch_configure(&launcher.options);
    return launcher.has_configured;
}

static Binding *attach(PyObject *name) {
    TimelinePythonOptions options = {0};
    launcher_has_configured(&options);
    PyObject *kept = NULL;
    const char *text = PyUnicode_Check(name) ? values_text(name, &kept) : "";
    Binding *binding = binding_current();
    if (!binding)
        binding = binding_attach(text, &options);
    else if (!binding_renew_isolate(binding, text, &options))
        binding = NULL;
    Py_XDECREF(kept);
    timeline_set_thread_name("MainThread");
    return binding;
}

void launcher_end_script(void) {
    timeline_end(launcher.script);
}

/* A forked child's files are finished by the core, as the process exits. */
void launcher_finish(void) {
    if (launcher.process != getpid())
        return;
    launcher.process = 0;
    launcher_end_script();
    launch_finish(binding_shut_down_all);
}

PyObject *launcher_start(PyObject *module, PyObject *name) {
    (void)module;
    if (!configure())
        return exit_with(EXIT_FAILURE);
    Binding *binding = attach(name);
    if (!launch_start(binding ? binding->isolate : NULL, &launcher.options) || !binding)
        return exit_with(EXIT_FAILURE);
    binding->unasked = false;
    if (launcher.options.profile)
        timeline_stream_set_enabled(binding->streams.calls, true);
    launcher.process = getpid();
    /* Not at exit: after a KeyboardInterrupt, Python ends itself by the signal. */
    Py_AtExit(launcher_finish);
    Py_RETURN_NONE;
}

/* A worker must neither replace its parent's file nor write into its pipe. */
static void name_own_recording(void) {
    static char path[PATH_MAX];
    TimelineSettings *settings = &launcher.options.settings;
    const char *parents = launch_setting(&launcher.options, settings->out, "TIMELINE_OUT");
    if (!parents || strstr(parents, "%p"))
        return;
    const char *name = strrchr(parents, '/');
    const char *extension = strchr(name ? name : parents, '.');
    if (extension)
        (void)snprintf(path, sizeof path, "%.*s-%%p%s", (int)(extension - parents), parents,
                       extension);
    else
        timeline_print_line_("timeline: a worker cannot share %s, and keeps no recording", parents);
    settings->out = path;
}

PyObject *launcher_join(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *name, *options;
    int count = PyArg_ParseTuple(arguments, "OO", &name, &options) ? set_arguments(options) : -1;
    if (count < 0)
        return NULL;
    take_options(count);
    launcher.options.settings.service = ""; /* the port is the parent's */
    name_own_recording();
    if (!configure())
        Py_RETURN_NONE;
    timeline_keep_tail_(); /* a pool ends its workers by SIGTERM */
    Binding *binding = attach(name);
    if (binding)
        binding->unasked = true;
    else
        vm_report(TIMELINE_ERROR_ARGUMENT);
    Py_RETURN_NONE;
}

/* ---- Running the program. Each prints what is raised, as Python's own main does ---- */

static bool print_if_failed(PyObject *result) {
    if (succeeded(result))
        return true;
    bool is_interrupt = PyErr_Occurred() == PyExc_KeyboardInterrupt;
    PyErr_Print();
    /* Python ends by SIGINT if the latest source that it ran from C has raised this. */
    PyObject *globals = is_interrupt ? PyDict_New() : NULL;
    if (globals)
        succeeded(PyRun_String("raise KeyboardInterrupt", Py_file_input, globals, globals));
    Py_XDECREF(globals);
    PyErr_Clear();
    return false;
}

/* `path` is None for standard input. */
static bool run_file(const Binding *binding, PyObject *path) {
    PyObject *bytes =
        path != Py_None ? PyUnicode_EncodeFSDefault(path) : PyBytes_FromString("<stdin>");
    if (!bytes)
        return print_if_failed(NULL);
    FILE *file = path != Py_None ? fopen(PyBytes_AS_STRING(bytes), "rbe") : stdin;
    if (!file) {
        int error = errno;
        PySys_FormatStderr("%S: can't open file %R: [Errno %d] %s\n",
                           PyList_GetItem(PySys_GetObject("orig_argv"), 0), path, error,
                           strerror(error));
        launch_expect_no_trace();
        Py_Exit(2);
    }
    if (file != stdin)
        loading_expect_compile(binding, path, -1);
    PyCompilerFlags flags = {.cf_feature_version = PY_MINOR_VERSION};
    bool has_run = PyRun_AnyFileExFlags(file, PyBytes_AS_STRING(bytes), file != stdin, &flags) == 0;
    loading_give_up_compile(PyExc_SyntaxError);
    Py_DECREF(bytes);
    return has_run;
}

/* Calls each function of a list, with its arguments. */
static bool run_steps(PyObject *steps) {
    bool has_run = true;
    for (Py_ssize_t i = 0; has_run && i < PyList_GET_SIZE(steps); i++) {
        PyObject *function, *arguments;
        has_run = print_if_failed(
            PyArg_ParseTuple(PyList_GET_ITEM(steps, i), "OO!", &function, &PyTuple_Type, &arguments)
                ? PyObject_Call(function, arguments, NULL)
                : NULL);
    }
    return has_run;
}

PyObject *launcher_run(PyObject *module, PyObject *arguments) {
    PyObject *prepare = PyTuple_GetItem(arguments, 0);
    PyObject *plan = prepare ? PyObject_CallNoArgs(prepare) : NULL;
    PyObject *name, *target;
    if (!plan || !PyArg_ParseTuple(plan, "UO", &name, &target) ||
        !succeeded(launcher_start(module, name))) {
        Py_XDECREF(plan);
        return NULL;
    }
    const Binding *binding = binding_current();
    PyObject *kept = NULL;
    launcher.script =
        TIMELINE_BEGIN(timeline_builtin_stream(binding->isolate, TIMELINE_STREAM_EMBEDDER),
                       "Run script", "name", values_read(name, &kept));
    Py_XDECREF(kept);
    bool has_run = PyList_Check(target) ? run_steps(target) : run_file(binding, target);
    launcher_end_script();
    Py_DECREF(plan);
    /* When the hook returns, Python gives its prompt under -i, and otherwise exits with 1. */
    return has_run && !flag_is_set("inspect") ? exit_with(EXIT_SUCCESS) : Py_NewRef(Py_None);
}
