/* Chrome's trace format, compact. */
#ifndef TIMELINE_RUNTIME_FORMATS_JSON_WRITER_H
#define TIMELINE_RUNTIME_FORMATS_JSON_WRITER_H

#include "runtime/formats/facts.h"

typedef enum JsonPart {
    JSON_PART_START,
    JSON_PART_NAMESAKES,
    JSON_PART_PROCESSES,
    JSON_PART_EVENTS,
    JSON_PART_FACTS,
    JSON_PART_SITES,
    JSON_PART_DONE
} JsonPart;

typedef struct ArrowPlace {
    const TimelineTrace *trace;
    uint64_t owner;
    uint32_t stream, length;
    char bytes[64];
} ArrowPlace;

/* Zeroed, it is at the start. */
typedef struct JsonWriter {
    JsonPart part;
    bool list_has_items;
    uint8_t millisecond_length; /* the text of the latest time's whole milliseconds */
    char millisecond_text[PRINT_NUMBER_BYTES];
    uint64_t millisecond;
    uint64_t latest_namesake;    /* an owner */
    const TimelineTrace *labels; /* the trace that knows the most */
    uint8_t *sites_used;         /* a bit for each of those */
    size_t next_site;
    FactsWriter facts;
    ArrowPlace arrow_place;
    Numbering stated_flows; /* the ids of those that async events have */
} JsonWriter;

/* Fills the canvas's piece, which stays empty at the end. False if out of memory. */
bool json_writer_fill(JsonWriter *writer, Canvas *canvas);
void json_writer_close(JsonWriter *writer);

#endif
