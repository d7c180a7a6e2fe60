#include "runtime/query/compare.h"

#include "runtime/base/sort.h"
#include "runtime/query/match.h"

enum {
    MOST_NOISE_NS = 1000000, /* and at most a hundredth of the old run's time in spans */
    MILLION = 1000000
};

static const Row absent;
static const Scaling unscaled = {.old = 1, .new = 1};

/* ---- Streams ---- */

static bool are_near(double a, double b, double tolerance) {
    return GREATER(a, b) <= LESSER(a, b) * (1 + tolerance);
}

static double share_kept(const Basis *basis) {
    return (double)basis->kept / ((double)basis->kept + (double)basis_lost_events(basis));
}

/* Two rings that keep the same share of their runs' events hold the same work, however long that
 * took. Scaling them to one time would hide that all of it has become slower. */
static bool keep_equal_shares(const Basis *old, const Basis *new) {
    return new->of == QUANTITY_TIME &&basis_lost_events(old) != 0 && basis_lost_events(new) != 0 &&
           are_near(share_kept(old), share_kept(new), 0.01);
}

static bool was_off(const Basis *basis, const StreamBasis *stream) {
    return stream->covered_ns == 0 && !stream->has_rows && !basis->is_inferred;
}

static Scaling find_scaling(const Comparison *comparison, const StreamTerms *terms,
                            Measure measure) {
    const StreamBasis *old = &terms->old, *new = &terms->new;
    bool is_self = measure == MEASURE_SELF && comparison->new->basis.of == QUANTITY_TIME;
    bool has_loss = is_self ? old->other_lost_events || new->other_lost_events
                            : old->lost_events || new->lost_events;
    uint64_t before = is_self ? old->lossless_ns : old->covered_ns;
    uint64_t after = is_self ? new->lossless_ns : new->covered_ns;
    if (!has_loss || measure >= MEASURE_MEAN || are_near((double)before, (double)after, 0.01) ||
        keep_equal_shares(&comparison->old->basis, &comparison->new->basis))
        return unscaled;
    return (Scaling){before, after,
                     after != 0 && after < before ? (double)after / (double)before : 1,
                     before != 0 && before < after ? (double)before / (double)after : 1};
}

static void settle_terms(const Comparison *comparison, StreamTerms *terms) {
    const Basis *old = &comparison->old->basis;
    const Basis *new = &comparison->new->basis;
    /* What is live outlasts any loss. */
    if ((!terms->old.has_rows && !terms->new.has_rows) || new->of == QUANTITY_LIVE)
        return;
    terms->scaling = find_scaling(comparison, terms, comparison->measure);
    terms->self_scaling = find_scaling(comparison, terms, MEASURE_SELF);
    if (terms->scaling.old_ns != terms->scaling.new_ns)
        terms->caveat = CAVEAT_UNEQUAL_COVERAGE;
    if (was_off(old, &terms->old) || was_off(new, &terms->new))
        terms->caveat = CAVEAT_ONE_SIDED;
    else if (terms->old.threshold_ns != terms->new.threshold_ns && !old->is_inferred &&
             !new->is_inferred)
        terms->caveat = CAVEAT_UNEQUAL_THRESHOLDS;
}

static bool comparison_start(Comparison *comparison) {
    Basis *old = &comparison->old->basis;
    Basis *new = &comparison->new->basis;
    for (size_t i = 0; i < old->streams.count; i++) {
        if (!basis_of_stream(new, old->streams.items[i].name))
            return false;
    }
    for (size_t i = 0; i < new->streams.count; i++) {
        const StreamBasis *stream = basis_of_stream(old, new->streams.items[i].name);
        if (!stream ||
            !ARRAY_PUSH(comparison->streams, (StreamTerms){*stream, new->streams.items[i],
                                                           CAVEAT_NONE, unscaled, unscaled}))
            return false;
        settle_terms(comparison, &comparison->streams.items[i]);
    }
    comparison->partners =
        sites_match(&comparison->old->tree->sites, &comparison->new->tree->sites);
    return comparison->partners != NULL;
}

/* A tree may have streams that no row has. NULL if out of memory. */
static const StreamTerms *terms_of(Comparison *comparison, const Site *site) {
    static const StreamTerms plain = {.scaling = {.old = 1, .new = 1},
                                      .self_scaling = {.old = 1, .new = 1}};
    Basis *basis = &comparison->new->basis;
    const StreamBasis *stream = basis_of_site(basis, site);
    if (!stream)
        return NULL;
    size_t index = (size_t)(stream - basis->streams.items);
    return index < comparison->streams.count ? &comparison->streams.items[index] : &plain;
}

static uint64_t scaled(uint64_t value, double scale) {
    return scale == 1 ? value : (uint64_t)((double)value * scale + 0.5);
}

/* ---- Rows ---- */

/* The fraction is rounded down, so exactly the limit passes. */
static bool grew_past_limit(const Comparison *comparison, uint64_t before, uint64_t after) {
    uint64_t whole;
    uint64_t part;
    return after > before &&
           !__builtin_mul_overflow(before / MILLION, comparison->limit_millionths, &whole) &&
           !__builtin_mul_overflow(before % MILLION, comparison->limit_millionths, &part) &&
           after - before > whole && after - before - whole > part / MILLION;
}

/* A span's share of the time also grows when others become faster. */
static bool grew_for_each_operation(const Comparison *comparison, const Change *change) {
    const Row *old = change->old;
    const Row *new = change->new;
    return old->count != 0 && new->count != 0 &&
           grew_past_limit(comparison, row_measure(old, comparison->measure) / old->count,
                           row_measure(new, comparison->measure) / new->count);
}

/* Counts of samples vary by their square roots. This allows three times that, each sample weighing
 * what the average one does. */
static bool is_within_sampling_error(const Comparison *comparison, const Change *change) {
    const Basis *basis = &comparison->new->basis;
    if (basis->samples == 0)
        return false;
    double weight = (double)basis->sampled_weight / (double)basis->samples;
    double samples = (double)change->size / (comparison->measure == MEASURE_COUNT ? 1 : weight);
    double both = samples * ((double)change->before + (double)change->after) / (double)change->size;
    return samples * samples <= 9 * both;
}

static Verdict judge(const Comparison *comparison, const Change *change) {
    Measure measure = comparison->measure;
    /* Only the sums have a meaning for a span that was not there before. */
    if (!comparison->has_limit || (change->old->count == 0 && measure >= MEASURE_MEAN) ||
        !grew_past_limit(comparison, change->before, change->after) ||
        change->caveat > CAVEAT_UNEQUAL_COVERAGE ||
        (change->caveat != CAVEAT_NONE && !grew_for_each_operation(comparison, change)))
        return VERDICT_WITHIN;
    /* A small rise in a typical span adds up over its calls. */
    uint64_t calls = measure == MEASURE_MEAN || measure == MEASURE_MEDIAN ? change->new->count : 1;
    bool is_noise = measure != MEASURE_COUNT && comparison->noise_ns != 0 &&
                    change->size <= (comparison->noise_ns - 1) / calls;
    return is_noise || is_within_sampling_error(comparison, change) ? VERDICT_NOISE : VERDICT_OVER;
}

/* Any dump has some spans open: those that never end in either run, and those that it happens to
 * catch, which have lasted no longer than usual. */
static bool has_hung(const Comparison *comparison, const Row *old, const Row *new) {
    bool more_are_open = new->unfinished > old->unfinished;
    uint64_t usual_ns = GREATER(old->max_ns, old->longest_open_ns);
    return (more_are_open && new->count < old->count) ||
           ((more_are_open || old->count != 0) &&
            grew_past_limit(comparison, usual_ns, new->longest_open_ns) &&
            new->longest_open_ns - usual_ns >= comparison->noise_ns);
}

static bool add_change(Comparison *comparison, const Row *old, const Row *new) {
    const Row *named = new != &absent ? new : old;
    const StreamTerms *terms = terms_of(comparison, &named->site);
    if (!terms)
        return false;
    if (named->kind == ROW_SPAN) {
        comparison->old_span_ns += scaled(old->self_ns, terms->self_scaling.old);
        comparison->new_span_ns += scaled(new->self_ns, terms->self_scaling.new);
    }
    uint64_t before = scaled(row_measure(old, comparison->measure), terms->scaling.old);
    uint64_t after = scaled(row_measure(new, comparison->measure), terms->scaling.new);
    return ARRAY_PUSH(comparison->changes, (Change){old, new, named, before, after,
                                                    GREATER(before, after) - LESSER(before, after),
                                                    terms->caveat, VERDICT_WITHIN});
}

static bool pair_rows(Comparison *comparison) {
    const Answer *old = comparison->old;
    const Answer *new = comparison->new;
    const Row *(*old_rows)[ROW_KINDS] = /* by the new site */
        heap_allocate_zeroed(new->tree->sites.all.count, sizeof *old_rows);
    bool ok = old_rows != NULL;
    for (size_t i = 0; ok && i < old->rows.count; i++) {
        const Row *row = &old->rows.items[i];
        uint32_t site = comparison->partners[row->site_number];
        if (site != NO_NUMBER)
            old_rows[site][row->kind] = row;
        else
            ok = add_change(comparison, row, &absent);
    }
    for (size_t i = 0; ok && i < new->rows.count; i++) {
        const Row *row = &new->rows.items[i];
        const Row **partner = &old_rows[row->site_number][row->kind];
        ok = add_change(comparison, *partner ? *partner : &absent, row);
        *partner = NULL;
    }
    for (size_t i = 0; ok && i / ROW_KINDS < new->tree->sites.all.count; i++) {
        const Row *left = old_rows[i / ROW_KINDS][i % ROW_KINDS];
        ok = !left || add_change(comparison, left, &absent);
    }
    heap_free(old_rows);
    return ok;
}

static int compare_changes(const void *left, const void *right) {
    const Change *a = left;
    const Change *b = right;
    ORDER_BY(b->size, a->size);
    int order = site_compare(&a->named->site, &b->named->site);
    return order != 0 ? order : COMPARE(a->named->kind, b->named->kind);
}

bool compare_rows(Comparison *comparison) {
    if (!comparison_start(comparison) || !pair_rows(comparison))
        return false;
    if (!comparison->has_noise)
        comparison->noise_ns = LESSER(comparison->old_span_ns / 100, MOST_NOISE_NS);
    SORT_INLINE(comparison->changes, compare_changes);
    size_t kept = 0;
    for (size_t i = 0; i < comparison->changes.count; i++) {
        Change change = comparison->changes.items[i];
        change.verdict = judge(comparison, &change);
        comparison->verdicts[change.verdict]++;
        comparison->shared += change.old->is_listed && change.new->is_listed;
        bool hangs = has_hung(comparison, change.old, change.new);
        if (hangs &&
            (!comparison->hung || change.new->longest_open_ns > comparison->hung->longest_open_ns))
            comparison->hung = change.new;
        if (change.size != 0 || change.old->count != change.new->count || hangs)
            comparison->changes.items[kept++] = change;
        else
            comparison->unchanged += change.old->is_listed;
    }
    comparison->changes.count = kept;
    return true;
}

/* ---- Trees ---- */

static bool add_old_node(Comparison *comparison, const TreeNode *old, uint32_t *node) {
    TimelineProfile *tree = comparison->new->tree;
    const Site *site = tree_site_of(comparison->old->tree, &old->shown);
    uint32_t *partner = &comparison->partners[old->site];
    if (*partner == NO_NUMBER)
        *partner = sites_add(&tree->sites, site);
    const StreamTerms *terms = terms_of(comparison, site);
    *node = tree_child(tree, *node, *partner);
    if (!terms || *node == NO_NUMBER || !ARRAY_REACH(comparison->old_times, tree->nodes.count - 1))
        return false;
    uint64_t own_ns = scaled(old->own_ns, terms->scaling.old);
    tree->nodes.items[*node].own_ns += own_ns;
    comparison->old_times.items[*node].own_ns += own_ns;
    return true;
}

bool compare_trees(Comparison *comparison) {
    TimelineProfile *tree = comparison->new->tree;
    const TimelineProfile *old = comparison->old->tree;
    comparison->measure = MEASURE_SELF;
    uint32_t *copies = heap_allocate_zeroed(old->nodes.count, sizeof *copies);
    bool ok = copies && comparison_start(comparison) &&
              ARRAY_REACH(comparison->old_times, tree->nodes.count - 1);
    for (size_t i = 1; ok && i < tree->nodes.count; i++) {
        TreeNode *node = &tree->nodes.items[i];
        const StreamTerms *terms = terms_of(comparison, tree_site_of(tree, &node->shown));
        if ((ok = terms != NULL))
            node->own_ns = scaled(node->own_ns, terms->scaling.new);
    }
    for (size_t i = 1; ok && i < old->nodes.count; i++) {
        copies[i] = copies[old->nodes.items[i].parent];
        ok = add_old_node(comparison, &old->nodes.items[i], &copies[i]);
    }
    for (size_t i = tree->nodes.count; ok && --i != TREE_ROOT;) {
        OldTimes *times = comparison->old_times.items;
        times[i].weight_ns += times[i].own_ns;
        times[tree->nodes.items[i].parent].weight_ns += times[i].weight_ns;
    }
    heap_free(copies);
    return ok;
}

void comparison_free(Comparison *comparison) {
    heap_free(comparison->streams.items);
    heap_free(comparison->partners);
    heap_free(comparison->changes.items);
    heap_free(comparison->old_times.items);
}
