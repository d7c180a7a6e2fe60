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
    atomic_uint other_holders;
    Capture *capture;
    Models models;
    uint64_t copy;   /* its number, if a client holds it; or else 0 */
    bool is_partial; /* it has only the latest events, since there was no room to hold all */
    Interval extent;
    uint64_t moment;     /* of the latest of its traces */
    uint64_t whole_from; /* before this, a ring that has wrapped has only its long operations */

    /* These are made when they are first needed. */
    BucketEdges edges;
    TimeIndex index;
    TotalsIndex totals;
    bool has_index, has_totals;
    bool is_claimed; /* by a query that builds those, or uses the totals */
} View;

/* Consumes the capture, which may be NULL. Each call here that fails has set the last error. */
View *view_open(Request *request, Capture *capture);

/* Returns the view, which then lasts until one more view_close. */
View *view_share(View *view);
void view_close(View *view);

/* If a file is served, this opens its whole view, which gives the TimelineRpc its origin. */
bool view_open_file(Request *request);

/* For one of its traces. */
const Model *view_model_of(const View *view, const TimelineTrace *trace);

/* How many slots a walk of the range's spans reads. */
uint64_t view_slots(const View *view, TimeRange range);

/* Makes the time index and, for a view that will be asked many questions, that of the totals. */
bool view_prepare(Request *request, View *view, bool with_totals);

/* Builds an index of only the events with this name and stream; NULL takes any. */
typedef struct NameFilter {
    EventFilter filter;
    const char *name, *stream;
} NameFilter;

bool view_index_some(const View *view, NameFilter *only, TimeIndex *index);

/* A search is answered for one slice of its range, so that its matches fit in memory. This is where
 * the first slice ends. The view must have its index. */
uint64_t view_slice_end(const View *view, TimeRange range);

/* As {"nextNanos": where the next slice starts, or null after the last}. */
json_t *view_next_slice(const Request *request, TimeRange range, uint64_t slice_end);

/* A request's times are nanoseconds from the TimelineRpc's origin, so that JavaScript holds them
 * exactly. */
json_t *view_time(const Request *request, uint64_t time);

typedef json_t *(*ViewQuestion)(Request *request, View *view, TimeRange range);

/* Reads "held", "copy", "fromNanos", "toNanos" and "lastNanos", and asks about that view and range.
 */
json_t *view_ask(Request *request, ViewQuestion question);

#endif
