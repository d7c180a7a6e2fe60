#include "runtime/trace/merge.h"

#include "runtime/base/text.h"
#include "runtime/trace/builder.h"
#include "runtime/trace/decode.h"

#include <stdio.h>

/* Keys are an input's index and what it calls the thing. */
typedef struct Merge {
    TraceBuilder builder;
    Numbering isolates, taken_isolate_ids, threads, flows;
    TextNumbering isolate_names;
    ARRAY_OF(uint32_t) name_owners; /* for each name, the first input that has it */
    uint32_t next_isolate_id;
    uint64_t first, last; /* the times that the inputs so far cover */
    DecodedEvent event;

    Warnings *warnings;
    const MergeInput *input;
    uint32_t index;
    uint64_t shift;
    ARRAY_OF(TimelineLabel) labels;
    ARRAY_OF(uint32_t) streams; /* each plus one */
} Merge;

static bool got(Merge *merge, bool allocated) {
    merge->builder.failed |= !allocated;
    return allocated;
}

static uint32_t number_of(Merge *merge, Numbering *numbering, uint64_t key, uint32_t index) {
    uint32_t number = numbering_add(numbering, key, index);
    got(merge, number != NO_NUMBER);
    return number;
}

static TimelineLabel merge_label(Merge *merge, TimelineLabel label, TimelineText name) {
    if (!trace_find_label(merge->input->trace, label) ||
        !got(merge, ARRAY_REACH(merge->labels, label)))
        return 0;
    TimelineLabel *merged = &merge->labels.items[label];
    if (*merged == 0) {
        TimelineSource place = timeline_trace_source(merge->input->trace, label);
        *merged = builder_label(&merge->builder, name, &place);
    }
    return *merged;
}

static uint32_t take_isolate_id(Merge *merge, uint32_t wanted) {
    for (uint32_t id = wanted;; id = ++merge->next_isolate_id) {
        uint32_t taken = merge->taken_isolate_ids.count;
        if (id != 0 && number_of(merge, &merge->taken_isolate_ids, id, 0) >= taken)
            return id;
    }
}

/* A name that an earlier input has too, as "main" often is, gains the name of its file. */
static void distinguish_name(Merge *merge, TimelineIsolateInfo *isolate) {
    uint32_t name = text_numbering_add(&merge->isolate_names, isolate->name, strlen(isolate->name));
    if (name >= merge->name_owners.count &&
        !got(merge, name != NO_NUMBER && ARRAY_PUSH(merge->name_owners, merge->index)))
        return;
    if (merge->name_owners.items[name] == merge->index && *isolate->name)
        return;
    const char *slash = strrchr(merge->input->name, '/');
    char longer[2 * sizeof isolate->name];
    (void)snprintf(longer, sizeof longer, *isolate->name ? "%s (%s)" : "%s%s", isolate->name,
                   slash ? slash + 1 : merge->input->name);
    builder_copy_name(&merge->builder, isolate->name, sizeof isolate->name, text_of(longer));
}

static uint32_t merge_isolate(Merge *merge, uint32_t id) {
    TimelineTrace *merged = merge->builder.trace;
    uint32_t number = number_of(merge, &merge->isolates, id, merge->index);
    if (number == merged->isolates.count) {
        const TimelineIsolateInfo *known = trace_find_isolate(merge->input->trace, id);
        TimelineIsolateInfo isolate = known ? *known : (TimelineIsolateInfo){0};
        isolate.id = take_isolate_id(merge, id);
        distinguish_name(merge, &isolate);
        got(merge, ARRAY_PUSH(merged->isolates, isolate));
    }
    return merge->builder.failed ? 0 : merged->isolates.items[number].id;
}

static uint32_t merge_thread(Merge *merge, uint32_t id) {
    TimelineTrace *merged = merge->builder.trace;
    uint32_t number = number_of(merge, &merge->threads, id, merge->index);
    if (number == merged->threads.count) {
        const ThreadName *known = trace_find_thread(merge->input->trace, id);
        ThreadName thread = known ? *known : (ThreadName){0};
        thread.id = number + 1;
        got(merge, ARRAY_PUSH(merged->threads, thread));
    }
    return number + 1;
}

static void merge_field(Merge *merge, TimelineField *field) {
    field->label = merge_label(merge, field->label, field->key);
    TimelineValue *value = &field->value;
    bool is_flow = value->type == TIMELINE_TYPE_FLOW_OUT || value->type == TIMELINE_TYPE_FLOW_IN;
    if (is_flow && value->as.bits != 0)
        value->as.bits = number_of(merge, &merge->flows, value->as.bits, merge->index) + 1;
}

static bool merge_event(Merge *merge) {
    TimelineRecord *record = &merge->event.record;
    if (!ARRAY_REACH(merge->streams, record->stream_index))
        return false;
    uint32_t *stream = &merge->streams.items[record->stream_index];
    if (*stream == 0)
        *stream = builder_stream(&merge->builder, record->stream) + 1;
    record->stream_index = *stream - 1;
    record->label = merge_label(merge, record->label, record->name);
    record->lane_label = merge_label(merge, record->lane_label, record->lane);
    record->isolate = merge_isolate(merge, record->isolate);
    record->thread = merge_thread(merge, record->thread);
    record->start += merge->shift;
    record->end += merge->shift;
    record->recorded += merge->shift;
    for (size_t i = 0; i < record->arg_count; i++)
        merge_field(merge, &merge->event.args[i]);
    builder_add(&merge->builder, record);
    return !merge->builder.failed;
}

/* Traces of one run overlap. Ones that are far apart were probably timed by different clocks. */
static void note_distance(Merge *merge, uint64_t first, uint64_t last) {
    static const uint64_t suspicious_ns = UINT64_C(3600) * 1000000000;
    if (first > last)
        return;
    uint64_t later_start = GREATER(first, merge->first);
    uint64_t earlier_end = LESSER(last, merge->last);
    if (merge->first <= merge->last && later_start > earlier_end &&
        later_start - earlier_end > suspicious_ns)
        got(merge,
            warnings_add(merge->warnings,
                         "%s is %.0f s away from the traces before it; it may be on another clock",
                         merge->input->name, (double)(later_start - earlier_end) / 1e9));
    merge->first = LESSER(first, merge->first);
    merge->last = GREATER(last, merge->last);
}

static bool merge_trace(Merge *merge) {
    const TimelineTrace *trace = merge->input->trace;
    merge->labels.count = merge->streams.count = 0;
    merge->builder.cut_texts = merge->builder.cut_events = 0;
    merge->builder.trace->losses.unreadable_events += trace->losses.unreadable_events;
    merge->builder.trace->was_cut |= trace->was_cut;
    for (size_t i = 0; i < trace->isolates.count; i++)
        merge_isolate(merge, trace->isolates.items[i].id);
    for (size_t i = 0; i < trace->threads.count; i++)
        merge_thread(merge, trace->threads.items[i].id);
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
    SlotCursor cursor = {.trace = trace};
    for (const Slot *slot; (slot = slot_cursor_next(&cursor));) {
        if (!decode_event(trace, slot, &merge->event))
            continue;
        if (!merge_event(merge))
            return false;
        first = LESSER(first, merge->event.record.start);
        last = GREATER(last, merge->event.record.end);
    }
    note_distance(merge, first, last);
    return builder_warn_of_cuts(&merge->builder, merge->input->name, merge->warnings);
}

static uint64_t epoch_of(const TimelineTrace *trace) {
    bool is_imported = trace->origins.count == 1 && trace->origins.items[0].recorder == 0;
    return is_imported ? (uint64_t)trace->origins.items[0].wall_offset_ns : 0;
}

TimelineTrace *traces_merge(const MergeInput *inputs, size_t count, Warnings *warnings) {
    Merge *merge = heap_allocate_zeroed(1, sizeof *merge);
    if (!merge || !builder_start(&merge->builder)) {
        heap_free(merge);
        return NULL;
    }
    merge->warnings = warnings;
    merge->builder.trace->process = inputs[0].trace->process;
    merge->first = UINT64_MAX;
    uint64_t epoch = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        epoch = LESSER(epoch, epoch_of(inputs[i].trace));
    for (; merge->index < count && !merge->builder.failed; merge->index++) {
        merge->input = &inputs[merge->index];
        merge->shift = epoch != 0 ? epoch_of(merge->input->trace) - epoch : 0;
        got(merge, merge_trace(merge));
    }
    TimelineTrace *merged = builder_finish(&merge->builder);
    text_numbering_free(&merge->isolate_names);
    void *const memory[] = {merge->isolates.keys, merge->taken_isolate_ids.keys,
                            merge->threads.keys,  merge->flows.keys,
                            merge->labels.items,  merge->name_owners.items,
                            merge->streams.items, merge};
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        heap_free(memory[i]);
    return merged;
}
