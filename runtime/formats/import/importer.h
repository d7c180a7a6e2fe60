/* Makes a trace from events as viewers draw them, ours or another tool's. The readers of Chrome
 * JSON and of Perfetto's protobuf both feed it.
 *
 * events.c turns each event into slots. Events may come in any order, so what joins them waits for
 * the end of the file: pairs.c matches ends with begins, flows.c ties arrows to spans, undraw.c
 * turns our own drawings back into events, order.c sorts them, and finish.c settles ids and times.
 * A call that returns false has set the last error. */
#ifndef TIMELINE_RUNTIME_FORMATS_IMPORT_IMPORTER_H
#define TIMELINE_RUNTIME_FORMATS_IMPORT_IMPORTER_H

#include "runtime/formats/import/omissions.h"
#include "runtime/formats/reader.h"

/* Times must be nearer to 0 than this. */
#define IMPORT_TIME_LIMIT (INT64_C(1) << 62)

/* A pid, a tid or an id: a number, or else what importer_text_id made of a text. */
typedef struct ForeignId {
    uint64_t value;
    bool is_text;
} ForeignId;

/* Each is its letter in Chrome JSON. */
typedef enum Phase {
    PHASE_SPAN = 'X',
    PHASE_BEGIN = 'B',
    PHASE_END = 'E',
    PHASE_INSTANT = 'i',
    PHASE_COUNTER = 'C',
    PHASE_ASYNC_BEGIN = 'b',
    PHASE_ASYNC_INSTANT = 'n',
    PHASE_ASYNC_END = 'e',
    PHASE_FLOW_START = 's',
    PHASE_FLOW_STEP = 't',
    PHASE_FLOW_END = 'f'
} Phase;

/* Also for the older letters that mean the same. 0 for any other. */
Phase phase_of_letter(int letter);

typedef struct ImportedEvent {
    Phase phase;
    int64_t time_ns;
    int64_t duration_ns; /* of a PHASE_SPAN; negative if it never ended */
    ForeignId pid, tid;
    TimelineText name, category; /* where an end's is empty, it matches any begin's */

    /* An async or flow event is known by its category, its id and these two. */
    ForeignId id;
    bool id_is_local; /* to its process */
    bool id_is_track; /* so that it alone is enough, and an end takes its begin's category */
    TimelineText id_scope;
    bool binds_to_next; /* a flow's end belongs to the next span, and not to the one around it */

    const TimelineSource *place; /* its file, line and function; or NULL */
    uint32_t site;               /* or else its id among the "sites" of the facts; or 0 */
    bool is_no_log;              /* it is an instant, though it has the argument "level" */
    TimelineValue count;         /* a counter's */
    const TimelineField *args;   /* their labels are ignored */
    size_t arg_count;
} ImportedEvent;

/* What one of our own files says of a lane that it draws as a thread. */
typedef struct DrawnLane {
    bool is_threadless; /* it is a named lane, or holds frames */
    bool states_row;    /* without this, its name tells its row, and whether it holds frames */
    uint32_t row;       /* from 0 */
    ForeignId thread;   /* of which it is a further row */
} DrawnLane;

typedef struct Importer Importer;

/* Returns NULL if out of memory. */
Importer *importer_open(Input *input);

/* Frees the importer. If `ok`, it warns of what was left out and returns the trace, or NULL on
 * failure. */
TimelineTrace *importer_close(Importer *importer, bool ok);

bool importer_add(Importer *importer, const ImportedEvent *event);

/* Makes the span, begin or instant that was just added an end of the arrows with this id. */
bool importer_bind_flow(Importer *importer, ForeignId id, bool starts, bool arrives);

ForeignId importer_text_id(Importer *importer, TimelineText text);
bool importer_name_process(Importer *importer, ForeignId pid, TimelineText name);

/* `os_id` is 0 if the file does not give one. */
bool importer_name_thread(Importer *importer, ForeignId pid, ForeignId tid, TimelineText name,
                          uint32_t os_id);

/* It counts only in a file that turns out to be ours: one with our facts, or that states a row. */
bool importer_describe_lane(Importer *importer, ForeignId pid, ForeignId tid, DrawnLane lane);

/* Takes the text of a JSON object: our own facts (facts.h), or another tool's metadata. */
void importer_add_facts(Importer *importer, TimelineText json);

/* Says when time 0 was, in nanoseconds since 1970. */
void importer_set_epoch(Importer *importer, int64_t epoch_ns);

void importer_omit(Importer *importer, OmissionKind kind, TimelineText name);

#endif
