/* Makes a trace from events that come from elsewhere: an imported file, or other traces.
 *
 * A call that fails sets the last error and `failed`, and returns something harmless. So a caller
 * may go on, and look once for each event. */
#ifndef TIMELINE_RUNTIME_TRACE_BUILDER_H
#define TIMELINE_RUNTIME_TRACE_BUILDER_H

#include "runtime/base/hash.h"
#include "runtime/base/numbering.h"
#include "runtime/base/warnings.h"
#include "runtime/platform/pages.h"
#include "runtime/platform/sync.h"
#include "runtime/trace/cells.h"
#include "runtime/trace/trace.h"

#define NO_SLOT SIZE_MAX

typedef struct TraceBuilder {
    TimelineTrace *trace; /* its isolates and threads are the caller's to fill */
    Pages slots;
    TextNumbering labels; /* of Labels with id 0 */
    Numbering stream_numbers;
    ARRAY_OF(TimelineLabel) streams;
    ARRAY_OF(char) scratch;
    uint64_t cut_texts, cut_events; /* names and values that were shortened; lost arguments */
    bool failed;
} TraceBuilder;

/* Returns false if out of memory, and there is then nothing to finish. */
bool builder_start(TraceBuilder *builder);

/* Returns the trace, or NULL if anything failed, and frees the rest. */
TimelineTrace *builder_finish(TraceBuilder *builder);

/* `place` gives the file, function, line and colour, and may be NULL. Once a trace has all the
 * labels that it can, these return 0, and text must be copied into events. */
TimelineLabel builder_label(TraceBuilder *builder, TimelineText name, const TimelineSource *place);

/* It fails if there are too many. */
uint32_t builder_stream(TraceBuilder *builder, TimelineText name);

/* A label's name, with a NUL after it; "" for 0. */
TimelineText builder_text(const TraceBuilder *builder, TimelineLabel label);

/* Its place; the text lasts as long as the builder. */
TimelineSource builder_source(const TraceBuilder *builder, TimelineLabel label);

/* The id that an importer gives an async operation of ours, whose own id no export keeps. */
static inline uint64_t async_identity(TimelineText name, uint64_t start) {
    return hash_mix(hash_text(name), start);
}

/* Encodes a record whose labels and stream are this builder's, and returns its slot's index, or
 * NO_SLOT. A timed record with no lane, no `recorded` and no other cell needs no timed cell either.
 */
size_t builder_add_to(TraceBuilder *builder, Pages *slots, const TimelineRecord *record);

static inline size_t builder_add(TraceBuilder *builder, const TimelineRecord *record) {
    return builder_add_to(builder, &builder->slots, record);
}

/* Adds a copy of an event that lies elsewhere. */
void builder_append(TraceBuilder *builder, const Slot *event);

/* Both leave a gap, so other events keep their indices. */
void builder_remove(TraceBuilder *builder, size_t index);
void builder_move_to_end(TraceBuilder *builder, size_t index);

static inline Slot *pages_slot(const Pages *pages, size_t index) {
    return (Slot *)(void *)pages->bytes + index;
}

static inline Slot *builder_slot(const TraceBuilder *builder, size_t index) {
    return pages_slot(&builder->slots, index);
}

static inline size_t builder_slot_count(const TraceBuilder *builder) {
    return builder->slots.used / sizeof(Slot);
}

/* Moves `index` over any gap to the next event. False if there is none. */
static inline bool builder_seek(const TraceBuilder *builder, size_t *index) {
    while (*index < builder_slot_count(builder) && !slot_is_head(builder_slot(builder, *index)))
        ++*index;
    return *index < builder_slot_count(builder);
}

/* Copies a name into a table's `room` bytes. */
void builder_copy_name(TraceBuilder *builder, char *copy, size_t room, TimelineText name);

/* Says what had to be cut, if anything. */
bool builder_warn_of_cuts(const TraceBuilder *builder, const char *input_name, Warnings *warnings);

#endif
