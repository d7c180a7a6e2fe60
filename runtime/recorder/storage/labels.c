#include "runtime/recorder/storage/labels.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/base/text.h"
#include "runtime/recorder/storage/region.h"

#include <string.h>

enum {
    LABEL_BUCKETS = 1 << 15,
    LABEL_REGION_BYTES = (64 << 10) - sizeof(RegionHeader),
    LABEL_NAME_ROOM = 1024,
    LABEL_PLACE_ROOM = 512 /* for a file, and for a function */
};

Lock labels_lock;

/* label_add stores a label, then releases it through its bucket and through the count. */
static const Label *label_table[MAX_LABELS];
static TimelineLabel label_buckets[LABEL_BUCKETS], label_chains[MAX_LABELS];
static uint32_t labels_issued;
static size_t label_bytes;
static char *label_room, *label_room_end;

/* A label as it would be stored, so that one comparison tells two apart. */
typedef union LabelDraft {
    Label label;
    Word words[(sizeof(Label) + LABEL_NAME_ROOM + LABEL_PLACE_ROOM + LABEL_PLACE_ROOM) / 8 + 1];
} LabelDraft;

static uint16_t label_append(char **end, size_t room, const char *text) {
    size_t length = text_copy_marked(*end, room, text ? text : "");
    *end += length + 1;
    return (uint16_t)length;
}

static void label_draft(Label *label, const TimelineSource *source) {
    *label = (Label){.line = source->line, .colour = source->colour};
    char *end = label->text;
    label->name_length = label_append(&end, LABEL_NAME_ROOM, source->name);
    label->file_length = label_append(&end, LABEL_PLACE_ROOM, source->file);
    label->function_length = label_append(&end, LABEL_PLACE_ROOM, source->function);
    memset(end, 0, 8);
    label->size = (uint32_t)label_size_for((size_t)(end - label->text) - 3);
}

static TimelineLabel *label_bucket(const LabelDraft *draft) {
    uint64_t hash = 0;
    for (size_t i = 0; i < draft->label.size / sizeof(Word); i++)
        hash = (hash ^ hash >> 29 ^ draft->words[i]) * 0x9e3779b97f4a7c15U;
    return &label_buckets[(hash >> 48) % LABEL_BUCKETS];
}

static TimelineLabel label_search(const TimelineLabel *bucket, const Label *draft) {
    size_t skip = offsetof(Label, line);
    /* Acquire: pairs with label_add. */
    for (TimelineLabel id = LOAD_ACQUIRE(*bucket); id != 0; id = label_chains[id]) {
        const Label *label = label_table[id];
        if (label->size == draft->size &&
            memcmp((const char *)label + skip, (const char *)draft + skip, draft->size - skip) == 0)
            return id;
    }
    return 0;
}

static TimelineLabel label_add(TimelineLabel *bucket, Label *draft, LabelOrigin origin) {
    size_t share = origin == LABEL_FROM_RUN_TIME ? 2 : 1;
    uint32_t size = draft->size;
    if (labels_issued + 1 >= MAX_LABELS / share || label_bytes + size > MAX_LABEL_BYTES / share)
        return 0;
    if ((size_t)(label_room_end - label_room) < size) {
        lock_acquire(&storage_lock);
        char *room = region_map(REGION_LABELS, 0, LABEL_REGION_BYTES);
        lock_release(&storage_lock);
        if (!room)
            return 0;
        label_room = room;
        label_room_end = room + LABEL_REGION_BYTES;
    }
    TimelineLabel id = draft->id = labels_issued + 1;
    draft->size = 0;
    Label *label = memcpy(label_room, draft, size);
    FENCE_COMPILER();
    label->size = size;
    label_room += size;
    label_bytes += size;
    label_table[id] = label;
    label_chains[id] = *bucket;
    STORE_RELEASE(labels_issued, id); /* pairs with label_find and labels_lend */
    STORE_RELEASE(*bucket, id);       /* pairs with label_search */
    return id;
}

TimelineLabel label_intern(const TimelineSource *source, LabelOrigin origin) {
    LabelDraft draft;
    label_draft(&draft.label, source);
    TimelineLabel *bucket = label_bucket(&draft);
    TimelineLabel id = label_search(bucket, &draft.label);
    if (id != 0 || origin == LABEL_IF_KNOWN || this_thread.holds != 0)
        return id;
    lock_acquire(&labels_lock);
    id = label_search(bucket, &draft.label);
    if (id == 0)
        id = label_add(bucket, &draft.label, origin);
    lock_release(&labels_lock);
    return id;
}

TimelineLabel label_intern_name(const char *name, LabelOrigin origin) {
    return label_intern(&(TimelineSource){.name = name}, origin);
}

TimelineLabel timeline_label_at(const TimelineSource *source) {
    return source && source->name ? label_intern(source, LABEL_FROM_RUN_TIME) : 0;
}

TimelineLabel timeline_label(const char *name) {
    return timeline_label_at(&(TimelineSource){.name = name});
}

const Label *label_find(TimelineLabel id) {
    return id <= LOAD_ACQUIRE(labels_issued) ? label_table[id] : NULL; /* pairs with label_add */
}

void labels_lend(TimelineTrace *trace) {
    trace->labels = label_table;
    trace->label_count = LOAD_ACQUIRE(labels_issued) + 1; /* pairs with label_add */
}
