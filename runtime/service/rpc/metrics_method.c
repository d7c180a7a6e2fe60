/* The method that Prometheus scrapes. */
#include "runtime/formats/prometheus/exposition.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/reply.h"

#include <stdlib.h>
#include <timeline/companions.h>

/* Returns text to free, or NULL if out of memory. */
static char *print_metrics(const MetricsReading *reading) {
    ExposedSeries series = {0};
    ExposedFigures figures = {0};
    char *text = NULL;
    size_t length = 0;
    FILE *to =
        exposition_add(&series, &figures, reading, "") ? open_memstream(&text, &length) : NULL;
    if (to) {
        exposition_print(to, &series, &figures);
        if (ferror(to) | fclose(to)) {
            free(text);
            text = NULL;
        }
    }
    exposed_series_free(&series);
    heap_free(figures.series.items);
    return text;
}

json_t *method_metrics(Request *request) {
    MetricsReading reading = {0};
    if (timeline_metrics_read_(request->isolate, &reading) == TIMELINE_OK)
        request->reply = reply_of_text(print_metrics(&reading), EXPOSITION_MEDIA_TYPE);
    metrics_reading_free(&reading);
    return NULL;
}
