/* The part of query_run for a quantity that is sampled. */
#ifndef TIMELINE_RUNTIME_QUERY_SAMPLED_H
#define TIMELINE_RUNTIME_QUERY_SAMPLED_H

#include "runtime/query/query.h"

/* Fills the answer's tree, rows and basis. A sample's path is the spans that were open around it on
 * its thread, and then its calls. False if out of memory. */
bool answer_from_samples(Answer *answer, const Query *query, const Model *const *models,
                         size_t count);

#endif
