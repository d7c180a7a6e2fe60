/* The public calls that the minimal build leaves out. A host links the same either way: what would
 * start something fails and says why, and the rest does nothing. */
#include "runtime/platform/system.h"

#include <timeline.h>

/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* clang-format off */
#define NONE(feature) (system_refuse(feature), NULL)

TimelineRecording *timeline_recording_start(TimelineIsolate *isolate, const char *path,
    const TimelineRecordingOptions *options) { return NONE("recordings"); }
TimelineStatus timeline_recording_status(const TimelineRecording *recording) { return TIMELINE_OK; }
TimelineStatus timeline_recording_stop(TimelineRecording *recording) { return TIMELINE_OK; }

TimelineSink *timeline_sink_start(TimelineIsolate *isolate, TimelineRecordFn receive,
    void *context) { return NONE("sinks"); }
uint64_t timeline_sink_stop(TimelineSink *sink) { return 0; }

TimelineFeed *timeline_feed_open(TimelineIsolate *isolate, size_t bytes) { return NONE("feeds"); }
TimelineTrace *timeline_feed_take(TimelineFeed *feed) { return NONE("feeds"); }
TimelineStatus timeline_feed_take_native(TimelineFeed *feed, bool last, const char **bytes,
    size_t *length) { return system_refuse("feeds"); }
void timeline_feed_hide_origin(TimelineFeed *feed) {}
void timeline_feed_close(TimelineFeed *feed) {}

TimelineTrigger *timeline_trigger_start(TimelineIsolate *isolate, const char *directory,
    const TimelineTriggerOptions *options) { return NONE("triggers"); }
void timeline_trigger_fire(TimelineTrigger *trigger) {}
TimelineStatus timeline_trigger_stop(TimelineTrigger *trigger) { return TIMELINE_OK; }

TimelineStatus timeline_crash_file_start(const char *directory) {
    return system_refuse("crash files"); }
const char *timeline_crash_file_path(void) { return NULL; }
void timeline_crash_file_remove(void) {}

TimelineTrace *timeline_trace_read(const char *path) { return NONE("readers"); }
bool timeline_trace_was_cut(const TimelineTrace *trace) { return false; }
TimelineTrace *timeline_trace_part(const TimelineTrace *whole, uint32_t isolate,
    TimelineWindow window) { return NONE("parts of traces"); }

TimelineStatus timeline_profile_start(TimelineIsolate *isolate, size_t max_paths) {
    return system_refuse("profiles"); }
void timeline_profile_reset(TimelineIsolate *isolate) {}
TimelineProfile *timeline_profile_read(TimelineIsolate *isolate) { return NONE("profiles"); }
TimelineProfile *timeline_profile_from_trace(const TimelineTrace *trace) {
    return NONE("profiles"); }
TimelineStatus timeline_profile_merge(TimelineProfile *into, const TimelineProfile *other) {
    return system_refuse("profiles"); }
const TimelineProfileNode *timeline_profile_root(TimelineProfile *profile) { return NULL; }
TimelineStatus timeline_profile_print(TimelineProfile *profile, const char *name,
    TimelineWriteFn write, void *context) { return system_refuse("profiles"); }
void timeline_profile_free(TimelineProfile *profile) {}

TimelineStatus timeline_set_sample_rate(uint32_t rate) { return system_refuse("samples"); }
TimelineRunning timeline_set_running(TimelineRunning running) { return (TimelineRunning){0}; }
void timeline_give_stack(const TimelineScriptFrame *frames, size_t count) {}
bool timeline_sampler_report(TimelineSampler *sampler, const void *old, const void *block,
    size_t size) { return false; }

TimelineStatus timeline_configure_finish(void) { return TIMELINE_OK; }
void timeline_safe_point(void) {}
/* clang-format on */

#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
