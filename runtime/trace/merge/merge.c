/* Copies the events of each input with the merged trace's ids and times, and packs them again. */
#include "runtime/base/text.h"
#include "runtime/trace/merge/overlap.h"

/* The copying of one part. */
typedef struct Copying {
    Process *process;
    Part *part;
    ARRAY_OF(TimelineLabel)
    labels;                     /* the merged trace's for each of the part's; 0 until it is met */
    ARRAY_OF(uint32_t) streams; /* likewise, plus one */
    uint64_t own_owner, owner;  /* of the latest event, before and after */
    JoinedIsolate *isolate;     /* of that event */
} Copying;

static NEVER_INLINE TimelineLabel add_label(Copying *copying, TimelineLabel own) {
    Merge *merge = copying->process->merge;
    const Label *label = trace_find_label(copying->part->input->trace, own);
    if (!label || !merge_note(merge, ARRAY_REACH(copying->labels, own)))
        return 0;
    TimelineSource place = label_source(label);
    return copying->labels.items[own] = builder_label(
               &merge->builder, (TimelineText){label->text, label->name_length, false}, &place);
}

static inline TimelineLabel merged_label(Copying *copying, TimelineLabel own) {
    if (own < copying->labels.count && copying->labels.items[own] != 0)
        return copying->labels.items[own];
    return own != 0 ? add_label(copying, own) : 0;
}

static inline uint32_t merged_stream(Copying *copying, uint32_t own) {
    Merge *merge = copying->process->merge;
    if (!merge_note(merge, ARRAY_REACH(copying->streams, own)))
        return 0;
    if (copying->streams.items[own] == 0)
        copying->streams.items[own] = merge_stream(merge, copying->part->input->trace, own) + 1;
    return copying->streams.items[own] - 1;
}

static void translate_cells(Copying *copying, Slot *event) {
    const Part *part = copying->part;
    Word *cells = (Word *)(event + 1);
    size_t words = (size_t)(slot_size(event) - 1) * SLOT_WORDS;
    for (size_t at = 0; at < words; at += cell_size(cells[at])) {
        Word *cell = cells + at;
        uint32_t type = cell_type(*cell);
        *cell = (uint32_t)*cell | (uint64_t)merged_label(copying, cell_key(*cell)) << 32;
        bool is_flow = type == cell_type_of(TIMELINE_TYPE_FLOW_OUT) ||
                       type == cell_type_of(TIMELINE_TYPE_FLOW_IN);
        if (type == CELL_TIMED || type == CELL_FIRST_START)
            cell[1] += part->shift;
        else if (is_flow && cell[1] != 0 && part->process != 0)
            cell[1] ^= hash_mix(0, part->process) & ~(uint64_t)UINT32_MAX;
    }
}

static bool translate_event(Copying *copying, Slot *event) {
    Process *process = copying->process;
    if (!copying->isolate || event->owner != copying->own_owner) {
        copying->isolate = process_isolate(process, slot_isolate(event));
        if (!copying->isolate)
            return false;
        copying->own_owner = event->owner;
        copying->owner = slot_make_owner(merged_isolate(process, copying->isolate)->id,
                                         process_thread_id(process, slot_thread(event)));
    }
    event->head = (event->head & ((1 << SLOT_STREAM_SHIFT) - 1)) |
                  slot_make_head(0, merged_stream(copying, slot_stream(event)),
                                 merged_label(copying, slot_label(event)));
    event->owner = copying->owner;
    event->start += copying->part->shift;
    event->value += slot_kind(event) == TIMELINE_KIND_SPAN ? copying->part->shift : 0;
    translate_cells(copying, event);
    return true;
}

/* `overlap` is NULL if the event needs no check. */
static inline bool copy_event(Copying *copying, const Slot *event, Overlap *overlap, bool is_real) {
    Repacker *repacker = &copying->process->merge->repacker;
    Slot *copy = repacker_copy(repacker, event);
    if (!copy)
        return false;
    if (overlap && !overlap_keeps(overlap, copying->part, copy))
        return true;
    if (!translate_event(copying, copy))
        return false;
    repacker->waiting_count += slot_size(event);
    copying->isolate->kept += is_real && !event_is_open(event);
    copying->part->adds_events = true;
    return true;
}

static bool copy_part(Copying *copying, Overlap *overlap) {
    Part *part = copying->part;
    const TraceBuilder *builder = &copying->process->merge->builder;
    SlotCursor cursor = {.trace = part->input->trace};
    bool ok = true;
    part->first_run = builder->trace->runs.count;
    for (const Slot *event; ok && (event = part_next_event(part, &cursor));) {
        uint64_t time = last_time_of(event);
        if (!event_is_open(event))
            part->time = (Interval){LESSER(part->time.from, time), GREATER(part->time.to, time)};
        ok = copy_event(copying, event, overlap, true) && !builder->failed;
    }
    for (Slot end; ok && overlap && overlap_next_lost_end(overlap, part, &end);)
        ok = copy_event(copying, &end, NULL, false);
    ok = ok && repacker_end_run(&copying->process->merge->repacker);
    part->end_run = builder->trace->runs.count;
    return ok;
}

/* The latest part goes first, since it knows the most about what was open. */
static bool copy_process(Process *process) {
    bool is_joined = process->end - process->parts > 1;
    Overlap *overlap = is_joined ? overlap_open(process) : NULL;
    Copying copying = {.process = process};
    bool ok = overlap || !is_joined;
    for (Part *part = process->end; ok && part-- != process->parts;) {
        copying.part = part;
        copying.labels.count = copying.streams.count = 0;
        ok = copy_part(&copying, overlap) && (!overlap || overlap_leave_part(overlap, part));
    }
    heap_free(copying.labels.items);
    heap_free(copying.streams.items);
    overlap_close(overlap);
    return ok;
}

/* Traces of one run overlap. One that is far off, with no date, is probably on another clock. */
static bool warn_of_distance(const Process *process, Interval *so_far, bool *all_are_dated) {
    static const uint64_t hour_ns = UINT64_C(3600) * 1000000000;
    const Part *first = process->parts;
    const TimelineTrace *trace = first->input->trace;
    *all_are_dated &= trace->origins.count != 0 && trace->origins.items[0].wall_offset_ns != 0;
    if (first->time.from > first->time.to)
        return true;
    Interval own = {first->time.from + first->shift, process->end[-1].moment + first->shift};
    uint64_t later_start = GREATER(own.from, so_far->from),
             earlier_end = LESSER(own.to, so_far->to);
    bool is_far = so_far->from <= so_far->to && later_start > earlier_end &&
                  later_start - earlier_end > hour_ns;
    *so_far = (Interval){LESSER(own.from, so_far->from), GREATER(own.to, so_far->to)};
    return !is_far || *all_are_dated ||
           warnings_add(
               process->merge->warnings,
               "%s is %.1f hours away from the traces before it; it may be on another clock",
               first->input->name, (double)(later_start - earlier_end) / (double)hour_ns);
}

static bool merge_processes(Merge *merge, MakePeriodsPlainFn make_periods_plain) {
    Part *end = merge->parts.items + merge->parts.count;
    Interval so_far = {UINT64_MAX, 0};
    bool ok = true, all_are_dated = true;
    for (Part *part = merge->parts.items; ok && part != end;) {
        Process process = {.merge = merge, .parts = part, .end = part};
        while (process.end != end && process.end->process == part->process)
            process.end++;
        ok = process_start_tables(&process, make_periods_plain) && copy_process(&process) &&
             process_finish_tables(&process) && warn_of_distance(&process, &so_far, &all_are_dated);
        for (; part != process.end; part++) {
            timeline_trace_free(part->input->trace);
            part->input->trace = NULL;
        }
        heap_free(process.isolate_numbers.keys);
        heap_free(process.thread_numbers.keys);
        heap_free(process.isolates.items);
    }
    return ok;
}

/* The model streams the spans of a thread only if they come in order of time. */
static bool put_runs_in_order(const Merge *merge) {
    TimelineTrace *merged = merge->builder.trace;
    SlotRun *runs = heap_allocate(merged->runs.count * sizeof *runs), *next = runs;
    if (!runs)
        return false;
    for (const Part *part = merge->parts.items; part != merge->parts.items + merge->parts.count;
         part++) {
        for (size_t i = part->first_run; i != part->end_run; i++)
            *next++ = merged->runs.items[i];
    }
    heap_free(merged->runs.items);
    merged->runs.items = runs;
    merged->runs.room = merged->runs.count;
    return true;
}

TimelineTrace *traces_merge(MergeInput *inputs, size_t count, MakePeriodsPlainFn make_periods_plain,
                            Warnings *warnings) {
    Merge merge = {.warnings = warnings};
    if (!builder_start(&merge.builder))
        return NULL;
    TimelineTrace *merged = merge.repacker.trace = merge.builder.trace;
    merged->process = inputs[0].trace->process;
    bool has_origin = false;
    for (size_t i = 0; i < count; i++)
        has_origin |= inputs[i].trace->origins.count != 0;
    bool ok =
        merge_find_processes(&merge, inputs, count) && merge_processes(&merge, make_periods_plain);
    merge_note(&merge, repacker_finish(&merge.repacker) && ok && put_runs_in_order(&merge));
    /* Where files were joined, an origin with no recorder says that the periods were inferred. */
    if (!has_origin && merged->origins.count == count)
        merged->origins.count = 0;
    text_numbering_free(&merge.isolate_names);
    heap_free(merge.name_owners.items);
    heap_free(merge.isolate_ranges.items);
    heap_free(merge.parts.items);
    return builder_finish(&merge.builder);
}
