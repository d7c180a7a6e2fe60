/* The state that the steps of an import share. import.h says what they are. */
#ifndef TIMELINE_TOOL_IMPORTER_H
#define TIMELINE_TOOL_IMPORTER_H

#include "tools/timeline/files/builder.h"
#include "tools/timeline/import/omissions.h"
#include "tools/timeline/import/parser.h"
#include "tools/timeline/series.h"

#include <jansson.h>

/* Times may be negative, so until the end each has this added. */
#define TIME_BIAS (UINT64_C(1) << 62)

#define NO_SLOT SIZE_MAX

/* A pid, tid or id: a number, or else the number of its text among Importer.id_texts. */
typedef struct ForeignId {
    uint64_t value;
    bool is_text;
} ForeignId;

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

typedef struct Importer {
    ParserClient client;
    Import *import;
    TraceBuilder builder;
    Omissions omissions;
    uint64_t events, earliest;
    char first_problem[200];
    json_t *metadata;

    TextNumbering id_texts;
    Numbering id_scopes, roles;
    ARRAY_OF(bool) is_compile; /* by the number in `roles` of a name and stream */
    Owners processes, threads;
    ARRAY_OF(TimelineField) fields; /* of the event in hand */

    Series spans, operations, flows;
    ARRAY_OF(End) ends;
    ARRAY_OF(FlowPoint) flow_points;
    Pages extras;
    ARRAY_OF(Attachment) attachments;
    ARRAY_OF(SiteUse) site_uses;
} Importer;

/* events.c. False, with the last error set, if the import cannot go on. */
bool import_event(ParserClient *self, const Parser *parser, const RawEvent *raw);
uint32_t importer_process(Importer *importer, ForeignId pid);

/* arguments.c: fills importer->fields, and the record's arguments and flags. */
void import_arguments(Importer *importer, const RawEvent *raw, TimelineRecord *record);
TimelineValue value_of_number(TimelineText number);

void pair_ends_with_begins(Importer *importer);
void tie_flows(Importer *importer);
void settle_trace(Importer *importer);

#endif
