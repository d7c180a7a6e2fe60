#include "runtime/trace/merge/repacking.h"

#include "runtime/platform/os.h"
#include "runtime/trace/decode.h"
#include "runtime/trace/packing.h"

#include <string.h>

bool waiting_run_pack(WaitingRun *run, TimelineTrace *trace) {
    if (run->count == 0)
        return true;
    uint8_t packed[PACKED_RUN_MAX_BYTES];
    Packing packing;
    slots_pack(run->slots, run->count, packed, &packing);
    run->count = 0;
    uint8_t *kept = trace_allocate(trace, packing.run.packed_bytes + PACKED_RUN_SLACK);
    packing.run.packed = kept ? memcpy(kept, packed, packing.run.packed_bytes) : NULL;
    return kept && ARRAY_PUSH(trace->runs, packing.run);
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

bool trace_repack(TimelineTrace *trace) {
    TraceMemory *owned = pages_of_only_run(trace);
    if (!owned)
        return true;
    TraceMemory pages = *owned;
    *owned = (TraceMemory){0};
    SlotRun whole = trace->runs.items[--trace->runs.count];
    SlotCursor cursor = {.trace = &(TimelineTrace){.runs = {.items = &whole, .count = 1}}};
    WaitingRun run = {0};
    bool ok = true;
    for (const Slot *event; ok && (event = slot_cursor_next(&cursor));) {
        ok = waiting_run_copy(&run, trace, event) != NULL;
        run.count += slot_size(event);
    }
    os_pages_unmap(pages.start, pages.size);
    return ok && waiting_run_pack(&run, trace);
}
