/* A call tree as a picture. */
#ifndef TIMELINE_TOOL_FLAME_SVG_H
#define TIMELINE_TOOL_FLAME_SVG_H

#include "runtime/query/tree.h"

#include <stdio.h>

#define FLAME_NO_NAME "(unnamed)"
#define FLAME_DEEPER "(deeper)" /* stands for everything from the last level on */

typedef struct Flame {
    const TimelineProfile *profile;
    const TimelineProfileNode *root;
    const char *title;
} Flame;

/* A PrintFn for a Flame. */
void flame_print_svg(FILE *to, const void *flame);

#endif
