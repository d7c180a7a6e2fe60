/* Sites: what the rows of a table and the nodes of a tree are called.
 *
 * Spans of one stream and name share a site, wherever the host's macros begin them, since the host
 * chose that name. Script functions that share a name are different functions, so each file and
 * line is a site of its own. A script function's label has a file, and no enclosing function. */
#ifndef TIMELINE_RUNTIME_QUERY_SITES_H
#define TIMELINE_RUNTIME_QUERY_SITES_H

#include "runtime/base/numbering.h"
#include "runtime/trace/decode.h"

/* Each text ends with a NUL, may hold others, and is empty if the site has none. */
typedef struct Site {
    TimelineText name, stream, file;
    TimelineText argument; /* the value of the argument that a query splits by */
    uint32_t line;
} Site;

/* Numbers sites from 0, and holds their texts: equal ones have one address. Zeroed, it is empty. */
typedef struct Sites {
    TextNumbering texts;
    Numbering numbers;
    ARRAY_OF(Site) all;
} Sites;

/* The site's number, or NO_NUMBER if out of memory. */
uint32_t sites_add(Sites *sites, const Site *site);
void sites_free(Sites *sites);

/* Orders sites by name, stream, argument, file and line, each text by its bytes. */
int site_compare(const Site *a, const Site *b);
int compare_texts(TimelineText a, TimelineText b);

typedef struct KnownSite {
    uint32_t stream_plus_one, site;
} KnownSite;

/* Finds the sites of one trace's events, and decodes few of them. */
typedef struct SiteFinder {
    const TimelineTrace *trace;
    Sites *sites;
    bool parts_macros; /* a host's macros are known by file and line too */
    KnownSite *labels, *recent_names;
    DecodedEvent *event;
} SiteFinder;

/* The first three fields are set, and the rest zeroed. False if out of memory; either way, free
 * it. */
bool site_finder_start(SiteFinder *finder);
void site_finder_free(SiteFinder *finder);

/* These return NO_NUMBER if out of memory. The first is the second's slow path. */
uint32_t site_finder_learn(SiteFinder *finder, const Slot *event);

static inline uint32_t site_finder_find(SiteFinder *finder, const Slot *event) {
    TimelineLabel label = slot_label(event);
    if (label < finder->trace->label_count &&
        finder->labels[label].stream_plus_one == slot_stream(event) + 1)
        return finder->labels[label].site;
    return site_finder_learn(finder, event);
}

#endif
