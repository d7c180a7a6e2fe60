#include "embedder_api/consumer.h"
#include "runtime/formats/native/writer.h"
#include "runtime/trace/periods.h"

#include <timeline/keep.h>

struct TimelineFeed {
    Queue *queue;
    NativeWriter *writer; /* made at the first native take */
    TimelineTrace *batch; /* what the writer is partway through; its slots are the queue's */
    bool ended, broken, hides_origin;
};

static TimelineStatus feed_refuse_null(void) {
    return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the feed is NULL");
}

TimelineFeed *timeline_feed_open(TimelineIsolate *isolate, size_t queue_bytes) {
    TimelineFeed *feed = heap_allocate_zeroed(1, sizeof *feed);
    if (!feed)
        return NULL;
    feed->queue =
        queue_open(isolate, queue_bytes ? queue_bytes : DEFAULT_QUEUE_BYTES, QUEUE_DROP_WHEN_FULL);
    if (feed->queue)
        return feed;
    heap_free(feed);
    return NULL;
}

void timeline_feed_hide_origin(TimelineFeed *feed) {
    if (feed)
        feed->hides_origin = true;
}

static TimelineTrace *feed_take(TimelineFeed *feed, QueueReach reach, bool borrow) {
    TimelineTrace *trace = queue_take(feed->queue, reach, borrow);
    if (trace && feed->hides_origin)
        trace_hide_origins(trace);
    return trace;
}

TimelineTrace *timeline_feed_take(TimelineFeed *feed) {
    if (!feed) {
        feed_refuse_null();
        return NULL;
    }
    if (feed->batch) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "the feed is partway through a native take");
        return NULL;
    }
    TimelineTrace *trace = feed_take(feed, REACH_STAGED, false);
    if (trace)
        periods_stand_alone(trace);
    return trace;
}

static bool feed_begin_batch(TimelineFeed *feed, bool last) {
    if (!feed->writer)
        feed->writer = native_writer_open_growing(NATIVE_FOR_ANYONE);
    feed->batch = feed->writer ? feed_take(feed, last ? REACH_FINAL : REACH_STAGED, true) : NULL;
    if (!feed->batch)
        return false;
    feed->ended = last;
    native_writer_add(feed->writer, feed->batch, last);
    return true;
}

TimelineStatus timeline_feed_take_native(TimelineFeed *feed, bool last, const char **bytes,
                                         size_t *length) {
    *bytes = "";
    *length = 0;
    if (!feed)
        return feed_refuse_null();
    if (feed->broken)
        return timeline_fail(TIMELINE_ERROR_MEMORY, "the feed's file was cut: out of memory");
    while (feed->batch || !feed->ended) {
        if (!feed->batch && !feed_begin_batch(feed, last))
            return TIMELINE_ERROR_MEMORY;
        feed->broken = native_writer_next(feed->writer, bytes, length) != TIMELINE_OK;
        if (*length != 0)
            break;
        timeline_trace_free(feed->batch);
        feed->batch = NULL;
        if (feed->broken || !last)
            break;
    }
    return feed->broken ? TIMELINE_ERROR_MEMORY : TIMELINE_OK;
}

void timeline_feed_close(TimelineFeed *feed) {
    if (!feed)
        return;
    timeline_trace_free(feed->batch);
    queue_close(feed->queue);
    native_writer_close(feed->writer);
    heap_free(feed);
}
