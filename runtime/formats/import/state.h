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

enum {
    /* Sites come at the end of a file. Until then, a label that needs one has this colour, which is
     * no real one, and the site's id as its line. */
    COLOUR_OF_PENDING_SITE = 1,
    INSTANT_IS_NO_LOG = 1 /* its value until undraw.c has seen it */
};

/* What one of the file's threads stands for. In another tool's file, each is a thread. */
typedef enum OwnerRole {
    OWNER_THREAD,
    OWNER_FURTHER_ROW, /* of a thread's lane */
    OWNER_NAMED_LANE,
    OWNER_FRAMES
} OwnerRole;

/* A process or a thread. Until the end, a slot's isolate and thread are indices of these. */
typedef struct Owner {
    ForeignId foreign;
    TimelineLabel name;
    uint32_t id;    /* in the trace, once settled */
    bool is_repeat; /* an earlier one has the same id */

    /* The rest is for threads. */
    uint32_t process, first_row; /* indices */
    uint32_t os_id;
    DrawnLane drawn;
    OwnerRole role;
    size_t latest_slice;     /* the index of a slot, plus one */
    ARRAY_OF(Slot *) around; /* the later slices that may hold the one in hand */
    bool has_crossing;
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
    uint64_t in, out; /* the ids of its flows; or 0 */
} FlowPoint;

/* More cells for an event, from one in Importer.extras. */
typedef struct Attachment {
    size_t slot, extra;
} Attachment;

struct Importer {
    Input *input;
    TraceBuilder builder;
    Omissions omissions;
    uint64_t earliest;
    int64_t epoch_ns;
    ARRAY_OF(json_t *) facts;
    bool is_ours;
    bool has_older_pieces; /* which only their arrows join */
    Numbering site_ids;
    ARRAY_OF(TimelineSource) sites;
    ARRAY_OF(TimelineLabel) placed_labels; /* for each label, the one that takes its place; or 0 */
    TimelineLabel header_label;            /* of clang's headers; 0 if there are none */

    TextNumbering id_texts;
    Numbering id_scopes, asked_names;
    ARRAY_OF(bool) needed_names; /* what needs_arguments said of each name and stream */
    Owners processes, threads;

    TimelineRecord record; /* of the latest event */
    ARRAY_OF(TimelineField) fields;
    size_t slot;        /* NO_SLOT if it has none */
    size_t open_header; /* its slot plus one, if it began one of clang's headers; else 0 */

    Series spans, operations, flows;
    ARRAY_OF(End) ends;
    ARRAY_OF(FlowPoint) flow_points;
    Pages extras;
    ARRAY_OF(Attachment) attachments;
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

static inline void finish_span(Slot *slot, uint64_t end, uint32_t flags) {
    slot->head =
        (slot->head & ~slot_make_flags(TIMELINE_RECORD_UNFINISHED)) | slot_make_flags(flags);
    slot->value = end;
}

/* The process's index, or NO_NUMBER. */
uint32_t importer_process(Importer *importer, ForeignId pid);

/* Whether a drawing adds arguments with this key. Their events keep theirs. */
bool key_may_be_added(TimelineText key);
bool clang_is_header(const ImportedEvent *event);

/* Lets a header that no end followed at once wait for one, as a "B" does. */
bool importer_release_header(Importer *importer);

/* The steps after the last event, in order. A failure shows in the result, or in the builder. */
bool read_facts(Importer *importer);
bool pair_ends_with_begins(Importer *importer);
bool clang_trim_declarations(Importer *importer);
bool tie_flows(Importer *importer);
bool complete_events(Importer *importer);
void undraw_lanes(Importer *importer);
void undraw_events(Importer *importer);
bool order_slices(Importer *importer);
bool settle_ids(Importer *importer);

#endif
