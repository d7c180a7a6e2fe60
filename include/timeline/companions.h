/* What the core does for its companion libraries, such as the service's. It is not for hosts, and
 * may change in any release. Every call here [blocks]. */
#ifndef TIMELINE_COMPANIONS_H
#define TIMELINE_COMPANIONS_H

#include "events.h"

/* A thread of the library's. It blocks every signal, so that the host's handlers never run on it,
 * and it does not keep the process alive once the host's last thread has ended. */
typedef struct TimelineThread_ TimelineThread_;

typedef struct TimelineThreadPlan_ {
    void (*run)(void *context);
    void *context;

    /* Gives the thread a table of descriptors of its own, where the kernel allows it. The host can
     * then neither close them, nor put others in their place, nor pass them to a child. Otherwise
     * the thread shares the table of the thread that starts it. */
    bool owns_descriptors;
    const int *takes_descriptor; /* moves from the starter's table into that one; may be NULL */

    bool is_brief; /* it does one job and ends, so malloc must not keep its large blocks */
} TimelineThreadPlan_;

/* Returns NULL on failure. */
TIMELINE_API TimelineThread_ *timeline_thread_start_(const TimelineThreadPlan_ *plan);

/* Waits for the thread's end, and frees it. If the call comes from that thread, or from host code
 * that it has called, this returns false, and the thread frees itself when it ends. */
TIMELINE_API bool timeline_thread_join_(TimelineThread_ *thread);

/* How many of the threads that the OS sees in this process are the library's. */
TIMELINE_API size_t timeline_thread_count_(void);

/* Runs code of the host's where the host's descriptors are, and waits for it. For a thread that
 * owns its descriptors that is another thread; for any other it is the caller. */
TIMELINE_API void timeline_call_host_(void (*call)(void *context), void *context);

/* Prints a line on stderr, unless the host has given that descriptor's number to its own data. */
TIMELINE_API void timeline_print_line_(const char *format, ...) TIMELINE_PRINTF_(1, 2);

/* Takes whatever is on that descriptor now for stderr, as the host has asked for messages. */
TIMELINE_API void timeline_trust_stderr_(void);

/* Says that the service which settings started has stopped, so that no forked child starts one. */
TIMELINE_API void timeline_forget_service_(void);

/* Finishes the files as a normal exit does, for a process that is about to call _exit. */
TIMELINE_API void timeline_finish_process_(void);

/* Gives this process a tail, as if it were a forked child: for a worker that its parent may kill.
 * Call it after applying settings, and before the first event. */
TIMELINE_API void timeline_keep_tail_(void);

/* As timeline_set_streams, but it switches only the streams of the list, on or off. */
TIMELINE_API TimelineStatus timeline_switch_streams_(TimelineIsolate *isolate, const char *list,
                                                     bool enabled);

/* Sets a signal's handler, in a way that leaves sampling free to use that signal too. The handler
 * is then called for each sample as well. A process has one such handler, and NULL ends those
 * calls. False if the signal cannot be handled. */
TIMELINE_API bool timeline_share_signal_(int signal, void (*handler)(int signal));

/* Fills a zeroed reading of one isolate or all, which the caller frees even on failure. The first
 * call starts the counting, and the first for an isolate starts its own. Its names last as long as
 * the isolate. runtime/trace/metrics.h has the type. */
struct TimelineMetrics_;
TIMELINE_API TimelineStatus timeline_metrics_read_(TimelineIsolate *isolate,
                                                   struct TimelineMetrics_ *reading);

/* ---- What libtimeline-unwind does for the core ---- */

#define TIMELINE_UNWIND_WORKSPACES_ 16

typedef struct TimelineNativeFrame_ {
    uint64_t address; /* in the module's file; with no label, in the process */
    TimelineLabel module;
    bool is_in_module;
} TimelineNativeFrame_;

typedef TimelineLabel (*TimelineInternFn_)(const TimelineSource *module);

/* Stores the innermost frames of what a signal interrupted, and returns how many. `context` is the
 * handler's. It is safe there, provided that no two calls use one workspace at once. */
typedef size_t (*TimelineUnwindFn_)(size_t workspace, const void *context, TimelineInternFn_ intern,
                                    TimelineNativeFrame_ *frames, size_t room);

#endif
