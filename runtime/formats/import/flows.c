/* Turns flow events into arrows between the spans and instants that they belong to. */
#include "runtime/formats/import/state.h"

typedef struct Weaver {
    Importer *importer;
    uint32_t arrows;
    ARRAY_OF(size_t) around;       /* slots that began earlier on the thread */
    ARRAY_OF(FlowPoint *) waiting; /* for the next span */
} Weaver;

/* An id must not meet one that the file states, nor one from another file in a merge. */
static void number_arrows(const Moment *moments, size_t count, void *context) {
    Weaver *weaver = context;
    FlowPoint *source = NULL;
    bool has_ended = false;
    for (size_t i = 0; i < count; i++) {
        FlowPoint *point = &weaver->importer->flow_points.items[moments[i].what];
        /* A step after the end of a flow starts another with the same id. */
        if (point->arrives && source && !(point->starts && has_ended)) {
            if (source->out == 0)
                source->out = hash_mix(hash_mix(0, source->time), ++weaver->arrows) | 1;
            point->in = source->out;
        }
        if (point->starts)
            source = point;
        has_ended = !point->starts;
    }
}

static bool has_ended_before(const Slot *slot, uint64_t time) {
    if (slot_kind(slot) != TIMELINE_KIND_SPAN)
        return slot->start < time;
    return !(slot_flags(slot) & TIMELINE_RECORD_UNFINISHED) && slot->value < time;
}

/* A moment is a slot's index times two, or a flow point's plus one. */
static void bind_on_thread(const Moment *moments, size_t count, void *context) {
    Weaver *weaver = context;
    Importer *importer = weaver->importer;
    weaver->around.count = weaver->waiting.count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t index = (size_t)(moments[i].what / 2);
        while (weaver->around.count != 0 &&
               has_ended_before(
                   builder_slot(&importer->builder, weaver->around.items[weaver->around.count - 1]),
                   moments[i].time))
            weaver->around.count--;
        if (moments[i].what % 2 == 0) {
            PUSH(importer, weaver->around, index);
            while (weaver->waiting.count != 0)
                weaver->waiting.items[--weaver->waiting.count]->slot = index;
        } else if (importer->flow_points.items[index].binds_to_next) {
            PUSH(importer, weaver->waiting, &importer->flow_points.items[index]);
        } else if (weaver->around.count != 0) {
            importer->flow_points.items[index].slot =
                weaver->around.items[weaver->around.count - 1];
        }
    }
}

static void add_unbound_points(Importer *importer, Series *threads, bool binding_to_next) {
    for (size_t i = 0; i < importer->flow_points.count; i++) {
        const FlowPoint *point = &importer->flow_points.items[i];
        if (point->slot == NO_SLOT && point->binds_to_next == binding_to_next)
            note_allocation(importer, series_add(threads, 0, point->owner, point->time, i * 2 + 1));
    }
}

static bool bind_points(Weaver *weaver) {
    const TraceBuilder *builder = &weaver->importer->builder;
    Series threads = {0};
    /* Ties go in this order, so a span that starts at a point's time counts for both kinds. */
    add_unbound_points(weaver->importer, &threads, true);
    for (size_t i = 0; builder_seek(builder, &i); i += slot_size(builder_slot(builder, i))) {
        const Slot *slot = builder_slot(builder, i);
        if (slot_kind(slot) <= TIMELINE_KIND_INSTANT)
            note_allocation(weaver->importer,
                            series_add(&threads, 0, slot->owner, slot->start, i * 2));
    }
    add_unbound_points(weaver->importer, &threads, false);
    return series_consume(&threads, bind_on_thread, weaver);
}

/* A point with nothing to belong to becomes an instant. */
static void attach_point(Importer *importer, const FlowPoint *point) {
    TraceBuilder *builder = &importer->builder;
    if (point->in == 0 && point->out == 0) {
        importer_omit(importer, OMITTED_ARROW, builder_text(builder, point->name));
        return;
    }
    TimelineText key = text_of("flow");
    TimelineLabel label = builder_label(builder, key, NULL);
    const TimelineField ends[] = {{key, label, timeline_flow_in(point->in)},
                                  {key, label, timeline_flow_out(point->out)}};
    TimelineRecord record = {.kind = TIMELINE_KIND_INSTANT,
                             .flags = TIMELINE_RECORD_TIMED,
                             .isolate = (uint32_t)point->owner,
                             .thread = (uint32_t)(point->owner >> 32),
                             .stream_index = point->stream,
                             .label = point->name,
                             .name = key,
                             .start = point->time,
                             .end = point->time,
                             .args = &ends[point->in == 0],
                             .arg_count = point->in != 0 && point->out != 0 ? 2 : 1};
    if (point->slot == NO_SLOT)
        builder_add(builder, &record);
    else
        PUSH(importer, importer->attachments,
             (Attachment){point->slot, builder_add_to(builder, &importer->extras, &record)});
}

/* We draw the instant "flow in" for an arrow into a span that began before its source. Without the
 * instant, the arrow belongs to that span again. */
static void remove_landings(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    for (size_t i = 0; builder_seek(builder, &i); i += slot_size(builder_slot(builder, i))) {
        const Slot *slot = builder_slot(builder, i);
        if (slot_kind(slot) == TIMELINE_KIND_INSTANT && slot_size(slot) == 1 &&
            text_is(builder_text(builder, slot_label(slot)), "flow in"))
            builder_remove(builder, i);
    }
    for (size_t i = 0; i < importer->flow_points.count; i++) {
        FlowPoint *point = &importer->flow_points.items[i];
        if (point->slot != NO_SLOT && !slot_is_head(builder_slot(builder, point->slot)))
            point->slot = NO_SLOT;
    }
}

bool tie_flows(Importer *importer) {
    if (importer->is_ours)
        remove_landings(importer);
    Weaver weaver = {.importer = importer};
    bool ok = series_consume(&importer->flows, number_arrows, &weaver) &&
              (weaver.arrows == 0 || bind_points(&weaver));
    for (size_t i = 0; ok && i < importer->flow_points.count; i++)
        attach_point(importer, &importer->flow_points.items[i]);
    heap_free(weaver.around.items);
    heap_free(weaver.waiting.items);
    return ok && !importer->builder.failed;
}
