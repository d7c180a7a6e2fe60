#include "tests/support/events.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool collect(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    Events *events = context;
    if (events->count == events->room) {
        events->room = events->room * 2 + 64;
        Seen *items = realloc(events->items, events->room * sizeof(Seen));
        REQUIRE(items);
        events->items = items;
    }
    Seen *seen = &events->items[events->count++];
    seen->record = *record;
    seen->depth = 0;
    for (size_t i = 0; i < record->arg_count && i < SEEN_ARGS; i++)
        seen->args[i] = record->args[i];
    REQUIRE(*timeline_trace_thread_name(trace, record->thread) != '\0');
    return true;
}

static int order_of(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static uint64_t lane_of(const Seen *seen) {
    return (uint64_t)seen->record.isolate << 32 | seen->record.thread;
}

static int compare_seen(const void *a, const void *b) {
    const Seen *first = a, *second = b;
    int order = order_of(lane_of(first), lane_of(second));
    order = order != 0 ? order : seen_is_asleep(first) - seen_is_asleep(second);
    return order != 0 ? order : order_of(first->record.start, second->record.start);
}

static uint64_t end_of(const Seen *seen) {
    return seen->record.flags & TIMELINE_RECORD_UNFINISHED ? UINT64_MAX : seen->record.end;
}

bool seen_is_asleep(const Seen *seen) {
    return end_of(seen) == UINT64_MAX && (seen->record.flags & TIMELINE_RECORD_SUSPENDED);
}

static void check_nesting(Events *events) {
    uint64_t *ends = calloc(events->count + 1, sizeof *ends);
    REQUIRE(ends);
    size_t depth = 0;
    const Seen *previous = NULL;
    for (Seen *seen = events->items; seen != events->items + events->count; seen++) {
        if ((seen->record.flags & TIMELINE_RECORD_TIMED) || seen_is_asleep(seen))
            continue;
        if (previous && lane_of(previous) != lane_of(seen))
            depth = 0;
        else if (previous)
            REQUIRE(seen->record.start >= previous->record.start + 2);
        while (depth > 0 && ends[depth - 1] < seen->record.start)
            depth--;
        REQUIRE(depth == 0 || ends[depth - 1] == UINT64_MAX || end_of(seen) < ends[depth - 1]);
        seen->depth = depth;
        if (seen->record.kind == TIMELINE_KIND_SPAN)
            ends[depth++] = end_of(seen);
        previous = seen;
    }
    free(ends);
}

Events events_in(TimelineTrace *trace) {
    ck_assert_msg(trace, "%s", timeline_last_error());
    Events events = {.trace = trace};
    timeline_trace_each(trace, collect, &events);
    if (events.count != 0)
        qsort(events.items, events.count, sizeof(Seen), compare_seen);
    if (events.count != 0)
        check_nesting(&events);
    const TimelineIsolateInfo *info;
    for (size_t i = 0; (info = timeline_trace_isolate(trace, i)); i++) {
        events.totals.kept += info->kept;
        events.totals.overwritten += info->overwritten;
        events.totals.dropped += info->dropped;
        events.totals.capacity += info->capacity;
        events.totals.used += info->used;
    }
    return events;
}

Events events_of(TimelineIsolate *isolate) {
    Events events = events_in(timeline_snapshot(isolate, NULL));
    size_t finished = 0;
    for (size_t i = 0; i < events.count; i++)
        finished += end_of(&events.items[i]) != UINT64_MAX;
    ck_assert_uint_eq(finished, events.totals.kept);
    return events;
}

void events_free(Events *events) {
    free(events->items);
    timeline_trace_free(events->trace);
}

size_t events_count_named(const Events *events, const char *name) {
    size_t count = 0;
    for (size_t i = 0; i < events->count; i++)
        count += text_is(events->items[i].record.name, name);
    return count;
}

const Seen *events_named(const Events *events, const char *name) {
    for (size_t i = 0; i < events->count; i++) {
        if (text_is(events->items[i].record.name, name))
            return &events->items[i];
    }
    ck_abort_msg("no event is named %s", name);
    abort();
}

TimelineValue seen_arg(const Seen *seen, const char *key) {
    for (size_t i = 0; i < seen->record.arg_count && i < SEEN_ARGS; i++) {
        if (text_is(seen->args[i].key, key))
            return seen->args[i].value;
    }
    ck_abort_msg("no argument is named %s", key);
    abort();
}

void assert_text_value(TimelineValue value, const char *expected) {
    ck_assert_int_ge(value.type, TIMELINE_TYPE_STRING);
    ck_assert_msg(text_is((TimelineText){value.as.text, value.length, false}, expected),
                  "\"%.*s\" is not \"%s\"", (int)value.length, value.as.text, expected);
}

static void print_outline(char *end, const Events *events) {
    size_t depth = 0;
    for (size_t i = 0; i < events->count; i++) {
        const Seen *seen = &events->items[i];
        for (; depth > seen->depth; depth--)
            end = stpcpy(end, ")");
        if (i != 0)
            end = stpcpy(end, seen->depth > depth                  ? "("
                              : lane_of(seen) != lane_of(seen - 1) ? " | "
                                                                   : " ");
        depth = seen->depth;
        uint32_t flags = seen->record.flags;
        end += sprintf(end, "%.*s%s%s%s", (int)seen->record.name.length, seen->record.name.bytes,
                       flags & TIMELINE_RECORD_UNWOUND ? "!" : "",
                       flags & TIMELINE_RECORD_SUSPENDED ? "~" : "",
                       flags & TIMELINE_RECORD_UNFINISHED ? "..." : "");
    }
    while (depth-- > 0)
        end = stpcpy(end, ")");
}

void assert_outline(TimelineIsolate *isolate, const char *expected) {
    Events events = events_of(isolate);
    size_t room = 1;
    for (size_t i = 0; i < events.count; i++)
        room += events.items[i].record.name.length + sizeof " | ()!~...";
    char *outline = calloc(room, 1);
    REQUIRE(outline);
    print_outline(outline, &events);
    ck_assert_str_eq(outline, expected);
    free(outline);
    events_free(&events);
}

TimelineIsolate *isolate_with_capacity(size_t capacity) {
    TimelineIsolate *isolate =
        timeline_isolate_create("test", &(TimelineOptions){.capacity = capacity, .streams = "all"});
    ck_assert_msg(isolate, "%s", timeline_last_error());
    return isolate;
}

TimelineStream *gc_of(TimelineIsolate *isolate) {
    return timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
}

void on_another_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, argument) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}
