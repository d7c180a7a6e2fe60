#include "runtime/formats/native/cut.h"

#include "runtime/base/hints.h"
#include "runtime/base/numbering.h"
#include "runtime/trace/decode.h"

/* For each stream of each isolate, the time just after its latest event. */
typedef struct StreamEnds {
    Numbering streams;
    ARRAY_OF(uint64_t) times;
} StreamEnds;

static bool cut_read_run(const TimelineTrace *trace, size_t index, LastBatch *batch,
                         StreamEnds *ends) {
    Slot room[PACKED_RUN_SLOTS];
    const SlotRun *run = &trace->runs.items[index];
    const Slot *at = slot_run_read(run, room), *end = at + run->count;
    const TimelineIsolateInfo *isolate = NULL;
    for (const Slot *event; (event = slots_next_event(&at, end));) {
        if (!isolate || isolate->id != slot_isolate(event))
            isolate = trace_find_isolate(trace, slot_isolate(event));
        if (!isolate || (slot_flags(event) & TIMELINE_RECORD_UNFINISHED))
            continue;
        uint64_t *missing = &batch->counted.items[isolate - trace->isolates.items];
        *missing -= index >= batch->first_run && *missing != 0;
        if (trace->periods.count == 0)
            continue;
        uint32_t number = numbering_add(&ends->streams, isolate->id, slot_stream(event));
        if (number == NO_NUMBER || !ARRAY_REACH(ends->times, number))
            return false;
        ends->times.items[number] = GREATER(ends->times.items[number], slot_stamp(event) + 1);
    }
    return true;
}

/* A stream's events are written in nearly the order of their stamps, so it is whole up to the
 * latest that is there. `batch` now counts those that are missing. */
static bool cut_lose_time(TimelineTrace *trace, const LastBatch *batch, const StreamEnds *ends) {
    bool counts_are_known =
        batch->first_run != trace->runs.count && trace->window.rule == TIMELINE_WINDOW_NONE;
    for (size_t i = 0, count = trace->periods.count; i < count; i++) {
        StreamPeriod lost = trace->periods.items[i];
        if (lost.state != STREAM_ON)
            continue;
        size_t isolate = (size_t)(trace_find_isolate(trace, lost.isolate) - trace->isolates.items);
        bool is_whole = counts_are_known && batch->counted.items[isolate] == 0;
        uint64_t from = is_whole ? batch->whole.to : batch->whole.from;
        uint32_t number = numbering_find(&ends->streams, lost.isolate, lost.stream);
        if (number < ends->times.count)
            from = GREATER(from, ends->times.items[number]);
        lost.time.from = GREATER(lost.time.from, from);
        lost.threshold_ns = 0;
        lost.state = STREAM_LOST;
        if (lost.time.from < lost.time.to && !ARRAY_PUSH(trace->periods, lost))
            return false;
    }
    return true;
}

bool cut_state_losses(TimelineTrace *trace, LastBatch *batch) {
    StreamEnds ends = {0};
    bool stated = true;
    for (size_t i = 0; i < trace->runs.count && stated; i++) {
        if (i >= batch->first_run || trace->runs.items[i].time.to > batch->whole.from)
            stated = cut_read_run(trace, i, batch, &ends);
    }
    stated = stated && cut_lose_time(trace, batch, &ends);
    /* The counts of a file with a window are not those of its events. */
    for (size_t i = 0; i < trace->isolates.count && trace->window.rule == TIMELINE_WINDOW_NONE;
         i++) {
        trace->isolates.items[i].kept -= batch->counted.items[i];
        trace->isolates.items[i].dropped += batch->counted.items[i];
    }
    heap_free(ends.streams.keys);
    heap_free(ends.times.items);
    return stated;
}
