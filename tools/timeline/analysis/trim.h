/* Shortens a call tree for display. */
#ifndef TIMELINE_TOOL_TRIM_H
#define TIMELINE_TOOL_TRIM_H

#include "runtime/query/tree.h"

/* A copy of the tree's `limit` costliest nodes, which include the ones above them. Their
 * figures stay as they are. The caller frees it. */
TimelineProfile *tree_costliest(TimelineProfile *whole, uint64_t limit);

#endif
