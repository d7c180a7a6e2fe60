/* Settles what only the whole file can tell: ids, the start of time, and our own metadata. */
#include "runtime/formats/import/state.h"

#include <stdlib.h>

/* Greater pids and tids are renumbered: viewers cannot hold them. */
enum {
    MAX_KEPT_ID = 1 << 29
};

/* ---- Our own metadata ---- */

/* A script that has passed the file on may have made 8 into 8.0 or "8". */
static uint64_t member_count(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    double count = json_is_string(member) ? strtod(json_string_value(member), NULL)
                                          : json_number_value(member);
    return count > 0 && count < 0x1p63 ? (uint64_t)count : 0;
}

static const char *member_string(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

static bool is_our_own(const Importer *importer) {
    return json_is_array(json_object_get(importer->metadata, "isolates"));
}

static void read_process_info(Importer *importer) {
    TimelineTrace *trace = importer->builder.trace;
    json_t *metadata = importer->metadata;
    if (!is_our_own(importer)) {
        const char *key;
        json_t *value;
        json_object_foreach(metadata, key, value)
            importer_omit(importer, OMITTED_SECTION, text_of(key));
        return;
    }
    trace->process.pid = (uint32_t)member_count(metadata, "pid");
    trace->process.clock_resolution_ns = (uint32_t)member_count(metadata, "clock_resolution_ns");
    trace->process.span_cost_ns = (uint32_t)member_count(metadata, "span_cost_ns");
    builder_copy_name(&importer->builder, trace->process.clock_source,
                      sizeof trace->process.clock_source,
                      text_of(member_string(metadata, "clock_source")));
    trace->was_cut |= json_is_true(json_object_get(metadata, "cut"));
}

static void read_isolates(Importer *importer) {
    TimelineTrace *trace = importer->builder.trace;
    const json_t *listed = json_object_get(importer->metadata, "isolates");
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *entry = json_array_get(listed, i);
        uint32_t index = importer_process(importer, (ForeignId){member_count(entry, "id"), false});
        if (index == NO_NUMBER || !note_allocation(importer, ARRAY_REACH(trace->isolates, index)))
            return;
        TimelineIsolateInfo *isolate = &trace->isolates.items[index];
        isolate->kept = member_count(entry, "kept");
        isolate->overwritten = member_count(entry, "overwritten");
        isolate->dropped = member_count(entry, "dropped");
        importer->processes.all.items[index].name =
            builder_label(&importer->builder, text_of(member_string(entry, "name")), NULL);
    }
}

/* Gives each event that named a site a label with that place in the source. */
static void apply_sites(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    const json_t *listed = json_object_get(importer->metadata, "sites");
    Numbering ids = {0};
    ARRAY_OF(TimelineSource) places = {0};
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *entry = json_array_get(listed, i);
        uint32_t number = numbering_add(&ids, member_count(entry, "id"), 0);
        if (note_allocation(importer, number != NO_NUMBER && ARRAY_REACH(places, number)))
            places.items[number] = (TimelineSource){.file = member_string(entry, "file"),
                                                    .function = member_string(entry, "function"),
                                                    .line = (uint32_t)member_count(entry, "line")};
    }
    for (size_t i = 0; i < importer->site_uses.count; i++) {
        SiteUse use = importer->site_uses.items[i];
        Slot *slot = builder_slot(builder, use.slot);
        uint32_t number = numbering_add(&ids, use.site, 0);
        note_allocation(importer, number != NO_NUMBER);
        TimelineLabel label = 0;
        if (number < places.count && slot_label(slot) != 0)
            label = builder_label(builder, builder_text(builder, slot_label(slot)),
                                  &places.items[number]);
        if (label == 0)
            importer_omit(importer, OMITTED_FIELD, text_of("site"));
        else
            slot->head ^= (uint64_t)(slot_label(slot) ^ label) << SLOT_LABEL_SHIFT;
    }
    heap_free(ids.keys);
    heap_free(places.items);
}

/* ---- Ids ---- */

static bool can_keep(ForeignId id) {
    return !id.is_text && id.value != 0 && id.value <= MAX_KEPT_ID;
}

/* Each keeps its id, unless another with a different name has it: a trace's threads, unlike the
 * file's, are not numbered within their process. */
static void settle_ids(Importer *importer, Owners *owners) {
    uint32_t greatest = 0;
    for (size_t i = 0; i < owners->all.count; i++) {
        Owner *owner = &owners->all.items[i];
        if (can_keep(owner->foreign))
            greatest = GREATER(greatest, (uint32_t)owner->foreign.value);
        if (owner->name == 0 && owner->foreign.is_text) {
            NumberedText id = importer->id_texts.texts.items[owner->foreign.value];
            owner->name =
                builder_label(&importer->builder, (TimelineText){id.bytes, id.length, false}, NULL);
        }
    }
    Numbering ids = {0};
    ARRAY_OF(TimelineLabel) names = {0};
    for (size_t i = 0; i < owners->all.count; i++) {
        Owner *owner = &owners->all.items[i];
        uint32_t number = numbering_add(&ids, owner->foreign.value, owner->foreign.is_text);
        bool is_first = number == names.count;
        if (!note_allocation(importer, number != NO_NUMBER && ARRAY_REACH(names, number)))
            break;
        TimelineLabel *first_name = &names.items[number];
        if (is_first)
            *first_name = owner->name;
        bool keeps = can_keep(owner->foreign) && *first_name == owner->name;
        owner->id = keeps ? (uint32_t)owner->foreign.value : ++greatest;
        owner->is_repeat = keeps && !is_first;
    }
    heap_free(ids.keys);
    heap_free(names.items);
}

static void fill_tables(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    TimelineTrace *trace = builder->trace;
    for (size_t i = 0; i < importer->processes.all.count; i++) {
        const Owner *process = &importer->processes.all.items[i];
        if (!note_allocation(importer, ARRAY_REACH(trace->isolates, i)))
            return;
        TimelineIsolateInfo *isolate = &trace->isolates.items[i];
        isolate->id = process->id;
        builder_copy_name(builder, isolate->name, sizeof isolate->name,
                          builder_text(builder, process->name));
    }
    for (size_t i = 0; i < importer->threads.all.count; i++) {
        Owner *owner = &importer->threads.all.items[i];
        TimelineText name = builder_text(builder, owner->name);
        owner->has_frames = is_our_own(importer) && text_starts_with(name, "Frames: ");
        if (owner->is_repeat || owner->has_frames)
            continue;
        ThreadName thread = {.id = owner->id, .os_id = owner->os_id};
        if (!is_our_own(importer) && !owner->foreign.is_text)
            thread.os_id = (uint32_t)owner->foreign.value;
        builder_copy_name(builder, thread.name, sizeof thread.name, name);
        PUSH(importer, trace->threads, thread);
    }
}

/* ---- Slots ---- */

static int compare_attachments(const void *left, const void *right) {
    const Attachment *a = left;
    const Attachment *b = right;
    return a->slot != b->slot ? COMPARE(a->slot, b->slot) : COMPARE(a->extra, b->extra);
}

/* Cells are moved in whole slots, which keeps text clear of the byte that marks a head. */
static void append_cells(Importer *importer, Slot *event, const Slot *extra) {
    size_t size = slot_size(event);
    size_t more = slot_size(extra) - 1;
    if (size - 1 + more > SLOT_MAX_EXTRA) {
        importer->builder.cut_events += !(slot_flags(event) & TIMELINE_RECORD_ARGS_CUT);
        event->head |= slot_make_flags(TIMELINE_RECORD_ARGS_CUT);
        return;
    }
    Word *cells = memcpy(event + size, extra + 1, more * sizeof(Slot));
    if (size > 1) /* the event has a timed cell already */
        cells_store_bits(cells, CELL_PADDING, 0, 0);
    event->head += slot_make_extra(more);
}

static void apply_attachments(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    qsort(importer->attachments.items, importer->attachments.count, sizeof(Attachment),
          compare_attachments);
    Pages joined = {0};
    size_t next = 0;
    for (size_t i = 0; builder_seek(builder, &i); i += slot_size(builder_slot(builder, i))) {
        const Slot *old = builder_slot(builder, i);
        Slot *event = pages_reserve(&joined, (1 + SLOT_MAX_EXTRA) * sizeof(Slot));
        if (!note_allocation(importer, event))
            break;
        memcpy(event, old, slot_size(old) * sizeof(Slot));
        for (; next < importer->attachments.count && importer->attachments.items[next].slot == i;
             next++)
            append_cells(importer, event,
                         pages_slot(&importer->extras, importer->attachments.items[next].extra));
        joined.used += slot_size(event) * sizeof(Slot);
    }
    pages_free(&builder->slots);
    builder->slots = joined;
}

static bool is_frame(const Importer *importer, const Slot *slot) {
    return importer->threads.all.items[slot_thread(slot)].has_frames &&
           slot_kind(slot) == TIMELINE_KIND_SPAN;
}

/* We write each frame mark as the start of a span. In a window, a lane's last span is finished, and
 * then its end is a mark too. */
static void add_closing_frame_marks(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    ARRAY_OF(Slot) latest = {0}; /* by thread */
    for (size_t i = 0; builder_seek(builder, &i); i += slot_size(builder_slot(builder, i))) {
        const Slot *slot = builder_slot(builder, i);
        if (!is_frame(importer, slot) ||
            !note_allocation(importer, ARRAY_REACH(latest, slot_thread(slot))))
            continue;
        Slot *frame = &latest.items[slot_thread(slot)];
        if (slot->start >= frame->start)
            *frame = *slot;
    }
    for (size_t i = 0; i < latest.count; i++) {
        const Slot *frame = &latest.items[i];
        if (slot_is_head(frame) && !(slot_flags(frame) & TIMELINE_RECORD_UNFINISHED))
            builder_add(builder, &(TimelineRecord){.kind = TIMELINE_KIND_SPAN,
                                                   .flags = TIMELINE_RECORD_TIMED,
                                                   .label = slot_label(frame),
                                                   .name = builder_text(builder, slot_label(frame)),
                                                   .stream_index = slot_stream(frame),
                                                   .isolate = slot_isolate(frame),
                                                   .thread = slot_thread(frame),
                                                   .start = frame->value,
                                                   .end = frame->value});
    }
    heap_free(latest.items);
}

static void settle_slots(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    bool counts_events = !is_our_own(importer);
    uint64_t zero = LESSER(importer->earliest, TIME_BIAS);
    for (size_t i = 0; builder_seek(builder, &i); i += slot_size(builder_slot(builder, i))) {
        Slot *slot = builder_slot(builder, i);
        const Owner *thread = &importer->threads.all.items[slot_thread(slot)];
        builder->trace->isolates.items[slot_isolate(slot)].kept += counts_events;
        if (is_frame(importer, slot)) {
            slot->head &= ~slot_make_flags(TIMELINE_RECORD_UNFINISHED);
            slot->head |= (uint64_t)TIMELINE_KIND_FRAME << SLOT_KIND_SHIFT;
            slot->value = 0;
        }
        slot->owner =
            slot_make_owner(importer->processes.all.items[slot_isolate(slot)].id, thread->id);
        slot->start -= zero;
        bool is_span = slot_kind(slot) == TIMELINE_KIND_SPAN;
        if (is_span)
            slot->value -= zero;
        if (slot_size(slot) > 1)
            ((Word *)(slot + 1))[1] = is_span ? slot->value : slot->start; /* its stamp */
    }
}

bool settle_trace(Importer *importer) {
    read_process_info(importer);
    read_isolates(importer);
    apply_sites(importer);
    settle_ids(importer, &importer->processes);
    settle_ids(importer, &importer->threads);
    fill_tables(importer);
    if (importer->builder.failed)
        return false;
    if (importer->attachments.count != 0)
        apply_attachments(importer);
    if (is_our_own(importer))
        add_closing_frame_marks(importer);
    settle_slots(importer);
    return importer->epoch_ns == 0 || ARRAY_PUSH(importer->builder.trace->origins,
                                                 (Origin){.wall_offset_ns = importer->epoch_ns});
}
