#include "runtime/formats/perfetto/stacks.h"

#include "runtime/formats/perfetto/protobuf.h"
#include "runtime/formats/perfetto/schema.h"

enum {
    STACKS_SEQUENCE = 2,
    DEFINITION_BYTES = 4 * PRINT_BYTES_PER_BYTE * TIMELINE_MAX_STRING, /* the most for one call */
    FRAME_ID_BYTES = 6
};

void stack_writer_close(StackWriter *writer) {
    sample_table_free(&writer->table);
    heap_free(writer->interned.keys);
    heap_free(writer->outwards.items);
}

bool stack_writer_next(StackWriter *writer, const Layout *layout, const PathSample **sample) {
    for (*sample = NULL; layout->has_samples;) {
        while (writer->next_sample != writer->table.samples.count) {
            const PathSample *next = &writer->table.samples.items[writer->next_sample++];
            if (window_holds(&layout->window, &(Slot){slot_make_head(SLOT_KIND_SAMPLE, 0, 0),
                                                      .start = next->time})) {
                *sample = next;
                return true;
            }
        }
        if (writer->next_trace == layout->trace_count)
            break;
        stack_writer_close(writer);
        *writer = (StackWriter){.next_trace = writer->next_trace + 1};
        if (!sample_table_fill(&writer->table, layout->traces[writer->next_trace - 1],
                               QUANTITY_SAMPLES, STACKS_JOINED))
            return false;
    }
    return true;
}

/* ---- Definitions. Each has an id of its index in the table, or its label, plus one. ---- */

typedef struct Definition {
    char *packet, *data, *entry;
} Definition;

/* The first of a trace clears the sequence's state. */
static char *definition_open(Definition *definition, char *at, uint32_t field, uint32_t index,
                             bool is_first) {
    definition->packet = wire_open(at, PB_TRACE_PACKET);
    at = wire_number(definition->packet, PB_PACKET_SEQUENCE, STACKS_SEQUENCE);
    at = is_first ? wire_number(at, PB_PACKET_FLAGS, PB_STATE_CLEARED) : at;
    definition->data = wire_open(at, PB_PACKET_INTERNED);
    definition->entry = wire_open(definition->data, field);
    return wire_number(definition->entry, PB_ENTRY_ID, (uint64_t)index + 1);
}

static char *definition_close(const Definition *definition, char *at) {
    return wire_close(definition->packet,
                      wire_close(definition->data, wire_close(definition->entry, at)));
}

static char *define_text(char *at, uint32_t field, uint32_t index, const char *text,
                         bool is_first) {
    Definition definition;
    at = definition_open(&definition, at, field, index, is_first);
    at = wire_text(at, PB_ENTRY_TEXT, drawing_text(text, TIMELINE_MAX_STRING + 1));
    return definition_close(&definition, at);
}

/* Notes that something is defined from now on. False if out of memory. */
static bool note_defined(StackWriter *writer, uint32_t field, uint32_t index, bool *is_new) {
    uint32_t count = writer->interned.count,
             number = numbering_add(&writer->interned, index, field);
    *is_new = number == count;
    return number != NO_NUMBER;
}

/* Perfetto shows a frame's mapping beside it, so a script's file stands for its module. It knows a
 * mapping by its content, so each call can have its own. */
static bool define_call(StackWriter *writer, Canvas *canvas, uint32_t index) {
    bool is_first = writer->interned.count == 0, is_new;
    char *at = canvas_reserve(canvas, DEFINITION_BYTES);
    if (!at || !note_defined(writer, PB_INTERNED_FRAME, index, &is_new))
        return false;
    if (!is_new)
        return true;
    const Call *call = &writer->table.calls.items[index];
    TimelineSource module =
        timeline_trace_source(canvas->layout.traces[writer->next_trace - 1], call->module);
    const char *path = call->kind == CALL_NATIVE ? module.name : call->file;
    at = define_text(at, PB_INTERNED_FUNCTION, index, call->function, is_first);
    at = define_text(at, PB_INTERNED_PATH, index, path + (*path == '/'), false);
    at = define_text(at, PB_INTERNED_BUILD_ID, index, module.function, false);
    Definition definition;
    at = definition_open(&definition, at, PB_INTERNED_MAPPING, index, false);
    at = wire_number(wire_number(at, PB_MAPPING_BUILD_ID, index + 1), PB_MAPPING_PATH, index + 1);
    at = definition_close(&definition, wire_number(at, PB_MAPPING_END, GREATER(module.line, 1)));
    at = definition_open(&definition, at, PB_INTERNED_FRAME, index, false);
    at = wire_number(wire_number(at, PB_FRAME_FUNCTION, index + 1), PB_FRAME_MAPPING, index + 1);
    at = wire_number(at, PB_FRAME_ADDRESS, call->kind == CALL_NATIVE ? call->address : call->line);
    canvas_commit(canvas, definition_close(&definition, at));
    return true;
}

static bool define_path(StackWriter *writer, Canvas *canvas, uint32_t index) {
    const Path *paths = writer->table.paths.items;
    writer->outwards.count = 0;
    for (uint32_t path = index; path != 0; path = paths[path].outer) {
        if (!define_call(writer, canvas, paths[path].call) ||
            !ARRAY_PUSH(writer->outwards, paths[path].call))
            return false;
    }
    bool is_new;
    char *at = canvas_reserve(canvas, CANVAS_SHAPE_BYTES + FRAME_ID_BYTES * writer->outwards.count);
    if (!at || !note_defined(writer, PB_INTERNED_CALLSTACK, index, &is_new))
        return false;
    if (!is_new)
        return true;
    Definition definition;
    at = definition_open(&definition, at, PB_INTERNED_CALLSTACK, index, false);
    for (size_t i = writer->outwards.count; i-- != 0;)
        at = wire_number(at, PB_CALLSTACK_FRAME, writer->outwards.items[i] + 1);
    canvas_commit(canvas, definition_close(&definition, at));
    return true;
}

bool stack_writer_put(StackWriter *writer, Canvas *canvas, const PathSample *sample) {
    char *at = define_path(writer, canvas, sample->path)
                   ? canvas_reserve(canvas, CANVAS_SHAPE_BYTES)
                   : NULL;
    if (!at)
        return false;
    char *packet = wire_open(at, PB_TRACE_PACKET);
    at = wire_number(packet, PB_PACKET_TIMESTAMP, sample->time);
    at = wire_number(at, PB_PACKET_CLOCK, PB_MONOTONIC_CLOCK);
    char *body = wire_open(wire_number(at, PB_PACKET_SEQUENCE, STACKS_SEQUENCE), PB_PACKET_SAMPLE);
    at = wire_number(body, PB_SAMPLE_PID, canvas_process_id((uint32_t)sample->owner));
    at = wire_number(at, PB_SAMPLE_TID, sample->owner >> 32);
    at = wire_number(at, PB_SAMPLE_CALLSTACK, (uint64_t)sample->path + 1);
    canvas_commit(canvas, wire_close(packet, wire_close(body, at)));
    return true;
}
