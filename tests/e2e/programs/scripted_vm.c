/* A VM that obeys one line at a time. A step records something, and answers nothing:
 *
 *     thread T                      goes on in this thread
 *     begin N SITE TAGGED           begins span N, with N as its argument "n" if it is TAGGED
 *     end N
 *     given N SITE LANE FROM TO     a span from the time of one earlier step to that of another
 *     resume C SITE                 a turn of coroutine C, in the site's isolate; `suspend C` ends
 * it abandon C start N SITE                  begins async operation N; `finish N SITE` ends it
 *     point N SITE KIND             an event of that TimelineKind, with the value N
 *
 * A request answers with one line of JSON:
 *
 *     isolate SLOTS                 starts one, which keeps a live profile; answers its id
 *     site ISOLATE LINE STREAM NAME FILE    numbered from 0; with LINE 0, the name is copied
 *     record BYTES PATH             starts a lossless recording that rotates at BYTES, unless 0
 *     stop                          stops all those
 *     dump STEM                     writes one snapshot in every format; answers its profile
 *     profile PATH, events PATH     what the C API reads in a file
 *     live, now, serve              the live profile, the time, and a new service's URI
 *
 * Its argument is a folder for its crash file. */
#include <jansson.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timeline_service.h>

enum {
    MAX_STEPS = 1 << 16,
    MAX_SITES = 256,
    MAX_THREADS = 8,
    MAX_RECORDINGS = 4,
    MAX_WORDS = 6
};

typedef struct Site {
    TimelineStream *stream;
    TimelineLabel label;
    const char *name;
} Site;

typedef struct Coroutine {
    TimelineMark mark;
    TimelineSuspension suspension;
} Coroutine;

/* A line's words. `numbers` holds each of them as a number, too. */
typedef struct Line {
    const char *words[MAX_WORDS];
    size_t numbers[MAX_WORDS];
} Line;

/* Only the thread whose turn it is touches these. */
static Site sites[MAX_SITES];
static TimelineEvent spans[MAX_STEPS];
static Coroutine coroutines[MAX_STEPS];
static uint64_t step_times[MAX_STEPS];
static TimelineRecording *recordings[MAX_RECORDINGS];
static size_t site_count, step_count, recording_count;
static sem_t turns[MAX_THREADS];

static void require(bool succeeded) {
    if (!succeeded) {
        (void)fprintf(stderr, "failed: %s\n", timeline_last_error());
        abort();
    }
}

static bool says(const Line *line, const char *command) {
    return strcmp(line->words[0], command) == 0;
}

/* ---- Steps ---- */

static TimelineEvent emit(const Line *line, bool is_tagged, TimelineEventSpec spec) {
    const Site *site = &sites[line->numbers[2]];
    TimelineArg tag = {.label = timeline_label("n"), .value = timeline_uint(line->numbers[1])};
    spec.label = site->label;
    spec.name = site->name;
    spec.value = tag.value;
    spec.args = &tag;
    spec.arg_count = is_tagged;
    return timeline_emit(site->stream, &spec);
}

static bool take_step(const Line *line) {
    const size_t *numbers = line->numbers;
    Coroutine *coroutine = &coroutines[numbers[1] % MAX_STEPS];
    if (says(line, "begin")) {
        spans[numbers[1]] = emit(line, numbers[3], (TimelineEventSpec){.kind = TIMELINE_KIND_SPAN});
    } else if (says(line, "end")) {
        timeline_end(spans[numbers[1]]);
    } else if (says(line, "given")) {
        TimelineLabel lane = strcmp(line->words[3], "-") == 0 ? 0 : timeline_label(line->words[3]);
        emit(line, true,
             (TimelineEventSpec){.timed = true,
                                 .lane = lane,
                                 .start = step_times[numbers[4]],
                                 .end = step_times[numbers[5]]});
    } else if (says(line, "resume")) {
        coroutine->mark = timeline_mark(timeline_stream_isolate(sites[numbers[2]].stream));
        timeline_resume(coroutine->suspension);
    } else if (says(line, "suspend")) {
        coroutine->suspension = timeline_suspend(coroutine->mark);
    } else if (says(line, "abandon")) {
        timeline_abandon(coroutine->suspension);
    } else if (says(line, "start")) {
        emit(line, true, (TimelineEventSpec){.kind = TIMELINE_KIND_ASYNC_BEGIN});
    } else if (says(line, "finish")) {
        TIMELINE_ASYNC_END(sites[numbers[2]].stream, numbers[1]);
    } else if (says(line, "point")) {
        emit(line, false, (TimelineEventSpec){.kind = (TimelineKind)numbers[3]});
    } else {
        return false;
    }
    return true;
}

/* ---- Requests ---- */

/* Frees the profile. Its nodes come in depth-first order. */
static json_t *list_nodes(TimelineProfile *profile) {
    require(profile);
    json_t *nodes = json_array();
    const TimelineProfileNode *node = timeline_profile_root(profile)->first_child;
    for (int depth = 0; node;) {
        json_array_append_new(
            nodes,
            json_pack("{si ss ss ss si sI sI sI sI}", "depth", depth, "name", node->name, "stream",
                      node->stream, "file", node->file, "line", (int)node->line, "count",
                      (json_int_t)node->count, "total_ns", (json_int_t)node->total_ns, "self_ns",
                      (json_int_t)node->self_ns, "max_ns", (json_int_t)node->max_ns));
        if (node->first_child) {
            node = node->first_child;
            depth++;
            continue;
        }
        for (; !node->next_sibling && depth != 0; depth--)
            node = node->parent;
        node = node->next_sibling;
    }
    timeline_profile_free(profile);
    return nodes;
}

static bool list_event(const TimelineTrace *trace, const TimelineRecord *record, void *events) {
    (void)trace;
    bool is_tagged = record->arg_count != 0 && record->args[0].key.length == 1;
    uint64_t number = is_tagged ? record->args[0].value.as.bits : record->value.as.bits;
    json_t *event = json_pack("{si si sI sI sI}", "kind", (int)record->kind, "flags",
                              (int)record->flags, "n", (json_int_t)number, "start",
                              (json_int_t)record->start, "end", (json_int_t)record->end);
    return json_array_append_new(events, event) == 0;
}

static json_t *read_file(const Line *line) {
    TimelineTrace *trace = timeline_trace_read(line->words[1]);
    require(trace);
    json_t *answer =
        says(line, "events") ? json_array() : list_nodes(timeline_profile_from_trace(trace));
    require(!says(line, "events") || timeline_trace_each(trace, list_event, answer));
    timeline_trace_free(trace);
    return answer;
}

static json_t *dump(const char *stem) {
    static const char *const extensions[] = {"timeline", "json", "json.gz", "pftrace"};
    TimelineTrace *trace = timeline_snapshot(TIMELINE_ALL_ISOLATES, NULL);
    require(trace);
    for (size_t i = 0; i < sizeof extensions / sizeof *extensions; i++) {
        char path[256];
        (void)snprintf(path, sizeof path, "%s.%s", stem, extensions[i]);
        require(timeline_trace_write(trace, path, NULL) == TIMELINE_OK);
    }
    json_t *nodes = list_nodes(timeline_profile_from_trace(trace));
    timeline_trace_free(trace);
    return nodes;
}

static json_t *start_isolate(size_t slots) {
    TimelineIsolate *isolate =
        timeline_isolate_create("vm", &(TimelineOptions){.capacity = slots, .streams = "all"});
    require(timeline_profile_start(isolate, 0) == TIMELINE_OK);
    return json_integer(timeline_isolate_id(isolate));
}

static void add_site(const Line *line) {
    TimelineIsolate *isolate = timeline_isolate_borrow((uint32_t)line->numbers[1]);
    TimelineSource source = {
        .name = line->words[4], .file = line->words[5], .line = (uint32_t)line->numbers[2]};
    sites[site_count++] = (Site){timeline_stream(isolate, line->words[3]),
                                 source.line != 0 ? timeline_label_at(&source) : 0,
                                 source.line != 0 ? NULL : strdup(source.name)};
    timeline_isolate_give_back(isolate);
}

static json_t *answer_request(const Line *line) {
    if (says(line, "isolate"))
        return start_isolate(line->numbers[1]);
    if (says(line, "dump"))
        return dump(line->words[1]);
    if (says(line, "profile") || says(line, "events"))
        return read_file(line);
    if (says(line, "live"))
        return list_nodes(timeline_profile_read(TIMELINE_ALL_ISOLATES));
    if (says(line, "now"))
        return json_integer((json_int_t)timeline_now());
    if (says(line, "serve"))
        return json_string(timeline_service_uri(timeline_service_start(NULL)));
    if (says(line, "site")) {
        add_site(line);
    } else if (says(line, "record")) {
        TimelineRecordingOptions options = {.rotate_bytes = line->numbers[1]};
        TimelineRecording *recording =
            timeline_recording_start(TIMELINE_ALL_ISOLATES, line->words[2], &options);
        require(recording);
        recordings[recording_count++] = recording;
    } else {
        require(says(line, "stop"));
        while (recording_count != 0)
            require(timeline_recording_stop(recordings[--recording_count]) == TIMELINE_OK);
    }
    return json_null();
}

/* ---- Threads ---- */

static Line split(char *text) {
    Line line;
    char *rest = NULL;
    for (size_t i = 0; i < MAX_WORDS; i++) {
        const char *word = strtok_r(i == 0 ? text : NULL, " \n", &rest);
        line.words[i] = word ? word : "";
        line.numbers[i] = strtoul(line.words[i], NULL, 10);
    }
    return line;
}

static void *take_turns(void *own_turn) {
    sem_wait(own_turn);
    for (char text[512]; fgets(text, sizeof text, stdin);) {
        Line line = split(text);
        step_times[step_count] = timeline_now();
        if (says(&line, "thread")) {
            step_count++;
            sem_post(&turns[line.numbers[1]]);
            sem_wait(own_turn);
        } else if (take_step(&line)) {
            step_count++;
        } else {
            json_t *answer = answer_request(&line);
            require(json_dumpf(answer, stdout, JSON_ENCODE_ANY) == 0 && puts("") >= 0);
            require(fflush(stdout) == 0);
            json_decref(answer);
        }
    }
    _Exit(EXIT_SUCCESS);
}

int main(int argc, char **argv) {
    require(argc == 2 && timeline_crash_file_start(argv[1]) == TIMELINE_OK);
    for (size_t i = 0; i < MAX_THREADS; i++) {
        pthread_t thread;
        require(sem_init(&turns[i], 0, i == 0) == 0);
        require(i == 0 || pthread_create(&thread, NULL, take_turns, &turns[i]) == 0);
    }
    take_turns(&turns[0]);
}
