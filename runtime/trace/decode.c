#include "runtime/trace/decode.h"

#include "runtime/base/hints.h"
#include "runtime/platform/bulk_file.h"
#include "runtime/trace/packing.h"

#include <string.h>

static const TimelineText no_text = {"", 0, false};

const Slot *slot_run_read(const SlotRun *run, Slot room[PACKED_RUN_SLOTS]) {
    if (IS_MINIMAL || run->slots)
        return run->slots;
    if (run->release_after != 0)
        bulk_file_release_pages(run->packed - run->release_before,
                                (size_t)run->release_before + run->release_after);
    slots_unpack(run, room);
    for (size_t at = 0, size; run->only_isolate != 0 && at < run->count; at += size) {
        size = slot_size(&room[at]);
        if (slot_isolate(&room[at]) != run->only_isolate)
            memset(&room[at], 0, size * sizeof(Slot));
    }
    return room;
}

static inline TimelineText text_of_label(const TimelineTrace *trace, TimelineLabel id) {
    const Label *label = trace_find_label(trace, id);
    return label ? (TimelineText){label->text, label->name_length, false} : no_text;
}

static TimelineText text_of_cell(const Word *cell) {
    return (TimelineText){(const char *)(cell + 1), cell_length(*cell), cell_is_cut(*cell)};
}

TimelineText decode_name(const TimelineTrace *trace, const Slot *slot) {
    if (trace_find_label(trace, slot_label(slot)))
        return text_of_label(trace, slot_label(slot));
    return decode_copied_name(slot);
}

TimelineText decode_copied_name(const Slot *slot) {
    const Word *cell = slot_find_cell(slot, CELL_NAME);
    const Word *end = (const Word *)(slot + slot_size(slot));
    return cell && cell_size(*cell) <= (size_t)(end - cell) ? text_of_cell(cell) : no_text;
}

static TimelineValue value_of_object(const TimelineTrace *trace, uint32_t isolate,
                                     uint64_t serial) {
    static const char forgotten[] = "(forgotten)";
    const ObjectDescription *object = trace_find_object(trace, isolate, serial);
    return object ? timeline_string_n(object->text, object->length)
                  : timeline_string_n(forgotten, sizeof forgotten - 1);
}

static TimelineValue value_of_cell(const TimelineTrace *trace, uint32_t isolate, const Word *cell) {
    TimelineType type = (TimelineType)(cell_type(*cell) - 1);
    if (type == TIMELINE_TYPE_OBJECT)
        return value_of_object(trace, isolate, cell[1]);
    if (type < TIMELINE_TYPE_STRING)
        return timeline_bits_(type, cell[1]);
    TimelineValue value = timeline_text_(type, (const char *)(cell + 1), cell_length(*cell));
    value.flags = cell_is_cut(*cell) ? TIMELINE_VALUE_CUT : 0;
    return value;
}

static void decode_cells(const TimelineTrace *trace, const Slot *slot, DecodedEvent *event) {
    TimelineRecord *record = &event->record;
    const Word *cell = slot_cells(slot);
    const Word *end = cell + (size_t)(slot_size(slot) - 1) * SLOT_WORDS;
    TimelineText copied_key = no_text;
    for (; cell != end; cell += cell_size(*cell)) {
        if (cell_size(*cell) > (size_t)(end - cell)) {
            record->flags |= TIMELINE_RECORD_ARGS_CUT;
            return;
        }
        uint32_t type = cell_type(*cell);
        TimelineLabel key = cell_key(*cell);
        if (type != CELL_PADDING && type <= cell_type_of(TIMELINE_TYPE_JSON)) {
            event->args[record->arg_count++] =
                (TimelineField){key != 0 ? text_of_label(trace, key) : copied_key, key,
                                value_of_cell(trace, record->isolate, cell)};
            copied_key = no_text;
        } else if (type == CELL_KEY) {
            copied_key = text_of_cell(cell);
        } else if (type == CELL_NAME && record->label == 0) {
            record->name = text_of_cell(cell);
        } else if (type == CELL_TIMED && trace_find_label(trace, key)) {
            record->lane_label = key;
            record->lane = text_of_label(trace, key);
        }
    }
}

bool decode_event(const TimelineTrace *trace, const Slot *slot, DecodedEvent *event) {
    TimelineRecord *record = &event->record;
    uint32_t kind = slot_kind(slot);
    TimelineType type = TIMELINE_TYPE_UINT;
    if (kind == SLOT_KIND_COUNTER_UINT || kind == SLOT_KIND_COUNTER_DOUBLE) {
        type = kind == SLOT_KIND_COUNTER_UINT ? TIMELINE_TYPE_UINT : TIMELINE_TYPE_DOUBLE;
        kind = TIMELINE_KIND_COUNTER;
    } else if (kind > TIMELINE_KIND_FREE) {
        return false;
    } else if (kind == TIMELINE_KIND_COUNTER || kind >= TIMELINE_KIND_ALLOCATE) {
        type = TIMELINE_TYPE_INT;
    }
    bool span = kind == TIMELINE_KIND_SPAN;
    record->kind = (TimelineKind)kind;
    record->flags = slot_flags(slot);
    record->isolate = slot_isolate(slot);
    record->thread = slot_thread(slot);
    record->stream_index = slot_stream(slot);
    record->stream = record->stream_index < trace->stream_count
                         ? text_of_label(trace, trace->streams[record->stream_index])
                         : no_text;
    record->label = trace_find_label(trace, slot_label(slot)) ? slot_label(slot) : 0;
    record->name = text_of_label(trace, record->label);
    record->lane_label = 0;
    record->lane = no_text;
    record->start = slot->start;
    record->end = span && !(record->flags & TIMELINE_RECORD_UNFINISHED)
                      ? GREATER(slot->value, slot->start)
                      : slot->start;
    record->recorded = slot_stamp(slot);
    record->value =
        span ? timeline_bits_(TIMELINE_TYPE_NULL, 0) : timeline_bits_(type, slot->value);
    record->args = event->args;
    record->arg_count = 0;
    if (slot_size(slot) > 1)
        decode_cells(trace, slot, event);
    return true;
}

bool timeline_trace_each(const TimelineTrace *trace, TimelineRecordFn visit, void *context) {
    if (!trace || !visit)
        return true;
    SlotCursor cursor = {.trace = trace};
    DecodedEvent event;
    for (const Slot *slot; (slot = slot_cursor_next(&cursor));) {
        if (window_holds(&trace->window, slot) && decode_event(trace, slot, &event) &&
            !visit(trace, &event.record, context))
            return false;
    }
    return true;
}
