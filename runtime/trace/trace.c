#include "runtime/trace/trace.h"

#include "runtime/base/sort.h"
#include "runtime/platform/os.h"

#include <stdlib.h>
#include <string.h>

TimelineTrace *trace_create(void) {
    return heap_allocate_zeroed(1, sizeof(TimelineTrace));
}

static void trace_memory_free(TraceMemory memory) {
    if (memory.mapped)
        os_pages_unmap(memory.start, memory.size);
    else
        heap_free(memory.start);
}

void timeline_trace_free(TimelineTrace *trace) {
    if (!trace)
        return;
    for (size_t i = 0; i < trace->memory.count; i++)
        trace_memory_free(trace->memory.items[i]);
    heap_free(trace->memory.items);
    heap_free(trace->runs.items);
    heap_free(trace->symbols.items);
    heap_free(trace->causes.items);
    heap_free(trace->origins.items);
    heap_free(trace->periods.items);
    heap_free(trace->objects.items);
    heap_free(trace->threads.items);
    heap_free(trace->isolates.items);
    heap_free(trace);
}

bool trace_adopt(TimelineTrace *trace, TraceMemory memory) {
    if (ARRAY_PUSH(trace->memory, memory))
        return true;
    trace_memory_free(memory);
    return false;
}

void *trace_allocate(TimelineTrace *trace, size_t size) {
    void *start = heap_allocate(size);
    return start && trace_adopt(trace, (TraceMemory){start, size, false}) ? start : NULL;
}

bool trace_set_origins(TimelineTrace *trace, const Origin *origins, size_t count) {
    if (count == 0)
        return true;
    /* They are large, so the array gets no spare room. */
    trace->origins.items = heap_allocate(count * sizeof *origins);
    if (!trace->origins.items)
        return false;
    memcpy(trace->origins.items, origins, count * sizeof *origins);
    trace->origins.count = trace->origins.room = count;
    return true;
}

void trace_hide_origins(TimelineTrace *trace) {
    trace->losses = (OtherLosses){0};
    for (size_t i = 0; i < trace->origins.count; i++) {
        Origin *origin = &trace->origins.items[i];
        *origin = (Origin){.recorder = origin->recorder,
                           .wall_offset_ns = origin->wall_offset_ns,
                           .process_start_ns = origin->process_start_ns,
                           .pid = origin->pid,
                           .first_isolate = origin->first_isolate,
                           .last_isolate = origin->last_isolate};
    }
}

size_t timeline_trace_bytes(const TimelineTrace *trace) {
    if (!trace)
        return 0;
    size_t bytes =
        sizeof *trace + trace->isolates.room * sizeof(TimelineIsolateInfo) +
        trace->threads.room * sizeof(ThreadName) + trace->objects.room * sizeof(ObjectDescription) +
        trace->periods.room * sizeof(StreamPeriod) + trace->origins.room * sizeof(Origin) +
        trace->causes.room * sizeof(TriggerCause) + trace->runs.room * sizeof(SlotRun) +
        trace->memory.room * sizeof(TraceMemory);
    for (size_t i = 0; i < trace->memory.count; i++)
        bytes += trace->memory.items[i].size;
    return bytes;
}

static int compare_leading_ids(const void *a, const void *b) {
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

void ids_sort(void *items, size_t count, size_t size) {
    sort_items(items, count, size, compare_leading_ids);
}

void *ids_find(const void *items, size_t count, size_t size, uint32_t id) {
    return count != 0 ? bsearch(&id, items, count, size, compare_leading_ids) : NULL;
}

static int compare_objects(const void *a, const void *b) {
    const ObjectDescription *first = a, *second = b;
    if (first->isolate != second->isolate)
        return first->isolate < second->isolate ? -1 : 1;
    return (first->serial > second->serial) - (first->serial < second->serial);
}

void trace_sort_tables(TimelineTrace *trace) {
    SORT_BY_ID(trace->isolates);
    SORT_BY_ID(trace->threads);
    sort_items(trace->objects.items, trace->objects.count, sizeof(ObjectDescription),
               compare_objects);
}

const TimelineIsolateInfo *trace_find_isolate(const TimelineTrace *trace, uint32_t id) {
    return FIND_BY_ID(trace->isolates, id);
}

const Origin *trace_find_origin(const TimelineTrace *trace, uint32_t isolate) {
    for (size_t i = 0; i < trace->origins.count; i++) {
        const Origin *origin = &trace->origins.items[i];
        if (origin->first_isolate <= isolate && isolate <= origin->last_isolate)
            return origin;
    }
    return NULL;
}

int64_t trace_wall_time(const TimelineTrace *trace, uint32_t isolate, uint64_t time) {
    const Origin *origin = trace_find_origin(trace, isolate);
    bool is_dated = origin && origin->wall_offset_ns != 0;
    return is_dated ? (int64_t)(time + (uint64_t)origin->wall_offset_ns) : 0;
}

TimelineText origin_program(const Origin *origin) {
    const char *end = origin->command + strcspn(origin->command, " "), *start = end;
    while (start != origin->command && start[-1] != '/' && start[-1] != '\\')
        start--;
    return (TimelineText){start, (uint32_t)(end - start), false};
}

const ThreadName *trace_find_thread(const TimelineTrace *trace, uint32_t id) {
    return FIND_BY_ID(trace->threads, id);
}

const ObjectDescription *trace_find_object(const TimelineTrace *trace, uint32_t isolate,
                                           uint64_t serial) {
    ObjectDescription wanted = {.serial = serial, .isolate = isolate};
    if (trace->objects.count == 0)
        return NULL;
    return bsearch(&wanted, trace->objects.items, trace->objects.count, sizeof wanted,
                   compare_objects);
}

void trace_join_totals(TimelineTrace *trace, const TimelineTrace *other) {
    OtherLosses *losses = &trace->losses;
    trace->was_cut |= other->was_cut;
    trace->moment = GREATER(trace->moment, other->moment);
    losses->open_operations = GREATER(losses->open_operations, other->losses.open_operations);
    losses->names = GREATER(losses->names, other->losses.names);
    losses->trigger_causes = GREATER(losses->trigger_causes, other->losses.trigger_causes);
    losses->unreadable_events += other->losses.unreadable_events;
}

bool trace_add_origin(TimelineTrace *trace, const Origin *origin) {
    size_t count = trace->origins.count;
    if (count == 0 || origin->recorder == 0 ||
        trace->origins.items[count - 1].recorder != origin->recorder)
        return ARRAY_PUSH(trace->origins, *origin);
    Origin *last = &trace->origins.items[count - 1];
    last->first_isolate = LESSER(last->first_isolate, origin->first_isolate);
    last->last_isolate = GREATER(last->last_isolate, origin->last_isolate);
    return true;
}

const TimelineIsolateInfo *timeline_trace_isolate(const TimelineTrace *trace, size_t index) {
    return trace && index < trace->isolates.count ? &trace->isolates.items[index] : NULL;
}

const char *timeline_trace_thread_name(const TimelineTrace *trace, uint32_t thread) {
    const ThreadName *found = trace ? trace_find_thread(trace, thread) : NULL;
    return found ? found->name : "";
}

TimelineSource timeline_trace_source(const TimelineTrace *trace, TimelineLabel label) {
    return label_source(trace ? trace_find_label(trace, label) : NULL);
}

TimelineSource label_source(const Label *label) {
    if (!label)
        return (TimelineSource){"", "", "", 0, 0};
    const char *file = label->text + label->name_length + 1;
    return (TimelineSource){label->text, file, file + label->file_length + 1, label->line,
                            label->colour};
}
