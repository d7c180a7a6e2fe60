/* A trace's facts: all that it knows beside its events. Chrome JSON and Perfetto's protobuf both
 * carry them as one JSON object, which docs/traces.md describes. One table of members serves
 * writing, in facts.c, and reading, in facts_reader.c. */
#ifndef TIMELINE_RUNTIME_FORMATS_FACTS_H
#define TIMELINE_RUNTIME_FORMATS_FACTS_H

#include "runtime/formats/drawing/canvas.h"
#include "runtime/formats/sampled_facts.h"

typedef enum FactType {
    FACT_COUNT, /* unsigned, of any size, or an enum */
    FACT_SIGNED,
    FACT_HEX, /* 64 bits that a script must not round */
    FACT_BOOL,
    FACT_TEXT,
    FACT_STREAM /* an index, which is written as the stream's name */
} FactType;

/* A member of a JSON object, and the field of a struct that it stands for. */
typedef struct FactMember {
    const char *key; /* NULL after the last */
    uint16_t offset, size;
    uint8_t type;
    bool is_always_written; /* the others are left out where they are 0 or empty */
} FactMember;

typedef enum FactKind {
    FACTS_OF_TRACE, /* the object's own members, from a TimelineTrace; the rest are its lists */
    FACTS_OF_ISOLATES,
    FACTS_OF_ORIGINS,
    FACTS_OF_PERIODS,
    FACTS_OF_CAUSES,
    FACTS_OF_THREADS, /* these four are SampledFacts, and are left out if there are none */
    FACTS_OF_LABELS,
    FACTS_OF_FRAMES,
    FACTS_OF_SAMPLES,
    FACT_KINDS
} FactKind;

typedef struct FactList {
    const char *key;
    const FactMember *members;
} FactList;

const FactList *fact_list(FactKind kind);

/* The member's number in a struct of its kind; of a text, the first byte. */
static inline uint64_t fact_bits(const FactMember *member, const void *item) {
    uint64_t bits = 0;
    memcpy(&bits, (const char *)item + member->offset,
           member->type == FACT_TEXT ? 1 : member->size);
    return bits;
}

/* The structs that an export's facts come from. Of the trace, only those members count. */
TimelineTrace facts_of_export(const Layout *layout);
TimelineIsolateInfo facts_of_isolate(const Layout *layout, const TimelineTrace *trace,
                                     size_t index);

/* Zeroed, it is at the start. Free its `sampled`. */
typedef struct FactsWriter {
    FactKind kind; /* FACT_KINDS when all is written */
    size_t next_trace, next_item;
    bool list_has_items;
    SampledFacts sampled;
} FactsWriter;

/* Appends the next few members to `out`. The caller may add members after the last, and writes the
 * closing brace. Returns false if out of memory. */
bool facts_write_more(FactsWriter *writer, const Layout *layout, OutputBuffer *out);

#endif
