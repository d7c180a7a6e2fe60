/* A host that embeds Python twice over, each time with a second interpreter that has its own GIL.
 */
#include <Python.h>

#include <timeline_python.h>

#define CHECK(condition)                                                                           \
    if (!(condition)) {                                                                            \
        (void)fprintf(stderr, "line %d: %s\n", __LINE__, timeline_last_error());                   \
        exit(EXIT_FAILURE);                                                                        \
    }

static const char script[] = "import timeline\n"
                             "def work():\n"
                             "    with timeline.span('span'): yield\n"
                             "list(work())\n";

static void attach_and_run(const char *name) {
    CHECK(!timeline_python_isolate());
    TimelineIsolate *isolate =
        timeline_python_attach(name, &(TimelinePythonOptions){.isolate.directory = "traces"});
    CHECK(isolate && isolate == timeline_python_isolate());
    CHECK(!timeline_python_attach(name, NULL) && !PyErr_Occurred());
    CHECK(timeline_set_streams(isolate, "all,Calls") == TIMELINE_OK);
    TIMELINE_SCOPE(timeline_builtin_stream(isolate, TIMELINE_STREAM_EMBEDDER), "host");
    CHECK(PyRun_SimpleString(script) == 0);
}

int main(void) {
    CHECK(!timeline_python_attach("too early", NULL));
    for (int round = 0; round < 2; round++) {
        Py_Initialize();
        attach_and_run("main");
        PyThreadState *main_state = PyThreadState_Get(), *second = NULL;
        PyInterpreterConfig own_gil = {.check_multi_interp_extensions = 1,
                                       .gil = PyInterpreterConfig_OWN_GIL};
        CHECK(!PyStatus_Exception(Py_NewInterpreterFromConfig(&second, &own_gil)));
        attach_and_run("second");
        Py_EndInterpreter(second);
        PyEval_RestoreThread(main_state);
        CHECK(Py_FinalizeEx() == 0 && timeline_isolate_ids(NULL, 0) == 0);
    }
    return EXIT_SUCCESS;
}
