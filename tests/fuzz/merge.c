/* Any few files either fail to open or merge into a trace that the model and an export can read.
 * The input holds them end to end, each ended by SEPARATOR. */
#include "runtime/formats/input.h"
#include "runtime/model/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <timeline.h>
#include <unistd.h>

#define SEPARATOR "\n----\n"

enum {
    MAX_FILES = 4
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void use(const TimelineTrace *trace, TimelineFormat format) {
    model_close(model_open(trace));
    TimelineExport *exporter =
        timeline_export_open(&trace, 1, &(TimelineWriteOptions){.format = format});
    const char *piece;
    for (size_t length = 1; length != 0;) {
        if (timeline_export_next(exporter, &piece, &length) != TIMELINE_OK)
            abort();
    }
    timeline_export_close(exporter);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    int files[MAX_FILES];
    char names[MAX_FILES][32];
    const char *paths[MAX_FILES + 1];
    size_t count = 0;
    for (const uint8_t *end = bytes + length; count < MAX_FILES && bytes != end; count++) {
        const uint8_t *stop = memmem(bytes, (size_t)(end - bytes), SEPARATOR, strlen(SEPARATOR));
        ssize_t size = (stop ? stop : end) - bytes;
        files[count] = memfd_create("trace", 0);
        if (write(files[count], bytes, (size_t)size) != size)
            abort();
        (void)snprintf(names[count], sizeof names[count], "/proc/self/fd/%d", files[count]);
        paths[count] = names[count];
        bytes = stop ? stop + strlen(SEPARATOR) : end;
    }
    paths[count] = names[0]; /* a lone file is merged with itself */
    Warnings warnings = {0};
    TimelineTrace *trace =
        count != 0 ? traces_open(paths, count + (count == 1), &(ReadOptions){0}, &warnings) : NULL;
    if (trace)
        use(trace, length % 2 ? TIMELINE_FORMAT_JSON : TIMELINE_FORMAT_NATIVE);
    timeline_trace_free(trace);
    heap_free(warnings.items);
    while (count != 0)
        close(files[--count]);
    return 0;
}
