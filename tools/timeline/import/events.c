/* Turns each event of the file into slots, and notes what must be joined up later. */
#include "runtime/base/error.h"
#include "tools/timeline/decimal.h"
#include "tools/timeline/import/importer.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MICROSECOND_DIGITS = 3
};

/* One event on its way in. */
typedef struct Arrival {
    Importer *importer;
    const RawEvent *raw;
    char phase;
    TimelineRecord record;
    const char *problem; /* why it cannot be read */
    RawField bad_field;
} Arrival;

static bool has_field(const RawEvent *raw, RawField field) {
    return raw->fields[field].type > RAW_NULL;
}

static TimelineText text_or_nothing(const RawEvent *raw, RawField field) {
    return has_field(raw, field) ? raw_field(raw, field) : text_of("");
}

static bool refuse(Arrival *arrival, const char *problem, RawField field) {
    arrival->problem = problem;
    arrival->bad_field = field;
    return false;
}

/* ---- Ids ---- */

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

/* 26, "26", 26.0 and "0x1a" are one id. */
static ForeignId read_id(Importer *importer, const RawEvent *raw, RawField field) {
    TimelineText text = text_or_nothing(raw, field);
    ForeignId id = {0};
    if (read_digits(text, 10, &id.value))
        return id;
    if (text_starts_with(text, "0x") &&
        read_digits((TimelineText){text.bytes + 2, text.length - 2, false}, 16, &id.value))
        return id;
    int64_t thousandths;
    if (decimal_read(text, 3, &thousandths) && thousandths % 1000 == 0)
        return (ForeignId){(uint64_t)(thousandths / 1000), false};
    return (ForeignId){
        need_number(text_numbering_add(&importer->id_texts, text.bytes, text.length)), true};
}

static uint32_t find_owner(Owners *owners, ForeignId id, uint32_t within) {
    uint32_t number =
        need_number(numbering_add(&owners->numbers, id.value, within * 2 + id.is_text));
    if (number == owners->all.count)
        PUSH(owners->all, (Owner){.foreign = id});
    return number;
}

uint32_t importer_process(Importer *importer, ForeignId pid) {
    return find_owner(&importer->processes, pid, 0);
}

static uint32_t read_thread(const Arrival *arrival) {
    Importer *importer = arrival->importer;
    return find_owner(&importer->threads, read_id(importer, arrival->raw, FIELD_TID),
                      arrival->record.isolate);
}

/* Adds a moment to the series of the event's id, among those with the same `kin`. */
static void add_by_id(const Arrival *arrival, Series *series, RawField field, uint64_t kin,
                      uint64_t what) {
    Importer *importer = arrival->importer;
    ForeignId id = read_id(importer, arrival->raw, field);
    uint32_t process = field == FIELD_ID2 ? arrival->record.isolate + 1 : 0;
    uint64_t scope = need_number(numbering_add(&importer->id_scopes, kin, process));
    series_add(series, scope * 2 + id.is_text, id.value, arrival->record.start, what);
}

static RawField id_field(const RawEvent *raw) {
    return has_field(raw, FIELD_ID2) ? FIELD_ID2 : FIELD_ID;
}

/* ---- Each phase ---- */

static void add_flow_point(Arrival *arrival, FlowPoint point, RawField field, uint64_t kin) {
    Importer *importer = arrival->importer;
    const TimelineRecord *record = &arrival->record;
    point.time = record->start;
    point.owner = slot_make_owner(record->isolate, record->thread);
    point.stream = record->stream_index;
    point.name = record->label;
    add_by_id(arrival, &importer->flows, field, kin, importer->flow_points.count);
    PUSH(importer->flow_points, point);
}

static size_t add_event(Arrival *arrival, TimelineKind kind) {
    Importer *importer = arrival->importer;
    const RawEvent *raw = arrival->raw;
    arrival->record.kind = kind;
    import_arguments(importer, raw, &arrival->record);
    size_t slot = builder_add(&importer->builder, &arrival->record);
    if (!importer->import->keeps_arguments)
        return slot;
    uint64_t site;
    if (has_field(raw, FIELD_SITE) && read_digits(raw_field(raw, FIELD_SITE), 10, &site))
        PUSH(importer->site_uses, (SiteUse){slot, (uint32_t)site});
    FlowPoint point = {.slot = slot,
                       .starts = raw->fields[FIELD_FLOW_OUT].type == RAW_TRUE,
                       .arrives = raw->fields[FIELD_FLOW_IN].type == RAW_TRUE};
    if ((point.starts || point.arrives) && kind <= TIMELINE_KIND_INSTANT)
        add_flow_point(arrival, point, FIELD_BIND_ID, UINT64_MAX);
    else if (point.starts || point.arrives)
        omit(&importer->omissions, OMITTED_FIELD, text_of("bind_id"));
    return slot;
}

/* Some tracers give a span that is still running no "dur", or -1. */
static bool add_complete(Arrival *arrival) {
    int64_t duration = -1000;
    if (has_field(arrival->raw, FIELD_DUR) &&
        !decimal_read(raw_field(arrival->raw, FIELD_DUR), MICROSECOND_DIGITS, &duration))
        return refuse(arrival, "\"dur\" is not a number of microseconds", FIELD_DUR);
    if (duration < 0 && duration != -1000)
        return refuse(arrival, "\"dur\" is negative", FIELD_DUR);
    if (duration < 0)
        arrival->record.flags |= TIMELINE_RECORD_UNFINISHED;
    else
        arrival->record.end += (uint64_t)duration;
    add_event(arrival, TIMELINE_KIND_SPAN);
    return true;
}

static uint64_t add_end(Arrival *arrival, size_t slot, TimelineLabel name) {
    Importer *importer = arrival->importer;
    bool has_stream = arrival->record.stream.length != 0;
    PUSH(importer->ends, (End){slot, arrival->record.name.length != 0 ? name : 0,
                               has_stream ? arrival->record.stream_index : NO_NUMBER});
    return (importer->ends.count - 1) * 2 + 1;
}

static void add_begin_or_end(Arrival *arrival) {
    Importer *importer = arrival->importer;
    TimelineRecord *record = &arrival->record;
    uint64_t what;
    if (arrival->phase == 'B') {
        record->flags |= TIMELINE_RECORD_UNFINISHED;
        what = add_event(arrival, TIMELINE_KIND_SPAN) * 2;
    } else {
        record->kind = TIMELINE_KIND_INSTANT;
        import_arguments(importer, arrival->raw, record);
        size_t extra = record->arg_count != 0
                           ? builder_add_to(&importer->builder, &importer->extras, record)
                           : NO_SLOT;
        what = add_end(arrival, extra, record->label);
    }
    series_add(&importer->spans, 0, record->thread, record->start, what);
}

static void add_async(Arrival *arrival, TimelineKind kind) {
    Importer *importer = arrival->importer;
    TimelineLabel name = arrival->record.label;
    if (kind == TIMELINE_KIND_ASYNC_END)
        arrival->record.label = 0;
    size_t slot = add_event(arrival, kind);
    uint64_t kin = arrival->record.stream_index;
    if (has_field(arrival->raw, FIELD_ID_SCOPE))
        kin |= (uint64_t)builder_label(&importer->builder, raw_field(arrival->raw, FIELD_ID_SCOPE),
                                       NULL)
               << 32;
    add_by_id(arrival, &importer->operations, id_field(arrival->raw), kin,
              kind == TIMELINE_KIND_ASYNC_END ? add_end(arrival, slot, name) : slot * 2);
}

static void add_flow(Arrival *arrival) {
    const RawEvent *raw = arrival->raw;
    if (!arrival->importer->import->keeps_arguments)
        return;
    for (size_t i = 0; i < raw->arguments.count; i++)
        omit(&arrival->importer->omissions, OMITTED_ARGUMENT,
             raw_text(raw, raw->arguments.items[i].key));
    FlowPoint point = {.slot = NO_SLOT,
                       .starts = arrival->phase != 'f',
                       .arrives = arrival->phase != 's',
                       .binds_to_next = arrival->phase == 'f' &&
                                        !text_is(raw_field(raw, FIELD_BINDING_POINT), "e")};
    add_flow_point(arrival, point, id_field(raw),
                   arrival->record.stream_index | (uint64_t)arrival->record.label << 32);
}

static void add_instant(Arrival *arrival) {
    TimelineText scope = text_or_nothing(arrival->raw, FIELD_INSTANT_SCOPE);
    if (scope.length != 0 && !text_is(scope, "t"))
        omit(&arrival->importer->omissions, OMITTED_FIELD, text_of("s (an instant's scope)"));
    add_event(arrival, TIMELINE_KIND_INSTANT);
}

/* Each argument is a counter of its own, named as Perfetto names it. */
static void add_counters(Arrival *arrival) {
    Importer *importer = arrival->importer;
    const RawEvent *raw = arrival->raw;
    TimelineText id = text_or_nothing(raw, id_field(raw));
    if (raw->arguments.count == 0)
        omit(&importer->omissions, OMITTED_COUNTER, arrival->record.name);
    for (size_t i = 0; i < raw->arguments.count; i++) {
        TimelineRecord counter = arrival->record;
        counter.kind = TIMELINE_KIND_COUNTER;
        counter.value = value_of_number(raw_text(raw, raw->arguments.items[i].value));
        if (value_is_text(counter.value)) {
            omit(&importer->omissions, OMITTED_COUNTER, counter.name);
            continue;
        }
        TimelineText key = raw_text(raw, raw->arguments.items[i].key);
        key.length = text_is(key, "value") ? 0 : key.length;
        char *name = NULL;
        if (importer->import->keeps_arguments && (key.length != 0 || id.length != 0)) {
            need(asprintf(&name, "%.*s%s%.*s%s%.*s", (int)LESSER(counter.name.length, UINT16_MAX),
                          counter.name.bytes, id.length != 0 ? " id: " : "",
                          (int)LESSER(id.length, UINT16_MAX), id.bytes, key.length != 0 ? " " : "",
                          (int)key.length, key.bytes) >= 0);
            counter.name = text_of(name);
            counter.label = builder_label(&importer->builder, counter.name, NULL);
        }
        builder_add(&importer->builder, &counter);
        free(name);
    }
}

static void add_metadata(Arrival *arrival) {
    Importer *importer = arrival->importer;
    const RawEvent *raw = arrival->raw;
    TimelineText what = arrival->record.name;
    bool names_thread = text_is(what, "thread_name");
    if (!names_thread && !text_is(what, "process_name")) {
        if (!text_is(what, "thread_sort_index") && !text_is(what, "process_sort_index"))
            omit(&importer->omissions, OMITTED_METADATA_EVENT, what);
        return;
    }
    uint32_t index = names_thread ? read_thread(arrival) : arrival->record.isolate;
    Owner *owner = &(names_thread ? &importer->threads : &importer->processes)->all.items[index];
    for (size_t i = 0; i < raw->arguments.count; i++) {
        RawArgument argument = raw->arguments.items[i];
        TimelineText key = raw_text(raw, argument.key);
        TimelineText value = raw_text(raw, argument.value);
        uint64_t os_id;
        if (text_is(key, "name"))
            owner->name = builder_label(&importer->builder, value, NULL);
        else if (text_is(key, "os_id") && read_digits(value, 10, &os_id))
            owner->os_id = (uint32_t)os_id;
        else
            omit(&importer->omissions, OMITTED_ARGUMENT, key);
    }
}

static bool add_by_phase(Arrival *arrival) {
    switch (arrival->phase) {
    case 'X':
        return add_complete(arrival);
    case 'B':
    case 'E':
        add_begin_or_end(arrival);
        break;
    case 'b':
    case 'S':
        add_async(arrival, TIMELINE_KIND_ASYNC_BEGIN);
        break;
    case 'n':
    case 'T':
    case 'p':
        add_async(arrival, TIMELINE_KIND_ASYNC_INSTANT);
        break;
    case 'e':
    case 'F':
        add_async(arrival, TIMELINE_KIND_ASYNC_END);
        break;
    case 's':
    case 't':
    case 'f':
        add_flow(arrival);
        break;
    case 'C':
        add_counters(arrival);
        break;
    default:
        add_instant(arrival);
    }
    return true;
}

static bool is_phase_among(TimelineText phase, const char *letters) {
    return phase.length == 1 && phase.bytes[0] != '\0' && strchr(letters, phase.bytes[0]);
}

/* False with no `problem` is past a limit. */
static bool read_event(Arrival *arrival) {

    Importer *importer = arrival->importer;
    const RawEvent *raw = arrival->raw;
    TimelineRecord *record = &arrival->record;
    TimelineText phase = text_or_nothing(raw, FIELD_PH);
    if (phase.length == 0)
        return refuse(arrival, "it has no \"ph\"", FIELD_PH);
    arrival->phase = phase.bytes[0];
    if (!is_phase_among(phase, "XBEbSnTpeFstfCiIRM")) {
        if (!is_phase_among(phase, "PNODvVc()="))
            return refuse(arrival, "\"ph\" is not a phase", FIELD_PH);
        omit(&importer->omissions, OMITTED_PHASE, phase);
        return true;
    }
    int64_t time = 0;
    if (arrival->phase != 'M' && !has_field(raw, FIELD_TS))
        return refuse(arrival, "it has no \"ts\"", FIELD_TS);
    if (arrival->phase != 'M' &&
        (!decimal_read(raw_field(raw, FIELD_TS), MICROSECOND_DIGITS, &time) ||
         (uint64_t)llabs(time) >= TIME_BIAS))
        return refuse(arrival, "\"ts\" is not a time in microseconds", FIELD_TS);
    record->name = text_or_nothing(raw, FIELD_NAME);
    record->isolate = importer_process(importer, read_id(importer, raw, FIELD_PID));
    if (arrival->phase == 'M') {
        add_metadata(arrival);
        return true;
    }
    record->flags = TIMELINE_RECORD_TIMED;
    record->start = record->end = (uint64_t)time + TIME_BIAS;
    importer->earliest = LESSER(importer->earliest, record->start);
    record->thread = read_thread(arrival);
    record->stream = text_or_nothing(raw, FIELD_CAT);
    record->stream_index = builder_stream(&importer->builder, record->stream);
    record->label = builder_label(&importer->builder, record->name, NULL);
    return record->stream_index != NO_NUMBER && add_by_phase(arrival);
}

bool import_event(ParserClient *self, const Parser *parser, const RawEvent *raw) {
    Importer *importer = (Importer *)self;
    if (raw && raw->text.count == 0) /* many tracers end their array with {} */
        return true;
    importer->events++;
    Arrival arrival = {.importer = importer, .raw = raw};
    if (raw ? read_event(&arrival) : refuse(&arrival, "it is not an object", FIELD_PH))
        return true;
    if (!arrival.problem) {
        error_prefix(TIMELINE_ERROR_LIMIT, importer->import->name);
        return false;
    }
    if (importer->import->unreadable_events++ == 0) {
        TextPlace place = parser_place(parser);
        TimelineText value = raw ? text_or_nothing(raw, arrival.bad_field) : text_of("");
        (void)snprintf(importer->first_problem, sizeof importer->first_problem,
                       "event %" PRIu64 ", which ends at line %" PRIu64 ", column %" PRIu64
                       ": %s%s%.*s",
                       importer->events, place.line, place.column, arrival.problem,
                       value.length != 0 ? ": " : "", (int)LESSER(value.length, 40), value.bytes);
    }
    return true;
}
