/* A call tree as a picture. */
#ifndef TIMELINE_TOOL_FLAME_SVG_H
#define TIMELINE_TOOL_FLAME_SVG_H

#include "runtime/query/compare.h"
#include "runtime/query/print.h"

#include <stdio.h>

#define FLAME_DEEPER "(deeper)" /* stands for everything from the last level on */

typedef struct Flame {
    const TimelineProfile *profile;
    const TimelineProfileNode *root;
    const Basis *basis;
    const OldTimes *old_times; /* by node, if the tree holds two runs */
    bool *has_namesake;        /* by site */
    const char *title;
    bool is_inverted, shows_places;
} Flame;

/* Prints a node's name, with its file and line if another function has that name too. */
void flame_add_label(Printer *printer, const Flame *flame, const TimelineProfileNode *node);

static inline OldTimes flame_old_times(const Flame *flame, const TimelineProfileNode *node) {
    return flame->old_times[tree_node_of(node) - flame->profile->nodes.items];
}

/* A PrintFn for a Flame. */
void flame_print_svg(FILE *to, const void *flame);

#endif
