#include "embedder_api/started.h"

#include "embedder_api/recording.h"
#include "embedder_api/settings_text.h"
#include "embedder_api/succession.h"
#include "embedder_api/switches.h"
#include "embedder_api/trigger.h"
#include "runtime/base/error.h"
#include "runtime/base/heap.h"
#include "runtime/platform/file.h"
#include "runtime/platform/root.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/stand_in.h"

#include <string.h>
#include <timeline.h>

/* A setting as it was given, and the absolute pattern of the path that it writes to. */
typedef struct Given {
    const char *setting;
    char *text, *pattern;
} Given;

typedef struct Started {
    Given out, rules;
    bool drop_when_behind;
    TimelineRecording *recording;
    TimelineTrigger *trigger;
    bool trigger_is_inherited;
} Started;

typedef struct Served {
    const char *setting;
    TimelineServeFn serve;
    uint16_t port;
    bool is_inherited;
} Served;

static Mutex started_lock; /* guards both */
static Started started;
static Served served;

static TimelineStatus given_set(Given *given, const char *setting, const char *text,
                                const char *path) {
    *given = (Given){setting, heap_copy_string(text), file_absolute_pattern(path)};
    return given->text && given->pattern ? TIMELINE_OK : error_last_status();
}

static void given_clear(Given *given) {
    heap_free(given->text);
    heap_free(given->pattern);
    *given = (Given){0};
}

/* ---- The recording ---- */

static TimelineStatus started_start_recording(RecordingName name) {
    char *path = file_expand_pattern(started.out.pattern);
    TimelineRecordingOptions options = {.drop_when_behind = started.drop_when_behind};
    started.recording = path ? recording_start(TIMELINE_ALL_ISOLATES, path, &options, name) : NULL;
    if (started.recording && !thread_role.signal_safe && !file_is_stream(path))
        crash_file_keep_tails(TAIL_OF_RECORDING, started.out.pattern);
    heap_free(path);
    if (!started.recording)
        return error_last_status();
    worker_speak_for(&recording_consumer(started.recording)->worker, started.out.setting);
    return TIMELINE_OK;
}

/* The caller hears of a failure, so it is not printed. */
static TimelineStatus started_stop_recording(Started *old) {
    TimelineStatus status = TIMELINE_OK;
    if (old->recording) {
        worker_speak_for(&recording_consumer(old->recording)->worker, NULL);
        status = timeline_recording_stop(old->recording);
    }
    old->recording = NULL;
    given_clear(&old->out);
    return status;
}

TimelineStatus started_set_recording(const char *setting, const char *path, bool drop_when_behind) {
    mutex_acquire(&started_lock);
    TimelineStatus status = TIMELINE_OK;
    if (!started.recording || strcmp(started.out.text, path) != 0) {
        status = started_stop_recording(&started);
        started.drop_when_behind = drop_when_behind;
        if (status == TIMELINE_OK)
            status = given_set(&started.out, setting, path, path);
        if (status == TIMELINE_OK)
            status = started_start_recording(RECORDING_NAME_UNLESS_IN_USE);
    }
    mutex_release(&started_lock);
    return status;
}

/* Returns whether there is a recording, and it has caught up. */
static bool started_flush_locked(void) {
    if (LOAD_RELAXED(child_is_silent))
        return false;
    workers_stand_in();
    return started.recording && consumer_flush(recording_consumer(started.recording));
}

/* A handler of a fatal signal may call this, from inside the library. */
void started_flush(void) {
    if (thread_role.mutexes != 0)
        return;
    Interruptions before;
    signal_safe_begin(&before);
    mutex_acquire(&started_lock);
    started_flush_locked();
    mutex_release(&started_lock);
    signal_safe_end(&before);
}

void started_give_up_if_stalled(void) {
    mutex_acquire(&started_lock);
    Consumer *consumer = started.recording ? recording_consumer(started.recording) : NULL;
    if (consumer && started.drop_when_behind && consumer_has_stalled(consumer)) {
        worker_abandon(&consumer->worker);
        timeline_fail(TIMELINE_ERROR_IO, "%.320s takes nothing more, and is left unfinished",
                      started.out.text);
        setting_print_failure(started.out.setting);
    }
    mutex_release(&started_lock);
}

/* ---- The trigger ---- */

TimelineStatus started_check_trigger(const char *text) {
    return trigger_rules_parse(text, &(WatchRules){0});
}

TimelineStatus started_enable_trigger_streams(const char *text) {
    WatchRules rules;
    TimelineStatus status = trigger_rules_parse(text, &rules);
    for (uint64_t set = rules.streams; set != 0 && status == TIMELINE_OK; set &= set - 1)
        status = switches_add_for_all(timeline_stream_name_at((size_t)__builtin_ctzll(set)));
    return status;
}

static TimelineStatus started_start_trigger(void) {
    static const TimelineTriggerOptions defaults;
    WatchRules rules;
    char *directory = trigger_rules_parse(started.rules.text, &rules) == TIMELINE_OK
                          ? file_expand_pattern(started.rules.pattern)
                          : NULL;
    started.trigger =
        directory ? trigger_start(TIMELINE_ALL_ISOLATES, directory, &defaults, &rules) : NULL;
    started.trigger_is_inherited = false;
    heap_free(directory);
    if (!started.trigger)
        return error_last_status();
    worker_speak_for((Worker *)started.trigger, started.rules.setting);
    return TIMELINE_OK;
}

static TimelineStatus started_stop_trigger(Started *old) {
    TimelineStatus status = TIMELINE_OK;
    if (old->trigger) {
        worker_speak_for((Worker *)old->trigger, NULL);
        status = timeline_trigger_stop(old->trigger);
    }
    old->trigger = NULL;
    old->trigger_is_inherited = false;
    given_clear(&old->rules);
    return status;
}

TimelineStatus started_set_trigger(const char *setting, const char *text, const char *directory) {
    mutex_acquire(&started_lock);
    TimelineStatus status = TIMELINE_OK;
    if (!started.trigger || strcmp(started.rules.text, text) != 0) {
        status = started_stop_trigger(&started);
        if (status == TIMELINE_OK)
            status = given_set(&started.rules, setting, text, directory);
        if (status == TIMELINE_OK)
            status = started_start_trigger();
    }
    mutex_release(&started_lock);
    return status;
}

/* The recording's error, if both have one, is the last to be set. */
TimelineStatus timeline_configure_finish(void) {
    mutex_acquire(&started_lock);
    Started old = started;
    started = (Started){0};
    mutex_release(&started_lock);
    TimelineStatus of_trigger = started_stop_trigger(&old);
    TimelineStatus of_recording = started_stop_recording(&old);
    crash_file_end_recording_tails();
    return of_recording != TIMELINE_OK ? of_recording : of_trigger;
}

/* ---- The service ---- */

TimelineStatus started_set_service(const char *setting, TimelineServeFn serve, uint16_t port) {
    TimelineStatus status = serve(port);
    mutex_acquire(&started_lock);
    if (status == TIMELINE_OK)
        served = (Served){setting, serve, port, false};
    mutex_release(&started_lock);
    return status;
}

void timeline_forget_service_(void) {
    mutex_acquire(&started_lock);
    served = (Served){0};
    mutex_release(&started_lock);
}

/* ---- Forks ---- */

/* The parent may be about to leave by _exit, as that of a daemon does. */
const RecordingFile *started_before_fork(void) {
    mutex_acquire(&started_lock);
    if (started.trigger && !started.trigger_is_inherited && succession_next_fork_is_early())
        trigger_flush(started.trigger);
    return started_flush_locked() ? recording_current_file(started.recording) : NULL;
}

static void started_resume_recording(void) {
    timeline_recording_stop(started.recording);
    bool names_process = strstr(started.out.text, "%p") != NULL;
    if (started_start_recording(names_process ? RECORDING_NAME_UNLESS_TAKEN : RECORDING_NAME_OWN) !=
        TIMELINE_OK)
        setting_print_failure(started.out.setting);
}

void started_after_fork(bool child) {
    if (child) {
        started_lock.sleepers = 0;
        if (started.recording)
            started_resume_recording();
        started.trigger_is_inherited = started.trigger != NULL;
        served.is_inherited = served.serve != NULL;
    }
    mutex_release(&started_lock);
}

/* The parent's watch goes last, so that no span begins unwatched. */
void started_resume_trigger(void) {
    mutex_acquire(&started_lock);
    TimelineTrigger *inherited = started.trigger_is_inherited ? started.trigger : NULL;
    if (inherited && started_start_trigger() != TIMELINE_OK)
        setting_print_failure(started.rules.setting);
    if (inherited)
        timeline_trigger_stop(inherited);
    mutex_release(&started_lock);
}

void started_resume_service(void) {
    mutex_acquire(&started_lock);
    Served wanted = served;
    served.is_inherited = false;
    mutex_release(&started_lock);
    if (wanted.is_inherited && wanted.serve(wanted.port) != TIMELINE_OK)
        setting_print_failure(wanted.setting);
}
