#include "tools/timeline/files/merge.h"

#include "runtime/query/print.h"
#include "runtime/trace/decode.h"
#include "tools/timeline/files/builder.h"
#include "tools/timeline/files/window.h"
#include "tools/timeline/tool.h"

/* Keys are an input's index and what it calls the thing. */
typedef struct Merge {
    TraceBuilder builder;
    Numbering isolates, taken_isolate_ids, threads, flows;
    TextNumbering isolate_names;
    ARRAY_OF(uint32_t) name_owners; /* for each name, the first input that has it */
    uint32_t next_isolate_id;
    uint64_t first, last; /* the times that the inputs so far cover */
    DecodedEvent event;

    const Input *input;
    uint32_t index;
    uint64_t shift;
    ARRAY_OF(TimelineLabel) labels;
    ARRAY_OF(uint32_t) streams; /* each plus one */
} Merge;

static TimelineLabel merge_label(Merge *merge, TimelineLabel label, TimelineText name) {
    if (!trace_find_label(merge->input->trace, label))
        return 0;
    TimelineLabel *merged = ITEM_AT(merge->labels, label);
    if (*merged == 0) {
        TimelineSource place = timeline_trace_source(merge->input->trace, label);
        *merged = builder_label(&merge->builder, name, &place);
    }
    return *merged;
}

static uint32_t take_isolate_id(Merge *merge, uint32_t wanted) {
    for (uint32_t id = wanted;; id = ++merge->next_isolate_id) {
        uint32_t taken = merge->taken_isolate_ids.count;
        if (id != 0 && need_number(numbering_add(&merge->taken_isolate_ids, id, 0)) == taken)
            return id;
    }
}

/* A name that an earlier input has too, as "main" often is, gains the name of its file. */
static void distinguish_name(Merge *merge, TimelineIsolateInfo *isolate) {
    uint32_t name = need_number(
        text_numbering_add(&merge->isolate_names, isolate->name, strlen(isolate->name)));
    if (name == merge->name_owners.count)
        PUSH(merge->name_owners, merge->index);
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
    uint32_t number = need_number(numbering_add(&merge->isolates, id, merge->index));
    if (number == merged->isolates.count) {
        const TimelineIsolateInfo *known = trace_find_isolate(merge->input->trace, id);
        TimelineIsolateInfo isolate = known ? *known : (TimelineIsolateInfo){0};
        isolate.id = take_isolate_id(merge, id);
        distinguish_name(merge, &isolate);
        PUSH(merged->isolates, isolate);
    }
    return merged->isolates.items[number].id;
}

static uint32_t merge_thread(Merge *merge, uint32_t id) {
    TimelineTrace *merged = merge->builder.trace;
    uint32_t number = need_number(numbering_add(&merge->threads, id, merge->index));
    if (number == merged->threads.count) {
        const ThreadName *known = trace_find_thread(merge->input->trace, id);
        ThreadName thread = known ? *known : (ThreadName){0};
        thread.id = number + 1;
        PUSH(merged->threads, thread);
    }
    return number + 1;
}

static void merge_field(Merge *merge, TimelineField *field) {
    field->label = merge_label(merge, field->label, field->key);
    TimelineValue *value = &field->value;
    bool is_flow = value->type == TIMELINE_TYPE_FLOW_OUT || value->type == TIMELINE_TYPE_FLOW_IN;
    if (is_flow && value->as.bits != 0)
        value->as.bits =
            need_number(numbering_add(&merge->flows, value->as.bits, merge->index)) + 1;
}

static bool merge_event(Merge *merge) {
    TimelineRecord *record = &merge->event.record;
    uint32_t *stream = ITEM_AT(merge->streams, record->stream_index);
    if (*stream == 0)
        *stream = builder_stream(&merge->builder, record->stream) + 1;
    if (*stream == 0)
        return false;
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
    return true;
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
        note("%s is %s away from the traces before it; it may be on another clock",
             merge->input->name, duration_text(later_start - earlier_end).text);
    merge->first = LESSER(first, merge->first);
    merge->last = GREATER(last, merge->last);
}

static bool merge_trace(Merge *merge) {
    const TimelineTrace *trace = merge->input->trace;
    merge->labels.count = merge->streams.count = 0;
    merge->builder.cut_texts = merge->builder.cut_events = 0;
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
    builder_print_cuts(merge->builder.cut_texts, merge->builder.cut_events, merge->input->name);
    return true;
}

TimelineTrace *merge_inputs(Input *inputs, size_t count) {
    Merge *merge = heap_allocate_zeroed(1, sizeof *merge);
    need(merge);
    builder_start(&merge->builder);
    merge->builder.trace->process = inputs[0].trace->process;
    merge->first = UINT64_MAX;
    uint64_t epoch = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        epoch = LESSER(epoch, inputs[i].epoch_ns);
    bool ok = true;
    for (; merge->index < count; merge->index++) {
        merge->input = &inputs[merge->index];
        merge->shift = epoch != 0 ? merge->input->epoch_ns - epoch : 0;
        apply_window(inputs[merge->index].trace);
        ok = ok && merge_trace(merge);
        timeline_trace_free(inputs[merge->index].trace);
        inputs[merge->index].trace = NULL;
    }
    TimelineTrace *merged = builder_finish(&merge->builder);
    text_numbering_free(&merge->isolate_names);
    void *const memory[] = {merge->isolates.keys, merge->taken_isolate_ids.keys,
                            merge->threads.keys,  merge->flows.keys,
                            merge->labels.items,  merge->name_owners.items,
                            merge->streams.items, merge};
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        heap_free(memory[i]);
    if (ok)
        return merged;
    fail_with_last_error();
    timeline_trace_free(merged);
    return NULL;
}
