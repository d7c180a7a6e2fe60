#include "runtime/model/traceparent.h"

#include "runtime/base/text.h"

/* The places in VERSION-TRACE-SPAN-FLAGS. */
enum {
    AT_TRACE_ID = 3,
    AT_SPAN_ID = 36,
    AT_FLAGS = 53,
    TRACEPARENT_LENGTH = 55,
    FORBIDDEN_VERSION = 0xff
};

/* The standard allows only small letters. */
static bool read_hex_bytes(const char *digits, uint8_t *bytes, size_t count) {
    static const char hex[16] = "0123456789abcdef";
    for (size_t i = 0; i < 2 * count; i++) {
        const char *digit = memchr(hex, digits[i], sizeof hex);
        if (!digit)
            return false;
        bytes[i / 2] = (uint8_t)((i % 2 ? bytes[i / 2] << 4 : 0) | (digit - hex));
    }
    return true;
}

static bool read_id(const char *digits, uint8_t *id, size_t size) {
    static const uint8_t zeroes[sizeof(Traceparent)];
    return digits[-1] == '-' && read_hex_bytes(digits, id, size) && memcmp(id, zeroes, size) != 0;
}

bool traceparent_read(TimelineText text, Traceparent *traceparent) {
    text = text_trimmed(text);
    const char *at = text.bytes;
    uint8_t version;
    if (text.length < TRACEPARENT_LENGTH || !read_hex_bytes(at, &version, 1) ||
        version == FORBIDDEN_VERSION)
        return false;
    /* A later version may add fields. */
    return (text.length == TRACEPARENT_LENGTH || (version != 0 && at[TRACEPARENT_LENGTH] == '-')) &&
           read_id(at + AT_TRACE_ID, traceparent->trace_id, sizeof traceparent->trace_id) &&
           read_id(at + AT_SPAN_ID, traceparent->span_id, sizeof traceparent->span_id) &&
           at[AT_FLAGS - 1] == '-' && read_hex_bytes(at + AT_FLAGS, &traceparent->flags, 1);
}
