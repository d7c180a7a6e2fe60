/* The attributes of spans, events and resources. */
#ifndef TIMELINE_RUNTIME_FORMATS_OTLP_ATTRIBUTES_H
#define TIMELINE_RUNTIME_FORMATS_OTLP_ATTRIBUTES_H

#include "runtime/formats/drawing/canvas.h"

/* No two have the same key. They borrow their text. Zeroed, it is empty. */
typedef struct Attributes {
    ARRAY_OF(TimelineField) all;
    bool lacked_memory; /* so some are missing, and the last error is set */
} Attributes;

/* It replaces an earlier value of the key, and ignores an empty key, which OTLP forbids. The value
 * is null, signed, a double, a bool or text. */
void attributes_set(Attributes *attributes, TimelineText key, TimelineValue value);

/* These leave out "" and 0. */
void attributes_set_text(Attributes *attributes, const char *key, TimelineText text);
void attributes_set_number(Attributes *attributes, const char *key, uint64_t number);

/* NULL if there is none. */
TimelineField *attributes_find(const Attributes *attributes, TimelineText key);
void attributes_remove(Attributes *attributes, const char *key);

/* The room that attribute_write needs. */
size_t attribute_room(const TimelineField *attribute);
char *attribute_write(char *at, uint32_t field, const TimelineField *attribute);

/* Appends the field that describes a process: its origin under OpenTelemetry's conventions, then
 * the sender's attributes, and then its own tags. An empty value takes an attribute away. False if
 * out of memory. */
bool resource_write(OutputBuffer *out, const Origin *origin, const Attributes *of_sender);

#endif
