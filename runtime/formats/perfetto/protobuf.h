/* Protobuf's wire format, written forwards. The calls take and return a place, as print.h's do.
 * docs/traces.md says why this is not a library. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_PROTOBUF_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_PROTOBUF_H

#include "runtime/base/hints.h"
#include "runtime/formats/drawing/print.h"

typedef enum WireType {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
} WireType;

char *wire_long_varint(char *at, uint64_t number); /* from 128 up */

ALWAYS_INLINE char *wire_varint(char *at, uint64_t number) {
    *at = (char)number;
    return number < 0x80 ? at + 1 : wire_long_varint(at, number);
}

/* For fields below 2,048. */
ALWAYS_INLINE char *wire_tag(char *at, uint32_t field, WireType type) {
    if (field >= 16)
        *at++ = (char)(field << 3 | type | 0x80);
    *at++ = (char)(field >= 16 ? field >> 4 : field << 3 | type);
    return at;
}

/* wire_number for the paths that every event takes. */
ALWAYS_INLINE char *wire_number_inline(char *at, uint32_t field, uint64_t number) {
    return wire_varint(wire_tag(at, field, WIRE_VARINT), number);
}

char *wire_number(char *at, uint32_t field, uint64_t number);
char *wire_fixed(char *at, uint32_t field, uint64_t bits);
char *wire_text(char *at, uint32_t field, TimelineText text);

/* Begins a message, and returns where its body goes. It has one byte for its length. */
ALWAYS_INLINE char *wire_open(char *at, uint32_t field) {
    return wire_tag(at, field, WIRE_BYTES) + 1;
}

char *wire_close_long(char *body, char *end);

ALWAYS_INLINE char *wire_close(char *body, char *end) {
    body[-1] = (char)(end - body);
    return end - body < 0x80 ? end : wire_close_long(body, end);
}

#endif
