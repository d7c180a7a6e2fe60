#include "runtime/formats/json/parser.h"

#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/base/text.h"
#include "runtime/platform/pages.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <yajl/yajl_gen.h>
#include <yajl/yajl_parse.h>

enum {
    CHUNK_BYTES = 1 << 17,
    MAX_CHUNK_BYTES = 1 << 25,
    KEPT_VALUE_BYTES = 1 << 17,  /* more than a trace keeps, so that the cut is still counted */
    MAX_VALUE_BYTES = 511 << 20, /* so that the lexer's buffer, which doubles, stops at 512 MiB */
    MAX_METADATA_BYTES = 1 << 28,
    MAX_EVENT_BYTES = 1 << 26,
    MAX_NESTING = 10000,
    MAX_RESUMED_NESTING = 64 /* the bits of Parser.objects */
};

/* The containers that are followed. Any other is skipped, or copied as text. */
typedef enum Context {
    IN_NOTHING,
    IN_DOCUMENT, /* an outermost object: a file's wrapper, or one event on a line of its own */
    IN_RESULT,   /* a wrapper within a JSON-RPC response */
    IN_EVENTS,
    IN_EVENT,
    IN_ARGUMENTS,
    IN_ID2
} Context;

/* What the next value is, beside a RawField. */
enum {
    KEY_UNKNOWN = FIELD_COUNT,
    KEY_ARGUMENT,
    KEY_EVENTS,
    KEY_RESULT,
    KEY_METADATA,
    KEY_EPOCH
};

struct Parser {
    ParserClient *client;
    const char *name;
    yajl_handle lexer;
    Context contexts[6];
    size_t depth;
    int key;
    RawEvent event;
    bool saw_list, saw_event, saw_token, is_muted;

    uint64_t objects;    /* from the lowest bit, whether each open container is an object */
    const char *awaited; /* the rest of a word that is not JSON, but is accepted */
    char last_byte;      /* of the previous chunk */

    size_t skipped_depth;
    yajl_gen copier;
    bool is_copying;
    Pages copy;

    /* yajl checks no allocation, so one that fails jumps out of it. */
    yajl_alloc_funcs allocator;
    jmp_buf out_of_memory;

    ARRAY_OF(char) buffer;
    const char *chunk; /* the part of that which the lexer has */
    TextPlace chunk_place;
};

static TextPlace place_after(TextPlace place, const char *bytes, size_t length) {
    const char *end = bytes + length;
    for (const char *newline; (newline = memchr(bytes, '\n', (size_t)(end - bytes)));) {
        place = (TextPlace){place.line + 1, 0};
        bytes = newline + 1;
    }
    place.column += (uint64_t)(end - bytes);
    return place;
}

TextPlace parser_place(const Parser *parser) {
    return place_after(parser->chunk_place, parser->chunk, yajl_get_bytes_consumed(parser->lexer));
}

static int fail_here(const Parser *parser, const char *problem) {
    TextPlace place = parser_place(parser);
    timeline_fail(TIMELINE_ERROR_FORMAT, "%s: line %" PRIu64 ", column %" PRIu64 ": %s",
                  parser->name, place.line, GREATER(place.column, 1), problem);
    return false;
}

/* ---- Values ---- */

static Context context_of(const Parser *parser) {
    return parser->contexts[parser->depth];
}

static inline bool store(Parser *parser, RawValue *value, RawType type, const void *text,
                         size_t length) {
    RawEvent *event = &parser->event;
    length = LESSER(length, KEPT_VALUE_BYTES);
    if (event->text.count + event->arguments.count * sizeof(RawArgument) > MAX_EVENT_BYTES)
        return fail_here(parser, "an event is larger than 64 MiB");
    if (!ARRAY_RESERVE(event->text, length))
        return false;
    memcpy(event->text.items + event->text.count, text, length);
    *value = (RawValue){type, (uint32_t)event->text.count, (uint32_t)length};
    event->text.count += length;
    return true;
}

static int take_value(Parser *parser, RawType type, const void *text, size_t length) {
    RawEvent *event = &parser->event;
    if (context_of(parser) == IN_EVENTS)
        return parser->client->event(parser->client, parser, NULL);
    if (context_of(parser) == IN_NOTHING)
        return fail_here(parser, "expected an array of events, or an object with \"traceEvents\"");
    if (parser->key < FIELD_COUNT)
        return store(parser, &event->fields[parser->key], type, text, length);
    if (parser->key == KEY_ARGUMENT)
        return store(parser, &event->arguments.items[event->arguments.count - 1].value, type, text,
                     length);
    if (parser->key == KEY_EVENTS)
        return fail_here(parser, "\"traceEvents\" is not an array");
    if (parser->key == KEY_METADATA)
        parser->client->metadata(parser->client, (TimelineText){text, (uint32_t)length, false});
    if (parser->key == KEY_EPOCH)
        parser->client->epoch(parser->client, (TimelineText){text, (uint32_t)length, false});
    return true;
}

static void add_to_copy(void *context, const char *text, size_t length) {
    Parser *parser = context;
    size_t limit = parser->key == KEY_METADATA ? MAX_METADATA_BYTES : KEPT_VALUE_BYTES;
    length = LESSER(length, limit - parser->copy.used);
    if (!pages_reserve(&parser->copy, length))
        longjmp(parser->out_of_memory, 1);
    memcpy(parser->copy.bytes + parser->copy.used, text, length);
    parser->copy.used += length;
}

/* yajl_gen follows fewer levels than the lexer does. */
static int copied(Parser *parser, yajl_gen_status status) {
    parser->is_copying = status == yajl_gen_status_ok;
    return parser->copy.used != MAX_METADATA_BYTES ||
           fail_here(parser, "\"metadata\" is over 256 MiB long");
}

static int on_scalar(Parser *parser, RawType type, const void *text, size_t length) {
    parser->saw_token = true;
    if (parser->skipped_depth == 0)
        return take_value(parser, type, text, length);
    if (!parser->is_copying)
        return true;
    /* yajl_gen_number prints any bare word as it is. */
    return copied(parser, type == RAW_STRING ? yajl_gen_string(parser->copier, text, length)
                                             : yajl_gen_number(parser->copier, text, length));
}

static int on_null(void *parser) {
    return on_scalar(parser, RAW_NULL, "null", strlen("null"));
}

static int on_boolean(void *parser, int truth) {
    const char *word = truth ? "true" : "false";
    return on_scalar(parser, truth ? RAW_TRUE : RAW_FALSE, word, strlen(word));
}

static int on_number(void *parser, const char *text, size_t length) {
    return on_scalar(parser, RAW_NUMBER, text, length);
}

static int on_string(void *parser, const unsigned char *text, size_t length) {
    return ((Parser *)parser)->is_muted || on_scalar(parser, RAW_STRING, text, length);
}

/* ---- Keys ---- */

static int find_field(TimelineText key) {
#define RAW_FIELD_TEST(constant, name)                                                             \
    if (key.length == sizeof(name) - 1 && memcmp(key.bytes, name, sizeof(name) - 1) == 0)          \
        return FIELD_##constant;
    RAW_FIELDS(RAW_FIELD_TEST)
    return KEY_UNKNOWN;
}

static int find_file_key(const Parser *parser, TimelineText key) {
    if (text_is(key, "traceEvents"))
        return KEY_EVENTS;
    if (text_is(key, "result") && context_of(parser) == IN_DOCUMENT)
        return KEY_RESULT;
    if (text_is(key, "metadata"))
        return KEY_METADATA;
    return text_is(key, "beginningOfTime") ? KEY_EPOCH : KEY_UNKNOWN;
}

static int on_key(void *context, const unsigned char *bytes, size_t length) {
    Parser *parser = context;
    if (parser->skipped_depth != 0 || parser->is_muted)
        return parser->is_muted || !parser->is_copying ||
               on_scalar(parser, RAW_STRING, bytes, length);
    TimelineText key = {(const char *)bytes, (uint32_t)length, false};
    Context inside = context_of(parser);
    if (inside == IN_ARGUMENTS) {
        RawArgument argument = {0};
        parser->key = KEY_ARGUMENT;
        return store(parser, &argument.key, RAW_STRING, bytes, length) &&
               ARRAY_PUSH(parser->event.arguments, argument);
    }
    if (inside == IN_ID2) {
        parser->key = text_is(key, "local") ? FIELD_ID2 : FIELD_ID;
        return true;
    }
    parser->key = find_field(key);
    if (parser->key == KEY_UNKNOWN && inside != IN_EVENT)
        parser->key = find_file_key(parser, key);
    if (parser->key == KEY_UNKNOWN)
        parser->client->unknown_key(parser->client, key, inside == IN_EVENT);
    return true;
}

/* ---- Containers ---- */

/* IN_NOTHING for one that is not followed. */
static Context context_within(const Parser *parser, bool is_object) {
    if (context_of(parser) == IN_NOTHING)
        return is_object ? IN_DOCUMENT : IN_EVENTS;
    if (context_of(parser) == IN_EVENTS)
        return is_object && !parser->client->skips_events ? IN_EVENT : IN_NOTHING;
    if (!is_object)
        return parser->key == KEY_EVENTS ? IN_EVENTS : IN_NOTHING;
    if (parser->key == FIELD_ARGS)
        return IN_ARGUMENTS;
    if (parser->key == FIELD_ID2 && context_of(parser) != IN_ID2)
        return IN_ID2;
    return parser->key == KEY_RESULT ? IN_RESULT : IN_NOTHING;
}

static void forget_event(RawEvent *event) {
    memset(event->fields, 0, sizeof event->fields);
    event->arguments.count = event->text.count = 0;
}

static int on_open(Parser *parser, bool is_object) {
    if (parser->is_muted)
        return true;
    parser->saw_token = true;
    size_t level = parser->depth + parser->skipped_depth;
    if (level < MAX_RESUMED_NESTING)
        parser->objects = (parser->objects & ~(UINT64_C(1) << level)) | (uint64_t)is_object
                                                                            << level;
    if (parser->skipped_depth == 0) {
        Context inner = context_within(parser, is_object);
        if (inner != IN_NOTHING) {
            parser->contexts[++parser->depth] = inner;
            parser->saw_list = inner == IN_EVENTS || (parser->saw_list && inner != IN_DOCUMENT);
            if (inner == IN_EVENT || inner == IN_DOCUMENT)
                forget_event(&parser->event);
            return true;
        }
        parser->is_copying = parser->key == KEY_METADATA || parser->key == KEY_ARGUMENT;
        if (parser->is_copying) {
            yajl_gen_reset(parser->copier, NULL);
            parser->copy.used = 0;
        }
    }
    if (++parser->skipped_depth > MAX_NESTING)
        return fail_here(parser, "JSON is nested over 10,000 deep");
    if (!parser->is_copying)
        return true;
    if (parser->skipped_depth >= YAJL_MAX_DEPTH - 1)
        return copied(parser, yajl_max_depth_exceeded);
    return copied(parser, (is_object ? yajl_gen_map_open : yajl_gen_array_open)(parser->copier));
}

static int close_skipped(Parser *parser, bool is_object) {
    if (parser->is_copying &&
        !copied(parser, (is_object ? yajl_gen_map_close : yajl_gen_array_close)(parser->copier)))
        return false;
    if (--parser->skipped_depth != 0)
        return true;
    size_t length = parser->is_copying ? parser->copy.used : 0;
    parser->is_copying = false;
    return take_value(parser, RAW_NESTED, parser->copy.bytes, length);
}

static int on_close(Parser *parser, bool is_object) {
    if (parser->skipped_depth != 0)
        return close_skipped(parser, is_object);
    Context closed = parser->contexts[parser->depth--];
    parser->key = KEY_UNKNOWN;
    if (closed != IN_EVENT && (closed != IN_DOCUMENT || parser->saw_list))
        return true;
    if (closed == IN_DOCUMENT && !parser->saw_event &&
        parser->event.fields[FIELD_PH].type == RAW_ABSENT)
        return fail_here(parser, "this is JSON, but no trace: the object has no \"traceEvents\"");
    parser->saw_event = true;
    return parser->client->event(parser->client, parser, &parser->event);
}

static int on_open_object(void *parser) {
    return on_open(parser, true);
}

static int on_close_object(void *parser) {
    return on_close(parser, true);
}

static int on_open_array(void *parser) {
    return on_open(parser, false);
}

static int on_close_array(void *parser) {
    return on_close(parser, false);
}

/* ---- Feeding ---- */

static void *reallocate_or_jump(void *context, void *memory, size_t size) {
    void *moved = realloc(memory, size);
    if (!moved)
        longjmp(((Parser *)context)->out_of_memory, 1);
    return moved;
}

static void *allocate_or_jump(void *context, size_t size) {
    return reallocate_or_jump(context, NULL, size);
}

static void release_for_yajl(void *context, void *memory) {
    (void)context;
    free(memory);
}

static void start_lexer(Parser *parser) {
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_open_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_close_object,
                                             .yajl_start_array = on_open_array,
                                             .yajl_end_array = on_close_array};
    parser->lexer = yajl_alloc(&callbacks, &parser->allocator, parser);
    yajl_config(parser->lexer, yajl_allow_comments, 1);
    yajl_config(parser->lexer, yajl_dont_validate_strings, 1);
    yajl_config(parser->lexer, yajl_allow_multiple_values, 1);
}

static yajl_status lex(Parser *parser, const char *bytes, size_t length) {
    return yajl_parse(parser->lexer, (const unsigned char *)bytes, length);
}

/* A lexer cannot go on after an error, so this leads a new one to the same depth, and through
 * `value`, with no callback. */
static void restart_lexer(Parser *parser, const char *value) {
    yajl_free(parser->lexer);
    parser->lexer = NULL;
    start_lexer(parser);
    parser->is_muted = true;
    for (size_t level = 0; level < parser->depth + parser->skipped_depth; level++) {
        const char *opening = parser->objects >> level & 1 ? "{\"\":" : "[";
        lex(parser, opening, strlen(opening));
    }
    lex(parser, value, strlen(value));
    parser->is_muted = false;
}

static bool fail_syntax(const Parser *parser, size_t length) {
    unsigned char *message = yajl_get_error(parser->lexer, false, NULL, 0);
    size_t at = LESSER(yajl_get_bytes_consumed(parser->lexer), length);
    size_t before = LESSER(at, 24);
    char problem[256];
    (void)snprintf(problem, sizeof problem, "bad JSON near `%.*s`: %.*s",
                   (int)(before + LESSER(length - at, 12)), parser->chunk + at - before,
                   (int)strcspn((char *)message, "\n"), (char *)message);
    for (char *space = problem; (space = strpbrk(space, "\t\r\n"));)
        *space = ' ';
    yajl_free_error(parser->lexer, message);
    return fail_here(parser, problem);
}

/* Goes on after the two mistakes that tracers often make, and that yajl has no option for. The
 * lexer stopped after `used` bytes of the chunk. */
static bool recover(Parser *parser, size_t length, size_t used) {
    const char *bytes = parser->chunk;
    size_t levels = parser->depth + parser->skipped_depth;
    char before = used != 0 ? bytes[used - 1] : parser->last_byte;
    bool is_negative = before == '-' && used < length && bytes[used] == 'I';
    /* One is a comma after the last event. */
    if (before == ']' && used != 0 && context_of(parser) == IN_EVENTS &&
        parser->skipped_depth == 0) {
        restart_lexer(parser, "");
        return lex(parser, "]", 1) == yajl_status_ok;
    }
    /* The other is a number that is not finite, as Python writes it. */
    if (!(is_negative || before == 'N' || before == 'I') || levels == 0 ||
        levels > MAX_RESUMED_NESTING)
        return fail_syntax(parser, length);
    const char *word = before == 'N' ? "NaN" : is_negative ? "-Infinity" : "Infinity";
    parser->awaited = word + 1;
    if (strncmp(bytes + used, parser->awaited, LESSER(length - used, strlen(parser->awaited))) != 0)
        return fail_syntax(parser, length);
    restart_lexer(parser, "\"\"");
    /* Within an argument that stays JSON, it can only be a string. */
    return on_scalar(parser, parser->skipped_depth != 0 ? RAW_STRING : RAW_NUMBER, word,
                     strlen(word));
}

static bool feed(Parser *parser, const char *bytes, size_t length) {
    while (length != 0) {
        parser->chunk = bytes;
        size_t used = 1;
        if (*parser->awaited == '\0') {
            yajl_status status = lex(parser, bytes, length);
            used = status == yajl_status_ok ? length : yajl_get_bytes_consumed(parser->lexer);
            if (status == yajl_status_client_canceled ||
                (status == yajl_status_error && !recover(parser, length, used)))
                return false;
        } else if (*parser->awaited++ != *bytes) {
            return fail_here(parser, "bad JSON: expected NaN or Infinity");
        }
        parser->chunk_place = place_after(parser->chunk_place, bytes, used);
        parser->last_byte = used != 0 ? bytes[used - 1] : '\0';
        bytes += used;
        length -= used;
    }
    return true;
}

static bool feed_all(Parser *parser, Input *input) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t stalled = 0, length = 1;
    for (bool is_first = true; length != 0; is_first = false) {
        /* yajl scans an unfinished token again with each chunk, so a long one needs longer chunks.
         */
        size_t room = LESSER(LESSER(stalled, MAX_CHUNK_BYTES), MAX_VALUE_BYTES - stalled);
        room = GREATER(room, CHUNK_BYTES);
        if (!ARRAY_RESERVE(parser->buffer, room) ||
            !input->read(input, parser->buffer.items, room, &length))
            return false;
        const char *bytes = parser->buffer.items;
        size_t skipped = is_first && length >= 3 && memcmp(bytes, byte_order_mark, 3) == 0 ? 3 : 0;
        parser->saw_token = false;
        if (!feed(parser, bytes + skipped, length - skipped))
            return false;
        stalled = parser->saw_token ? 0 : stalled + length;
        if (stalled > MAX_VALUE_BYTES) {
            timeline_fail(TIMELINE_ERROR_LIMIT,
                          "%s: line %" PRIu64 ": a value is over 511 MiB long", parser->name,
                          parser->chunk_place.line);
            return false;
        }
    }
    return true;
}

static bool parse_all(Parser *parser, Input *input) {
    if (setjmp(parser->out_of_memory) != 0) {
        error_prefix(error_out_of_memory(), input->name);
        return false;
    }
    parser->copier = yajl_gen_alloc(&parser->allocator);
    yajl_gen_config(parser->copier, yajl_gen_print_callback, add_to_copy, parser);
    start_lexer(parser);
    return ARRAY_RESERVE(parser->event.text, 1) && pages_reserve(&parser->copy, 1) &&
           feed_all(parser, input);
}

bool parse_events(ParserClient *client, Input *input, bool *was_cut) {
    Parser parser = {.client = client,
                     .name = input->name,
                     .key = KEY_UNKNOWN,
                     .awaited = "",
                     .allocator = {allocate_or_jump, reallocate_or_jump, release_for_yajl, &parser},
                     .chunk_place = {1, 0}};
    bool ok = parse_all(&parser, input);
    bool is_between_events = parser.depth == 1 && context_of(&parser) == IN_EVENTS;
    *was_cut = parser.skipped_depth != 0 || (parser.depth != 0 && !is_between_events);
    if (ok && !parser.saw_event && (*was_cut || !parser.saw_list)) {
        timeline_fail(TIMELINE_ERROR_FORMAT,
                      "%s ends at line %" PRIu64 ", column %" PRIu64 ", before any whole event",
                      input->name, parser.chunk_place.line, parser.chunk_place.column);
        ok = false;
    }
    if (parser.lexer)
        yajl_free(parser.lexer);
    if (parser.copier)
        yajl_gen_free(parser.copier);
    heap_free(parser.buffer.items);
    pages_free(&parser.copy);
    heap_free(parser.event.arguments.items);
    heap_free(parser.event.text.items);
    return ok;
}
