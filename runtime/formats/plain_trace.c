#include "runtime/formats/plain_trace.h"

#include "runtime/model/layout.h"
#include "runtime/model/model.h"
#include "runtime/trace/periods.h"
#include "runtime/trace/restore.h"

static bool state_coverage(TimelineTrace *trace, const Coverage *coverage, uint64_t moment) {
    trace->periods.count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < coverage->streams.count; i++) {
        const StreamCoverage *of = &coverage->streams.items[i];
        StreamPeriod on = {{0}, of->threshold_ns, of->isolate, of->stream, STREAM_ON};
        StreamPeriod lost = {{0}, 0, of->isolate, of->stream, STREAM_LOST};
        ok = periods_add_each(trace, on, &of->covered) && periods_add_each(trace, lost, &of->lost);
    }
    for (size_t i = 0; ok && i < coverage->isolates.count; i++) {
        const IsolateCoverage *of = &coverage->isolates.items[i];
        ok = of->moment == moment ||
             ARRAY_PUSH(
                 trace->periods,
                 (StreamPeriod){{of->moment, UINT64_MAX}, 0, of->id, EVERY_STREAM, STREAM_LOST});
    }
    return ok;
}

/* Only a trace that states no periods needs its events read. */
bool periods_make_plain(TimelineTrace *trace) {
    if (trace->periods.count == 0) {
        Model *model = model_open(trace);
        bool ok = model && state_coverage(trace, &model->coverage, model->moment);
        model_close(model);
        return ok;
    }
    Coverage coverage = {0};
    bool ok = coverage_find(&coverage, trace, UINT64_MAX, NULL, 0) &&
              state_coverage(trace, &coverage, UINT64_MAX);
    coverage_free(&coverage);
    return ok;
}

static bool trace_add_shown_run(TimelineTrace *trace) {
    Layout layout = {.traces = (const TimelineTrace *[]){trace}, .trace_count = 1};
    SlotArray shown = {0};
    bool ok = layout_build(&layout, NULL);
    for (size_t i = 0; ok && i < layout.async.count; i++) {
        const AsyncEvent *event = &layout.async.items[i];
        ok = event->is_hidden || slot_is_asleep(event->slot) || slot_array_add(&shown, event->slot);
    }
    for (size_t i = 0; ok && i < layout.frames.count; i++) {
        const Frame *frame = &layout.frames.items[i];
        bool ends_shown_frame = i != 0 && !frame[-1].is_hidden && frame[-1].end != NO_END;
        size_t at = shown.count;
        ok = (frame->is_hidden && !ends_shown_frame) || slot_array_add(&shown, frame->slot);
        if (frame->is_hidden && at != shown.count)
            shown.items[at].head |= slot_make_flags(SLOT_FLAG_BEGINS_NO_FRAME);
    }
    layout_free(&layout);
    return slot_array_give(&shown, trace) && ok;
}

bool merge_input_make(MergeInput *input, TimelineTrace *trace, const char *name) {
    *input = (MergeInput){trace, name, trace ? trace->runs.count : 0};
    return trace && (trace->window.rule == TIMELINE_WINDOW_NONE || trace_add_shown_run(trace));
}
