/* Settles what only the whole file can tell: its facts, its ids and the start of time. */
#include "runtime/formats/facts_reader.h"
#include "runtime/formats/import/state.h"
#include "runtime/trace/merge/unite.h"

/* Greater pids and tids are renumbered: viewers cannot hold them. */
enum {
    MAX_KEPT_ID = 1 << 29
};

/* ---- Facts ---- */

static void read_sites(Importer *importer, const json_t *facts) {
    const json_t *listed = json_object_get(facts, "sites");
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *site = json_array_get(listed, i);
        uint32_t number =
            numbering_add(&importer->site_ids, (uint64_t)facts_integer(site, "id"), 0);
        if (note_allocation(importer, number != NO_NUMBER && ARRAY_REACH(importer->sites, number)))
            importer->sites.items[number] =
                (TimelineSource){.file = facts_string(site, "file"),
                                 .function = facts_string(site, "function"),
                                 .line = (uint32_t)facts_integer(site, "line")};
    }
}

/* Puts each listed isolate at the index of its process. The last of one id holds. */
static void index_isolates(Importer *importer) {
    TimelineTrace *trace = importer->builder.trace;
    __typeof__(trace->isolates) listed = trace->isolates;
    memset(&trace->isolates, 0, sizeof listed);
    for (size_t i = 0; i < listed.count; i++) {
        ForeignId pid = {listed.items[i].id, false};
        uint32_t index = importer_process(importer, pid);
        if (importer_name_process(importer, pid, text_of(listed.items[i].name)) &&
            note_allocation(importer, ARRAY_REACH(trace->isolates, index)))
            trace->isolates.items[index] = listed.items[i];
    }
    heap_free(listed.items);
}

bool read_facts(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    for (size_t i = 0; i < importer->facts.count; i++) {
        facts_read(builder, importer->facts.items[i], importer->facts.count > 1);
        read_sites(importer, importer->facts.items[i]);
    }
    index_isolates(importer);
    return !builder->failed && (importer->facts.count < 2 || periods_unite(builder->trace, 0));
}

/* ---- Ids ---- */

static bool can_keep(ForeignId id) {
    return !id.is_text && id.value != 0 && id.value <= MAX_KEPT_ID;
}

/* Each keeps its id, unless another with a different name has it: a trace's threads, unlike the
 * file's, are not numbered within their process. */
static void choose_ids(Importer *importer, Owners *owners) {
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
        if (owner->role != OWNER_THREAD)
            owner->id = owner->role == OWNER_FURTHER_ROW
                            ? importer->threads.all.items[owner->first_row].id
                            : 0;
        if (owner->is_repeat || owner->role != OWNER_THREAD)
            continue;
        ThreadName thread = {.id = owner->id, .os_id = owner->os_id};
        if (!importer->is_ours && !owner->foreign.is_text)
            thread.os_id = (uint32_t)owner->foreign.value;
        builder_copy_name(builder, thread.name, sizeof thread.name,
                          builder_text(builder, owner->name));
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
    SORT_INLINE(importer->attachments, compare_attachments);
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

bool complete_events(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    if (importer->attachments.count != 0)
        apply_attachments(importer);
    uint64_t zero = LESSER(importer->earliest, TIME_BIAS);
    for (size_t i = 0; builder_seek(builder, &i); i += slot_size(builder_slot(builder, i))) {
        Slot *slot = builder_slot(builder, i);
        slot->start -= zero;
        slot->value -= slot_kind(slot) == TIMELINE_KIND_SPAN ? zero : 0;
    }
    importer->epoch_ns -= importer->epoch_ns != 0 ? (int64_t)(TIME_BIAS - zero) : 0;
    return !builder->failed;
}

/* The first cell of an imported event is its timed one. */
static void settle_stamp(Slot *slot) {
    Word *cell = (Word *)(slot + 1);
    if (slot_flags(slot) & TIMELINE_RECORD_TIMED)
        cell[1] = slot_kind(slot) == TIMELINE_KIND_SPAN ? slot->value : slot->start;
    else
        cells_store_bits(cell, CELL_PADDING, 0, 0);
}

bool settle_ids(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    TimelineTrace *trace = builder->trace;
    choose_ids(importer, &importer->processes);
    choose_ids(importer, &importer->threads);
    fill_tables(importer);
    for (size_t i = 0; !builder->failed && builder_seek(builder, &i);
         i += slot_size(builder_slot(builder, i))) {
        Slot *slot = builder_slot(builder, i);
        TimelineIsolateInfo *isolate = &trace->isolates.items[slot_isolate(slot)];
        isolate->kept += importer->facts.count == 0;
        slot->owner =
            slot_make_owner(isolate->id, importer->threads.all.items[slot_thread(slot)].id);
        if (slot_size(slot) > 1)
            settle_stamp(slot);
    }
    return importer->epoch_ns == 0 ||
           ARRAY_PUSH(trace->origins,
                      (Origin){.wall_offset_ns = importer->epoch_ns, .last_isolate = UINT32_MAX});
}
