/* A host of the library as a DLL. Threads of Windows' own come and go, and others are still
 * recording when the process exits, which kills them wherever they are. */
#include <timeline.h>

#include <windows.h>

static TimelineStream *stream;

static DWORD WINAPI leave_a_span_open(void *unused) {
    (void)unused;
    TIMELINE_BEGIN(stream, "Left open");
    return 0;
}

static DWORD WINAPI record_and_dump(void *isolate) {
    for (int turn = 0;; turn++) {
        TIMELINE_SCOPE(timeline_stream(isolate, "API"), "Busy", "turn", turn);
        if (turn % 100 == 0)
            timeline_trace_free(timeline_snapshot(isolate, NULL));
    }
    return 0;
}

static DWORD WINAPI record_once(void *isolate) {
    TIMELINE_INSTANT(timeline_stream(isolate, "API"), "Once");
    return 0;
}

/* So that the exit also meets threads that are just starting or ending. */
static DWORD WINAPI start_threads(void *isolate) {
    for (;;) {
        HANDLE thread = CreateThread(NULL, 0, record_once, isolate, 0, NULL);
        WaitForSingleObject(thread, INFINITE);
        CloseHandle(thread);
    }
    return 0;
}

int main(void) {
    if (timeline_configure_from_environment(NULL) != TIMELINE_OK)
        return 1;
    TimelineIsolate *isolate =
        timeline_isolate_create("host", &(TimelineOptions){.streams = "all"});
    stream = timeline_stream(isolate, "GC");
    timeline_stream_set_capacity(stream, 100);
    for (int i = 0; i < 3; i++)
        WaitForSingleObject(CreateThread(NULL, 0, leave_a_span_open, NULL, 0, NULL), INFINITE);
    for (int i = 0; i < 3; i++) {
        CreateThread(NULL, 0, record_and_dump, isolate, 0, NULL);
        CreateThread(NULL, 0, start_threads, isolate, 0, NULL);
    }
    Sleep(50);
    return 7;
}
