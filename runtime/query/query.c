#include "runtime/query/query.h"

#include "runtime/base/hash.h"
#include "runtime/base/sort.h"
#include "runtime/base/text.h"
#include "runtime/model/events.h"
#include "runtime/query/reshape.h"
#include "runtime/query/roles.h"
#include "runtime/query/sampled.h"

#include <stdio.h>

/* A NestedSpan's bits hold the Roles of the spans around it, these, and above them its level. A
 * span that is left out keeps its parent's `site`, `node` and bits, and so gives it its self time.
 */
enum {
    BELOW_NAME = 1 << 2,     /* it is, or is inside, a span whose name the filter takes */
    BELOW_ARGUMENT = 1 << 3, /* likewise for an argument */
    HOLDS_NESTING = 1 << 4,  /* it has raised a count in its SiteOnLane */
    SELF_TO_ROW = 1 << 5,
    SELF_TO_NODE = 1 << 6,
    HAS_NODE = 1 << 7, /* its own, or one above it */
    LEVEL_SHIFT = 8,
    MAX_LEVEL = UINT32_MAX >> LEVEL_SHIFT
};

/* What the query says of a site. */
typedef struct SiteFacts {
    bool is_known, stream_is_taken, name_is_taken, is_excluded;
    uint8_t role;                      /* a Role, if summaries are wanted */
    uint8_t span_kind;                 /* ROW_SPAN or ROW_SUMMARY */
    uint32_t rows_plus_one[ROW_KINDS]; /* indexes */
} SiteFacts;

/* A NestedSpan's `site` is the index of one of these. They tell recursion. */
typedef struct SiteOnLane {
    uint32_t row;
    uint32_t entered; /* the pieces that the walk is inside */
} SiteOnLane;

/* What the latest span of a label came to. */
typedef struct Shortcut {
    uint64_t key; /* as from shortcut_key; 0 unless the query takes all such spans as they are */
    uint32_t site, on_lane;
    uint32_t row, role;
} Shortcut;

typedef struct RecentChild {
    uint32_t parent, site, node;
} RecentChild;

enum {
    RECENT_CHILD_BITS = 14
};

typedef struct Walk {
    SpanVisitor visitor;
    const Query *query;
    Answer *answer;
    uint32_t first_bits, last_level;
    bool reads_arguments;
    ARRAY_OF(SiteFacts) facts; /* by site */
    Numbering on_lane_numbers;
    ARRAY_OF(SiteOnLane) on_lanes;
    RecentChild *recent_children; /* NULL if no tree is wanted */

    /* These are of the model that is being read. */
    const Model *model;
    SiteFinder finder;
    Shortcut *shortcuts; /* by label */
    size_t label_count;
    bool *file_is_excluded; /* by label; NULL if none is */
} Walk;

/* ---- Sites ---- */

static const Site *walk_site(const Walk *walk, uint32_t site) {
    return &walk->answer->tree->sites.all.items[site];
}

static NEVER_INLINE SiteFacts *learn_facts(Walk *walk, uint32_t site, const Slot *event) {
    if (site == NO_NUMBER || !ARRAY_REACH(walk->facts, site) ||
        !decode_event(walk->model->trace, event, walk->finder.event))
        return NULL;
    const Filter *filter = &walk->query->filter;
    const char *name = walk_site(walk, site)->name.bytes;
    const char *stream = walk_site(walk, site)->stream.bytes;
    walk->facts.items[site] = (SiteFacts){
        .is_known = true,
        .stream_is_taken = filter_takes_stream(filter, stream),
        .name_is_taken = filter_takes_name(filter, name),
        .is_excluded = filter_excludes_name(filter, name) || filter_excludes_stream(filter, stream),
        .role = (uint8_t)(walk->query->wants_summaries ? role_of(stream, name) : ROLE_NONE),
        .span_kind = is_summary(&walk->finder.event->record) ? ROW_SUMMARY : ROW_SPAN};
    return &walk->facts.items[site];
}

/* An async end's argument prevails over its begin's. Its bytes are NULL if there is none. */
static TimelineText read_argument(SiteFinder *finder, const Operation *operation, TimelineText key,
                                  ArgumentText *room) {
    const Slot *events[] = {operation->async_end, operation->event};
    for (size_t i = 0; key.bytes && i < COUNT_OF(events); i++) {
        if (!events[i] || !decode_event(finder->trace, events[i], finder->event))
            continue;
        const TimelineField *field = find_argument(&finder->event->record, key);
        if (field)
            return argument_text(field->value, room);
    }
    return (TimelineText){0};
}

uint32_t site_in_group(const Query *query, SiteFinder *finder, uint32_t isolate, uint32_t site) {
    if (!query->group_by || site == NO_NUMBER)
        return site;
    ArgumentText group;
    Site grouped = finder->sites->all.items[site];
    TimelineText split = grouped.argument;
    size_t length = isolate_group(finder->trace, isolate, query->group_by, &group).length;
    if (split.length != 0)
        (void)snprintf(group.bytes + length, sizeof group.bytes - length, ", %s", split.bytes);
    grouped.argument = text_of(group.bytes);
    return sites_add(finder->sites, &grouped);
}

NEVER_INLINE uint32_t site_with_arguments(const Query *query, SiteFinder *finder,
                                          const Operation *operation, uint32_t site,
                                          bool *is_taken) {
    ArgumentText room;
    TimelineText value = read_argument(finder, operation, query->filter.argument_key, &room);
    *is_taken |= value.bytes && filter_takes_value(&query->filter, value.bytes);
    if (!query->split || site == NO_NUMBER)
        return site;
    Site split = finder->sites->all.items[site];
    split.argument = read_argument(finder, operation, text_of(query->split), &room);
    return split.argument.length != 0 ? sites_add(finder->sites, &split) : site;
}

/* The facts last until the next call. NULL if out of memory. */
ALWAYS_INLINE SiteFacts *find_site(Walk *walk, const Operation *operation, uint32_t *site,
                                   uint32_t *bits) {
    *site = site_finder_find(&walk->finder, operation->event);
    if (UNLIKELY(walk->reads_arguments)) {
        bool is_taken = false;
        *site = site_with_arguments(walk->query, &walk->finder, operation, *site, &is_taken);
        *bits |= is_taken ? BELOW_ARGUMENT : 0;
    }
    if (UNLIKELY(walk->query->group_by))
        *site = site_in_group(walk->query, &walk->finder, slot_isolate(operation->event), *site);
    if (LIKELY(*site < walk->facts.count && walk->facts.items[*site].is_known))
        return &walk->facts.items[*site];
    return learn_facts(walk, *site, operation->event);
}

/* A host's macros share a site across files, so files are excluded by label. */
ALWAYS_INLINE bool is_excluded(const Walk *walk, const SiteFacts *facts, const Slot *event) {
    return facts->is_excluded ||
           (walk->file_is_excluded && slot_label(event) < walk->model->trace->label_count &&
            walk->file_is_excluded[slot_label(event)]);
}

/* ---- Rows ---- */

/* Returns its index, or NO_NUMBER. */
static uint32_t find_row(Walk *walk, uint32_t site, RowKind kind) {
    uint32_t *number = &walk->facts.items[site].rows_plus_one[kind];
    Answer *answer = walk->answer;
    if (*number == 0 &&
        ARRAY_PUSH(answer->rows,
                   (Row){.kind = kind, .site_number = site, .site = *walk_site(walk, site)}))
        *number = (uint32_t)answer->rows.count;
    return *number - 1;
}

ALWAYS_INLINE bool count_ended(const Walk *walk, Row *row, const Operation *operation) {
    uint64_t elapsed_ns = interval_length(operation->elapsed);
    row->count++;
    row->elapsed_ns += elapsed_ns;
    if (UNLIKELY(elapsed_ns >= row->max_ns) &&
        (elapsed_ns > row->max_ns || row->count == 1 || operation->elapsed.from < row->max_start)) {
        row->max_ns = elapsed_ns;
        row->max_start = operation->elapsed.from;
    }
    return !walk->query->wants_percentiles || durations_add(&row->durations, elapsed_ns);
}

static bool count_open(const Walk *walk, Row *row, const Operation *operation) {
    row->unfinished++;
    row->longest_open_ns = GREATER(row->longest_open_ns, interval_length(operation->elapsed));
    return !walk->query->wants_summaries ||
           summaries_add_open(&walk->answer->summaries, walk->model, operation);
}

/* For a piece of a span, or any other operation. `total_ns` is what it adds to the row's total. */
static bool count_operation(const Walk *walk, Row *row, const Operation *operation,
                            Measures measures, uint64_t total_ns) {
    uint32_t flags = slot_flags(operation->event);
    row->unwound += (flags & TIMELINE_RECORD_UNWOUND) != 0;
    row->suspended += (flags & TIMELINE_RECORD_SUSPENDED) != 0;
    row->is_listed |= measures.total_ns != 0 || interval_length(walk->query->range) == 0;
    if (operation->kind == OPERATION_SPAN ? event_is_open(operation->event) : operation->is_open) {
        row->open_ns += total_ns;
        return count_open(walk, row, operation);
    }
    return !measures.is_counted || count_ended(walk, row, operation);
}

/* ---- Spans ---- */

/* A plain span has no flags, and is counted. */
ALWAYS_INLINE bool add_to_row(Walk *walk, NestedSpan *span, const Operation *operation,
                              const Shortcut *found, bool is_plain) {
    span->site = found->on_lane;
    SiteOnLane *on_lane = &walk->on_lanes.items[found->on_lane];
    Row *row = &walk->answer->rows.items[found->row];
    span->bits |= HOLDS_NESTING | SELF_TO_ROW;
    uint64_t total_ns = span->measures.total_ns * (on_lane->entered++ == 0);
    row->total_ns += total_ns;
    return is_plain ? count_ended(walk, row, operation)
                    : count_operation(walk, row, operation, span->measures, total_ns);
}

ALWAYS_INLINE RecentChild *recent_child_of(const Walk *walk, uint32_t parent, uint32_t site) {
    uint64_t hash = ((uint64_t)parent << 32 | site) * HASH_SPREAD;
    return &walk->recent_children[hash >> (64 - RECENT_CHILD_BITS)];
}

ALWAYS_INLINE bool recent_child_is(const RecentChild *recent, uint32_t parent, uint32_t site) {
    return recent->parent == parent && recent->site == site && recent->node != TREE_ROOT;
}

ALWAYS_INLINE bool add_to_tree(Walk *walk, NestedSpan *span, const Operation *operation,
                               uint32_t site, bool is_plain) {
    TimelineProfile *tree = walk->answer->tree;
    RecentChild *recent = recent_child_of(walk, span->node, site);
    if (UNLIKELY(!recent_child_is(recent, span->node, site)))
        *recent = (RecentChild){span->node, site, tree_child(tree, span->node, site)};
    span->node = recent->node;
    if (span->node == NO_NUMBER)
        return false;
    Measures measures = span->measures;
    measures.is_counted |= is_plain;
    tree_count(tree, span->node, measures.is_counted, measures.total_ns, 0,
               measures.is_counted ? interval_length(operation->elapsed) : 0);
    span->bits |= HAS_NODE | SELF_TO_NODE;
    if (!is_plain && event_is_open(operation->event)) {
        tree->nodes.items[span->node].open_count++;
        tree->nodes.items[span->node].open_ns += measures.total_ns;
    }
    return true;
}

static NEVER_INLINE bool add_to_summary(Walk *walk, NestedSpan *span, const Operation *operation,
                                        Role role) {
    span->bits |= role;
    if (span->measures.total_ns == 0 && !span->measures.is_counted)
        return true;
    return (role == ROLE_COLLECTION ? summaries_add_collection : summaries_add_compile)(
        &walk->answer->summaries, walk->model, walk->query->range, span, operation);
}

ALWAYS_INLINE uint64_t shortcut_key(const NestedSpan *span, const Slot *event) {
    return (uint64_t)span->lane << 32 | (slot_stream(event) + 1);
}

/* No key is ever set for label 0. */
ALWAYS_INLINE const Shortcut *shortcut_of(const Walk *walk, const Slot *event) {
    return &walk->shortcuts[slot_label(event) < walk->label_count ? slot_label(event) : 0];
}

/* False if out of memory. */
static bool find_shortcut(Walk *walk, uint32_t site, uint32_t lane, Shortcut *found) {
    const SiteFacts *facts = &walk->facts.items[site];
    *found = (Shortcut){.site = site,
                        .on_lane = numbering_add(&walk->on_lane_numbers, site, lane),
                        .row = find_row(walk, site, facts->span_kind),
                        .role = facts->role};
    if (found->row == NO_NUMBER || found->on_lane == NO_NUMBER ||
        !ARRAY_REACH(walk->on_lanes, found->on_lane))
        return false;
    walk->on_lanes.items[found->on_lane].row = found->row;
    return true;
}

static NEVER_INLINE bool enter_any_span(Walk *walk, NestedSpan *span, const Operation *operation) {
    uint32_t site;
    span->bits = (span->bits & ~(uint32_t)HOLDS_NESTING) | walk->first_bits;
    const SiteFacts *facts = find_site(walk, operation, &site, &span->bits);
    if (!facts)
        return false;
    if (UNLIKELY(is_excluded(walk, facts, operation->event)))
        return true;
    if (UNLIKELY(!facts->stream_is_taken || !(span->bits & BELOW_ARGUMENT))) {
        span->bits &= ~(uint32_t)(SELF_TO_ROW | SELF_TO_NODE);
        return true;
    }
    if (UNLIKELY(facts->role & ~span->bits) && facts->name_is_taken &&
        !add_to_summary(walk, span, operation, facts->role))
        return false;
    span->bits |= facts->name_is_taken ? BELOW_NAME : 0;
    if (!(span->bits & BELOW_NAME))
        return true;
    if (UNLIKELY(walk->last_level != 0)) {
        if (span->bits >> LEVEL_SHIFT == walk->last_level)
            return true;
        span->bits += 1 << LEVEL_SHIFT;
    }
    span->bits &= ~(uint32_t)(SELF_TO_ROW | SELF_TO_NODE);
    if (walk->query->wants_tree && facts->span_kind == ROW_SPAN &&
        !add_to_tree(walk, span, operation, site, false))
        return false;
    if (!facts->name_is_taken)
        return true;
    TimelineLabel label = slot_label(operation->event);
    Shortcut found = *shortcut_of(walk, operation->event);
    if (found.key != shortcut_key(span, operation->event) &&
        !find_shortcut(walk, site, span->lane, &found))
        return false;
    if (!walk->reads_arguments && walk->last_level == 0 && facts->span_kind == ROW_SPAN &&
        trace_find_label(walk->model->trace, label) && label != 0) {
        found.key = shortcut_key(span, operation->event);
        walk->shortcuts[label] = found;
    }
    return walk->query->skips_totals || add_to_row(walk, span, operation, &found, false);
}

/* This does for most spans what enter_any_span would, in half the time. */
ALWAYS_INLINE bool enter_span(Walk *walk, NestedSpan *span, const Operation *operation,
                              bool wants_tree, bool wants_totals) {
    const Slot *event = operation->event;
    const Shortcut *known = shortcut_of(walk, event);
    if (UNLIKELY(known->key != shortcut_key(span, event) || slot_flags(event) != 0 ||
                 !span->measures.is_counted || (known->role & ~span->bits)))
        return enter_any_span(walk, span, operation);
    span->bits = (span->bits & (ROLE_COLLECTION | ROLE_COMPILE)) | BELOW_NAME | BELOW_ARGUMENT;
    return (!wants_tree || add_to_tree(walk, span, operation, known->site, true)) &&
           (!wants_totals || add_to_row(walk, span, operation, known, true));
}

static bool enter_for_totals(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    return enter_span((Walk *)self, span, operation, false, true);
}

static NEVER_INLINE bool enter_for_tree(SpanVisitor *self, NestedSpan *span,
                                        const Operation *operation) {
    Walk *walk = (Walk *)self;
    return enter_span(walk, span, operation, true, !walk->query->skips_totals);
}

/* A span whose node is at hand needs no call, and so no registers saved. */
static bool enter_for_tree_alone(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    Walk *walk = (Walk *)self;
    uint32_t site = shortcut_of(walk, operation->event)->site;
    if (UNLIKELY(!recent_child_is(recent_child_of(walk, span->node, site), span->node, site)))
        return enter_for_tree(self, span, operation);
    return enter_span(walk, span, operation, true, false);
}

static bool leave_span(SpanVisitor *self, const NestedSpan *span) {
    Walk *walk = (Walk *)self;
    uint64_t self_ns = span->measures.self_ns;
    if (span->bits & HOLDS_NESTING)
        walk->on_lanes.items[span->site].entered--;
    if (span->bits & SELF_TO_ROW)
        walk->answer->rows.items[walk->on_lanes.items[span->site].row].self_ns += self_ns;
    if (span->bits & SELF_TO_NODE)
        walk->answer->tree->nodes.items[span->node].shown.self_ns += self_ns;
    else if (span->bits & HAS_NODE)
        walk->answer->tree->nodes.items[span->node].own_ns += self_ns;
    return true;
}

static bool wants_lane(SpanVisitor *self, const Lane *lane) {
    const Walk *walk = (Walk *)self;
    return filter_takes_lane(&walk->query->filter, walk->model->trace, lane);
}

/* ---- What is on no lane: async operations, frames and sleeping spans ---- */

static bool add_operation(void *context, const Operation *operation) {
    Walk *walk = context;
    const Query *query = walk->query;
    Lane lane = {.isolate = slot_isolate(operation->event),
                 .thread = slot_thread(operation->event)};
    if ((operation->kind == OPERATION_SPAN && !operation->is_asleep) ||
        (operation->kind == OPERATION_FRAME && operation->is_open) ||
        !wants_lane(&walk->visitor, &lane))
        return true;
    uint32_t site;
    uint32_t bits = walk->first_bits;
    const SiteFacts *facts = find_site(walk, operation, &site, &bits);
    if (!facts)
        return false;
    if (!facts->stream_is_taken || !facts->name_is_taken || !(bits & BELOW_ARGUMENT) ||
        is_excluded(walk, facts, operation->event))
        return true;
    static const RowKind kinds[] = {
        [OPERATION_SPAN] = ROW_SPAN, [OPERATION_ASYNC] = ROW_ASYNC, [OPERATION_FRAME] = ROW_FRAME};
    uint32_t index = find_row(walk, site, kinds[operation->kind]);
    if (index == NO_NUMBER)
        return false;
    Row *row = &walk->answer->rows.items[index];
    if (operation->is_asleep)
        return count_open(walk, row, operation);
    Measures measures = model_measure(walk->model, operation, query->range);
    row->total_ns += measures.total_ns;
    row->self_ns += measures.self_ns;
    return count_operation(walk, row, operation, measures, measures.total_ns) &&
           (row->kind != ROW_FRAME || !measures.is_counted || !query->wants_summaries ||
            summaries_add_frame(&walk->answer->summaries, walk->model, row->site.name, operation,
                                query->frame_budget_ns));
}

/* ---- The whole ---- */

static bool find_excluded_files(Walk *walk) {
    const TimelineTrace *trace = walk->model->trace;
    const Filter *filter = &walk->query->filter;
    if (filter->excluded_files.count == 0)
        return true;
    walk->file_is_excluded = heap_allocate_zeroed(trace->label_count, sizeof(bool));
    for (TimelineLabel label = 1; walk->file_is_excluded && label < trace->label_count; label++)
        walk->file_is_excluded[label] =
            filter_excludes_file(filter, timeline_trace_source(trace, label).file);
    return walk->file_is_excluded != NULL;
}

static bool add_model(Walk *walk, const Model *model) {
    const Query *query = walk->query;
    Answer *answer = walk->answer;
    walk->model = model;
    walk->finder = (SiteFinder){
        .trace = model->trace, .sites = &answer->tree->sites, .parts_macros = query->parts_macros};
    walk->label_count = model->trace->label_count;
    walk->shortcuts = heap_allocate_zeroed(walk->label_count + 1, sizeof(Shortcut));
    bool ok = walk->shortcuts && site_finder_start(&walk->finder) && find_excluded_files(walk) &&
              basis_add(&answer->basis, model, &query->filter, query->range) &&
              model_walk_spans(model, &walk->visitor) &&
              model_walk_operations(model, query->range, add_operation, walk);
    site_finder_free(&walk->finder);
    heap_free(walk->shortcuts);
    heap_free(walk->file_is_excluded);
    walk->file_is_excluded = NULL;
    return ok && (!query->wants_summaries ||
                  summaries_end_model(&answer->summaries, model, &query->filter, query->range));
}

static int order_rows(const void *left, const void *right) {
    const Row *a = left;
    const Row *b = right;
    ORDER_BY(a->kind, b->kind);
    ORDER_BY(b->rank, a->rank);
    ORDER_BY(b->total_ns, a->total_ns);
    return site_compare(&a->site, &b->site);
}

static bool finish_rows(Answer *answer, const Query *query) {
    for (size_t i = 0; i < answer->rows.count; i++) {
        Row *row = &answer->rows.items[i];
        StreamBasis *stream = basis_of_site(&answer->basis, &row->site);
        if (!stream)
            return false;
        stream->has_rows = true;
        row->threshold_ns = row->kind == ROW_SPAN ? stream->threshold_ns : 0;
        row->is_listed |= row->count != 0;
        row->percentiles = durations_consume(&row->durations);
        row->percentiles.median = LESSER(row->percentiles.median, row->max_ns);
        row->percentiles.p99 = LESSER(row->percentiles.p99, row->max_ns);
        row->rank = row_measure(row, query->sort_by);
    }
    if (!query->leaves_rows_unsorted)
        sort_items(answer->rows.items, answer->rows.count, sizeof(Row), order_rows);
    return true;
}

static void find_own_times(TimelineProfile *tree) {
    for (size_t i = 0; i < tree->nodes.count; i++)
        tree->nodes.items[i].own_ns += tree->nodes.items[i].shown.self_ns;
    tree->has_own_times = true;
}

static bool answer_from_spans(Answer *answer, const Query *query, const Model *const *models,
                              size_t count) {
    const Filter *filter = &query->filter;
    bool is_inverted = query->wants_tree && query->is_inverted;
    Walk walk = {.visitor = {query->range, wants_lane,
                             !query->wants_tree    ? enter_for_totals
                             : query->skips_totals ? enter_for_tree_alone
                                                   : enter_for_tree,
                             leave_span},
                 .query = query,
                 .answer = answer,
                 .first_bits = (is_inverted ? BELOW_NAME : 0U) |
                               (filter->argument_key.bytes ? 0U : BELOW_ARGUMENT),
                 .last_level = is_inverted || query->depth > MAX_LEVEL ? 0 : query->depth,
                 .reads_arguments = query->split || filter->argument_key.bytes};
    if (query->wants_tree)
        walk.recent_children = heap_allocate_zeroed(1 << RECENT_CHILD_BITS, sizeof(RecentChild));
    bool ok = walk.recent_children || !query->wants_tree;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_model(&walk, models[i]);
    heap_free(walk.recent_children);
    heap_free(walk.facts.items);
    heap_free(walk.on_lane_numbers.keys);
    heap_free(walk.on_lanes.items);
    return ok;
}

static bool answer_fill(Answer *answer, const Query *query, const Model *const *models,
                        size_t count) {
    return (query->of == QUANTITY_TIME ? answer_from_spans : answer_from_samples)(answer, query,
                                                                                  models, count);
}

Answer *query_start(const Query *query, const Model *const *models, size_t count) {
    Answer *answer = heap_allocate_zeroed(1, sizeof *answer);
    if (answer && (answer->tree = tree_create()) && answer_fill(answer, query, models, count))
        return answer;
    answer_free(answer);
    return NULL;
}

bool answer_finish(Answer *answer, const Query *query) {
    summaries_finish(&answer->summaries);
    find_own_times(answer->tree);
    return finish_rows(answer, query) &&
           (!query->is_inverted || tree_invert(answer->tree, &query->filter, query->depth));
}

bool query_refill_tree(const Query *query, const Model *const *models, size_t count,
                       TimelineProfile *tree) {
    tree_clear(tree);
    Answer *answer = heap_allocate_zeroed(1, sizeof *answer);
    if (!answer)
        return false;
    answer->tree = tree;
    bool ok = answer_fill(answer, query, models, count);
    find_own_times(tree);
    answer->tree = NULL;
    answer_free(answer);
    return ok;
}

Answer *query_run(const Query *query, const Model *const *models, size_t count) {
    Answer *answer = query_start(query, models, count);
    if (answer && answer_finish(answer, query))
        return answer;
    answer_free(answer);
    return NULL;
}

void answer_free(Answer *answer) {
    if (!answer)
        return;
    for (size_t i = 0; i < answer->rows.count; i++)
        durations_free(&answer->rows.items[i].durations);
    heap_free(answer->rows.items);
    heap_free(answer->first_lines.items);
    timeline_profile_free(answer->tree);
    basis_free(&answer->basis);
    summaries_free(&answer->summaries);
    heap_free(answer);
}
