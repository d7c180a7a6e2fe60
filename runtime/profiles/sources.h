/* The parts of filling a call tree that the printer and the command line also use. */
#ifndef TIMELINE_RUNTIME_PROFILE_SOURCES_H
#define TIMELINE_RUNTIME_PROFILE_SOURCES_H

#include "runtime/profiles/nesting.h"
#include "runtime/profiles/tree.h"

/* Adds all of `other`, or each outermost subtree whose root is called `name`. False if out of
 * memory. */
bool tree_merge(TimelineProfile *into, const TimelineProfile *other, const char *name);

/* Finds the sites of a trace's events, decoding only one event for each label. */
typedef struct SiteFinder {
    const TimelineTrace *trace;
    TimelineProfile *profile;
    bool by_name_alone; /* one site for a stream and a name, wherever in the source it is used */
    Numbering labels;
    ARRAY_OF(uint32_t) sites;
    DecodedEvent *event;
} SiteFinder;

uint32_t site_finder_find(SiteFinder *finder, const Slot *slot);
void site_finder_free(SiteFinder *finder);

#endif
