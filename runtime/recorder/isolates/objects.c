#include "runtime/recorder/isolates/objects.h"

#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/base/text.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/trace/decode.h"

#include <string.h>
#include <timeline/memory.h>

enum {
    DEFAULT_OBJECTS = 4096,
    MAX_OBJECTS = 1 << 24,
    DESCRIPTION_BYTES = 256
};

#define OBJECT_BEING_STORED UINT64_MAX

/* timeline_object claims the serial, stores the object, and releases the new serial. */
typedef struct ObjectEntry {
    Word serial;
    void *object;
} ObjectEntry;

typedef struct ObjectTable {
    size_t capacity;
    Word issued; /* relaxed: it only hands out numbers */

    Mutex mutex;                  /* keeps descriptions and visits apart, and guards `describe` */
    const ThreadState *describer; /* relaxed: only that thread acts on finding itself here */
    uint32_t waiting_visits;
    TimelineDescribeFn describe;
    void *context;
    ObjectEntry entries[];
} ObjectTable;

static size_t object_table_size(size_t capacity) {
    return sizeof(ObjectTable) + capacity * sizeof(ObjectEntry);
}

static ObjectTable *objects_of(const TimelineIsolate *isolate) {
    return isolate_is_one(isolate) ? LOAD_ACQUIRE(isolate->objects) /* pairs with the swap below */
                                   : NULL;
}

TimelineStatus timeline_track_objects(TimelineIsolate *isolate, size_t capacity,
                                      TimelineDescribeFn describe, void *context) {
    if (!isolate_is_one(isolate) || !describe)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "tracking objects takes one isolate, and a function to describe them");
    if (capacity > MAX_OBJECTS)
        return timeline_fail(TIMELINE_ERROR_LIMIT, "%zu objects are past the limit of %d", capacity,
                             MAX_OBJECTS);
    capacity = capacity != 0 ? capacity : DEFAULT_OBJECTS;
    ObjectTable *table = region_take(object_table_size(capacity)), *none = NULL;
    if (!table)
        return error_out_of_memory();
    *table = (ObjectTable){.capacity = capacity, .describe = describe, .context = context};
    if (SWAP_IF_ACQ_REL(isolate->objects, none, table))
        return TIMELINE_OK;
    region_give(table);
    return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the isolate already tracks objects");
}

TimelineValue timeline_object(TimelineStream *stream, void *object) {
    ObjectTable *table = objects_of(stream_isolate(stream));
    if (!table || !object)
        return timeline_address((uintptr_t)object);
    uint64_t serial = ADD_RELAXED(table->issued, 1) + 1;
    ObjectEntry *entry = &table->entries[serial % table->capacity];
    /* If another thread has the entry, the table has wrapped, and one of the two is forgotten. */
    if (EXCHANGE_ACQ_REL(entry->serial, OBJECT_BEING_STORED) != OBJECT_BEING_STORED) {
        STORE_RELEASE(entry->object, object); /* both pair with object_read and the visit */
        STORE_RELEASE(entry->serial, serial);
    }
    return timeline_bits_(TIMELINE_TYPE_OBJECT, serial);
}

void timeline_visit_objects(TimelineIsolate *isolate, TimelineVisitFn visit, void *context) {
    ObjectTable *table = objects_of(isolate);
    if (!table || !visit)
        return;
    /* A description may allocate, and so collect. */
    bool describing = LOAD_RELAXED(table->describer) == &this_thread;
    if (!describing) {
        ADD_RELAXED(table->waiting_visits, 1); /* a hint to object_describe, which gives way */
        mutex_acquire(&table->mutex);
        SUBTRACT_RELAXED(table->waiting_visits, 1);
    }
    /* A queue's reader may be waiting for the mutex, so a visitor that records cannot wait for it.
     */
    bool blocked_queues = this_thread.blocks_queues;
    this_thread.blocks_queues = true;
    uint64_t used = LOAD_RELAXED(table->issued) + 1;
    for (size_t i = 0; i < LESSER(used, table->capacity); i++) {
        void *object = LOAD_ACQUIRE(table->entries[i].object); /* pairs with timeline_object */
        void *moved = object ? visit(object, context) : NULL;
        if (moved != object)
            (void)SWAP_IF_ACQ_REL(table->entries[i].object, object, moved);
    }
    this_thread.blocks_queues = blocked_queues;
    if (!describing)
        mutex_release(&table->mutex);
}

/* False if the table has forgotten it. The loads pair with timeline_object. */
static bool object_read(const ObjectTable *table, uint64_t serial, void **object) {
    const ObjectEntry *entry = &table->entries[serial % table->capacity];
    if (LOAD_ACQUIRE(entry->serial) != serial)
        return false;
    *object = LOAD_ACQUIRE(entry->object);
    return LOAD_ACQUIRE(entry->serial) == serial;
}

typedef struct Describing {
    ObjectTable *table;
    void *object;
    char text[DESCRIPTION_BYTES + 2]; /* one byte more than is kept, to tell whether it was cut */
} Describing;

static void object_ask_host(void *context) {
    Describing *asked = context;
    ObjectTable *table = asked->table;
    STORE_RELAXED(table->describer, &this_thread);
    size_t length =
        table->describe(asked->object, asked->text, sizeof asked->text - 1, table->context);
    STORE_RELAXED(table->describer, NULL);
    asked->text[LESSER(length, sizeof asked->text - 1)] = '\0';
}

static bool object_describe(TimelineTrace *trace, ObjectTable *table, uint32_t isolate,
                            uint64_t serial) {
    Describing asked = {.table = table, .text = "(collected)"};
    const char *text = asked.text;
    while (LOAD_RELAXED(table->waiting_visits) != 0)
        os_yield();
    mutex_acquire(&table->mutex);
    bool known = table->describe && object_read(table, serial, &asked.object);
    if (known && asked.object)
        timeline_call_host_(object_ask_host, &asked);
    mutex_release(&table->mutex);
    if (!known)
        return true;
    size_t room = LESSER(strlen(text) + 4, DESCRIPTION_BYTES);
    char *copy = trace_allocate(trace, room);
    return copy &&
           ARRAY_PUSH(trace->objects,
                      (ObjectDescription){serial, isolate,
                                          (uint32_t)text_copy_marked(copy, room, text), copy});
}

static bool event_describe_objects(TimelineTrace *trace, ObjectTable *table, const Slot *event) {
    const Word *cell = slot_cells(event);
    for (const Word *end = slot_cells(event + slot_size(event) - 1); cell < end;
         cell += cell_size(*cell)) {
        if (cell_type(*cell) == cell_type_of(TIMELINE_TYPE_OBJECT) &&
            !object_describe(trace, table, slot_isolate(event), cell[1]))
            return false;
    }
    return true;
}

bool objects_describe(TimelineTrace *trace) {
    if (thread_role.signal_safe)
        return true;
    bool tracked = false;
    for (size_t i = 0; i < trace->isolates.count && !tracked; i++)
        tracked = objects_of(isolate_find(trace->isolates.items[i].id)) != NULL;
    SlotCursor cursor = {.trace = trace};
    TimelineIsolate *isolate = NULL;
    uint32_t id = 0;
    bool described = true;
    for (const Slot *event; tracked && described && (event = slot_cursor_next(&cursor));) {
        if (slot_size(event) > 1 && slot_isolate(event) != id) {
            timeline_isolate_give_back(isolate);
            id = slot_isolate(event);
            isolate = timeline_isolate_borrow(id);
        }
        if (slot_size(event) > 1 && objects_of(isolate))
            described = event_describe_objects(trace, objects_of(isolate), event);
        /* Most events have no cells, and this does not wait to load the size of each. */
        while (cursor.at != cursor.end && slot_size(cursor.at) == 1)
            cursor.at++;
    }
    timeline_isolate_give_back(isolate);
    return described;
}

void objects_stop(TimelineIsolate *isolate) {
    ObjectTable *table = objects_of(isolate);
    if (!table)
        return;
    mutex_acquire(&table->mutex);
    table->describe = NULL;
    mutex_release(&table->mutex);
}

void objects_free(TimelineIsolate *isolate) {
    ObjectTable *table = objects_of(isolate);
    STORE_RELAXED(isolate->objects, NULL); /* objects_describe may look, but does not follow it */
    if (table)
        region_give(table);
}

void objects_after_fork(TimelineIsolate *isolate) {
    ObjectTable *table = objects_of(isolate);
    if (table) {
        table->mutex = (Mutex){0};
        table->describer = NULL;
        table->waiting_visits = 0;
    }
}
