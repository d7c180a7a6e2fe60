/* What the files of the minimal build call in those that it leaves out. Most of it can never be
 * reached, and the rest has nothing to do. */
#include "embedder_api/crash_file.h"
#include "embedder_api/following.h"
#include "embedder_api/started.h"
#include "embedder_api/succession.h"
#include "embedder_api/worker.h"
#include "runtime/formats/drawing/print.h"
#include "runtime/formats/json/compressor.h"
#include "runtime/formats/native/writer.h"
#include "runtime/formats/perfetto/writer.h"
#include "runtime/formats/sampled_facts.h"
#include "runtime/model/finished_async.h"
#include "runtime/platform/system.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/metrics/metrics.h"
#include "runtime/recorder/operations/watch.h"
#include "runtime/recorder/profile/counting.h"
#include "runtime/recorder/profile/live_profile.h"
#include "runtime/recorder/queues/filling.h"
#include "runtime/recorder/queues/open_events.h"
#include "runtime/recorder/sampling/sampler.h"
#include "runtime/recorder/writer/metering.h"
#include "runtime/trace/packing.h"

/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* clang-format off */

/* ---- Settings ---- */

TimelineStatus crash_file_keep_for_each_process(const char *directory) {
    return timeline_crash_file_start(directory); }
TimelineStatus started_set_recording(const char *setting, const char *path, bool drop) {
    return system_refuse("recordings"); }
TimelineStatus started_set_service(const char *setting, TimelineServeFn serve, uint16_t port) {
    return system_refuse("service"); }
TimelineStatus metrics_configure(const char *setting) { return system_refuse("metrics"); }
TimelineStatus started_check_trigger(const char *text) { return system_refuse("triggers"); }
TimelineStatus started_set_trigger(const char *setting, const char *text, const char *directory) {
    return TIMELINE_OK; }
TimelineStatus started_enable_trigger_streams(const char *text) { return TIMELINE_OK; }
TimelineStatus following_start(void) { return TIMELINE_OK; }
void succession_renounce(bool at_exit) {}
void workers_finish(void) {}

/* ---- Formats ---- */

/* With no parser to check it, a JSON argument is written as a string. */
char *print_checked_json(char *at, TimelineText json) { return NULL; }

Compressor *compressor_open(void) { return NULL; }
bool compressor_add(Compressor *compressor, const OutputBuffer *input, OutputBuffer *out) {
    return false; }
void compressor_close(Compressor *compressor) {}
NativeWriter *native_writer_open(const TimelineTrace *const *traces, size_t count,
    TimelineWindow window) { return NULL; }
TimelineStatus native_writer_next(NativeWriter *writer, const char **bytes, size_t *length) {
    return TIMELINE_OK; }
void native_writer_close(NativeWriter *writer) {}
bool perfetto_writer_fill(PerfettoWriter *writer, Canvas *canvas) { return false; }
void perfetto_writer_close(PerfettoWriter *writer) {}
bool sampled_facts_gather(SampledFacts *facts, const Layout *layout) { return true; }
void sampled_facts_free(SampledFacts *facts) {}
bool finished_async_fill(FinishedAsync *finished, struct Layout *layout) { return false; }
void finished_async_free(FinishedAsync *finished) {}
void slots_unpack(const SlotRun *run, Slot *slots) {}

/* ---- The recorder ---- */

void crash_file_remove(void) {}
void crash_file_keep_tails(TailUse use, const char *pattern) {}
void crash_file_after_fork(void) {}
bool crash_file_is_due(void) { return false; }
void crash_file_start_if_due(void) {}

void watches_after_fork(void) {}
void watches_apply(TimelineIsolate *isolate) {}
void watches_check(Slot head, const Word *cells, uint64_t elapsed_ns) {}
bool watches_find_slow(const Slot *head, uint64_t elapsed_ns) { return false; }

void live_profile_enter(Writer *writer, Span *span, TimelineStream *stream, TimelineLabel label) {}
void live_profile_resume(Writer *writer, Span *span) {}
void live_profile_leave(Writer *writer, size_t index, uint64_t end, bool is_last) {}
void live_profile_end_elsewhere(Writer *writer, Span *span, Interval time, TimelineLabel lane) {}
void live_profile_timed(Writer *writer, TimelineStream *stream, TimelineLabel label, Interval time,
    TimelineLabel lane) {}
TimelineLabel live_profile_label_for(TimelineStream *stream, const char *name) { return 0; }
void live_profile_reset(TimelineIsolate *isolate) {}
void live_profile_free(TimelineIsolate *isolate) {}

size_t queues_fill_and_lock(Writer *writer) {
    lock_acquire(&writer->lock);
    return writer->active ? block_published(writer->block) : 0;
}
void queues_flush(void) {}
void queues_note_shutdown(TimelineIsolate *isolate) {}
void queues_after_fork(void) {}
size_t queues_mark_threads(uint8_t *marks) { return 0; }

void heap_sampler_start(HeapSampler *sampler, TimelineIsolate *isolate, TimelineLabel pool) {
    *sampler = (HeapSampler){0}; }
void heap_sampler_allocate(HeapSampler *sampler, const void *address, size_t size) {}
void heap_sampler_free(HeapSampler *sampler, const void *address) {}
void heap_sampler_stop(HeapSampler *sampler) {}

void sampling_follow(TimelineChange change, TimelineIsolate *isolate) {}
void sampling_before_fork(void) {}
void sampling_after_fork(bool child) {}
void sampling_catch_up(void) {}
void sampling_enrol_thread(void) {}
void sampling_thread_exits(void) {}

void metering_read(Writer *writer) {}
Usage metering_finish_span(Writer *writer, Interval time) { return (Usage){{0}, 0}; }
void metering_describe_copy(const Writer *writer, Slot *copy, MeterReading *now) {}

/* clang-format on */
#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
