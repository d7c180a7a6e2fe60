#include "runtime/trace/merge/overlap.h"

#include "runtime/trace/intervals.h"
#include "runtime/trace/merge/unite.h"

#include <string.h>

enum {
    EVENTS_PER_BUCKET = 256 /* on average */
};

typedef struct SharedLane {
    Interval time; /* of its events' last times, in the parts so far */
    uint64_t events;
    unsigned bucket_bits; /* its buckets are 2 to this power of nanoseconds long */
} SharedLane;

/* A short time of one lane that several parts reach. Mostly each has the same events there, which a
 * digest shows without remembering them. */
typedef struct Bucket {
    const Part *part;                /* the latest that has any */
    uint64_t digest, earlier_digest; /* of that part's, and of the one's before it */
    bool has_earlier, earlier_ones_differ;
} Bucket;

/* The events of one part on one lane. */
typedef struct LaneStretch {
    uint32_t lane;
    uint64_t first;                    /* of their last times */
    uint64_t earlier_end, later_start; /* of the lane in the parts before and after */
} LaneStretch;

/* How often an event has been met. Two that are alike in one file, or in one series of files, are
 * two events. */
typedef struct Sighting {
    const Part *part; /* the latest to have it */
    uint64_t time;    /* its last */
    uint32_t in_part, kept;
} Sighting;

/* How far a span that some part has open is known to have got. */
typedef struct Progress {
    const Part *part;                /* the latest to have any of it */
    uint64_t reached, reached_later; /* in any part so far, and in those before that one */
} Progress;

/* Keys, and an item for each. */
#define TABLE_OF(Type)                                                                             \
    struct {                                                                                       \
        Numbering keys;                                                                            \
        ARRAY_OF(Type) all;                                                                        \
    }

/* The key's item, which is zeroed if it is new; NULL if out of memory. */
#define TABLE_ITEM(overlap, table, wide, narrow)                                                   \
    ((overlap)->number = numbering_add(&(overlap)->table.keys, wide, narrow),                      \
     merge_note((overlap)->process->merge,                                                         \
                (overlap)->number != NO_NUMBER &&                                                  \
                    ARRAY_REACH((overlap)->table.all, (overlap)->number))                          \
         ? &(overlap)->table.all.items[(overlap)->number]                                          \
         : NULL)

struct Overlap {
    Process *process;
    uint32_t number; /* of the latest TABLE_ITEM */
    TABLE_OF(SharedLane) lanes;
    TABLE_OF(Bucket) buckets;
    TABLE_OF(LaneStretch) stretches;
    TABLE_OF(Sighting) sightings;
    size_t sightings_left;      /* when some were last forgotten */
    ARRAY_OF(uint64_t) reaches; /* by part: the latest last time in it, or in one before it */
    Numbering open_starts;      /* a quick test for being among the next */
    TABLE_OF(Progress) open_spans;
    TABLE_OF(uint64_t) own_ids;  /* of async operations, by the id that an import gives them */
    TABLE_OF(Slot) latest_async; /* the part's latest begin or end with each id */
    Numbering frame_starts;
    bool has_imported_ids, has_own_ids;

    /* The latest that was looked up. */
    const Part *stretch_part;
    uint64_t stretch_owner;
    uint32_t stretch_kind, stretch;
};

/* ---- What an event is known by ---- */

/* An older export does not tell a log message from an instant, nor any the type of a counter. */
static uint32_t plain_kind(const Slot *event) {
    uint32_t kind = slot_kind(event);
    if (kind == TIMELINE_KIND_LOG || kind == TIMELINE_KIND_INSTANT)
        return TIMELINE_KIND_SPAN;
    if (kind >= SLOT_KIND_SAMPLE && kind <= SLOT_KIND_SAMPLED_FREE)
        return kind;
    return kind >= TIMELINE_KIND_ALLOCATE ? TIMELINE_KIND_COUNTER : kind;
}

/* Exports keep the thread only of what lies on the thread's own lane. */
static uint64_t plain_owner(const Slot *event) {
    bool is_on_named_lane = (slot_flags(event) & TIMELINE_RECORD_TIMED) && slot_size(event) > 1 &&
                            cell_key(slot_cells(event)[0]) != 0;
    uint32_t kind = plain_kind(event);
    bool has_thread =
        kind == TIMELINE_KIND_SPAN || kind == SLOT_KIND_SAMPLE || kind == SLOT_KIND_SCRIPT_STACK;
    return has_thread && !is_on_named_lane ? event->owner : slot_isolate(event);
}

static uint64_t hash_of_stream(const TimelineTrace *trace, const Slot *event) {
    const Label *name = trace_find_stream(trace, slot_stream(event));
    return name ? hash_text((TimelineText){name->text, name->name_length, false}) : 0;
}

/* Exports mend text that is not UTF-8, and mark what was cut, so only a name's plain start counts.
 */
static uint64_t hash_of_names(const TimelineTrace *trace, const Slot *event) {
    TimelineText name = decode_name(trace, event);
    uint32_t plain = 0;
    while (plain < name.length && (signed char)name.bytes[plain] > 0)
        plain++;
    name = (TimelineText){name.bytes, plain, false};
    return hash_mix(hash_text(name), hash_of_stream(trace, event));
}

static uint64_t key_of_start(const TimelineTrace *trace, const Slot *event) {
    return hash_mix(hash_of_names(trace, event), slot_first_start(event));
}

static bool begins_no_frame(const Slot *event) {
    return slot_kind(event) == TIMELINE_KIND_FRAME &&
           (slot_flags(event) & SLOT_FLAG_BEGINS_NO_FRAME);
}

static LaneStretch *stretch_of(Overlap *overlap, const Part *part, const Slot *event) {
    uint64_t owner = plain_owner(event);
    uint32_t kind = plain_kind(event);
    if (part == overlap->stretch_part && owner == overlap->stretch_owner &&
        kind == overlap->stretch_kind)
        return &overlap->stretches.all.items[overlap->stretch];
    const SharedLane *lane = TABLE_ITEM(overlap, lanes, owner, kind);
    uint32_t lane_number = overlap->number, known = overlap->stretches.keys.count;
    LaneStretch *stretch = lane ? TABLE_ITEM(overlap, stretches, lane_number,
                                             (uint32_t)(part - overlap->process->parts))
                                : NULL;
    if (!stretch)
        return NULL;
    if (overlap->number == known)
        *stretch = (LaneStretch){lane_number, UINT64_MAX, lane->time.to, UINT64_MAX};
    overlap->stretch_part = part;
    overlap->stretch_owner = owner;
    overlap->stretch_kind = kind;
    overlap->stretch = overlap->number;
    return stretch;
}

static bool is_shared(const LaneStretch *stretch, const Slot *event) {
    return last_time_of(event) < stretch->earlier_end ||
           last_time_of(event) >= stretch->later_start;
}

static uint64_t key_of_shared(const Part *part, const Slot *event) {
    uint64_t key = hash_mix(hash_mix(hash_of_names(part->input->trace, event), event->start),
                            last_time_of(event));
    return is_async(event) ? hash_mix(key, event->value) : key;
}

/* A file that follows another repeats nothing of it but begins and frame marks. */
static bool follows(const Part *later, const Part *part) {
    return later->covered_from >= part->moment;
}

static bool may_be_repeated(const Slot *event) {
    return is_async(event) || slot_kind(event) == TIMELINE_KIND_FRAME ||
           slot_kind(event) == SLOT_KIND_SAMPLED_BLOCK;
}

static Bucket *bucket_of(Overlap *overlap, const LaneStretch *stretch, const Slot *event) {
    unsigned bits = overlap->lanes.all.items[stretch->lane].bucket_bits;
    return TABLE_ITEM(overlap, buckets, last_time_of(event) >> bits, stretch->lane);
}

static bool parts_differ_in(const Bucket *bucket) {
    return bucket->earlier_ones_differ ||
           (bucket->has_earlier && bucket->digest != bucket->earlier_digest);
}

/* ---- Before the copying ---- */

static uint64_t imported_id_of(const TimelineTrace *trace, const Slot *begin) {
    return async_identity(decode_name(trace, begin), begin->start);
}

static bool survey_event(Overlap *overlap, const Part *part, const Slot *event) {
    const TimelineTrace *trace = part->input->trace;
    if (event_is_open(event))
        return numbering_add(&overlap->open_starts, slot_first_start(event), slot_isolate(event)) !=
               NO_NUMBER;
    if (slot_kind(event) == TIMELINE_KIND_ASYNC_BEGIN)
        *(event->value == imported_id_of(trace, event) ? &overlap->has_imported_ids
                                                       : &overlap->has_own_ids) = true;
    if (slot_kind(event) == TIMELINE_KIND_FRAME && !begins_no_frame(event) &&
        numbering_add(&overlap->frame_starts, key_of_start(trace, event), slot_isolate(event)) ==
            NO_NUMBER)
        return false;
    LaneStretch *stretch = stretch_of(overlap, part, event);
    if (!stretch)
        return false;
    SharedLane *lane = &overlap->lanes.all.items[stretch->lane];
    uint64_t *reach = &overlap->reaches.items[part - overlap->process->parts];
    *reach = GREATER(*reach, last_time_of(event));
    lane->events++;
    stretch->first = LESSER(stretch->first, last_time_of(event));
    lane->time.to = GREATER(lane->time.to, last_time_of(event) + 1);
    return true;
}

static bool note_own_id(Overlap *overlap, const Part *part, const Slot *event) {
    uint64_t imported = slot_kind(event) == TIMELINE_KIND_ASYNC_BEGIN
                            ? imported_id_of(part->input->trace, event)
                            : event->value;
    if (imported == event->value)
        return true;
    uint64_t *own_id = TABLE_ITEM(overlap, own_ids, imported, slot_isolate(event));
    if (own_id)
        *own_id = event->value;
    return own_id != NULL;
}

static bool digest_event(Overlap *overlap, const Part *part, const Slot *event) {
    if (event_is_open(event) || may_be_repeated(event))
        return true;
    const LaneStretch *stretch = stretch_of(overlap, part, event);
    if (!stretch || !is_shared(stretch, event))
        return stretch != NULL;
    Bucket *bucket = bucket_of(overlap, stretch, event);
    if (!bucket)
        return false;
    if (bucket->part && bucket->part != part)
        *bucket = (Bucket){part, 0, bucket->digest, true,
                           parts_differ_in(bucket) || follows(part, bucket->part)};
    bucket->part = part;
    bucket->digest += key_of_shared(part, event);
    return true;
}

/* Returns whether any part reaches into another's time on a lane. */
static bool settle_lanes(Overlap *overlap) {
    bool is_any_shared = false;
    uint64_t *reaches = overlap->reaches.items;
    for (size_t i = 1; i < overlap->reaches.count; i++)
        reaches[i] = GREATER(reaches[i], reaches[i - 1]);
    for (size_t i = 0; i < overlap->lanes.all.count; i++)
        overlap->lanes.all.items[i].time.from = UINT64_MAX;
    for (size_t i = overlap->stretches.all.count; i-- != 0;) {
        LaneStretch *stretch = &overlap->stretches.all.items[i];
        Interval *lane = &overlap->lanes.all.items[stretch->lane].time;
        stretch->later_start = lane->from;
        lane->from = LESSER(lane->from, stretch->first);
        is_any_shared |= stretch->first < stretch->earlier_end;
    }
    for (size_t i = 0; i < overlap->lanes.all.count; i++) {
        SharedLane *lane = &overlap->lanes.all.items[i];
        while ((interval_length(lane->time) >> lane->bucket_bits) >
               1 + lane->events / EVENTS_PER_BUCKET)
            lane->bucket_bits++;
    }
    return is_any_shared;
}

static bool read_parts(Overlap *overlap, bool (*visit)(Overlap *, const Part *, const Slot *)) {
    for (const Part *part = overlap->process->parts; part != overlap->process->end; part++) {
        SlotCursor cursor = {.trace = part->input->trace};
        for (const Slot *event; (event = part_next_event(part, &cursor));) {
            if (!visit(overlap, part, event))
                return false;
        }
    }
    return true;
}

Overlap *overlap_open(Process *process) {
    Overlap *overlap = heap_allocate_zeroed(1, sizeof *overlap);
    if (!overlap)
        return NULL;
    overlap->process = process;
    if (ARRAY_REACH(overlap->reaches, (size_t)(process->end - process->parts) - 1) &&
        read_parts(overlap, survey_event) &&
        (!overlap->has_imported_ids || !overlap->has_own_ids || read_parts(overlap, note_own_id)) &&
        (!settle_lanes(overlap) || read_parts(overlap, digest_event)))
        return overlap;
    overlap_close(overlap);
    return NULL;
}

void overlap_close(Overlap *overlap) {
    if (!overlap)
        return;
#define BOTH_OF(table) overlap->table.keys.keys, overlap->table.all.items
    void *const memory[] = {BOTH_OF(lanes),
                            BOTH_OF(buckets),
                            BOTH_OF(stretches),
                            BOTH_OF(sightings),
                            BOTH_OF(open_spans),
                            BOTH_OF(own_ids),
                            BOTH_OF(latest_async),
                            overlap->reaches.items,
                            overlap->open_starts.keys,
                            overlap->frame_starts.keys,
                            overlap};
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        heap_free(memory[i]);
}

/* ---- During it ---- */

static bool is_first_sighting(Overlap *overlap, const Part *part, const Slot *event) {
    const LaneStretch *stretch = stretch_of(overlap, part, event);
    if (!stretch || !is_shared(stretch, event))
        return true;
    const Bucket *bucket = may_be_repeated(event) ? NULL : bucket_of(overlap, stretch, event);
    if (bucket && !parts_differ_in(bucket))
        return !bucket->part || bucket->part == part;
    Sighting *sighting = TABLE_ITEM(overlap, sightings, key_of_shared(part, event), stretch->lane);
    if (!sighting)
        return false;
    bool is_of_series = sighting->part && follows(sighting->part, part) && !may_be_repeated(event);
    sighting->in_part = sighting->part == part || is_of_series ? sighting->in_part + 1 : 1;
    sighting->part = part;
    sighting->time = last_time_of(event);
    bool is_new = sighting->in_part > sighting->kept;
    sighting->kept += is_new;
    return is_new;
}

/* Notes how far a span has got, and returns whether a later part has it as far or further. */
static bool is_overtaken(Overlap *overlap, const Part *part, const Slot *span) {
    if (numbering_find(&overlap->open_starts, slot_first_start(span), slot_isolate(span)) ==
        NO_NUMBER)
        return false;
    Progress *progress =
        TABLE_ITEM(overlap, open_spans, key_of_start(part->input->trace, span), slot_isolate(span));
    if (!progress)
        return false;
    uint64_t reached = 1 + (slot_is_asleep(span) ? span->value : span->start);
    if (progress->part != part)
        *progress = (Progress){part, progress->reached, progress->reached};
    progress->reached = GREATER(progress->reached, reached);
    return progress->reached_later >= reached;
}

/* What was open in one part and is in no later one has ended. If the time after the part is lost,
 * so was that end. */
static bool ends_in_lost_time(Overlap *overlap, const Part *part, const Slot *event) {
    Process *process = overlap->process;
    const JoinedIsolate *isolate = process_isolate(process, slot_isolate(event));
    return isolate && isolate->last_part && isolate->last_part->moment > part->moment &&
           periods_are_lost_at(process->merge->builder.trace, process->first_period,
                               merged_isolate(process, isolate)->id,
                               merge_stream(process->merge, part->input->trace, slot_stream(event)),
                               part->moment + 1 + part->shift);
}

static bool keeps_open_span(Overlap *overlap, const Part *part, Slot *span) {
    if (is_overtaken(overlap, part, span))
        return false;
    if (!ends_in_lost_time(overlap, part, span))
        return true;
    /* Its time so far counts, and it holds its children, but an end in lost time is not counted. */
    bool was_running = !slot_is_asleep(span);
    span->head &= ~slot_make_flags(TIMELINE_RECORD_UNFINISHED);
    span->value = part->moment + 1;
    return was_running;
}

static bool keeps_async(Overlap *overlap, const Part *part, Slot *event) {
    uint32_t number = numbering_find(&overlap->own_ids.keys, event->value, slot_isolate(event));
    if (number != NO_NUMBER)
        event->value = overlap->own_ids.all.items[number];
    bool is_new = is_first_sighting(overlap, part, event);
    if (part + 1 == overlap->process->end || slot_kind(event) == TIMELINE_KIND_ASYNC_INSTANT)
        return is_new;
    Slot *latest = TABLE_ITEM(overlap, latest_async, hash_mix(event->value, slot_stream(event)),
                              slot_isolate(event));
    bool is_open = is_new && slot_kind(event) == TIMELINE_KIND_ASYNC_BEGIN;
    if (latest && event->start >= latest->start)
        *latest = is_open ? *event : (Slot){.start = event->start};
    return is_new;
}

bool overlap_keeps(Overlap *overlap, const Part *part, Slot *event) {
    if (event_is_open(event))
        return keeps_open_span(overlap, part, event);
    if (is_async(event))
        return keeps_async(overlap, part, event);
    if (begins_no_frame(event) &&
        numbering_find(&overlap->frame_starts, key_of_start(part->input->trace, event),
                       slot_isolate(event)) != NO_NUMBER)
        return false;
    if (slot_kind(event) == TIMELINE_KIND_SPAN)
        is_overtaken(overlap, part, event);
    /* If the block is still live, a later part has it, and that copy is the one that is kept. */
    if (slot_kind(event) == SLOT_KIND_SAMPLED_BLOCK && ends_in_lost_time(overlap, part, event))
        event->head |= slot_make_flags(SLOT_FLAG_NOT_LIVE);
    return is_first_sighting(overlap, part, event);
}

bool overlap_next_lost_end(Overlap *overlap, const Part *part, Slot *end) {
    while (overlap->latest_async.all.count != 0) {
        const Slot *begin = &overlap->latest_async.all.items[--overlap->latest_async.all.count];
        if (slot_is_head(begin) && ends_in_lost_time(overlap, part, begin)) {
            *end = (Slot){slot_make_head(TIMELINE_KIND_ASYNC_END, slot_stream(begin), 0),
                          begin->owner, part->moment + 1, begin->value};
            return true;
        }
    }
    heap_free(overlap->latest_async.keys.keys);
    overlap->latest_async.keys = (Numbering){0};
    return false;
}

/* It waits for the table to double, so that it costs each sighting little. */
bool overlap_leave_part(Overlap *overlap, const Part *part) {
    if (part == overlap->process->parts ||
        overlap->sightings.all.count <= 2 * overlap->sightings_left)
        return true;
    uint64_t reach = overlap->reaches.items[part - overlap->process->parts - 1];
    Numbering keys = overlap->sightings.keys;
    Sighting *all = overlap->sightings.all.items;
    memset(&overlap->sightings, 0, sizeof overlap->sightings);
    bool ok = true;
    for (const NumberedKey *key = keys.keys; ok && key != keys.keys + keys.room; key++) {
        if (key->number_plus_one == 0 || all[key->number_plus_one - 1].time > reach)
            continue;
        Sighting *kept = TABLE_ITEM(overlap, sightings, key->wide, key->narrow);
        if (kept)
            *kept = all[key->number_plus_one - 1];
        ok = kept != NULL;
    }
    overlap->sightings_left = overlap->sightings.all.count;
    heap_free(keys.keys);
    heap_free(all);
    return ok;
}
