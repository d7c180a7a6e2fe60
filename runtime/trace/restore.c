#include "runtime/trace/restore.h"

#include "runtime/trace/decode.h"

bool slot_array_add_all(SlotArray *array, const Slot *slots, size_t count) {
    if (!ARRAY_RESERVE(*array, count))
        return false;
    memcpy(array->items + array->count, slots, count * sizeof(Slot));
    array->count += count;
    return true;
}

bool slot_array_take_earlier(SlotArray *array, SlotRun *run, uint64_t time) {
    Slot *left = slot_run_writable(run);
    const Slot *at = run->slots, *end = at + run->count;
    bool ok = true;
    for (const Slot *event; ok && (event = slots_next_event(&at, end));) {
        size_t size = slot_size(event);
        if (slot_stamp(event) < time && !(slot_flags(event) & TIMELINE_RECORD_UNFINISHED)) {
            ok = slot_array_add(array, event);
            continue;
        }
        if (left != event)
            memmove(left, event, size * sizeof(Slot));
        left += size;
    }
    run->count = (size_t)(left - run->slots);
    return ok;
}

bool slot_array_give(SlotArray *array, TimelineTrace *trace) {
    size_t count = array->count;
    Slot *run = count != 0 ? trace_allocate(trace, count * sizeof(Slot)) : NULL;
    if (run)
        memcpy(run, array->items, count * sizeof(Slot));
    heap_free(array->items);
    *array = (SlotArray){0};
    return count == 0 || (run && ARRAY_PUSH(trace->runs, (SlotRun){.slots = run, .count = count}));
}

size_t restore_finish_copy(Slot *event, size_t words, SpanPieces pieces) {
    Cells cells = {(Word *)(event + 1), words, SLOT_MAX_CELL_WORDS, false};
    if (slot_kind(event) != TIMELINE_KIND_SPAN) {
        slot_set_size(event, 1 + cells_pad(cells.words, words));
        return slot_size(event);
    }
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

/* The words of the whole cells that fit in so many slots. */
static size_t cells_fitting(const Word *cells, size_t words, size_t slots) {
    size_t used = 0;
    while (used < words && used + cell_size(cells[used]) <= slots * SLOT_WORDS)
        used += cell_size(cells[used]);
    return used;
}

size_t restore_cut_to_fit(Slot *event, const Word *cells, size_t words) {
    size_t own = (size_t)(slot_size(event) - 1) * SLOT_WORDS;
    size_t begin_share = LESSER(words / SLOT_WORDS, SLOT_MAX_EXTRA / 4); /* for its name at least */
    size_t left = cells_fitting(slot_cells(event), own, SLOT_MAX_EXTRA - 1 - begin_share);
    if (left != own) {
        slot_set_size(event, 1 + cells_pad((Word *)(event + 1), left));
        event->head |= slot_make_flags(TIMELINE_RECORD_ARGS_CUT);
    }
    return cells_fitting(cells, words, SLOT_MAX_EXTRA - slot_size(event));
}

uint32_t restore_read_begin(const Slot *event, Slot *begin) {
    const Word *cell = slot_find_cell(event, CELL_BEGIN);
    size_t before = cell ? (size_t)(cell - &event->head) : 0;
    if (!cell || before % SLOT_WORDS != 0 ||
        before + cell_size(*cell) != (size_t)slot_size(event) * SLOT_WORDS)
        return 0;
    const Slot *attached = event + before / SLOT_WORDS;
    size_t slots = cell_size(*cell) / SLOT_WORDS;
    *begin = (Slot){attached->value | SLOT_MARKER, attached->owner, attached->start, event->value};
    slot_set_size(begin, slots);
    if (slots > 1)
        memcpy(begin + 1, attached + 1, (slots - 1) * sizeof(Slot));
    return (uint32_t)(attached - event);
}

bool restore_copy_from_later(SlotArray *copies, const Slot *event, uint64_t until) {
    Slot copy[1 + SLOT_MAX_EXTRA];
    if (slot_kind(event) != TIMELINE_KIND_SPAN)
        return restore_read_begin(event, copy) == 0 || slot_stamp(copy) >= until ||
               slot_array_add(copies, copy);
    if (!event_was_open_at(event, NO_END) || slot_first_start(event) >= until)
        return true;
    event_mark_unfinished(memcpy(copy, event, slot_size(event) * sizeof(Slot)));
    copy->value = copy->start;
    return slot_array_add(copies, copy);
}
