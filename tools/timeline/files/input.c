/* Reads a command's files, and shows what there is to say about them. */
#include "runtime/formats/input.h"
#include "tools/timeline/remote/remote.h"
#include "tools/timeline/remote/target.h"
#include "tools/timeline/tool.h"

static void show_reading(uint64_t bytes, uint64_t total_bytes) {
    progress_show("Reading", bytes, total_bytes);
}

bool inputs_are_distinct(const char *const *paths, size_t count) {
    size_t standard = 0;
    for (size_t i = 0; i < count; i++)
        standard += strcmp(paths[i], "-") == 0;
    if (standard > 1)
        fail("only one file can be standard input");
    return standard <= 1;
}

TimelineTrace *load_with(const char *const *paths, size_t count, ReadOptions options) {
    Warnings warnings = {0};
    options.show_progress = show_reading;
    TimelineTrace *trace = traces_open(paths, count, &options, &warnings);
    progress_end();
    for (size_t i = 0; i < warnings.count; i++)
        note("%s", warnings.items[i].text);
    heap_free(warnings.items);
    if (!trace)
        fail_with_last_error();
    return trace;
}

TimelineTrace *load_traces(const char *const *paths, size_t count,
                           NeedsArgumentsFn needs_arguments) {
    TimelineTrace **running = heap_allocate_zeroed(count, sizeof *running);
    need(running != NULL);
    bool ok = inputs_are_distinct(paths, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = !target_is_meant(paths[i]) || (running[i] = load_running(paths[i]));
    for (size_t i = 0; !ok && i < count; i++)
        timeline_trace_free(running[i]);
    ReadOptions options = {.needs_arguments = needs_arguments, .opened = running};
    TimelineTrace *trace = ok ? load_with(paths, count, options) : NULL;
    heap_free(running);
    return trace;
}
