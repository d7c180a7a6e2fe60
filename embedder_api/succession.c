#include "embedder_api/succession.h"

#include "embedder_api/shutdown.h"
#include "runtime/base/heap.h"
#include "runtime/platform/file.h"
#include "runtime/platform/mutex.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/stand_in.h"
#include "runtime/trace/trace.h"

#include <timeline/isolate.h>

enum {
    EARLY_FORKS = 8,
    /* A program daemonises as it starts, so its forks stop paying for that at either of these. */
    SUCCESSION_FORKS = 1000,
    SUCCESSION_SLOTS_IN_ALL = 8 << 20,
    /* What one fork copies. */
    SUCCESSION_ISOLATES = 64,
    SUCCESSION_SLOTS = 1 << 20,
    PARENT_LEAVES_WITHIN_NS = 500 * 1000 * 1000,
    PARENT_POLL_NS = 1000 * 1000
};

/* A page that a process shares with its children. Relaxed: they read it once it has ended. */
typedef struct Will {
    Word recorded_at; /* when it first recorded after its latest fork */
    Word alive_at;    /* when a recording of its own last ran */
    uint32_t writes_own_files, is_exiting;
    uint32_t is_settled; /* the one child that sets it finishes the files */
} Will;

/* What a process would leave unfinished if it ended just after a fork. */
typedef struct Estate {
    uint32_t process, session;
    bool
        is_middle_of_double_fork; /* it was forked, leads a session, and forks for the first time */
    bool is_decided, left_as_daemon;
    uint64_t forked_at;
    Will *will;
    char *crash_path;
    char *recording_path, *native_path;
    FileIdentity recording;
    size_t trace_count;
    TimelineTrace *traces[SUCCESSION_ISOLATES];
} Estate;

static Mutex estate_lock; /* guards the rest, and is held across a fork */
static Estate *inherited_estate, *own_estate;
static Will *own_will; /* each release pairs with succession_note_alive */
static uint32_t forks_made;
static uint64_t slots_copied;
static bool was_forked;

static void estate_free(Estate *estate) {
    if (!estate)
        return;
    for (size_t i = 0; i < estate->trace_count; i++)
        timeline_trace_free(estate->traces[i]);
    heap_free(estate->crash_path);
    heap_free(estate->recording_path);
    heap_free(estate->native_path);
    heap_free(estate);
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
            estate->traces[estate->trace_count++] = trace;
        } else {
            timeline_trace_free(trace);
        }
    }
    slots_copied += slots;
}

static char *copy_if_any(const char *text) {
    return text ? heap_copy_string(text) : NULL;
}

static Estate *estate_make(const RecordingFile *recording) {
    if (!own_will)
        STORE_RELEASE(own_will, (Will *)os_pages_map_shared(sizeof *own_will));
    Estate *estate = own_will ? heap_allocate_zeroed(1, sizeof *estate) : NULL;
    if (!estate)
        return NULL;
    estate->process = os_process_id();
    estate->session = os_session_id();
    estate->is_middle_of_double_fork =
        was_forked && forks_made == 1 && estate->session == estate->process;
    estate->will = own_will;
    /* A crash file that is still empty passes to a child by itself. */
    estate->crash_path = copy_if_any(crash_file_is_due() ? NULL : crash_file_path());
    if (recording && !recording->is_stream) {
        estate->recording_path = copy_if_any(recording->path);
        estate->native_path = copy_if_any(recording_file_native_path(recording));
        estate->recording = recording->seal.file;
    }
    estate_copy_rings(estate);
    estate->forked_at = os_monotonic_ns();
    return estate;
}

bool succession_next_fork_is_early(void) {
    return !LOAD_RELAXED(child_is_silent) && LOAD_RELAXED(forks_made) < EARLY_FORKS;
}

void succession_note_alive(void) {
    Will *will = LOAD_ACQUIRE(own_will); /* pairs with estate_make */
    if (will)
        STORE_RELAXED(will->alive_at, os_monotonic_ns());
}

void succession_before_fork(const RecordingFile *recording) {
    mutex_acquire(&estate_lock);
    /* A child that has recorded nothing has no estate, and passes on its parent's. */
    if (LOAD_RELAXED(child_is_silent) || forks_made == SUCCESSION_FORKS ||
        slots_copied >= SUCCESSION_SLOTS_IN_ALL)
        return;
    ADD_RELAXED(forks_made, 1);
    own_estate = estate_make(recording);
}

void succession_after_fork(bool child) {
    if (child) {
        if (own_estate) {
            estate_free(inherited_estate);
            inherited_estate = own_estate;
        }
        if (os_parent_is_hidden()) { /* its id would then pass for that of a dead process */
            estate_free(inherited_estate);
            inherited_estate = NULL;
        }
        own_will = NULL;
        slots_copied = forks_made = estate_lock.sleepers = 0;
        was_forked = true;
    } else if (own_estate) {
        estate_free(own_estate);
        stand_in_note_next_event(&own_will->recorded_at);
    }
    own_estate = NULL;
    mutex_release(&estate_lock);
}

void succession_renounce(bool at_exit) {
    mutex_acquire(&estate_lock);
    if (own_will)
        STORE_RELAXED(*(at_exit ? &own_will->is_exiting : &own_will->writes_own_files), 1);
    mutex_release(&estate_lock);
}

static bool estate_is_recent(const Estate *estate) {
    return os_monotonic_ns() - estate->forked_at < PARENT_LEAVES_WITHIN_NS;
}

static bool parent_was_quiet(const Estate *estate) {
    return LOAD_RELAXED(estate->will->recorded_at) < estate->forked_at;
}

/* The child may look long after the fork. A crash file's time is then that of the parent's end. */
static bool parent_lived_on(const Estate *estate) {
    uint64_t due = estate->forked_at + PARENT_LEAVES_WITHIN_NS, now = os_monotonic_ns();
    return LOAD_RELAXED(estate->will->alive_at) > due ||
           (estate->crash_path && now > due && file_age_ns(estate->crash_path) < now - due);
}

/* Nothing tells _exit from a crash, so this goes by what only a daemon's parent does: its child
 * leaves the session, and it ends at once, with no further event, and without going to sleep. */
static bool parent_left_as_daemon(const Estate *estate) {
    if (estate->session == os_session_id() &&
        !(estate->is_middle_of_double_fork && estate_is_recent(estate)))
        return false;
    for (;; os_sleep(PARENT_POLL_NS)) {
        ProcessState state = os_process_state(estate->process);
        bool is_exiting = LOAD_RELAXED(estate->will->is_exiting);
        bool leaves_unfinished = !is_exiting && parent_was_quiet(estate);
        /* One that calls exit is waited for too, so that the service finds its port free. */
        bool is_leaving = is_exiting || (leaves_unfinished && state == PROCESS_BUSY);
        if (state == PROCESS_ENDED || !is_leaving || !estate_is_recent(estate))
            return state == PROCESS_ENDED && leaves_unfinished && !parent_lived_on(estate);
    }
}

void succession_decide(void) {
    mutex_acquire(&estate_lock);
    Estate *estate = inherited_estate;
    if (estate && !estate->is_decided) {
        estate->is_decided = true;
        estate->left_as_daemon = parent_left_as_daemon(estate);
        if (estate->left_as_daemon && estate->crash_path)
            file_remove(estate->crash_path);
    }
    mutex_release(&estate_lock);
}

static void estate_carry_out(const Estate *estate) {
    /* A restart may have set the file aside, and begun another. */
    if (estate->left_as_daemon && estate->recording_path && estate->native_path &&
        is_same_file(path_identity(estate->native_path), estate->recording))
        recording_file_finish_for_parent(estate->native_path, estate->recording_path);
    for (size_t i = 0; i < estate->trace_count; i++) {
        if (!LOAD_RELAXED(estate->will->writes_own_files))
            shutdown_file_write_for_parent(estate->traces[i]);
    }
}

void succession_settle(void) {
    succession_decide();
    mutex_acquire(&estate_lock);
    Estate *estate = inherited_estate;
    bool has_ended = estate && os_process_state(estate->process) == PROCESS_ENDED;
    if (estate && !has_ended && estate_is_recent(estate))
        estate = NULL; /* the parent may yet leave */
    else
        inherited_estate = NULL;
    mutex_release(&estate_lock);
    if (has_ended && !LOAD_RELAXED(estate->will->is_exiting) &&
        EXCHANGE_ACQ_REL(estate->will->is_settled, 1) == 0)
        estate_carry_out(estate);
    estate_free(estate);
}
