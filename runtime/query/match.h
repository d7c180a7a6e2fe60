/* Finds the same sites in two runs, though a function's line or its file's folder has changed. */
#ifndef TIMELINE_RUNTIME_QUERY_MATCH_H
#define TIMELINE_RUNTIME_QUERY_MATCH_H

#include "runtime/query/sites.h"

/* For each old site, the number of its own partner among the new, or NO_NUMBER. The caller frees
 * the array. NULL if out of memory. */
uint32_t *sites_match(const Sites *old, const Sites *new);

#endif
