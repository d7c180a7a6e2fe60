#include "embedder_api/pump.h"
#include "runtime/native/writer.h"

#include <string.h>
#include <timeline/keep.h>

struct TimelineFeed {
    Tap *tap;
    NativeWriter *writer; /* made at the first native take */
    ARRAY_OF(char) bytes;
    bool ended, broken;
};

static TimelineStatus feed_refuse_null(void) {
    return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the feed is NULL");
}

TimelineFeed *timeline_feed_open(TimelineIsolate *isolate, size_t queue_bytes) {
    TimelineFeed *feed = heap_allocate_zeroed(1, sizeof *feed);
    if (!feed)
        return NULL;
    feed->tap = tap_open(isolate, queue_bytes ? queue_bytes : PUMP_QUEUE_BYTES, TAP_DROP_WHEN_FULL);
    if (feed->tap)
        return feed;
    heap_free(feed);
    return NULL;
}

TimelineTrace *timeline_feed_take(TimelineFeed *feed) {
    if (feed)
        return tap_take(feed->tap, TAP_STAGED, false);
    feed_refuse_null();
    return NULL;
}

static bool feed_encode(TimelineFeed *feed, const TimelineTrace *batch, bool last) {
    size_t slots = 0;
    for (size_t i = 0; i < batch->runs.count; i++)
        slots += batch->runs.items[i].count;
    if (!ARRAY_RESERVE(feed->bytes, (slots + slots / 32 + 128) * sizeof(Slot)))
        return false;
    native_writer_add(feed->writer, batch, last);
    for (;;) {
        const char *piece;
        size_t length;
        if (native_writer_next(feed->writer, &piece, &length) != TIMELINE_OK ||
            !ARRAY_RESERVE(feed->bytes, length))
            return false;
        if (length == 0)
            return true;
        memcpy(feed->bytes.items + feed->bytes.count, piece, length);
        feed->bytes.count += length;
    }
}

TimelineStatus timeline_feed_take_native(TimelineFeed *feed, bool last, const char **bytes,
                                         size_t *length) {
    *bytes = "";
    *length = 0;
    if (!feed)
        return feed_refuse_null();
    if (feed->broken)
        return timeline_fail(TIMELINE_ERROR_MEMORY, "the feed's file was cut: out of memory");
    /* An idle feed does not hold on to the memory of its largest burst. */
    heap_free(feed->bytes.items);
    memset(&feed->bytes, 0, sizeof feed->bytes);
    if (feed->ended)
        return TIMELINE_OK;
    if (!feed->writer)
        feed->writer = native_writer_open_growing(NATIVE_FOR_ANYONE);
    TimelineTrace *batch =
        feed->writer ? tap_take(feed->tap, last ? TAP_FINAL : TAP_STAGED, true) : NULL;
    if (!batch)
        return TIMELINE_ERROR_MEMORY;
    feed->ended = last;
    feed->broken = !feed_encode(feed, batch, last);
    timeline_trace_free(batch);
    if (feed->broken)
        return TIMELINE_ERROR_MEMORY;
    *bytes = feed->bytes.items;
    *length = feed->bytes.count;
    return TIMELINE_OK;
}

void timeline_feed_close(TimelineFeed *feed) {
    if (!feed)
        return;
    tap_close(feed->tap);
    native_writer_close(feed->writer);
    heap_free(feed->bytes.items);
    heap_free(feed);
}
