/* Any bytes, in pieces of any size, either fail to import or give a trace that can be used. */
#include "tools/timeline/import/import.h"
#include "tools/timeline/tool.h"

#include <stdlib.h>

typedef struct MemorySource {
    ByteSource source;
    const uint8_t *bytes;
    size_t left, piece;
} MemorySource;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static bool read_piece(ByteSource *self, char *bytes, size_t room, size_t *length) {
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

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    MemorySource from = {{read_piece}, bytes, length, length % 3 == 0 ? 7 : length};
    Import import = {.name = "input", .keeps_arguments = length % 4 != 0};
    TimelineTrace *trace = import_json(&import, &from.source);
    if (trace)
        use(trace);
    timeline_trace_free(trace);
    return 0;
}
