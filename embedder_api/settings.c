#include "embedder_api/crash_file.h"
#include "embedder_api/defaults.h"
#include "embedder_api/settings_text.h"
#include "embedder_api/switches.h"
#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/base/heap.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/isolates/streams.h"

#include <stdlib.h>
#include <string.h>
#include <timeline.h>

/* In the order that they are applied: the crash file before any thread starts, and `out`, which
 * replaces a file, after all else that the OS may refuse. */
typedef enum Setting {
    SETTING_CRASH_DIR,
    SETTING_SERVICE,
    SETTING_TRIGGER,
    SETTING_OUT,
    SETTING_DIR,
    SETTING_CAPACITY,
    SETTING_STREAMS,
    SETTING_COUNT
} Setting;

static const struct {
    char name[10], variable[19];
    uint8_t offset;
} setting_names[SETTING_COUNT] = {
    {"crash-dir", "TIMELINE_CRASH_DIR", offsetof(TimelineSettings, crash_dir)},
    {"service", "TIMELINE_SERVICE", offsetof(TimelineSettings, service)},
    {"trigger", "TIMELINE_TRIGGER", offsetof(TimelineSettings, trigger)},
    {"out", "TIMELINE_OUT", offsetof(TimelineSettings, out)},
    {"dir", "TIMELINE_DIR", offsetof(TimelineSettings, dir)},
    {"capacity", "TIMELINE_CAPACITY", offsetof(TimelineSettings, capacity)},
    {"streams", "TIMELINE_STREAMS", offsetof(TimelineSettings, streams)}};

/* What settings have started. The same text again, as from a host and its module, changes nothing.
 */
typedef struct Started {
    uint32_t pid;
    TimelineRecording *recording;
    TimelineTrigger *trigger;
    char *out_text, *trigger_text;
} Started;

/* Whoever exchanges it out owns it. Each exchange acquires from, and releases to, the others. */
static Started *started_by_settings;

typedef struct Plan {
    const char *text[SETTING_COUNT];   /* NULL leaves a setting alone */
    const char *origin[SETTING_COUNT]; /* its name or its variable */
    TimelineServeFn serve;
    size_t capacity;
    uint16_t port;
    TimelineTriggerOptions trigger;
    Started *started;
} Plan;

static TimelineStatus started_stop_recording(Started *started) {
    TimelineStatus status =
        started->recording ? timeline_recording_stop(started->recording) : TIMELINE_OK;
    heap_free(started->out_text);
    started->recording = NULL;
    started->out_text = NULL;
    return status;
}

static TimelineStatus started_stop_trigger(Started *started) {
    TimelineStatus status =
        started->trigger ? timeline_trigger_stop(started->trigger) : TIMELINE_OK;
    heap_free(started->trigger_text);
    started->trigger = NULL;
    started->trigger_text = NULL;
    return status;
}

/* The recording's error, if both have one, is the last to be set. */
static TimelineStatus started_finish(Started *started) {
    if (!started)
        return TIMELINE_OK;
    TimelineStatus of_trigger = started_stop_trigger(started);
    TimelineStatus of_recording = started_stop_recording(started);
    heap_free(started);
    return of_recording != TIMELINE_OK ? of_recording : of_trigger;
}

TimelineStatus timeline_configure_finish(void) {
    return started_finish(EXCHANGE_ACQ_REL(started_by_settings, NULL));
}

/* A stream's name may hold a colon, and a duration cannot. */
static TimelineStatus plan_check_trigger(Plan *plan, const char *text) {
    const char *colon = strrchr(text, ':');
    if (!colon)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "\"%.100s\" is not STREAM:DURATION, as in GC:20ms", text);
    plan->trigger.stream = timeline_stream_name_at(streams_find(text, (size_t)(colon - text)));
    if (!plan->trigger.stream)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "there is no stream named \"%.*s\"",
                             (int)(colon - text), text);
    return timeline_parse_duration(colon + 1, &plan->trigger.longer_than);
}

static TimelineStatus plan_check(Plan *plan, Setting setting) {
    const char *text = plan->text[setting];
    switch (setting) {
    case SETTING_SERVICE:
        return plan->serve ? settings_parse_port(text, &plan->port)
                           : timeline_fail(TIMELINE_ERROR_ARGUMENT,
                                           "this program was built without the service");
    case SETTING_TRIGGER:
        return plan_check_trigger(plan, text);
    case SETTING_CAPACITY:
        return timeline_parse_capacity(text, &plan->capacity);
    case SETTING_STREAMS:
        return switches_check_list(text);
    default:
        return TIMELINE_OK;
    }
}

static TimelineStatus plan_start_trigger(Plan *plan, const char *text) {
    Started *started = plan->started;
    if (started->trigger && strcmp(started->trigger_text, text) == 0)
        return TIMELINE_OK;
    const char *directory = plan->text[SETTING_DIR] ? plan->text[SETTING_DIR] : ".";
    TimelineStatus status = started_stop_trigger(started);
    if (status != TIMELINE_OK)
        return status;
    started->trigger_text = heap_copy_string(text);
    if (started->trigger_text)
        started->trigger = timeline_trigger_start(TIMELINE_ALL_ISOLATES, directory, &plan->trigger);
    return started->trigger ? TIMELINE_OK : error_last_status();
}

static TimelineStatus plan_start_recording(Plan *plan, const char *path) {
    Started *started = plan->started;
    if (started->recording && strcmp(started->out_text, path) == 0)
        return TIMELINE_OK;
    TimelineStatus status = started_stop_recording(started);
    if (status != TIMELINE_OK)
        return status;
    started->out_text = heap_copy_string(path);
    if (started->out_text)
        started->recording = timeline_recording_start(TIMELINE_ALL_ISOLATES, path, NULL);
    return started->recording ? TIMELINE_OK : error_last_status();
}

static TimelineStatus plan_apply(Plan *plan, Setting setting) {
    const char *text = plan->text[setting];
    switch (setting) {
    case SETTING_CRASH_DIR:
        return crash_file_keep_for_each_process(text);
    case SETTING_SERVICE:
        return plan->serve(plan->port);
    case SETTING_TRIGGER:
        return plan_start_trigger(plan, text);
    case SETTING_OUT:
        return plan_start_recording(plan, text);
    case SETTING_DIR:
        return defaults_set_directory(text);
    case SETTING_CAPACITY:
        return defaults_set_capacity(plan->capacity);
    default:
        return timeline_set_streams(TIMELINE_ALL_ISOLATES, text);
    }
}

static TimelineStatus plan_for_each(Plan *plan, TimelineStatus (*step)(Plan *, Setting)) {
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        TimelineStatus status = plan->text[setting] ? step(plan, setting) : TIMELINE_OK;
        if (status != TIMELINE_OK)
            return error_prefix(status, plan->origin[setting]);
    }
    return TIMELINE_OK;
}

static void plan_gather(Plan *plan, const TimelineSettings *settings) {
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        const char *text;
        memcpy(&text, (const char *)settings + setting_names[setting].offset, sizeof text);
        plan->origin[setting] = setting_names[setting].name;
        if (!text && settings->use_environment) {
            plan->origin[setting] = setting_names[setting].variable;
            text = secure_getenv(plan->origin[setting]); /* these name files to replace */
        }
        plan->text[setting] = text && text[0] ? text : NULL;
    }
}

static TimelineStatus plan_carry_out(Plan *plan) {
    Started *started = EXCHANGE_ACQ_REL(started_by_settings, NULL);
    if (started && started->pid != os_process_id()) {
        started_finish(started);
        started = NULL;
    }
    if (!started && (plan->text[SETTING_OUT] || plan->text[SETTING_TRIGGER])) {
        started = heap_allocate_zeroed(1, sizeof *started);
        if (!started)
            return TIMELINE_ERROR_MEMORY;
        started->pid = os_process_id();
    }
    plan->started = started;
    TimelineStatus status = plan_for_each(plan, plan_apply);
    if (status == TIMELINE_OK && plan->trigger.stream)
        status = switches_add_for_all(plan->trigger.stream); /* or it would never fire */
    started_finish(EXCHANGE_ACQ_REL(started_by_settings, started));
    return status;
}

TimelineStatus timeline_configure(const TimelineSettings *settings) {
    if (!settings)
        return TIMELINE_OK;
    Plan plan = {.serve = settings->serve};
    plan_gather(&plan, settings);
    TimelineStatus status = plan_for_each(&plan, plan_check);
    return status == TIMELINE_OK ? plan_carry_out(&plan) : status;
}

TimelineStatus timeline_configure_from_environment(TimelineServeFn serve) {
    return timeline_configure(&(TimelineSettings){.use_environment = true, .serve = serve});
}
