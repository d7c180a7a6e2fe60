/* What the readers of the two kinds of file share. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_READING_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_READING_H

#include "runtime/platform/sync.h"
#include "runtime/trace/meter.h"

/* Records of the file, to find by a key. Once sorted, equal keys are in the file's order. */
typedef struct IndexEntry {
    uint64_t key;
    const void *record;
} IndexEntry;

typedef ARRAY_OF(IndexEntry) RecordIndex;

/* Its first failure sticks in `status`. */
typedef struct Reading {
    const char *bytes;
    size_t length;
    bool is_mapped_file; /* so that its pages can be given back, and read again */
    const char *name;    /* its path, if so */
    uint64_t moment;     /* as in native_read_as_of, or 0 */
    LiveMeters meters;
    TimelineTrace *trace;
    TimelineStatus status;
    RecordIndex labels, threads;
} Reading;

void reading_refuse(Reading *reading, const void *place, const char *fault);

/* Whether this release reads that version; if not, the reading fails. */
bool reading_accepts_version(Reading *reading, uint32_t version, uint32_t newest);

/* Fails the reading unless `allocated`, which it returns. */
bool reading_got_memory(Reading *reading, bool allocated);

void reading_index(Reading *reading, RecordIndex *index, uint64_t key, const void *record);
void record_index_sort(RecordIndex *index);

/* An entry of a sorted index, or NULL. */
IndexEntry *record_index_find(const RecordIndex *index, uint64_t key);

/* Takes labels that lie back to back, up to one of size 0. Returns the bytes that they fill. */
size_t reading_add_labels(Reading *reading, const char *start, size_t size);

/* Turns the labels and threads into the trace's tables, and frees their indexes. */
void reading_finish_names(Reading *reading);

/* These fill the trace. */
void read_chunks(Reading *reading);
void read_crash_regions(Reading *reading);

#endif
