/* With TIMELINE_DISABLE, each call is type-checked and then dropped, with its arguments: nothing is
 * left to link. It gives NULL, zero, "" or TIMELINE_OK. Include <timeline.h>, not this file. */
#ifndef TIMELINE_DISABLED_H
#define TIMELINE_DISABLED_H

#include "expansion.h"
#include "samples.h"
#include "trace.h"

/* clang-format off */
#define TIMELINE_ZERO_OF_(Type)                                                                    \
    TIMELINE_INLINE_ Type timeline_zero_##Type##_(void) { static Type zero; return zero; }
TIMELINE_ZERO_OF_(TimelineEvent)
TIMELINE_ZERO_OF_(TimelineMark)
TIMELINE_ZERO_OF_(TimelineRunning)
TIMELINE_ZERO_OF_(TimelineSource)
TIMELINE_ZERO_OF_(TimelineSuspension)
TIMELINE_ZERO_OF_(TimelineValue)
TIMELINE_ZERO_OF_(TimelineWindow)

TIMELINE_INLINE_ const volatile uint8_t *timeline_flag_off_(void) {
    static uint8_t off;
    return &off;
}

/* A result that the caller may ignore with no warning. */
#ifdef __cplusplus
extern "C++" template <typename T> inline T timeline_result_(T result) { return result; }
#define TIMELINE_RESULT_(result) timeline_result_(result)
#elif defined(__GNUC__)
#define TIMELINE_RESULT_(result) __extension__({ result; })
#else
#define TIMELINE_RESULT_(result) (result)
#endif

#define TIMELINE_OR_(result, name, ...) TIMELINE_RESULT_((0 ? (name)(__VA_ARGS__) : (result)))
#define TIMELINE_OR_VOID_(name, ...) (0 ? (name)(__VA_ARGS__) : (void)0)
#define TIMELINE_OR_NULL_(...) TIMELINE_OR_(TIMELINE_NULL_, __VA_ARGS__)
#define TIMELINE_OR_OK_(...) TIMELINE_OR_(TIMELINE_OK, __VA_ARGS__)
#define TIMELINE_OR_ZERO_(Type, ...) TIMELINE_OR_(timeline_zero_##Type##_(), __VA_ARGS__)

#define timeline_last_error(...) TIMELINE_OR_("", timeline_last_error, __VA_ARGS__)
#define timeline_fail(...) TIMELINE_OR_OK_(timeline_fail, __VA_ARGS__)
#define timeline_version(...) TIMELINE_OR_(TIMELINE_VERSION, timeline_version, __VA_ARGS__)
#define timeline_now(...) TIMELINE_OR_(0U, timeline_now, __VA_ARGS__)
#define timeline_set_allocator(...) TIMELINE_OR_OK_(timeline_set_allocator, __VA_ARGS__)
#define timeline_allocate(...) TIMELINE_OR_NULL_(timeline_allocate, __VA_ARGS__)
#define timeline_deallocate(...) TIMELINE_OR_VOID_(timeline_deallocate, __VA_ARGS__)
#define timeline_isolate_create(...) TIMELINE_OR_NULL_(timeline_isolate_create, __VA_ARGS__)
#define timeline_isolate_shutdown(...) TIMELINE_OR_OK_(timeline_isolate_shutdown, __VA_ARGS__)
#define timeline_isolate_file(...) TIMELINE_OR_NULL_(timeline_isolate_file, __VA_ARGS__)
#define timeline_isolate_retain(...) TIMELINE_OR_NULL_(timeline_isolate_retain, __VA_ARGS__)
#define timeline_isolate_release(...) TIMELINE_OR_VOID_(timeline_isolate_release, __VA_ARGS__)
#define timeline_isolate_id(...) TIMELINE_OR_(0U, timeline_isolate_id, __VA_ARGS__)
#define timeline_isolate_name(...) TIMELINE_OR_("", timeline_isolate_name, __VA_ARGS__)
#define timeline_isolate_created(...) TIMELINE_OR_(0U, timeline_isolate_created, __VA_ARGS__)
#define timeline_clear(...) TIMELINE_OR_VOID_(timeline_clear, __VA_ARGS__)
#define timeline_capacity_bytes(...) TIMELINE_OR_(0U, timeline_capacity_bytes, __VA_ARGS__)
#define timeline_set_thread_name(...) TIMELINE_OR_VOID_(timeline_set_thread_name, __VA_ARGS__)
#define timeline_declare_stream(...) TIMELINE_OR_OK_(timeline_declare_stream, __VA_ARGS__)
#define timeline_stream(...) TIMELINE_OR_NULL_(timeline_stream, __VA_ARGS__)
#define timeline_builtin_stream(...) TIMELINE_OR_NULL_(timeline_builtin_stream, __VA_ARGS__)
#define timeline_stream_name_at(...) TIMELINE_OR_NULL_(timeline_stream_name_at, __VA_ARGS__)
#define timeline_stream_name(...) TIMELINE_OR_("", timeline_stream_name, __VA_ARGS__)
#define timeline_stream_isolate(...) TIMELINE_OR_NULL_(timeline_stream_isolate, __VA_ARGS__)
#define timeline_stream_enabled(...) TIMELINE_OR_(false, timeline_stream_enabled, __VA_ARGS__)
#define timeline_stream_flag(...)                                                                  \
    TIMELINE_OR_(timeline_flag_off_(), timeline_stream_flag, __VA_ARGS__)
#define timeline_stream_set_enabled(...) TIMELINE_OR_VOID_(timeline_stream_set_enabled, __VA_ARGS__)
#define timeline_set_streams(...) TIMELINE_OR_OK_(timeline_set_streams, __VA_ARGS__)
#define timeline_enabled_streams(...) TIMELINE_OR_(0U, timeline_enabled_streams, __VA_ARGS__)
#define timeline_future_streams(...) TIMELINE_OR_(0U, timeline_future_streams, __VA_ARGS__)
#define timeline_stream_set_capacity(...) TIMELINE_OR_OK_(timeline_stream_set_capacity, __VA_ARGS__)
#define timeline_stream_set_threshold(...)                                                         \
    TIMELINE_OR_VOID_(timeline_stream_set_threshold, __VA_ARGS__)
#define timeline_stream_set_cpu_recorded(...)                                                      \
    TIMELINE_OR_VOID_(timeline_stream_set_cpu_recorded, __VA_ARGS__)
#define timeline_isolate_ids(...) TIMELINE_OR_(0U, timeline_isolate_ids, __VA_ARGS__)
#define timeline_isolate_borrow(...) TIMELINE_OR_NULL_(timeline_isolate_borrow, __VA_ARGS__)
#define timeline_isolate_give_back(...) TIMELINE_OR_VOID_(timeline_isolate_give_back, __VA_ARGS__)
#define timeline_observer_add(...) TIMELINE_OR_VOID_(timeline_observer_add, __VA_ARGS__)
#define timeline_observer_remove(...) TIMELINE_OR_VOID_(timeline_observer_remove, __VA_ARGS__)
#define timeline_format(...) TIMELINE_OR_ZERO_(TimelineValue, timeline_format, __VA_ARGS__)
#define timeline_label(...) TIMELINE_OR_(0U, timeline_label, __VA_ARGS__)
#define timeline_label_at(...) TIMELINE_OR_(0U, timeline_label_at, __VA_ARGS__)
#define timeline_begin(...) TIMELINE_OR_ZERO_(TimelineEvent, timeline_begin, __VA_ARGS__)
#define timeline_begin_named(...)                                                                  \
    TIMELINE_OR_ZERO_(TimelineEvent, timeline_begin_named, __VA_ARGS__)
#define timeline_end(...) TIMELINE_OR_VOID_(timeline_end, __VA_ARGS__)
#define timeline_end_unwound(...) TIMELINE_OR_VOID_(timeline_end_unwound, __VA_ARGS__)
#define timeline_end_alone(...) TIMELINE_OR_VOID_(timeline_end_alone, __VA_ARGS__)
#define timeline_phase(...) TIMELINE_OR_ZERO_(TimelineEvent, timeline_phase, __VA_ARGS__)
#define timeline_add_args(...) TIMELINE_OR_VOID_(timeline_add_args, __VA_ARGS__)
#define timeline_innermost(...) TIMELINE_OR_ZERO_(TimelineEvent, timeline_innermost, __VA_ARGS__)
#define timeline_emit(...) TIMELINE_OR_ZERO_(TimelineEvent, timeline_emit, __VA_ARGS__)
#define timeline_new_id(...) TIMELINE_OR_(0U, timeline_new_id, __VA_ARGS__)
#define timeline_mark(...) TIMELINE_OR_ZERO_(TimelineMark, timeline_mark, __VA_ARGS__)
#define timeline_unwind(...) TIMELINE_OR_VOID_(timeline_unwind, __VA_ARGS__)
#define timeline_suspend(...) TIMELINE_OR_ZERO_(TimelineSuspension, timeline_suspend, __VA_ARGS__)
#define timeline_resume(...) TIMELINE_OR_VOID_(timeline_resume, __VA_ARGS__)
#define timeline_abandon(...) TIMELINE_OR_VOID_(timeline_abandon, __VA_ARGS__)
#define timeline_switch_fiber(...) TIMELINE_OR_VOID_(timeline_switch_fiber, __VA_ARGS__)
#define timeline_abandon_fiber(...) TIMELINE_OR_VOID_(timeline_abandon_fiber, __VA_ARGS__)
#define timeline_set_running(...) TIMELINE_OR_ZERO_(TimelineRunning, timeline_set_running, __VA_ARGS__)
#define timeline_give_stack(...) TIMELINE_OR_VOID_(timeline_give_stack, __VA_ARGS__)
#define timeline_set_sample_rate(...) TIMELINE_OR_OK_(timeline_set_sample_rate, __VA_ARGS__)
#define timeline_pool_create(...) TIMELINE_OR_NULL_(timeline_pool_create, __VA_ARGS__)
#define timeline_pool_destroy(...) TIMELINE_OR_VOID_(timeline_pool_destroy, __VA_ARGS__)
#define timeline_pool_allocate(...) TIMELINE_OR_VOID_(timeline_pool_allocate, __VA_ARGS__)
#define timeline_pool_free(...) TIMELINE_OR_VOID_(timeline_pool_free, __VA_ARGS__)
#define timeline_pool_live_bytes(...) TIMELINE_OR_(0, timeline_pool_live_bytes, __VA_ARGS__)
#define timeline_pool_take_sampler(...) TIMELINE_OR_NULL_(timeline_pool_take_sampler, __VA_ARGS__)
#define timeline_sampler_report(...) TIMELINE_OR_(false, timeline_sampler_report, __VA_ARGS__)
#define timeline_track_objects(...) TIMELINE_OR_OK_(timeline_track_objects, __VA_ARGS__)
#define timeline_object(...) TIMELINE_OR_ZERO_(TimelineValue, timeline_object, __VA_ARGS__)
#define timeline_visit_objects(...) TIMELINE_OR_VOID_(timeline_visit_objects, __VA_ARGS__)
#define timeline_snapshot(...) TIMELINE_OR_NULL_(timeline_snapshot, __VA_ARGS__)
#define timeline_trace_part(...) TIMELINE_OR_NULL_(timeline_trace_part, __VA_ARGS__)
#define timeline_trace_free(...) TIMELINE_OR_VOID_(timeline_trace_free, __VA_ARGS__)
#define timeline_trace_bytes(...) TIMELINE_OR_(0U, timeline_trace_bytes, __VA_ARGS__)
#define timeline_trace_isolate(...) TIMELINE_OR_NULL_(timeline_trace_isolate, __VA_ARGS__)
#define timeline_trace_thread_name(...) TIMELINE_OR_("", timeline_trace_thread_name, __VA_ARGS__)
#define timeline_trace_source(...)                                                                 \
    TIMELINE_OR_ZERO_(TimelineSource, timeline_trace_source, __VA_ARGS__)
#define timeline_trace_each(...) TIMELINE_OR_(false, timeline_trace_each, __VA_ARGS__)
#define timeline_write(...) TIMELINE_OR_OK_(timeline_write, __VA_ARGS__)
#define timeline_write_file(...) TIMELINE_OR_OK_(timeline_write_file, __VA_ARGS__)
#define timeline_write_fd(...) TIMELINE_OR_OK_(timeline_write_fd, __VA_ARGS__)
#define timeline_write_callback(...) TIMELINE_OR_OK_(timeline_write_callback, __VA_ARGS__)
#define timeline_format_of(...) TIMELINE_OR_ZERO_(TimelineFormat, timeline_format_of, __VA_ARGS__)
#define timeline_trace_write(...) TIMELINE_OR_OK_(timeline_trace_write, __VA_ARGS__)
#define timeline_export_open(...) TIMELINE_OR_NULL_(timeline_export_open, __VA_ARGS__)
#define timeline_export_next(...) TIMELINE_OR_OK_(timeline_export_next, __VA_ARGS__)
#define timeline_export_extent(...)                                                                \
    TIMELINE_OR_ZERO_(TimelineWindow, timeline_export_extent, __VA_ARGS__)
#define timeline_export_close(...) TIMELINE_OR_VOID_(timeline_export_close, __VA_ARGS__)
#define timeline_trace_read(...) TIMELINE_OR_NULL_(timeline_trace_read, __VA_ARGS__)
#define timeline_trace_was_cut(...) TIMELINE_OR_(false, timeline_trace_was_cut, __VA_ARGS__)
#define timeline_recording_start(...) TIMELINE_OR_NULL_(timeline_recording_start, __VA_ARGS__)
#define timeline_recording_stop(...) TIMELINE_OR_OK_(timeline_recording_stop, __VA_ARGS__)
#define timeline_recording_status(...) TIMELINE_OR_OK_(timeline_recording_status, __VA_ARGS__)
#define timeline_sink_start(...) TIMELINE_OR_NULL_(timeline_sink_start, __VA_ARGS__)
#define timeline_sink_stop(...) TIMELINE_OR_(0U, timeline_sink_stop, __VA_ARGS__)
#define timeline_feed_open(...) TIMELINE_OR_NULL_(timeline_feed_open, __VA_ARGS__)
#define timeline_feed_take(...) TIMELINE_OR_NULL_(timeline_feed_take, __VA_ARGS__)
#define timeline_feed_take_native(...) TIMELINE_OR_OK_(timeline_feed_take_native, __VA_ARGS__)
#define timeline_feed_hide_origin(...) TIMELINE_OR_VOID_(timeline_feed_hide_origin, __VA_ARGS__)
#define timeline_feed_close(...) TIMELINE_OR_VOID_(timeline_feed_close, __VA_ARGS__)
#define timeline_trigger_start(...) TIMELINE_OR_NULL_(timeline_trigger_start, __VA_ARGS__)
#define timeline_trigger_fire(...) TIMELINE_OR_VOID_(timeline_trigger_fire, __VA_ARGS__)
#define timeline_trigger_stop(...) TIMELINE_OR_OK_(timeline_trigger_stop, __VA_ARGS__)
#define timeline_crash_file_start(...) TIMELINE_OR_OK_(timeline_crash_file_start, __VA_ARGS__)
#define timeline_crash_file_path(...) TIMELINE_OR_NULL_(timeline_crash_file_path, __VA_ARGS__)
#define timeline_crash_file_remove(...) TIMELINE_OR_VOID_(timeline_crash_file_remove, __VA_ARGS__)
#define timeline_configure(...) TIMELINE_OR_OK_(timeline_configure, __VA_ARGS__)
#define timeline_configure_from_environment(...)                                                   \
    TIMELINE_OR_OK_(timeline_configure_from_environment, __VA_ARGS__)
#define timeline_safe_point(...) TIMELINE_OR_VOID_(timeline_safe_point, __VA_ARGS__)
#define timeline_configure_finish(...) TIMELINE_OR_OK_(timeline_configure_finish, __VA_ARGS__)
#define timeline_parse_duration(...) TIMELINE_OR_OK_(timeline_parse_duration, __VA_ARGS__)
#define timeline_parse_capacity(...) TIMELINE_OR_OK_(timeline_parse_capacity, __VA_ARGS__)
#define timeline_profile_start(...) TIMELINE_OR_OK_(timeline_profile_start, __VA_ARGS__)
#define timeline_profile_reset(...) TIMELINE_OR_VOID_(timeline_profile_reset, __VA_ARGS__)
#define timeline_profile_read(...) TIMELINE_OR_NULL_(timeline_profile_read, __VA_ARGS__)
#define timeline_profile_from_trace(...) TIMELINE_OR_NULL_(timeline_profile_from_trace, __VA_ARGS__)
#define timeline_profile_merge(...) TIMELINE_OR_OK_(timeline_profile_merge, __VA_ARGS__)
#define timeline_profile_root(...) TIMELINE_OR_NULL_(timeline_profile_root, __VA_ARGS__)
#define timeline_profile_print(...) TIMELINE_OR_OK_(timeline_profile_print, __VA_ARGS__)
#define timeline_profile_free(...) TIMELINE_OR_VOID_(timeline_profile_free, __VA_ARGS__)
#define timeline_log(...) TIMELINE_OR_VOID_(timeline_log, __VA_ARGS__)
/* clang-format on */

#endif
