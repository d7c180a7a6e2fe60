/* Reads protobuf's wire format, in place. It trusts nothing in the bytes.
 * docs/traces.md says why this is not a library. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_DECODER_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_DECODER_H

#include "runtime/formats/perfetto/protobuf.h"

enum {
    WIRE_VARINT_BYTES = 10 /* at most */
};

/* The fields of a message that are still to be read. */
typedef struct Message {
    const char *at, *end;
    bool *is_damaged; /* it is set if this message, or one inside it, is not well formed */
} Message;

/* Zeroed, it stands for a field that is absent. */
typedef struct Field {
    uint32_t number;
    uint64_t value; /* a varint, or the bits of a fixed number; otherwise 0 */
    Message body;   /* of a message, a text or a packed list; otherwise empty */
} Field;

/* False if the bytes end inside it, or it is too long. */
ALWAYS_INLINE bool message_read_varint(Message *message, uint64_t *number) {
    if (LIKELY(message->at != message->end && (uint8_t)*message->at < 0x80)) {
        *number = (uint8_t)*message->at++;
        return true;
    }
    *number = 0;
    for (unsigned shift = 0; message->at != message->end && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*message->at++;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* False at the end, and at damage. */
ALWAYS_INLINE bool message_next(Message *message, Field *field) {
    if (message->at == message->end)
        return false;
    uint64_t tag, number = 0;
    bool ok = message_read_varint(message, &tag) && tag >= 8 && tag <= UINT32_MAX;
    WireType type = (WireType)(tag & 7);
    if (type == WIRE_VARINT || type == WIRE_BYTES)
        ok = ok && message_read_varint(message, &number);
    else
        ok = ok && (type == WIRE_FIXED64 || type == WIRE_FIXED32);
    *field = (Field){(uint32_t)(tag >> 3), number, {message->at, message->at, message->is_damaged}};
    if (ok && type == WIRE_VARINT)
        return true;
    uint64_t length = type == WIRE_BYTES ? number : type == WIRE_FIXED64 ? 8 : 4;
    if (UNLIKELY(!ok || length > (size_t)(message->end - message->at))) {
        *message->is_damaged = true;
        return false;
    }
    message->at += length;
    field->value = 0;
    if (type == WIRE_BYTES)
        field->body.end = message->at;
    else if (type == WIRE_FIXED64)
        memcpy(&field->value, field->body.at, sizeof field->value);
    return true;
}

/* Stores the last field of each number below `count` at that index. */
static inline void message_unpack(Message message, Field *fields, size_t count) {
    memset(fields, 0, count * sizeof *fields);
    for (Field field; message_next(&message, &field);) {
        if (field.number < count)
            fields[field.number] = field;
    }
}

static inline bool field_is_present(const Field *field) {
    return field->number != 0;
}

static inline TimelineText field_text(const Field *field) {
    const Message *body = &field->body;
    return (TimelineText){body->at ? body->at : "", (uint32_t)(body->end - body->at), false};
}

#endif
