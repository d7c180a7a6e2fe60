/* A trigger copies the ring as soon as its watch rings, and writes the copy as soon as its interval
 * allows, so a slow span in the quiet time is late but not lost. */
#include "embedder_api/kept_files.h"
#include "embedder_api/worker.h"
#include "embedder_api/write.h"
#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/platform/file.h"
#include "runtime/platform/mutex.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/operations/watch.h"
#include "runtime/trace/trace.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <timeline.h>
#include <unistd.h>

enum {
    TRIGGER_SECOND_NS = 1000 * 1000 * 1000,
    TRIGGER_DEFAULT_FILES = 20,
    TRIGGER_DEFAULT_BYTES = 256 << 20
};

struct TimelineTrigger {
    Worker worker;
    TimelineObserver observer;
    Watch *watch;
    uint32_t isolate; /* an id, or WATCH_ALL_ISOLATES; so is `copying` */
    char *directory;
    TimelineTriggerOptions options;
    KeptFiles files;
    Bell bell; /* rings at the stop, and after each copy */

    Mutex lock;             /* for what follows; never held during a call to the host */
    uint32_t copying;       /* what the thread took from the watch, and is copying */
    bool copying_all;       /* an ending isolate's thread is doing so in its place */
    TimelineTrace *held[2]; /* the first copy that waits for its turn, and the latest */
};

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

/* Copies an isolate, or all, and holds the copy if it adds something. */
static TimelineStatus trigger_copy(TimelineTrigger *trigger, uint32_t id) {
    bool all = id == WATCH_ALL_ISOLATES;
    TimelineIsolate *isolate = all ? TIMELINE_ALL_ISOLATES : timeline_isolate_borrow(id);
    if (!isolate)
        return TIMELINE_OK; /* it was fired by hand after its end */
    TimelineTrace *copy = timeline_snapshot(isolate, NULL);
    if (!all)
        timeline_isolate_give_back(isolate);
    if (!copy)
        return TIMELINE_ERROR_MEMORY;
    mutex_acquire(&trigger->lock);
    TimelineTrace **held = trigger->held;
    if (copy->isolates.count != 0 && !(held[0] && trigger_supersedes(held[0], copy))) {
        size_t place = held[0] && !trigger_supersedes(copy, held[0]);
        TimelineTrace *replaced = held[place];
        held[place] = copy;
        copy = replaced;
    }
    mutex_release(&trigger->lock);
    timeline_trace_free(copy);
    return TIMELINE_OK;
}

static void trigger_copy_rung(TimelineTrigger *trigger) {
    mutex_acquire(&trigger->lock);
    uint32_t rung = trigger->copying = watch_take(trigger->watch);
    mutex_release(&trigger->lock);
    if (rung == 0)
        return;
    worker_note(&trigger->worker, trigger_copy(trigger, rung));
    mutex_acquire(&trigger->lock);
    trigger->copying = 0;
    mutex_release(&trigger->lock);
    bell_ring(&trigger->bell);
}

/* An isolate that rings and then ends can be copied only until its observers return. */
static void trigger_observe(TimelineObserver *observer, TimelineChange change,
                            TimelineIsolate *isolate) {
    TimelineTrigger *trigger =
        (void *)((char *)observer - offsetof(struct TimelineTrigger, observer));
    if (change != TIMELINE_ISOLATE_ENDED)
        return;
    uint32_t id = timeline_isolate_id(isolate);
    mutex_acquire(&trigger->lock);
    while (trigger->copying == id || trigger->copying == WATCH_ALL_ISOLATES ||
           trigger->copying_all) {
        uint32_t heard = bell_listen(&trigger->bell);
        mutex_release(&trigger->lock);
        bell_wait(&trigger->bell, heard, BELL_FOREVER);
        mutex_acquire(&trigger->lock);
    }
    uint32_t rung = watch_take(trigger->watch);
    /* All are copied only in the thread's place, so that a storm does not slow each shutdown. */
    uint32_t wanted = rung == WATCH_ALL_ISOLATES && !trigger->held[0] ? rung : id;
    if (rung != 0 && rung != wanted)
        watch_ring(trigger->watch, rung);
    trigger->copying_all = wanted == WATCH_ALL_ISOLATES;
    mutex_release(&trigger->lock);
    if (rung != id && rung != WATCH_ALL_ISOLATES)
        return;
    if (trigger_copy(trigger, wanted) != TIMELINE_OK)
        watch_ring(trigger->watch, wanted);
    if (wanted == WATCH_ALL_ISOLATES) {
        mutex_acquire(&trigger->lock);
        trigger->copying_all = false;
        mutex_release(&trigger->lock);
        bell_ring(&trigger->bell);
    }
    watch_wake(trigger->watch);
}

static TimelineStatus trigger_write(TimelineTrigger *trigger, const TimelineTrace *copy) {
    const TimelineTriggerOptions *options = &trigger->options;
    char stem[sizeof "trigger-" + sizeof copy->isolates.items->name];
    (void)snprintf(stem, sizeof stem, "trigger-%s",
                   copy->isolates.count == 1 ? copy->isolates.items->name : "all");
    kept_files_trim(&trigger->files, GREATER(options->max_files - 1, 1), options->max_bytes);
    char *path;
    TimelineStatus status =
        write_into_directory(copy, trigger->directory, stem, options->format, &path);
    if (status != TIMELINE_OK)
        return status;
    struct stat info;
    uint64_t bytes = stat(path, &info) == 0 ? (uint64_t)info.st_size : 0;
    status = bytes <= options->max_bytes
                 ? kept_files_add(&trigger->files, path, bytes)
                 : timeline_fail(TIMELINE_ERROR_LIMIT,
                                 "a trigger's file of %llu bytes is over its max_bytes",
                                 (unsigned long long)bytes);
    if (status != TIMELINE_OK)
        (void)unlink(path);
    kept_files_trim(&trigger->files, options->max_files, options->max_bytes);
    heap_free(path);
    return status;
}

/* False if no copy is held. */
static bool trigger_write_held(TimelineTrigger *trigger) {
    mutex_acquire(&trigger->lock);
    TimelineTrace *copy = trigger->held[0];
    trigger->held[0] = trigger->held[1];
    trigger->held[1] = NULL;
    mutex_release(&trigger->lock);
    if (!copy)
        return false;
    worker_note(&trigger->worker, trigger_write(trigger, copy));
    timeline_trace_free(copy);
    return true;
}

/* If a copy is held, sleeps until it is due. The watch stays rung meanwhile, so that a storm of
 * slow spans wakes nobody. */
static bool trigger_await_turn(TimelineTrigger *trigger, uint64_t due) {
    mutex_acquire(&trigger->lock);
    bool holds = trigger->held[0] != NULL;
    mutex_release(&trigger->lock);
    for (uint64_t now; holds && (now = os_monotonic_ns()) < due;) {
        uint32_t heard = bell_listen(&trigger->bell);
        if (worker_is_stopping(&trigger->worker))
            break;
        bell_wait(&trigger->bell, heard, due - now);
    }
    return holds;
}

static void trigger_run(Worker *worker) {
    TimelineTrigger *trigger = (TimelineTrigger *)worker;
    for (uint64_t due = 0; !worker_is_stopping(worker);) {
        bool holds = trigger_await_turn(trigger, due);
        if (!holds)
            watch_wait(trigger->watch);
        trigger_copy_rung(trigger);
        if (os_monotonic_ns() >= due && trigger_write_held(trigger))
            due = os_monotonic_ns() + LESSER(trigger->options.min_interval, INT64_MAX);
    }
    trigger_copy_rung(trigger);
    while (trigger_write_held(trigger)) {
    }
    kept_files_forget(&trigger->files);
}

static void trigger_wake(Worker *worker) {
    TimelineTrigger *trigger = (TimelineTrigger *)worker;
    watch_wake(trigger->watch);
    bell_ring(&trigger->bell);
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
                            const char *directory) {
    TimelineTriggerOptions *options = &trigger->options;
    options->min_interval = options->min_interval ? options->min_interval : TRIGGER_SECOND_NS;
    options->max_files = options->max_files ? options->max_files : TRIGGER_DEFAULT_FILES;
    options->max_bytes = options->max_bytes ? options->max_bytes : TRIGGER_DEFAULT_BYTES;
    trigger->worker = (Worker){.run = trigger_run, .wake = trigger_wake, .finishes_at_exit = true};
    trigger->observer.changed = trigger_observe;
    trigger->isolate =
        isolate == TIMELINE_ALL_ISOLATES ? WATCH_ALL_ISOLATES : timeline_isolate_id(isolate);

    trigger->watch = watch_open(isolate, options->stream, options->longer_than);
    trigger->directory = trigger->watch ? file_absolute_path(directory) : NULL;
    if (!trigger->directory || file_make_directory(directory) != TIMELINE_OK)
        return false;
    return access(directory, W_OK | X_OK) == 0 ||
           error_from_os(errno, "write in", directory) == TIMELINE_OK;
}

TimelineTrigger *timeline_trigger_start(TimelineIsolate *isolate, const char *directory,
                                        const TimelineTriggerOptions *options) {
    TimelineTriggerOptions chosen = options ? *options : (TimelineTriggerOptions){0};
    const char *fault = trigger_fault(directory, &chosen);
    if (fault) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "%s", fault);
        return NULL;
    }
    TimelineTrigger *trigger = heap_allocate_zeroed(1, sizeof *trigger);
    if (!trigger)
        return NULL;
    trigger->options = chosen;
    if (trigger_prepare(trigger, isolate, directory)) {
        timeline_observer_add(&trigger->observer);
        if (worker_start(&trigger->worker) == TIMELINE_OK)
            return trigger;
    }
    timeline_trigger_stop(trigger);
    return NULL;
}

void timeline_trigger_fire(TimelineTrigger *trigger) {
    if (trigger)
        watch_ring(trigger->watch, trigger->isolate);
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
        timeline_trace_free(trigger->held[0]); /* an isolate may have ended after the exit */
        timeline_trace_free(trigger->held[1]);
    }
    watch_close(trigger->watch);
    heap_free(trigger->directory);
    heap_free(trigger);
    return status;
}
