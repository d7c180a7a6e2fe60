/* Samples, scripts' stacks and sampled blocks, as lists among the facts (facts.h). No viewer's
 * format holds all that they say. */
#ifndef TIMELINE_RUNTIME_FORMATS_SAMPLED_FACTS_H
#define TIMELINE_RUNTIME_FORMATS_SAMPLED_FACTS_H

#include "runtime/base/numbering.h"
#include "runtime/model/layout.h"

/* A label. These and the frames are known by their places in their lists, counting from 1. */
typedef struct LabelFact {
    uint32_t line;
    char name[TIMELINE_MAX_STRING + 1], file[TIMELINE_MAX_STRING + 1];
    char function[TIMELINE_MAX_STRING + 1];
} LabelFact;

/* A cell of a stack. Stacks share their outer frames. */
typedef struct FrameFact {
    uint64_t place;
    uint32_t label, outer;
    uint8_t type;
    bool is_cut;
} FrameFact;

/* An event. A field that is 0 stands for no cell. */
typedef struct SampleFact {
    uint64_t start, value, stamp, first_start, bytes;
    uint32_t isolate, thread, stream, label, frame;
    uint32_t trace; /* an index in the export */
    uint8_t kind, flags;
} SampleFact;

/* Zeroed, it is empty. */
typedef struct SampledFacts {
    ARRAY_OF(const Label *) labels;
    ARRAY_OF(FrameFact) frames;
    ARRAY_OF(SampleFact) samples;
    ARRAY_OF(const ThreadName *) threads; /* which may have recorded nothing else */
    Numbering label_numbers, cell_numbers, frame_numbers, thread_numbers;
} SampledFacts;

/* False if out of memory; either way, free them. */
bool sampled_facts_gather(SampledFacts *facts, const Layout *layout);
void sampled_facts_free(SampledFacts *facts);

#endif
