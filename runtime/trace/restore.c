#include "runtime/trace/restore.h"

#include "runtime/trace/cells.h"

bool slot_array_add(SlotArray *array, const Slot *event) {
    size_t size = slot_size(event);
    if (!ARRAY_RESERVE(*array, size))
        return false;
    memcpy(array->items + array->count, event, size * sizeof(Slot));
    array->count += size;
    return true;
}

bool slot_array_give(SlotArray *array, TimelineTrace *trace) {
    SlotArray given = *array;
    *array = (SlotArray){0};
    if (given.count == 0) {
        heap_free(given.items);
        return true;
    }
    return trace_adopt(trace, (TraceMemory){given.items, given.room * sizeof(Slot), false}) &&
           ARRAY_PUSH(trace->runs, (SlotRun){.slots = given.items, .count = given.count});
}

size_t restore_finish_copy(Slot *event, size_t words, SpanPieces pieces) {
    Cells cells = {(Word *)(event + 1), words, SLOT_MAX_CELL_WORDS, false};
    bool asleep = slot_thread(event) == 0;
    if (asleep && pieces.first_start == 0)
        return 0;
    if (pieces.first_start != 0)
        cells_add_pieces(&cells, pieces.first_start, pieces.earlier_ns);
    event->head |= slot_make_flags(TIMELINE_RECORD_UNFINISHED) |
                   slot_make_extra(cells_pad(cells.words, cells.used));
    if (asleep) {
        event->head |= slot_make_flags(TIMELINE_RECORD_SUSPENDED);
        event->owner |= pieces.latest_thread & ~(uint64_t)UINT32_MAX;
        event->start = pieces.first_start;
    } else {
        event->value = event->start;
    }
    return slot_size(event);
}

bool trace_restore(TimelineTrace *trace, const SlotArray *copies) {
    return restore_spans(trace, copies);
}
