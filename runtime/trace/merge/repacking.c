#include "runtime/trace/merge/repacking.h"

#include "runtime/base/error.h"
#include "runtime/platform/bulk_file.h"
#include "runtime/platform/file_system.h"
#include "runtime/platform/os.h"
#include "runtime/trace/decode.h"
#include "runtime/trace/packing.h"

#include <string.h>

enum {
    BUFFER_BYTES = 256 << 10,
    LEAST_SCRATCH_BYTES = 16 << 10 /* fewer are not worth a file and a mapping */
};

/* The usual /tmp is often in memory. */
static void open_scratch(Repacker *repacker) {
    const char *folder = os_trusted_variable("TMPDIR");
    repacker->scratch_fd = fs_open_unnamed(folder && *folder ? folder : "/var/tmp");
    repacker->scratch = repacker->scratch_fd >= 0 ? SCRATCH_OPEN : SCRATCH_ABSENT;
}

static size_t room_of_run(const SlotRun *run) {
    return run->packed_bytes + PACKED_RUN_SLACK;
}

static bool move_buffer_to_heap(Repacker *repacker) {
    TimelineTrace *trace = repacker->trace;
    uint8_t *kept = trace_allocate(trace, repacker->buffer.count);
    if (!kept)
        return false;
    memcpy(kept, repacker->buffer.items, repacker->buffer.count);
    for (size_t i = trace->runs.count - repacker->buffered_runs; i < trace->runs.count; i++) {
        trace->runs.items[i].packed = kept;
        kept += room_of_run(&trace->runs.items[i]);
    }
    return true;
}

static bool empty_buffer(Repacker *repacker) {
    size_t bytes = repacker->buffer.count;
    if (repacker->scratch == SCRATCH_UNTRIED && bytes >= LEAST_SCRATCH_BYTES)
        open_scratch(repacker);
    if (repacker->scratch == SCRATCH_OPEN &&
        fs_write(repacker->scratch_fd, repacker->buffer.items, bytes) != 0)
        repacker->scratch = SCRATCH_FULL;
    if (repacker->scratch == SCRATCH_OPEN)
        repacker->scratch_bytes += bytes;
    else if (bytes != 0 && !move_buffer_to_heap(repacker))
        return false;
    repacker->buffer.count = repacker->buffered_runs = 0;
    return true;
}

bool repacker_end_run(Repacker *repacker) {
    if (repacker->waiting_count == 0)
        return true;
    if (!ARRAY_RESERVE(repacker->buffer, PACKED_RUN_MAX_BYTES))
        return false;
    uint8_t *packed = repacker->buffer.items + repacker->buffer.count;
    Packing packing;
    slots_pack(repacker->waiting, repacker->waiting_count, packed, &packing);
    memset(packed + packing.run.packed_bytes, 0, PACKED_RUN_SLACK);
    packing.run.packed = NULL;
    if (!ARRAY_PUSH(repacker->trace->runs, packing.run))
        return false;
    repacker->waiting_count = 0;
    repacker->buffered_runs++;
    repacker->buffer.count += room_of_run(&packing.run);
    return repacker->buffer.count + PACKED_RUN_MAX_BYTES <= BUFFER_BYTES || empty_buffer(repacker);
}

/* The runs that have no bytes yet lie in the file, in their order. */
static bool map_scratch(const Repacker *repacker) {
    TimelineTrace *trace = repacker->trace;
    TraceMemory file = {NULL, repacker->scratch_bytes, true};
    int code = fs_map(repacker->scratch_fd, file.size, &file.start);
    if (code != 0)
        return error_from_os(code, "map", "a scratch file") == TIMELINE_OK;
    if (!trace_adopt(trace, file))
        return false;
    trace->mapped_file = file;
    for (size_t i = 0, offset = 0, released = 0; i < trace->runs.count; i++) {
        SlotRun *run = &trace->runs.items[i];
        if (run->slots || run->packed)
            continue;
        run->packed = (const uint8_t *)file.start + offset;
        slot_run_plan_release(run, offset, file.size, &released);
        offset += room_of_run(run);
    }
    return true;
}

bool repacker_finish(Repacker *repacker) {
    bool ok = repacker_end_run(repacker) && empty_buffer(repacker) &&
              (repacker->scratch_bytes == 0 || map_scratch(repacker));
    if (repacker->scratch == SCRATCH_OPEN || repacker->scratch == SCRATCH_FULL)
        fs_close(repacker->scratch_fd);
    heap_free(repacker->buffer.items);
    return ok;
}

void trace_release_file(const TimelineTrace *trace) {
    if (trace->mapped_file.size != 0)
        bulk_file_release_pages(trace->mapped_file.start, trace->mapped_file.size);
}

/* A builder leaves one run, in pages that hold nothing else. */
static TraceMemory *pages_of_only_run(TimelineTrace *trace) {
    for (size_t i = 0; trace->runs.count == 1 && i < trace->memory.count; i++) {
        TraceMemory *memory = &trace->memory.items[i];
        if (memory->mapped && memory->start == trace->runs.items[0].slots)
            return memory;
    }
    return NULL;
}

bool trace_set_aside(TimelineTrace *trace) {
    trace_release_file(trace);
    TraceMemory *owned = pages_of_only_run(trace);
    if (!owned)
        return true;
    TraceMemory pages = *owned;
    *owned = (TraceMemory){0};
    SlotRun whole = trace->runs.items[--trace->runs.count];
    SlotCursor cursor = {.trace = &(TimelineTrace){.runs = {.items = &whole, .count = 1}}};
    Repacker repacker = {.trace = trace};
    bool ok = true;
    for (const Slot *event; ok && (event = slot_cursor_next(&cursor));) {
        ok = repacker_copy(&repacker, event) != NULL;
        repacker.waiting_count += ok ? slot_size(event) : 0;
    }
    os_pages_unmap(pages.start, pages.size);
    return repacker_finish(&repacker) && ok;
}
