/* What the page looks at: a capture with its models, and the indexes that make a pan or a zoom
 * quick. A client holds its own view of a running process. Clients share the views of a file. */
#ifndef TIMELINE_SERVICE_VIEW_H
#define TIMELINE_SERVICE_VIEW_H

#include "runtime/model/index/time_index.h"
#include "runtime/query/totals.h"
#include "runtime/service/rpc/capture.h"
#include "runtime/service/rpc/request.h"

typedef struct View {
    struct View *next; /* among a file's */
    Capture *capture;
    Models models;
    uint64_t copy; /* its number, if a client holds it; or else 0 */
    Interval extent;
    uint64_t moment;     /* of the latest of its traces */
    uint64_t whole_from; /* before this, a ring that has wrapped has only its long operations */

    /* These are made when they are first needed. */
    BucketEdges edges;
    TimeIndex index;
    TotalsIndex totals;
    bool has_index, has_totals;
} View;

/* Consumes the capture, which may be NULL. Each call here that fails has set the last error. */
View *view_open(Capture *capture);
void view_close(View *view);

/* Makes the time index and, for a view that will be asked many questions, that of the totals. */
bool view_prepare(View *view, bool with_totals);

/* Builds an index of only the events with this name and stream; NULL takes any. */
typedef struct NameFilter {
    EventFilter filter;
    const char *name, *stream;
} NameFilter;

bool view_index_some(const View *view, NameFilter *only, TimeIndex *index);

/* A question that reads every event is answered for one slice of its range, so that other clients
 * get their turn. This is where the first slice ends. The view must have its index. */
uint64_t view_slice_end(const View *view, TimeRange range);

/* As {"nextNanos": where the next slice starts, or null after the last}. */
json_t *view_next_slice(const Request *request, TimeRange range, uint64_t slice_end);

/* A request's times are nanoseconds from the TimelineRpc's origin, so that JavaScript holds them
 * exactly. */
json_t *view_time(const Request *request, uint64_t time);

typedef json_t *(*ViewQuestion)(Request *request, View *view, TimeRange range);

/* Reads "held", "fromNanos", "toNanos" and "lastNanos", and asks about that view and range. */
json_t *view_ask(Request *request, ViewQuestion question);

#endif
