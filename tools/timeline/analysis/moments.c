#include "tools/timeline/analysis/moments.h"

#include "tools/timeline/tool.h"

/* Set in a moment's address, to save a far read of the slot. */
enum {
    IS_END = 1
};

void moments_add(Series *series, const Slot *slot, uint64_t id, uint32_t stream) {
    need(series_add(series, slot_make_owner(slot_isolate(slot), stream), id, slot->start,
                    (uintptr_t)slot | (slot_kind(slot) == TIMELINE_KIND_ASYNC_END ? IS_END : 0)));
}

/* Not for an end. */
static const Slot *slot_of(const Moment *moment) {
    return (const Slot *)(uintptr_t)moment->what;
}

/* Whether the filter takes an event, whatever its time. */
static bool is_taken(Analysis *analysis, const Slot *slot, uint32_t *site) {
    const SiteFacts *facts = analysis_site(analysis, slot, site);
    return facts->stream_is_taken && facts->name_is_taken &&
           filter_takes_lane(&analysis->filter, analysis->input.trace, slot_isolate(slot),
                             slot_thread(slot), false);
}

/* ---- Async operations. Those with one id nest. ---- */

typedef struct Pairing {
    Analysis *analysis;
    ARRAY_OF(NestedSpan) open;
} Pairing;

static void end_operation(Pairing *pairing, uint64_t end) {
    Analysis *analysis = pairing->analysis;
    NestedSpan *operation = &pairing->open.items[--pairing->open.count];
    if (analysis_only_touches(analysis, operation->start, end))
        return;
    operation->start = GREATER(operation->start, analysis->from);
    operation->end = LESSER(end, analysis->to);
    if (operation->start > operation->end)
        return;
    uint64_t total = nested_span_total_ns(operation);
    if (pairing->open.count != 0)
        operation[-1].inside_ns += total;
    uint32_t site;
    if (is_taken(analysis, operation->slot, &site))
        analysis_count(analysis, site, ROW_ASYNC, total, nested_span_self_ns(operation), 0);
}

static void pair_operations(const Moment *moments, size_t count, void *context) {
    Pairing *pairing = context;
    for (size_t i = 0; i < count; i++) {
        if (!(moments[i].what & IS_END)) {
            const Slot *slot = slot_of(&moments[i]);
            slots_prefetch(slot);
            PUSH(pairing->open, (NestedSpan){.slot = slot, .start = moments[i].time});
        } else if (pairing->open.count != 0) {
            end_operation(pairing, moments[i].time);
        }
    }
    for (uint32_t site; pairing->open.count != 0;) {
        const Slot *slot = pairing->open.items[--pairing->open.count].slot;
        if (slot->start <= pairing->analysis->to && is_taken(pairing->analysis, slot, &site))
            analysis_count_open(pairing->analysis, site, ROW_ASYNC, slot);
    }
}

void analyse_operations(Analysis *analysis, Series *series) {
    Pairing pairing = {.analysis = analysis};
    need(series_consume(series, pair_operations, &pairing));
    heap_free(pairing.open.items);
}

/* ---- Frames. One that is partly in the filter's times counts whole. ---- */

static void measure_frames(const Moment *marks, size_t count, void *context) {
    Analysis *analysis = context;
    FrameSet set = {.first_mark = slot_of(marks)};
    ARRAY_OF(uint64_t) durations = {0};
    for (size_t i = 1; i < count; i++) {
        Highlight frame = {slot_of(&marks[i - 1]), marks[i - 1].time,
                           marks[i].time - marks[i - 1].time};
        uint32_t site;
        if (marks[i].time < analysis->from || frame.start > analysis->to ||
            analysis_only_touches(analysis, frame.start, marks[i].time) ||
            !is_taken(analysis, frame.slot, &site))
            continue;
        PUSH(durations, frame.duration);
        analysis_count(analysis, site, ROW_FRAME, frame.duration, frame.duration, 0);
        if (frame.duration > analysis->frame_budget_ns)
            activity_add(&set.slow, frame);
    }
    set.count = durations.count;
    set.percentiles = percentiles_of(durations.items, durations.count);
    heap_free(durations.items);
    if (set.count != 0)
        PUSH(analysis->frame_sets, set);
}

void analyse_frames(Analysis *analysis, Series *series) {
    need(series_consume(series, measure_frames, analysis));
}
