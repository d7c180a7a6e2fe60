#include "runtime/recorder/writer/meter.h"

#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/writer/writer.h"
#include "runtime/trace/restore.h"

enum {
    READING_TRIES = 3,
    READING_SLACK_NS = 100000, /* a reading that took longer was interrupted */
    READING_FRESH_NS = 250000, /* a span that ends so soon after a reading takes no other */
    LONGEST_LEAD_NS = 2000000  /* from a reading to the start of a span that may use it */
};

static uint64_t excess_over(uint64_t amount, uint64_t other) {
    return amount - LESSER(amount, other);
}

/* Shares out the time off the CPU between two readings. The kernel only counts switches, so a wait
 * with both kinds stays unexplained unless it also tells the time in its queue. */
static void explain_wait(const MeterReading *before, MeterReading *after) {
    const ThreadCounters *was = &before->counters, *is = &after->counters;
    uint64_t wait_ns =
        excess_over(excess_over(after->time, before->time), is->cpu_ns - was->cpu_ns);
    bool slept = is->sleeps != was->sleeps, was_preempted = is->preemptions != was->preemptions;
    uint64_t preempted_ns = was_preempted ? wait_ns : 0;
    if (was->has_queued_ns && is->has_queued_ns)
        preempted_ns = LESSER(wait_ns, is->queued_ns - was->queued_ns);
    else if (slept && was_preempted)
        return;
    after->preempted_ns += preempted_ns;
    after->blocked_ns += slept ? wait_ns - preempted_ns : 0;
}

/* The reading that follows `before`, of another thread unless `os_id` is 0. Its time is 0 if the
 * system refuses. */
static MeterReading take_reading(const MeterReading *before, uint32_t os_id) {
    MeterReading reading = *before;
    for (int tries = 0; tries < READING_TRIES; tries++) {
        uint64_t began = os_monotonic_ns();
        reading.counters = before->counters;
        if (os_id != 0 ? !thread_counters_update_other(&reading.counters, os_id)
                       : !thread_counters_update(&reading.counters))
            return (MeterReading){0};
        reading.time = os_monotonic_ns();
        if (reading.time - began < READING_SLACK_NS)
            break;
    }
    if (before->counters.has_counts && reading.counters.has_counts)
        explain_wait(before, &reading);
    return reading;
}

/* Marks the spans that have started since the latest reading, and says whether there were any.
 * `*older_start` becomes the start of the innermost of the others, or 0. */
static bool mark_new_spans(const Writer *writer, uint64_t *older_start) {
    bool has_any = false;
    for (size_t i = writer->depth; i-- > 0;) {
        Span *span = writer->stack[i];
        Slot slot = span && span_is_open(span) ? span_slot(span) : (Slot){0};
        if (slot_thread(&slot) != writer_thread(writer))
            continue;
        if (slot.start <= writer->meter.latest.stamp) {
            *older_start = slot.start;
            break;
        }
        span->is_metered = recorder_stream_is_on(RECORDER_STREAM_THREADS, slot_isolate(&slot));
        has_any |= span->is_metered;
    }
    return has_any;
}

void meter_read(Writer *writer) {
    if (!recorder_stream_is_on_anywhere(RECORDER_STREAM_THREADS))
        return;
    Meter *meter = &writer->meter;
    MeterReading reading = take_reading(&meter->latest, 0);
    reading.stamp = writer->clock.last;
    uint64_t older_start = 0;
    bool goes_on = meter->latest.time != 0 && reading.time != 0 &&
                   reading.counters.cpu_ns >= meter->latest.counters.cpu_ns;
    bool has_new_spans = goes_on && mark_new_spans(writer, &older_start);
    lock_acquire(&writer->lock);
    if (!goes_on && reading.time != 0)
        meter->os_id = os_thread_id();
    size_t count = meter->baseline_count;
    while (count != 0 && meter->baselines[count - 1].stamp >= older_start)
        count--;
    if (has_new_spans) {
        count = LESSER(count + 1, METER_BASELINES);
        meter->baselines[count - 1] = meter->latest;
    }
    meter->baseline_count = count;
    meter->latest = reading;
    lock_release(&writer->lock);
}

/* The reading just before a span's start, or NULL. */
static const MeterReading *baseline_of(const Meter *meter, uint64_t start) {
    const MeterReading *reading = &meter->latest;
    for (size_t i = meter->baseline_count; reading->stamp >= start && i-- > 0;)
        reading = &meter->baselines[i];
    bool is_near = reading->time != 0 && excess_over(start, reading->time) <= LONGEST_LEAD_NS;
    return reading->stamp < start && is_near ? reading : NULL;
}

/* The time outside the span may have gone to any of the three uses, so it is taken from each. But
 * after the end, the thread ran or slept for no more than `busy_after_ns`. */
static Usage usage_between(const MeterReading *before, const MeterReading *after, Interval time,
                           uint64_t busy_after_ns) {
    if (!before || after->time <= before->time)
        return (Usage){{0}, 0};
    const ThreadCounters *was = &before->counters, *is = &after->counters;
    uint64_t lead_ns = excess_over(time.from, before->time);
    uint64_t tail_ns = excess_over(after->time, time.to);
    uint64_t cpu_ns = excess_over(is->cpu_ns, was->cpu_ns);
    Usage usage = {{was->cpu_ns + LESSER(lead_ns, cpu_ns), cpu_ns,
                    after->preempted_ns - before->preempted_ns,
                    after->blocked_ns - before->blocked_ns, is->minor_faults - was->minor_faults,
                    is->major_faults - was->major_faults},
                   was->has_counts && is->has_counts ? USAGE_FIGURES : USAGE_CPU_NS + 1};
    uint64_t left_ns = time.to - time.from;
    for (size_t i = USAGE_CPU_NS; i <= USAGE_BLOCKED_NS; i++) {
        uint64_t outside_ns =
            lead_ns + (i == USAGE_PREEMPTED_NS ? tail_ns : LESSER(tail_ns, busy_after_ns));
        usage.figures[i] = LESSER(excess_over(usage.figures[i], outside_ns), left_ns);
        left_ns -= usage.figures[i];
    }
    return usage;
}

Usage meter_finish_span(Writer *writer, Interval time) {
    const Meter *meter = &writer->meter;
    if (time.to - time.from < USAGE_SHORTEST_SPAN_NS)
        return (Usage){{0}, 0};
    if (time.to > meter->latest.time + READING_FRESH_NS)
        meter_read(writer);
    return usage_between(baseline_of(meter, time.from), &meter->latest, time, READING_SLACK_NS);
}

void meter_describe_open_span(const Writer *writer, Slot *copy, MeterReading *now) {
    const Meter *meter = &writer->meter;
    const MeterReading *baseline = baseline_of(meter, copy->start);
    uint64_t closed_at = isolate_closed_at(slot_isolate(copy)); /* that switched its streams off */
    if (!baseline || (closed_at == STILL_RUNNING &&
                      !recorder_stream_is_on(RECORDER_STREAM_THREADS, slot_isolate(copy))))
        return;
    uint64_t time = now->time != 0 ? now->time : os_monotonic_ns();
    if (time < copy->start + USAGE_SHORTEST_SPAN_NS)
        return;
    /* A thread that is recording has a recent reading, and is not kept waiting for another. */
    if (now->time == 0 && time > meter->latest.time + USAGE_SHORTEST_SPAN_NS)
        *now = take_reading(&meter->latest, writer == this_thread.writer ? 0 : meter->os_id);
    if (now->time == 0)
        *now = meter->latest;
    Interval so_far = interval_within((Interval){copy->start, closed_at}, (Interval){0, now->time});
    Usage usage = usage_between(baseline, now, so_far, UINT64_MAX);
    meter_add_to_event(copy, &usage);
}

void meter_add_to_event(Slot *event, const Usage *usage) {
    Cells cells = {(Word *)(event + 1), (size_t)(slot_size(event) - 1) * SLOT_WORDS,
                   SLOT_MAX_CELL_WORDS, false};
    for (size_t i = 0; i < usage->known; i++)
        cells_add_bits(&cells, CELL_USAGE + (uint32_t)i, 0, usage->figures[i]);
    if (!cells.cut)
        slot_set_size(event, 1 + cells_pad(cells.words, cells.used));
}
