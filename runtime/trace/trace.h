/* A trace: runs of slots, and the tables that name what is in them. Every source (a snapshot, a
 * feed, a file, an importer) fills one in, and every output reads one through decode.h. */
#ifndef TIMELINE_RUNTIME_TRACE_H
#define TIMELINE_RUNTIME_TRACE_H

#include "runtime/base/heap.h"
#include "runtime/trace/slot.h"

/* Stored as it is in files. `text` is the name, file and function, each followed by a NUL. */
typedef struct Label {
    uint32_t size; /* in bytes, text and padding included: a multiple of 8 */
    TimelineLabel id;
    uint32_t line, colour;
    uint16_t name_length, file_length, function_length;
    uint16_t unused;
    char text[];
} Label;

/* Stored as it is in files. */
typedef struct ThreadName {
    uint32_t id; /* counts up from 1, so two threads with one OS id stay apart */
    uint32_t os_id;
    char name[120];
} ThreadName;

/* Stored as it is in files. */
typedef struct ProcessInfo {
    uint32_t pid;
    uint32_t clock_resolution_ns;
    uint32_t span_cost_ns; /* measured; 0 if unknown */
    char clock_source[20];
} ProcessInfo;

enum {
    PACKED_RUN_SLOTS = 512
};

/* The end of what is still open. */
#define NO_END UINT64_MAX

/* The times from `from` up to, but not including, `to`. */
typedef struct Interval {
    uint64_t from, to;
} Interval;

/* Whole events. A file's runs stay packed as they lie in it, so read any run by slot_run_read. */
typedef struct SlotRun {
    const Slot *slots; /* NULL if it is packed, and then the rest apply */
    size_t count;      /* of slots; at most PACKED_RUN_SLOTS if it is packed */
    const uint8_t *packed;
    size_t packed_bytes;
    Interval time;         /* it holds every start, end and stamp; zeroed if that is not known */
    uint32_t only_isolate; /* if not 0, the events of others read as slots that are no heads */
    bool has_links; /* it may have an unfinished event, or one that matters outside a window */

    /* Reading the run gives the OS back the pages of so many bytes of a mapped file, before and
     * after its start. One run in each few megabytes has these, so memory stays flat. */
    uint32_t release_before, release_after;
} SlotRun;

typedef enum StreamState {
    STREAM_ON,
    STREAM_LOST /* events that it finished then are missing: cleared, overwritten or dropped, or
                   from before a recording began */
} StreamState;

/* In a StreamPeriod that is STREAM_LOST: each stream of the isolate that was on. One that lasts to
 * UINT64_MAX says that the isolate ended, or its process crashed, before the trace's moment. */
#define EVERY_STREAM UINT32_MAX

/* What a source knows of one stream for a time. Periods come in any order, and may overlap. A
 * stream's coverage is the time in which it was on, less the time in which it was lost. */
typedef struct StreamPeriod {
    Interval time;
    uint64_t threshold_ns; /* with STREAM_ON: shorter spans were left out; else 0 */
    uint32_t isolate, stream;
    StreamState state;
} StreamPeriod;

/* Where and when events were recorded. Text ends at a NUL, and is "" if unknown, as a number is 0.
 */
typedef struct Origin {
    /* Random, and new with each process, fork, exec and copy of the library. Traces with the same
     * one share their ids of isolates, threads and labels, and may hold the same events. */
    uint64_t recorder;
    int64_t wall_offset_ns;   /* added to a time, it gives nanoseconds since 1970 */
    int64_t process_start_ns; /* since 1970 */
    uint32_t pid;
    uint32_t first_isolate, last_isolate; /* the ids of the isolates that come from here */
    char host[68];
    char boot[40]; /* the same for processes that share one CLOCK_MONOTONIC */
    char command[512];
    char tags[1024]; /* as in "release=1.4,zone=b" */
} Origin;

/* The wall clock may have been set, or the machine suspended. Changes of up to 1 ms are left alone,
 * so that the traces of one process agree. Its start moves too, so they always agree on its age. */
static inline void origin_follow_wall_clock(Origin *origin, int64_t offset_ns) {
    int64_t change = (int64_t)((uint64_t)offset_ns - (uint64_t)origin->wall_offset_ns);
    if (-1000000 <= change && change <= 1000000)
        return;
    origin->wall_offset_ns = offset_ns;
    if (origin->process_start_ns != 0)
        origin->process_start_ns = (int64_t)((uint64_t)origin->process_start_ns + (uint64_t)change);
}

/* A slow operation that fired a trigger. The trace holds its event. */
typedef struct TriggerCause {
    uint64_t start; /* its first, which with the isolate and the stream identifies it */
    uint64_t elapsed_ns, limit_ns;
    uint32_t isolate, stream;
    bool is_open;
    char name[127];
} TriggerCause;

/* What was lost beside whole events, which each isolate counts. */
typedef struct OtherLosses {
    uint64_t open_operations;   /* past the caps, so that their beginnings could be overwritten */
    uint64_t names;             /* events that have no name, since the table of labels was full */
    uint64_t trigger_causes;    /* slow operations that are in no file of their trigger */
    uint64_t unreadable_events; /* in a file that was imported */
} OtherLosses;

typedef struct ObjectDescription {
    uint64_t serial;
    uint32_t isolate;
    uint32_t length;
    const char *text;
} ObjectDescription;

/* A function at an address of a module (stacks.h). Only the command line finds these. */
typedef struct NativeSymbol {
    uint64_t address;
    TimelineLabel module;
    uint32_t level;              /* from 0; each further one is where the last was inlined */
    const char *function, *file; /* the file is the module's if the source is unknown */
    uint32_t first_line, line;   /* 0 if unknown */
} NativeSymbol;

/* Memory that goes when the trace does: mapped pages, or else heap. */
typedef struct TraceMemory {
    void *start;
    size_t size;
    bool mapped;
} TraceMemory;

struct TimelineTrace {
    ProcessInfo process;
    TimelineWindow window; /* the runs may hold more, such as the begin of an async end inside */
    bool was_cut;
    uint64_t moment; /* of the dump, the stop or the crash; 0 if unknown */
    OtherLosses losses;

    /* Where the process shows its metrics to the agent, if it does. Only its own records say so. */
    char metrics_folder[128];

    /* Only in what is taken from a queue. Earlier takes have the events that were finished before
     * this time, and with this one the reader has all those up to its end. Its periods do not state
     * the earlier ones as lost, and those that reach its moment still last. */
    Interval taken;

    /* Indexed by label and by stream. A label's entry may be NULL. A live trace borrows both
     * from the process, where they only grow. */
    const Label *const *labels;
    size_t label_count;
    const TimelineLabel *streams;
    size_t stream_count;

    ARRAY_OF(TimelineIsolateInfo) isolates; /* these three as trace_sort_tables leaves them */
    ARRAY_OF(ThreadName) threads;
    ARRAY_OF(ObjectDescription) objects;
    ARRAY_OF(StreamPeriod) periods; /* the model infers those of an isolate that has none */
    ARRAY_OF(Origin) origins;       /* one for each process; none if unknown */
    ARRAY_OF(TriggerCause) causes;
    ARRAY_OF(NativeSymbol) symbols; /* by module, address and level */
    ARRAY_OF(SlotRun) runs;
    ARRAY_OF(TraceMemory) memory;
    TraceMemory mapped_file; /* the one of those that can be given back and read again, if any */
};

TimelineTrace *trace_create(void);

/* Gives memory to the trace. On failure it is freed at once. */
bool trace_adopt(TimelineTrace *trace, TraceMemory memory);

/* Heap memory that goes with the trace, or NULL. */
void *trace_allocate(TimelineTrace *trace, size_t size);

/* Gives a trace that has no origins yet a copy of these. */
bool trace_set_origins(TimelineTrace *trace, const Origin *origins, size_t count);

/* Leaves of its origins only what a tenant may know: the wall clock, and which recorder it is
 * since when, as the ids of OTLP's spans need. Its `losses` go too, since they count what other
 * isolates did. */
void trace_hide_origins(TimelineTrace *trace);

/* Call it once the tables are filled: the look-ups below need their order. */
void trace_sort_tables(TimelineTrace *trace);

/* Takes in the moment and the losses of another trace of the same process. */
void trace_join_totals(TimelineTrace *trace, const TimelineTrace *other);

/* An origin of the same recorder as the last only widens that one. False if out of memory. */
bool trace_add_origin(TimelineTrace *trace, const Origin *origin);

/* These return NULL for what the trace does not know. */
const TimelineIsolateInfo *trace_find_isolate(const TimelineTrace *trace, uint32_t id);
const Origin *trace_find_origin(const TimelineTrace *trace, uint32_t isolate);
const ThreadName *trace_find_thread(const TimelineTrace *trace, uint32_t id);
const ObjectDescription *trace_find_object(const TimelineTrace *trace, uint32_t isolate,
                                           uint64_t serial);

static inline const Label *trace_find_label(const TimelineTrace *trace, TimelineLabel id) {
    return id < trace->label_count ? trace->labels[id] : NULL;
}

static inline const Label *trace_find_stream(const TimelineTrace *trace, uint32_t index) {
    return index < trace->stream_count ? trace_find_label(trace, trace->streams[index]) : NULL;
}

/* The time since 1970 of a time in an isolate; 0 if it is unknown. */
int64_t trace_wall_time(const TimelineTrace *trace, uint32_t isolate, uint64_t time);

/* The first word of the command line, without its folder. */
TimelineText origin_program(const Origin *origin);

/* For any ARRAY_OF items that start with a uint32_t id. */
#define SORT_BY_ID(array) ids_sort((array).items, (array).count, sizeof *(array).items)
#define FIND_BY_ID(array, id) ids_find((array).items, (array).count, sizeof *(array).items, id)
void ids_sort(void *items, size_t count, size_t size);
void *ids_find(const void *items, size_t count, size_t size, uint32_t id);

/* As timeline_trace_source. The label may be NULL. */
TimelineSource label_source(const Label *label);

/* The bytes that a label with so much text, NULs aside, takes. */
static inline size_t label_size_for(size_t text_length) {
    return (sizeof(Label) + text_length + 3 + 7) / 8 * 8;
}

#endif
