/* Takes settings from the environment, prints any errors, and is killed. In between:
 *   keep sample   writes the sample's .timeline file, as in tests/fixtures
 *   keep flood    records in several isolates
 *   keep orphan   leaves a child that lives until its input ends, and stops nothing */
#include "tests/keep/sample.c" /* NOLINT(bugprone-suspicious-include): one file is compiled */

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ISOLATES = 8,
    EVENTS = 100000
};

static void report(TimelineStatus status) {
    if (status != TIMELINE_OK)
        puts(timeline_last_error());
}

static void *record_flood(void *stream) {
    for (int i = 0; i < EVENTS; i++) {
        TIMELINE_SCOPE(stream, "Work");
    }
    return NULL;
}

static void flood(void) {
    for (int i = 0; i < ISOLATES; i++) {
        TimelineIsolate *isolate = timeline_isolate_create("flooded", NULL);
        pthread_t thread;
        if (pthread_create(&thread, NULL, record_flood, timeline_stream(isolate, "GC")) == 0)
            pthread_join(thread, NULL);
    }
}

int main(int argc, char **argv) {
    report(timeline_configure_from_environment(NULL));
    const char *mode = argc == 2 ? argv[1] : "";
    if (strcmp(mode, "orphan") == 0)
        return fork() == 0 ? getchar() != EOF : raise(SIGKILL);
    if (strcmp(mode, "sample") == 0)
        report(timeline_write(record_sample(), "sample.timeline"));
    else
        flood();
    report(timeline_configure_finish());
    (void)fflush(stdout);
    return raise(SIGKILL);
}
