#include "runtime/trace/meter.h"

#include "runtime/platform/os.h"
#include "runtime/trace/restore.h"

enum {
    READING_TRIES = 3,
    READING_SLACK_NS = 100000, /* a reading that took longer was interrupted */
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

MeterReading meter_take_reading(const MeterReading *before, OsThread thread) {
    MeterReading reading = *before;
    for (int tries = 0; tries < READING_TRIES; tries++) {
        uint64_t began = os_monotonic_ns();
        reading.counters = before->counters;
        if (!thread_counters_update(&reading.counters, thread))
            return (MeterReading){0};
        reading.time = os_monotonic_ns();
        if (reading.time - began < READING_SLACK_NS)
            break;
    }
    if (before->counters.has_counts && reading.counters.has_counts)
        explain_wait(before, &reading);
    return reading;
}

const MeterReading *meter_baseline(const Meter *meter, uint64_t start) {
    const MeterReading *reading = &meter->latest;
    for (size_t i = LESSER(meter->baseline_count, METER_BASELINES);
         reading->stamp >= start && i-- > 0;)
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

Usage meter_ended_span(const Meter *meter, Interval time) {
    return usage_between(meter_baseline(meter, time.from), &meter->latest, time, READING_SLACK_NS);
}

void meter_describe_open_span(const Meter *meter, const MeterReading *now, uint64_t until,
                              Slot *copy) {
    now = now->time != 0 ? now : &meter->latest;
    Interval time = interval_within((Interval){copy->start, until}, (Interval){0, now->time});
    if (interval_length(time) < USAGE_SHORTEST_SPAN_NS)
        return;
    Usage usage = usage_between(meter_baseline(meter, time.from), now, time, UINT64_MAX);
    usage_add_to_event(&usage, copy);
}

void usage_add_to_event(const Usage *usage, Slot *event) {
    Cells cells = {(Word *)(event + 1), (size_t)(slot_size(event) - 1) * SLOT_WORDS,
                   SLOT_MAX_CELL_WORDS, false};
    for (size_t i = 0; i < usage->known; i++)
        cells_add_bits(&cells, CELL_USAGE + (uint32_t)i, 0, usage->figures[i]);
    if (!cells.cut)
        slot_set_size(event, 1 + cells_pad(cells.words, cells.used));
}
