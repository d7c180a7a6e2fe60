/* A trigger copies the ring as soon as its watch rings, and writes the copy as soon as its interval
 * allows, so a slow operation in the quiet time is late but not lost. */
#include "embedder_api/trigger.h"

#include "embedder_api/kept_files.h"
#include "embedder_api/worker.h"
#include "embedder_api/write.h"
#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/base/text.h"
#include "runtime/platform/file.h"
#include "runtime/platform/mutex.h"
#include "runtime/platform/os.h"
#include "runtime/platform/root.h"
#include "runtime/recorder/metrics/metrics.h"

#include <errno.h>
#include <stdio.h>
#include <timeline.h>

enum {
    TRIGGER_SECOND_NS = 1000 * 1000 * 1000,
    TRIGGER_DEFAULT_FILES = 20,
    TRIGGER_DEFAULT_BYTES = 256 << 20,
    LOOK_INTERVAL_NS = TRIGGER_SECOND_NS / 4,
    /* What ends sooner after passing its limit fires only then, and so makes just one file. */
    LOOK_PATIENCE_NS = TRIGGER_SECOND_NS / 2
};

typedef struct Copy {
    TimelineTrace *trace;
    Causes *causes;
} Copy;

struct TimelineTrigger {
    Worker worker;
    TimelineObserver observer;
    Watch *watch;
    char *directory;
    TimelineTriggerOptions options;
    bool has_rules;

    /* The thread's own. */
    KeptFiles files;
    uint64_t next_write, next_look;

    Mutex lock;            /* for what follows; never held during a call to the host */
    Bell copied;           /* rings after each copy */
    uint32_t copying;      /* the isolate that the thread is copying, ANY_ISOLATE, or 0 */
    bool copying_all;      /* an ending isolate's thread is doing so in its place */
    Copy held[2];          /* the first copy that waits for its turn, and a later one */
    uint64_t looked_until; /* what was open, and passed its limit before this, has fired */
    uint64_t lost_causes;
    bool is_hurried; /* from trigger_flush until the thread has done so */
};

static void copy_free(Copy copy) {
    timeline_trace_free(copy.trace);
    causes_free(copy.causes);
}

/* Whether nothing has left the rings between two copies of the same isolates. */
static bool trigger_supersedes(const TimelineTrace *later, const TimelineTrace *earlier) {
    for (size_t i = 0; i < earlier->isolates.count; i++) {
        const TimelineIsolateInfo *was = &earlier->isolates.items[i];
        const TimelineIsolateInfo *now = trace_find_isolate(later, was->id);
        if (!now || now->overwritten != was->overwritten || now->kept < was->kept)
            return false;
    }
    return true;
}

/* Of two copies that cannot both wait, the later stays, unless it is of another isolate and less
 * slow. */
static bool later_copy_wins(Copy earlier, Copy later) {
    uint32_t isolate = causes_isolate(earlier.causes);
    return later.causes->slowest_ns >= earlier.causes->slowest_ns ||
           (isolate != ANY_ISOLATE && trace_find_isolate(later.trace, isolate));
}

/* Holds a copy if it adds something. Returns the one that is left over, whose causes have passed to
 * the one that stands for it. */
static Copy trigger_hold(TimelineTrigger *trigger, Copy copy) {
    Copy *place = trigger->held;
    bool replaces = !place->trace || trigger_supersedes(copy.trace, place->trace);
    if (!replaces && !trigger_supersedes(place->trace, copy.trace)) {
        place++;
        replaces = !place->trace || later_copy_wins(*place, copy);
    }
    Copy left = replaces ? *place : copy;
    *place = replaces ? copy : *place;
    if (left.causes)
        causes_move(left.causes, ANY_ISOLATE, place->causes);
    return left;
}

/* Call it under the same hold of the lock that found the watch rung, so that no two threads copy
 * for one cause. NULL if out of memory. */
static Causes *trigger_take_causes(TimelineTrigger *trigger, uint32_t id) {
    Causes *causes = causes_create();
    watch_take(trigger->watch, id, causes);
    return causes;
}

/* Copies an isolate, or ANY_ISOLATE, for the causes that were taken there, which it consumes. */
static TimelineStatus trigger_copy(TimelineTrigger *trigger, uint32_t id, Causes *causes) {
    Copy copy = {NULL, causes};
    if (!copy.causes)
        return error_out_of_memory();
    TimelineIsolate *isolate =
        id == ANY_ISOLATE ? TIMELINE_ALL_ISOLATES : timeline_isolate_borrow(id);
    copy.trace = isolate ? timeline_snapshot(isolate, NULL) : NULL; /* it may have ended */
    TimelineStatus status = isolate && !copy.trace ? TIMELINE_ERROR_MEMORY : TIMELINE_OK;
    timeline_isolate_give_back(isolate);
    mutex_acquire(&trigger->lock);
    if (copy.trace && copy.trace->isolates.count != 0)
        copy = trigger_hold(trigger, copy);
    if (copy.causes)
        trigger->lost_causes += copy.causes->count + copy.causes->lost;
    mutex_release(&trigger->lock);
    copy_free(copy);
    return status;
}

static void trigger_copy_rung(TimelineTrigger *trigger) {
    mutex_acquire(&trigger->lock);
    uint32_t rung = trigger->copying = watch_rung(trigger->watch);
    Causes *causes = rung != 0 ? trigger_take_causes(trigger, rung) : NULL;
    mutex_release(&trigger->lock);
    if (rung == 0)
        return;
    worker_note(&trigger->worker, trigger_copy(trigger, rung, causes));
    mutex_acquire(&trigger->lock);
    trigger->copying = 0;
    mutex_release(&trigger->lock);
    bell_ring(&trigger->copied);
}

/* Returns where the next look starts, and lets it reach as far as `until`. */
static uint64_t trigger_advance_look(TimelineTrigger *trigger, uint64_t until) {
    mutex_acquire(&trigger->lock);
    uint64_t since = trigger->looked_until;
    trigger->looked_until = GREATER(since, until);
    mutex_release(&trigger->lock);
    return since;
}

/* Under the lock, which it lets go of meanwhile. */
static void trigger_await_copies_of(TimelineTrigger *trigger, uint32_t id) {
    while (selector_matches(trigger->copying, id) || trigger->copying_all) {
        uint32_t heard = bell_listen(&trigger->copied);
        mutex_release(&trigger->lock);
        bell_wait(&trigger->copied, heard, BELL_FOREVER);
        mutex_acquire(&trigger->lock);
    }
}

/* An isolate that rings and then ends can be copied only until its observers return. */
static void trigger_observe(TimelineObserver *observer, TimelineChange change,
                            TimelineIsolate *isolate) {
    TimelineTrigger *trigger =
        (void *)((char *)observer - offsetof(struct TimelineTrigger, observer));
    if (change != TIMELINE_ISOLATE_ENDED)
        return;
    uint32_t id = timeline_isolate_id(isolate);
    if (trigger->has_rules)
        watch_look_last(trigger->watch, id, trigger_advance_look(trigger, 0));
    mutex_acquire(&trigger->lock);
    trigger_await_copies_of(trigger, id);
    bool has_rung = watch_has_rung_for(trigger->watch, id);
    /* All are copied only in the thread's place, so that a storm does not slow each shutdown. */
    bool all = has_rung && !trigger->held[0].trace && watch_rung(trigger->watch) == ANY_ISOLATE;
    trigger->copying_all = all;
    uint32_t copied = all ? ANY_ISOLATE : id;
    Causes *causes = has_rung ? trigger_take_causes(trigger, copied) : NULL;
    mutex_release(&trigger->lock);
    if (!has_rung)
        return;
    trigger_copy(trigger, copied, causes); /* a failure counts its causes as lost */
    if (all) {
        mutex_acquire(&trigger->lock);
        trigger->copying_all = false;
        mutex_release(&trigger->lock);
        bell_ring(&trigger->copied);
    }
    bell_ring(watch_bell(trigger->watch));
}

/* Names the isolate and the slowest cause. A long name of the first is cut to leave room. */
static TimelineStatus trigger_write_file(const TimelineTrigger *trigger, const TimelineTrace *trace,
                                         char **path) {
    enum {
        ISOLATE_BYTES = 48
    };
    const char *isolate = trace->isolates.count == 1 ? trace->isolates.items->name : "all";
    const char *cause = trace->causes.count != 0 ? trace->causes.items->name : "";
    size_t length = strlen(isolate);
    if (*cause && length > ISOLATE_BYTES)
        length = text_cut_length(isolate, ISOLATE_BYTES);
    char stem[sizeof "trigger-" + sizeof trace->isolates.items->name +
              sizeof trace->causes.items->name];
    (void)snprintf(stem, sizeof stem, "trigger-%.*s%s%s", (int)length, isolate, *cause ? "-" : "",
                   cause);
    metrics_show_folder(trigger->directory);
    return write_into_directory(trace, trigger->directory, stem, trigger->options.format, path);
}

static TimelineStatus trigger_keep_file(TimelineTrigger *trigger, const char *path, size_t causes) {
    const TimelineTriggerOptions *options = &trigger->options;
    FileStatus file;
    uint64_t bytes = fs_status(path_from_root(path), &file) == 0 ? file.size : 0;
    TimelineStatus status =
        bytes <= options->max_bytes
            ? kept_files_add(&trigger->files, path, bytes)
            : timeline_fail(TIMELINE_ERROR_LIMIT,
                            "a trigger's file of %llu bytes is over its max_bytes",
                            (unsigned long long)bytes);
    if (status == TIMELINE_OK)
        kept_files_note_causes(&trigger->files, causes);
    else
        file_remove(path);
    kept_files_trim(&trigger->files, options->max_files, options->max_bytes);
    return status;
}

/* Returns the count so far. */
static uint64_t trigger_count_lost(TimelineTrigger *trigger, uint64_t causes) {
    mutex_acquire(&trigger->lock);
    uint64_t lost = trigger->lost_causes += causes;
    mutex_release(&trigger->lock);
    return lost + trigger->files.deleted_causes;
}

static TimelineStatus trigger_write(TimelineTrigger *trigger, Copy copy) {
    const TimelineTriggerOptions *options = &trigger->options;
    kept_files_trim(&trigger->files, GREATER(options->max_files - 1, 1), options->max_bytes);
    bool given = causes_give(copy.causes, copy.trace);
    size_t named = copy.trace->causes.count;
    copy.trace->losses.trigger_causes =
        trigger_count_lost(trigger, copy.causes->lost + copy.causes->count - named);
    char *path = NULL;
    TimelineStatus status =
        given ? trigger_write_file(trigger, copy.trace, &path) : TIMELINE_ERROR_MEMORY;
    if (status == TIMELINE_OK)
        status = trigger_keep_file(trigger, path, named);
    if (status != TIMELINE_OK)
        trigger_count_lost(trigger, named);
    heap_free(path);
    return status;
}

/* False if no copy is held. */
static bool trigger_write_held(TimelineTrigger *trigger) {
    mutex_acquire(&trigger->lock);
    Copy copy = trigger->held[0];
    trigger->held[0] = trigger->held[1];
    trigger->held[1] = (Copy){NULL, NULL};
    mutex_release(&trigger->lock);
    if (!copy.trace)
        return false;
    worker_note(&trigger->worker, trigger_write(trigger, copy));
    copy_free(copy);
    return true;
}

static bool trigger_holds_copy(TimelineTrigger *trigger) {
    mutex_acquire(&trigger->lock);
    bool holds = trigger->held[0].trace != NULL;
    mutex_release(&trigger->lock);
    return holds;
}

static void trigger_look(TimelineTrigger *trigger, uint64_t now) {
    uint64_t until = now - LESSER(now, LOOK_PATIENCE_NS);
    if (!watch_look(trigger->watch, (Interval){trigger_advance_look(trigger, until), until}))
        worker_note(&trigger->worker, TIMELINE_ERROR_MEMORY);
    trigger->next_look = now + LOOK_INTERVAL_NS;
}

/* While a copy waits, later causes stay with the watch, so that a storm of them wakes nobody. */
static void trigger_step(Worker *worker) {
    TimelineTrigger *trigger = (TimelineTrigger *)worker;
    uint64_t now = os_monotonic_ns();
    if (trigger->has_rules && now >= trigger->next_look)
        trigger_look(trigger, now);
    if (now >= trigger->next_write || !trigger_holds_copy(trigger))
        trigger_copy_rung(trigger);
    if (now >= trigger->next_write && trigger_write_held(trigger))
        trigger->next_write = os_monotonic_ns() + LESSER(trigger->options.min_interval, INT64_MAX);
}

static void trigger_write_all(TimelineTrigger *trigger) {
    trigger_copy_rung(trigger);
    while (trigger_write_held(trigger)) {
    }
}

static bool trigger_is_hurried(TimelineTrigger *trigger) {
    mutex_acquire(&trigger->lock);
    bool is_hurried = trigger->is_hurried;
    mutex_release(&trigger->lock);
    return is_hurried;
}

static void trigger_set_hurried(TimelineTrigger *trigger, bool is_hurried, Bell *told) {
    mutex_acquire(&trigger->lock);
    trigger->is_hurried = is_hurried;
    mutex_release(&trigger->lock);
    bell_ring(told);
}

void trigger_flush(TimelineTrigger *trigger) {
    if (!trigger->worker.thread)
        return;
    trigger_set_hurried(trigger, true, watch_bell(trigger->watch));
    for (uint64_t deadline = os_monotonic_ns() + WORKER_PATIENCE_NS;;) {
        uint32_t heard = bell_listen(&trigger->copied);
        uint64_t now = os_monotonic_ns();
        if (!trigger_is_hurried(trigger) || now >= deadline)
            return;
        bell_wait(&trigger->copied, heard, deadline - now);
    }
}

static void trigger_run(Worker *worker) {
    TimelineTrigger *trigger = (TimelineTrigger *)worker;
    Bell *bell = watch_bell(trigger->watch);
    for (uint32_t heard; heard = bell_listen(bell), !worker_is_stopping(worker);) {
        if (trigger_is_hurried(trigger)) {
            trigger_write_all(trigger);
            trigger_set_hurried(trigger, false, &trigger->copied);
        }
        trigger_step(worker);
        uint64_t due = trigger_holds_copy(trigger)       ? trigger->next_write
                       : watch_rung(trigger->watch) != 0 ? 0
                                                         : BELL_FOREVER;
        due = trigger->has_rules ? LESSER(due, trigger->next_look) : due;
        uint64_t now = os_monotonic_ns();
        if (now < due)
            bell_wait(bell, heard, due != BELL_FOREVER ? due - now : BELL_FOREVER);
    }
    if (trigger->has_rules &&
        !watch_look_last(trigger->watch, ANY_ISOLATE, trigger_advance_look(trigger, UINT64_MAX)))
        worker_note(worker, TIMELINE_ERROR_MEMORY);
    trigger_write_all(trigger);
    kept_files_forget(&trigger->files);
}

static void trigger_wake(Worker *worker) {
    bell_ring(watch_bell(((TimelineTrigger *)worker)->watch));
}

/* A stream's name may hold a colon, and a duration cannot. */
static TimelineStatus trigger_rule_parse(const char *text, size_t length, WatchRules *rules) {
    size_t colon = length;
    while (colon != 0 && text[colon - 1] != ':')
        colon--;
    if (colon == 0)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "\"%.*s\" is not STREAM:DURATION, as in GC:20ms",
                             (int)LESSER(length, 100), text);
    while (text[length - 1] == ' ')
        length--;
    char duration[102];
    (void)snprintf(duration, sizeof duration, "%.*s",
                   (int)LESSER(length - colon, sizeof duration - 1), text + colon);
    uint64_t limit;
    TimelineStatus status = timeline_parse_duration(duration, &limit);
    return status == TIMELINE_OK
               ? watch_rules_add(rules, (TimelineText){text, (uint32_t)colon - 1, false}, limit)
               : status;
}

TimelineStatus trigger_rules_parse(const char *text, WatchRules *rules) {
    *rules = (WatchRules){0};
    for (;; text++) {
        size_t length = strcspn(text, ",");
        TimelineStatus status = trigger_rule_parse(text, length, rules);
        text += length;
        if (status != TIMELINE_OK || !*text)
            return status;
    }
}

static const char *trigger_fault(const char *directory, const TimelineTriggerOptions *options) {
    if (!directory || !directory[0])
        return "a trigger needs a directory";
    if (!options->stream && options->longer_than != 0)
        return "a trigger's longer_than needs a stream";
    return (unsigned)options->format > TIMELINE_FORMAT_NATIVE ? "a trigger's format is unknown"
                                                              : NULL;
}

static bool trigger_prepare(TimelineTrigger *trigger, TimelineIsolate *isolate,
                            const char *directory, const WatchRules *rules) {
    TimelineTriggerOptions *options = &trigger->options;
    options->min_interval = options->min_interval ? options->min_interval : TRIGGER_SECOND_NS;
    options->max_files = options->max_files ? options->max_files : TRIGGER_DEFAULT_FILES;
    options->max_bytes = options->max_bytes ? options->max_bytes : TRIGGER_DEFAULT_BYTES;
    trigger->worker = (Worker){
        .run = trigger_run, .wake = trigger_wake, .step = trigger_step, .finishes_at_exit = true};
    trigger->observer.changed = trigger_observe;
    trigger->has_rules = rules->streams != 0;
    trigger->watch = watch_open(isolate, rules);
    trigger->directory = trigger->watch ? file_absolute_path(directory) : NULL;
    if (!trigger->directory || file_make_directory(directory) != TIMELINE_OK)
        return false;
    int code = fs_check_writable(path_from_root(directory));
    return code == 0 || error_from_os(code, "write in", directory) == TIMELINE_OK;
}

TimelineTrigger *trigger_start(TimelineIsolate *isolate, const char *directory,
                               const TimelineTriggerOptions *options, const WatchRules *rules) {
    const char *fault = trigger_fault(directory, options);
    if (fault) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "%s", fault);
        return NULL;
    }
    TimelineTrigger *trigger = heap_allocate_zeroed(1, sizeof *trigger);
    if (!trigger)
        return NULL;
    trigger->options = *options;
    if (trigger_prepare(trigger, isolate, directory, rules)) {
        timeline_observer_add(&trigger->observer);
        if (worker_start(&trigger->worker) == TIMELINE_OK)
            return trigger;
    }
    timeline_trigger_stop(trigger);
    return NULL;
}

TimelineTrigger *timeline_trigger_start(TimelineIsolate *isolate, const char *directory,
                                        const TimelineTriggerOptions *options) {
    TimelineTriggerOptions chosen = options ? *options : (TimelineTriggerOptions){0};
    WatchRules rules = {0};
    if (chosen.stream &&
        watch_rules_add(&rules, text_of(chosen.stream), chosen.longer_than) != TIMELINE_OK)
        return NULL;
    return trigger_start(isolate, directory, &chosen, &rules);
}

void timeline_trigger_fire(TimelineTrigger *trigger) {
    if (trigger)
        watch_ring_by_hand(trigger->watch);
}

TimelineStatus timeline_trigger_stop(TimelineTrigger *trigger) {
    if (!trigger)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the trigger is NULL");
    timeline_observer_remove(&trigger->observer);
    WorkerEnd end = worker_stop(&trigger->worker);
    if (end == WORKER_IS_CALLER)
        return TIMELINE_OK; /* from the host's callback: the thread still needs its memory */
    TimelineStatus status = TIMELINE_OK;
    if (end == WORKER_JOINED) {
        status = worker_report(&trigger->worker);
        copy_free(trigger->held[0]); /* an isolate may have ended after the exit */
        copy_free(trigger->held[1]);
    }
    watch_close(trigger->watch);
    heap_free(trigger->directory);
    heap_free(trigger);
    return status;
}
