#include "runtime/formats/perfetto/protobuf.h"

char *wire_long_varint(char *at, uint64_t number) {
    do {
        *at++ = (char)(number | 0x80);
        number >>= 7;
    } while (number >= 0x80);
    *at++ = (char)number;
    return at;
}

NEVER_INLINE char *wire_number(char *at, uint32_t field, uint64_t number) {
    return wire_number_inline(at, field, number);
}

NEVER_INLINE char *wire_fixed(char *at, uint32_t field, uint64_t bits) {
    return print_bytes(wire_tag(at, field, WIRE_FIXED64), &bits, sizeof bits);
}

NEVER_INLINE char *wire_text(char *at, uint32_t field, TimelineText text) {
    char *body = wire_open(at, field);
    return wire_close(body, print_text(body, text, false));
}

char *wire_close_long(char *body, char *end) {
    char varint[10];
    size_t length = (size_t)(end - body);
    size_t size = (size_t)(wire_long_varint(varint, length) - varint);
    memmove(body - 1 + size, body, length);
    memcpy(body - 1, varint, size);
    return end - 1 + size;
}
