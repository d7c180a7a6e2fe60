#include "runtime/trace/builder.h"

#include "runtime/base/text.h"

#include <inttypes.h>

bool builder_start(TraceBuilder *builder) {
    *builder = (TraceBuilder){.trace = trace_create()};
    return builder->trace != NULL;
}

static bool note_outcome(TraceBuilder *builder, bool ok) {
    builder->failed |= !ok;
    return ok;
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
    if (!note_outcome(builder, ARRAY_RESERVE(builder->scratch, size)))
        return 0;
    Label *label = memset(builder->scratch.items, 0, size);
    label->size = (uint32_t)size;
    label->line = place ? place->line : 0;
    label->colour = place ? place->colour : 0;
    label->name_length = (uint16_t)name.length;
    label->file_length = (uint16_t)file.length;
    label->function_length = (uint16_t)function.length;
    label_append(label_append(label_append(label->text, name), file), function);
    uint32_t number = text_numbering_add(&builder->labels, builder->scratch.items, size);
    return note_outcome(builder, number != NO_NUMBER) ? number + 1 : 0;
}

TimelineText builder_text(const TraceBuilder *builder, TimelineLabel label) {
    if (label == 0)
        return text_of("");
    const Label *stored = (const void *)builder->labels.texts.items[label - 1].bytes;
    return (TimelineText){stored->text, stored->name_length, false};
}

TimelineSource builder_source(const TraceBuilder *builder, TimelineLabel label) {
    return label_source(label != 0 ? (const void *)builder->labels.texts.items[label - 1].bytes
                                   : NULL);
}

uint32_t builder_stream(TraceBuilder *builder, TimelineText name) {
    TimelineLabel label = builder_label(builder, name, NULL);
    uint32_t stream = numbering_add(&builder->stream_numbers, label, 0);
    if (stream == SLOT_MAX_STREAM + 1)
        timeline_fail(TIMELINE_ERROR_LIMIT, "a trace can have at most %d streams (\"cat\" values)",
                      SLOT_MAX_STREAM + 1);
    if (!note_outcome(builder, stream <= SLOT_MAX_STREAM && ARRAY_REACH(builder->streams, stream)))
        return 0;
    builder->streams.items[stream] = label;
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
    if (!note_outcome(builder, slot))
        return NO_SLOT;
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

void builder_append(TraceBuilder *builder, const Slot *event) {
    size_t bytes = slot_size(event) * sizeof *event;
    if (note_outcome(builder, pages_reserve(&builder->slots, bytes))) {
        memcpy(builder->slots.bytes + builder->slots.used, event, bytes);
        builder->slots.used += bytes;
    }
}

void builder_move_to_end(TraceBuilder *builder, size_t index) {
    /* With room made first, the event stays where it is while it is copied. */
    if (!note_outcome(builder, pages_reserve(&builder->slots, (1 + SLOT_MAX_EXTRA) * sizeof(Slot))))
        return;
    builder_append(builder, builder_slot(builder, index));
    builder_remove(builder, index);
}

void builder_copy_name(TraceBuilder *builder, char *copy, size_t room, TimelineText name) {
    size_t length = LESSER(name.length, room);
    if (!note_outcome(builder, ARRAY_RESERVE(builder->scratch, length + 1)))
        return;
    memcpy(builder->scratch.items, name.bytes, length);
    builder->scratch.items[length] = '\0';
    memset(copy, 0, room);
    text_copy_marked(copy, room, builder->scratch.items);
    builder->cut_texts += name.length >= room;
}

static bool give_labels(TraceBuilder *builder) {
    TimelineTrace *trace = builder->trace;
    size_t count = builder->labels.texts.count;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += builder->labels.texts.items[i].length;
    const Label **labels = trace_allocate(trace, (count + 1) * sizeof *labels);
    char *next = trace_allocate(trace, bytes);
    if (!labels || !next)
        return false;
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
    return true;
}

TimelineTrace *builder_finish(TraceBuilder *builder) {
    TimelineTrace *trace = builder->trace;
    SlotRun run = {.slots = (Slot *)(void *)builder->slots.bytes,
                   .count = builder_slot_count(builder)};
    trace->streams = builder->streams.items;
    trace->stream_count = builder->streams.count;
    note_outcome(builder, trace_adopt(trace, (TraceMemory){.start = builder->streams.items}));
    note_outcome(builder,
                 !run.slots || (trace_adopt(trace, (TraceMemory){builder->slots.bytes,
                                                                 builder->slots.room, true}) &&
                                ARRAY_PUSH(trace->runs, run)));
    bool ok = !builder->failed && give_labels(builder);
    trace_sort_tables(trace);
    text_numbering_free(&builder->labels);
    heap_free(builder->stream_numbers.keys);
    heap_free(builder->scratch.items);
    if (ok)
        return trace;
    timeline_trace_free(trace);
    return NULL;
}

bool builder_warn_of_cuts(const TraceBuilder *builder, const char *input_name, Warnings *warnings) {
    uint64_t texts = builder->cut_texts, events = builder->cut_events;
    return (texts == 0 ||
            warnings_add(warnings,
                         "%s: shortened %" PRIu64 " long name%s or value%s; each keeps %d bytes",
                         input_name, texts, plural(texts), plural(texts), TIMELINE_MAX_STRING)) &&
           (events == 0 || warnings_add(warnings,
                                        "%s: left out some arguments of %" PRIu64
                                        " event%s; an event keeps about 4 KiB",
                                        input_name, events, plural(events)));
}
