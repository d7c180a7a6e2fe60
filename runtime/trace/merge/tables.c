/* Merges all of a process but its events: its isolates and their counts, its threads and objects,
 * and its facts. */
#include "runtime/base/sort.h"
#include "runtime/base/text.h"
#include "runtime/trace/intervals.h"
#include "runtime/trace/merge/state.h"
#include "runtime/trace/merge/unite.h"

#include <stdio.h>

typedef ARRAY_OF(uint32_t) Ids;

uint32_t merge_stream(Merge *merge, const TimelineTrace *from, uint32_t stream) {
    if (stream == EVERY_STREAM)
        return stream;
    return builder_stream(&merge->builder,
                          text_of(label_source(trace_find_stream(from, stream)).name));
}

/* ---- Isolates and threads ---- */

/* With an `id` of 0, a new isolate gets the next one. */
static JoinedIsolate *add_isolate(Process *process, uint32_t own_id, uint32_t id) {
    Merge *merge = process->merge;
    uint32_t number = numbering_add(&process->isolate_numbers, own_id, 0);
    if (number >= process->isolates.count) {
        id = id != 0 ? id : merge->highest_isolate + 1;
        merge->highest_isolate = GREATER(merge->highest_isolate, id);
        if (!merge_note(
                merge,
                number != NO_NUMBER && !merge->builder.failed &&
                    ARRAY_PUSH(merge->builder.trace->isolates, (TimelineIsolateInfo){.id = id}) &&
                    ARRAY_PUSH(process->isolates, (JoinedIsolate){.own_id = own_id})))
            return NULL;
    }
    return &process->isolates.items[number];
}

JoinedIsolate *process_isolate(Process *process, uint32_t own_id) {
    return add_isolate(process, own_id, 0);
}

static uint32_t isolate_id(Process *process, uint32_t own_id) {
    const JoinedIsolate *isolate = process_isolate(process, own_id);
    return isolate ? merged_isolate(process, isolate)->id : 0;
}

static int compare_ids(const void *left, const void *right) {
    ORDER_BY(*(const uint32_t *)left, *(const uint32_t *)right);
    return 0;
}

/* An origin has a range of ids. So the isolates keep theirs only if no earlier process is in that
 * range, and otherwise they keep their order. Viewers take no id from 2^31 on. */
static bool number_isolates(Process *process) {
    Merge *merge = process->merge;
    Ids ids = {0};
    for (const Part *part = process->parts; part != process->end; part++) {
        const TimelineTrace *trace = part->input->trace;
        for (size_t i = 0; i < trace->isolates.count; i++)
            merge_note(merge, ARRAY_PUSH(ids, trace->isolates.items[i].id));
    }
    sort_items(ids.items, ids.count, sizeof(uint32_t), compare_ids);
    Interval own = ids.count != 0 ? (Interval){ids.items[0], ids.items[ids.count - 1] + UINT64_C(1)}
                                  : (Interval){0};
    bool keeps_ids = own.from != 0 && own.to <= INT32_MAX / 2;
    for (size_t i = 0;
         keeps_ids && own.from <= merge->highest_isolate && i < merge->isolate_ranges.count; i++)
        keeps_ids = interval_length(interval_within(own, merge->isolate_ranges.items[i])) == 0;
    for (size_t i = 0; i < ids.count; i++)
        add_isolate(process, ids.items[i], keeps_ids ? ids.items[i] : 0);
    heap_free(ids.items);
    return !keeps_ids || ARRAY_PUSH(merge->isolate_ranges, own);
}

/* The first process keeps its threads' ids. */
static ThreadName *add_thread(Process *process, uint32_t own_id) {
    Merge *merge = process->merge;
    TimelineTrace *merged = merge->builder.trace;
    uint32_t number = numbering_add(&process->thread_numbers, own_id, 0);
    if (number >= merged->threads.count - process->first_thread) {
        bool keeps_id = process->parts == merge->parts.items && own_id <= INT32_MAX / 2;
        uint32_t id = keeps_id ? own_id : merge->highest_thread + 1;
        merge->highest_thread = GREATER(merge->highest_thread, id);
        if (!merge_note(merge, number != NO_NUMBER && !merge->builder.failed &&
                                   ARRAY_PUSH(merged->threads, (ThreadName){.id = id})))
            return NULL;
    }
    return &merged->threads.items[process->first_thread + number];
}

uint32_t process_thread_id(Process *process, uint32_t own_id) {
    const ThreadName *thread = own_id != 0 ? add_thread(process, own_id) : NULL;
    return thread ? thread->id : 0;
}

/* A name that an earlier process has too, as "main" often is, gains the name of its file. */
static void distinguish_name(Process *process, TimelineIsolateInfo *isolate) {
    Merge *merge = process->merge;
    uint32_t name = text_numbering_add(&merge->isolate_names, isolate->name, strlen(isolate->name));
    if (name >= merge->name_owners.count &&
        !merge_note(merge,
                    name != NO_NUMBER && ARRAY_PUSH(merge->name_owners, process->parts->process)))
        return;
    if (merge->name_owners.items[name] == process->parts->process && *isolate->name)
        return;
    const char *file = process->parts->input->name, *slash = strrchr(file, '/');
    char longer[2 * sizeof isolate->name];
    (void)snprintf(longer, sizeof longer, *isolate->name ? "%s (%s)" : "%s%s", isolate->name,
                   slash ? slash + 1 : file);
    builder_copy_name(&merge->builder, isolate->name, sizeof isolate->name, text_of(longer));
}

/* ---- Before the events ---- */

static bool add_object(Process *process, ObjectDescription object) {
    TimelineTrace *merged = process->merge->builder.trace;
    char *text = trace_allocate(merged, object.length);
    object.text = text ? memcpy(text, object.text, object.length) : NULL;
    object.isolate = isolate_id(process, object.isolate);
    return text && ARRAY_PUSH(merged->objects, object);
}

/* A later part's names take the place of an earlier one's. */
static bool add_names(Process *process, const Part *part) {
    const TimelineTrace *trace = part->input->trace;
    for (size_t i = 0; i < trace->isolates.count; i++) {
        JoinedIsolate *isolate = process_isolate(process, trace->isolates.items[i].id);
        if (!isolate)
            return false;
        TimelineIsolateInfo *merged = merged_isolate(process, isolate),
                            listed = trace->isolates.items[i];
        listed.id = merged->id;
        *merged = listed;
        isolate->last_part = part;
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        ThreadName *merged = add_thread(process, trace->threads.items[i].id),
                   listed = trace->threads.items[i];
        if (!merged)
            return false;
        listed.id = merged->id;
        *merged = listed;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < trace->objects.count; i++)
        ok = add_object(process, trace->objects.items[i]);
    return ok;
}

static bool add_periods(Process *process, Part *part) {
    const TimelineTrace *trace = part->input->trace;
    bool ok = true;
    for (size_t i = 0; ok && i < trace->periods.count; i++) {
        StreamPeriod period = trace->periods.items[i];
        if (period.state == STREAM_ON)
            part->covered_from = LESSER(part->covered_from, period.time.from);
        period.isolate = isolate_id(process, period.isolate);
        period.stream = merge_stream(process->merge, trace, period.stream);
        period.time.from += part->shift;
        period.time.to += LESSER(part->shift, UINT64_MAX - period.time.to);
        ok = ARRAY_PUSH(process->merge->builder.trace->periods, period);
    }
    return ok;
}

/* An operation can fire while it is open, and again when it ends. The later firing stands. */
static bool add_causes(Process *process) {
    TimelineTrace *merged = process->merge->builder.trace;
    size_t first = merged->causes.count;
    Numbering numbers = {0};
    bool ok = true;
    for (const Part *part = process->parts; part != process->end; part++) {
        const TimelineTrace *trace = part->input->trace;
        for (size_t i = 0; ok && i < trace->causes.count; i++) {
            TriggerCause cause = trace->causes.items[i];
            cause.isolate = isolate_id(process, cause.isolate);
            cause.stream = merge_stream(process->merge, trace, cause.stream);
            cause.start += part->shift;
            uint64_t key =
                hash_mix(hash_mix(hash_text(text_of(cause.name)), cause.start), cause.stream);
            uint32_t number = numbering_add(&numbers, key, cause.isolate);
            ok = number != NO_NUMBER && ARRAY_REACH(merged->causes, first + number);
            if (ok && cause.elapsed_ns >= merged->causes.items[first + number].elapsed_ns)
                merged->causes.items[first + number] = cause;
        }
    }
    heap_free(numbers.keys);
    return ok;
}

static int compare_own_id(const void *isolate, const void *id) {
    ORDER_BY(((const JoinedIsolate *)isolate)->own_id, *(const uint64_t *)id);
    return 0;
}

/* It takes the isolates that are listed, while they are the only ones and so are in order. */
static bool add_origin(Process *process, Origin origin, bool is_whole) {
    uint64_t shift = process->parts->shift;
    size_t first = LOWER_BOUND(process->isolates, &(uint64_t){is_whole ? 0 : origin.first_isolate},
                               compare_own_id);
    size_t end = LOWER_BOUND(process->isolates,
                             &(uint64_t){is_whole ? UINT64_MAX : origin.last_isolate + UINT64_C(1)},
                             compare_own_id);
    origin.first_isolate =
        first < end ? merged_isolate(process, &process->isolates.items[first])->id : 0;
    origin.last_isolate =
        first < end ? merged_isolate(process, &process->isolates.items[end - 1])->id : 0;
    if (shift != 0 && origin.wall_offset_ns != 0) {
        origin.wall_offset_ns = (int64_t)((uint64_t)origin.wall_offset_ns - shift);
        origin.boot[0] = '\0';
    }
    return ARRAY_PUSH(process->merge->builder.trace->origins, origin);
}

/* A process that has no origin gets an empty one, which keeps the others' count true. */
static bool add_origins(Process *process) {
    const TimelineTrace *trace = process->end[-1].input->trace;
    bool ok =
        trace->origins.count != 0 || add_origin(process, (Origin){.pid = trace->process.pid}, true);
    for (size_t i = 0; ok && i < trace->origins.count; i++)
        ok = add_origin(process, trace->origins.items[i], trace->origins.count == 1);
    return ok;
}

bool process_start_tables(Process *process, MakePeriodsPlainFn make_periods_plain) {
    TimelineTrace *merged = process->merge->builder.trace;
    process->first_isolate = merged->isolates.count;
    process->first_thread = merged->threads.count;
    process->first_period = merged->periods.count;
    bool is_joined = process->end - process->parts > 1;
    bool ok = number_isolates(process) && !process->merge->builder.failed && add_origins(process);
    for (Part *part = process->parts; ok && part != process->end; part++) {
        TimelineTrace *trace = part->input->trace;
        /* Periods that are inferred depend on the window, which the merged trace lacks. */
        bool stays = !is_joined && trace->window.rule == TIMELINE_WINDOW_NONE;
        ok = (stays || make_periods_plain(trace)) && add_names(process, part) &&
             add_periods(process, part);
        trace_release_file(trace);
    }
    is_joined |= process->parts->input->trace->window.rule != TIMELINE_WINDOW_NONE;
    return ok && add_causes(process) &&
           (!is_joined || periods_unite(merged, process->first_period));
}

/* ---- After them ---- */

static uint64_t offered_to(const TimelineIsolateInfo *isolate) {
    return isolate->kept + isolate->overwritten + isolate->dropped;
}

/* A ring's counts run on from dump to dump, while each part of a recording has its own. */
static bool is_of_ring(const TimelineIsolateInfo *isolate) {
    return isolate->capacity != 0 || isolate->overwritten != 0;
}

static void add_counts(Process *process, const Part *part) {
    const TimelineTrace *trace = part->input->trace;
    for (size_t i = 0; i < trace->isolates.count; i++) {
        const TimelineIsolateInfo *own = &trace->isolates.items[i];
        JoinedIsolate *isolate = process_isolate(process, own->id);
        if (is_of_ring(own) && offered_to(own) >= offered_to(&isolate->in_rings)) {
            isolate->in_rings = *own;
        } else if (!is_of_ring(own) && (part->adds_events || own->kept == 0)) {
            isolate->dropped_by_recordings += own->dropped;
        }
    }
}

/* An event that one file lost is no loss if another has it. */
static void settle_counts(const JoinedIsolate *isolate, TimelineIsolateInfo *merged) {
    uint64_t offered = offered_to(&isolate->in_rings);
    uint64_t missing = offered - LESSER(offered, isolate->kept);
    merged->kept = isolate->kept;
    merged->dropped = GREATER(isolate->in_rings.dropped, isolate->dropped_by_recordings);
    if (offered >= isolate->kept)
        merged->dropped = LESSER(merged->dropped, missing);
    merged->overwritten = missing - LESSER(missing, merged->dropped);
    merged->capacity = isolate->in_rings.capacity;
    merged->used = isolate->in_rings.used;
}

static void add_totals(Process *process) {
    TimelineTrace *merged = process->merge->builder.trace;
    TimelineTrace whole = {0};
    uint64_t next_start = UINT64_MAX, unheld_by_recordings = 0;
    for (const Part *part = process->end; part-- != process->parts;) {
        const TimelineTrace *trace = part->input->trace;
        trace_join_totals(&whole, trace);
        if (trace->isolates.count != 0 && !is_of_ring(trace->isolates.items) && part->adds_events)
            unheld_by_recordings += trace->losses.open_operations;
        /* A later file may have what a cut one lacks, as a crash file has for a recording. */
        merged->was_cut |= trace->was_cut && next_start > part->time.to;
        next_start = LESSER(next_start, part->time.from);
    }
    merged->losses.open_operations += GREATER(whole.losses.open_operations, unheld_by_recordings);
    merged->losses.names += whole.losses.names;
    merged->losses.trigger_causes += whole.losses.trigger_causes;
    merged->losses.unreadable_events += whole.losses.unreadable_events;
}

/* What an isolate has open ends with its last file. That file's last event must still count. */
static bool add_end_of_isolate(Process *process, const JoinedIsolate *isolate) {
    Merge *merge = process->merge;
    const Part *last = isolate->last_part ? isolate->last_part : process->end - 1;
    uint64_t end = last->moment + last->shift;
    if (end >= merge->builder.trace->moment)
        return true;
    StreamPeriod period = {{end + (last->time.to >= last->moment), UINT64_MAX},
                           0,
                           merged_isolate(process, isolate)->id,
                           EVERY_STREAM,
                           STREAM_LOST};
    return ARRAY_PUSH(merge->builder.trace->periods, period);
}

bool process_finish_tables(Process *process) {
    Merge *merge = process->merge;
    bool is_joined = process->end - process->parts > 1;
    for (const Part *part = process->parts; is_joined && part != process->end; part++)
        add_counts(process, part);
    add_totals(process);
    Interval renumbered = {UINT64_MAX, merge->highest_isolate + UINT64_C(1)};
    bool ok = true;
    for (size_t i = 0; ok && i < process->isolates.count; i++) {
        const JoinedIsolate *isolate = &process->isolates.items[i];
        TimelineIsolateInfo *merged = merged_isolate(process, isolate);
        if (is_joined)
            settle_counts(isolate, merged);
        if (merged->id != isolate->own_id)
            renumbered.from = LESSER(renumbered.from, merged->id);
        distinguish_name(process, merged);
        ok = add_end_of_isolate(process, isolate);
    }
    return ok && (renumbered.from == UINT64_MAX || ARRAY_PUSH(merge->isolate_ranges, renumbered));
}
