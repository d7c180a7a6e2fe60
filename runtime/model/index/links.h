/* What one bar is linked with: the other pieces of its operation, and the far ends of its arrows.
 */
#ifndef TIMELINE_RUNTIME_MODEL_INDEX_LINKS_H
#define TIMELINE_RUNTIME_MODEL_INDEX_LINKS_H

#include "runtime/model/index/bars.h"
#include "runtime/model/model.h"
#include "runtime/model/segments.h"

enum {
    MAX_LINKED_BARS = 100
};

/* Some of `count` bars, in order of start. Only their times and events mean anything. */
typedef struct LinkedBars {
    Longest longest;
    uint64_t count;
} LinkedBars;

typedef struct Links {
    Operation operation; /* the whole one; an instant has none, and then its event is NULL */
    LinkedBars pieces;   /* of a span that was suspended at some time; else none */
    LinkedBars sources, targets;
    EventCopies copies;
} Links;

/* Fills in zeroed links, which the bar's event must outlast. False on failure. Free them either
 * way. */
bool links_find(Links *links, const Model *model, const Bar *bar);
void links_free(Links *links);

#endif
