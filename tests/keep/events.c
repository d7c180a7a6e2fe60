#include "tests/keep/events.h"
#include "runtime/base/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Check's assertions each write to a pipe, which is too slow for every event. */
#define REQUIRE(condition)                                                                         \
    if (!(condition))                                                                              \
    ck_abort_msg("not so: %s", #condition)

enum {
    MAX_TEXT = 97
};

TimelineStream *new_stream(const char *name, size_t capacity) {
    TimelineIsolate *isolate =
        timeline_isolate_create(name, &(TimelineOptions){.capacity = capacity, .streams = "GC"});
    ck_assert_msg(isolate, "%s", timeline_last_error());
    return timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
}

void release_stream(TimelineStream *stream) {
    timeline_isolate_release(timeline_stream_isolate(stream));
}

static TimelineValue text_for(uint64_t number, char text[MAX_TEXT]) {
    size_t length = (size_t)(number % MAX_TEXT);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)('a' + (number + i) % 26);
    return timeline_string_n(text, length);
}

void record_numbered(TimelineStream *stream, unsigned series, uint64_t number) {
    char text[MAX_TEXT];
    uint64_t both = number * MAX_SERIES + series;
    if (number % 3 == 0) {
        TIMELINE_COUNTER(stream, "Numbered", both);
    } else if (number % 3 == 1) {
        TIMELINE_INSTANT(stream, "Numbered", "number", both, "text", text_for(number, text));
    } else {
        TIMELINE_SCOPE(stream, "Numbered", "number", both, "text", text_for(number, text));
    }
}

void record_series(TimelineStream *stream, unsigned series, uint64_t from, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        record_numbered(stream, series, from + i);
}

typedef struct Job {
    pthread_t thread;
    TimelineStream *stream;
    unsigned series;
    uint64_t count;
} Job;

static void *run_job(void *argument) {
    const Job *job = argument;
    record_series(job->stream, job->series, 0, job->count);
    return NULL;
}

void record_on_threads(TimelineStream *stream, unsigned threads, uint64_t count) {
    Job jobs[MAX_SERIES];
    for (unsigned i = 0; i < threads; i++) {
        jobs[i] = (Job){.stream = stream, .series = i, .count = count};
        REQUIRE(pthread_create(&jobs[i].thread, NULL, run_job, &jobs[i]) == 0);
    }
    for (unsigned i = 0; i < threads; i++)
        pthread_join(jobs[i].thread, NULL);
}

static uint64_t number_in(const TimelineRecord *record) {
    if (record->kind == TIMELINE_KIND_COUNTER)
        return record->value.as.bits;
    REQUIRE(record->arg_count == 2 && text_is(record->args[0].key, "number"));
    uint64_t both = record->args[0].value.as.bits;
    char text[MAX_TEXT];
    TimelineValue expected = text_for(both / MAX_SERIES, text), found = record->args[1].value;
    REQUIRE(found.type == TIMELINE_TYPE_STRING && found.length == expected.length &&
            memcmp(found.as.text, text, found.length) == 0);
    return both;
}

bool census_add_record(const TimelineTrace *trace, const TimelineRecord *record, void *census) {
    static const TimelineKind kinds[] = {TIMELINE_KIND_COUNTER, TIMELINE_KIND_INSTANT,
                                         TIMELINE_KIND_SPAN};
    Census *self = census;
    REQUIRE(text_is(record->stream, "GC") && record->name.length != 0);
    REQUIRE(timeline_trace_thread_name(trace, record->thread)[0] != '\0');
    bool unfinished = record->flags & TIMELINE_RECORD_UNFINISHED;
    ++*(unfinished ? &self->unfinished : &self->finished);
    if (unfinished || !text_is(record->name, "Numbered"))
        return true;
    uint64_t both = number_in(record), number = both / MAX_SERIES;
    REQUIRE(record->kind == kinds[number % 3]);
    Series *series = &self->series[both % MAX_SERIES];
    series->first = series->count++ == 0 || number < series->first ? number : series->first;
    series->last = number > series->last ? number : series->last;
    series->sum_of_squares += number * number;
    return true;
}

void census_add_trace(Census *census, const TimelineTrace *trace) {
    REQUIRE(trace && timeline_trace_each(trace, census_add_record, census));
    const TimelineIsolateInfo *isolate;
    for (size_t i = 0; (isolate = timeline_trace_isolate(trace, i)); i++) {
        census->kept += isolate->kept;
        census->overwritten += isolate->overwritten;
        census->dropped += isolate->dropped;
    }
    census->was_cut |= timeline_trace_was_cut(trace);
    ck_assert_uint_eq(census->kept, census->finished);
}

void census_add_file(Census *census, const char *path) {
    TimelineTrace *trace = read_trace(path);
    census_add_trace(census, trace);
    timeline_trace_free(trace);
}

Census census_of_file(const char *path) {
    Census census = {0};
    census_add_file(&census, path);
    return census;
}

void assert_no_gap(const Series *series) {
    if (series->count == 0)
        return;
    ck_assert_uint_eq(series->count, series->last - series->first + 1);
    uint64_t sum = 0;
    for (uint64_t number = series->first; number <= series->last; number++)
        sum += number * number;
    ck_assert_msg(sum == series->sum_of_squares, "a repeat hides a gap");
}

void assert_series(const Series *series, uint64_t first, uint64_t count) {
    ck_assert_uint_eq(series->count, count);
    ck_assert_uint_eq(series->first, first);
    assert_no_gap(series);
}

/* ---- Describing ---- */

typedef struct Description {
    FILE *lines;
    bool exact;
} Description;

static void print_value(const Description *description, TimelineValue value) {
    bool is_id = value.type == TIMELINE_TYPE_FLOW_IN || value.type == TIMELINE_TYPE_FLOW_OUT;
    FILE *lines = description->lines;
    if (value.type >= TIMELINE_TYPE_STRING)
        (void)fprintf(lines, "%d:'%.*s'%s", value.type, (int)value.length, value.as.text,
                      value.flags & TIMELINE_VALUE_CUT ? "..." : "");
    else if (value.type == TIMELINE_TYPE_DOUBLE)
        (void)fprintf(lines, "%d:%g", value.type, value.as.real);
    else
        (void)fprintf(lines, "%d:%" PRId64, value.type,
                      is_id && !description->exact ? 0 : value.as.integer);
}

static bool print_record(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    const Description *description = context;
    FILE *lines = description->lines;
    (void)fprintf(lines, "event '%.*s' kind=%d flags=%u %.*s thread='%s' lane='%.*s' value=",
                  (int)record->name.length, record->name.bytes, record->kind, record->flags,
                  (int)record->stream.length, record->stream.bytes,
                  timeline_trace_thread_name(trace, record->thread), (int)record->lane.length,
                  record->lane.bytes);
    print_value(description, record->value);
    for (size_t i = 0; i < record->arg_count; i++) {
        (void)fprintf(lines, " %.*s=", (int)record->args[i].key.length, record->args[i].key.bytes);
        print_value(description, record->args[i].value);
    }
    TimelineSource source = timeline_trace_source(trace, record->label);
    if (description->exact)
        (void)fprintf(lines, " isolate=%u thread=%u %" PRIu64 "-%" PRIu64 " %s:%u:%s colour=%x",
                      record->isolate, record->thread, record->start, record->end, source.file,
                      source.line, source.function, source.colour);
    (void)fputc('\n', lines);
    return true;
}

static int compare_lines(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *sorted_lines(char *text, size_t length) {
    char **lines = calloc(length + 1, sizeof *lines), *sorted = calloc(length + 1, 1), *rest;
    REQUIRE(lines && sorted);
    size_t count = 0;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        lines[count++] = line;
    qsort(lines, count, sizeof *lines, compare_lines);
    char *end = sorted;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, lines[i]), "\n");
    free(lines);
    free(text);
    return sorted;
}

char *describe_trace(const TimelineTrace *trace, bool exact) {
    char *text;
    size_t length;
    Description description = {open_memstream(&text, &length), exact};
    REQUIRE(trace && description.lines);
    const TimelineIsolateInfo *isolate;
    for (size_t i = 0; (isolate = timeline_trace_isolate(trace, i)); i++)
        (void)fprintf(description.lines,
                      "isolate '%s' kept=%" PRIu64 " overwritten=%" PRIu64 " dropped=%" PRIu64 "\n",
                      isolate->name, isolate->kept, isolate->overwritten, isolate->dropped);
    timeline_trace_each(trace, print_record, &description);
    REQUIRE(fclose(description.lines) == 0);
    return sorted_lines(text, length);
}

/* ---- Files and processes ---- */

TimelineTrace *read_trace(const char *path) {
    TimelineTrace *trace = timeline_trace_read(path);
    ck_assert_msg(trace, "%s", timeline_last_error());
    return trace;
}

uint64_t file_size(const char *path) {
    struct stat info;
    ck_assert_msg(stat(path, &info) == 0, "there is no %s", path);
    return (uint64_t)info.st_size;
}

char *read_file(const char *path, size_t *length) {
    *length = (size_t)file_size(path);
    char *bytes = calloc(*length + 1, 1);
    FILE *file = fopen(path, "rbe");
    REQUIRE(bytes && file && fread(bytes, 1, *length, file) == *length && fclose(file) == 0);
    return bytes;
}

void write_file(const char *path, const void *bytes, size_t length) {
    FILE *file = fopen(path, "wbe");
    REQUIRE(file && fwrite(bytes, 1, length, file) == length && fclose(file) == 0);
}

static char first_match[256];

size_t count_files(const char *pattern) {
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return 0;
    size_t count = found.gl_pathc;
    (void)snprintf(first_match, sizeof first_match, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

const char *first_file(const char *pattern) {
    ck_assert_msg(count_files(pattern) != 0, "there is no %s", pattern);
    return first_match;
}

void sleep_ms(unsigned milliseconds) {
    usleep(milliseconds * 1000);
}

int wait_for(pid_t child) {
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/* ---- A heap that fails ---- */

static atomic_long allocations_to_failure = -1, allocations_alive;

static void *counting_allocate(size_t size, void *context) {
    (void)context;
    if (allocations_to_failure-- == 0)
        return NULL;
    allocations_alive++;
    return malloc(size);
}

void release_to_malloc(void *memory, void *context) {
    (void)context;
    free(memory);
}

static void counting_release(void *memory, void *context) {
    allocations_alive--;
    release_to_malloc(memory, context);
}

void fail_allocation(long index) {
    static bool installed;
    if (!installed)
        ASSERT_OK(timeline_set_allocator(
            &(TimelineAllocator){.allocate = counting_allocate, .release = counting_release}));
    installed = true;
    allocations_to_failure = index;
}

bool allocation_failed(void) {
    return atomic_exchange(&allocations_to_failure, -1) < 0;
}

long live_allocations(void) {
    return allocations_alive;
}
