/* Hosts whose crash files need a real kernel, and no sanitizer. They say "ready", and wait. */
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <timeline.h>
#include <unistd.h>

static TimelineStream *new_stream(size_t capacity) {
    return timeline_stream(
        timeline_isolate_create("host", &(TimelineOptions){.streams = "GC", .capacity = capacity}),
        "GC");
}

static void record(TimelineStream *gc, int count) {
    for (int i = 0; i < count; i++)
        TIMELINE_INSTANT(gc, "Work");
}

/* It forks with no address space to spare, and its child must not write to its file. */
static bool run_out_of_address_space(void) {
    TimelineStream *gc = new_stream(1 << 24);
    record(gc, 300);
    if (setrlimit(RLIMIT_AS, &(struct rlimit){1 << 20, 1 << 20}) != 0)
        return false;
    record(gc, 100000);
    pid_t child = fork();
    if (child == 0) {
        TIMELINE_BEGIN(gc, "Child");
        _exit(0);
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

int main(int argc, char **argv) {
    if (argc != 2 || timeline_crash_file_start("crashes") != TIMELINE_OK)
        return 2;
    if (strcmp(argv[1], "hang") == 0)
        TIMELINE_BEGIN(new_stream(0), "Stuck");
    for (int i = 0; i < 100000 && strcmp(argv[1], "isolates") == 0; i++)
        record(new_stream(0), 1);
    if (strcmp(argv[1], "release") == 0) {
        TimelineStream *gc = new_stream(1 << 20);
        record(gc, 300000);
        timeline_isolate_release(timeline_stream_isolate(gc));
    }
    if (strcmp(argv[1], "address-space") == 0 && !run_out_of_address_space())
        return 3;
    return write(STDOUT_FILENO, "ready\n", 6) != 6 || getchar() != EOF;
}
