/* Gives the fields that parser.c finds their types and meanings, and hands them to the importer. */
#include "runtime/formats/json/reader.h"

#include "runtime/base/decimal.h"
#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/base/text.h"
#include "runtime/formats/import/importer.h"
#include "runtime/formats/json/parser.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MICROSECOND_DIGITS = 3,
    OPEN_DURATION_NS = -1000 /* some tracers give a span that is still running a "dur" of -1 */
};

typedef struct JsonReader {
    ParserClient client;
    Importer *importer;
    uint64_t events, unreadable_events;
    char first_problem[200];
    bool may_skip_events;

    const Parser *parser;
    const RawEvent *raw; /* the event in hand */
    bool has_unknown_key;
    ARRAY_OF(TimelineField) args;
    ARRAY_OF(char) counter_name;
} JsonReader;

static bool has_field(const RawEvent *raw, RawField field) {
    return raw->fields[field].type > RAW_NULL;
}

static TimelineText text_or_nothing(const RawEvent *raw, RawField field) {
    return raw && has_field(raw, field) ? raw_field(raw, field) : text_of("");
}

/* Counts an event that cannot be read. Reading goes on, so it returns true. */
static bool leave_out(JsonReader *reader, const char *problem, RawField field) {
    if (reader->unreadable_events++ != 0)
        return true;
    TextPlace place = parser_place(reader->parser);
    TimelineText value = text_or_nothing(reader->raw, field);
    (void)snprintf(reader->first_problem, sizeof reader->first_problem,
                   "event %" PRIu64 ", which ends at line %" PRIu64 ", column %" PRIu64
                   ": %s%s%.*s",
                   reader->events, place.line, place.column, problem, value.length != 0 ? ": " : "",
                   (int)LESSER(value.length, 40), value.bytes);
    return true;
}

/* ---- Values ---- */

static bool read_digits(TimelineText text, uint64_t base, uint64_t *number) {
    *number = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned byte = (unsigned char)text.bytes[i];
        unsigned letter = (byte | 0x20) - 'a';
        unsigned digit = byte - '0' < 10 ? byte - '0' : letter < 6 ? letter + 10 : 16;
        if (digit >= base || __builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit, number))
            return false;
    }
    return true;
}

/* 26, "26", 26.0 and "0x1a" are one id. A string with an exponent, like "1e1", is hexadecimal. */
static ForeignId read_id(const JsonReader *reader, RawField field) {
    TimelineText text = text_or_nothing(reader->raw, field);
    ForeignId id = {0};
    if (read_digits(text, 10, &id.value))
        return id;
    if (text_starts_with(text, "0x") &&
        read_digits((TimelineText){text.bytes + 2, text.length - 2, false}, 16, &id.value))
        return id;
    int64_t thousandths;
    bool may_be_hex =
        reader->raw->fields[field].type == RAW_STRING &&
        (memchr(text.bytes, 'e', text.length) || memchr(text.bytes, 'E', text.length));
    if (!may_be_hex && decimal_read(text, 3, &thousandths) && thousandths % 1000 == 0)
        return (ForeignId){(uint64_t)(thousandths / 1000), false};
    return importer_text_id(reader->importer, text);
}

/* JSON text, which is the number as it was written, if no other type holds it. */
static TimelineValue value_of_number(TimelineText number) {
    TimelineValue as_written = timeline_text_(TIMELINE_TYPE_JSON, number.bytes, number.length);
    char digits[64];
    if (number.length == 0 || number.length >= sizeof digits)
        return as_written;
    uint64_t whole;
    if (read_digits(number, 10, &whole))
        return whole <= INT64_MAX ? timeline_int((int64_t)whole) : timeline_uint(whole);
    memcpy(digits, number.bytes, number.length);
    digits[number.length] = '\0';
    char *end;
    errno = 0;
    TimelineValue value = digits[strspn(digits, "-0123456789")] != '\0'
                              ? timeline_double(strtod(digits, &end))
                              : timeline_int(strtoll(digits, &end, 10));
    return errno == 0 && *end == '\0' ? value : as_written;
}

static TimelineValue value_of(RawType type, TimelineText text) {
    if (type == RAW_NUMBER)
        return value_of_number(text);
    if (type == RAW_STRING)
        return timeline_string_n(text.bytes, text.length);
    if (type == RAW_NESTED)
        return timeline_text_(TIMELINE_TYPE_JSON, text.bytes, text.length);
    return type == RAW_NULL ? timeline_bits_(TIMELINE_TYPE_NULL, 0)
                            : timeline_bool(type == RAW_TRUE);
}

static bool read_arguments(JsonReader *reader) {
    const RawEvent *raw = reader->raw;
    if (has_field(raw, FIELD_ARGS))
        importer_omit(reader->importer, OMITTED_FIELD, text_of("args that are not an object"));
    reader->args.count = 0;
    if (!ARRAY_RESERVE(reader->args, raw->arguments.count))
        return false;
    for (size_t i = 0; i < raw->arguments.count; i++) {
        TimelineText key = raw_text(raw, raw->arguments.items[i].key);
        RawValue value = raw->arguments.items[i].value;
        if (value.type == RAW_NESTED && value.length == 0)
            importer_omit(reader->importer, OMITTED_ARGUMENT, key);
        else
            reader->args.items[reader->args.count++] =
                (TimelineField){.key = key, .value = value_of(value.type, raw_text(raw, value))};
    }
    return true;
}

/* Adds the flows of our own member "flows", such as ">0x1 <0x2a", to the event's arguments. */
static bool read_stated_flows(JsonReader *reader) {
    TimelineText rest = text_or_nothing(reader->raw, FIELD_FLOWS);
    if (!ARRAY_RESERVE(reader->args, rest.length / strlen(">0x")))
        return false;
    while (text_starts_with(rest, ">0x") || text_starts_with(rest, "<0x")) {
        const char *digits = rest.bytes + strlen(">0x"), *end = rest.bytes + rest.length;
        const char *space = memchr(digits, ' ', (size_t)(end - digits));
        uint64_t id;
        if (!read_digits((TimelineText){digits, (uint32_t)((space ? space : end) - digits), false},
                         16, &id))
            break;
        reader->args.items[reader->args.count++] = (TimelineField){
            .key = text_of("flow"),
            .value = *rest.bytes == '>' ? timeline_flow_out(id) : timeline_flow_in(id)};
        rest = space ? (TimelineText){space + 1, (uint32_t)(end - space - 1), false} : text_of("");
    }
    if (rest.length != 0 || reader->raw->fields[FIELD_FLOWS].type == RAW_NESTED)
        importer_omit(reader->importer, OMITTED_FIELD, text_of("flows"));
    return true;
}

/* ---- Events ---- */

static RawField id_field(const RawEvent *raw) {
    return has_field(raw, FIELD_ID2) ? FIELD_ID2 : FIELD_ID;
}

static bool extend_counter_name(JsonReader *reader, const char *separator, TimelineText part) {
    if (part.length == 0)
        return true;
    if (!ARRAY_RESERVE(reader->counter_name, strlen(separator) + part.length))
        return false;
    char *end = stpcpy(reader->counter_name.items + reader->counter_name.count, separator);
    memcpy(end, part.bytes, part.length);
    reader->counter_name.count += strlen(separator) + part.length;
    return true;
}

/* Each argument is a counter of its own, named as Perfetto names it. */
static bool read_counters(JsonReader *reader, ImportedEvent counter) {
    const RawEvent *raw = reader->raw;
    TimelineText name = counter.name;
    if (raw->arguments.count == 0)
        importer_omit(reader->importer, OMITTED_COUNTER, name);
    for (size_t i = 0; i < raw->arguments.count; i++) {
        TimelineText key = raw_text(raw, raw->arguments.items[i].key);
        counter.count = value_of_number(raw_text(raw, raw->arguments.items[i].value));
        if (counter.count.type == TIMELINE_TYPE_JSON) {
            importer_omit(reader->importer, OMITTED_COUNTER, name);
            continue;
        }
        reader->counter_name.count = 0;
        if (!ARRAY_RESERVE(reader->counter_name, 1) || !extend_counter_name(reader, "", name) ||
            !extend_counter_name(reader, " id: ", text_or_nothing(raw, id_field(raw))) ||
            (!text_is(key, "value") && !extend_counter_name(reader, " ", key)))
            return false;
        counter.name =
            (TimelineText){reader->counter_name.items, (uint32_t)reader->counter_name.count, false};
        if (!importer_add(reader->importer, &counter))
            return false;
    }
    return true;
}

static bool read_metadata_event(JsonReader *reader) {
    const RawEvent *raw = reader->raw;
    TimelineText what = text_or_nothing(raw, FIELD_NAME);
    bool names_thread = text_is(what, "thread_name");
    if (!names_thread && !text_is(what, "process_name")) {
        if (!text_is(what, "thread_sort_index") && !text_is(what, "process_sort_index"))
            importer_omit(reader->importer, OMITTED_METADATA_EVENT, what);
        return true;
    }
    TimelineText name = text_of("");
    uint64_t os_id = 0, row = 0;
    DrawnLane lane = {.is_threadless = true};
    for (size_t i = 0; i < raw->arguments.count; i++) {
        TimelineText key = raw_text(raw, raw->arguments.items[i].key);
        TimelineText value = raw_text(raw, raw->arguments.items[i].value);
        if (text_is(key, "name"))
            name = value;
        else if (text_is(key, "os_id") && read_digits(value, 10, &os_id))
            lane.is_threadless = false;
        else if (text_is(key, "row") && read_digits(value, 10, &row))
            lane.states_row = true;
        else if (!text_is(key, "thread") || !read_digits(value, 10, &lane.thread.value))
            importer_omit(reader->importer, OMITTED_ARGUMENT, key);
    }
    lane.row = (uint32_t)row;
    ForeignId pid = read_id(reader, FIELD_PID), tid = read_id(reader, FIELD_TID);
    if (!names_thread)
        return importer_name_process(reader->importer, pid, name);
    return importer_name_thread(reader->importer, pid, tid, name, (uint32_t)os_id) &&
           importer_describe_lane(reader->importer, pid, tid, lane);
}

static bool read_drawn_event(JsonReader *reader, Phase phase) {
    const RawEvent *raw = reader->raw;
    ImportedEvent event = {.phase = phase,
                           .duration_ns = OPEN_DURATION_NS,
                           .name = text_or_nothing(raw, FIELD_NAME),
                           .category = text_or_nothing(raw, FIELD_CAT)};
    if (raw->fields[FIELD_STATED].type == RAW_TRUE &&
        (phase == PHASE_FLOW_START || phase == PHASE_FLOW_END))
        return true; /* the events at its ends state its flow */
    if (!has_field(raw, FIELD_TS))
        return leave_out(reader, "it has no \"ts\"", FIELD_TS);
    if (!decimal_read(raw_field(raw, FIELD_TS), MICROSECOND_DIGITS, &event.time_ns) ||
        llabs(event.time_ns) >= IMPORT_TIME_LIMIT)
        return leave_out(reader, "\"ts\" is not a time in microseconds", FIELD_TS);
    if (phase == PHASE_SPAN && has_field(raw, FIELD_DUR) &&
        !decimal_read(raw_field(raw, FIELD_DUR), MICROSECOND_DIGITS, &event.duration_ns))
        return leave_out(reader, "\"dur\" is not a number of microseconds", FIELD_DUR);
    if (event.duration_ns < 0 && event.duration_ns != OPEN_DURATION_NS)
        return leave_out(reader, "\"dur\" is negative", FIELD_DUR);
    event.pid = read_id(reader, FIELD_PID);
    event.tid = read_id(reader, FIELD_TID);
    if (phase == PHASE_COUNTER)
        return read_counters(reader, event);
    event.id = read_id(reader, id_field(raw));
    event.id_is_local = has_field(raw, FIELD_ID2);
    event.id_scope = text_or_nothing(raw, FIELD_ID_SCOPE);
    event.binds_to_next =
        phase == PHASE_FLOW_END && !text_is(raw_field(raw, FIELD_BINDING_POINT), "e");
    event.is_no_log = raw->fields[FIELD_LOG].type == RAW_FALSE;
    uint64_t site;
    event.site = read_digits(text_or_nothing(raw, FIELD_SITE), 10, &site) ? (uint32_t)site : 0;
    TimelineText scope = text_or_nothing(raw, FIELD_INSTANT_SCOPE);
    if (phase == PHASE_INSTANT && scope.length != 0 && !text_is(scope, "t"))
        importer_omit(reader->importer, OMITTED_FIELD, text_of("s (an instant's scope)"));
    bool starts = raw->fields[FIELD_FLOW_OUT].type == RAW_TRUE;
    bool arrives = raw->fields[FIELD_FLOW_IN].type == RAW_TRUE;
    if (!read_arguments(reader) || (has_field(raw, FIELD_FLOWS) && !read_stated_flows(reader)))
        return false;
    event.args = reader->args.items;
    event.arg_count = reader->args.count;
    return importer_add(reader->importer, &event) &&
           (!(starts || arrives) ||
            importer_bind_flow(reader->importer, read_id(reader, FIELD_BIND_ID), starts, arrives));
}

static bool on_event(ParserClient *self, const Parser *parser, const RawEvent *raw) {
    JsonReader *reader = (JsonReader *)self;
    /* One event that can be read shows that the file is a trace. */
    self->skips_events = reader->may_skip_events && reader->events != reader->unreadable_events;
    if (self->skips_events)
        return true;
    bool is_empty = raw && raw->text.count == 0 && !reader->has_unknown_key;
    reader->has_unknown_key = false;
    if (is_empty) /* many tracers end their array with {} */
        return true;
    reader->events++;
    reader->parser = parser;
    reader->raw = raw;
    TimelineText phase = text_or_nothing(raw, FIELD_PH);
    if (phase.length == 0)
        return leave_out(reader, raw ? "it has no \"ph\"" : "it is not an object", FIELD_PH);
    int letter = phase.length == 1 && phase.bytes[0] != '\0' ? phase.bytes[0] : '?';
    if (phase_of_letter(letter))
        return read_drawn_event(reader, phase_of_letter(letter));
    if (letter == 'M')
        return read_metadata_event(reader);
    if (!strchr("PNODvVc()=", letter))
        return leave_out(reader, "\"ph\" is not a phase", FIELD_PH);
    importer_omit(reader->importer, OMITTED_PHASE, phase);
    return true;
}

/* ---- The file ---- */

static void on_unknown_key(ParserClient *self, TimelineText key, bool in_event) {
    ((JsonReader *)self)->has_unknown_key |= in_event;
    if (in_event || !text_is(key, "displayTimeUnit"))
        importer_omit(((JsonReader *)self)->importer, in_event ? OMITTED_FIELD : OMITTED_SECTION,
                      key);
}

static void on_metadata(ParserClient *self, TimelineText json) {
    importer_add_facts(((JsonReader *)self)->importer, json);
}

static void on_epoch(ParserClient *self, TimelineText microseconds) {
    int64_t nanoseconds;
    if (decimal_read(microseconds, MICROSECOND_DIGITS, &nanoseconds) && nanoseconds > 0)
        importer_set_epoch(((JsonReader *)self)->importer, nanoseconds);
}

bool json_recognises(const void *head, size_t length) {
    const char *text = head;
    for (size_t i = 0; i < length && text[0] != '[' && text[0] != '{'; i++) {
        if ((unsigned char)text[i] < ' ' && (text[i] == '\0' || !strchr("\t\n\r", text[i])))
            return false;
    }
    return length != 0;
}

static bool tell_of_unreadable(const JsonReader *reader, const Input *input) {
    uint64_t count = reader->unreadable_events;
    if (count == 0)
        return true;
    if (count != reader->events)
        return warnings_add(input->warnings,
                            "%s: left out %" PRIu64 " unreadable event%s; the first is %s",
                            input->name, count, plural(count), reader->first_problem);
    timeline_fail(TIMELINE_ERROR_FORMAT, "%s has no event that can be read; the first is %s",
                  input->name, reader->first_problem);
    return false;
}

TimelineTrace *json_read(Input *input) {
    JsonReader reader = {.client = {on_event, on_unknown_key, on_metadata, on_epoch, false},
                         .may_skip_events = input->may_skip_events,
                         .importer = importer_open(input)};
    if (!reader.importer)
        return NULL;
    bool was_cut;
    bool ok = parse_events(&reader.client, input, &was_cut) && tell_of_unreadable(&reader, input);
    input->is_no_trace = !ok && reader.events == reader.unreadable_events &&
                         error_last_status() == TIMELINE_ERROR_FORMAT;
    heap_free(reader.args.items);
    heap_free(reader.counter_name.items);
    TimelineTrace *trace = importer_close(reader.importer, ok);
    if (trace) {
        trace->was_cut |= was_cut;
        trace->losses.unreadable_events += reader.unreadable_events;
    }
    return trace;
}
