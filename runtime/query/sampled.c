#include "runtime/query/sampled.h"

#include "runtime/base/text.h"
#include "runtime/model/tables.h"

/* How far the query has come along a path. */
typedef struct Progress {
    uint32_t node, level;
    uint32_t named_node; /* the innermost whose name the filter takes */
    bool is_below_name, is_below_argument;
} Progress;

/* A span or a call, as the query sees it. */
typedef struct Step {
    uint32_t site;
    uint32_t isolate; /* whose group the site of a call is in */
    bool is_known, is_shown, name_is_taken;
} Step;

/* The samples of one owner that the walk has yet to pass. It takes them from the last. */
typedef struct SamplesLeft {
    size_t first, end;
} SamplesLeft;

typedef struct SampleWalk {
    SpanVisitor visitor;
    const Query *query;
    Answer *answer;
    ARRAY_OF(uint64_t) own_samples; /* by node */

    /* These are of the model that is being read. */
    const Model *model;
    SiteFinder finder;
    SampleTable table;
    ARRAY_OF(SamplesLeft) lanes;
    ARRAY_OF(Progress) spans;    /* a NestedSpan's `node` is an index here; 0 is outside all */
    uint32_t *spans_of_samples;  /* likewise, by sample */
    uint32_t grouped_isolate;    /* of the sample in hand, if the query has groups */
    Step *calls;                 /* by call */
    ARRAY_OF(uint32_t) outwards; /* the calls of the path in hand */
} SampleWalk;

static TimelineText name_of_stream(const SampleWalk *walk, uint32_t stream) {
    const TimelineTrace *trace = walk->model->trace;
    TimelineLabel label = stream < trace->stream_count ? trace->streams[stream] : 0;
    return text_of(timeline_trace_source(trace, label).name);
}

/* ---- Steps ---- */

/* `file` may be one that the site does not have. */
static Step step_of(const SampleWalk *walk, uint32_t site, const char *file, bool is_taken) {
    const Filter *filter = &walk->query->filter;
    const Site *named = &walk->answer->tree->sites.all.items[site];
    bool is_excluded = filter_excludes_name(filter, named->name.bytes) ||
                       filter_excludes_stream(filter, named->stream.bytes) ||
                       filter_excludes_file(filter, file);
    is_taken |= filter_takes_stream(filter, named->stream.bytes);
    return (Step){site, walk->grouped_isolate, true, is_taken && !is_excluded,
                  filter_takes_name(filter, named->name.bytes)};
}

static bool take_step(const SampleWalk *walk, Progress *progress, Step step) {
    const Query *query = walk->query;
    if (!step.is_shown || !progress->is_below_argument)
        return true;
    progress->is_below_name |= step.name_is_taken;
    if (!progress->is_below_name ||
        (!query->is_inverted && query->depth != 0 && progress->level == query->depth))
        return true;
    progress->level++;
    progress->node = tree_child(walk->answer->tree, progress->node, step.site);
    if (step.name_is_taken)
        progress->named_node = progress->node;
    return progress->node != NO_NUMBER;
}

/* ---- The spans around samples ---- */

static bool lane_may_hold_samples(SpanVisitor *self, const Lane *lane) {
    const SampleWalk *walk = (SampleWalk *)self;
    const SamplesLeft *left = &walk->lanes.items[lane - walk->model->lanes.items];
    return left->first != left->end;
}

/* Gives a span the samples from `time` on that the walk has not yet passed. */
static void pass_samples(SampleWalk *walk, SamplesLeft *left, uint64_t time, uint32_t span) {
    while (left->first != left->end && walk->table.samples.items[left->end - 1].time >= time)
        walk->spans_of_samples[--left->end] = span;
}

static bool enter_around_samples(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    SampleWalk *walk = (SampleWalk *)self;
    const Query *query = walk->query;
    SamplesLeft *left = &walk->lanes.items[span->lane];
    pass_samples(walk, left, span->time.to, span->node);
    if (left->first == left->end || walk->table.samples.items[left->end - 1].time < span->time.from)
        return true;
    /* The spans of calls would only repeat the script's stack. */
    if (walk->table.has_script_calls &&
        text_is(name_of_stream(walk, slot_stream(operation->event)), "Calls"))
        return true;
    Progress progress = walk->spans.items[span->node];
    uint32_t site = site_finder_find(&walk->finder, operation->event);
    site = site_with_arguments(query, &walk->finder, operation, site, &progress.is_below_argument);
    site = site_in_group(query, &walk->finder, slot_isolate(operation->event), site);
    if (site == NO_NUMBER)
        return false;
    TimelineSource source = timeline_trace_source(walk->model->trace, slot_label(operation->event));
    Step step = step_of(walk, site, source.file, false);
    span->node = (uint32_t)walk->spans.count;
    return take_step(walk, &progress, step) && ARRAY_PUSH(walk->spans, progress);
}

static bool leave_around_samples(SpanVisitor *self, const NestedSpan *span) {
    SampleWalk *walk = (SampleWalk *)self;
    pass_samples(walk, &walk->lanes.items[span->lane], span->time.from, span->node);
    return true;
}

static bool find_spans_of_samples(SampleWalk *walk) {
    const Model *model = walk->model;
    for (size_t i = 0; i < model->lanes.count; i++) {
        const Lane *lane = &model->lanes.items[i];
        uint64_t owner = slot_make_owner(lane->isolate, lane->thread);
        SamplesLeft left = {sample_table_seek(&walk->table, owner, 0),
                            sample_table_seek(&walk->table, owner, NO_END)};
        if (!ARRAY_PUSH(walk->lanes, lane->name == 0 && lane->row == 0 ? left : (SamplesLeft){0}))
            return false;
    }
    /* A span that starts as the range ends may hold its last sample. */
    walk->visitor.range = walk->query->range;
    walk->visitor.range.to += walk->visitor.range.to != NO_END;
    Progress outside = {.is_below_name = walk->query->is_inverted,
                        .is_below_argument = !walk->query->filter.argument_key.bytes};
    return ARRAY_PUSH(walk->spans, outside) && model_walk_spans(model, &walk->visitor);
}

/* ---- Calls ---- */

static bool learn_call(SampleWalk *walk, uint32_t index, const char *sampled_stream) {
    static const char *const streams[] = {
        [CALL_SCRIPT] = SCRIPT_STREAM, [CALL_NATIVE] = NATIVE_STREAM, [CALL_MISSING] = ""};
    const Call *call = &walk->table.calls.items[index];
    Answer *answer = walk->answer;
    Site site = {.name = text_of(call->function),
                 .stream = text_of(streams[call->kind]),
                 .file = text_of(call->file),
                 .line = walk->query->parts_lines && call->line ? call->line : call->first_line};
    uint32_t number = site_in_group(walk->query, &walk->finder, walk->grouped_isolate,
                                    sites_add(&answer->tree->sites, &site));
    if (number == NO_NUMBER || !ARRAY_REACH(answer->first_lines, number))
        return false;
    answer->first_lines.items[number] = call->first_line;
    walk->calls[index] = step_of(walk, number, call->file,
                                 filter_takes_stream(&walk->query->filter, sampled_stream));
    return true;
}

static bool follow_calls(SampleWalk *walk, Progress *progress, uint32_t path, const char *stream) {
    const Path *paths = walk->table.paths.items;
    /* A block that has no stack is charged to its innermost span, if one is shown. */
    if (quantity_is_bytes(walk->query->of) && progress->node != TREE_ROOT &&
        walk->table.calls.items[paths[path].call].kind == CALL_MISSING)
        return true;
    for (walk->outwards.count = 0; path != 0; path = paths[path].outer) {
        if (!ARRAY_PUSH(walk->outwards, paths[path].call))
            return false;
    }
    for (size_t i = walk->outwards.count; i-- != 0;) {
        uint32_t call = walk->outwards.items[i];
        bool is_known =
            walk->calls[call].is_known && walk->calls[call].isolate == walk->grouped_isolate;
        if ((!is_known && !learn_call(walk, call, stream)) ||
            !take_step(walk, progress, walk->calls[call]))
            return false;
    }
    return true;
}

/* ---- Samples ---- */

static bool query_takes_sample(const SampleWalk *walk, const PathSample *sample) {
    TimeRange range = walk->query->range;
    Lane lane = {.isolate = (uint32_t)sample->owner, .thread = (uint32_t)(sample->owner >> 32)};
    const StreamCoverage *stream =
        coverage_of_stream(&walk->model->coverage, lane.isolate, sample->stream);
    /* An allocation may outlast the others of its time, and is then no fair sample of them. */
    if (walk->query->of == QUANTITY_ALLOCATED && stream &&
        intervals_hold(&stream->lost, sample->time))
        return false;
    return (sample->time > range.from || range.from <= walk->model->extent.from) &&
           sample->time <= range.to &&
           filter_takes_lane(&walk->query->filter, walk->model->trace, &lane);
}

static bool count_sample(SampleWalk *walk, const PathSample *sample, Progress progress) {
    Basis *basis = &walk->answer->basis;
    StreamBasis *stream = basis_of_stream(basis, name_of_stream(walk, sample->stream));
    if (!stream)
        return false;
    stream->has_rows = true;
    basis->sampled_stream = stream->name;
    basis->all_samples++;
    if (!query_takes_sample(walk, sample))
        return true;
    walk->grouped_isolate = walk->query->group_by ? (uint32_t)sample->owner : 0;
    if (!follow_calls(walk, &progress, sample->path, stream->name.bytes) ||
        !ARRAY_REACH(walk->own_samples, progress.node))
        return false;
    if (progress.named_node == TREE_ROOT)
        return true;
    TreeNode *nodes = walk->answer->tree->nodes.items;
    nodes[progress.node].shown.self_ns += sample->weight;
    nodes[progress.named_node].shown.count++;
    walk->own_samples.items[progress.node]++;
    basis->samples++;
    basis->sampled_weight += sample->weight;
    const IsolateCoverage *isolate =
        coverage_of_isolate(&walk->model->coverage, (uint32_t)sample->owner);
    basis->samples_near_loss += isolate && intervals_hold(&isolate->lost, sample->time);
    return true;
}

/* Samples are few, so the table is filled from a trace of only the segments that have any. */
static bool fill_table(SampleWalk *walk, StackChoice choice) {
    const Segments *segments = &walk->model->tables->layout.segments;
    unsigned wanted = HOLDS_SAMPLES | (quantity_is_bytes(walk->query->of) ? HOLDS_POOLS : 0);
    TimelineTrace sampled = *walk->model->trace;
    sampled.runs.items = NULL;
    sampled.runs.count = sampled.runs.room = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < segments->count; i++) {
        const Segment *segment = &segments->items[i];
        SlotRun run = *segment->run;
        if (run.slots) {
            run.slots += segment->offset;
            run.count = segment->count;
        }
        ok = !(segment->contents & wanted) || ARRAY_PUSH(sampled.runs, run);
    }
    ok = ok && sample_table_fill(&walk->table, &sampled, walk->query->of, choice);
    heap_free(sampled.runs.items);
    return ok;
}

static bool add_samples_of(SampleWalk *walk, const Model *model) {
    const Query *query = walk->query;
    const Filter *filter = &query->filter;
    bool leaves_out_script =
        filter_excludes_stream(filter, SCRIPT_STREAM) ||
        (!filter_takes_stream(filter, SCRIPT_STREAM) && filter_takes_stream(filter, NATIVE_STREAM));
    const Filter of_isolates = filter_of_isolates(filter);
    walk->model = model;
    walk->finder = (SiteFinder){.trace = model->trace, .sites = &walk->answer->tree->sites};
    uint64_t live_at = query->live_at != 0 ? query->live_at : query->range.to;
    walk->table = (SampleTable){.live_at = query->of == QUANTITY_LIVE ? live_at : 0};
    walk->lanes.count = walk->spans.count = 0;
    bool ok = fill_table(walk, leaves_out_script ? STACKS_NATIVE : STACKS_JOINED);
    walk->spans_of_samples = heap_allocate_zeroed(walk->table.samples.count, sizeof(uint32_t));
    walk->calls = heap_allocate_zeroed(walk->table.calls.count, sizeof(Step));
    ok = ok && walk->spans_of_samples && walk->calls && site_finder_start(&walk->finder) &&
         basis_add(&walk->answer->basis, model, &of_isolates, query->range) &&
         find_spans_of_samples(walk);
    for (size_t i = 0; ok && i < walk->table.samples.count; i++) {
        const PathSample *sample = &walk->table.samples.items[i];
        /* Only the spans themselves have arguments. */
        bool skips_spans = sample->path_is_spans && !filter->argument_key.bytes;
        ok = count_sample(walk, sample,
                          walk->spans.items[skips_spans ? 0 : walk->spans_of_samples[i]]) &&
             pacer_step(0);
    }
    heap_free(walk->calls);
    heap_free(walk->spans_of_samples);
    sample_table_free(&walk->table);
    site_finder_free(&walk->finder);
    return ok;
}

/* ---- Sums ---- */

/* A row's total counts recursion once, so it leaves out the nodes below another of its site. */
static bool sum_rows(Answer *answer, const uint64_t *samples) {
    TimelineProfile *tree = answer->tree;
    size_t sites = tree->sites.all.count;
    uint32_t *entered = heap_allocate_zeroed(sites, sizeof *entered);
    bool ok = entered && ARRAY_REACH(answer->rows, sites - 1);
    const TimelineProfileNode *root = timeline_profile_root(tree), *inner = root;
    size_t depth = 0;
    for (const TimelineProfileNode *node = root->first_child; ok && node;
         inner = node, node = tree_next(node, &depth)) {
        for (; inner != node->parent; inner = inner->parent)
            entered[tree_node_of(inner)->site]--;
        Row *row = &answer->rows.items[tree_node_of(node)->site];
        row->self_ns += node->self_ns;
        if (entered[tree_node_of(node)->site]++ == 0) {
            row->total_ns += node->total_ns;
            row->count += samples[tree_node_of(node) - tree->nodes.items];
        }
    }
    answer->rows.count = 0;
    for (uint32_t site = 0; ok && site < sites; site++) {
        Row row = answer->rows.items[site];
        row.site_number = site;
        row.site = tree->sites.all.items[site];
        if (row.count != 0)
            answer->rows.items[answer->rows.count++] = row;
    }
    heap_free(entered);
    return ok;
}

/* Drops the nodes of spans whose samples were all left out. tree_invert adds up counts as it does
 * self times, so for it each sample counts only where its root will be. */
static bool sum_tree(SampleWalk *walk) {
    TimelineProfile *tree = walk->answer->tree;
    size_t count = tree->nodes.count;
    uint32_t *copies = heap_allocate_zeroed(count, sizeof *copies);
    TreeNode *nodes =
        copies && ARRAY_REACH(walk->own_samples, count - 1) ? tree_take_nodes(tree) : NULL;
    uint64_t *samples = walk->own_samples.items;
    bool ok = nodes != NULL;
    for (size_t i = count; ok && --i != TREE_ROOT;) {
        nodes[i].shown.total_ns += nodes[i].shown.self_ns;
        nodes[nodes[i].parent].shown.total_ns += nodes[i].shown.total_ns;
        samples[nodes[i].parent] += samples[i];
    }
    for (size_t i = 1; ok && i < count; i++) {
        if (samples[i] == 0)
            continue;
        const TimelineProfileNode *old = &nodes[i].shown;
        copies[i] = tree_child(tree, copies[nodes[i].parent], nodes[i].site);
        if (!(ok = copies[i] != NO_NUMBER))
            break;
        samples[copies[i]] = samples[i];
        tree_count(tree, copies[i], walk->query->is_inverted ? old->count : samples[i],
                   old->total_ns, old->self_ns, 0);
    }
    heap_free(nodes);
    heap_free(copies);
    return ok && sum_rows(walk->answer, samples);
}

bool answer_from_samples(Answer *answer, const Query *query, const Model *const *models,
                         size_t count) {
    SampleWalk walk = {.visitor = {query->range, lane_may_hold_samples, enter_around_samples,
                                   leave_around_samples},
                       .query = query,
                       .answer = answer};
    answer->basis.of = query->of;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_samples_of(&walk, models[i]);
    ok = ok && sum_tree(&walk);
    heap_free(walk.own_samples.items);
    heap_free(walk.lanes.items);
    heap_free(walk.spans.items);
    heap_free(walk.outwards.items);
    return ok;
}
