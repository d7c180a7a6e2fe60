/* Turns each event into slots, and notes what must be joined up later. */
#include "runtime/base/error.h"
#include "runtime/formats/import/state.h"

Phase phase_of_letter(int letter) {
    static const char letters[] = "XBEiCbnestfIRSTpF";
    static const char phases[] = "XBEiCbnestfiibnne";
    const char *known = letter > 0 && letter < 128 ? strchr(letters, letter) : NULL;
    return known ? (Phase)phases[known - letters] : 0;
}

/* ---- Ids ---- */

ForeignId importer_text_id(Importer *importer, TimelineText text) {
    uint32_t number = text_numbering_add(&importer->id_texts, text.bytes, text.length);
    return (ForeignId){number, note_allocation(importer, number != NO_NUMBER)};
}

static uint32_t find_owner(Importer *importer, Owners *owners, ForeignId id, uint32_t within) {
    uint32_t number = numbering_add(&owners->numbers, id.value, within * 2 + id.is_text);
    bool found =
        number < owners->all.count ||
        (number != NO_NUMBER && ARRAY_PUSH(owners->all, (Owner){.foreign = id, .process = within}));
    return note_allocation(importer, found) ? number : NO_NUMBER;
}

uint32_t importer_process(Importer *importer, ForeignId pid) {
    return find_owner(importer, &importer->processes, pid, 0);
}

bool importer_name_process(Importer *importer, ForeignId pid, TimelineText name) {
    uint32_t index = importer_process(importer, pid);
    if (index != NO_NUMBER)
        importer->processes.all.items[index].name = builder_label(&importer->builder, name, NULL);
    return !importer->builder.failed;
}

bool importer_name_thread(Importer *importer, ForeignId pid, ForeignId tid, TimelineText name,
                          uint32_t os_id) {
    uint32_t index = find_owner(importer, &importer->threads, tid, importer_process(importer, pid));
    if (index != NO_NUMBER) {
        importer->threads.all.items[index].name = builder_label(&importer->builder, name, NULL);
        importer->threads.all.items[index].os_id = os_id;
    }
    return !importer->builder.failed;
}

bool importer_describe_lane(Importer *importer, ForeignId pid, ForeignId tid, DrawnLane lane) {
    uint32_t process = importer_process(importer, pid);
    uint32_t index = find_owner(importer, &importer->threads, tid, process);
    uint32_t first_row = lane.row != 0 && !lane.is_threadless
                             ? find_owner(importer, &importer->threads, lane.thread, process)
                             : index;
    if (importer->builder.failed)
        return false;
    importer->threads.all.items[index].drawn = lane;
    importer->threads.all.items[index].first_row = first_row;
    importer->is_ours |= lane.states_row;
    return true;
}

/* Adds a moment to the series of the event's id, among those with the same `kin`. */
static bool add_by_id(Importer *importer, Series *series, const ImportedEvent *event, uint64_t kin,
                      uint64_t what) {
    const TimelineRecord *record = &importer->record;
    uint64_t scope =
        numbering_add(&importer->id_scopes, kin, event->id_is_local ? record->isolate + 1 : 0);
    return scope != NO_NUMBER &&
           series_add(series, scope * 2 + event->id.is_text, event->id.value, record->start, what);
}

/* ---- Arguments ---- */

static bool needs_arguments(Importer *importer, const TimelineRecord *record) {
    if (keeps_everything(importer) || record->kind > TIMELINE_KIND_INSTANT ||
        (record->flags & TIMELINE_RECORD_UNFINISHED))
        return true;
    const TraceBuilder *builder = &importer->builder;
    uint32_t number = numbering_add(&importer->asked_names, record->label, record->stream_index);
    const char *stream = builder_text(builder, builder->streams.items[record->stream_index]).bytes;
    if (number == importer->needed_names.count)
        PUSH(importer, importer->needed_names,
             importer->input->needs_arguments(stream, builder_text(builder, record->label).bytes));
    return note_allocation(importer, number < importer->needed_names.count) &&
           importer->needed_names.items[number];
}

/* Gives the record in hand its kind and its arguments. */
static void take_arguments(Importer *importer, const ImportedEvent *event, TimelineKind kind) {
    TimelineRecord *record = &importer->record;
    record->kind = kind;
    bool are_needed = event->arg_count != 0 && needs_arguments(importer, record);
    bool is_suspended = false, states_past = false;
    for (size_t i = 0; i < event->arg_count; i++) {
        are_needed = are_needed || key_may_be_added(event->args[i].key);
        is_suspended |= text_is(event->args[i].key, "suspended");
        states_past |= text_is(event->args[i].key, "earlier_ns");
    }
    importer->has_older_pieces |= is_suspended && !states_past;
    importer->fields.count = 0;
    for (size_t i = 0; are_needed && i < event->arg_count; i++) {
        TimelineField field = event->args[i];
        field.label = builder_label(&importer->builder, field.key, NULL);
        PUSH(importer, importer->fields, field);
    }
    record->args = importer->fields.items;
    record->arg_count = importer->fields.count;
}

/* ---- Each phase ---- */

static bool add_flow_point(Importer *importer, const ImportedEvent *event, FlowPoint point,
                           uint64_t kin) {
    const TimelineRecord *record = &importer->record;
    point.time = record->start;
    point.owner = slot_make_owner(record->isolate, record->thread);
    point.stream = record->stream_index;
    point.name = record->label;
    return !(keeps_everything(importer) || importer->has_older_pieces) ||
           (add_by_id(importer, &importer->flows, event, kin, importer->flow_points.count) &&
            ARRAY_PUSH(importer->flow_points, point));
}

bool importer_bind_flow(Importer *importer, ForeignId id, bool starts, bool arrives) {
    FlowPoint point = {.slot = importer->slot, .starts = starts, .arrives = arrives};
    if (importer->slot != NO_SLOT && importer->record.kind <= TIMELINE_KIND_INSTANT)
        return add_flow_point(importer, &(ImportedEvent){.id = id}, point, UINT64_MAX);
    importer_omit(importer, OMITTED_FIELD, text_of("bind_id"));
    return true;
}

static bool add_flow(Importer *importer, const ImportedEvent *event) {
    for (size_t i = 0; i < event->arg_count; i++)
        importer_omit(importer, OMITTED_ARGUMENT, event->args[i].key);
    FlowPoint point = {.slot = NO_SLOT,
                       .starts = event->phase != PHASE_FLOW_END,
                       .arrives = event->phase != PHASE_FLOW_START,
                       .binds_to_next = event->binds_to_next};
    return add_flow_point(importer, event, point,
                          importer->record.stream_index | (uint64_t)importer->record.label << 32);
}

static bool add_slot(Importer *importer, const ImportedEvent *event, TimelineKind kind) {
    TimelineRecord *record = &importer->record;
    take_arguments(importer, event, kind);
    importer->slot = builder_add(&importer->builder, record);
    return importer->slot != NO_SLOT;
}

/* Returns the end's moment. */
static uint64_t add_end(Importer *importer, size_t slot, TimelineLabel name) {
    const TimelineRecord *record = &importer->record;
    PUSH(importer, importer->ends,
         (End){slot, record->name.length != 0 ? name : 0,
               record->stream.length != 0 ? record->stream_index : NO_NUMBER});
    return (importer->ends.count - 1) * 2 + 1;
}

static bool add_begin_or_end(Importer *importer, const ImportedEvent *event) {
    TimelineRecord *record = &importer->record;
    uint64_t what;
    if (event->phase == PHASE_BEGIN) {
        record->flags |= TIMELINE_RECORD_UNFINISHED;
        if (!add_slot(importer, event, TIMELINE_KIND_SPAN))
            return false;
        what = importer->slot * 2;
    } else {
        take_arguments(importer, event, TIMELINE_KIND_INSTANT);
        size_t extra = record->arg_count != 0
                           ? builder_add_to(&importer->builder, &importer->extras, record)
                           : NO_SLOT;
        what = add_end(importer, extra, record->label);
    }
    return series_add(&importer->spans, 0, record->thread, record->start, what);
}

static bool add_async(Importer *importer, const ImportedEvent *event, TimelineKind kind) {
    TimelineLabel name = importer->record.label;
    if (kind == TIMELINE_KIND_ASYNC_END)
        importer->record.label = 0;
    if (!add_slot(importer, event, kind))
        return false;
    uint64_t kin = event->id_is_track ? UINT32_MAX : importer->record.stream_index;
    if (event->id_scope.length != 0)
        kin |= (uint64_t)builder_label(&importer->builder, event->id_scope, NULL) << 32;
    return add_by_id(importer, &importer->operations, event, kin,
                     kind == TIMELINE_KIND_ASYNC_END ? add_end(importer, importer->slot, name)
                                                     : importer->slot * 2);
}

static bool add_by_phase(Importer *importer, const ImportedEvent *event) {
    switch (event->phase) {
    case PHASE_SPAN:
        if (event->duration_ns < 0)
            importer->record.flags |= TIMELINE_RECORD_UNFINISHED;
        else
            importer->record.end += (uint64_t)event->duration_ns;
        return add_slot(importer, event, TIMELINE_KIND_SPAN);
    case PHASE_BEGIN:
    case PHASE_END:
        return add_begin_or_end(importer, event);
    case PHASE_INSTANT:
        importer->record.value.as.bits = event->is_no_log ? INSTANT_IS_NO_LOG : 0;
        return add_slot(importer, event, TIMELINE_KIND_INSTANT);
    case PHASE_COUNTER:
        importer->record.value = event->count;
        return add_slot(importer, event, TIMELINE_KIND_COUNTER);
    case PHASE_ASYNC_BEGIN:
        return add_async(importer, event, TIMELINE_KIND_ASYNC_BEGIN);
    case PHASE_ASYNC_INSTANT:
        return add_async(importer, event, TIMELINE_KIND_ASYNC_INSTANT);
    case PHASE_ASYNC_END:
        return add_async(importer, event, TIMELINE_KIND_ASYNC_END);
    default:
        return add_flow(importer, event);
    }
}

static bool add_event(Importer *importer, const ImportedEvent *event) {
    TraceBuilder *builder = &importer->builder;
    TimelineSource pending = {.line = event->site, .colour = COLOUR_OF_PENDING_SITE};
    uint64_t time = (uint64_t)event->time_ns + TIME_BIAS;
    uint32_t isolate = importer_process(importer, event->pid);
    importer->earliest = LESSER(importer->earliest, time);
    importer->slot = NO_SLOT;
    importer->record = (TimelineRecord){
        .flags = TIMELINE_RECORD_TIMED,
        .isolate = isolate,
        .thread = find_owner(importer, &importer->threads, event->tid, isolate),
        .stream_index = builder_stream(builder, event->category),
        .label = builder_label(builder, event->name, event->site != 0 ? &pending : event->place),
        .stream = event->category,
        .name = event->name,
        .start = time,
        .end = time};
    return !builder->failed && add_by_phase(importer, event);
}

bool importer_release_header(Importer *importer) {
    size_t header = importer->open_header;
    importer->open_header = 0;
    return header == 0 || series_add(&importer->spans, 0, importer->record.thread,
                                     importer->record.start, (header - 1) * 2);
}

/* clang writes each end right after its begin, and only that tells apart two headers that begin in
 * the same microsecond. */
static bool add_header(Importer *importer, ImportedEvent event) {
    bool begins = event.phase == PHASE_ASYNC_BEGIN;
    uint64_t time = (uint64_t)event.time_ns + TIME_BIAS;
    uint32_t thread =
        find_owner(importer, &importer->threads, event.tid, importer_process(importer, event.pid));
    if (!begins && importer->open_header != 0 && thread == importer->record.thread &&
        time >= importer->record.start) {
        finish_span(builder_slot(&importer->builder, importer->open_header - 1), time, 0);
        importer->open_header = 0;
        return true;
    }
    event.phase = begins ? PHASE_SPAN : PHASE_END;
    event.duration_ns = -1;
    event.category = text_of("");
    if (!importer_release_header(importer) || !add_event(importer, &event))
        return false;
    importer->header_label = importer->record.label;
    importer->open_header = begins ? importer->slot + 1 : 0;
    return true;
}

bool importer_add(Importer *importer, const ImportedEvent *event) {
    if ((clang_is_header(event)
             ? add_header(importer, *event)
             : importer_release_header(importer) && add_event(importer, event)) &&
        !importer->builder.failed)
        return true;
    error_prefix(error_last_status(), importer->input->name);
    return false;
}
