/* The state that the steps of an import share. importer.h says what they are. */
#ifndef TIMELINE_RUNTIME_FORMATS_IMPORT_STATE_H
#define TIMELINE_RUNTIME_FORMATS_IMPORT_STATE_H

#include "runtime/base/sort.h"
#include "runtime/base/text.h"
#include "runtime/formats/import/importer.h"
#include "runtime/formats/import/series.h"
#include "runtime/trace/builder.h"

#include <jansson.h>

/* Times may be negative, so until the end each has this added. */
#define TIME_BIAS ((uint64_t)IMPORT_TIME_LIMIT)

/* A process or a thread. Until the end, a slot's isolate and thread are indices of these. */
typedef struct Owner {
    ForeignId foreign;
    TimelineLabel name;
    uint32_t os_id;  /* a thread's, if the file gives it */
    uint32_t id;     /* in the trace, once settled */
    bool is_repeat;  /* an earlier one has the same id */
    bool has_frames; /* a thread that is really a lane of our frames */
} Owner;

typedef struct Owners {
    Numbering numbers;
    ARRAY_OF(Owner) all;
} Owners;

/* An E or e event. In a series, a moment is a slot's index times two, or one of these' plus one. */
typedef struct End {
    size_t slot;        /* an e's own; for an E, that of its arguments in Importer.extras */
    TimelineLabel name; /* 0 matches any */
    uint32_t stream;    /* NO_NUMBER matches any */
} End;

/* An s, t or f event, or a span's flow_in or flow_out. */
typedef struct FlowPoint {
    uint64_t time, owner;
    size_t slot; /* of the span or instant that it is tied to */
    uint32_t stream;
    TimelineLabel name;
    bool starts, arrives, binds_to_next;
    uint32_t in, out; /* arrows, counted from 1 */
} FlowPoint;

/* More cells for an event, from one in Importer.extras. */
typedef struct Attachment {
    size_t slot, extra;
} Attachment;

typedef struct SiteUse {
    size_t slot;
    uint32_t site;
} SiteUse;

struct Importer {
    Input *input;
    TraceBuilder builder;
    Omissions omissions;
    uint64_t earliest;
    int64_t epoch_ns;
    json_t *metadata;

    TextNumbering id_texts;
    Numbering id_scopes, asked_names;
    ARRAY_OF(bool) needed_names; /* what needs_arguments said of each name and stream */
    Owners processes, threads;

    TimelineRecord record; /* of the latest event */
    ARRAY_OF(TimelineField) fields;
    size_t slot; /* NO_SLOT if it has none */

    Series spans, operations, flows;
    ARRAY_OF(End) ends;
    ARRAY_OF(FlowPoint) flow_points;
    Pages extras;
    ARRAY_OF(Attachment) attachments;
    ARRAY_OF(SiteUse) site_uses;
};

/* As with the builder's calls, a failure is kept for a later look. */
static inline bool note_allocation(Importer *importer, bool allocated) {
    importer->builder.failed |= !allocated;
    return allocated;
}

#define PUSH(importer, array, ...) note_allocation(importer, ARRAY_PUSH(array, __VA_ARGS__))

static inline bool keeps_everything(const Importer *importer) {
    return !importer->input->needs_arguments;
}

/* The process's index, or NO_NUMBER. */
uint32_t importer_process(Importer *importer, ForeignId pid);

/* The steps after the last event. Each returns false if out of memory. */
bool pair_ends_with_begins(Importer *importer);
bool tie_flows(Importer *importer);
bool settle_trace(Importer *importer);

#endif
