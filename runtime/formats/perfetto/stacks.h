/* Samples for Perfetto to show, as it does those of perf: on a sequence of their own, with their
 * paths interned. Our reader takes samples from the facts instead. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_STACKS_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_STACKS_H

#include "runtime/formats/drawing/canvas.h"
#include "runtime/model/samples.h"

/* Zeroed, it is at the start. */
typedef struct StackWriter {
    size_t next_trace, next_sample;
    SampleTable table;           /* of the latest trace */
    Numbering interned;          /* what has been defined, by its field of InternedData */
    ARRAY_OF(uint32_t) outwards; /* the calls of the path in hand */
} StackWriter;

/* Stores the next sample of the export, or NULL after the last. Its trace is the one before
 * `next_trace`. These two return false if out of memory. */
bool stack_writer_next(StackWriter *writer, const Layout *layout, const PathSample **sample);
bool stack_writer_put(StackWriter *writer, Canvas *canvas, const PathSample *sample);

void stack_writer_close(StackWriter *writer);

#endif
