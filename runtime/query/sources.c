/* Fills a call tree: from the recorder's counts, from a trace, or from another tree. */
#include "runtime/query/sources.h"

#include "runtime/base/hints.h"
#include "runtime/recorder/profile/live_profile.h"

#include <string.h>

/* Frees a tree that could not be filled. */
static TimelineProfile *profile_if(bool filled, TimelineProfile *profile) {
    if (filled)
        return profile;
    timeline_profile_free(profile);
    return NULL;
}

/* ---- Live counts ---- */

static uint32_t site_of_row(TimelineProfile *profile, const LiveRow *row) {
    static const TimelineText overflow = {"(overflow)", sizeof "(overflow)" - 1, false};
    const Label *label = row->label;
    TimelineText stream = {"", 0, false};
    if (row->stream)
        stream = (TimelineText){row->stream->text, row->stream->name_length, false};
    if (!label)
        return tree_site(profile, overflow, stream, "", 0);
    return tree_site(profile, (TimelineText){label->text, label->name_length, false}, stream,
                     label->text + label->name_length + 1, label->line);
}

COLD TimelineProfile *timeline_profile_read(TimelineIsolate *isolate) {
    LiveRows rows = {0};
    TimelineProfile *profile =
        live_profile_read(isolate, &rows) == TIMELINE_OK ? tree_create() : NULL;
    uint32_t *nodes = profile ? heap_allocate_zeroed(rows.count + 1, sizeof *nodes) : NULL;
    bool ok = nodes != NULL;
    /* A reset leaves rows with no counts. First mark those that have some, or lead to some. */
    for (size_t i = rows.count; ok && i > 0; i--) {
        const LiveRow *row = &rows.items[i - 1];
        if (nodes[i] != 0 || row->count != 0 || row->total_ns != 0)
            nodes[i] = nodes[row->parent] = 1;
    }
    for (size_t i = 1; ok && i <= rows.count; i++) {
        const LiveRow *row = &rows.items[i - 1];
        if (nodes[i] == 0)
            continue;
        nodes[i] = tree_child(profile, row->parent != 0 ? nodes[row->parent] : TREE_ROOT,
                              site_of_row(profile, row));
        ok = nodes[i] != NO_NUMBER;
        if (ok)
            tree_count(profile, nodes[i], row->count, row->total_ns, row->self_ns, row->max_ns);
    }
    heap_free(nodes);
    heap_free(rows.items);
    return profile_if(ok, profile);
}

/* ---- Traces ---- */

COLD bool site_finder_start(SiteFinder *finder) {
    finder->labels = heap_allocate_zeroed(finder->trace->label_count, sizeof *finder->labels);
    finder->event = heap_allocate(sizeof *finder->event);
    return finder->profile && finder->labels && finder->event;
}

COLD void site_finder_free(SiteFinder *finder) {
    heap_free(finder->labels);
    heap_free(finder->event);
}

uint32_t site_finder_decode(SiteFinder *finder, const Slot *slot) {
    if (!decode_event(finder->trace, slot, finder->event))
        return NO_NUMBER;
    const TimelineRecord *record = &finder->event->record;
    TimelineSource source =
        timeline_trace_source(finder->trace, finder->by_name_alone ? 0 : record->label);
    uint32_t site =
        tree_site(finder->profile, record->name, record->stream, source.file, source.line);
    if (record->label != 0)
        finder->labels[record->label] = (KnownLabel){record->stream_index + 1, site};
    return site;
}

typedef struct TreeFiller {
    SpanVisitor visitor;
    SiteFinder finder;
} TreeFiller;

static bool filler_enter(SpanVisitor *self, NestedSpan *span) {
    SiteFinder *finder = &((TreeFiller *)self)->finder;
    span->node = tree_child(finder->profile, span->node, site_finder_find(finder, span->slot));
    return span->node != NO_NUMBER;
}

static bool filler_leave(SpanVisitor *self, const NestedSpan *span) {
    bool goes_on = slot_flags(span->slot) & TIMELINE_RECORD_SUSPENDED;
    uint64_t total = nested_span_total_ns(span);
    tree_count(((TreeFiller *)self)->finder.profile, span->node, !goes_on, total,
               nested_span_self_ns(span), total);
    return true;
}

COLD TimelineProfile *timeline_profile_from_trace(const TimelineTrace *trace) {
    if (!trace) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "the trace is NULL");
        return NULL;
    }
    TreeFiller filler = {{.enter = filler_enter, .leave = filler_leave, .to = UINT64_MAX},
                         {.trace = trace, .profile = tree_create()}};
    if (trace->window.rule == TIMELINE_WINDOW_OVERLAP) {
        /* Uncut, a span would be charged for its children outside the window. */
        filler.visitor.from = trace->window.from;
        filler.visitor.to = trace->window.to;
    }
    bool ok = site_finder_start(&filler.finder) && nesting_walk(trace, &filler.visitor);
    site_finder_free(&filler.finder);
    return profile_if(ok, filler.finder.profile);
}

/* ---- Other trees ---- */

COLD bool tree_merge(TimelineProfile *into, const TimelineProfile *other, const char *name) {
    size_t count = other->nodes.count;
    uint32_t *nodes = heap_allocate_zeroed(count, sizeof *nodes);
    bool ok = nodes != NULL;
    for (size_t i = 1; ok && i < count; i++) {
        uint32_t parent = nodes[other->nodes.items[i].parent];
        ProfileSite site = other->sites.items[other->nodes.items[i].site];
        TimelineText own_name = tree_text(other, site.name);
        if (name && parent == TREE_ROOT && strcmp(own_name.bytes, name) != 0)
            continue;
        nodes[i] = tree_child(into, parent,
                              tree_site(into, own_name, tree_text(other, site.stream),
                                        tree_text(other, site.file).bytes, site.line));
        ok = nodes[i] != NO_NUMBER;
    }
    /* Counted apart, so that a failure leaves every count as it was. */
    for (size_t i = 1; ok && i < count; i++) {
        const TimelineProfileNode *node = &other->nodes.items[i].shown;
        if (nodes[i] != TREE_ROOT)
            tree_count(into, nodes[i], node->count, node->total_ns, node->self_ns, node->max_ns);
    }
    heap_free(nodes);
    return ok;
}

COLD TimelineStatus timeline_profile_merge(TimelineProfile *into, const TimelineProfile *other) {
    if (!into || !other)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the profile is NULL");
    return tree_merge(into, other, NULL) ? TIMELINE_OK : TIMELINE_ERROR_MEMORY;
}
