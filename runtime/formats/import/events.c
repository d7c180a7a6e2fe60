/* Turns each event into slots, and notes what must be joined up later. */
#include "runtime/base/error.h"
#include "runtime/formats/import/state.h"

/* ---- Ids ---- */

ForeignId importer_text_id(Importer *importer, TimelineText text) {
    uint32_t number = text_numbering_add(&importer->id_texts, text.bytes, text.length);
    return (ForeignId){number, note_allocation(importer, number != NO_NUMBER)};
}

static uint32_t find_owner(Importer *importer, Owners *owners, ForeignId id, uint32_t within) {
    uint32_t number = numbering_add(&owners->numbers, id.value, within * 2 + id.is_text);
    bool found = number < owners->all.count ||
                 (number != NO_NUMBER && ARRAY_PUSH(owners->all, (Owner){.foreign = id}));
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

/* The flag that we write as this argument, or 0. */
static uint32_t flag_marked_by(const TimelineField *field, TimelineKind kind) {
    if (field->value.type != TIMELINE_TYPE_BOOL || !field->value.as.bits ||
        kind != TIMELINE_KIND_SPAN)
        return 0;
    if (text_is(field->key, "unwound"))
        return TIMELINE_RECORD_UNWOUND;
    return text_is(field->key, "suspended") ? TIMELINE_RECORD_SUSPENDED : 0;
}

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

/* Gives the record in hand its kind, its arguments, and the flags that they stand for. */
static void take_arguments(Importer *importer, const ImportedEvent *event, TimelineKind kind) {
    TimelineRecord *record = &importer->record;
    record->kind = kind;
    bool are_needed = event->arg_count != 0 && needs_arguments(importer, record);
    importer->fields.count = 0;
    for (size_t i = 0; i < event->arg_count; i++) {
        TimelineField field = event->args[i];
        uint32_t flag = flag_marked_by(&field, kind);
        record->flags |= flag;
        if (flag == 0 && are_needed) {
            field.label = builder_label(&importer->builder, field.key, NULL);
            PUSH(importer, importer->fields, field);
        }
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
    return !keeps_everything(importer) ||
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
    return importer->slot != NO_SLOT &&
           (event->site == 0 ||
            ARRAY_PUSH(importer->site_uses, (SiteUse){importer->slot, event->site}));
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
    uint64_t kin = importer->record.stream_index;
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

bool importer_add(Importer *importer, const ImportedEvent *event) {
    TraceBuilder *builder = &importer->builder;
    uint64_t time = (uint64_t)event->time_ns + TIME_BIAS;
    uint32_t isolate = importer_process(importer, event->pid);
    importer->earliest = LESSER(importer->earliest, time);
    importer->slot = NO_SLOT;
    importer->record =
        (TimelineRecord){.flags = TIMELINE_RECORD_TIMED,
                         .isolate = isolate,
                         .thread = find_owner(importer, &importer->threads, event->tid, isolate),
                         .stream_index = builder_stream(builder, event->category),
                         .label = builder_label(builder, event->name, event->place),
                         .stream = event->category,
                         .name = event->name,
                         .start = time,
                         .end = time};
    if (!builder->failed && add_by_phase(importer, event) && !builder->failed)
        return true;
    error_prefix(error_last_status(), importer->input->name);
    return false;
}
