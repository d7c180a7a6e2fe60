/* Metrics as Prometheus text, version 0.0.4. */
#ifndef TIMELINE_RUNTIME_FORMATS_PROMETHEUS_EXPOSITION_H
#define TIMELINE_RUNTIME_FORMATS_PROMETHEUS_EXPOSITION_H

#include "runtime/base/numbering.h"
#include "runtime/trace/metrics.h"

#include <stdio.h>

#define EXPOSITION_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define OVERFLOW_LABELS "name=\"(overflow)\""

enum {
    MOST_EXPOSED_SERIES = 2 * MOST_SERIES,
    GROUP_LABELS_ROOM = 2304
};

/* The series of one or many processes, known by their labels as those are printed. The first is the
 * overflow. Zeroed, it is empty. */
typedef struct ExposedSeries {
    TextNumbering labels;
    TextNumbering shares; /* how their labels start: with the group, the kind and the stream */
    ARRAY_OF(uint32_t) share_sizes;
} ExposedSeries;

/* Zeroed, it is all 0. */
typedef struct ExposedFigures {
    ARRAY_OF(SeriesFigures) series;
    uint64_t losses[METRICS_LOSSES];
} ExposedFigures;

/* Appends `KEY="VALUE",` and a NUL, and returns where that NUL is. It needs room for the key, and
 * for three times the value, and 5 more bytes. The key is a valid name of a label. */
char *exposition_put_label(char *at, const char *key, TimelineText value);

/* The series with these labels, which is added if there is room. NO_NUMBER if out of memory. */
uint32_t exposed_series_find(ExposedSeries *series, const char *labels);
void exposed_series_free(ExposedSeries *series);

/* Adds a reading to the figures. Its series also get the labels in `group`, which
 * exposition_put_label has made. False if out of memory. */
bool exposition_add(ExposedSeries *series, ExposedFigures *figures, const MetricsReading *reading,
                    const char *group);

/* The lines that lead a family of series. `type` is counter, gauge or histogram. */
void exposition_print_family(FILE *to, const char *name, const char *type, const char *help);

/* The caller checks the file for errors. */
void exposition_print(FILE *to, const ExposedSeries *series, const ExposedFigures *figures);

#endif
