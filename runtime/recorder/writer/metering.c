#include "runtime/recorder/writer/metering.h"

#include "runtime/recorder/isolates/streams.h"

enum {
    READING_FRESH_NS = 250000 /* a span that ends so soon after a reading takes no other */
};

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

void metering_read(Writer *writer) {
    if (!recorder_stream_is_on_anywhere(RECORDER_STREAM_THREADS))
        return;
    Meter *meter = &writer->meter;
    MeterReading reading = meter_take_reading(&meter->latest, (OsThread){0, 0});
    reading.stamp = writer->clock.last;
    uint64_t older_start = 0;
    bool goes_on = meter->latest.time != 0 && reading.time != 0 &&
                   reading.counters.cpu_ns >= meter->latest.counters.cpu_ns;
    bool has_new_spans = goes_on && mark_new_spans(writer, &older_start);
    lock_acquire(&writer->lock);
    STORE_RELAXED(meter->is_changing, 1);
    FENCE_RELEASE(); /* this and the release below are for copy_meter, in another process */
    meter->thread = writer_thread(writer);
    if (!goes_on && reading.time != 0)
        meter->os_id = os_thread_id();
    uint32_t count = meter->baseline_count;
    while (count != 0 && meter->baselines[count - 1].stamp >= older_start)
        count--;
    if (has_new_spans) {
        count = LESSER(count + 1, METER_BASELINES);
        meter->baselines[count - 1] = meter->latest;
    }
    meter->baseline_count = count;
    meter->latest = reading;
    STORE_RELEASE(meter->is_changing, 0);
    lock_release(&writer->lock);
}

Usage metering_finish_span(Writer *writer, Interval time) {
    const Meter *meter = &writer->meter;
    if (time.to - time.from < USAGE_SHORTEST_SPAN_NS)
        return (Usage){{0}, 0};
    if (time.to > meter->latest.time + READING_FRESH_NS)
        metering_read(writer);
    return meter_ended_span(meter, time);
}

void metering_describe_copy(const Writer *writer, Slot *copy, MeterReading *now) {
    const Meter *meter = &writer->meter;
    uint64_t closed_at = isolate_closed_at(slot_isolate(copy)); /* that switched its streams off */
    if (!meter_baseline(meter, copy->start) ||
        (closed_at == STILL_RUNNING &&
         !recorder_stream_is_on(RECORDER_STREAM_THREADS, slot_isolate(copy))))
        return;
    /* A thread that is recording has a recent reading, and is not kept waiting for another. */
    if (now->time == 0 && os_monotonic_ns() > meter->latest.time + USAGE_SHORTEST_SPAN_NS)
        *now = meter_take_reading(&meter->latest,
                                  (OsThread){0, writer == this_thread.writer ? 0 : meter->os_id});
    meter_describe_open_span(meter, now, closed_at, copy);
}
