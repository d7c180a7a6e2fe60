#include "tools/timeline/files/builder.h"

#include "runtime/base/text.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>

void builder_start(TraceBuilder *builder) {
    *builder = (TraceBuilder){.trace = trace_create()};
    need(builder->trace);
}

static char *label_append(char *to, TimelineText text) {
    memcpy(to, text.bytes, text.length);
    return to + text.length + 1;
}

static TimelineText cut_for_label(TraceBuilder *builder, TimelineText text) {
    builder->cut_texts += text.length > TIMELINE_MAX_STRING; /* by the exporter */
    if (text.length > UINT16_MAX)
        text.length = (uint32_t)text_cut_length(text.bytes, UINT16_MAX);
    return text;
}

TimelineLabel builder_label(TraceBuilder *builder, TimelineText name, const TimelineSource *place) {
    if (builder->labels.texts.count >= SLOT_MAX_LABEL)
        return 0;
    name = cut_for_label(builder, name);
    TimelineText file = cut_for_label(builder, text_of(place && place->file ? place->file : ""));
    TimelineText function =
        cut_for_label(builder, text_of(place && place->function ? place->function : ""));
    size_t size = label_size_for(name.length + file.length + function.length);
    need(ARRAY_RESERVE(builder->scratch, size));
    Label *label = memset(builder->scratch.items, 0, size);
    label->size = (uint32_t)size;
    label->line = place ? place->line : 0;
    label->colour = place ? place->colour : 0;
    label->name_length = (uint16_t)name.length;
    label->file_length = (uint16_t)file.length;
    label->function_length = (uint16_t)function.length;
    label_append(label_append(label_append(label->text, name), file), function);
    return need_number(text_numbering_add(&builder->labels, builder->scratch.items, size)) + 1;
}

TimelineText builder_text(const TraceBuilder *builder, TimelineLabel label) {
    if (label == 0)
        return text_of("");
    const Label *stored = (const void *)builder->labels.texts.items[label - 1].bytes;
    return (TimelineText){stored->text, stored->name_length, false};
}

uint32_t builder_stream(TraceBuilder *builder, TimelineText name) {
    TimelineLabel label = builder_label(builder, name, NULL);
    uint32_t stream = need_number(numbering_add(&builder->stream_numbers, label, 0));
    if (stream > SLOT_MAX_STREAM) {
        timeline_fail(TIMELINE_ERROR_LIMIT, "a trace can have at most %d streams (\"cat\" values)",
                      SLOT_MAX_STREAM + 1);
        return NO_NUMBER;
    }
    *ITEM_AT(builder->streams, stream) = label;
    return stream;
}

/* Adds a text cell, and counts it if it did not fit. */
static void add_text(TraceBuilder *builder, Cells *cells, uint32_t type, TimelineLabel key,
                     TimelineValue text) {
    size_t at = cells->used;
    cells_add_text(cells, type, key, text);
    builder->cut_texts += cells->used != at && cell_length(cells->words[at]) < text.length;
}

static void add_copied(TraceBuilder *builder, Cells *cells, uint32_t type, TimelineText text) {
    TimelineValue value = timeline_string_n(text.bytes, text.length);
    value.flags = text.cut ? TIMELINE_VALUE_CUT : 0;
    add_text(builder, cells, type, 0, value);
}

static void add_field(TraceBuilder *builder, Cells *cells, const TimelineField *field) {
    if (field->label == 0)
        add_copied(builder, cells, CELL_KEY, field->key);
    if (value_is_text(field->value))
        add_text(builder, cells, cell_type_of(field->value.type), field->label, field->value);
    else
        cells_add_value(cells, field->label, field->value);
}

size_t builder_add_to(TraceBuilder *builder, Pages *slots, const TimelineRecord *record) {
    size_t index = slots->used / sizeof(Slot);
    Slot *slot = pages_reserve(slots, (1 + SLOT_MAX_EXTRA) * sizeof(Slot));
    Cells cells = {.words = (Word *)(slot + 1), .room = SLOT_MAX_CELL_WORDS};
    bool has_cells = record->label == 0 || record->arg_count != 0;
    if ((record->flags & TIMELINE_RECORD_TIMED) &&
        (has_cells || record->lane_label != 0 || record->recorded != 0))
        cells_add_bits(&cells, CELL_TIMED, record->lane_label,
                       GREATER(record->recorded, record->end));
    if (record->label == 0 && record->kind != TIMELINE_KIND_ASYNC_END)
        add_copied(builder, &cells, CELL_NAME, record->name);
    /* Numbers and arrows may still fit after a long text has not. */
    for (size_t i = 0; i < record->arg_count; i++)
        add_field(builder, &cells, &record->args[i]);
    builder->cut_events += cells.cut;
    size_t extra = cells_pad(cells.words, cells.used);
    uint32_t flags = record->flags | (cells.cut ? TIMELINE_RECORD_ARGS_CUT : 0);
    uint32_t kind = cells_kind_for(record->kind, record->value);
    *slot = (Slot){slot_make_head(kind, record->stream_index, record->label) |
                       slot_make_flags(flags) | slot_make_extra(extra),
                   slot_make_owner(record->isolate, record->thread), record->start,
                   record->kind == TIMELINE_KIND_SPAN ? record->end : record->value.as.bits};
    slots->used += (1 + extra) * sizeof(Slot);
    return index;
}

void builder_remove(TraceBuilder *builder, size_t index) {
    Slot *slot = builder_slot(builder, index);
    memset(slot, 0, slot_size(slot) * sizeof *slot);
}

void builder_move_to_end(TraceBuilder *builder, size_t index) {
    size_t bytes = slot_size(builder_slot(builder, index)) * sizeof(Slot);
    Slot *end = pages_reserve(&builder->slots, bytes);
    memcpy(end, builder_slot(builder, index), bytes);
    builder->slots.used += bytes;
    builder_remove(builder, index);
}

void builder_copy_name(TraceBuilder *builder, char *copy, size_t room, TimelineText name) {
    size_t length = LESSER(name.length, room);
    need(ARRAY_RESERVE(builder->scratch, length + 1));
    memcpy(builder->scratch.items, name.bytes, length);
    builder->scratch.items[length] = '\0';
    memset(copy, 0, room);
    text_copy_marked(copy, room, builder->scratch.items);
    builder->cut_texts += name.length >= room;
}

static void give_labels(TraceBuilder *builder) {
    TimelineTrace *trace = builder->trace;
    size_t count = builder->labels.texts.count;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += builder->labels.texts.items[i].length;
    const Label **labels = trace_allocate(trace, (count + 1) * sizeof *labels);
    char *next = trace_allocate(trace, bytes);
    need(labels && next);
    labels[0] = NULL;
    for (size_t i = 0; i < count; i++) {
        NumberedText stored = builder->labels.texts.items[i];
        Label *label = memcpy(next, stored.bytes, stored.length);
        label->id = (TimelineLabel)i + 1;
        labels[label->id] = label;
        next += stored.length;
    }
    trace->labels = labels;
    trace->label_count = count + 1;
}

TimelineTrace *builder_finish(TraceBuilder *builder) {
    TimelineTrace *trace = builder->trace;
    give_labels(builder);
    trace->streams = builder->streams.items;
    trace->stream_count = builder->streams.count;
    if (trace->streams)
        need(trace_adopt(trace, (TraceMemory){.start = builder->streams.items}));
    if (builder->slots.bytes) {
        PUSH(trace->runs,
             (SlotRun){.slots = builder_slot(builder, 0), .count = builder_slot_count(builder)});
        need(trace_adopt(trace, pages_memory(&builder->slots)));
    }
    trace_sort_tables(trace);
    text_numbering_free(&builder->labels);
    heap_free(builder->stream_numbers.keys);
    heap_free(builder->scratch.items);
    return trace;
}

void builder_print_cuts(uint64_t cut_texts, uint64_t cut_events, const char *input_name) {
    if (cut_texts != 0)
        note("%s: shortened %" PRIu64 " long name%s or value%s; each keeps %d bytes", input_name,
             cut_texts, plural(cut_texts), plural(cut_texts), TIMELINE_MAX_STRING);
    if (cut_events != 0)
        note("%s: left out some arguments of %" PRIu64 " event%s; an event keeps about 4 KiB",
             input_name, cut_events, plural(cut_events));
}
