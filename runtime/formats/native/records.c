#include "runtime/formats/native/records.h"

#include "runtime/base/sort.h"

#include <string.h>

enum {
    STREAMS_IN_SET = 32
};

#define ORIGIN_TEXT(field)                                                                         \
    { offsetof(Origin, field), sizeof((Origin){0}).field }

static const struct {
    uint16_t offset, room;
} origin_texts[] = {ORIGIN_TEXT(host), ORIGIN_TEXT(boot), ORIGIN_TEXT(command), ORIGIN_TEXT(tags)};

size_t origin_store(const Origin *origin, uint8_t *bytes) {
    StoredOrigin stored = {.recorder = origin->recorder,
                           .wall_offset_ns = (uint64_t)origin->wall_offset_ns,
                           .process_start_ns = (uint64_t)origin->process_start_ns,
                           .pid = origin->pid,
                           .first_isolate = origin->first_isolate,
                           .last_isolate = origin->last_isolate};
    uint8_t *texts = bytes + sizeof stored;
    for (size_t i = 0; i < COUNT_OF(origin_texts); i++) {
        const char *text = (const char *)origin + origin_texts[i].offset;
        size_t length = strnlen(text, origin_texts[i].room - 1U);
        memcpy(texts + stored.length, text, length);
        texts[stored.length + length] = '\0';
        stored.length += (uint32_t)length + 1;
    }
    memcpy(bytes, &stored, sizeof stored);
    return sizeof stored + stored.length;
}

void origin_load(const StoredOrigin *stored, Origin *origin) {
    origin->recorder = stored->recorder;
    origin->wall_offset_ns = (int64_t)stored->wall_offset_ns;
    origin->process_start_ns = (int64_t)stored->process_start_ns;
    origin->pid = stored->pid;
    origin->first_isolate = stored->first_isolate;
    origin->last_isolate = stored->last_isolate;
    const char *texts = (const char *)(stored + 1);
    for (size_t i = 0, at = 0; i < COUNT_OF(origin_texts) && at < stored->length; i++) {
        size_t length = strnlen(texts + at, stored->length - at);
        memcpy((char *)origin + origin_texts[i].offset, texts + at,
               LESSER(length, origin_texts[i].room - 1U));
        at += length + 1;
    }
}

StoredCause cause_store(const TriggerCause *cause) {
    StoredCause stored = {cause->start,
                          cause->elapsed_ns,
                          cause->limit_ns,
                          cause->isolate,
                          cause->stream,
                          cause->is_open,
                          ""};
    memcpy(stored.name, cause->name, strnlen(cause->name, sizeof stored.name - 1));
    return stored;
}

TriggerCause cause_load(const StoredCause *stored) {
    TriggerCause cause = {.start = stored->start,
                          .elapsed_ns = stored->elapsed_ns,
                          .limit_ns = stored->limit_ns,
                          .isolate = stored->isolate,
                          .stream = stored->stream,
                          .is_open = stored->is_open != 0};
    memcpy(cause.name, stored->name, sizeof cause.name - 1);
    return cause;
}

static StoredPeriodSet period_store_one(const TimelineTrace *trace, const StreamPeriod *period) {
    bool is_on = period->state == STREAM_ON;
    bool lasts = is_on && trace->taken.to != 0 && period->time.to >= trace->moment;
    uint32_t bit = period->stream != EVERY_STREAM ? period->stream % STREAMS_IN_SET : 0;
    return (StoredPeriodSet){.from = period->time.from,
                             .to = lasts ? NO_END : period->time.to,
                             .threshold_ns = period->threshold_ns,
                             .isolate = period->isolate,
                             .state = lasts   ? STORED_STILL_ON
                                      : is_on ? STORED_ON
                                              : STORED_LOST,
                             .first_stream = period->stream - bit,
                             .streams = 1U << bit};
}

/* By all but their streams. One that is still on comes after those that may end it. */
static int compare_period_sets(const void *one, const void *other) {
    const StoredPeriodSet *a = one, *b = other;
    ORDER_BY(a->isolate, b->isolate);
    ORDER_BY(a->from, b->from);
    ORDER_BY(a->first_stream, b->first_stream);
    ORDER_BY(a->state, b->state);
    ORDER_BY(a->to, b->to);
    return COMPARE(a->threshold_ns, b->threshold_ns);
}

StoredPeriodSet periods_store(const TimelineTrace *trace, size_t *next) {
    StoredPeriodSet set = period_store_one(trace, &trace->periods.items[*next]);
    while (++*next != trace->periods.count) {
        StoredPeriodSet following = period_store_one(trace, &trace->periods.items[*next]);
        if (compare_period_sets(&set, &following) != 0)
            break;
        set.streams |= following.streams;
    }
    return set;
}

bool period_set_is_sound(const StoredPeriodSet *set) {
    bool is_every_stream = set->first_stream == EVERY_STREAM && set->streams == 1;
    return set->state <= STORED_STILL_ON &&
           (is_every_stream ||
            (set->first_stream <= SLOT_MAX_STREAM && set->first_stream % STREAMS_IN_SET == 0));
}

/* Leaves in each of the sorted sets only the streams that it adds. Returns how many those are. */
static uint64_t period_sets_thin(const TimelineTrace *trace, PeriodSets *sets) {
    uint64_t count = 0;
    uint32_t ended = 0, repeated = 0;
    for (size_t i = 0; i < sets->count; i++) {
        StoredPeriodSet *set = &sets->items[i];
        const StoredPeriodSet *before = i != 0 ? set - 1 : set;
        if (set->isolate != before->isolate || set->from != before->from ||
            set->first_stream != before->first_stream)
            ended = 0;
        if (compare_period_sets(before, set) != 0)
            repeated = 0;
        ended |= set->state == STORED_ON ? set->streams : 0;
        set->streams &= ~repeated & (set->state == STORED_STILL_ON ? ~ended : UINT32_MAX);
        repeated |= set->streams;
        if (!trace_find_isolate(trace, set->isolate))
            set->streams = 0;
        count += (uint64_t)__builtin_popcount(set->streams);
    }
    return count;
}

/* A period of every stream comes to one for each, once a reader works out coverage. */
static uint64_t period_sets_weigh(const PeriodSets *sets) {
    uint64_t of_every_stream = 0, streams = 0;
    for (size_t i = 0; i < sets->count; i++) {
        const StoredPeriodSet *set = &sets->items[i];
        if (set->first_stream == EVERY_STREAM)
            of_every_stream += set->streams;
        else if (set->streams != 0)
            streams = GREATER(streams, set->first_stream + STREAMS_IN_SET -
                                           (uint32_t)__builtin_clz(set->streams));
    }
    return of_every_stream * streams;
}

bool periods_load(TimelineTrace *trace, PeriodSets *sets, size_t most) {
    sort_items(sets->items, sets->count, sizeof *sets->items, compare_period_sets);
    uint64_t count = period_sets_thin(trace, sets);
    if (count + period_sets_weigh(sets) > most)
        return true;
    if (!ARRAY_RESERVE(trace->periods, (size_t)count))
        return false;
    for (size_t i = 0; i < sets->count; i++) {
        const StoredPeriodSet *set = &sets->items[i];
        StreamPeriod period = {{set->from, set->to},
                               set->threshold_ns,
                               set->isolate,
                               0,
                               set->state == STORED_LOST ? STREAM_LOST : STREAM_ON};
        if (period.state == STREAM_ON && trace->moment != 0)
            period.time.to = LESSER(period.time.to, trace->moment);
        for (uint32_t rest = set->from < period.time.to ? set->streams : 0; rest;
             rest &= rest - 1) {
            period.stream = set->first_stream + (uint32_t)__builtin_ctz(rest);
            trace->periods.items[trace->periods.count++] = period;
        }
    }
    return true;
}
