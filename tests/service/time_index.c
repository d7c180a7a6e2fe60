/* The indexes against plain walks, on random programs that are cut into very small buckets. */
#include "runtime/base/sort.h"
#include "runtime/model/events.h"
#include "runtime/model/index/picture.h"
#include "runtime/query/query.h"
#include "runtime/query/totals.h"
#include "tests/service/calls.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PROGRAMS = 12,
    STEPS = 2500,
    RANGES = 25,
    ISOLATES = 2,
    MAX_DEPTH = 12,
    ASYNC_IDS = 20,
    MAX_EVENTS = 4 * STEPS * ISOLATES
};

typedef struct Program {
    uint64_t seed;
    uint32_t names, lanes;
    TimelineTrace *traces[ISOLATES];
    Models models;
    BucketEdges edges;
    Interval extent;
} Program;

static TimelineLabel random_label(Program *program, const char *prefix, uint32_t choices) {
    char name[32];
    (void)snprintf(name, sizeof name, "%s%u", prefix, test_random(&program->seed, choices));
    return timeline_label(name);
}

static void record_other_event(Program *program, TimelineStream *stream, uint64_t *ids) {
    uint64_t *seed = &program->seed, *id = &ids[test_random(seed, ASYNC_IDS)];
    uint64_t earlier = timeline_now() / 1000 * 1000 - 1000 * (uint64_t)test_random(seed, 30);
    switch (test_random(seed, 6)) {
    case 0:
        TIMELINE_INSTANT(stream, "Moment");
        break;
    case 1:
        TIMELINE_FRAME(stream, "Screen");
        break;
    case 2:
        TIMELINE_COUNTER(stream, "Heap", test_random(seed, 100000) / 4.0 - 500);
        break;
    case 3:
        if (*id != 0)
            TIMELINE_ASYNC_END(stream, *id);
        *id = *id == 0 ? TIMELINE_ASYNC_BEGIN(stream, "Fetch") : 0;
        break;
    default: /* Whole microseconds make ties, and spans of no length. */
        timeline_emit(stream, &(TimelineEventSpec){
                                  .label = random_label(program, "n", program->names),
                                  .timed = true,
                                  .lane = random_label(program, "lane", program->lanes),
                                  .start = earlier,
                                  .end = LESSER(earlier + 1000 * (uint64_t)test_random(seed, 9),
                                                timeline_now())});
    }
}

static TimelineTrace *record_isolate(Program *program, size_t capacity) {
    TimelineIsolate *isolate = start_isolate("main", capacity);
    TimelineStream *stream = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
    TimelineMark mark = timeline_mark(isolate);
    TimelineEvent open[MAX_DEPTH];
    uint64_t ids[ASYNC_IDS] = {0};
    uint32_t depth = 0, others = 1 + test_random(&program->seed, 8);
    for (size_t step = 0; step < STEPS; step++) {
        if (test_random(&program->seed, 12) < others)
            record_other_event(program, stream, ids);
        else if (depth == MAX_DEPTH || (depth != 0 && test_random(&program->seed, 2)))
            timeline_end(open[--depth]);
        else
            open[depth++] = timeline_begin(stream, random_label(program, "n", program->names));
        if (test_random(&program->seed, 200) == 0)
            timeline_resume(timeline_suspend(mark));
    }
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    timeline_unwind(mark);
    return trace;
}

static TimelineTrace *through_file(TimelineTrace *trace) {
    ASSERT_OK(timeline_trace_write(trace, "packed.timeline", NULL));
    timeline_trace_free(trace);
    return timeline_trace_read("packed.timeline");
}

static void program_run(Program *program, uint32_t number) {
    *program = (Program){.seed = number,
                         .names = number % 4 ? 5 : 3000,
                         .lanes = number % 3 ? 2 : 100,
                         .extent = {UINT64_MAX, 0}};
    for (size_t i = 0; i < ISOLATES; i++) {
        TimelineTrace *trace = record_isolate(program, i == 0 && number % 2 ? 1024 : 1 << 15);
        program->traces[i] = i == 0 ? trace : through_file(trace);
        const Model *model = model_open(program->traces[i]);
        ck_assert(model && ARRAY_PUSH(program->models, model));
        program->extent = (Interval){LESSER(program->extent.from, model->extent.from),
                                     GREATER(program->extent.to, model->extent.to)};
    }
    ck_assert(bucket_edges_choose(&program->edges, &program->models, 32));
    ck_assert_uint_gt(program->edges.count, 1);
    /* A walk reads whole segments, which keeps the chosen edges apart. Any others must do as well.
     */
    for (size_t i = 0; number > 2 && i < 150; i++) {
        uint64_t time = program->extent.from + 1 +
                        test_random(&program->seed, (uint32_t)interval_length(program->extent));
        ck_assert(ARRAY_PUSH(program->edges, i % 2 ? time : time / 1000 * 1000));
    }
}

static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void program_start(Program *program, uint32_t number) {
    program_run(program, number);
    uint64_t *edges = program->edges.items;
    size_t count = 0;
    qsort(edges, program->edges.count, sizeof *edges, compare_times);
    for (size_t i = 0; i < program->edges.count; i++) {
        bool is_usable = count == 0 || edges[i] != edges[count - 1];
        for (size_t j = 0; j < ISOLATES; j++)
            is_usable &= edges[i] != program->models.items[j]->extent.from;
        if (is_usable)
            edges[count++] = edges[i];
    }
    program->edges.count = count;
}

static void program_free(Program *program) {
    for (size_t i = 0; i < ISOLATES; i++) {
        model_close((Model *)program->models.items[i]);
        timeline_trace_free(program->traces[i]);
    }
    heap_free((void *)program->models.items);
    heap_free(program->edges.items);
}

static uint64_t random_time(Program *program) {
    if (test_random(&program->seed, 3) == 0)
        return program->edges.items[test_random(&program->seed, (uint32_t)program->edges.count)];
    return program->extent.from +
           test_random(&program->seed, (uint32_t)interval_length(program->extent));
}

static Interval random_range(Program *program, size_t round) {
    uint64_t one = random_time(program), other = random_time(program);
    return round == 0 ? program->extent : (Interval){LESSER(one, other), GREATER(one, other)};
}

/* ---- Totals ---- */

static void assert_same_totals(TotalsIndex *index, const Totals *totals, const Answer *answer) {
    size_t listed = 0;
    for (size_t i = 0; i < answer->rows.count; i++) {
        const Row *row = &answer->rows.items[i];
        if (!row->is_listed)
            continue;
        uint32_t site = sites_add(&index->sites, &row->site);
        const Total *total = totals->items, *end = total + totals->count;
        while (total != end && (total->site != site || total->kind != row->kind))
            total++;
        if (total == end || total->count != row->count || total->total_ns != row->total_ns ||
            total->self_ns != row->self_ns || total->open_ns != row->open_ns ||
            total->max_ns != row->max_ns || total->max_start != row->max_start)
            ck_abort_msg("the totals of %s differ", row->site.name.bytes);
        listed++;
    }
    ck_assert_uint_eq(totals->count, listed);
}

TEST(kept_totals_are_those_of_a_query) {
    for (uint32_t number = 1; number <= PROGRAMS; number++) {
        Program program;
        program_start(&program, number);
        TotalsIndex index = {.models = &program.models};
        ck_assert(totals_index_build(&index, &program.edges));
        for (size_t round = 0; round < RANGES; round++) {
            Query query = {.range = random_range(&program, round)};
            Answer *answer = query_run(&query, program.models.items, ISOLATES);
            Totals totals = {0};
            ck_assert(answer && totals_find(&index, query.range, &totals));
            assert_same_totals(&index, &totals, answer);
            heap_free(totals.items);
            answer_free(answer);
        }
        totals_index_free(&index);
        program_free(&program);
    }
}
END_TEST

/* ---- Pictures ---- */

typedef struct CounterValue {
    uint64_t time;
    uint32_t isolate;
    double value;
} CounterValue;

/* All that a picture could show, from walks of all time. */
static struct {
    const TimelineTrace *trace;
    Interval bars[MAX_EVENTS];
    CounterValue values[MAX_EVENTS];
    size_t bar_count, value_count;
} all;

static bool list_span(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    (void)self, (void)operation;
    all.bars[all.bar_count++] = span->time;
    return true;
}

static bool pass_span(SpanVisitor *self, const NestedSpan *span) {
    (void)self, (void)span;
    return true;
}

static bool list_point(PointVisitor *self, const Slot *event, uint32_t lane) {
    (void)self, (void)lane;
    DecodedEvent decoded;
    const TimelineRecord *record = &decoded.record;
    decode_event(all.trace, event, &decoded);
    if (record->kind == TIMELINE_KIND_COUNTER)
        all.values[all.value_count++] =
            (CounterValue){record->start, record->isolate, record->value.as.real};
    else
        all.bars[all.bar_count++] = (Interval){record->start, record->start};
    return true;
}

static int compare_lengths(const void *left, const void *right) {
    const Interval *a = left, *b = right;
    ORDER_BY(interval_length(*b), interval_length(*a));
    return COMPARE(a->from, b->from);
}

static void list_all(const Program *program) {
    all.bar_count = all.value_count = 0;
    for (size_t i = 0; i < ISOLATES; i++) {
        const Model *model = program->models.items[i];
        all.trace = model->trace;
        ck_assert(model_walk_spans(model, &(SpanVisitor){ALL_TIME, NULL, list_span, pass_span}));
        ck_assert(
            model_walk_points(model, &(PointVisitor){.range = ALL_TIME, .visit = list_point}));
        for (size_t j = 0; j < model->operations.count; j++) {
            const Operation *operation = &model->operations.items[j];
            Interval time = operation->elapsed;
            time.to =
                operation->kind == OPERATION_FRAME && operation->is_open ? time.from : time.to;
            if (operation->kind != OPERATION_SPAN || operation->is_asleep)
                all.bars[all.bar_count++] = time;
        }
    }
    qsort(all.bars, all.bar_count, sizeof *all.bars, compare_lengths);
    qsort(all.values, all.value_count, sizeof *all.values, compare_times);
}

static bool is_in_view(Interval bar, Interval range) {
    return bar.from <= range.to && (bar.from >= range.from || bar.to > range.from);
}

static void assert_longest_are_listed(const Picture *picture, Interval range, size_t limit) {
    size_t in_view = 0;
    for (size_t i = 0; i < all.bar_count; i++) {
        if (!is_in_view(all.bars[i], range))
            continue;
        if (in_view <= limit &&
            (in_view >= picture->longest.bars.count ||
             compare_lengths(&all.bars[i], &picture->longest.bars.items[in_view].time) != 0))
            ck_abort_msg("bar %zu differs", in_view);
        in_view++;
    }
    ck_assert_uint_eq(picture->bars.count + picture->unlisted + picture->not_shown, in_view);
}

static void assert_columns_are_exact(const Picture *picture, Interval range) {
    Columns columns = columns_of(range, PICTURE_COLUMNS);
    uint64_t expected[PICTURE_COLUMNS] = {0}, shown[PICTURE_COLUMNS] = {0};
    for (size_t i = 0; i < all.bar_count; i++) {
        if (is_in_view(all.bars[i], range))
            expected[column_at(&columns, GREATER(all.bars[i].from, range.from))]++;
    }
    for (size_t i = 0; i < picture->bars.count; i++)
        shown[column_at(&columns, GREATER(picture->bars.items[i].time.from, range.from))]++;
    for (size_t i = 0; i < picture->tracks.count * PICTURE_COLUMNS; i++)
        shown[i % PICTURE_COLUMNS] +=
            picture->tracks.items[i / PICTURE_COLUMNS].unlisted[i % PICTURE_COLUMNS];
    ck_assert_mem_eq(shown, expected, sizeof shown);
}

static void assert_counter_is_exact(const ShownCounter *shown, Interval range) {
    Columns columns = columns_of(range, PICTURE_COLUMNS);
    const CounterValue *next = all.values, *end = next + all.value_count;
    double held = NAN;
    for (; next != end && next->time < range.from; next++)
        held = next->isolate == shown->counter->isolate ? next->value : held;
    for (size_t column = 0; column < PICTURE_COLUMNS; column++) {
        double highest = held;
        for (; next != end && next->time <= range.to && column_at(&columns, next->time) == column;
             next++) {
            held = next->isolate == shown->counter->isolate ? next->value : held;
            highest = fmax(highest, held);
        }
        if (isnan(highest) ? !isnan(shown->highest[column]) : shown->highest[column] != highest)
            ck_abort_msg("column %zu has %f, not %f", column, shown->highest[column], highest);
    }
}

static void assert_rows_have_no_overlap(const Picture *picture) {
    for (size_t i = 0; i < picture->bars.count; i++) {
        const Bar *a = &picture->bars.items[i], *end = picture->bars.items + picture->bars.count;
        for (const Bar *b = a + 1; a->depth != NO_DEPTH && b != end && b->time.from < a->time.to;
             b++) {
            if (a->track == b->track && a->depth == b->depth && interval_length(b->time) != 0)
                ck_abort_msg("two bars overlap at depth %u", a->depth);
        }
    }
}

static bool take_all(const EventFilter *self, const TimelineTrace *trace, const Slot *event) {
    (void)self, (void)trace, (void)event;
    return true;
}

TEST(a_picture_from_the_index_is_that_of_a_walk) {
    size_t counters = 0, crowded = 0;
    for (uint32_t number = 1; number <= PROGRAMS; number++) {
        Program program;
        program_start(&program, number);
        list_all(&program);
        TimeIndex index = {.models = &program.models,
                           .edges = &program.edges,
                           .filter = &(EventFilter){take_all},
                           .bars_per_bucket = 4};
        ck_assert(time_index_build(&index));
        for (size_t round = 0; round < RANGES; round++) {
            Interval range = random_range(&program, round);
            size_t limit = 1 + test_random(&program.seed, round % 2 ? 30 : 1000);
            Picture picture = {0};
            ck_assert(picture_draw(&picture, &index, range, limit));
            assert_longest_are_listed(&picture, range, limit);
            assert_rows_have_no_overlap(&picture);
            if (picture.not_shown == 0)
                assert_columns_are_exact(&picture, range);
            for (size_t i = 0; i < picture.counters.count; i++)
                assert_counter_is_exact(&picture.counters.items[i], range);
            counters += picture.counters.count;
            crowded += picture.not_shown != 0;
            picture_free(&picture);
        }
        time_index_free(&index);
        program_free(&program);
    }
    ck_assert(counters > RANGES && crowded > 0 && crowded < PROGRAMS * RANGES / 2);
}
END_TEST
