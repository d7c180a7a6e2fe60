#include "runtime/model/depths.h"

static bool turn_to_thread(Depths *depths, uint64_t owner) {
    if (depths->current && depths->owner == owner)
        return true;
    uint32_t number = numbering_add(&depths->owners, owner, 0);
    if (number == NO_NUMBER ||
        (number == depths->threads.count && !ARRAY_PUSH(depths->threads, (ThreadDepth){0})))
        return false;
    depths->current = &depths->threads.items[number];
    depths->owner = owner;
    return true;
}

static bool thread_is_suspect(const ThreadDepth *thread) {
    return thread->starts.count + thread->elsewhere >= DEPTH_PER_ROW;
}

static bool add_finished_span(ThreadDepth *thread, const Slot *span) {
    if (span->value < thread->last_end) {
        thread->elsewhere += thread->starts.count;
        thread->starts.count = 0;
    }
    thread->last_end = span->value;
    size_t length = 0;
    while (length < thread->starts.count && span->start < thread->starts.items[length])
        length++;
    if (length == thread->starts.count)
        return ARRAY_PUSH(thread->starts, span->start);
    thread->starts.items[length] = span->start;
    return true;
}

bool depths_add_slowly(Depths *depths, const Slot *span) {
    if (!turn_to_thread(depths, span->owner))
        return false;
    ThreadDepth *thread = depths->current;
    if (thread_is_suspect(thread))
        return true;
    if (slot_flags(span) & TIMELINE_RECORD_UNFINISHED)
        thread->elsewhere++;
    else if (!add_finished_span(thread, span))
        return false;
    depths->any_suspect |= thread_is_suspect(thread);
    return true;
}

bool depths_judge(Depths *depths, const Slot *event, bool *suspect) {
    if (depths->any_suspect && !turn_to_thread(depths, event->owner))
        return false;
    *suspect = depths->any_suspect && thread_is_suspect(depths->current);
    return true;
}

void depths_free(Depths *depths) {
    for (size_t i = 0; i < depths->threads.count; i++)
        heap_free(depths->threads.items[i].starts.items);
    heap_free(depths->threads.items);
    heap_free(depths->owners.keys);
}
