/* Stacks as cells (slot.h), and the samples that have them. */
#ifndef TIMELINE_RUNTIME_TRACE_STACKS_H
#define TIMELINE_RUNTIME_TRACE_STACKS_H

#include "runtime/trace/cells.h"
#include "runtime/trace/trace.h"

#include <timeline/samples.h>

/* A frame's cell.
 *
 * In a script's frame, the label has the function's name, file and first line, and the place is the
 * line that was running, or 0.
 *
 * In a native frame, the label is the module that held the code at that moment. Its name is the
 * path, its function is the build id in hex or "", and its line is the end of its addresses. The
 * place is an address as the module's file states it, whatever it was loaded at, and lies inside
 * the instruction that was running or calling. With label 0 it is an address in the process. */
typedef struct StackFrame {
    Word cell;
    Word place;
} StackFrame;

#define FRAME_CELL_TYPES CELL_SPAN_FRAME, CELL_SCRIPT_FRAME, CELL_NATIVE_FRAME

static inline TimelineLabel frame_label(const StackFrame *frame) {
    return cell_key(frame->cell);
}

/* Orders NativeSymbols by module and address. */
int compare_symbol_places(const void *left, const void *right);

/* The index of a native frame's first symbol in the trace. Its `*count` may be 0. */
size_t trace_find_symbols(const TimelineTrace *trace, const StackFrame *frame, size_t *count);

/* Innermost first. */
typedef struct Stack {
    const StackFrame *frames;
    size_t count;
    bool cut; /* outer frames are missing */
} Stack;

/* The frames of one type, CELL_SCRIPT_FRAME or CELL_NATIVE_FRAME, in a whole event. */
Stack slot_stack(const Slot *event, uint32_t type);

/* Adds up to TIMELINE_MAX_FRAMES frames. */
void cells_add_script_stack(Cells *cells, const TimelineScriptFrame *frames, size_t count);

/* Marks the latest frame that was added as the outermost of a stack that was cut. */
static inline void cells_cut_stack(Cells *cells) {
    cells->words[cells->used - CELL_WORDS] |= cell_make(0, true, 0, 0);
}

typedef struct Sample {
    uint32_t isolate, thread, stream;
    uint64_t time;
    uint64_t cpu_ns;      /* what it stands for: its thread's CPU time since the sample before */
    Stack script, native; /* either may be empty */
    bool script_is_spans; /* those that were open around it, which the trace may have lost */
} Sample;

/* The sample is valid during the call. Return false to stop. */
typedef bool (*SampleFn)(const Sample *sample, void *context);

/* Visits each sample in the trace's window, with the script's stack that was given for it, in no
 * promised order. False if it was stopped, or memory ran out. */
bool trace_each_sample(const TimelineTrace *trace, SampleFn visit, void *context);

#endif
