/* What a normal exit finishes, and in which order. */
#include "embedder_api/exit.h"

#include "embedder_api/shutdown.h"
#include "embedder_api/worker.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/stand_in.h"

#include <timeline/companions.h>

static void (*first_at_exit)(void); /* relaxed: it is only code */

void exit_begin_with(void (*finish)(void)) {
    STORE_RELAXED(first_at_exit, finish);
}

/* A destructor, unlike atexit, runs after all of the host's exit handlers, which may record. */
__attribute__((destructor(101))) static void finish_at_exit(void) {
    /* A child of _Fork or clone has run no fork handler, so all that it sees is its parent's. */
    if (stored_process && stored_process->info.pid != os_process_id())
        return;
    /* A signal handler that calls exit may have stopped this thread inside the library. Finishing
     * would then wait for ever, so the files stay as a kill would leave them. */
    if (thread_role.mutexes != 0)
        return;
    int cancel = os_defer_cancel();
    /* That handler may have stopped it inside malloc too, or the host's allocator may be gone. */
    thread_role.is_ending_process = true;
    void (*first)(void) = LOAD_RELAXED(first_at_exit);
    if (first)
        first();
    if (!LOAD_RELAXED(child_is_silent))
        shutdown_files_write_at_exit();
    workers_finish();
    crash_file_remove();
    thread_role.is_ending_process = false;
    os_restore_cancel(cancel);
}

void timeline_finish_process_(void) {
    finish_at_exit();
}

/* Handlers run in reverse order, so this too comes after the host's own. */
__attribute__((constructor(101))) static void finish_at_quick_exit_too(void) {
    os_at_quick_exit(finish_at_exit);
}
