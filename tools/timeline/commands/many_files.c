#include "tools/timeline/commands/many_files.h"

#include "runtime/query/roles.h"
#include "tools/timeline/symbols.h"
#include "tools/timeline/tool.h"

#include <pthread.h>
#include <sched.h>

enum {
    MAX_WORKERS = 64,
    MAX_WARNINGS = 10
};

typedef ARRAY_OF(size_t) Indexes;

/* The files that may hold the same events, and so must be merged. */
typedef struct ProcessFiles {
    ARRAY_OF(const char *) paths;
    bool is_taken, has_causes;
} ProcessFiles;

/* What the first pass learns of a file. */
typedef struct SurveyedFile {
    bool is_in_folder, is_trace, is_taken, has_causes;
    ARRAY_OF(uint64_t) kin; /* files that share one of these are of one process */
    int64_t wall_offset_ns; /* 0 if it is unknown */
    uint64_t first_time;    /* only if the query has a range; UINT64_MAX with no events */
} SurveyedFile;

typedef struct Reading {
    Inquiry *inquiry;
    Paths paths;
    ARRAY_OF(SurveyedFile) files;
    ARRAY_OF(ProcessFiles) processes;
    int64_t usual_offset_ns; /* a file with no date is taken to be from the first boot */

    /* The pass under way. The lock guards all from here on, and the terminal. */
    bool (*step)(struct Reading *reading, size_t index);
    const char *activity;
    size_t step_count;
    pthread_mutex_t lock;
    size_t next_step, warnings;
    bool failed, has_samples;
    AnswerSum sum;
} Reading;

/* ---- Passes ---- */

static void *take_steps(void *context) {
    Reading *reading = context;
    pthread_mutex_lock(&reading->lock);
    while (!reading->failed && reading->next_step < reading->step_count) {
        size_t index = reading->next_step++;
        progress_count(reading->activity, index, reading->step_count);
        pthread_mutex_unlock(&reading->lock);
        bool ok = reading->step(reading, index);
        pthread_mutex_lock(&reading->lock);
        if (!ok && !reading->failed)
            fail_with_last_error();
        reading->failed |= !ok;
    }
    pthread_mutex_unlock(&reading->lock);
    return NULL;
}

/* If no thread can be started, this one does all the work. */
static bool run_pass(Reading *reading, const char *activity, size_t count,
                     bool (*step)(Reading *reading, size_t index)) {
    reading->step = step;
    reading->activity = activity;
    reading->step_count = count;
    reading->next_step = 0;
    cpu_set_t cores;
    int wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : MAX_WORKERS;
    pthread_t workers[MAX_WORKERS];
    int started = 0;
    while (started + 1 < LESSER(wanted, MAX_WORKERS) &&
           pthread_create(&workers[started], NULL, take_steps, reading) == 0)
        started++;
    take_steps(reading);
    while (started > 0)
        pthread_join(workers[--started], NULL);
    progress_end();
    return !reading->failed;
}

static void warn(Reading *reading, const char *before, const char *text) {
    pthread_mutex_lock(&reading->lock);
    if (reading->warnings++ < MAX_WARNINGS)
        note("%s%s", before, text);
    pthread_mutex_unlock(&reading->lock);
}

/* ---- The first pass ---- */

static bool has_range(const Query *query) {
    return query->range.from != 0 || query->range.to != UINT64_MAX;
}

static int64_t wall_offset_of(const TimelineTrace *trace) {
    for (size_t i = 0; i < trace->origins.count; i++) {
        if (trace->origins.items[i].wall_offset_ns != 0)
            return trace->origins.items[i].wall_offset_ns;
    }
    return 0;
}

static uint64_t shift_for(const Reading *reading, int64_t wall_offset_ns) {
    return (uint64_t)(wall_offset_ns != 0 ? wall_offset_ns : reading->usual_offset_ns);
}

static void note_origins(SurveyedFile *file, const TimelineTrace *trace, const Filter *filter) {
    file->is_taken = trace->origins.count == 0 && filter_takes_origin(filter, NULL);
    for (size_t i = 0; i < trace->origins.count; i++) {
        const Origin *origin = &trace->origins.items[i];
        file->is_taken |= filter_takes_origin(filter, origin);
        if (origin->recorder != 0)
            PUSH(file->kin, origin->recorder);
    }
    /* Version 1 has only a pid. The merge tells apart the processes that share one. */
    if (trace->origins.count == 0 && trace->process.pid != 0)
        PUSH(file->kin, trace->process.pid);
    file->wall_offset_ns = wall_offset_of(trace);
}

static bool needs_no_arguments(const char *stream, const char *name) {
    (void)stream, (void)name;
    return false;
}

static bool survey_file(Reading *reading, size_t index) {
    SurveyedFile *file = &reading->files.items[index];
    const Query *query = &reading->inquiry->query;
    Warnings unheard = {0}; /* the second pass gives them */
    bool is_no_trace = false;
    ReadOptions options = {.needs_arguments = needs_no_arguments,
                           .may_skip_events = !has_range(query)};
    TimelineTrace *trace =
        input_open_file(reading->paths.items[index], &options, &unheard, &is_no_trace);
    heap_free(unheard.items);
    if (!trace && is_no_trace && file->is_in_folder)
        warn(reading, "left out: ", timeline_last_error());
    if (!trace)
        return is_no_trace && file->is_in_folder;
    file->is_trace = true;
    file->has_causes = trace->causes.count != 0;
    note_origins(file, trace, &query->filter);
    Model *model = has_range(query) ? model_open_for_sums(trace) : NULL;
    bool ok = model || !has_range(query);
    file->first_time = model && model->events != 0 ? model->extent.from : UINT64_MAX;
    model_close(model);
    timeline_trace_free(trace);
    return ok;
}

static ProcessFiles *process_of_file(Reading *reading, const SurveyedFile *file,
                                     Numbering *kin_numbers, Indexes *owners) {
    size_t process = reading->processes.count;
    for (size_t i = 0; i < file->kin.count; i++) {
        uint32_t known = numbering_find(kin_numbers, file->kin.items[i], 0);
        process = known < owners->count ? owners->items[known] : process;
    }
    for (size_t i = 0; i < file->kin.count; i++) {
        if (need_number(numbering_add(kin_numbers, file->kin.items[i], 0)) == owners->count)
            PUSH(*owners, process);
    }
    need(ARRAY_REACH(reading->processes, process));
    return &reading->processes.items[process];
}

static void group_by_process(Reading *reading) {
    Numbering kin_numbers = {0};
    Indexes owners = {0};
    for (size_t i = 0; i < reading->files.count; i++) {
        const SurveyedFile *file = &reading->files.items[i];
        if (!file->is_trace)
            continue;
        ProcessFiles *process = process_of_file(reading, file, &kin_numbers, &owners);
        PUSH(process->paths, reading->paths.items[i]);
        process->is_taken |= file->is_taken;
        process->has_causes |= file->has_causes;
        if (reading->usual_offset_ns == 0)
            reading->usual_offset_ns = file->wall_offset_ns;
    }
    heap_free(kin_numbers.keys);
    heap_free(owners.items);
}

static uint64_t first_time_of_all(const Reading *reading) {
    uint64_t first = UINT64_MAX;
    for (size_t i = 0; i < reading->files.count; i++) {
        const SurveyedFile *file = &reading->files.items[i];
        if (file->is_taken && file->first_time != UINT64_MAX)
            first = LESSER(first, file->first_time + shift_for(reading, file->wall_offset_ns));
    }
    return first != UINT64_MAX ? first : 0;
}

/* ---- The second pass ---- */

static TimelineTrace *open_process(Reading *reading, const ProcessFiles *process) {
    Warnings warnings = {0};
    ReadOptions options = {.needs_arguments =
                               inquiry_needs_arguments(reading->inquiry, process->has_causes)};
    TimelineTrace *trace =
        traces_open(process->paths.items, process->paths.count, &options, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        warn(reading, "", warnings.items[i].text);
    heap_free(warnings.items);
    return trace;
}

static void note_samples(Reading *reading, TimelineTrace *trace, const Model *model) {
    bool has_only_samples = !model_has_operations(model) && trace_has_samples(trace);
    pthread_mutex_lock(&reading->lock);
    reading->has_samples |= has_only_samples;
    if (reading->inquiry->query.of != QUANTITY_TIME)
        name_native_frames(trace);
    pthread_mutex_unlock(&reading->lock);
}

static bool add_answer(Reading *reading, TimelineTrace *trace, Model *model, Outline *outline) {
    Query query = reading->inquiry->query;
    uint64_t shift = shift_for(reading, wall_offset_of(trace));
    query.range = range_before_shift(query.range, shift);
    note_samples(reading, trace, model);
    Answer *part = query_start(&query, &(const Model *){model}, 1);
    bool ok = part && answer_detach(part, model, trace, shift, outline);
    pthread_mutex_lock(&reading->lock);
    ok = ok && sum_add(&reading->sum, part);
    pthread_mutex_unlock(&reading->lock);
    answer_free(part);
    return ok;
}

static bool add_process(Reading *reading, size_t index) {
    const ProcessFiles *process = &reading->processes.items[index];
    if (!process->is_taken)
        return true;
    TimelineTrace *trace = open_process(reading, process);
    Model *model = trace ? model_open_for_sums(trace) : NULL;
    bool ok = model && add_answer(reading, trace, model, &reading->inquiry->outlines.items[index]);
    model_close(model);
    timeline_trace_free(trace);
    return ok;
}

static bool add_processes(Reading *reading) {
    Inquiry *inquiry = reading->inquiry;
    inquiry_free(inquiry);
    inquiry->answer = query_start(&inquiry->query, NULL, 0);
    need(inquiry->answer && ARRAY_REACH(inquiry->outlines, reading->processes.count - 1));
    reading->sum = (AnswerSum){.answer = inquiry->answer};
    bool ok = run_pass(reading, "Reading process", reading->processes.count, add_process);
    sum_end(&reading->sum);
    size_t kept = 0;
    for (size_t i = 0; i < inquiry->outlines.count; i++) {
        if (inquiry->outlines.items[i].trace)
            inquiry->outlines.items[kept++] = inquiry->outlines.items[i];
    }
    inquiry->outlines.count = kept;
    return ok;
}

/* ---- The whole ---- */

bool files_are_many(const char *const *paths, size_t count) {
    Paths files = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = can_be_read_again(paths[i]) && input_list_files(paths[i], &files);
    ok = ok && files.count > MAX_MERGED_FILES;
    paths_free(&files);
    return ok;
}

static bool list_files(Reading *reading, const char *const *paths, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!input_list_files(paths[i], &reading->paths)) {
            fail_with_last_error();
            return false;
        }
        while (reading->files.count < reading->paths.count)
            PUSH(reading->files, (SurveyedFile){.is_in_folder = folder_exists(paths[i])});
    }
    return true;
}

static bool read_many(Reading *reading) {
    Inquiry *inquiry = reading->inquiry;
    if (!run_pass(reading, "Finding the process of file", reading->files.count, survey_file))
        return false;
    group_by_process(reading);
    if (reading->processes.count == 0) {
        fail("%s holds no trace", inquiry->name);
        return false;
    }
    uint64_t first = first_time_of_all(reading);
    inquiry->query.range = range_after(inquiry->query.range, first);
    if (!add_processes(reading))
        return false;
    if (!inquiry->states_quantity && reading->has_samples && inquiry->answer->rows.count == 0) {
        inquiry->query.of = QUANTITY_SAMPLES;
        if (!add_processes(reading))
            return false;
    }
    if (reading->warnings > MAX_WARNINGS)
        note("... and %zu more such warnings", reading->warnings - MAX_WARNINGS);
    inquiry->first_time = first;
    bool ok = answer_finish(inquiry->answer, &inquiry->query);
    if (!ok)
        fail_with_last_error();
    return ok;
}

bool answer_for_many_files(Inquiry *inquiry, const char *const *paths, size_t count) {
    Reading reading = {.inquiry = inquiry, .lock = PTHREAD_MUTEX_INITIALIZER};
    bool ok = list_files(&reading, paths, count) && read_many(&reading);
    for (size_t i = 0; i < reading.files.count; i++)
        heap_free(reading.files.items[i].kin.items);
    for (size_t i = 0; i < reading.processes.count; i++)
        heap_free(reading.processes.items[i].paths.items);
    heap_free(reading.files.items);
    heap_free(reading.processes.items);
    paths_free(&reading.paths);
    return ok;
}
