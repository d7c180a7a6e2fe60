#include "runtime/recorder/isolates/stop.h"

#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/queues/filling.h"
#include "runtime/recorder/sampling/sampler.h"

/* A stamp that no thread's events so far are past, though their clocks differ a little. */
static uint64_t stamp_after_all_threads(void) {
    uint64_t now = timeline_now();
    mutex_acquire(&registry_mutex);
    uint64_t latest = awake_latest_stamp(now);
    mutex_release(&registry_mutex);
    Writer *own = writer_try_enter();
    if (own) {
        latest = clock_stamp_at(&own->clock, latest);
        writer_leave(own);
    }
    return latest;
}

void recorder_stop(TimelineIsolate *isolate) {
    if (recorder_stream_is_on(RECORDER_STREAM_SAMPLES, isolate->id))
        sampling_catch_up();
    mutex_acquire(&registry_mutex);
    isolate->running = false;
    bool recorded = isolate->ever_enabled;
    streams_switch(isolate, (StreamSet){0, false});
    mutex_release(&registry_mutex);
    /* Relaxed: a thread that is late to see it lets in an event that raced with the shutdown. */
    STORE_RELAXED(isolate->closed_at, recorded ? stamp_after_all_threads() : 0);
    if (!recorded)
        return;
    history_note_end(timeline_isolate_id(isolate), LOAD_RELAXED(isolate->closed_at));
    queues_note_shutdown(isolate);
}
