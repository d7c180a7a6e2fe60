#include "runtime/recorder/writer/thread_names.h"

#include "runtime/base/hints.h"
#include "runtime/base/text.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/queues/filling.h"
#include "runtime/recorder/snapshots/checkpoint.h"

#include <string.h>

struct NamedThread {
    ThreadName stored;
    bool given, dead;
    SlabLinks links;
};

enum {
    SWEEP_AT_LEAST = 1024,        /* dead threads */
    SWEEP_SLOTS_PER_THREAD = 256, /* so a thread's exit costs about one hand-over, on average */
    SWEEP_MARK_BITS = 1 << 24
};

/* Guards the entries and the counts. Ids are also read without it, to skip entries quickly. */
Lock names_lock;

static Slab name_slab = SLAB_OF(NamedThread, REGION_THREAD_NAMES, 107);
static uint32_t latest_thread_id;
static size_t dead_threads, next_sweep_at = SWEEP_AT_LEAST;

static void thread_name_store(NamedThread *thread, const char *name) {
    char copy[sizeof thread->stored.name] = {0};
    text_copy_marked(copy, sizeof copy, name);
    memcpy(thread->stored.name, copy, sizeof copy);
}

NamedThread *thread_name_add(void) {
    NamedThread *thread = slab_take(&name_slab);
    if (!thread)
        return NULL;
    char name[OS_THREAD_NAME_BYTES];
    os_thread_name(name);
    uint32_t os_id = os_thread_id();
    lock_acquire(&names_lock);
    thread->given = thread->dead = false;
    thread->stored.os_id = os_id;
    thread_name_store(thread, name);
    latest_thread_id = latest_thread_id % UINT32_MAX + 1;
    FENCE_COMPILER();
    STORE_RELAXED(thread->stored.id, latest_thread_id);
    lock_release(&names_lock);
    return thread;
}

uint32_t thread_name_id(const NamedThread *thread) {
    return LOAD_RELAXED(thread->stored.id);
}

void thread_name_set(NamedThread *thread, const char *name) {
    lock_acquire(&names_lock);
    thread->given = true;
    thread_name_store(thread, name);
    lock_release(&names_lock);
}

void thread_name_retire(NamedThread *thread) {
    char name[OS_THREAD_NAME_BYTES];
    os_thread_name(name);
    lock_acquire(&names_lock);
    if (!thread->given)
        thread_name_store(thread, name);
    thread->dead = true;
    dead_threads++;
    lock_release(&names_lock);
}

/* Returns the entry's name as it is now; its id is not `id` if the entry was reused. */
static ThreadName thread_name_read(NamedThread *thread, uint32_t id, bool ask_os) {
    lock_acquire(&names_lock);
    ThreadName copy = thread->stored;
    ask_os = ask_os && !thread->given && !thread->dead;
    lock_release(&names_lock);
    char name[OS_THREAD_NAME_BYTES];
    if (!ask_os || !os_other_thread_name(copy.os_id, name))
        return copy;
    lock_acquire(&names_lock);
    if (thread->stored.id == id && !thread->given && !thread->dead)
        thread_name_store(thread, name);
    copy = thread->stored;
    lock_release(&names_lock);
    return copy;
}

bool thread_names_copy(TimelineTrace *trace, const ThreadIds *ids, const ThreadIds *queued) {
    for (NamedThread *thread = NULL; (thread = slab_next(&name_slab, thread));) {
        uint32_t id = thread_name_id(thread);
        bool listed = FIND_BY_ID(*ids, id) != NULL;
        if (id == 0 || !(listed || (queued && FIND_BY_ID(*queued, id))))
            continue;
        ThreadName name = thread_name_read(thread, id, listed);
        if (name.id == id && !ARRAY_PUSH(trace->threads, name))
            return false;
    }
    return true;
}

/* Two threads may share a bit, which only keeps a name for longer. */
static bool sweep_mark(uint8_t *marks, uint32_t id, bool set) {
    uint8_t *byte = &marks[id % SWEEP_MARK_BITS / 8];
    *byte |= (uint8_t)(set << id % 8);
    return (*byte >> id % 8 & 1) != 0;
}

void thread_name_mark(uint8_t *marks, uint32_t id) {
    sweep_mark(marks, id, true);
}

/* An end carries its begin, which may be another thread's. */
void thread_names_mark_slots(uint8_t *marks, const Slot *slots, size_t count) {
    for (const Slot *slot = slots; count != 0; slot++, count--)
        sweep_mark(marks, slot_thread(slot),
                   slot_is_head(slot) || cell_type(slot->head) == CELL_BEGIN);
}

static void sweep_mark_staged(uint8_t *marks) {
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        lock_acquire(&writer->lock);
        if (writer->active)
            thread_names_mark_slots(marks, writer->block->slots, block_published(writer->block));
        lock_release(&writer->lock);
    }
}

/* Returns how many slots it looked at. */
static size_t sweep_mark_isolate(uint8_t *marks, uint32_t id) {
    size_t looked = 0;
    for (size_t index = 0; index < ISOLATE_RINGS; index++) {
        for (uint64_t at = 0, end = UINT64_MAX; at < end;) {
            TimelineIsolate *isolate = isolate_find_and_lock(id);
            if (!isolate || index >= isolate->ring_count) {
                if (isolate)
                    lock_release(&isolate->lock);
                return looked;
            }
            const Ring *ring = &isolate->rings[index];
            at = GREATER(at, ring_oldest(ring));
            end = LESSER(end, ring_end(ring));
            for (size_t i = 0; i < SWEEP_PIECE_SLOTS && at < end; i++, at++, looked++)
                thread_names_mark_slots(marks, ring_slot(ring, at), 1);
            lock_release(&isolate->lock);
        }
    }
    return looked;
}

/* A thread that is alive now may yet hand events over, behind the scan. */
static void sweep_mark_living(uint8_t *marks) {
    for (NamedThread *thread = NULL; (thread = slab_next(&name_slab, thread));) {
        lock_acquire(&names_lock);
        sweep_mark(marks, thread->stored.id, !thread->dead);
        lock_release(&names_lock);
    }
}

/* An open operation may outlive its thread. Returns how many records it looked at. */
static size_t sweep_mark_open(uint8_t *marks) {
    size_t looked = 0;
    for (Span *span = NULL; (span = slab_next(&span_slab, span)); looked++) {
        Slot slot = span_slot(span);
        if (slot_thread(&slot) == 0)
            slot.owner = span_pieces(span).latest_thread;
        sweep_mark(marks, slot_thread(&slot), span_is_open(span));
    }
    return looked;
}

/* It looks in the order in which events move, so that none passes behind it. */
static void sweep_dead_names(uint8_t *marks, uint32_t newest) {
    sweep_mark_living(marks);
    size_t looked = sweep_mark_open(marks);
    sweep_mark_staged(marks);
    for (TimelineIsolate *at = NULL; (at = isolates_next_ever_made(at));)
        looked += 1 + sweep_mark_isolate(marks, LOAD_RELAXED(at->id));
    looked += queues_mark_threads(marks);
    for (NamedThread *thread = NULL; (thread = slab_next(&name_slab, thread));) {
        lock_acquire(&names_lock);
        uint32_t id = thread->stored.id;
        bool unused = id != 0 && id <= newest && thread->dead && !sweep_mark(marks, id, false);
        if (unused) {
            STORE_RELAXED(thread->stored.id, 0);
            dead_threads--;
        }
        lock_release(&names_lock);
        if (unused)
            slab_give(&name_slab, thread);
    }
    lock_acquire(&names_lock);
    size_t interval = GREATER(dead_threads, looked / SWEEP_SLOTS_PER_THREAD);
    next_sweep_at = dead_threads + GREATER(interval, SWEEP_AT_LEAST);
    lock_release(&names_lock);
}

void thread_names_sweep(void) {
    lock_acquire(&names_lock);
    bool due = dead_threads >= next_sweep_at;
    uint32_t newest = latest_thread_id;
    lock_release(&names_lock);
    /* A snapshot needs the names of events that it has copied and the ring has since lost. */
    if (!due || !mutex_try(&checkpoint_mutex))
        return;
    uint8_t *marks = os_pages_map(SWEEP_MARK_BITS / 8);
    if (marks) {
        sweep_dead_names(marks, newest);
        os_pages_unmap(marks, SWEEP_MARK_BITS / 8);
    }
    mutex_release(&checkpoint_mutex);
}

void thread_names_after_fork(NamedThread *survivor) {
    for (NamedThread *thread = NULL; (thread = slab_next(&name_slab, thread));) {
        if (thread == survivor) {
            thread->stored.os_id = os_thread_id();
        } else if (thread->stored.id != 0) {
            thread->stored.id = 0;
            slab_give(&name_slab, thread);
        }
    }
    dead_threads = 0;
}
