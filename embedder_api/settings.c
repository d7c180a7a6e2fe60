/* Gathers settings, checks them all, and only then applies them. */
#include "embedder_api/crash_file.h"
#include "embedder_api/defaults.h"
#include "embedder_api/following.h"
#include "embedder_api/settings_text.h"
#include "embedder_api/started.h"
#include "embedder_api/switches.h"
#include "runtime/base/error.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/metrics/metrics.h"
#include "runtime/recorder/process.h"

#include <string.h>
#include <timeline.h>
#include <timeline/companions.h>

/* In the order that they are applied: the crash file and metrics before any thread starts, and
 * `out`, which replaces a file, after all else that the OS may refuse. */
typedef enum Setting {
    SETTING_TAGS,
    SETTING_CRASH_DIR,
    SETTING_METRICS,
    SETTING_SERVICE,
    SETTING_TRIGGER,
    SETTING_OUT,
    SETTING_DIR,
    SETTING_CAPACITY,
    SETTING_SAMPLE_RATE,
    SETTING_STREAMS,
    SETTING_WHEN_BEHIND,
    SETTING_COUNT
} Setting;

static const struct {
    char name[12], variable[21];
    uint8_t offset;
} setting_names[SETTING_COUNT] = {
    {"tags", "TIMELINE_TAGS", offsetof(TimelineSettings, tags)},
    {"crash-dir", "TIMELINE_CRASH_DIR", offsetof(TimelineSettings, crash_dir)},
    {"metrics", "TIMELINE_METRICS", offsetof(TimelineSettings, metrics)},
    {"service", "TIMELINE_SERVICE", offsetof(TimelineSettings, service)},
    {"trigger", "TIMELINE_TRIGGER", offsetof(TimelineSettings, trigger)},
    {"out", "TIMELINE_OUT", offsetof(TimelineSettings, out)},
    {"dir", "TIMELINE_DIR", offsetof(TimelineSettings, dir)},
    {"capacity", "TIMELINE_CAPACITY", offsetof(TimelineSettings, capacity)},
    {"sample-rate", "TIMELINE_SAMPLE_RATE", offsetof(TimelineSettings, sample_rate)},
    {"streams", "TIMELINE_STREAMS", offsetof(TimelineSettings, streams)},
    {"when-behind", "TIMELINE_WHEN_BEHIND", offsetof(TimelineSettings, when_behind)}};

typedef struct Plan {
    const char *text[SETTING_COUNT];   /* NULL leaves a setting alone */
    const char *origin[SETTING_COUNT]; /* its name or its variable */
    TimelineServeFn serve;
    size_t capacity;
    uint32_t sample_rate;
    uint16_t port;
    bool drop_when_behind;
} Plan;

static TimelineStatus plan_check(Plan *plan, Setting setting) {
    const char *text = plan->text[setting];
    switch (setting) {
    case SETTING_SERVICE:
        return plan->serve ? settings_parse_port(text, &plan->port)
                           : timeline_fail(TIMELINE_ERROR_ARGUMENT,
                                           "this program was built without the service");
    case SETTING_TRIGGER:
        return started_check_trigger(text);
    case SETTING_CAPACITY:
        return timeline_parse_capacity(text, &plan->capacity);
    case SETTING_SAMPLE_RATE:
        return settings_parse_sample_rate(text, &plan->sample_rate);
    case SETTING_STREAMS:
        return switches_check_list(text);
    case SETTING_TAGS:
        return process_check_tags(text);
    case SETTING_WHEN_BEHIND:
        plan->drop_when_behind = strcmp(text, "drop") == 0;
        return plan->drop_when_behind || strcmp(text, "wait") == 0
                   ? TIMELINE_OK
                   : timeline_fail(TIMELINE_ERROR_ARGUMENT, "\"%.100s\" is neither wait nor drop",
                                   text);
    default:
        return TIMELINE_OK;
    }
}

static TimelineStatus plan_apply(Plan *plan, Setting setting) {
    const char *text = plan->text[setting], *origin = plan->origin[setting];
    switch (setting) {
    case SETTING_TAGS:
        return process_set_tags(text);
    case SETTING_CRASH_DIR:
        return crash_file_keep_for_each_process(text);
    case SETTING_METRICS:
        return metrics_configure(text);
    case SETTING_SERVICE:
        return started_set_service(origin, plan->serve, plan->port);
    case SETTING_TRIGGER:
        return started_set_trigger(origin, text,
                                   plan->text[SETTING_DIR] ? plan->text[SETTING_DIR] : ".");
    case SETTING_OUT:
        return started_set_recording(origin, text, plan->drop_when_behind);
    case SETTING_DIR:
        return defaults_set_directory(origin, text);
    case SETTING_CAPACITY:
        return defaults_set_capacity(plan->capacity);
    case SETTING_SAMPLE_RATE:
        return timeline_set_sample_rate(plan->sample_rate);
    case SETTING_STREAMS:
        return timeline_set_streams(TIMELINE_ALL_ISOLATES, text);
    default:
        return TIMELINE_OK;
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
            text = os_trusted_variable(plan->origin[setting]); /* these name files to replace */
        }
        plan->text[setting] = text && text[0] ? text : NULL;
    }
}

static TimelineStatus plan_carry_out(Plan *plan) {
    timeline_trust_stderr_();
    timeline_safe_point();
    TimelineStatus status = following_start();
    if (status == TIMELINE_OK)
        status = plan_for_each(plan, plan_apply);
    if (status == TIMELINE_OK && plan->text[SETTING_TRIGGER])
        status = started_enable_trigger_streams(plan->text[SETTING_TRIGGER]);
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
