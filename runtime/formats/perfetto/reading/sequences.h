/* A packet is written on a sequence, and leans on the earlier ones there: for its interned text,
 * its defaults and its clocks. This keeps that state. Calls that return false are out of memory,
 * unless they say otherwise. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_SEQUENCES_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_SEQUENCES_H

#include "runtime/base/numbering.h"
#include "runtime/formats/perfetto/reading/decoder.h"
#include "runtime/formats/perfetto/schema.h"

typedef struct Sequence {
    uint32_t number;
    uint32_t clears;  /* what was interned before the latest is void */
    bool lacks_state; /* it has not been cleared since its start, or since packets were lost */
    uint64_t default_clock, default_track;
} Sequence;

/* A name, a key, a string, or a source with `text` as its file. Each text has a NUL after it. */
typedef struct InternedEntry {
    TimelineText text;
    const char *function;
    uint32_t line;
    uint32_t clears; /* its sequence's when it was defined */
} InternedEntry;

/* A clock of one sequence, which a snapshot has tied to one of the system's. */
typedef struct SequenceClock {
    uint64_t unit_ns; /* 0 until then */
    uint64_t latest_ns, ahead_ns;
    uint32_t system_clock;
    bool is_incremental;
} SequenceClock;

/* Zeroed, it is empty. */
typedef struct Sequences {
    Numbering ids, entry_ids, clock_ids;
    ARRAY_OF(Sequence) all;
    ARRAY_OF(InternedEntry) entries;
    ARRAY_OF(SequenceClock) clocks;
    TextNumbering texts;

    /* Times are given on the system clock of the first event. The others are converted by the
     * latest snapshot that read several. */
    uint32_t trace_clock;
    uint64_t readings[PB_OWN_CLOCK];
} Sequences;

void sequences_free(Sequences *sequences);

/* It lasts until the next call. NULL if out of memory. */
Sequence *sequences_find(Sequences *sequences, uint64_t id);

void sequence_clear(Sequence *sequence);
void sequence_read_defaults(Sequence *sequence, Message defaults);
bool sequence_read_interned(Sequences *sequences, const Sequence *sequence, Message interned);
bool sequence_read_snapshot(Sequences *sequences, const Sequence *sequence, Message snapshot);

/* Reads one entry, or a source that is written in place. Its texts last as long as `sequences`. */
bool sequences_read_entry(Sequences *sequences, Message message, InternedEntry *entry,
                          uint64_t *id);

/* `kind` is a field of InternedData. It lasts until more are read. NULL if there is none. */
const InternedEntry *sequence_look_up(const Sequences *sequences, const Sequence *sequence,
                                      uint32_t kind, uint64_t id);

/* Turns a timestamp into a time of the trace, and moves an incremental clock on. False if the file
 * does not say how. */
bool sequence_take_time(Sequences *sequences, const Sequence *sequence, uint64_t clock_id,
                        uint64_t timestamp, uint64_t *time);

#endif
