/* Typed arguments. Include <timeline.h>, not this file. Everything here is [pure].
 *
 * A string is cut, on a character boundary, at TIMELINE_MAX_STRING bytes, and an event's
 * arguments at about 4 KiB in all. Whatever is cut is marked in the trace. */
#ifndef TIMELINE_VALUE_H
#define TIMELINE_VALUE_H

#include "base.h"

#define TIMELINE_MAX_STRING 2048
#define TIMELINE_MAX_FORMATTED 512

/* As a length: the text ends at its NUL. */
#define TIMELINE_TERMINATED UINT32_MAX

/* A token for interned text (timeline_label). 0 is none. */
typedef uint32_t TimelineLabel;

/* These numbers are stored in files. */
typedef enum TimelineType {
    TIMELINE_TYPE_NULL,
    TIMELINE_TYPE_INT,
    TIMELINE_TYPE_UINT,
    TIMELINE_TYPE_DOUBLE,
    TIMELINE_TYPE_BOOL,
    TIMELINE_TYPE_POINTER,
    TIMELINE_TYPE_OBJECT,
    TIMELINE_TYPE_FLOW_OUT,
    TIMELINE_TYPE_FLOW_IN,
    TIMELINE_TYPE_STRING,
    TIMELINE_TYPE_JSON
} TimelineType;

enum {
    TIMELINE_VALUE_CUT = 1,  /* the text is only the start of what was given */
    TIMELINE_VALUE_OWNED = 2 /* the call that takes the value frees the text */
};

typedef struct TimelineValue {
    uint16_t type; /* a TimelineType */
    uint16_t flags;
    uint32_t length; /* of `text` */
    union {
        int64_t integer;
        uint64_t bits; /* unsigned, bool, pointer, object and flow */
        double real;
        const char *text;
    } as;
} TimelineValue;

/* The key is `label` if that is not 0; else `key` is copied into the event. */
typedef struct TimelineArg {
    const char *key;
    TimelineValue value;
    TimelineLabel label;
} TimelineArg;

#define TIMELINE_INLINE_ static inline TIMELINE_ATTRIBUTE_(always_inline, unused)

/* A function that is inline here, and that the library also exports, for FFIs. */
#ifdef TIMELINE_EXPORT_INLINE_
#define TIMELINE_INLINE_API TIMELINE_API
#else
#define TIMELINE_INLINE_API TIMELINE_INLINE_
#endif

TIMELINE_INLINE_ TimelineValue timeline_bits_(TimelineType type, uint64_t bits) {
    TimelineValue value = {0, 0, 0, {0}};
    value.type = type & 0xff;
    value.as.bits = bits;
    return value;
}

TIMELINE_INLINE_ TimelineValue timeline_text_(TimelineType type, const char *text, size_t length) {
    TimelineValue value = timeline_bits_(type, 0);
    value.length = length < TIMELINE_TERMINATED ? length & UINT32_MAX : TIMELINE_TERMINATED - 1;
    value.as.text = text;
    return value;
}

TIMELINE_INLINE_API TimelineValue timeline_int(int64_t integer) {
    TimelineValue value = timeline_bits_(TIMELINE_TYPE_INT, 0);
    value.as.integer = integer;
    return value;
}

TIMELINE_INLINE_API TimelineValue timeline_uint(uint64_t integer) {
    return timeline_bits_(TIMELINE_TYPE_UINT, integer);
}

TIMELINE_INLINE_API TimelineValue timeline_double(double real) {
    TimelineValue value = timeline_bits_(TIMELINE_TYPE_DOUBLE, 0);
    value.as.real = real;
    return value;
}

TIMELINE_INLINE_API TimelineValue timeline_bool(bool truth) {
    return timeline_bits_(TIMELINE_TYPE_BOOL, truth);
}

/* An address, shown in hexadecimal and never followed. */
TIMELINE_INLINE_API TimelineValue timeline_address(uintptr_t address) {
    return timeline_bits_(TIMELINE_TYPE_POINTER, address);
}

/* Copied. NULL text is recorded as null. */
TIMELINE_INLINE_API TimelineValue timeline_string_n(const char *text, size_t length) {
    return timeline_text_(TIMELINE_TYPE_STRING, text, length);
}

TIMELINE_INLINE_API TimelineValue timeline_string(const char *text) {
    TimelineValue value = timeline_string_n(text, 0);
    value.length = TIMELINE_TERMINATED;
    return value;
}

/* Hands over text from malloc. The call that takes the value frees it, recorded or not. Make it
 * inside a macro's arguments, which are not evaluated while the stream is off. */
TIMELINE_INLINE_API TimelineValue timeline_owned_string(char *text) {
    TimelineValue value = timeline_string(text);
    value.flags = TIMELINE_VALUE_OWNED;
    return value;
}

/* Nested JSON. It is checked at export, and appears as a string if it is not valid. */
TIMELINE_INLINE_API TimelineValue timeline_json(const char *text) {
    TimelineValue value = timeline_string(text);
    value.type = TIMELINE_TYPE_JSON;
    return value;
}

/* An arrow runs from the span or instant with flow_out(id) to each one with flow_in(id), across
 * threads and isolates. Take the id from timeline_new_id; 0 draws nothing. The key is not shown. */
TIMELINE_INLINE_API TimelineValue timeline_flow_out(uint64_t id) {
    return timeline_bits_(TIMELINE_TYPE_FLOW_OUT, id);
}

TIMELINE_INLINE_API TimelineValue timeline_flow_in(uint64_t id) {
    return timeline_bits_(TIMELINE_TYPE_FLOW_IN, id);
}

typedef struct TimelineFormatBuffer {
    char bytes[TIMELINE_MAX_FORMATTED + 2];
} TimelineFormatBuffer;

/* printf into `buffer`, which the value then points to. TIMELINE_FORMAT brings its own. */
TIMELINE_API TimelineValue timeline_format(TimelineFormatBuffer *buffer, const char *format, ...)
    TIMELINE_PRINTF_(2, 3);

#endif
