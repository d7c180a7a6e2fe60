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

typedef struct SlotRun {
    const Slot *slots;
    size_t count;
} SlotRun;

typedef struct ObjectDescription {
    uint64_t serial;
    uint32_t isolate;
    uint32_t length;
    const char *text;
} ObjectDescription;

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

    /* Indexed by label and by stream. A label's entry may be NULL. A live trace borrows both
     * from the process, where they only grow. */
    const Label *const *labels;
    size_t label_count;
    const TimelineLabel *streams;
    size_t stream_count;

    ARRAY_OF(TimelineIsolateInfo) isolates; /* these three as trace_sort_tables leaves them */
    ARRAY_OF(ThreadName) threads;
    ARRAY_OF(ObjectDescription) objects;
    ARRAY_OF(SlotRun) runs;
    ARRAY_OF(TraceMemory) memory;
};

TimelineTrace *trace_create(void);

/* Gives memory to the trace. On failure it is freed at once. */
bool trace_adopt(TimelineTrace *trace, TraceMemory memory);

/* Heap memory that goes with the trace, or NULL. */
void *trace_allocate(TimelineTrace *trace, size_t size);

/* Call it once the tables are filled: the look-ups below need their order. */
void trace_sort_tables(TimelineTrace *trace);

/* These return NULL for what the trace does not know. */
const TimelineIsolateInfo *trace_find_isolate(const TimelineTrace *trace, uint32_t id);
const ThreadName *trace_find_thread(const TimelineTrace *trace, uint32_t id);
const ObjectDescription *trace_find_object(const TimelineTrace *trace, uint32_t isolate,
                                           uint64_t serial);

static inline const Label *trace_find_label(const TimelineTrace *trace, TimelineLabel id) {
    return id < trace->label_count ? trace->labels[id] : NULL;
}

/* For any ARRAY_OF items that start with a uint32_t id. */
#define SORT_BY_ID(array) ids_sort((array).items, (array).count, sizeof *(array).items)
#define FIND_BY_ID(array, id) ids_find((array).items, (array).count, sizeof *(array).items, id)
void ids_sort(void *items, size_t count, size_t size);
void *ids_find(const void *items, size_t count, size_t size, uint32_t id);

/* The bytes that a label with so much text, NULs aside, takes. */
static inline size_t label_size_for(size_t text_length) {
    return (sizeof(Label) + text_length + 3 + 7) / 8 * 8;
}

#endif
