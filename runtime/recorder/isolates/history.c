#include "runtime/recorder/isolates/history.h"

#include "runtime/base/hints.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/isolates/drops.h"
#include "runtime/recorder/isolates/streams.h"

enum {
    CHANGES_KEPT = 1 << 16
};

typedef struct Period {
    StoredPeriod stored;
    struct Period *next;
    SlabLinks links;
} Period;

static Slab period_slab = SLAB_OF(Period, REGION_PERIODS, 254);

/* The periods that began or ended latest. Queues read them here, since an isolate may be gone by
 * the next take. One with no streams stands for its isolate's end. They are mapped for the first
 * queue. */
static StoredPeriod *changes;
static uint64_t change_count;

/* Each change gets a time of its own, however coarse the clock. */
static uint64_t time_of_change(void) {
    static uint64_t latest;
    uint64_t now = timeline_now();
    latest = GREATER(now, latest + 1);
    return latest;
}

static void history_tell_queues(StoredPeriod change) {
    if (changes)
        changes[change_count++ % CHANGES_KEPT] = change;
}

static void period_store(Period *period, StoredPeriod stored) {
    uint32_t isolate = stored.isolate;
    stored.isolate = 0;
    period->stored = stored;
    FENCE_COMPILER();
    period->stored.isolate = isolate;
}

static void period_free(Period *period) {
    lock_acquire(&storage_lock);
    period->stored.isolate = 0;
    lock_release(&storage_lock);
    slab_give(&period_slab, period);
}

static void history_sum_up_excess(History *history) {
    Period *oldest = history->oldest_ended;
    if (history->ended_count <= MAX_ENDED_PERIODS || !oldest->next)
        return;
    lock_acquire(&storage_lock);
    StoredPeriod *summary = &oldest->next->stored;
    summary->is_summary = true;
    summary->streams |= oldest->stored.streams;
    summary->from = LESSER(summary->from, oldest->stored.from);
    history->oldest_ended = oldest->next;
    history->ended_count--;
    lock_release(&storage_lock);
    period_free(oldest);
}

/* Ends a lasting period for some or all of its streams. Those that go on keep the record. */
static void history_end(History *history, Period **link, uint64_t streams, uint64_t now) {
    Period *lasting = *link;
    Period *ended = streams == lasting->stored.streams ? lasting : slab_take(&period_slab);
    if (!ended)
        return;
    lock_acquire(&storage_lock);
    if (ended == lasting) {
        ended->stored.to = now;
        *link = lasting->next;
    } else {
        StoredPeriod part = lasting->stored;
        part.streams = streams;
        part.to = now;
        period_store(ended, part);
        lasting->stored.streams &= ~streams;
    }
    ended->next = NULL;
    *(history->newest_ended ? &history->newest_ended->next : &history->oldest_ended) = ended;
    history->newest_ended = ended;
    history->ended_count++;
    history_tell_queues(ended->stored);
    lock_release(&storage_lock);
    history_sum_up_excess(history);
}

static void history_begin(History *history, StoredPeriod stored) {
    Period *period = slab_take(&period_slab);
    if (!period)
        return;
    lock_acquire(&storage_lock);
    period_store(period, stored);
    period->next = history->lasting;
    history->lasting = period;
    history_tell_queues(period->stored);
    lock_release(&storage_lock);
}

static uint64_t streams_with_threshold(const TimelineIsolate *isolate, uint64_t among,
                                       uint64_t threshold_ns) {
    uint64_t found = 0;
    for (; among != 0; among &= among - 1) {
        int stream = __builtin_ctzll(among);
        found |= (uint64_t)(isolate->streams[stream].threshold_ == threshold_ns) << stream;
    }
    return found;
}

void history_note_switches(TimelineIsolate *isolate) {
    History *history = &isolate->history;
    uint64_t unnoted = streams_enabled_in(isolate);
    if (unnoted == 0 && !history->lasting)
        return;
    uint64_t now = time_of_change();
    for (Period **link = &history->lasting, *period; (period = *link);) {
        const StoredPeriod *stored = &period->stored;
        uint64_t same =
            streams_with_threshold(isolate, unnoted & stored->streams, stored->threshold_ns);
        unnoted &= ~same;
        if (same != stored->streams)
            history_end(history, link, stored->streams & ~same, now);
        if (*link == period)
            link = &period->next;
    }
    while (unnoted != 0) {
        uint64_t threshold_ns = isolate->streams[__builtin_ctzll(unnoted)].threshold_;
        uint64_t streams = streams_with_threshold(isolate, unnoted, threshold_ns);
        history_begin(history, (StoredPeriod){.isolate = timeline_isolate_id(isolate),
                                              .streams = streams,
                                              .from = now,
                                              .to = PERIOD_LASTS,
                                              .threshold_ns = threshold_ns});
        unnoted &= ~streams;
    }
}

void history_note_end(uint32_t isolate, uint64_t time) {
    lock_acquire(&storage_lock);
    history_tell_queues((StoredPeriod){.isolate = isolate, .from = time});
    lock_release(&storage_lock);
}

void history_free(TimelineIsolate *isolate) {
    lock_acquire(&storage_lock);
    Period *lists[] = {isolate->history.lasting, isolate->history.oldest_ended};
    isolate->history = (History){0};
    lock_release(&storage_lock);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (Period *period = lists[i], *next; period; period = next) {
            next = period->next;
            period_free(period);
        }
    }
}

/* Copies as many of an isolate's periods as there is room for, and counts them all. */
static size_t history_copy(uint32_t id, bool ended_too, StoredPeriod *copies, size_t room) {
    const TimelineIsolate *isolate = isolate_find(id);
    if (!isolate)
        return 0;
    size_t count = 0;
    lock_acquire(&storage_lock);
    const Period *lists[] = {ended_too ? isolate->history.oldest_ended : NULL,
                             isolate->history.lasting};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const Period *period = lists[i]; period; period = period->next) {
            if (period->stored.isolate == id && count++ < room)
                copies[count - 1] = period->stored;
        }
    }
    lock_release(&storage_lock);
    return count;
}

bool history_describe(TimelineTrace *trace, uint32_t isolate, const KeptFrom *kept) {
    enum {
        FEW = 8,
        MOST = MAX_ENDED_PERIODS + 1 + TIMELINE_MAX_STREAMS
    };
    StoredPeriod few[FEW], *copies = few;
    size_t count = history_copy(isolate, kept != NULL, few, FEW);
    if (count > FEW) {
        copies = heap_allocate(MOST * sizeof *copies);
        count = copies ? history_copy(isolate, kept != NULL, copies, MOST) : 0;
    }
    bool added = copies != NULL;
    for (size_t i = 0; i < LESSER(count, MOST) && added; i++)
        added = periods_add_stored(trace, &copies[i], kept);
    if (copies != few)
        heap_free(copies);
    return added;
}

HistoryCursor history_follow(void) {
    StoredPeriod *pages = changes ? changes : os_pages_map(CHANGES_KEPT * sizeof *changes);
    lock_acquire(&storage_lock);
    changes = pages;
    HistoryCursor cursor = {.changes = change_count};
    lock_release(&storage_lock);
    cursor.since = timeline_now();
    return cursor;
}

/* Copies the change with this number, or else the oldest that is still kept. False after the last.
 */
static bool history_next_change(uint64_t *number, StoredPeriod *change) {
    lock_acquire(&storage_lock);
    *number = GREATER(*number, change_count - LESSER(change_count, CHANGES_KEPT));
    bool found = *number != change_count;
    if (found)
        *change = changes[(*number)++ % CHANGES_KEPT];
    lock_release(&storage_lock);
    return found;
}

/* A moment after the end of every period that has ended, so that only those that last reach it. */
static void take_set_moment(TimelineTrace *trace) {
    StreamPeriod *periods = trace->periods.items;
    trace->moment = timeline_now();
    for (size_t i = 0; i < trace->periods.count; i++) {
        Interval time = periods[i].time;
        trace->moment = GREATER(trace->moment, (time.to != PERIOD_LASTS ? time.to : time.from) + 1);
    }
    for (size_t i = 0; i < trace->periods.count; i++) {
        if (periods[i].state == STREAM_ON)
            periods[i].time.to = LESSER(periods[i].time.to, trace->moment);
    }
}

bool history_describe_take(TimelineTrace *trace, uint32_t selector, HistoryCursor *cursor,
                           uint64_t until) {
    trace->moment = PERIOD_LASTS;
    trace->taken = (Interval){cursor->since, GREATER(until, cursor->since)};
    bool added = drops_describe(trace, cursor->since);
    for (size_t i = 0; i < trace->isolates.count && added; i++)
        added = history_describe(trace, trace->isolates.items[i].id, NULL);
    uint64_t number = cursor->changes;
    StoredPeriod change;
    for (size_t i = 0; i < CHANGES_KEPT && added && history_next_change(&number, &change); i++) {
        if (!selector_matches(selector, change.isolate))
            continue;
        if (change.streams == 0)
            added = periods_add_end(trace, change.isolate, change.from);
        else if (change.to != PERIOD_LASTS)
            added = periods_add_stored(trace, &change, NULL);
        else if (!trace_find_isolate(trace, change.isolate))
            added = history_describe(trace, change.isolate, NULL);
    }
    take_set_moment(trace);
    if (added)
        *cursor = (HistoryCursor){trace->taken.to, number};
    return added;
}
