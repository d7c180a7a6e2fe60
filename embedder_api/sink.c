#include "embedder_api/consumer.h"

#include <timeline/keep.h>

struct TimelineSink {
    Consumer consumer;
    TimelineRecordFn receive;
    void *context;
    uint64_t since; /* the queue also gives the begins of operations from before then */
    uint64_t missed;
    bool stopped_itself;
};

static bool sink_deliver(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    TimelineSink *sink = context;
    if ((record->flags & TIMELINE_RECORD_UNFINISHED) || record->recorded < sink->since)
        return true;
    return sink->receive(trace, record, sink->context) && !sink->stopped_itself;
}

static bool sink_consume(Consumer *consumer, TimelineTrace *batch) {
    TimelineSink *sink = (TimelineSink *)consumer;
    for (size_t i = 0; i < batch->isolates.count; i++)
        sink->missed += batch->isolates.items[i].dropped;
    return timeline_trace_each(batch, sink_deliver, sink);
}

static void sink_finish(Consumer *consumer) {
    TimelineSink *sink = (TimelineSink *)consumer;
    if (sink->stopped_itself) {
        queue_close(consumer->queue);
        heap_free(sink);
    }
}

TimelineSink *timeline_sink_start(TimelineIsolate *isolate, TimelineRecordFn receive,
                                  void *context) {
    if (!receive) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "a sink needs a function to receive events");
        return NULL;
    }
    TimelineSink *sink = heap_allocate_zeroed(1, sizeof *sink);
    if (!sink)
        return NULL;
    sink->consumer.consume = sink_consume;
    sink->consumer.finish = sink_finish;
    sink->receive = receive;
    sink->context = context;
    sink->since = timeline_now();
    if (consumer_open(&sink->consumer, isolate, QUEUE_DROP_WHEN_FULL) &&
        worker_start(&sink->consumer.worker) == TIMELINE_OK)
        return sink;
    timeline_sink_stop(sink);
    return NULL;
}

uint64_t timeline_sink_stop(TimelineSink *sink) {
    if (!sink)
        return 0;
    WorkerEnd end = consumer_stop(&sink->consumer);
    uint64_t missed = end == WORKER_ABSENT ? 0 : sink->missed;
    if (end == WORKER_IS_CALLER)
        sink->stopped_itself = true;
    else
        heap_free(sink);
    return missed;
}
