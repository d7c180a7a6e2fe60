/* Lossless recording: a consumer into one file, or into a numbered series. */
#include "embedder_api/recording.h"

#include "embedder_api/kept_files.h"
#include "embedder_api/recording_file.h"
#include "embedder_api/succession.h"
#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/formats/formats.h"
#include "runtime/formats/native/counts.h"
#include "runtime/platform/claim.h"
#include "runtime/platform/os.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timeline/keep.h>

enum {
    RECORDING_NUMBER_BYTES = 24,
    RECORDING_LEAST_ROTATE_BYTES = 4096,
    RECORDING_LEAST_REPEATED_SLOTS = 1024
};

struct TimelineRecording {
    Consumer consumer;
    TimelineRecordingOptions options;
    RecordingFile file;
    RecordingName name;
    char *path;     /* as it was given, but absolute */
    char *own_path; /* NULL unless the process's own name stands in for it */

    /* When rotating, "run.timeline" stands for "run.000001.timeline" and so on. */
    char *numbered_path;
    size_t stem_length;
    uint64_t number;
    uint64_t names_bytes; /* the current file's size before its first event; 0 until then */
    KeptFiles earlier;
    BeginSet begins; /* each file has those of the operations that end in it, or outlast it */
};

/* Whether the end of a name is `extension`, or that of the native file beside such a file. */
static bool recording_names_file(const char *end, const char *extension) {
    size_t length = strlen(extension);
    if (strncmp(end, extension, length) != 0)
        return false;
    size_t digits = strspn(end + length, ".0123456789");
    return !end[length] || (digits > 2 && strcmp(end + length + digits, "timeline") == 0);
}

typedef struct NumberSearch {
    TimelineRecording *recording;
    const char *stem, *extension;
    bool is_claimed;
} NumberSearch;

static void note_file_number(const char *name, void *context) {
    NumberSearch *search = context;
    TimelineRecording *recording = search->recording;
    size_t length = (size_t)(search->extension - search->stem);
    if (strncmp(name, search->stem, length) != 0 || name[length] != '.')
        return;
    char *rest, path[PATH_ROOM];
    uint64_t number = strtoull(name + length + 1, &rest, 10);
    if (number >= INT64_MAX || number < recording->number ||
        !recording_names_file(rest, search->extension))
        return;
    recording->number = number;
    (void)snprintf(path, sizeof path, "%s%s", recording->numbered_path, name);
    search->is_claimed |= file_is_claimed(path);
}

/* A restart goes on from the highest number, so it replaces nothing and the order holds.
 * Two recordings at once would replace each other's files, so the second is refused. */
static TimelineStatus recording_find_last_number(TimelineRecording *recording) {
    const char *path = recording->path;
    NumberSearch search = {recording, strrchr(path, '/') + 1, path + recording->stem_length, false};
    memcpy(recording->numbered_path, path, (size_t)(search.stem - path));
    /* If this fails, opening the file will say why. */
    fs_list(recording->numbered_path, note_file_number, &search);
    return search.is_claimed ? recording_file_refuse(&recording->file, path) : TIMELINE_OK;
}

static TimelineStatus recording_open_next(TimelineRecording *recording) {
    (void)snprintf(recording->numbered_path, strlen(recording->path) + RECORDING_NUMBER_BYTES,
                   "%.*s.%06" PRIu64 "%s", (int)recording->stem_length, recording->path,
                   ++recording->number, recording->path + recording->stem_length);
    recording->names_bytes = 0;
    return recording_file_open(&recording->file, recording->numbered_path, false);
}

/* The next file covers the batch from where this one ends. */
static TimelineStatus recording_rotate(TimelineRecording *recording, TimelineTrace *batch) {
    size_t keep = recording->options.keep_files;
    batch->taken.from = batch->taken.to = native_writer_end_early(recording->file.writer);
    TimelineStatus status = recording_file_finish(&recording->file);
    if (status == TIMELINE_OK && keep != 0)
        status = kept_files_add(&recording->earlier, recording->numbered_path, 0);
    if (status != TIMELINE_OK)
        return status;
    recording_file_close(&recording->file);
    /* The last whole file goes only once there is a new one. */
    kept_files_trim(&recording->earlier, GREATER(keep - 1, 1), 0);
    status = recording_open_next(recording);
    if (status == TIMELINE_OK)
        kept_files_trim(&recording->earlier, keep - 1, 0);
    else
        recording_file_close(&recording->file);
    return status;
}

/* The bytes that the current file still takes. However many names it has, half is for events. */
static uint64_t recording_room(const TimelineRecording *recording) {
    uint64_t limit = recording->options.rotate_bytes;
    uint64_t excess = recording->names_bytes - LESSER(recording->names_bytes, limit / 2);
    uint64_t used = recording->file.size - excess;
    return limit - LESSER(used, limit);
}

/* Writes the batch's names and descriptions, and any losses that no file has stated yet. */
static TimelineStatus recording_append_names(TimelineRecording *recording, TimelineTrace *batch) {
    TimelineTrace names = *batch;
    names.runs.count = 0;
    counts_recount_kept(&names);
    TimelineStatus status = recording_file_append(&recording->file, &names);
    if (recording->names_bytes == 0)
        recording->names_bytes = recording->file.size;
    for (size_t i = 0; i < batch->isolates.count; i++)
        batch->isolates.items[i].dropped = batch->isolates.items[i].overwritten = 0;
    batch->losses = (OtherLosses){0};
    return status;
}

/* Writes events, or begins, whose names the file has. */
static TimelineStatus recording_append_slots(TimelineRecording *recording,
                                             const TimelineTrace *batch, SlotRun run) {
    TimelineTrace part = *batch;
    part.runs.items = &run;
    part.runs.count = 1;
    part.threads.count = part.objects.count = 0;
    counts_recount_kept(&part);
    return run.count != 0 ? recording_file_append(&recording->file, &part) : TIMELINE_OK;
}

/* Writes events, and first the begins that they need. It changes them in place. */
static TimelineStatus recording_append_events(TimelineRecording *recording,
                                              const TimelineTrace *batch, SlotRun run) {
    BeginSet *begins = &recording->begins;
    run.count = begin_set_sift(begins, slot_run_writable(&run), run.count);
    TimelineStatus status = recording_append_slots(
        recording, batch,
        (SlotRun){.slots = begins->restored.items, .count = begins->restored.count});
    begin_set_clear_output(begins);
    return status == TIMELINE_OK ? recording_append_slots(recording, batch, run) : status;
}

/* Writes as many of the run's events as there is room for, and takes them off it. */
static TimelineStatus recording_fill(TimelineRecording *recording, const TimelineTrace *batch,
                                     SlotRun *run) {
    TimelineStatus status = TIMELINE_OK;
    while (status == TIMELINE_OK && run->count != 0 && recording_room(recording) != 0) {
        SlotRun taken = {.slots = run->slots,
                         .count = native_writer_slots_within(recording->file.writer, run,
                                                             recording_room(recording))};
        *run = (SlotRun){.slots = run->slots + taken.count, .count = run->count - taken.count};
        status = recording_append_events(recording, batch, taken);
    }
    return status;
}

/* Threads hand their events over out of order. A full file still gets those of the run that are
 * from the time that it covers, and they are taken out of the run. */
static TimelineStatus recording_append_late(TimelineRecording *recording,
                                            const TimelineTrace *batch, SlotRun *run) {
    SlotArray late = {0};
    bool ok = slot_array_take_earlier(&late, run, native_writer_events_end(recording->file.writer));
    TimelineStatus status =
        ok ? recording_append_events(recording, batch,
                                     (SlotRun){.slots = late.items, .count = late.count})
           : TIMELINE_ERROR_MEMORY;
    heap_free(late.items);
    return status;
}

/* A new file starts with the begins of what is still open, which count among its names. */
static TimelineStatus recording_append_open(TimelineRecording *recording,
                                            const TimelineTrace *batch) {
    uint64_t most = LESSER(recording->options.rotate_bytes / 2 / sizeof(Slot), SIZE_MAX);
    TimelineTrace *open =
        queue_repeat_begins(recording->consumer.queue, &recording->begins, batch,
                            (size_t)GREATER(most, RECORDING_LEAST_REPEATED_SLOTS));
    TimelineStatus status =
        open ? recording_file_append(&recording->file, open) : TIMELINE_ERROR_MEMORY;
    timeline_trace_free(open);
    return status;
}

static TimelineStatus recording_append_rotating(TimelineRecording *recording,
                                                TimelineTrace *batch) {
    if (batch->runs.count == 0)
        return recording_file_append(&recording->file, batch);
    batch->taken.to = batch->taken.from; /* no part of it has all its events */
    TimelineStatus status = recording_append_names(recording, batch);
    SlotArray rest = {0}; /* a copy, since a crash file may be read for the queue's own */
    for (size_t i = 0; i < batch->runs.count && status == TIMELINE_OK; i++) {
        SlotRun run = batch->runs.items[i];
        status = recording_fill(recording, batch, &run);
        if (run.count != 0 && !slot_array_add_all(&rest, run.slots, run.count))
            status = TIMELINE_ERROR_MEMORY;
    }
    for (SlotRun run = {.slots = rest.items, .count = rest.count};
         run.count != 0 && status == TIMELINE_OK;) {
        if ((status = recording_append_late(recording, batch, &run)) == TIMELINE_OK &&
            run.count != 0 && (status = recording_rotate(recording, batch)) == TIMELINE_OK &&
            (status = recording_append_open(recording, batch)) == TIMELINE_OK &&
            (status = recording_append_names(recording, batch)) == TIMELINE_OK)
            status = recording_fill(recording, batch, &run);
    }
    heap_free(rest.items);
    return status;
}

static bool recording_note(TimelineRecording *recording, TimelineStatus status) {
    return worker_note(&recording->consumer.worker,
                       recording_file_explain(&recording->file, status));
}

static bool recording_consume(Consumer *consumer, TimelineTrace *batch) {
    TimelineRecording *recording = (TimelineRecording *)consumer;
    succession_note_alive();
    return recording_note(recording, recording->numbered_path
                                         ? recording_append_rotating(recording, batch)
                                         : recording_file_append(&recording->file, batch));
}

static void recording_finish(Consumer *consumer) {
    TimelineRecording *recording = (TimelineRecording *)consumer;
    if (consumer->worker.status == TIMELINE_OK && !consumer->begin)
        recording_note(recording, recording_file_finish(&recording->file));
    recording_file_close(&recording->file);
    kept_files_forget(&recording->earlier);
    begin_set_free(&recording->begins);
}

static TimelineStatus recording_open_own(TimelineRecording *recording) {
    size_t size = strlen(recording->path) + RECORDING_NUMBER_BYTES;
    char *path = recording->own_path = heap_allocate(size);
    if (!path)
        return TIMELINE_ERROR_MEMORY;
    for (unsigned number = 1;; number++) {
        int length = snprintf(path, size, "%.*s-%" PRIu32, (int)recording->stem_length,
                              recording->path, os_process_id());
        if (number != 1)
            length += snprintf(path + length, size - (size_t)length, "-%u", number);
        (void)snprintf(path + length, size - (size_t)length, "%s",
                       recording->path + recording->stem_length);
        recording_file_close(&recording->file);
        TimelineStatus status = recording_file_open(&recording->file, path, true);
        if (!recording->file.name_is_taken)
            return status;
    }
}

static TimelineStatus recording_open_single(TimelineRecording *recording) {
    RecordingName name = recording->name;
    if (recording->consumer.begin && file_is_stream(recording->path))
        return timeline_fail(TIMELINE_ERROR_IO, "a forked child cannot share the stream %.320s",
                             recording->path);
    if (name == RECORDING_NAME_OWN)
        return recording_open_own(recording);
    TimelineStatus status =
        recording_file_open(&recording->file, recording->path, name == RECORDING_NAME_UNLESS_TAKEN);
    return recording->file.name_is_taken && name != RECORDING_NAME_AS_GIVEN
               ? recording_open_own(recording)
               : status;
}

static TimelineStatus recording_open_first(TimelineRecording *recording) {
    const char *path = recording->path;
    size_t length = strlen(path), extension_length;
    format_by_extension(path, &extension_length);
    recording->stem_length = length - extension_length;
    if (recording->options.rotate_bytes == 0)
        return recording_open_single(recording);
    if (file_is_stream(path))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "cannot rotate %.320s: not a file", path);
    recording->numbered_path = heap_allocate_zeroed(1, length + RECORDING_NUMBER_BYTES);
    if (!recording->numbered_path)
        return TIMELINE_ERROR_MEMORY;
    queue_start_series(recording->consumer.queue, &recording->begins);
    TimelineStatus status = recording_find_last_number(recording);
    return status == TIMELINE_OK ? recording_open_next(recording) : status;
}

static bool recording_begin_in_child(Consumer *consumer) {
    return worker_note(&consumer->worker, recording_open_first((TimelineRecording *)consumer));
}

static const int *recording_descriptor(Worker *worker) {
    RecordingFile *file = &((TimelineRecording *)worker)->file;
    return file->fd >= 0 && recording_file_keeps_descriptor(file) ? &file->fd : NULL;
}

static const char *recording_fault(const char *path, const TimelineRecordingOptions *options) {
    if (!path || !path[0])
        return "a recording needs a path";
    if (options->rotate_bytes == 0)
        return options->keep_files != 0 ? "keep_files needs rotate_bytes" : NULL;
    return options->rotate_bytes < RECORDING_LEAST_ROTATE_BYTES
               ? "rotate_bytes must be 0, or at least 4096"
               : NULL;
}

TimelineRecording *recording_start(TimelineIsolate *isolate, const char *path,
                                   const TimelineRecordingOptions *options, RecordingName name) {
    TimelineRecordingOptions chosen = options ? *options : (TimelineRecordingOptions){0};
    const char *fault = recording_fault(path, &chosen);
    if (fault) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "%s", fault);
        return NULL;
    }
    TimelineRecording *recording = heap_allocate_zeroed(1, sizeof *recording);
    if (!recording)
        return NULL;
    recording->options = chosen;
    recording->name = name;
    recording->file.fd = -1;
    recording->consumer.worker.descriptor = recording_descriptor;
    recording->consumer.begin = thread_role.signal_safe ? recording_begin_in_child : NULL;
    recording->consumer.worker.finishes_at_exit = true;
    recording->consumer.always_takes_staged = chosen.rotate_bytes != 0;
    recording->consumer.consume = recording_consume;
    recording->consumer.finish = recording_finish;
    QueuePolicy policy = chosen.drop_when_behind ? QUEUE_DROP_WHEN_FULL : QUEUE_WAIT_WHEN_FULL;
    int cancel = os_defer_cancel();
    recording->path = file_absolute_path(path);
    bool started = recording->path && consumer_open(&recording->consumer, isolate, policy) &&
                   (recording->consumer.begin || recording_open_first(recording) == TIMELINE_OK) &&
                   worker_start(&recording->consumer.worker) == TIMELINE_OK;
    os_restore_cancel(cancel);
    if (started)
        return recording;
    recording_file_close(&recording->file);
    timeline_recording_stop(recording);
    return NULL;
}

TimelineRecording *timeline_recording_start(TimelineIsolate *isolate, const char *path,
                                            const TimelineRecordingOptions *options) {
    return recording_start(isolate, path, options, RECORDING_NAME_AS_GIVEN);
}

const RecordingFile *recording_current_file(const TimelineRecording *recording) {
    return &recording->file;
}

Consumer *recording_consumer(TimelineRecording *recording) {
    return &recording->consumer;
}

TimelineStatus timeline_recording_status(const TimelineRecording *recording) {
    if (!recording)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the recording is NULL");
    return worker_report(&recording->consumer.worker);
}

TimelineStatus timeline_recording_stop(TimelineRecording *recording) {
    if (!recording)
        return timeline_recording_status(NULL);
    WorkerEnd end = consumer_stop(&recording->consumer);
    if (end == WORKER_IS_CALLER)
        return TIMELINE_OK; /* from the host's callback: the thread still needs its memory */
    TimelineStatus status =
        end == WORKER_JOINED ? timeline_recording_status(recording) : TIMELINE_OK;
    if (end == WORKER_ABSENT)
        recording_file_disown(&recording->file);
    heap_free(recording->own_path);
    heap_free(recording->numbered_path);
    heap_free(recording->path);
    heap_free(recording);
    return status;
}
