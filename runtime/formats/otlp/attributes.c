#include "runtime/formats/otlp/attributes.h"

#include "runtime/formats/drawing/drawing.h"
#include "runtime/formats/otlp/schema.h"
#include "runtime/formats/perfetto/protobuf.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum {
    ATTRIBUTE_BYTES = 64 + PRINT_SLACK /* beside its text */
};

TimelineField *attributes_find(const Attributes *attributes, TimelineText key) {
    for (size_t i = 0; i < attributes->all.count; i++) {
        if (drawing_keys_match(attributes->all.items[i].key, key))
            return &attributes->all.items[i];
    }
    return NULL;
}

void attributes_set(Attributes *attributes, TimelineText key, TimelineValue value) {
    TimelineField *earlier = attributes_find(attributes, key);
    if (earlier)
        earlier->value = value;
    else if (key.length != 0)
        attributes->lacked_memory |= !ARRAY_PUSH(attributes->all, (TimelineField){key, 0, value});
}

void attributes_set_text(Attributes *attributes, const char *key, TimelineText text) {
    if (text.length != 0)
        attributes_set(attributes, text_of(key), timeline_string_n(text.bytes, text.length));
}

void attributes_set_number(Attributes *attributes, const char *key, uint64_t number) {
    if (number != 0)
        attributes_set(attributes, text_of(key), timeline_int((int64_t)number));
}

void attributes_remove(Attributes *attributes, const char *key) {
    TimelineField *found = attributes_find(attributes, text_of(key));
    if (found)
        *found = attributes->all.items[--attributes->all.count];
}

size_t attribute_room(const TimelineField *attribute) {
    return ATTRIBUTE_BYTES +
           ((size_t)attribute->key.length + attribute->value.length) * PRINT_BYTES_PER_BYTE;
}

char *attribute_write(char *at, uint32_t field, const TimelineField *attribute) {
    TimelineValue value = attribute->value;
    char *body = wire_open(at, field);
    char *inner =
        wire_open(wire_text(body, OTLP_ATTRIBUTE_KEY, attribute->key), OTLP_ATTRIBUTE_VALUE);
    if (value.type == TIMELINE_TYPE_NULL)
        at = inner;
    else if (value.type == TIMELINE_TYPE_INT)
        at = wire_number(inner, OTLP_VALUE_INT, value.as.bits);
    else if (value.type == TIMELINE_TYPE_BOOL)
        at = wire_number(inner, OTLP_VALUE_BOOL, value.as.bits != 0);
    else if (value.type == TIMELINE_TYPE_DOUBLE)
        at = wire_fixed(inner, OTLP_VALUE_DOUBLE, value.as.bits);
    else
        at = wire_text(inner, OTLP_VALUE_STRING, drawing_value_text(value));
    return wire_close(body, wire_close(inner, at));
}

/* ---- Resources ---- */

/* Text that the attributes of a resource borrow. */
typedef struct ResourceText {
    char service[sizeof "unknown_service:" + sizeof((Origin){0}).command];
    char instance[PRINT_NUMBER_BYTES], created[2 * PRINT_NUMBER_BYTES];
} ResourceText;

/* The rest of the command line may hold secrets, so the conventions have it left out. */
static void set_origin(Attributes *attributes, const Origin *origin, ResourceText *text) {
    TimelineText executable = origin_program(origin);
    (void)snprintf(text->service, sizeof text->service, "unknown_service%s%.*s",
                   executable.length != 0 ? ":" : "", (int)executable.length, executable.bytes);
    if (origin->recorder != 0)
        (void)snprintf(text->instance, sizeof text->instance, "%016" PRIx64, origin->recorder);
    time_t second = (time_t)(origin->process_start_ns / 1000000000);
    struct tm parts;
    if (origin->process_start_ns > 0 && gmtime_r(&second, &parts)) {
        size_t length = strftime(text->created, sizeof text->created, "%Y-%m-%dT%H:%M:%S", &parts);
        (void)snprintf(text->created + length, sizeof text->created - length, ".%03dZ",
                       (int)(origin->process_start_ns / 1000000 % 1000));
    }
    attributes_set_text(attributes, "service.name", text_of(text->service));
    attributes_set_text(attributes, "service.instance.id", text_of(text->instance));
    attributes_set_text(attributes, "host.name", text_of(origin->host));
    attributes_set_number(attributes, "process.pid", origin->pid);
    attributes_set_text(attributes, "process.executable.name", executable);
    attributes_set_text(attributes, "process.creation.time", text_of(text->created));
    attributes_set_text(attributes, "telemetry.sdk.name", text_of("libtimeline"));
    attributes_set_text(attributes, "telemetry.sdk.language", text_of("c"));
    attributes_set_text(attributes, "telemetry.sdk.version", text_of(timeline_version()));
}

static void set_tags(Attributes *attributes, const char *tags) {
    for (TextPair tag; list_take_pair(&tags, &tag);)
        attributes_set(attributes, tag.key, timeline_string_n(tag.value.bytes, tag.value.length));
}

bool resource_write(OutputBuffer *out, const Origin *origin, const Attributes *of_sender) {
    Attributes attributes = {0};
    ResourceText text = {0};
    set_origin(&attributes, origin, &text);
    for (size_t i = 0; i < of_sender->all.count; i++)
        attributes_set(&attributes, of_sender->all.items[i].key, of_sender->all.items[i].value);
    set_tags(&attributes, origin->tags);
    size_t room = ATTRIBUTE_BYTES;
    for (size_t i = 0; i < attributes.all.count; i++)
        room += attribute_room(&attributes.all.items[i]);
    bool ok = !attributes.lacked_memory && ARRAY_RESERVE(*out, room);
    if (ok) {
        char *body = wire_open(out->items + out->count, OTLP_RESOURCE_SPANS_RESOURCE), *at = body;
        for (size_t i = 0; i < attributes.all.count; i++) {
            const TimelineField *each = &attributes.all.items[i];
            if (each->value.type != TIMELINE_TYPE_STRING || each->value.length != 0)
                at = attribute_write(at, OTLP_RESOURCE_ATTRIBUTE, each);
        }
        out->count = (size_t)(wire_close(body, at) - out->items);
    }
    heap_free(attributes.all.items);
    return ok;
}
