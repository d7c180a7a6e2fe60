/* What samples mean: each one's stacks as one path of calls. Samples of CPU time and of memory
 * differ only in what they weigh. */
#ifndef TIMELINE_RUNTIME_MODEL_SAMPLES_H
#define TIMELINE_RUNTIME_MODEL_SAMPLES_H

#include "runtime/base/numbering.h"
#include "runtime/trace/stacks.h"

/* What a question measures. All but the first come from samples. */
typedef enum Quantity {
    QUANTITY_TIME,
    QUANTITY_SAMPLES, /* nanoseconds of CPU time */
    QUANTITY_ALLOCATED,
    QUANTITY_LIVE
} Quantity;

static inline bool quantity_is_bytes(Quantity quantity) {
    return quantity >= QUANTITY_ALLOCATED;
}

typedef enum StackChoice {
    /* The script's stack and then, if that ends in a native function, the native frames that the
     * interpreter called. A sample with no script's stack has its whole native one. */
    STACKS_JOINED,
    STACKS_NATIVE
} StackChoice;

typedef enum CallKind {
    CALL_SCRIPT,
    CALL_NATIVE,
    CALL_MISSING /* it stands for frames that the sample lacks */
} CallKind;

/* One place in one function. Its text lasts as long as the table and the trace. */
typedef struct Call {
    const char *function;
    const char *file;          /* a native function's module, if its source is unknown */
    uint32_t first_line, line; /* of the function, and the one that ran; 0 if unknown */
    CallKind kind;
    TimelineLabel module; /* these two as in a native StackFrame */
    uint64_t address;
    bool is_interpreter; /* the native frames up to here only run the script's */
} Call;

/* A call, and the path that led to it. Path 0 is empty. */
typedef struct Path {
    uint32_t outer, call; /* indexes */
} Path;

typedef struct PathSample {
    uint64_t owner; /* as in a Slot */
    uint64_t time, weight;
    uint32_t path; /* never empty */
    uint16_t stream;
    bool path_is_spans; /* the spans around it, which are then not to be added again */
} PathSample;

/* Zeroed, it is empty. */
typedef struct SampleTable {
    uint64_t live_at;             /* set it first for what was live before the trace's end */
    ARRAY_OF(PathSample) samples; /* by owner, then time */
    ARRAY_OF(Path) paths;         /* each after its outer one */
    ARRAY_OF(Call) calls;
    bool has_script_calls;
    Numbering path_numbers, call_numbers;
    TextNumbering offsets; /* the names of native code that has no symbol */
} SampleTable;

/* False if out of memory; either way, free it. */
bool sample_table_fill(SampleTable *table, const TimelineTrace *trace, Quantity quantity,
                       StackChoice choice);
void sample_table_free(SampleTable *table);

/* The index of the first sample that has this owner and at least this time, or else comes after. */
size_t sample_table_seek(const SampleTable *table, uint64_t owner, uint64_t time);

#endif
