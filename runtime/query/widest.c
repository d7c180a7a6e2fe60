/* A range with too many stacks is read in slices of time, since their answers add up. The first
 * reading chooses candidates, by Misra and Gries's method for frequent items. The second adds up
 * their exact figures. */
#include "runtime/query/widest.h"

#include "runtime/base/pacer.h"
#include "runtime/base/sort.h"
#include "runtime/query/reshape.h"

enum {
    CANDIDATES_PER_NODE = 10,
    FIRST_SLICES = 4096,
    SMALL_SLICE_STACKS = 1 << 16
};

typedef struct Search {
    const WidestQuery *asked;
    const Model *const *models;
    size_t count;
    ARRAY_OF(uint64_t) slice_ends;
    TimelineProfile *tree; /* of the latest slice; fresh memory for each would double the time */

    /* In the first reading, a node's weight falls short of the truth by at most `left_out_ns`. */
    TimelineProfile *candidates;
} Search;

static bool read_slice(const Search *search, TimeRange slice) {
    Query query = {.range = slice,
                   .of = search->asked->of,
                   .live_at = search->asked->range.to,
                   .wants_tree = true,
                   .is_inverted = search->asked->is_inverted,
                   .skips_totals = true};
    search->tree->most_nodes = search->asked->most_stacks;
    bool ok = query_refill_tree(&query, search->models, search->count, search->tree);
    search->tree->most_nodes = 0;
    return ok;
}

static bool turn_as_asked(const Search *search) {
    return !search->asked->is_inverted || tree_invert(search->tree, &(Filter){0}, 0);
}

/* ---- Choosing ---- */

/* Adds what each of a tree's nodes weighs beyond `toll_ns`. No child outweighs its parent, so those
 * that can pay the toll are still a tree. */
static bool add_candidates(TimelineProfile *into, const TreeNode *nodes, size_t count,
                           const Sites *sites, uint64_t toll_ns) {
    uint32_t *copies = heap_allocate_zeroed(count, sizeof *copies);
    bool ok = copies != NULL;
    for (size_t i = 1; ok && i < count; i++) {
        if (nodes[i].weight_ns <= toll_ns)
            continue;
        Site site = sites->all.items[nodes[i].site];
        copies[i] = tree_child(into, copies[nodes[i].parent], sites_add(&into->sites, &site));
        if ((ok = copies[i] != NO_NUMBER))
            into->nodes.items[copies[i]].weight_ns += nodes[i].weight_ns - toll_ns;
    }
    into->left_out_ns += toll_ns;
    heap_free(copies);
    return ok;
}

static int compare_weights(const void *left, const void *right) {
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* Once there are twice as many as it keeps, it takes the toll that leaves only so many. */
static bool thin_candidates(TimelineProfile *candidates, size_t kept) {
    size_t count = candidates->nodes.count;
    if (count - 1 <= 2 * kept)
        return true;
    uint64_t *weights = heap_allocate_zeroed(count, sizeof *weights);
    TreeNode *nodes = weights ? tree_take_nodes(candidates) : NULL;
    for (size_t i = 1; nodes && i < count; i++)
        weights[i] = nodes[i].weight_ns;
    sort_items(weights, nodes ? count : 0, sizeof *weights, compare_weights);
    bool ok = nodes && add_candidates(candidates, nodes, count, &candidates->sites, weights[kept]);
    heap_free(nodes);
    heap_free(weights);
    return ok;
}

/* The toll is also the most that tree_invert leaves out. */
static bool nominate_from_slice(const Search *search) {
    TimelineProfile *tree = search->tree;
    if (!turn_as_asked(search))
        return false;
    tree_weigh(tree);
    return add_candidates(search->candidates, tree->nodes.items, tree->nodes.count, &tree->sites,
                          tree->nodes.items[TREE_ROOT].weight_ns / INVERTED_RESOLUTION) &&
           thin_candidates(search->candidates, CANDIDATES_PER_NODE * search->asked->limit) &&
           pacer_step(0);
}

/* What is empty at the very start of a model is in both of the ranges that meet there. */
static bool some_model_starts_at(const Search *search, uint64_t time) {
    for (size_t i = 0; i < search->count; i++) {
        if (search->models[i]->extent.from == time)
            return true;
    }
    return false;
}

/* Slices grow while they have few stacks, and shrink when they have too many. Each query of samples
 * reads them all, so their slices are as long as memory allows. */
static bool choose_candidates(Search *search) {
    const WidestQuery *asked = search->asked;
    size_t few = asked->most_stacks / 4;
    if (asked->of == QUANTITY_TIME)
        few = LESSER(few, SMALL_SLICE_STACKS);
    uint64_t length = interval_length(asked->range) / FIRST_SLICES + 1;
    for (TimeRange slice = {asked->range.from, 0};;) {
        length = LESSER(length, asked->range.to - slice.from);
        slice.to = slice.from + length;
        while (slice.to != asked->range.to && some_model_starts_at(search, slice.to))
            slice.to++;
        if (!read_slice(search, slice)) {
            if (!search->tree->is_full || length <= 1)
                return false;
            length = GREATER(length / 4, 1U);
            continue;
        }
        if (search->tree->nodes.count < few)
            length += LESSER(length, UINT64_MAX - length);
        if (!ARRAY_PUSH(search->slice_ends, slice.to) || !nominate_from_slice(search))
            return false;
        if (slice.to == asked->range.to)
            return true;
        slice.from = slice.to;
    }
}

/* ---- Adding up ---- */

static bool add_up_candidates(const Search *search) {
    TimeRange slice = {.to = search->asked->range.from};
    for (size_t i = 0; i < search->slice_ends.count; i++) {
        slice = (TimeRange){slice.to, search->slice_ends.items[i]};
        if (!read_slice(search, slice) ||
            !tree_add_within(search->candidates, search->tree, search->asked->is_inverted))
            return false;
    }
    return true;
}

/* Leaves the candidates as the search's tree. */
static bool read_in_slices(Search *search) {
    if (search->asked->starts_again)
        search->asked->starts_again(search->asked);
    TimelineProfile *candidates = search->candidates = tree_create();
    if (!candidates)
        return false;
    candidates->has_own_times = candidates->is_thinned = true;
    bool ok = choose_candidates(search) && add_up_candidates(search);
    heap_free(search->slice_ends.items);
    timeline_profile_free(search->tree);
    search->tree = candidates;
    return ok;
}

/* The root's own time is that of the outermost stacks that are left out. */
static bool keep_widest(TimelineProfile *tree, size_t limit) {
    tree->is_thinned |= tree->nodes.count - 1 > limit;
    tree_weigh(tree);
    uint64_t whole_ns = tree->nodes.items[TREE_ROOT].weight_ns;
    if (!tree_keep_costliest(tree, limit))
        return false;
    tree_weigh(tree);
    TreeNode *root = &tree->nodes.items[TREE_ROOT];
    root->own_ns += whole_ns - root->weight_ns;
    root->weight_ns = whole_ns;
    return true;
}

TimelineProfile *widest_find(const WidestQuery *query, const Model *const *models, size_t count) {
    Search search = {.asked = query, .models = models, .count = count, .tree = tree_create()};
    if (search.tree &&
        (read_slice(&search, query->range) ? turn_as_asked(&search)
                                           : search.tree->is_full && read_in_slices(&search)) &&
        keep_widest(search.tree, query->limit))
        return search.tree;
    timeline_profile_free(search.tree);
    return NULL;
}
