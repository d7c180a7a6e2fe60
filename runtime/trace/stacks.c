#include "runtime/trace/stacks.h"

#include "runtime/base/sort.h"
#include "runtime/trace/decode.h"

Stack slot_stack(const Slot *event, uint32_t type) {
    Stack stack = {(const StackFrame *)slot_find_cell(event, type), 0, false};
    const StackFrame *end = (const StackFrame *)(event + slot_size(event));
    for (const StackFrame *frame = stack.frames;
         frame && frame != end && cell_type(frame->cell) == type; frame++) {
        stack.count++;
        stack.cut = cell_is_cut(frame->cell);
    }
    return stack;
}

int compare_symbol_places(const void *left, const void *right) {
    const NativeSymbol *a = left, *b = right;
    ORDER_BY(a->module, b->module);
    return COMPARE(a->address, b->address);
}

size_t trace_find_symbols(const TimelineTrace *trace, const StackFrame *frame, size_t *count) {
    NativeSymbol key = {.address = frame->place, .module = frame_label(frame)};
    size_t first = LOWER_BOUND(trace->symbols, &key, compare_symbol_places), end = first;
    while (end != trace->symbols.count &&
           compare_symbol_places(&trace->symbols.items[end], &key) == 0)
        end++;
    *count = end - first;
    return first;
}

void cells_add_script_stack(Cells *cells, const TimelineScriptFrame *frames, size_t count) {
    size_t room = (cells->room - cells->used) / CELL_WORDS;
    size_t kept = LESSER(LESSER(count, TIMELINE_MAX_FRAMES), room);
    for (size_t i = 0; i < kept; i++)
        cells_add_bits(cells, CELL_SCRIPT_FRAME, frames[i].function, frames[i].line);
    if (kept != 0 && kept != count)
        cells_cut_stack(cells);
}

/* A script's stack, and the times of the samples that it was given for. */
typedef struct GivenStack {
    uint64_t owner, from, to;
    size_t first_frame, count;
    bool cut;
} GivenStack;

typedef struct GivenStacks {
    ARRAY_OF(GivenStack) stacks;
    ARRAY_OF(StackFrame) frames;
} GivenStacks;

static int compare_given_stacks(const void *left, const void *right) {
    const GivenStack *a = left, *b = right;
    ORDER_BY(a->owner, b->owner);
    return COMPARE(a->to, b->to);
}

static bool gather_given_stacks(const TimelineTrace *trace, GivenStacks *given) {
    SlotCursor cursor = {.trace = trace};
    for (const Slot *event; (event = slot_cursor_next_paced(&cursor));) {
        if (slot_kind(event) != SLOT_KIND_SCRIPT_STACK)
            continue;
        Stack stack = slot_stack(event, CELL_SCRIPT_FRAME);
        if (!ARRAY_RESERVE(given->frames, stack.count + 1) ||
            !ARRAY_PUSH(given->stacks, (GivenStack){event->owner, event->start, slot_stamp(event),
                                                    given->frames.count, stack.count, stack.cut}))
            return false;
        for (size_t i = 0; i < stack.count; i++)
            given->frames.items[given->frames.count++] = stack.frames[i];
    }
    sort_items(given->stacks.items, given->stacks.count, sizeof(GivenStack), compare_given_stacks);
    return true;
}

static Stack script_stack_of(const GivenStacks *given, const Slot *sample) {
    GivenStack key = {.owner = sample->owner, .to = sample->start};
    size_t at = LOWER_BOUND(given->stacks, &key, compare_given_stacks);
    const GivenStack *next = at != given->stacks.count ? &given->stacks.items[at] : NULL;
    if (!next || next->owner != sample->owner || next->from > sample->start)
        return slot_stack(sample, CELL_SCRIPT_FRAME);
    return (Stack){given->frames.items + next->first_frame, next->count, next->cut};
}

bool trace_each_sample(const TimelineTrace *trace, SampleFn visit, void *context) {
    GivenStacks given = {0};
    bool going = gather_given_stacks(trace, &given);
    SlotCursor cursor = {.trace = trace};
    for (const Slot *event; going && (event = slot_cursor_next_paced(&cursor));) {
        if (slot_kind(event) == SLOT_KIND_SAMPLE && window_holds(&trace->window, event))
            going = visit(&(Sample){slot_isolate(event), slot_thread(event), slot_stream(event),
                                    event->start, event->value, script_stack_of(&given, event),
                                    slot_stack(event, CELL_NATIVE_FRAME), false},
                          context);
    }
    heap_free(given.stacks.items);
    heap_free(given.frames.items);
    return going;
}
