#include "runtime/formats/perfetto/reading/track_event.h"

#include "runtime/base/text.h"

#include <stdio.h>

void event_reader_free(EventReader *reader) {
    sequences_free(&reader->sequences);
    tracks_free(&reader->tracks);
    omissions_free(&reader->omissions);
    heap_free(reader->args.items);
    heap_free(reader->categories.items);
}

/* ---- Decoding ---- */

static const InternedEntry *look_up(const EventReader *reader, TrackEvent *event, uint32_t kind,
                                    const Field *id) {
    static const InternedEntry missing = {{"", 0, false}, "", 0, 0};
    const InternedEntry *entry =
        sequence_look_up(&reader->sequences, event->sequence, kind, id->value);
    if (!entry)
        event->problem = "it names text that the file does not define";
    return entry ? entry : &missing;
}

/* Several are joined by commas, as in Chrome JSON. */
static bool add_category(EventReader *reader, TimelineText *all, TimelineText category) {
    if (all->length == 0) {
        *all = category;
        reader->categories.count = 0;
        return true;
    }
    size_t length = all->length + 1 + category.length;
    if (length > TIMELINE_MAX_STRING)
        return true;
    if (!ARRAY_RESERVE(reader->categories, TIMELINE_MAX_STRING))
        return false;
    char *joined = memmove(reader->categories.items, all->bytes, all->length);
    joined[all->length] = ',';
    memcpy(joined + all->length + 1, category.bytes, category.length);
    *all = (TimelineText){joined, (uint32_t)length, false};
    return true;
}

static void set_place(TrackEvent *event, const InternedEntry *source) {
    event->place = (TimelineSource){
        .file = source->text.bytes, .function = source->function, .line = source->line};
    event->imported.place = &event->place;
}

static void omit_field(const EventReader *reader, uint32_t number) {
    static const char *const names[] = {
        [2] = "thread time",  [5] = "task_execution", [12] = "extra_counter_values",
        [17] = "thread time", [21] = "log_message",   [31] = "extra_counter_values",
        [55] = "callstack",   [56] = "callstack"};
    char numbered[32];
    const char *name = number < COUNT_OF(names) ? names[number] : NULL;
    if (!name)
        (void)snprintf(numbered, sizeof numbered, "TrackEvent field %u", number);
    importer_omit(reader->tracks.importer, OMITTED_FIELD, text_of(name ? name : numbered));
}

static bool decode_field(EventReader *reader, TrackEvent *event, const Field *field) {
    ImportedEvent *imported = &event->imported;
    InternedEntry source;
    switch (field->number) {
    case PB_EVENT_TYPE:
        event->type = field->value;
        break;
    case PB_EVENT_TRACK:
        event->track = field->value;
        break;
    case PB_EVENT_NAME_ID:
        imported->name = look_up(reader, event, PB_INTERNED_NAME, field)->text;
        break;
    case PB_EVENT_NAME:
        imported->name = field_text(field);
        break;
    case PB_EVENT_CATEGORY_ID:
        return add_category(reader, &imported->category,
                            look_up(reader, event, PB_INTERNED_CATEGORY, field)->text);
    case PB_EVENT_CATEGORY:
        return add_category(reader, &imported->category, field_text(field));
    case PB_EVENT_SOURCE_ID:
        set_place(event, look_up(reader, event, PB_INTERNED_SOURCE, field));
        break;
    case PB_EVENT_SOURCE:
        if (!sequences_read_entry(&reader->sequences, field->body, &source, &(uint64_t){0}))
            return false;
        set_place(event, &source);
        break;
    case PB_EVENT_COUNT:
    case PB_EVENT_DOUBLE_COUNT:
        imported->count = timeline_bits_(field->number == PB_EVENT_COUNT ? TIMELINE_TYPE_INT
                                                                         : TIMELINE_TYPE_DOUBLE,
                                         field->value);
        break;
    case PB_EVENT_ANNOTATION:
        event->has_args = true;
        break;
    case PB_EVENT_FLOW:
    case PB_EVENT_FLOW_END:
        event->has_flows = true;
        break;
    case PB_EVENT_LEGACY:
        event->legacy = field->body;
        break;
    case PB_EVENT_TIME_US:
        event->has_time_us = true;
        event->time_us = field->value;
        break;
    case PB_EVENT_THREAD_TIME_US:
        if (!reader->tracks.are_ours) /* ours have it among their arguments too */
            omit_field(reader, field->number);
        break;
    case PB_EVENT_DELTA_US:
        event->problem = "its time is in a form that Perfetto has retired";
        break;
    default:
        omit_field(reader, field->number);
    }
    return true;
}

bool track_event_decode(EventReader *reader, const Sequence *sequence, Message message,
                        TrackEvent *event) {
    *event = (TrackEvent){.imported = {.name = text_of(""), .category = text_of("")},
                          .message = message,
                          .sequence = sequence,
                          .track = sequence->default_track};
    for (Field field; message_next(&message, &field);) {
        if (!decode_field(reader, event, &field))
            return false;
    }
    return true;
}

/* ---- Arguments ---- */

static TimelineValue text_value(TimelineType type, TimelineText text) {
    if (type == TIMELINE_TYPE_JSON && text_is(text, "null"))
        return timeline_bits_(TIMELINE_TYPE_NULL, 0);
    return timeline_text_(type, text.bytes, text.length);
}

/* False for a value that has no place in a trace: a dictionary, a list or a whole message. */
static bool decode_annotation(const EventReader *reader, TrackEvent *event, Message annotation,
                              TimelineField *arg) {
    static const uint8_t types[PB_ANNOTATION_JSON + 1] = {
        [PB_ANNOTATION_BOOL] = TIMELINE_TYPE_BOOL,
        [PB_ANNOTATION_UINT] = TIMELINE_TYPE_UINT,
        [PB_ANNOTATION_INT] = TIMELINE_TYPE_INT,
        [PB_ANNOTATION_DOUBLE] = TIMELINE_TYPE_DOUBLE,
        [PB_ANNOTATION_STRING] = TIMELINE_TYPE_STRING,
        [PB_ANNOTATION_POINTER] = TIMELINE_TYPE_POINTER,
        [PB_ANNOTATION_JSON] = TIMELINE_TYPE_JSON};
    *arg = (TimelineField){.key = text_of("")};
    bool is_plain = true;
    for (Field field; message_next(&annotation, &field);) {
        TimelineType type = field.number < COUNT_OF(types) ? types[field.number] : 0;
        if (field.number == PB_ANNOTATION_NAME_ID)
            arg->key = look_up(reader, event, PB_INTERNED_KEY, &field)->text;
        else if (field.number == PB_ANNOTATION_NAME)
            arg->key = field_text(&field);
        else if (field.number == PB_ANNOTATION_STRING_ID)
            arg->value = text_value(TIMELINE_TYPE_STRING,
                                    look_up(reader, event, PB_INTERNED_STRING, &field)->text);
        else if (type >= TIMELINE_TYPE_STRING)
            arg->value = text_value(type, field_text(&field));
        else if (type != TIMELINE_TYPE_NULL)
            arg->value = timeline_bits_(type, field.value);
        else
            is_plain = false;
    }
    return is_plain;
}

static bool decode_args(EventReader *reader, TrackEvent *event) {
    enum {
        MAX_ARGS = SLOT_MAX_CELL_WORDS /* more than an event can hold */
    };
    reader->args.count = 0;
    Message message = event->message;
    for (Field field; event->has_args && message_next(&message, &field);) {
        TimelineField arg;
        if (field.number != PB_EVENT_ANNOTATION || reader->args.count == MAX_ARGS)
            continue;
        if (!decode_annotation(reader, event, field.body, &arg))
            importer_omit(reader->tracks.importer, OMITTED_ARGUMENT, arg.key);
        else if (!ARRAY_PUSH(reader->args, arg))
            return false;
    }
    event->imported.args = reader->args.items;
    event->imported.arg_count = reader->args.count;
    return true;
}

/* Each use of an id is an arrow from the use before it, until one ends the flow. */
static bool bind_flows(const EventReader *reader, const TrackEvent *event) {
    Message message = event->message;
    for (Field field; event->has_flows && message_next(&message, &field);) {
        bool goes_on = field.number == PB_EVENT_FLOW;
        if (!goes_on && field.number != PB_EVENT_FLOW_END)
            continue;
        if (field.body.at != field.body.end)
            importer_omit(reader->tracks.importer, OMITTED_FIELD, text_of("packed flow_ids"));
        else if (!importer_bind_flow(reader->tracks.importer, (ForeignId){field.value, false},
                                     goes_on, !goes_on || !reader->tracks.are_ours))
            return false;
    }
    return true;
}

/* ---- Kinds of event ---- */

/* Chromium writes what has no type of its own with a phase of Chrome JSON. */
static bool import_legacy(EventReader *reader, TrackEvent *event, const Field *legacy) {
    ImportedEvent *imported = &event->imported;
    char letter = (char)legacy[PB_LEGACY_PHASE].value;
    imported->phase = phase_of_letter(letter);
    if (imported->phase == 0 || imported->phase == PHASE_COUNTER)
        return omissions_add(&reader->omissions, OMITTED_PHASE, (TimelineText){&letter, 1, false});
    const Field *duration = &legacy[PB_LEGACY_DURATION_US];
    bool has_ended = field_is_present(duration) && duration->value < IMPORT_TIME_LIMIT / 1000;
    imported->duration_ns = has_ended ? (int64_t)duration->value * 1000 : -1;
    imported->id_is_local = field_is_present(&legacy[PB_LEGACY_LOCAL_ID]);
    imported->id.value = legacy[PB_LEGACY_ID].value | legacy[PB_LEGACY_LOCAL_ID].value |
                         legacy[PB_LEGACY_GLOBAL_ID].value;
    imported->id_scope = field_text(&legacy[PB_LEGACY_ID_SCOPE]);
    imported->binds_to_next =
        imported->phase == PHASE_FLOW_END && legacy[PB_LEGACY_BINDS_TO_ENCLOSING].value == 0;
    return importer_add(reader->tracks.importer, imported);
}

static bool import_counter(EventReader *reader, TrackEvent *event, const DeclaredTrack *track) {
    static const char our_series[] = " value";
    ImportedEvent *imported = &event->imported;
    TimelineValue *count = &imported->count;
    imported->phase = PHASE_COUNTER;
    imported->name = track->name;
    if (reader->tracks.are_ours && string_ends_with(track->name.bytes, our_series) &&
        strlen(track->name.bytes) == track->name.length)
        imported->name.length -= (uint32_t)strlen(our_series);
    if (track->multiplier == 0 || count->type == TIMELINE_TYPE_NULL)
        return omissions_add(&reader->omissions, OMITTED_COUNTER, track->name);
    if (count->type == TIMELINE_TYPE_DOUBLE)
        count->as.real *= (double)track->multiplier;
    else
        count->as.bits *= (uint64_t)track->multiplier;
    return importer_add(reader->tracks.importer, imported);
}

/* Each of our async operations has a track of its own, with its name and an odd uuid. */
bool track_event_is_async(const EventReader *reader, const TrackEvent *event,
                          const DeclaredTrack *track) {
    TimelineText name = event->imported.name;
    if (track->kind == TRACK_THREAD)
        return false;
    if (event->type == PB_TYPE_INSTANT && (!reader->tracks.are_ours || track->is_lane))
        return track->open_operations != 0;
    if (!reader->tracks.are_ours)
        return true;
    return track->uuid % 2 == 1 && !track->is_lane &&
           (event->type != PB_TYPE_BEGIN ||
            (name.length == track->name.length &&
             memcmp(name.bytes, track->name.bytes, name.length) == 0));
}

static bool import_slice(EventReader *reader, TrackEvent *event, DeclaredTrack *track) {
    static const Phase phases[][2] = {[PB_TYPE_BEGIN] = {PHASE_BEGIN, PHASE_ASYNC_BEGIN},
                                      [PB_TYPE_END] = {PHASE_END, PHASE_ASYNC_END},
                                      [PB_TYPE_INSTANT] = {PHASE_INSTANT, PHASE_ASYNC_INSTANT}};
    ImportedEvent *imported = &event->imported;
    bool is_async = imported->phase != PHASE_SPAN && track_event_is_async(reader, event, track);
    if (imported->phase != PHASE_SPAN)
        imported->phase = phases[event->type][is_async];
    if (event->type == PB_TYPE_END) /* it ends the innermost, whatever that is called */
        imported->name = imported->category = text_of("");
    if (is_async) {
        imported->id.value = track->uuid;
        imported->id_is_track = true;
        track->open_operations += event->type == PB_TYPE_BEGIN;
        track->open_operations -= event->type == PB_TYPE_END && track->open_operations != 0;
    }
    return (is_async || tracks_choose_lane(&reader->tracks, track, imported)) &&
           importer_add(reader->tracks.importer, imported);
}

static bool import_by_type(EventReader *reader, TrackEvent *event, DeclaredTrack *track) {
    if (event->type == PB_TYPE_COUNTER)
        return import_counter(reader, event, track);
    if (event->type >= PB_TYPE_BEGIN && event->type <= PB_TYPE_INSTANT)
        return import_slice(reader, event, track);
    return omissions_add(&reader->omissions, OMITTED_PHASE,
                         text_of(event->type == PB_TYPE_STATE ? "TYPE_STATE" : "an unknown type"));
}

static NEVER_INLINE bool import_with_legacy(EventReader *reader, TrackEvent *event,
                                            DeclaredTrack *track) {
    Field legacy[PB_LEGACY_TID + 1];
    message_unpack(event->legacy, legacy, COUNT_OF(legacy));
    ImportedEvent *imported = &event->imported;
    if (field_is_present(&legacy[PB_LEGACY_NAME_ID]))
        imported->name = look_up(reader, event, PB_INTERNED_NAME, &legacy[PB_LEGACY_NAME_ID])->text;
    if (field_is_present(&legacy[PB_LEGACY_PID]))
        imported->pid.value = legacy[PB_LEGACY_PID].value;
    if (field_is_present(&legacy[PB_LEGACY_TID]))
        imported->tid.value = legacy[PB_LEGACY_TID].value;
    /* We mark an instant that has the arguments of a log, and one that stands for an empty span. */
    imported->is_no_log = true;
    if (event->type == PB_TYPE_INSTANT && field_is_present(&legacy[PB_LEGACY_DURATION_US]))
        imported->phase = PHASE_SPAN;
    uint64_t direction = legacy[PB_LEGACY_FLOW_DIRECTION].value;
    return event->problem ||
           ((field_is_present(&legacy[PB_LEGACY_PHASE]) ? import_legacy(reader, event, legacy)
                                                        : import_by_type(reader, event, track)) &&
            (direction == 0 || imported->phase == 0 ||
             importer_bind_flow(reader->tracks.importer,
                                (ForeignId){legacy[PB_LEGACY_BIND_ID].value, false},
                                direction & PB_FLOW_OUT, direction & PB_FLOW_IN)));
}

bool track_event_import(EventReader *reader, TrackEvent *event, DeclaredTrack *track) {
    event->imported.pid.value = track->pid;
    event->imported.tid.value = track->tid;
    if (!decode_args(reader, event))
        return false;
    if (!event->problem && !(event->legacy.at ? import_with_legacy(reader, event, track)
                                              : import_by_type(reader, event, track)))
        return false;
    bool was_added =
        !event->problem && event->imported.phase != 0 && event->imported.phase != PHASE_COUNTER;
    return !was_added || bind_flows(reader, event);
}
