#include "runtime/service/rpc/view.h"

#include "runtime/base/text.h"
#include "runtime/query/roles.h"
#include "runtime/service/rpc/held.h"
#include "runtime/service/rpc/rpc.h"

#include <timeline/companions.h>

enum {
    SLICE_BUCKETS = 4
};

/* ---- Opening ---- */

static uint64_t first_covered(const Model *model) {
    uint64_t first = UINT64_MAX;
    for (size_t i = 0; i < model->coverage.streams.count; i++) {
        const Intervals *covered = &model->coverage.streams.items[i].covered;
        first = covered->count != 0 ? LESSER(first, covered->items[0].from) : first;
    }
    return first;
}

static void find_times(View *view) {
    Interval extent = {UINT64_MAX, 0};
    uint64_t covered_from = UINT64_MAX;
    bool has_wrapped = false;
    for (size_t i = 0; i < view->models.count; i++) {
        const Model *model = view->models.items[i];
        view->moment = GREATER(view->moment, model->moment);
        if (model->events == 0)
            continue;
        extent = (Interval){LESSER(extent.from, model->extent.from),
                            GREATER(extent.to, model->extent.to)};
        covered_from = LESSER(covered_from, first_covered(model));
        for (size_t j = 0; j < model->trace->isolates.count; j++)
            has_wrapped |= model->trace->isolates.items[j].overwritten != 0;
    }
    if (extent.from > extent.to)
        extent.from = extent.to =
            view->models.count ? view->models.items[0]->moment : timeline_now();
    view->extent = extent;
    view->whole_from =
        has_wrapped && covered_from < extent.to ? GREATER(covered_from, extent.from) : extent.from;
}

static uint64_t capture_slots(const Capture *capture) {
    uint64_t slots = 0;
    for (size_t i = 0; i < capture->count; i++) {
        for (size_t run = 0; run < capture->traces[i]->runs.count; run++)
            slots += capture->traces[i]->runs.items[run].count;
    }
    return slots;
}

View *view_open(Request *request, Capture *capture) {
    View *view = capture ? heap_allocate_zeroed(1, sizeof *view) : NULL;
    if (!view) {
        capture_free(capture);
        return NULL;
    }
    view->capture = capture;
    view->totals.models = &view->models;
    task_begin_stage(request->task, "reading", capture_slots(capture));
    for (size_t i = 0; i < capture->count; i++) {
        const Model *model = ARRAY_RESERVE(view->models, 1) ? model_open(capture->traces[i]) : NULL;
        if (!model) {
            view_close(view);
            return NULL;
        }
        view->models.items[view->models.count++] = model;
    }
    find_times(view);
    return view;
}

View *view_share(View *view) {
    atomic_fetch_add(&view->other_holders, 1); /* pairs with view_close */
    return view;
}

void view_close(View *view) {
    /* It pairs with itself, so that the last holder frees after all reads. */
    if (!view || atomic_fetch_sub(&view->other_holders, 1) != 0)
        return;
    totals_index_free(&view->totals);
    if (view->has_index)
        time_index_free(&view->index);
    heap_free(view->edges.items);
    for (size_t i = 0; i < view->models.count; i++)
        model_close((Model *)view->models.items[i]);
    heap_free((void *)view->models.items);
    capture_free(view->capture);
    heap_free(view);
}

const Model *view_model_of(const View *view, const TimelineTrace *trace) {
    const Model *const *model = view->models.items;
    while ((*model)->trace != trace)
        model++;
    return *model;
}

/* ---- Indexes ---- */

static NEVER_INLINE bool takes_decoded(const NameFilter *only, const TimelineTrace *trace,
                                       const Slot *event) {
    DecodedEvent decoded;
    const TimelineRecord *record = &decoded.record;
    return decode_event(trace, event, &decoded) && !is_summary(record) &&
           (!only->name || text_is(record->name, only->name)) &&
           (!only->stream || text_is(record->stream, only->stream));
}

/* A picture leaves out the spans that only add up others. Their stream has no name. */
static bool takes_event(const EventFilter *filter, const TimelineTrace *trace, const Slot *event) {
    const NameFilter *only = (const NameFilter *)filter;
    const Label *label = trace_find_stream(trace, slot_stream(event));
    return (!only->name && !only->stream && label && label->name_length != 0) ||
           takes_decoded(only, trace, event);
}

static bool build_index(const View *view, const NameFilter *only, TimeIndex *index) {
    *index = (TimeIndex){.models = &view->models,
                         .edges = &view->edges,
                         .filter = &only->filter,
                         .bars_per_bucket = BARS_PER_BUCKET};
    bool ok = time_index_build(index);
    if (!ok)
        time_index_free(index);
    return ok;
}

bool view_index_some(const View *view, NameFilter *only, TimeIndex *index) {
    only->filter.takes = takes_event;
    return build_index(view, only, index);
}

uint64_t view_slots(const View *view, TimeRange range) {
    uint64_t slots = 0;
    for (size_t i = 0; i < view->models.count; i++)
        slots += model_span_slots(view->models.items[i], range);
    return slots;
}

/* A second thread that adds up the totals while the time index is built. It takes no turns, since
 * it reads only the models, which never change. */
typedef struct Adder {
    Pacer pacer; /* first, so that its address is ours */
    Task *task;
    View *view;
    atomic_bool is_done; /* the join, not this, publishes the totals */
} Adder;

static bool step_beside_task(Pacer *pacer, size_t slots) {
    return task_advance(((Adder *)pacer)->task, slots);
}

static void add_up_totals(void *context) {
    Adder *adder = context;
    pacer_set(&adder->pacer);
    adder->view->has_totals = totals_index_build(&adder->view->totals, &adder->view->edges);
    atomic_store(&adder->is_done, true);
}

static bool build_indexes(Request *request, View *view, bool with_totals) {
    static const NameFilter all = {{takes_event}, NULL, NULL};
    unsigned passes = (unsigned)!view->has_index + (with_totals && !view->has_totals);
    if (passes == 0)
        return true;
    task_begin_stage(request->task, "indexing", passes * view_slots(view, ALL_TIME));
    if (view->edges.count == 0 &&
        !bucket_edges_choose(&view->edges, &view->models, BUCKET_EVENTS)) {
        view->edges.count = 0;
        return false;
    }
    /* A running process has better uses for a second CPU. */
    Adder adder = {.pacer = {step_beside_task}, .task = request->task, .view = view};
    TimelineThreadPlan_ plan = {.run = add_up_totals, .context = &adder};
    TimelineThread_ *thread =
        passes == 2 && request->rpc->file ? timeline_thread_start_(&plan) : NULL;
    view->has_index = view->has_index || build_index(view, &all, &view->index);
    while (thread && !atomic_load(&adder.is_done) && task_rest(request->task)) {
    }
    if (thread)
        timeline_thread_join_(thread);
    if (view->has_index && with_totals && !view->has_totals)
        view->has_totals = totals_index_build(&view->totals, &view->edges);
    return view->has_index && (view->has_totals || !with_totals);
}

bool view_prepare(Request *request, View *view, bool with_totals) {
    if (!task_claim(request->task, &view->is_claimed))
        return false;
    bool ok = build_indexes(request, view, with_totals || request->rpc->file);
    view->is_claimed = false;
    return ok;
}

/* ---- Asking ---- */

json_t *view_time(const Request *request, uint64_t time) {
    return json_integer((json_int_t)(time - request->rpc->origin));
}

static uint64_t absolute_time(const Request *request, int64_t offset) {
    uint64_t time = 0;
    if (__builtin_add_overflow(request->rpc->origin, offset, &time))
        return offset < 0 ? 0 : UINT64_MAX;
    return time;
}

uint64_t view_slice_end(const View *view, TimeRange range) {
    BucketRange buckets = buckets_within(&view->edges, range);
    return buckets.end - buckets.first > SLICE_BUCKETS
               ? view->edges.items[buckets.first + SLICE_BUCKETS]
               : range.to;
}

json_t *view_next_slice(const Request *request, TimeRange range, uint64_t slice_end) {
    return json_pack("{so}", "nextNanos",
                     slice_end == range.to ? json_null() : view_time(request, slice_end));
}

/* Consumes a view that is too large to hold, and takes one of the latest events. It aims below the
 * room that there is, since events differ in size and more have come meanwhile. */
static View *view_of_latest(Request *request, View *whole) {
    double share = 0.75 * held_room_for(request->rpc, whole);
    BucketEdges edges = {0};
    bool ok = share > 0 && share < 1 && bucket_edges_choose(&edges, &whole->models, BUCKET_EVENTS);
    size_t kept = ok ? (size_t)(share * (double)edges.count) : 0;
    TimelineWindow window = {TIMELINE_WINDOW_OVERLAP, kept ? edges.items[edges.count - kept] : 0,
                             UINT64_MAX};
    heap_free(edges.items);
    if (kept == 0)
        return whole;
    view_close(whole);
    View *view =
        view_open(request, capture_take(request, &(TimelineSnapshotOptions){.window = window}));
    if (view) {
        view->is_partial = true;
        view->whole_from = LESSER(GREATER(view->whole_from, window.from), view->extent.to);
        held_keep(request->client, view);
    }
    return view;
}

/* A view that there was no room to hold has no number. */
static View *view_of_process(Request *request, bool held) {
    View *view = request->client->held;
    if (held && view && view->capture->isolate == request->isolate_id)
        return view_share(view);
    held_release(request->client);
    view = view_open(request, capture_take(request, NULL));
    if (view)
        held_keep(request->client, view);
    return view && view->copy == 0 ? view_of_latest(request, view) : view;
}

/* The view of the whole file comes first. It serves for a lone isolate too. */
static View **place_of_file_view(TimelineRpc *rpc, uint32_t isolate) {
    View **view = &rpc->file_views;
    while (*view && rpc->file->isolates.count > 1 && (*view)->capture->isolate != isolate)
        view = &(*view)->next;
    return view;
}

static View *view_of_file(Request *request, uint32_t isolate) {
    TimelineRpc *rpc = request->rpc;
    if (!*place_of_file_view(rpc, isolate) && task_claim(request->task, &rpc->is_opening_view)) {
        View **view = place_of_file_view(rpc, isolate);
        if (!*view)
            *view = view_open(request, capture_of_file(rpc->file, isolate, false));
        rpc->is_opening_view = false;
    }
    return *place_of_file_view(rpc, isolate);
}

bool view_open_file(Request *request) {
    if (!request->rpc->file)
        return true;
    const View *view = view_of_file(request, 0);
    if (view)
        request->rpc->origin = view->extent.from;
    return view != NULL;
}

/* Returns a share in the view that the request asks about, or NULL. */
static View *view_of_request(Request *request) {
    int64_t copy = 0;
    bool held = false;
    if (!param_bool(request, "held", &held) || !param_integer(request, "copy", 1, INT64_MAX, &copy))
        return NULL;
    if (copy != 0)
        return held_share(request, (uint64_t)copy);
    if (!request->rpc->file)
        return view_of_process(request, held);
    View *view = view_of_file(request, request->isolate_id);
    return view ? view_share(view) : NULL;
}

json_t *view_ask(Request *request, ViewQuestion question) {
    const int64_t absent = INT64_MIN;
    int64_t from = absent;
    int64_t to = absent;
    int64_t last = INT64_MAX;
    if (!param_integer(request, "fromNanos", absent + 1, INT64_MAX, &from) ||
        !param_integer(request, "toNanos", absent + 1, INT64_MAX, &to) ||
        !param_integer(request, "lastNanos", 1, INT64_MAX, &last))
        return NULL;
    View *view = view_of_request(request);
    if (!view)
        return NULL;
    /* The last ten seconds of a quiet process end now, and not at its last event. */
    bool ends_now = !request->rpc->file && last != INT64_MAX;
    uint64_t end = GREATER(view->extent.to, ends_now ? view->moment : 0);
    TimeRange range = {from == absent ? view->whole_from : absolute_time(request, from),
                       to == absent ? end : absolute_time(request, to)};
    range.from = range.to - LESSER(range.to - LESSER(range.from, range.to), (uint64_t)last);
    json_t *answer = question(request, view, range);
    view_close(view);
    return answer;
}
