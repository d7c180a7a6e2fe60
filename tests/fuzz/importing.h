/* Any bytes, in pieces of any size, either fail to import or give a trace that can be used. */
#ifndef TIMELINE_TESTS_FUZZ_IMPORTING_H
#define TIMELINE_TESTS_FUZZ_IMPORTING_H

#include "runtime/base/hints.h"
#include "runtime/formats/reader.h"

#include <stdlib.h>
#include <string.h>
#include <timeline.h>

typedef struct MemorySource {
    Input source;
    const uint8_t *bytes;
    size_t left, piece;
} MemorySource;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static bool read_piece(Input *self, char *bytes, size_t room, size_t *length) {
    MemorySource *from = (MemorySource *)self;
    *length = LESSER(LESSER(room, from->piece), from->left);
    memcpy(bytes, from->bytes, *length);
    from->bytes += *length;
    from->left -= *length;
    return true;
}

static bool discard(const char *bytes, size_t length, void *context) {
    (void)bytes, (void)length, (void)context;
    return true;
}

static void use(const TimelineTrace *trace) {
    TimelineProfile *profile = timeline_profile_from_trace(trace);
    TimelineExport *exporter = timeline_export_open(&trace, 1, NULL);
    if (timeline_profile_print(profile, NULL, discard, NULL) != TIMELINE_OK || !exporter)
        abort();
    const char *text;
    for (size_t length = 1; length != 0;) {
        if (timeline_export_next(exporter, &text, &length) != TIMELINE_OK)
            abort();
    }
    timeline_export_close(exporter);
    timeline_profile_free(profile);
}

static bool needs_some(const char *stream, const char *name) {
    return *stream == *name;
}

static int fuzz_reader(ReadFn read, const uint8_t *bytes, size_t length) {
    Warnings warnings = {0};
    MemorySource from = {{.read = read_piece,
                          .name = "input",
                          .needs_arguments = length % 4 == 0 ? needs_some : NULL,
                          .may_skip_events = length % 16 == 0,
                          .warnings = &warnings},
                         bytes,
                         length,
                         length % 3 == 0 ? 7 : length};
    TimelineTrace *trace = read(&from.source);
    if (trace)
        use(trace);
    timeline_trace_free(trace);
    heap_free(warnings.items);
    return 0;
}

#endif
