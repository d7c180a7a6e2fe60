#include "runtime/formats/native/reading.h"

#include "runtime/base/hints.h"
#include "runtime/base/sort.h"

#include <stdlib.h>

/* As many as a process has. A larger id needs a larger file, which bounds the table. */
enum {
    READING_SPARE_LABEL_IDS = 1 << 18
};

void reading_refuse(Reading *reading, const void *place, const char *fault) {
    if (reading->status == TIMELINE_OK)
        reading->status = timeline_fail(TIMELINE_ERROR_FORMAT, "damaged at byte %zu: %s",
                                        (size_t)((const char *)place - reading->bytes), fault);
}

bool reading_accepts_version(Reading *reading, uint32_t version, uint32_t newest) {
    if (version == 0)
        reading_refuse(reading, reading->bytes, "its version is 0");
    if (version > newest)
        reading->status = timeline_fail(TIMELINE_ERROR_FORMAT,
                                        "its format is version %u, which needs a newer libtimeline:"
                                        " this one, " TIMELINE_VERSION ", reads up to version %u",
                                        version, newest);
    return reading->status == TIMELINE_OK;
}

bool reading_got_memory(Reading *reading, bool allocated) {
    if (!allocated)
        reading->status = TIMELINE_ERROR_MEMORY;
    return allocated;
}

void reading_index(Reading *reading, RecordIndex *index, uint64_t key, const void *record) {
    if (reading->status == TIMELINE_OK)
        reading_got_memory(reading, ARRAY_PUSH(*index, (IndexEntry){key, record}));
}

static int compare_entry_keys(const void *left, const void *right) {
    const IndexEntry *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static int compare_entry_places(const void *left, const void *right) {
    const IndexEntry *a = left, *b = right;
    return a->key != b->key ? compare_entry_keys(a, b)
                            : (a->record > b->record) - (a->record < b->record);
}

void record_index_sort(RecordIndex *index) {
    sort_items(index->items, index->count, sizeof(IndexEntry), compare_entry_places);
}

IndexEntry *record_index_find(const RecordIndex *index, uint64_t key) {
    if (index->count == 0)
        return NULL;
    return bsearch(&(IndexEntry){.key = key}, index->items, index->count, sizeof(IndexEntry),
                   compare_entry_keys);
}

static bool label_is_sound(const Label *label) {
    size_t name_end = label->name_length, file_end = name_end + 1 + label->file_length,
           function_end = file_end + 1 + label->function_length;
    return label->size % 8 == 0 && label->size > sizeof(Label) + function_end &&
           !label->text[name_end] && !label->text[file_end] && !label->text[function_end];
}

size_t reading_add_labels(Reading *reading, const char *start, size_t size) {
    size_t last_id = LESSER(reading->length / 8 + READING_SPARE_LABEL_IDS, SLOT_MAX_LABEL);
    size_t at = 0;
    while (reading->status == TIMELINE_OK && size - at >= sizeof(Label)) {
        const Label *label = (const void *)(start + at);
        if (label->size == 0 || label->size > size - at)
            break;
        if (!label_is_sound(label) || label->id > last_id)
            reading_refuse(reading, label, "a label is malformed");
        reading_index(reading, &reading->labels, label->id, label);
        at += label->size;
    }
    return at;
}

static bool reading_make_label_table(const Reading *reading) {
    size_t count = 1;
    for (size_t i = 0; i < reading->labels.count; i++)
        count = GREATER(count, (size_t)reading->labels.items[i].key + 1);
    const Label **table = trace_allocate(reading->trace, count * sizeof(const Label *));
    if (!table)
        return false;
    for (size_t id = 0; id < count; id++)
        table[id] = NULL;
    for (size_t i = 0; i < reading->labels.count; i++)
        table[reading->labels.items[i].key] = reading->labels.items[i].record;
    reading->trace->labels = table;
    reading->trace->label_count = count;
    return true;
}

/* A thread has the last name that the file gives it. */
static bool reading_make_thread_table(Reading *reading) {
    record_index_sort(&reading->threads);
    const IndexEntry *entries = reading->threads.items;
    for (size_t i = 0; i < reading->threads.count; i++) {
        if (i + 1 < reading->threads.count && entries[i + 1].key == entries[i].key)
            continue;
        ThreadName thread = *(const ThreadName *)entries[i].record;
        thread.name[sizeof thread.name - 1] = '\0';
        if (!ARRAY_PUSH(reading->trace->threads, thread))
            return false;
    }
    return true;
}

void reading_finish_names(Reading *reading) {
    TimelineTrace *trace = reading->trace;
    if (reading->status == TIMELINE_OK)
        reading_got_memory(reading,
                           reading_make_label_table(reading) && reading_make_thread_table(reading));
    heap_free(reading->labels.items);
    heap_free(reading->threads.items);
    trace->process.clock_source[sizeof trace->process.clock_source - 1] = '\0';
    for (size_t i = 0; i < trace->isolates.count; i++)
        trace->isolates.items[i].name[sizeof trace->isolates.items[i].name - 1] = '\0';
    trace_sort_tables(trace);
}
