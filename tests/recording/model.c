/* Random programs, on several threads and isolates, against a model that is plain to read. */
#include "tests/support/events.h"

#include "runtime/recorder/writer/writer.h"

#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 3,
    ISOLATES = 2,
    STEPS = 1500,
    PROGRAMS = 12,
    RECENT = 12,
    ASLEEP = TIMELINE_RECORD_UNFINISHED | TIMELINE_RECORD_SUSPENDED,
    MAX_PIECES = 64 * STEPS
};

typedef struct ModelSpan {
    TimelineEvent event;
    int isolate;
    int thread;     /* -1 unless it is open */
    int suspension; /* -1 unless it is suspended */
    int latest;     /* the thread of its latest piece */
    int opened;     /* when its current piece began */
    int born;       /* when its first piece did */
    int args;       /* how many it has, beside its number */
} ModelSpan;

/* A finished or unfinished event, as both sides must see it. */
typedef struct Piece {
    int isolate, thread, order, span;
    uint32_t flags, args;
} Piece;

/* A coroutine's stay on a thread. */
typedef struct ModelTurn {
    int coroutine, since;
} ModelTurn;

typedef struct ModelMark {
    TimelineMark mark;
    int isolate, taken, innermost;
    ModelTurn turn;
} ModelMark;

static struct {
    uint64_t seed;
    int clock;
    TimelineIsolate *isolates[ISOLATES];
    bool enabled[ISOLATES];
    ModelSpan spans[STEPS];
    int span_count;
    ModelMark marks[THREADS][RECENT];
    TimelineSuspension suspensions[STEPS];
    int suspended_coroutines[STEPS];
    bool resumed[STEPS];
    int suspension_count;
    ModelTurn turns[THREADS], outer_turns[THREADS][STEPS];
    int outer_counts[THREADS], forgotten_turns[THREADS];
    Piece pieces[MAX_PIECES];
    size_t piece_count;
} model;

static int pick(int limit) {
    return (int)test_random(&model.seed, (uint32_t)limit);
}

static int pick_recent(int count) {
    return count - 1 - pick(count < RECENT || pick(8) == 0 ? count : RECENT);
}

static Piece piece_of(int number, uint32_t flags) {
    const ModelSpan *span = &model.spans[number];
    return (Piece){span->isolate, span->thread, span->opened, number, flags, (uint32_t)span->args};
}

static void model_close(int number, uint32_t flags, int suspension) {
    REQUIRE(model.piece_count < MAX_PIECES - STEPS);
    model.pieces[model.piece_count++] = piece_of(number, flags);
    model.spans[number].latest = model.spans[number].thread;
    model.spans[number].thread = -1;
    model.spans[number].suspension = suspension;
}

static void model_close_since(int thread, int isolate, int since, uint32_t flags, int suspension) {
    for (int i = 0; i < model.span_count; i++) {
        const ModelSpan *span = &model.spans[i];
        if (span->thread == thread && span->isolate == isolate && span->opened > since)
            model_close(i, flags, suspension);
    }
}

static void step_begin(int thread) {
    int isolate = pick(ISOLATES), number = model.span_count++;
    TimelineEvent event = TIMELINE_BEGIN(gc_of(model.isolates[isolate]), "Span", "n", number);
    int now = ++model.clock;
    model.spans[number] =
        (ModelSpan){event, isolate, model.enabled[isolate] ? thread : -1, -1, -1, now, now, 0};
}

static void step_end(int thread) {
    int number = pick_recent(model.span_count);
    ModelSpan *span = &model.spans[number];
    timeline_end(span->event);
    if (span->suspension >= 0) {
        span->thread = thread;
        span->opened = ++model.clock;
        model_close(number, 0, -1);
    } else if (span->thread == thread) {
        model_close_since(thread, span->isolate, span->opened, TIMELINE_RECORD_UNWOUND, -1);
        model_close(number, 0, -1);
    } else if (span->thread >= 0) {
        span->thread = thread;
        model_close(number, TIMELINE_RECORD_TIMED, -1);
    }
}

static void step_add_argument(void) {
    ModelSpan *span = &model.spans[pick_recent(model.span_count)];
    TIMELINE_ARG(span->event, "more", "long enough to spill after a few");
    span->args += span->thread >= 0 || span->suspension >= 0;
}

static void step_mark(int thread, ModelMark *mark) {
    int isolate = pick(ISOLATES);
    timeline_now(); /* a mark has its thread's latest stamp, and the model has one clock for all */
    *mark = (ModelMark){timeline_mark(model.isolates[isolate]), isolate, ++model.clock, -1,
                        model.turns[thread]};
    for (int i = 0; i < model.span_count; i++) {
        const ModelSpan *span = &model.spans[i];
        if (span->thread == thread && span->isolate == isolate &&
            (mark->innermost < 0 || span->opened > model.spans[mark->innermost].opened))
            mark->innermost = i;
    }
}

/* Returns to the turn of the mark's coroutine, and says when another interrupted that. */
static int return_to_turn(int thread, const ModelMark *mark) {
    ModelTurn turn = model.turns[thread];
    int count = model.outer_counts[thread], until = INT_MAX;
    while (turn.coroutine != mark->turn.coroutine && count > model.forgotten_turns[thread]) {
        until = turn.since;
        turn = model.outer_turns[thread][--count];
    }
    bool found = turn.coroutine == mark->turn.coroutine;
    model.turns[thread] = found ? turn : mark->turn;
    model.outer_counts[thread] = found ? count : model.outer_counts[thread];
    return until;
}

/* When the latest span that the mark spares was opened. */
static int mark_floor(int thread, const ModelMark *mark) {
    int until = return_to_turn(thread, mark);
    ModelTurn turn = model.turns[thread];
    bool moved = mark->turn.since != turn.since;
    int floor = moved && turn.since > mark->taken ? turn.since : mark->taken;
    for (int i = 0; i < model.span_count; i++) {
        const ModelSpan *span = &model.spans[i];
        if (span->thread == thread && span->isolate == mark->isolate && span->opened > floor &&
            (i == mark->innermost || (moved && span->born < mark->taken && span->opened < until)))
            floor = span->opened;
    }
    return floor;
}

static void step_back_to_mark(int thread, const ModelMark *mark, bool suspend) {
    if (mark->taken == 0)
        return;
    int coroutine = model.turns[thread].coroutine;
    if (coroutine == mark->turn.coroutine)
        coroutine = 0;
    int since = mark_floor(thread, mark);
    if (suspend) {
        model.suspensions[model.suspension_count] = timeline_suspend(mark->mark);
        model.suspended_coroutines[model.suspension_count] = coroutine;
        model_close_since(thread, mark->isolate, since, TIMELINE_RECORD_SUSPENDED,
                          model.suspension_count++);
    } else {
        timeline_unwind(mark->mark);
        model_close_since(thread, mark->isolate, since, TIMELINE_RECORD_UNWOUND, -1);
    }
}

static void step_resume(int thread, bool abandon) {
    if (model.suspension_count == 0)
        return;
    int suspension = pick_recent(model.suspension_count);
    bool empty = !model.suspensions[suspension].outermost_;
    if (empty && model.resumed[suspension])
        return;
    (abandon ? timeline_abandon : timeline_resume)(model.suspensions[suspension]);
    int coroutine = model.suspended_coroutines[suspension], now = ++model.clock;
    if (!abandon && !model.resumed[suspension]) {
        model.outer_turns[thread][model.outer_counts[thread]++] = model.turns[thread];
        model.forgotten_turns[thread] +=
            model.outer_counts[thread] - model.forgotten_turns[thread] > WRITER_OUTER_TURNS;
        model.turns[thread] = (ModelTurn){coroutine != 0 ? coroutine : now, now};
    }
    model.resumed[suspension] = true;
    for (;;) {
        ModelSpan *outermost = NULL;
        for (ModelSpan *span = model.spans; span != model.spans + model.span_count; span++) {
            if (span->suspension == suspension && (!outermost || span->opened < outermost->opened))
                outermost = span;
        }
        if (!outermost)
            return;
        outermost->suspension = -1;
        outermost->thread = thread;
        outermost->opened = ++model.clock;
        if (abandon)
            model_close((int)(outermost - model.spans), TIMELINE_RECORD_UNWOUND, -1);
    }
}

static void step_clear(int isolate) {
    timeline_clear(model.isolates[isolate]);
    size_t kept = 0;
    for (size_t i = 0; i < model.piece_count; i++) {
        if (model.pieces[i].isolate != isolate)
            model.pieces[kept++] = model.pieces[i];
    }
    model.piece_count = kept;
}

static int is_off_its_lane(const Piece *piece) {
    return piece->flags == ASLEEP ? 2 : (piece->flags & TIMELINE_RECORD_TIMED) != 0;
}

/* Spans that moved or sleep come last, by number: their times may come from two threads' clocks. */
static int compare_pieces(const void *a, const void *b) {
    const Piece *first = a, *second = b;
    int moved = is_off_its_lane(first);
    int keys[] = {moved - is_off_its_lane(second), moved ? first->span - second->span : 0,
                  first->isolate - second->isolate, first->thread - second->thread,
                  first->order - second->order};
    size_t key = 0;
    while (key < 4 && keys[key] == 0)
        key++;
    return keys[key];
}

static Piece piece_seen(const Events *events, size_t index) {
    const Seen *seen = &events->items[index];
    uint32_t args = (uint32_t)seen->record.arg_count - 1;
    if (seen->record.arg_count > SEEN_ARGS)
        args = UINT32_MAX;
    for (size_t i = 0; i < seen->record.arg_count && args != UINT32_MAX; i++)
        args -= seen->args[i].key.length == 0; /* the arrows between pieces */
    return (Piece){(int)(seen->record.isolate - timeline_isolate_id(model.isolates[0])),
                   *timeline_trace_thread_name(events->trace, seen->record.thread) - '0',
                   (int)index,
                   (int)seen_arg(seen, "n").as.integer,
                   seen->record.flags,
                   args};
}

static void step_dump(void) {
    static Piece seen[MAX_PIECES];
    Piece *expected = model.pieces;
    size_t count = model.piece_count;
    for (int i = 0; i < model.span_count; i++) {
        if (model.spans[i].thread >= 0)
            expected[count++] = piece_of(i, TIMELINE_RECORD_UNFINISHED);
        if (model.spans[i].suspension >= 0) {
            expected[count] = piece_of(i, ASLEEP);
            expected[count++].thread = model.spans[i].latest;
        }
    }
    Events events = events_of(TIMELINE_ALL_ISOLATES);
    REQUIRE(events.count == count && events.totals.overwritten + events.totals.dropped == 0);
    static Piece sorted[MAX_PIECES];
    memcpy(sorted, expected, count * sizeof(Piece));
    for (size_t i = 0; i < count; i++)
        seen[i] = piece_seen(&events, i);
    qsort(sorted, count, sizeof(Piece), compare_pieces);
    qsort(seen, count, sizeof(Piece), compare_pieces);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(seen[i].span == sorted[i].span && seen[i].flags == sorted[i].flags);
        REQUIRE(seen[i].isolate == sorted[i].isolate && seen[i].thread == sorted[i].thread);
        REQUIRE(seen[i].args == sorted[i].args || seen[i].args == UINT32_MAX);
    }
    events_free(&events);
}

static void step(int thread) {
    int choice = model.span_count == 0 ? 0 : pick(100), isolate = pick(ISOLATES);
    ModelMark *mark = &model.marks[thread][pick(RECENT / 4)];
    if (choice < 35) {
        step_begin(thread);
    } else if (choice < 53) {
        step_end(thread);
    } else if (choice < 63) {
        step_add_argument();
    } else if (choice < 73) {
        step_mark(thread, mark);
    } else if (choice < 84) {
        step_back_to_mark(thread, mark, choice >= 76);
    } else if (choice < 94) {
        step_resume(thread, choice == 84);
    } else if (choice < 97) {
        model.enabled[isolate] = pick(4) != 0;
        timeline_stream_set_enabled(gc_of(model.isolates[isolate]), model.enabled[isolate]);
    } else if (choice == 97 && pick(4) == 0) {
        step_clear(isolate);
    } else {
        step_dump();
    }
}

static sem_t turns[THREADS], turn_over;
static int steps_in_turn; /* negative: the thread is to exit */

static void *take_turns(void *turn) {
    int thread = (int)((sem_t *)turn - turns);
    timeline_set_thread_name((char[]){(char)('0' + thread), '\0'});
    while (sem_wait(turn) == 0 && steps_in_turn >= 0) {
        for (int i = 0; i < steps_in_turn; i++)
            step(thread);
        sem_post(&turn_over);
    }
    return NULL;
}

static void run_program(uint64_t seed) {
    memset(&model, 0, sizeof model);
    model.seed = seed;
    for (int i = 0; i < ISOLATES; i++) {
        model.isolates[i] = isolate_with_capacity(1 << 20);
        model.enabled[i] = true;
    }
    if (seed % 2 == 0 && !IS_MINIMAL)
        ASSERT_OK(timeline_profile_start(model.isolates[0], 50));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, take_turns, &turns[i]);
    for (int done = 0; done < STEPS - 20; done += steps_in_turn) {
        steps_in_turn = 1 + pick(20);
        sem_post(&turns[pick(THREADS)]);
        sem_wait(&turn_over);
    }
    step_dump();
    steps_in_turn = -1;
    for (int i = 0; i < THREADS; i++) {
        sem_post(&turns[i]);
        pthread_join(threads[i], NULL);
        for (int isolate = 0; isolate < ISOLATES; isolate++)
            model_close_since(i, isolate, 0, TIMELINE_RECORD_UNWOUND, -1);
    }
    step_dump();
    for (int i = 0; i < ISOLATES; i++)
        timeline_isolate_release(model.isolates[i]);
}

TEST(random_programs_agree_with_the_model) {
    sem_init(&turn_over, 0, 0);
    for (int i = 0; i < THREADS; i++)
        sem_init(&turns[i], 0, 0);
    for (uint64_t seed = 1; seed <= PROGRAMS; seed++)
        run_program(seed);
}
