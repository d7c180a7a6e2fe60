#include "runtime/formats/input.h"

#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/base/text.h"
#include "runtime/formats/cpuprofile/reader.h"
#include "runtime/formats/formats.h"
#include "runtime/formats/json/reader.h"
#include "runtime/formats/native/reader.h"
#include "runtime/formats/perfetto/reader.h"
#include "runtime/formats/plain_trace.h"
#include "runtime/platform/descriptor.h"
#include "runtime/platform/gzip_file.h"
#include "runtime/platform/pages.h"
#include "runtime/trace/crash_layout.h"
#include "runtime/trace/merge/merge.h"
#include "runtime/trace/merge/repacking.h"

#include <inttypes.h>
#include <stdio.h>
#include <timeline/keep.h>

enum {
    READ_BYTES = 1 << 17
};

typedef struct FileInput {
    Input input;
    const ReadOptions *options;
    GzipFile file;
    char head[INPUT_HEAD_BYTES]; /* read ahead, to tell the format */
    size_t head_length;
    bool head_is_taken;
} FileInput;

static bool read_file(Input *self, char *bytes, size_t room, size_t *length) {
    FileInput *from = (FileInput *)self;
    if (from->options->show_progress)
        from->options->show_progress(gzip_file_offset(&from->file), from->file.size);
    if (from->head_is_taken)
        return gzip_file_read(&from->file, bytes, room, length);
    from->head_is_taken = true;
    *length = from->head_length;
    memcpy(bytes, from->head, *length);
    return true;
}

static TimelineTrace *read_native(Input *input) {
    if (input->mappable_path)
        return timeline_trace_read(input->mappable_path);
    Pages pages = {0};
    for (size_t length = 1; length != 0; pages.used += length) {
        char *room = pages_reserve(&pages, READ_BYTES);
        if (!room || !input->read(input, room, READ_BYTES, &length)) {
            pages_free(&pages);
            return NULL;
        }
    }
    return native_read((TraceMemory){pages.bytes, pages.room, true}, pages.used, input->name);
}

static const char *describe_unknown_format(const FileInput *from) {
    if (from->file.was_cut)
        return "was cut short inside its gzip header";
    if (from->head_length == 0)
        return "is empty";
    if (memcmp(from->head, "\xff\xfe", 2) == 0 || memcmp(from->head, "\xfe\xff", 2) == 0)
        return "is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`";
    return "is not a trace: expected a .timeline file, a crash file, Chrome JSON or Perfetto's "
           "protobuf, gzipped or not";
}

static TimelineTrace *read_by_format(FileInput *from) {
#define READER_COLUMNS(constant, extension, writer, recognises, read) {recognises, read},
    static const struct {
        RecogniseFn recognises;
        ReadFn read;
    } readers[] = {{cpuprofile_recognises, cpuprofile_read}, FORMATS(READER_COLUMNS)};
    if (!gzip_file_read(&from->file, from->head, sizeof from->head, &from->head_length))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (readers[i].read && readers[i].recognises(from->head, from->head_length))
            return readers[i].read(&from->input);
    }
    from->input.is_no_trace = true;
    timeline_fail(TIMELINE_ERROR_FORMAT, "%s %s", from->input.name, describe_unknown_format(from));
    return NULL;
}

const char *input_name(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

TimelineTrace *input_open_file(const char *path, const ReadOptions *options, Warnings *warnings,
                               bool *is_no_trace) {
    const char *name = options->name ? options->name : input_name(path);
    FileInput from = {{read_file, name, NULL, options->needs_arguments, options->may_skip_events,
                       warnings, false},
                      .options = options};
    if (!gzip_file_open(&from.file, input_name(path) == path ? path : NULL, name))
        return NULL;
    from.input.mappable_path = from.file.is_mappable ? path : NULL;
    TimelineTrace *trace = read_by_format(&from);
    if (!trace && string_ends_with(path, ".otlp")) /* its bytes pass for Perfetto's */
        timeline_fail(TIMELINE_ERROR_FORMAT, "%s is OTLP, which only `timeline send` reads", name);
    gzip_file_close(&from.file);
    *is_no_trace = from.input.is_no_trace;
    if (trace)
        trace->was_cut |= from.file.was_cut;
    if (!trace || !trace->was_cut ||
        warnings_add(warnings, "%s was cut short; its whole events were read", name))
        return trace;
    timeline_trace_free(trace);
    return NULL;
}

static bool has_trace_extension(const char *path) {
    return format_by_extension(path, &(size_t){0}) != TIMELINE_FORMAT_AUTO ||
           string_ends_with(path, ".timeline.gz") || string_ends_with(path, ".pftrace.gz") ||
           string_ends_with(path, ".cpuprofile");
}

bool input_list_files(const char *path, Paths *files) {
    if (input_name(path) != path || !folder_exists(path)) {
        char *copy = ARRAY_RESERVE(*files, 1) ? heap_copy_string(path) : NULL;
        return copy && ARRAY_PUSH(*files, copy);
    }
    size_t first = files->count, kept = first;
    if (!folder_list(path, files))
        return false;
    for (size_t i = first; i < files->count; i++) {
        if (has_trace_extension(files->items[i]))
            files->items[kept++] = files->items[i];
        else
            heap_free(files->items[i]);
    }
    files->count = kept;
    if (kept == first)
        timeline_fail(TIMELINE_ERROR_FORMAT, "%s holds no " FORMAT_EXTENSIONS " file", path);
    return kept != first;
}

typedef ARRAY_OF(MergeInput) MergeInputs;

/* A folder may hold other JSON too, as a build's does, or a recording that has only just begun. */
static bool open_files_of(const char *path, Paths *files, MergeInputs *inputs,
                          const ReadOptions *options, Warnings *warnings) {
    size_t first = files->count, opened = inputs->count;
    bool ok = input_list_files(path, files) && ARRAY_RESERVE(*inputs, files->count - first);
    for (size_t i = first; ok && i < files->count; i++) {
        /* All are held until they are merged, and there may be thousands. */
        if (inputs->count != 0 && !trace_set_aside(inputs->items[inputs->count - 1].trace))
            return false;
        bool is_no_trace = false;
        TimelineTrace *trace = input_open_file(files->items[i], options, warnings, &is_no_trace);
        if (trace)
            inputs->items[inputs->count++] =
                (MergeInput){trace, .name = input_name(files->items[i])};
        else
            ok = is_no_trace && (inputs->count != opened || i + 1 != files->count) &&
                 warnings_add(warnings, "left out: %s", timeline_last_error());
    }
    return ok;
}

/* Whether the name is that of a tail of this process: STEM-tail-DATE-TIME-PID-N.timeline. */
static bool names_tail_of(const char *path, uint32_t pid) {
    char between_dashes[sizeof "-4294967295-"];
    (void)snprintf(between_dashes, sizeof between_dashes, "-%" PRIu32 "-", pid);
    const char *suffix = strstr(strrchr(path, '/'), CRASH_TAIL_SUFFIX "-");
    return suffix && strstr(suffix, between_dashes);
}

static const Origin *only_origin(const TimelineTrace *trace) {
    return trace->origins.count == 1 ? trace->origins.items : NULL;
}

/* The listing of the folder that was last looked in. */
typedef struct Neighbours {
    char *folder;
    Paths files;
} Neighbours;

/* A folder that cannot be listed counts as empty. False if out of memory. */
static bool neighbours_list(Neighbours *neighbours, const char *path) {
    const char *slash = strrchr(path, '/');
    char *folder = heap_copy_string(slash ? path : ".");
    if (!folder)
        return false;
    if (slash)
        folder[slash - path + 1] = '\0';
    if (!neighbours->folder || strcmp(neighbours->folder, folder) != 0) {
        paths_free(&neighbours->files);
        neighbours->files = (Paths){0};
        (void)folder_list(folder, &neighbours->files);
    }
    heap_free(neighbours->folder);
    neighbours->folder = folder;
    return true;
}

static bool has_other_input_from(const MergeInputs *inputs, const Origin *origin) {
    for (size_t i = 0; i < inputs->count; i++) {
        const Origin *other = only_origin(inputs->items[i].trace);
        if (other && other != origin && other->recorder == origin->recorder)
            return true;
    }
    return false;
}

/* A forked child that left by _exit has its last events in a tail beside its recording. */
static bool open_tail_of(MergeInput input, Neighbours *neighbours, Paths *files,
                         MergeInputs *inputs, Warnings *warnings) {
    const Origin *origin = only_origin(input.trace);
    if (!input.trace->was_cut || !origin || has_other_input_from(inputs, origin))
        return true;
    if (!neighbours_list(neighbours, input.name) || !ARRAY_RESERVE(*inputs, 1))
        return false;
    for (size_t i = 0; i < neighbours->files.count; i++) {
        const char *path = neighbours->files.items[i];
        TimelineTrace *tail = names_tail_of(path, origin->pid) ? timeline_trace_read(path) : NULL;
        if (tail && only_origin(tail) && only_origin(tail)->recorder == origin->recorder &&
            !is_same_file(path_identity(path), path_identity(input.name)) &&
            input_list_files(path, files)) {
            inputs->items[inputs->count++] =
                (MergeInput){tail, .name = files->items[files->count - 1]};
            return warnings_add(warnings, "the last events of %s were read from %s", input.name,
                                path);
        }
        timeline_trace_free(tail);
    }
    return true;
}

static bool open_tails(Paths *files, MergeInputs *inputs, Warnings *warnings) {
    Neighbours neighbours = {0};
    bool ok = true;
    for (size_t i = 0, given = inputs->count; ok && i < given; i++)
        ok = open_tail_of(inputs->items[i], &neighbours, files, inputs, warnings);
    heap_free(neighbours.folder);
    paths_free(&neighbours.files);
    return ok;
}

static TimelineTrace *merge_inputs(MergeInputs *inputs, Warnings *warnings) {
    for (size_t i = 0; i < inputs->count; i++) {
        MergeInput *input = &inputs->items[i];
        if (!merge_input_make(input, input->trace, input->name))
            return NULL;
    }
    return traces_merge(inputs->items, inputs->count, periods_make_plain, warnings);
}

TimelineTrace *traces_open(const char *const *paths, size_t count, const ReadOptions *options,
                           Warnings *warnings) {
    Paths files = {0};
    MergeInputs inputs = {0};
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        TimelineTrace *opened = options->opened ? options->opened[i] : NULL;
        ok = ok && (opened ? ARRAY_PUSH(inputs, (MergeInput){opened, .name = paths[i]})
                           : open_files_of(paths[i], &files, &inputs, options, warnings));
        if (!ok)
            timeline_trace_free(opened);
    }
    ok = ok && open_tails(&files, &inputs, warnings);
    TimelineTrace *trace = NULL;
    if (ok && inputs.count != 0)
        trace = inputs.count == 1 ? inputs.items[--inputs.count].trace
                                  : merge_inputs(&inputs, warnings);
    for (size_t i = 0; i < inputs.count; i++)
        timeline_trace_free(inputs.items[i].trace);
    heap_free(inputs.items);
    paths_free(&files);
    return trace;
}
