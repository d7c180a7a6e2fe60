/* The profile API's call trees: of a trace's spans, and of other trees together. */
#include "runtime/model/model.h"
#include "runtime/query/tree.h"

#include <string.h>

typedef struct TreeFiller {
    SpanVisitor visitor;
    TimelineProfile *profile;
    SiteFinder finder;
} TreeFiller;

static bool filler_enter(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    TreeFiller *filler = (TreeFiller *)self;
    uint32_t site = site_finder_find(&filler->finder, operation->event);
    span->node = tree_child(filler->profile, span->node, site);
    if (span->node != NO_NUMBER)
        tree_count(filler->profile, span->node, span->measures.is_counted, span->measures.total_ns,
                   0, span->measures.is_counted ? interval_length(operation->elapsed) : 0);
    return span->node != NO_NUMBER;
}

static bool filler_leave(SpanVisitor *self, const NestedSpan *span) {
    tree_count(((TreeFiller *)self)->profile, span->node, 0, 0, span->measures.self_ns, 0);
    return true;
}

TimelineProfile *timeline_profile_from_trace(const TimelineTrace *trace) {
    if (!trace) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "the trace is NULL");
        return NULL;
    }
    TimelineProfile *profile = tree_create();
    Model *model = profile ? model_open(trace) : NULL;
    TreeFiller filler = {
        {.range = ALL_TIME, .enter = filler_enter, .leave = filler_leave},
        profile,
        {.trace = trace, .sites = model ? &profile->sites : NULL, .parts_macros = true}};
    bool ok =
        model && site_finder_start(&filler.finder) && model_walk_spans(model, &filler.visitor);
    site_finder_free(&filler.finder);
    model_close(model);
    if (!ok)
        timeline_profile_free(profile);
    return ok ? profile : NULL;
}

bool tree_merge(TimelineProfile *into, const TimelineProfile *other, const char *name) {
    size_t count = other->nodes.count;
    uint32_t *nodes = heap_allocate_zeroed(count, sizeof *nodes);
    bool ok = nodes != NULL;
    for (size_t i = 1; ok && i < count; i++) {
        uint32_t parent = nodes[other->nodes.items[i].parent];
        const Site *site = tree_site_of(other, &other->nodes.items[i].shown);
        if (name && parent == TREE_ROOT && strcmp(site->name.bytes, name) != 0)
            continue;
        nodes[i] = tree_child(into, parent, sites_add(&into->sites, site));
        ok = nodes[i] != NO_NUMBER;
    }
    /* Counted apart, so that a failure leaves every count as it was. */
    for (size_t i = 1; ok && i < count; i++) {
        const TreeNode *node = &other->nodes.items[i];
        if (nodes[i] == TREE_ROOT)
            continue;
        tree_count(into, nodes[i], node->shown.count, node->shown.total_ns, node->shown.self_ns,
                   node->shown.max_ns);
        TreeNode *sum = &into->nodes.items[nodes[i]];
        sum->open_count += node->open_count;
        sum->open_ns += node->open_ns;
        sum->own_ns += node->own_ns;
    }
    heap_free(nodes);
    return ok;
}

TimelineStatus timeline_profile_merge(TimelineProfile *into, const TimelineProfile *other) {
    if (!into || !other)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the profile is NULL");
    return tree_merge(into, other, NULL) ? TIMELINE_OK : TIMELINE_ERROR_MEMORY;
}
