#include "runtime/formats/sampled_facts.h"

#include "runtime/trace/stacks.h"

/* These two store a place in a list, from 1, and return false if out of memory. */
static bool number_label(SampledFacts *facts, const TimelineTrace *trace, TimelineLabel id,
                         uint32_t *place) {
    const Label *label = id != 0 ? trace_find_label(trace, id) : NULL;
    if (!label)
        return true;
    uint32_t number = numbering_add(&facts->label_numbers, (uintptr_t)label, 0);
    *place = number + 1;
    return number != NO_NUMBER &&
           (number < facts->labels.count || ARRAY_PUSH(facts->labels, label));
}

/* `*place` starts as the outer frame's. */
static bool number_frame(SampledFacts *facts, const TimelineTrace *trace, const StackFrame *cell,
                         uint32_t *place) {
    FrameFact frame = {cell->place, 0, *place, (uint8_t)cell_type(cell->cell),
                       cell_is_cut(cell->cell)};
    if (!number_label(facts, trace, frame_label(cell), &frame.label))
        return false;
    uint32_t alike = numbering_add(&facts->cell_numbers, frame.place, frame.label);
    uint64_t key = (uint64_t)alike << 32 | (uint64_t)frame.type << 1 | frame.is_cut;
    uint32_t number = numbering_add(&facts->frame_numbers, key, frame.outer);
    *place = number + 1;
    return alike != NO_NUMBER && number != NO_NUMBER &&
           (number < facts->frames.count || ARRAY_PUSH(facts->frames, frame));
}

static bool list_thread(SampledFacts *facts, const ThreadName *thread) {
    uint32_t number = thread ? numbering_add(&facts->thread_numbers, thread->id, 0) : 0;
    return !thread || (number != NO_NUMBER &&
                       (number < facts->threads.count || ARRAY_PUSH(facts->threads, thread)));
}

static uint64_t number_in_cell(const Slot *event, uint32_t type) {
    const Word *cell = slot_find_cell(event, type);
    return cell ? cell[1] : 0;
}

static bool add_sample_fact(SampledFacts *facts, const Layout *layout, uint32_t trace_index,
                            const Slot *event) {
    const TimelineTrace *trace = layout->traces[trace_index];
    SampleFact fact = {.start = event->start,
                       .value = event->value,
                       .stamp = number_in_cell(event, CELL_TIMED),
                       .first_start = number_in_cell(event, CELL_FIRST_START),
                       .bytes = number_in_cell(event, CELL_BYTES),
                       .isolate = slot_isolate(event),
                       .thread = slot_thread(event),
                       .stream = slot_stream(event),
                       .trace = trace_index,
                       .kind = (uint8_t)slot_kind(event),
                       .flags = (uint8_t)(slot_flags(event) & ~(uint32_t)TIMELINE_RECORD_TIMED)};
    static const uint8_t types[] = {FRAME_CELL_TYPES};
    bool ok = true;
    for (size_t type = 0; type < COUNT_OF(types); type++) {
        Stack stack = slot_stack(event, types[type]);
        for (size_t i = stack.count; ok && i-- != 0;)
            ok = number_frame(facts, trace, &stack.frames[i], &fact.frame);
    }
    return ok && number_label(facts, trace, slot_label(event), &fact.label) &&
           list_thread(facts, trace_find_thread(trace, fact.thread)) &&
           ARRAY_PUSH(facts->samples, fact);
}

/* A block from before a window may be live in it. */
static bool window_has_sampled(const TimelineWindow *window, const Slot *event) {
    return window_holds(window, event) ||
           (slot_is_of_sampled_block(event) && event->start <= window->to);
}

bool sampled_facts_gather(SampledFacts *facts, const Layout *layout) {
    SegmentCursor *cursor = heap_allocate_zeroed(1, sizeof *cursor);
    if (!cursor)
        return false;
    cursor->segments = &layout->segments;
    cursor->wanted = HOLDS_SAMPLES;
    bool ok = true;
    for (const Slot *event; ok && (event = segments_next_event(cursor));) {
        uint32_t trace = cursor->segment->trace;
        if (event_is_of(event, SAMPLED_KINDS) && window_has_sampled(&layout->window, event) &&
            window_has_sampled(&layout->traces[trace]->window, event))
            ok = add_sample_fact(facts, layout, trace, event);
    }
    heap_free(cursor);
    return ok;
}

void sampled_facts_free(SampledFacts *facts) {
    heap_free((void *)facts->labels.items);
    heap_free(facts->frames.items);
    heap_free(facts->samples.items);
    heap_free((void *)facts->threads.items);
    heap_free(facts->label_numbers.keys);
    heap_free(facts->cell_numbers.keys);
    heap_free(facts->frame_numbers.keys);
    heap_free(facts->thread_numbers.keys);
}
