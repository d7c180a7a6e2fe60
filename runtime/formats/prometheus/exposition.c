#include "runtime/formats/prometheus/exposition.h"

#include "runtime/base/text.h"
#include "runtime/base/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    LABELS_ROOM = GROUP_LABELS_ROOM + 3 * 3 * SERIES_TEXT_BYTES + 128
};

/* ---- Series ---- */

char *exposition_put_label(char *at, const char *key, TimelineText value) {
    at = stpcpy(stpcpy(at, key), "=\"");
    for (const char *from = value.bytes, *end = from + value.length; from != end;) {
        const char *escape = *from == '\\'   ? "\\\\"
                             : *from == '"'  ? "\\\""
                             : *from == '\n' ? "\\n"
                             : *from == '\0' ? UTF8_REPLACEMENT
                                             : NULL;
        at = escape ? stpcpy(at, escape) : utf8_copy_mended(at, &from, end);
        from += escape != NULL;
    }
    return stpcpy(at, "\",");
}

static void put_series_labels(char *at, const SeriesName *name, const char *stream) {
    static const char *const kinds[SERIES_KINDS] = {"span", "async", "frame", NULL};
    if (kinds[name->kind])
        at = exposition_put_label(at, "kind", text_of(kinds[name->kind]));
    at = exposition_put_label(
        at, "stream", (TimelineText){stream, (uint32_t)strnlen(stream, SERIES_TEXT_BYTES), false});
    at = exposition_put_label(at, "name", (TimelineText){name->text, name->name_length, false});
    if (name->file_length != 0) {
        at = exposition_put_label(
            at, "file", (TimelineText){name->text + name->name_length, name->file_length, false});
        at += snprintf(at, sizeof "line=\"4294967295\",", "line=\"%" PRIu32 "\",", name->line);
    }
    at[-1] = '\0';
}

uint32_t exposed_series_find(ExposedSeries *series, const char *labels) {
    if (text_numbering_add(&series->labels, OVERFLOW_LABELS, strlen(OVERFLOW_LABELS)) == NO_NUMBER)
        return NO_NUMBER;
    uint32_t number = text_numbering_find(&series->labels, labels, strlen(labels));
    if (number != NO_NUMBER)
        return number;
    const char *name = strstr(labels, "\",name=\"");
    size_t length = name ? (size_t)(name - labels) : 0;
    uint32_t share = text_numbering_find(&series->shares, labels, length);
    if (!series_share_has_room(share != NO_NUMBER ? series->share_sizes.items[share] : 0,
                               series->labels.texts.count - 1, MOST_EXPOSED_SERIES))
        return OVERFLOW_SERIES;
    share = text_numbering_add(&series->shares, labels, length);
    if (share == NO_NUMBER || !ARRAY_REACH(series->share_sizes, share))
        return NO_NUMBER;
    series->share_sizes.items[share]++;
    return text_numbering_add(&series->labels, labels, strlen(labels));
}

void exposed_series_free(ExposedSeries *series) {
    text_numbering_free(&series->labels);
    text_numbering_free(&series->shares);
    heap_free(series->share_sizes.items);
    *series = (ExposedSeries){0};
}

bool exposition_add(ExposedSeries *series, ExposedFigures *figures, const MetricsReading *reading,
                    const char *group) {
    char labels[LABELS_ROOM], *own = stpcpy(labels, group);
    for (size_t i = 0; i < reading->series.count; i++) {
        const SeriesFigures *more = &reading->series.items[i];
        if (series_figures_are_empty(more))
            continue;
        if (i != OVERFLOW_SERIES) {
            const char *stream = reading->streams[reading->names[i]->stream];
            put_series_labels(own, reading->names[i], stream ? stream : "");
        }
        uint32_t number =
            exposed_series_find(series, i != OVERFLOW_SERIES ? labels : OVERFLOW_LABELS);
        if (number == NO_NUMBER || !ARRAY_REACH(figures->series, number))
            return false;
        series_figures_add(&figures->series.items[number], more);
    }
    for (size_t i = 0; i < METRICS_LOSSES; i++)
        figures->losses[i] += reading->losses[i];
    return true;
}

/* ---- Text ---- */

/* The host's locale may have another decimal point, and printf would use it. */
static void print_sample(FILE *to, const char *name, const char *labels, double value) {
    char number[40];
    (void)snprintf(number, sizeof number, "%.15g", value);
    if (strtod(number, NULL) != value)
        (void)snprintf(number, sizeof number, "%.17g", value);
    size_t whole = strspn(number, "-0123456789"), point = strcspn(number + whole, "0123456789e");
    if (isfinite(value))
        (void)fprintf(to, "%s{%s} %.*s%s%s\n", name, labels, (int)whole, number, point ? "." : "",
                      number + whole + point);
    else
        (void)fprintf(to, "%s{%s} %s\n", name, labels,
                      isnan(value) ? "NaN"
                      : value > 0  ? "+Inf"
                                   : "-Inf");
}

void exposition_print_family(FILE *to, const char *name, const char *type, const char *help) {
    (void)fprintf(to, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_histogram(FILE *to, const char *labels, const SeriesFigures *figures) {
    /* histogram_bounds_ns in seconds, as Prometheus itself writes numbers. */
    static const char *const bounds[HISTOGRAM_BOUNDS + 1] = {
        "1e-06", "2.5e-06", "5e-06", "1e-05", "2.5e-05", "5e-05", "0.0001", "0.00025", "0.0005",
        "0.001", "0.0025",  "0.005", "0.01",  "0.025",   "0.05",  "0.1",    "0.25",    "0.5",
        "1",     "2.5",     "5",     "10",    "25",      "50",    "100",    "+Inf"};
    uint64_t count = 0;
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        count += figures->buckets[i];
        (void)fprintf(to, "timeline_operation_seconds_bucket{%s,le=\"%s\"} %" PRIu64 "\n", labels,
                      bounds[i], count);
    }
    print_sample(to, "timeline_operation_seconds_sum", labels, figures->sum_ns / 1e9);
    (void)fprintf(to, "timeline_operation_seconds_count{%s} %" PRIu64 "\n", labels, count);
}

static void print_losses(FILE *to, const uint64_t *losses) {
    static const char *const names[METRICS_LOSSES] = {"events", "queued_events", "begins", "names"};
    exposition_print_family(to, "timeline_lost_total", "counter", "What the recorder has lost.");
    for (size_t i = 0; i < METRICS_LOSSES; i++)
        (void)fprintf(to, "timeline_lost_total{what=\"%s\"} %" PRIu64 "\n", names[i], losses[i]);
}

void exposition_print(FILE *to, const ExposedSeries *series, const ExposedFigures *figures) {
    const NumberedText *labels = series->labels.texts.items;
    const SeriesFigures *items = figures->series.items;
    size_t count = figures->series.count;
    exposition_print_family(to, "timeline_operation_seconds", "histogram",
                            "The elapsed time of spans, async operations and frames that ended.");
    for (size_t i = 0; i < count; i++) {
        if (series_figures_count(&items[i]) != 0)
            print_histogram(to, labels[i].bytes, &items[i]);
    }
    exposition_print_family(to, "timeline_open_operations", "gauge",
                            "Operations that have begun and not ended.");
    for (size_t i = 0; i < count; i++) {
        if (items[i].open != 0 || series_figures_count(&items[i]) != 0)
            print_sample(to, "timeline_open_operations", labels[i].bytes, (double)items[i].open);
    }
    exposition_print_family(to, "timeline_latest_value", "gauge",
                            "The latest value of a counter in each isolate, added up.");
    for (size_t i = OVERFLOW_SERIES + 1; i < count; i++) {
        if (items[i].isolates != 0)
            print_sample(to, "timeline_latest_value", labels[i].bytes, items[i].value);
    }
    exposition_print_family(to, "timeline_latest_value_isolates", "gauge",
                            "The isolates that have a value of that counter.");
    for (size_t i = 0; i < count; i++) {
        if (items[i].isolates != 0)
            print_sample(to, "timeline_latest_value_isolates", labels[i].bytes,
                         (double)items[i].isolates);
    }
    print_losses(to, figures->losses);
}
