/* Random programs of async operations, frames and coroutines, on several threads, over a ring that
 * wraps and is cleared. Every way of keeping events must agree with a plain list of what is open.
 */
#include "tests/keep/operations.h"

#include "tests/support/events.h"

#include "runtime/trace/trace.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    THREADS = 3,
    STEPS = 1200,
    PROGRAMS = 6,
    REUSED_IDS = 4,
    RING_SLOTS = 300
};

typedef enum ModelKind {
    MODEL_ASYNC,
    MODEL_FRAME,
    MODEL_COROUTINE
} ModelKind;

typedef struct ModelOperation {
    ModelKind kind;
    int began, ended; /* steps, from 1; `ended` is 0 while it is open */
    uint64_t id;
    size_t text_length;
    size_t next_frame;
    TimelineEvent span;
    TimelineSuspension suspension;
} ModelOperation;

static struct {
    uint64_t seed;
    TimelineStream *stream;
    ModelOperation operations[STEPS];
    size_t count;
    ModelOperation *frame, *holders[REUSED_IDS];
    int step, cleared;
    uint64_t offered; /* since the clear */
} model;

static uint32_t pick(uint32_t limit) {
    return test_random(&model.seed, limit);
}

static ModelOperation *model_add(ModelKind kind) {
    model.offered++;
    model.operations[model.count] = (ModelOperation){.kind = kind, .began = model.step};
    return &model.operations[model.count++];
}

static size_t number_of(const ModelOperation *operation) {
    return (size_t)(operation - model.operations);
}

/* It goes by a macro or by a spec, whose name is copied and whose time may be given. */
static void record_begin(TimelineKind kind, ModelOperation *operation) {
    static char letters[1500];
    memset(letters, 'x', sizeof letters);
    operation->text_length = pick(4) == 0 ? pick(sizeof letters) : pick(40);
    TimelineValue text = timeline_string_n(letters, operation->text_length);
    size_t number = number_of(operation);
    if (kind == TIMELINE_KIND_ASYNC_BEGIN && pick(2) == 0) {
        TIMELINE_ASYNC_BEGIN_ID(model.stream, operation->id, "Operation", "n", number, "text",
                                text);
        return;
    }
    TimelineArg args[] = {{"n", timeline_uint(number), 0}, {"text", text, 0}};
    timeline_emit(model.stream, &(TimelineEventSpec){.kind = kind,
                                                     .label = pick(2) * timeline_label("Operation"),
                                                     .name = "Operation",
                                                     .args = args,
                                                     .arg_count = 2,
                                                     .value = timeline_uint(operation->id),
                                                     .timed = pick(3) == 0,
                                                     .start = timeline_now()});
}

static void step_async(void) {
    ModelOperation *operation = model_add(MODEL_ASYNC), **holder = &model.holders[pick(REUSED_IDS)];
    bool reuses = !*holder || (*holder)->ended != 0;
    operation->id = reuses ? 1 + (uint64_t)(holder - model.holders) : timeline_new_id();
    *holder = reuses ? operation : *holder;
    record_begin(TIMELINE_KIND_ASYNC_BEGIN, operation);
}

static void step_frame(void) {
    ModelOperation *frame = model_add(MODEL_FRAME);
    if (model.frame) {
        model.frame->ended = model.step;
        model.frame->next_frame = number_of(frame);
    }
    model.frame = frame;
    record_begin(TIMELINE_KIND_FRAME, frame);
}

static void step_coroutine(void) {
    ModelOperation *operation = model_add(MODEL_COROUTINE);
    operation->suspension = start_sleeper(model.stream, number_of(operation), &operation->span);
}

static void coroutine_go_on(ModelOperation *operation) {
    uint32_t choice = pick(5);
    operation->ended = choice < 3 ? model.step : 0;
    TimelineMark mark = timeline_mark(timeline_stream_isolate(model.stream));
    if (choice == 0)
        timeline_end(operation->span);
    (choice == 1 ? timeline_abandon : timeline_resume)(operation->suspension);
    if (choice == 2)
        timeline_end(operation->span);
    operation->suspension = timeline_suspend(mark);
}

static void step_go_on(void) {
    uint32_t back = pick(pick(4) == 0 ? (uint32_t)model.count : 6) % (uint32_t)model.count;
    ModelOperation *operation = &model.operations[model.count - 1 - back];
    if (operation->ended != 0 || operation->kind == MODEL_FRAME)
        return;
    model.offered++;
    if (operation->kind == MODEL_COROUTINE) {
        coroutine_go_on(operation);
    } else {
        TIMELINE_ASYNC_END(model.stream, operation->id, "n", number_of(operation));
        operation->ended = model.step;
    }
}

static bool has_its_end(const Findings *findings, const ModelOperation *operation) {
    if (operation->kind != MODEL_FRAME)
        return findings->of[number_of(operation)].ends != 0;
    return operation->ended != 0 && findings->of[operation->next_frame].begins != 0;
}

static void check_forms(const Findings *findings, const ModelOperation *operation) {
    const Found *found = &findings->of[number_of(operation)];
    REQUIRE(found->begins <= 1 && found->ends + found->asleep <= 1 && found->running == 0);
    REQUIRE(found->begins == 0 || found->text_length == operation->text_length);
    REQUIRE(operation->kind != MODEL_ASYNC || found->ends <= found->begins);
}

/* What is open shows as open, and nothing else does. */
static void check_dump(TimelineTrace *trace, bool may_have_cleared_events) {
    Findings findings = findings_in(trace, model.count);
    uint64_t outlasted_clear = 0;
    for (size_t i = 0; i < model.count; i++) {
        const ModelOperation *operation = &model.operations[i];
        const Found *found = &findings.of[i];
        check_forms(&findings, operation);
        bool seems_open =
            found->asleep != 0 || (found->begins != 0 && !has_its_end(&findings, operation) &&
                                   !(found->flags & TIMELINE_RECORD_UNWOUND));
        REQUIRE(seems_open == (operation->ended == 0));
        outlasted_clear += found->begins != 0 && operation->began < model.cleared;
    }
    uint64_t offered = model.offered + outlasted_clear;
    REQUIRE(may_have_cleared_events ? findings.offered >= offered : findings.offered == offered);
    findings_free(&findings);
}

static void step(void) {
    uint32_t choice = model.count == 0 ? 0 : pick(100);
    model.step++;
    if (choice < 22) {
        step_async();
    } else if (choice < 30) {
        step_frame();
    } else if (choice < 38) {
        step_coroutine();
    } else if (choice < 86) {
        step_go_on();
    } else if (choice < 94) {
        unsigned count = pick(4) == 0 ? 2 * RING_SLOTS : pick(20);
        record_noise(model.stream, count);
        model.offered += count;
    } else if (choice == 94) {
        timeline_clear(timeline_stream_isolate(model.stream));
        model.cleared = model.step;
        model.offered = 0;
    } else if (choice < 98) {
        check_dump(timeline_snapshot(timeline_stream_isolate(model.stream), NULL), false);
    } else {
        /* It also has what the recordings have yet to write. */
        check_dump(read_trace(timeline_crash_file_path()), model.cleared != 0);
    }
}

/* A recording has all that was open, or happened, after this step. */
static void check_recording(const char *path, int started) {
    Findings findings = findings_in(read_trace(path), model.count);
    for (size_t i = 0; i < model.count; i++) {
        const ModelOperation *operation = &model.operations[i];
        const Found *found = &findings.of[i];
        check_forms(&findings, operation);
        bool is_open = operation->ended == 0, ends_inside = operation->ended > started;
        REQUIRE(operation->kind == MODEL_FRAME || found->ends == ends_inside);
        if (operation->kind == MODEL_COROUTINE)
            REQUIRE(found->asleep == is_open);
        else
            REQUIRE(found->begins == (is_open || ends_inside));
    }
    findings_free(&findings);
    ck_assert_int_eq(unlink(path), 0);
}

/* Each file is whole alone, and begins just what earlier ones left open. */
static void check_rotation(void) {
    static unsigned begins[STEPS], ends[STEPS];
    memset(begins, 0, sizeof begins);
    memset(ends, 0, sizeof ends);
    REQUIRE(count_files("part.*") > 2);
    while (count_files("part.*") != 0) {
        TimelineTrace *part = read_trace(first_file("part.*"));
        bool is_crowded = part->losses.open_operations != 0;
        Findings findings = findings_in(part, model.count);
        for (size_t i = 0; i < model.count; i++) {
            check_forms(&findings, &model.operations[i]);
            if (begins[i] != 0 && model.operations[i].kind == MODEL_ASYNC)
                REQUIRE(findings.of[i].begins == (ends[i] == 0) || (is_crowded && ends[i] == 0));
            begins[i] += findings.of[i].begins;
            ends[i] += findings.of[i].ends;
        }
        findings_free(&findings);
        ck_assert_int_eq(unlink(first_file("part.*")), 0);
    }
    for (size_t i = 0; i < model.count; i++) {
        const ModelOperation *operation = &model.operations[i];
        REQUIRE(operation->kind == MODEL_COROUTINE || begins[i] != 0);
        REQUIRE(operation->kind == MODEL_FRAME || ends[i] == (operation->ended != 0));
    }
}

static sem_t turns[THREADS], turn_over;
static int steps_in_turn; /* negative: the thread is to exit */

static void *take_turns(void *turn) {
    while (sem_wait(turn) == 0 && steps_in_turn >= 0) {
        for (int i = 0; i < steps_in_turn; i++)
            step();
        sem_post(&turn_over);
    }
    return NULL;
}

static void run_until(int last_step) {
    while (model.step < last_step) {
        steps_in_turn = 1 + (int)pick(12);
        sem_post(&turns[pick(8) == 0 ? 0 : 1 + pick(THREADS - 1)]); /* one thread mostly idles */
        sem_wait(&turn_over);
    }
}

static TimelineRecording *record_into(const char *path, uint64_t rotate_bytes) {
    TimelineRecording *recording = timeline_recording_start(
        TIMELINE_ALL_ISOLATES, path, &(TimelineRecordingOptions){.rotate_bytes = rotate_bytes});
    ck_assert_msg(recording, "%s", timeline_last_error());
    return recording;
}

static void run_program(uint64_t seed) {
    memset(&model, 0, sizeof model);
    model.seed = seed;
    model.stream = new_stream("main", RING_SLOTS);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, take_turns, &turns[i]) == 0);
    TimelineRecording *whole = record_into("whole.timeline", 0);
    TimelineRecording *rotating = record_into("part.timeline", 8192);
    run_until(STEPS / 2);
    int late_start = model.step;
    TimelineRecording *late = record_into("late.timeline", 0);
    run_until(STEPS - 20);
    bool isolate_ends_first = seed % 2 == 0;
    if (isolate_ends_first)
        release_stream(model.stream);
    ASSERT_OK(timeline_recording_stop(whole));
    ASSERT_OK(timeline_recording_stop(rotating));
    ASSERT_OK(timeline_recording_stop(late));
    check_recording("whole.timeline", 0);
    check_recording("late.timeline", late_start);
    check_rotation();
    steps_in_turn = -1;
    for (int i = 0; i < THREADS; i++) {
        sem_post(&turns[i]);
        pthread_join(threads[i], NULL);
    }
    if (!isolate_ends_first)
        release_stream(model.stream);
}

TEST_IF(SYSTEM_HAS_CRASH_FILES,
        every_way_of_keeping_events_has_the_open_operations_of_random_programs) {
    ASSERT_OK(timeline_crash_file_start("crashes"));
    sem_init(&turn_over, 0, 0);
    for (int i = 0; i < THREADS; i++)
        sem_init(&turns[i], 0, 0);
    for (uint64_t seed = 1; seed <= PROGRAMS; seed++)
        run_program(seed);
}
END_TEST
