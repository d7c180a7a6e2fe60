#include "runtime/recorder/writer/writer.h"

#include "runtime/platform/sync.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/operations/begins.h"
#include "runtime/recorder/sampling/sampler.h"
#include "runtime/recorder/stand_in.h"
#include "runtime/recorder/writer/closing.h"
#include "runtime/recorder/writer/handover.h"
#include "runtime/recorder/writer/span_stack.h"

#include <errno.h>

/* A thread takes ids in batches, so that making one shares nothing. */
enum {
    ID_BATCH = 1 << 12
};

static Slab writer_slab = SLAB_OF(Writer, REGION_PRIVATE, 7);
static Slab block_slab = SLAB_OF(Block, REGION_BLOCKS, 7);

/* Under storage_lock. The key's only use is to call thread_exits. */
static ThreadExitHook exit_key;
static bool exit_key_made;

/* Relaxed: they only hand out numbers. */
static Word next_id_batch = (uint64_t)1 << 63;
static uint32_t writers_numbered;

Writer *writers_next(Writer *writer) {
    return slab_next(&writer_slab, writer);
}

static void writer_retire(Writer *writer) {
    lock_acquire(&writer->lock);
    writer->active = false;
    lock_release(&writer->lock);
    slab_give(&writer_slab, writer);
}

/* The hook's value is the writer, if there is one: mingw and macOS may already have freed the
 * thread's variables, which then start anew. */
static void thread_exits(void *hook_value) {
    if (!this_thread.writer && hook_value != &exit_key)
        this_thread.writer = this_thread.ready = hook_value;
    sampling_thread_exits();
    Writer *writer = this_thread.writer;
    /* If it is busy, the thread was ended from a signal handler, and its state may be torn. */
    if (!writer || writer_enter_if_any() != writer)
        return;
    spans_unwind(writer, 0, ANY_ISOLATE);
    writer_hand_over(writer);
    stack_free(writer);
    begins_free_spares(writer);
    spills_free(&writer->spare_spills);
    thread_name_retire(writer->name);
    writer_retire(writer);
    this_thread.writer = NULL;
    thread_names_sweep();
}

static bool make_exit_key(void) {
    lock_acquire(&storage_lock);
    exit_key_made = exit_key_made || thread_exit_hook_create(&exit_key, thread_exits);
    bool made = exit_key_made;
    lock_release(&storage_lock);
    return made;
}

/* An early key is one that glibc can set without calling malloc. */
__attribute__((constructor)) static void make_exit_key_early(void) {
    make_exit_key();
}

/* A plugin that holds the static library can be unloaded while its threads live on. */
__attribute__((destructor(101))) static void delete_exit_key(void) {
    if (exit_key_made)
        thread_exit_hook_delete(exit_key);
}

bool thread_watch_exit(void) {
    int saved = errno;
    bool watched =
        this_thread.writer || (make_exit_key() && thread_exit_hook_arm(exit_key, &exit_key));
    errno = saved;
    return watched;
}

static Writer *writer_create(void) {
    Writer *writer = thread_watch_exit() ? slab_take(&writer_slab) : NULL;
    if (!writer)
        return NULL;
    StoredBlock *block = writer->block ? writer->block : slab_take(&block_slab);
    NamedThread *name = block ? thread_name_add() : NULL;
    lock_acquire(&writer->lock);
    writer->block = block;
    if (writer->number == 0)
        writer->number = ADD_RELAXED(writers_numbered, 1) + 1;
    if (name) {
        clock_expire(&writer->clock);
        meter_reset(&writer->meter);
        block->meter = (uintptr_t)&writer->meter;
        writer->name = name;
        writer->thread = slot_make_owner(0, thread_name_id(name));
        writer->stack = writer->inline_stack;
        writer->stack_room = WRITER_INLINE_STACK;
        STORE_RELAXED(writer->depth, 0); /* copy_stacks looks at it with no lock */
        writer->stocked = writer->spare_record_count = 0;
        writer->keeps_room_of = 0;
        writer->spare_spills = NULL;
        writer->lowest_watched = NOT_ON_STACK;
        writer->outer_turn_count = writer->heap_samples.waiting_count = 0;
        writer->handed_stamp = writer->checkpoint = writer->finished_queues = 0;
        writer->active = true;
    }
    lock_release(&writer->lock);
    if (!name) {
        writer_retire(writer);
        return NULL;
    }
    thread_exit_hook_arm(exit_key, writer); /* it cannot fail, as it is armed already */
    return writer;
}

static NEVER_INLINE void writer_make_ready(void) {
    crash_file_start_if_due();
    sampling_enrol_thread();
    hold_begin();
    if (!this_thread.writer) /* release: pairs with sampled_thread_guess_isolate */
        STORE_RELEASE(this_thread.writer, this_thread.parked = writer_create());
    else if (this_thread.has_forked)
        this_thread.parked = this_thread.writer;
    this_thread.has_forked = false;
    hold_end();
}

Writer *writer_enter(void) {
    if (UNLIKELY(!this_thread.writer || this_thread.has_forked) && this_thread.holds == 0)
        writer_make_ready();
    return writer_try_enter();
}

void writers_after_fork(void) {
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        writer->lock = (Lock){{0}};
        if (writer->block)
            writer->block->published = 0;
        writer->hand_overs++;
        meter_reset(&writer->meter);
        memset(writer->queued, 0, sizeof writer->queued);
        /* Its stack may be half changed, so its records are left out of use. */
        if (writer->active && writer != this_thread.writer)
            writer_retire(writer);
    }
    awake_after_fork();
    if (this_thread.parked && crash_file_is_due()) {
        this_thread.parked = NULL;
        this_thread.has_forked = true;
    }
}

uint64_t timeline_now(void) {
    Writer *writer = writer_try_enter();
    if (!writer)
        return os_monotonic_ns();
    /* Asking the time is no event. */
    uint64_t now = LOAD_RELAXED(child_is_silent) ? clock_stamp_at(&writer->clock, os_monotonic_ns())
                                                 : clock_stamp(&writer->clock);
    writer_leave(writer);
    return now;
}

uint64_t writer_new_id(Writer *writer) {
    if (UNLIKELY(writer->next_id % ID_BATCH == 0))
        writer->next_id = ADD_RELAXED(next_id_batch, ID_BATCH);
    return writer->next_id++;
}

uint64_t timeline_new_id(void) {
    Writer *writer = writer_try_enter();
    if (!writer)
        return ADD_RELAXED(next_id_batch, ID_BATCH);
    uint64_t id = writer_new_id(writer);
    writer_leave(writer);
    return id;
}

void timeline_set_thread_name(const char *name) {
    Writer *writer = name ? writer_enter() : NULL;
    if (!writer)
        return;
    thread_name_set(writer->name, name);
    writer_leave(writer);
}
