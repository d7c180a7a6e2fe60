#include "runtime/formats/native/reader.h"

#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/formats/native/format.h"
#include "runtime/formats/native/reading.h"
#include "runtime/platform/bulk_file.h"
#include "runtime/platform/os.h"
#include "runtime/trace/crash_layout.h"

#include <string.h>
#include <timeline/keep.h>

static bool starts_like_magic(const void *bytes, size_t length, const char *magic) {
    return length != 0 && memcmp(bytes, magic, LESSER(length, NATIVE_MAGIC_BYTES)) == 0;
}

bool native_recognises(const void *bytes, size_t length) {
    return starts_like_magic(bytes, length, NATIVE_MAGIC) ||
           starts_like_magic(bytes, length, CRASH_MAGIC);
}

static TimelineStatus native_fill(Reading reading) {
    const char *bytes = reading.bytes;
    size_t length = reading.length;
    if (length == 0)
        return timeline_fail(TIMELINE_ERROR_FORMAT, "it is empty, or was cut before its start");
    if (starts_like_magic(bytes, length, NATIVE_MAGIC))
        read_chunks(&reading);
    else if (starts_like_magic(bytes, length, CRASH_MAGIC))
        read_crash_regions(&reading);
    else
        return timeline_fail(TIMELINE_ERROR_FORMAT, "it is not a .timeline file or a crash file");
    reading_finish_names(&reading);
    return reading.status;
}

static TimelineTrace *native_open(TraceMemory memory, Reading reading) {
    reading.bytes = memory.start;
    TimelineTrace *trace = reading.trace = trace_create();
    if (!trace) {
        if (!memory.mapped)
            heap_free(memory.start);
        else
            os_pages_unmap(memory.start, memory.size);
        return NULL;
    }
    if (reading.is_mapped_file)
        trace->mapped_file = memory;
    TimelineStatus status =
        trace_adopt(trace, memory) ? native_fill(reading) : TIMELINE_ERROR_MEMORY;
    if (status == TIMELINE_OK)
        return trace;
    timeline_trace_free(trace);
    error_prefix(status, reading.name);
    return NULL;
}

TimelineTrace *native_read(TraceMemory memory, size_t length, const char *name) {
    return native_read_as_of(0, (LiveMeters){0}, memory, length, name);
}

TimelineTrace *native_read_as_of(uint64_t moment, LiveMeters meters, TraceMemory memory,
                                 size_t length, const char *name) {
    return native_open(
        memory, (Reading){.length = length, .name = name, .moment = moment, .meters = meters});
}

TimelineTrace *timeline_trace_read(const char *path) {
    TraceMemory memory = {0};
    TimelineStatus status = path ? bulk_file_map(path, &memory.start, &memory.size)
                                 : timeline_fail(TIMELINE_ERROR_ARGUMENT, "the path is NULL");
    memory.mapped = memory.size != 0;
    Reading reading = {.length = memory.size, .is_mapped_file = true, .name = path};
    return status == TIMELINE_OK ? native_open(memory, reading) : NULL;
}

bool timeline_trace_was_cut(const TimelineTrace *trace) {
    return trace && trace->was_cut;
}
