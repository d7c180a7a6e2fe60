/* The parts of filling a call tree that the printer and the command line also use. */
#ifndef TIMELINE_RUNTIME_QUERY_SOURCES_H
#define TIMELINE_RUNTIME_QUERY_SOURCES_H

#include "runtime/query/nesting.h"
#include "runtime/query/tree.h"

/* Adds all of `other`, or each outermost subtree whose root is called `name`. False if out of
 * memory. */
bool tree_merge(TimelineProfile *into, const TimelineProfile *other, const char *name);

typedef struct KnownLabel {
    uint32_t stream_plus_one, site;
} KnownLabel;

/* Finds the sites of a trace's events, decoding few of those that have a label. */
typedef struct SiteFinder {
    const TimelineTrace *trace;
    TimelineProfile *profile;
    bool by_name_alone; /* one site for a stream and a name, wherever in the source it is used */
    KnownLabel *labels;
    DecodedEvent *event;
} SiteFinder;

/* The first three fields are set. False if out of memory; either way, free it. */
bool site_finder_start(SiteFinder *finder);
void site_finder_free(SiteFinder *finder);

/* These return NO_NUMBER if out of memory. */
uint32_t site_finder_decode(SiteFinder *finder, const Slot *slot);

static inline uint32_t site_finder_find(SiteFinder *finder, const Slot *slot) {
    TimelineLabel label = slot_label(slot);
    if (label < finder->trace->label_count &&
        finder->labels[label].stream_plus_one == slot_stream(slot) + 1)
        return finder->labels[label].site;
    return site_finder_decode(finder, slot);
}

#endif
