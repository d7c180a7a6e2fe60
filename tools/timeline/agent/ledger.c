#include "tools/timeline/agent/ledger.h"

#include "tools/timeline/tool.h"

#include <time.h>

enum {
    UNUSED_SERIES_SECONDS = 24 * 3600
};

static void add_figures(Ledger *ledger, ExposedFigures *sums, const ExposedFigures *more) {
    int64_t now = time(NULL);
    for (size_t i = 0; i < more->series.count; i++) {
        if (series_figures_are_empty(&more->series.items[i]))
            continue;
        need(ARRAY_REACH(sums->series, i) && ARRAY_REACH(ledger->last_had, i));
        series_figures_add(&sums->series.items[i], &more->series.items[i]);
        ledger->last_had.items[i] = now;
    }
    for (size_t i = 0; i < METRICS_LOSSES; i++)
        sums->losses[i] += more->losses[i];
}

void ledger_add_ended(Ledger *ledger, const ExposedFigures *figures) {
    add_figures(ledger, &ledger->ended, figures);
}

/* What it adds to `figures`, it takes from `overflow`, which may be the same. */
static void raise_to(SeriesFigures *figures, const SeriesFigures *least, SeriesFigures *overflow) {
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        uint64_t raised = GREATER(figures->buckets[i], least->buckets[i]);
        overflow->buckets[i] -= LESSER(overflow->buckets[i], raised - figures->buckets[i]);
        figures->buckets[i] = raised;
    }
    double raised_ns = GREATER(figures->sum_ns, least->sum_ns);
    overflow->sum_ns -= LESSER(overflow->sum_ns, raised_ns - figures->sum_ns);
    figures->sum_ns = raised_ns;
}

/* A reading can miss what a thread is just handing over, and never has too much. So of this one and
 * the last, the greater is the nearer to the truth. A name also loses the operations that were seen
 * in a block, if its process then finds no room for it. Those must not be served a second time, so
 * the overflow, which is the first series, is settled last. */
static void keep_from_going_back(ExposedFigures *now, const ExposedFigures *before) {
    for (size_t i = before->series.count; i-- > 0;) {
        need(ARRAY_REACH(now->series, i));
        raise_to(&now->series.items[i], &before->series.items[i],
                 &now->series.items[OVERFLOW_SERIES]);
    }
    for (size_t i = 0; i < METRICS_LOSSES; i++)
        now->losses[i] = GREATER(now->losses[i], before->losses[i]);
}

void ledger_print(Ledger *ledger, const ExposedFigures *running, FILE *to) {
    ExposedFigures sums = ledger->ended;
    memset(&sums.series, 0, sizeof sums.series);
    for (size_t i = 0; i < ledger->ended.series.count; i++)
        PUSH(sums.series, ledger->ended.series.items[i]);
    add_figures(ledger, &sums, running);
    keep_from_going_back(&sums, &ledger->served);
    heap_free(ledger->served.series.items);
    ledger->served = sums;
    exposition_print(to, &ledger->series, &sums);
}

/* ---- As JSON ---- */

static json_t *json_of_counts(const uint64_t *counts, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        need(json_array_append_new(array, json_integer((json_int_t)counts[i])) == 0);
    return array;
}

static bool read_counts(const json_t *array, uint64_t *counts, size_t count) {
    bool is_sound = json_array_size(array) == count;
    for (size_t i = 0; i < count; i++) {
        is_sound &= json_is_integer(json_array_get(array, i));
        counts[i] += (uint64_t)json_integer_value(json_array_get(array, i));
    }
    return is_sound;
}

json_t *ledger_to_json(const Ledger *ledger) {
    json_t *all = json_array();
    for (size_t i = 0; i < ledger->last_had.count; i++) {
        SeriesFigures figures =
            i < ledger->ended.series.count ? ledger->ended.series.items[i] : (SeriesFigures){0};
        json_t *series =
            json_pack("{ss sI sf so}", "labels", ledger->series.labels.texts.items[i].bytes,
                      "last_had", (json_int_t)ledger->last_had.items[i], "sum_ns", figures.sum_ns,
                      "buckets", json_of_counts(figures.buckets, COUNT_OF(figures.buckets)));
        need(json_array_append_new(all, series) == 0);
    }
    json_t *json = json_pack("{so so sI sI}", "series", all, "losses",
                             json_of_counts(ledger->ended.losses, METRICS_LOSSES), "ended",
                             (json_int_t)ledger->ended_processes, "unreadable",
                             (json_int_t)ledger->unreadable_processes);
    need(json != NULL);
    return json;
}

static bool read_series(Ledger *ledger, json_t *json, int64_t unused_before) {
    const char *labels = NULL;
    json_int_t last_had = 0;
    json_t *buckets = NULL;
    SeriesFigures figures = {0};
    if (json_unpack(json, "{ss sI sF so}", "labels", &labels, "last_had", &last_had, "sum_ns",
                    &figures.sum_ns, "buckets", &buckets) != 0 ||
        !read_counts(buckets, figures.buckets, COUNT_OF(figures.buckets)))
        return false;
    if (last_had < unused_before && strcmp(labels, OVERFLOW_LABELS) != 0)
        return true;
    uint32_t number = need_number(exposed_series_find(&ledger->series, labels));
    need(ARRAY_REACH(ledger->ended.series, number) && ARRAY_REACH(ledger->last_had, number));
    series_figures_add(&ledger->ended.series.items[number], &figures);
    ledger->last_had.items[number] = last_had;
    return true;
}

bool ledger_from_json(Ledger *ledger, json_t *json) {
    json_t *all = NULL, *losses = NULL;
    json_int_t ended = 0, unreadable = 0;
    bool is_sound = json_unpack(json, "{so so sI sI}", "series", &all, "losses", &losses, "ended",
                                &ended, "unreadable", &unreadable) == 0 &&
                    read_counts(losses, ledger->ended.losses, METRICS_LOSSES);
    ledger->ended_processes = (uint64_t)ended;
    ledger->unreadable_processes = (uint64_t)unreadable;
    bool is_short_of_room = json_array_size(all) >= MOST_EXPOSED_SERIES / 2;
    int64_t unused_before = is_short_of_room ? time(NULL) - UNUSED_SERIES_SECONDS : INT64_MIN;
    for (size_t i = 0; is_sound && i < json_array_size(all); i++)
        is_sound = read_series(ledger, json_array_get(all, i), unused_before);
    return is_sound;
}

void ledger_make_room(Ledger *ledger) {
    json_t *json = ledger_to_json(ledger);
    Ledger smaller = {0};
    bool has_fewer = ledger_from_json(&smaller, json) &&
                     smaller.series.labels.texts.count < ledger->series.labels.texts.count;
    json_decref(json);
    ledger_free(has_fewer ? ledger : &smaller);
    if (has_fewer)
        *ledger = smaller;
}

void ledger_free(Ledger *ledger) {
    exposed_series_free(&ledger->series);
    heap_free(ledger->ended.series.items);
    heap_free(ledger->served.series.items);
    heap_free(ledger->last_had.items);
    *ledger = (Ledger){0};
}
