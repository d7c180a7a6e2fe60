/* Fuzzes the readers of .timeline and crash files. What they accept must decode, and survive being
 * written and read again with as many events. */
#include "runtime/formats/native/reader.h"
#include "runtime/formats/native/writer.h"

#include <stdlib.h>
#include <string.h>
#include <timeline.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct Digest {
    size_t events;
    uint64_t sum;
} Digest;

static void digest_text(Digest *digest, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        digest->sum += (unsigned char)text[i];
}

static bool digest_record(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    Digest *digest = context;
    TimelineSource source = timeline_trace_source(trace, record->label);
    digest->events++;
    digest->sum += record->start + strlen(source.file) + strlen(source.function);
    if (record->thread != 0)
        digest->sum += strlen(timeline_trace_thread_name(trace, record->thread));
    digest_text(digest, record->name.bytes, record->name.length);
    digest_text(digest, record->stream.bytes, record->stream.length);
    digest_text(digest, record->lane.bytes, record->lane.length);
    for (size_t i = 0; i < record->arg_count; i++) {
        const TimelineField *arg = &record->args[i];
        digest_text(digest, arg->key.bytes, arg->key.length);
        if (arg->value.type >= TIMELINE_TYPE_STRING)
            digest_text(digest, arg->value.as.text, arg->value.length);
    }
    return true;
}

static TimelineTrace *read_copy(const void *bytes, size_t size) {
    TraceMemory memory = {heap_allocate(size), size, false};
    return native_read((memcpy(memory.start, bytes, size), memory), size, "input");
}

static TimelineTrace *write_and_read(const TimelineTrace *trace) {
    ARRAY_OF(char) file = {0};
    NativeWriter *writer = native_writer_open(&trace, 1, (TimelineWindow){0});
    const char *piece;
    for (size_t length; native_writer_next(writer, &piece, &length) == TIMELINE_OK && length != 0 &&
                        ARRAY_RESERVE(file, length);
         file.count += length)
        memcpy(file.items + file.count, piece, length);
    native_writer_close(writer);
    return native_read((TraceMemory){file.items, file.room, false}, file.count, "output");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    TimelineTrace *trace = read_copy(data, size);
    if (!trace)
        return 0;
    TimelineTrace *copy = write_and_read(trace);
    Digest first = {0}, second = {0};
    timeline_trace_each(trace, digest_record, &first);
    timeline_trace_each(copy, digest_record, &second);
    if (copy ? first.events != second.events : trace->label_count <= 1 << 18)
        abort();
    const TimelineIsolateInfo *isolate = timeline_trace_isolate(trace, 0);
    TimelineWindow window = {TIMELINE_WINDOW_OVERLAP, 0, trace->moment / 2};
    TimelineTrace *part = timeline_trace_part(trace, isolate ? isolate->id : 0, window);
    timeline_trace_each(part, digest_record, &second);
    timeline_trace_free(write_and_read(part));
    timeline_trace_free(part);
    timeline_trace_free(copy);
    timeline_trace_free(trace);
    return 0;
}
