#include "embedder_api/succession.h"

#include "embedder_api/shutdown.h"
#include "embedder_api/worker.h"
#include "runtime/platform/mutex.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/stand_in.h"
#include "runtime/trace/trace.h"

#include <timeline/isolate.h>

enum {
    SUCCESSION_FORKS = 8, /* a program daemonises early, and its later forks should cost nothing */
    SUCCESSION_ISOLATES = 64,
    SUCCESSION_SLOTS = 1 << 20,
    PARENT_LEAVES_WITHIN_NS = 500 * 1000 * 1000,
    PARENT_POLL_NS = 1000 * 1000
};

/* What a process leaves to its children. */
typedef struct Estate {
    uint32_t process, session; /* 0 for no estate */
    uint64_t forked_at;
    uint32_t *written; /* shared among them all: whoever sets it writes the files */
    size_t count;
    TimelineTrace *traces[SUCCESSION_ISOLATES];
} Estate;

static Mutex estate_lock; /* guards the rest, and is held across a fork */
static Estate inherited_estate, own_estate;
static uint32_t forks_made;

static void estate_free_traces(Estate *estate) {
    while (estate->count != 0)
        timeline_trace_free(estate->traces[--estate->count]);
}

static void estate_copy_rings(Estate *estate) {
    uint32_t ids[SUCCESSION_ISOLATES];
    size_t count = timeline_isolate_ids(ids, SUCCESSION_ISOLATES);
    uint64_t slots = 0;
    for (size_t i = 0; i < LESSER(count, SUCCESSION_ISOLATES) && slots < SUCCESSION_SLOTS; i++) {
        TimelineIsolate *isolate = timeline_isolate_borrow(ids[i]);
        TimelineTrace *trace =
            isolate && shutdown_file_is_default(isolate) ? timeline_snapshot(isolate, NULL) : NULL;
        timeline_isolate_give_back(isolate);
        if (trace && trace->isolates.count == 1 && trace->isolates.items->kept != 0) {
            slots += trace->isolates.items->used;
            estate->traces[estate->count++] = trace;
        } else {
            timeline_trace_free(trace);
        }
    }
}

void succession_before_fork(void) {
    mutex_acquire(&estate_lock);
    own_estate.process = os_process_id();
    own_estate.session = os_session_id();
    own_estate.forked_at = os_monotonic_ns();
    if (forks_made++ < SUCCESSION_FORKS && !LOAD_RELAXED(child_is_silent))
        estate_copy_rings(&own_estate);
    if (own_estate.count != 0 && !own_estate.written)
        own_estate.written = os_pages_map_shared(sizeof *own_estate.written);
    if (!own_estate.written)
        estate_free_traces(&own_estate);
}

void succession_after_fork(bool child) {
    if (child) {
        /* The middle process of a double fork has nothing of its own, and passes on its parent's.
         */
        if (own_estate.count != 0 || inherited_estate.process == 0 ||
            own_estate.forked_at - inherited_estate.forked_at > PARENT_LEAVES_WITHIN_NS) {
            estate_free_traces(&inherited_estate);
            inherited_estate = own_estate;
        }
        own_estate = (Estate){0};
        forks_made = estate_lock.sleepers = 0;
    }
    estate_free_traces(&own_estate);
    mutex_release(&estate_lock);
}

/* The exchanges order nothing but each other. */
void succession_renounce(void) {
    mutex_acquire(&estate_lock);
    if (own_estate.written)
        (void)EXCHANGE_ACQ_REL(*own_estate.written, 1);
    mutex_release(&estate_lock);
}

static bool estate_is_recent(const Estate *estate) {
    return os_monotonic_ns() - estate->forked_at < PARENT_LEAVES_WITHIN_NS;
}

/* Only a fork changes the fields that this reads. */
void succession_await_parent(void) {
    const Estate *estate = &inherited_estate;
    while (estate->process != 0 && estate->session != os_session_id() && estate_is_recent(estate) &&
           !os_process_has_ended(estate->process))
        os_sleep(PARENT_POLL_NS);
}

void succession_settle(bool at_exit) {
    mutex_acquire(&estate_lock);
    Estate estate = inherited_estate;
    bool decided = estate.count != 0 &&
                   (at_exit || !estate_is_recent(&estate) || os_process_has_ended(estate.process));
    if (decided)
        inherited_estate.count = 0;
    mutex_release(&estate_lock);
    if (!decided)
        return;
    succession_await_parent();
    if (os_process_has_ended(estate.process) && EXCHANGE_ACQ_REL(*estate.written, 1) == 0) {
        for (size_t i = 0; i < estate.count; i++)
            shutdown_file_write_for_parent(estate.traces[i]);
    }
    estate_free_traces(&estate);
}
