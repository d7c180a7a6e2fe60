/* A view of part of a trace. */
#include "runtime/trace/decode.h"
#include "runtime/trace/periods.h"

/* Adds each stretch of the isolate's events. */
static bool part_add_stretches(TimelineTrace *part, const SlotRun *whole, uint32_t isolate) {
    SlotRun run = {.slots = NULL, .count = 0};
    const Slot *at = whole->slots, *end = at + whole->count;
    for (const Slot *event; (event = slots_next_event(&at, end));) {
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

static bool packed_run_has_events(const SlotRun *run) {
    Slot room[PACKED_RUN_SLOTS];
    const Slot *at = slot_run_read(run, room);
    return slots_next_event(&at, at + run->count) != NULL;
}

static bool part_add_run(TimelineTrace *part, SlotRun run, uint32_t isolate) {
    if (run.count == 0 || !window_may_need_run(&part->window, &run))
        return true;
    if (isolate == 0 || run.only_isolate == isolate)
        return ARRAY_PUSH(part->runs, run);
    if (run.slots)
        return part_add_stretches(part, &run, isolate);
    if (run.only_isolate != 0)
        return true;
    run.only_isolate = isolate;
    return !packed_run_has_events(&run) || ARRAY_PUSH(part->runs, run);
}

static bool part_add_runs(TimelineTrace *part, const TimelineTrace *whole, uint32_t isolate) {
    bool added = true;
    for (size_t i = 0; i < whole->runs.count && added; i++)
        added = part_add_run(part, whole->runs.items[i], isolate);
    return added;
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
    for (size_t i = 0; i < whole->symbols.count && added; i++)
        added = ARRAY_PUSH(part->symbols, whole->symbols.items[i]);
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
