/* Samples of what threads run, and the script's stack. Include <timeline.h>, not this file.
 *
 * While an isolate's stream "Samples" is on, the threads that run it are interrupted as they use
 * CPU time. A VM can seldom read its stack at such a moment. So the library asks for the stack,
 * and the VM gives it at its next safe point. docs/samples.md has the rest. */
#ifndef TIMELINE_SAMPLES_H
#define TIMELINE_SAMPLES_H

#include "events.h"

/* Samples for each second of a thread's CPU time. */
#define TIMELINE_DEFAULT_SAMPLE_RATE 100
#define TIMELINE_MAX_SAMPLE_RATE 10000

/* Of a deeper stack, the innermost frames are kept. */
#define TIMELINE_MAX_FRAMES 200

typedef struct TimelineScriptFrame {
    TimelineLabel function; /* from timeline_label_at: its name, its file and its first line */
    uint32_t line;          /* the one that it is running, or 0 */
} TimelineScriptFrame;

/* What a thread runs. */
typedef struct TimelineRunning {
    TimelineIsolate *isolate; /* NULL: the thread is left to the rule below */

    /* Asks for the script's stack; may be NULL. It is called on this thread, in a signal handler or
     * an allocator, so it should only set a flag that the VM tests. It returns false if the VM
     * will not answer. */
    bool (*ask_for_stack)(void *context);
    void *context;
} TimelineRunning;

/* Says what this thread runs from now on, and returns what it ran, for the caller to put back. A
 * thread that says nothing runs the isolate of its innermost open span, or else the one that it
 * last recorded on or created. [records] */
TIMELINE_API TimelineRunning timeline_set_running(TimelineRunning running);

/* Gives this thread's script stack, innermost frame first, to all that has asked for it since the
 * last time. Give it before the stack changes. `count` may be past the limit, with only
 * TIMELINE_MAX_FRAMES frames there. [records] */
TIMELINE_API void timeline_give_stack(const TimelineScriptFrame *frames, size_t count);

/* Sets the rate for the whole process; 0 means the default. [blocks] */
TIMELINE_API TimelineStatus timeline_set_sample_rate(uint32_t per_second);

#endif
