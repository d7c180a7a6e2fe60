/* Finds the events in JSON text, as it streams by. */
#ifndef TIMELINE_RUNTIME_FORMATS_JSON_PARSER_H
#define TIMELINE_RUNTIME_FORMATS_JSON_PARSER_H

#include "runtime/formats/reader.h"

typedef enum RawType {
    RAW_ABSENT,
    RAW_NULL,
    RAW_FALSE,
    RAW_TRUE,
    RAW_NUMBER,
    RAW_STRING,
    RAW_NESTED /* JSON text; empty if it is of no use, or was too deep to keep */
} RawType;

typedef struct RawValue {
    RawType type;
    uint32_t offset, length; /* in RawEvent.text */
} RawValue;

/* The commonest come first, since keys are looked up in this order. */
#define RAW_FIELDS(FIELD)                                                                          \
    FIELD(TS, "ts")                                                                                \
    FIELD(PH, "ph")                                                                                \
    FIELD(PID, "pid")                                                                              \
    FIELD(TID, "tid")                                                                              \
    FIELD(CAT, "cat")                                                                              \
    FIELD(DUR, "dur")                                                                              \
    FIELD(NAME, "name")                                                                            \
    FIELD(ARGS, "args")                                                                            \
    FIELD(SITE, "site")                                                                            \
    FIELD(ID, "id")                                                                                \
    FIELD(INSTANT_SCOPE, "s")                                                                      \
    FIELD(BINDING_POINT, "bp")                                                                     \
    FIELD(ID2, "id2")                                                                              \
    FIELD(ID_SCOPE, "scope")                                                                       \
    FIELD(BIND_ID, "bind_id")                                                                      \
    FIELD(LOG, "log")                                                                              \
    FIELD(FLOWS, "flows")                                                                          \
    FIELD(STATED, "stated")                                                                        \
    FIELD(FLOW_IN, "flow_in")                                                                      \
    FIELD(FLOW_OUT, "flow_out")

#define RAW_FIELD_CONSTANT(constant, key) FIELD_##constant,
typedef enum RawField {
    RAW_FIELDS(RAW_FIELD_CONSTANT) FIELD_COUNT
} RawField;

typedef struct RawArgument {
    RawValue key, value;
} RawArgument;

typedef struct RawEvent {
    RawValue fields[FIELD_COUNT]; /* FIELD_ID2 is the "local" id; a "global" one is FIELD_ID */
    ARRAY_OF(RawArgument) arguments;
    ARRAY_OF(char) text;
} RawEvent;

static inline TimelineText raw_text(const RawEvent *event, RawValue value) {
    return (TimelineText){event->text.items + value.offset, value.length, false};
}

static inline TimelineText raw_field(const RawEvent *event, RawField field) {
    return raw_text(event, event->fields[field]);
}

typedef struct Parser Parser;

typedef struct ParserClient {
    /* `event` is NULL for an item that is not an object. False, with the last error, stops. */
    bool (*event)(struct ParserClient *self, const Parser *parser, const RawEvent *event);
    /* A key, of an event or of the file, whose value is skipped. */
    void (*unknown_key)(struct ParserClient *self, TimelineText key, bool in_event);
    /* The JSON text of "metadata", and of clang's "beginningOfTime". */
    void (*metadata)(struct ParserClient *self, TimelineText json);
    void (*epoch)(struct ParserClient *self, TimelineText microseconds);

    bool skips_events; /* the client may set it at any time, and then gets NULL for those in a list
                        */
} ParserClient;

/* Reads to the end. An array of events need not be closed, but `was_cut` says if the text stopped
 * anywhere else. False, with the last error set, on failure. */
bool parse_events(ParserClient *client, Input *input, bool *was_cut);

typedef struct TextPlace {
    uint64_t line, column;
} TextPlace;

/* Where the parser is. It takes time, so ask only for a message. */
TextPlace parser_place(const Parser *parser);

#endif
