/* A view of part of a trace. */
#include "runtime/trace/decode.h"
#include "runtime/trace/periods.h"

static bool part_add_runs(TimelineTrace *part, const TimelineTrace *whole, uint32_t isolate) {
    for (size_t i = 0; i < whole->runs.count && isolate == 0; i++) {
        if (!ARRAY_PUSH(part->runs, whole->runs.items[i]))
            return false;
    }
    SlotCursor cursor = {.trace = whole};
    SlotRun run = {.slots = NULL, .count = 0};
    for (const Slot *event; isolate != 0 && (event = slot_cursor_next(&cursor));) {
        if (slot_isolate(event) != isolate)
            continue;
        if (run.count != 0 && run.slots + run.count != event) {
            if (!ARRAY_PUSH(part->runs, run))
                return false;
            run.count = 0;
        }
        run = (SlotRun){.slots = event - run.count, .count = run.count + slot_size(event)};
    }
    return run.count == 0 || ARRAY_PUSH(part->runs, run);
}

static bool part_add_tables(TimelineTrace *part, const TimelineTrace *whole, uint32_t isolate) {
    bool added = true;
    for (size_t i = 0; i < whole->isolates.count && added; i++) {
        if (isolate == 0 || whole->isolates.items[i].id == isolate)
            added = ARRAY_PUSH(part->isolates, whole->isolates.items[i]);
    }
    for (size_t i = 0; i < whole->threads.count && added; i++)
        added = ARRAY_PUSH(part->threads, whole->threads.items[i]);
    for (size_t i = 0; i < whole->objects.count && added; i++) {
        if (isolate == 0 || whole->objects.items[i].isolate == isolate)
            added = ARRAY_PUSH(part->objects, whole->objects.items[i]);
    }
    for (size_t i = 0; i < whole->periods.count && added; i++) {
        if (isolate == 0 || whole->periods.items[i].isolate == isolate)
            added = ARRAY_PUSH(part->periods, whole->periods.items[i]);
    }
    for (size_t i = 0; i < whole->causes.count && added; i++) {
        if (isolate == 0 || whole->causes.items[i].isolate == isolate)
            added = ARRAY_PUSH(part->causes, whole->causes.items[i]);
    }
    return added && trace_set_origins(part, whole->origins.items, whole->origins.count) &&
           periods_apply_window(part);
}

TimelineTrace *timeline_trace_part(const TimelineTrace *whole, uint32_t isolate,
                                   TimelineWindow window) {
    if (!whole) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "the trace is NULL");
        return NULL;
    }
    TimelineTrace *part = trace_create();
    if (!part)
        return NULL;
    part->process = whole->process;
    part->window = window.rule != TIMELINE_WINDOW_NONE ? window : whole->window;
    part->was_cut = whole->was_cut;
    part->moment = whole->moment;
    part->losses = whole->losses;
    part->labels = whole->labels;
    part->label_count = whole->label_count;
    part->streams = whole->streams;
    part->stream_count = whole->stream_count;
    if (part_add_runs(part, whole, isolate) && part_add_tables(part, whole, isolate))
        return part;
    timeline_trace_free(part);
    return NULL;
}
