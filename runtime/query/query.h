/* Where the time went: a call tree, totals by name and summaries, from one walk of a model.
 * docs/cli.md says what each figure means. */
#ifndef TIMELINE_RUNTIME_QUERY_QUERY_H
#define TIMELINE_RUNTIME_QUERY_QUERY_H

#include "runtime/query/basis.h"
#include "runtime/query/rows.h"
#include "runtime/query/summaries.h"
#include "runtime/query/tree.h"

/* The sites of sampled calls have these as their streams. */
#define SCRIPT_STREAM "Stack"
#define NATIVE_STREAM "Native"

/* Zeroed but for `range`, it asks for the totals of everything. */
typedef struct Query {
    TimeRange range;
    Quantity of; /* if sampled, counts are of samples, and each "_ns" is in its unit */
    Filter filter;
    const char *split;    /* spans whose values of this argument differ have different sites */
    const char *group_by; /* likewise for spans and calls whose isolates differ by isolate_group */
    uint32_t depth;       /* deeper levels count as the last one's own time; 0 for no limit */
    uint64_t live_at;     /* the time that QUANTITY_LIVE is about; 0 for the end of the range */
    Measure sort_by;
    uint64_t frame_budget_ns;
    bool parts_macros; /* as in SiteFinder */
    bool parts_lines;  /* a sampled call is known by the line that ran, not its function's first */
    bool leaves_rows_unsorted;
    bool wants_tree;
    bool is_inverted;  /* the tree goes from spans to their callers, as tree_invert says */
    bool skips_totals; /* the rows get no figures, which makes a tree sooner */
    bool wants_percentiles;
    bool wants_summaries;
} Query;

typedef struct Answer {
    TimelineProfile *tree; /* it holds the sites, and has only its root unless it was wanted */
    ARRAY_OF(Row) rows;    /* by kind, and then the greatest first */
    Basis basis;
    Summaries summaries;            /* empty unless they were wanted */
    ARRAY_OF(uint32_t) first_lines; /* of sampled functions, by site; it may stop short */
} Answer;

/* Answers for several models as one. They must outlive the answer. Returns NULL on
 * failure. */
Answer *query_run(const Query *query, const Model *const *models, size_t count);
void answer_free(Answer *answer);

/* query_run in two steps, between which sum.h can add answers up. */
Answer *query_start(const Query *query, const Model *const *models, size_t count);
bool answer_finish(Answer *answer, const Query *query);

/* Replaces a tree's nodes with the query's, and keeps its sites and its memory. It leaves the tree
 * upright, even for a query that counts samples as an inverted one needs. False on failure. */
bool query_refill_tree(const Query *query, const Model *const *models, size_t count,
                       TimelineProfile *tree);

/* Returns a site as the query groups it in this isolate, or NO_NUMBER. */
uint32_t site_in_group(const Query *query, SiteFinder *finder, uint32_t isolate, uint32_t site);

/* Returns an operation's site as the query splits it, or NO_NUMBER. Sets `*is_taken` if the filter
 * takes the operation's arguments. */
uint32_t site_with_arguments(const Query *query, SiteFinder *finder, const Operation *operation,
                             uint32_t site, bool *is_taken);

#endif
