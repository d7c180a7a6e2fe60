/* Finds which inputs come from one process, and how far each process's clock is from the rest. */
#include "runtime/base/sort.h"
#include "runtime/trace/merge/state.h"

enum {
    ROTATION_DIGITS = 6 /* at least, as in run.000001.timeline */
};

/* Parts that share a key are of one process. */
typedef struct Kinship {
    Merge *merge;
    Numbering keys;
    ARRAY_OF(uint32_t) holders; /* the first part that had each */
} Kinship;

typedef enum KinshipKey {
    KEY_OF_RECORDER,
    KEY_OF_ROTATION,
    KEY_OF_EVENT,
    KEY_OF_PID
} KinshipKey;

static uint32_t first_of_process(Part *parts, uint32_t index) {
    while (parts[index].process != index)
        index = parts[index].process = parts[parts[index].process].process;
    return index;
}

static void join_parts(Part *parts, uint32_t a, uint32_t b) {
    a = first_of_process(parts, a);
    b = first_of_process(parts, b);
    parts[GREATER(a, b)].process = LESSER(a, b);
}

/* Returns the first part that had the key. */
static uint32_t claim_key(Kinship *kinship, KinshipKey kind, uint64_t key, uint32_t index) {
    uint32_t number = numbering_add(&kinship->keys, key, kind);
    if (number < kinship->holders.count)
        return kinship->holders.items[number];
    merge_note(kinship->merge, number != NO_NUMBER && ARRAY_PUSH(kinship->holders, index));
    return index;
}

static uint64_t recorder_of(const TimelineTrace *trace) {
    return trace->origins.count != 0 ? trace->origins.items[0].recorder : 0;
}

/* A merge of several processes has new ids and times, so nothing more can be joined to them. */
static bool join_by_origin(Kinship *kinship, uint32_t index) {
    Part *parts = kinship->merge->parts.items;
    const TimelineTrace *trace = parts[index].input->trace;
    for (size_t i = 0; i < trace->origins.count; i++) {
        uint64_t recorder = trace->origins.items[i].recorder;
        uint32_t kin = recorder != 0 ? claim_key(kinship, KEY_OF_RECORDER, recorder, index) : index;
        const MergeInput *inputs[] = {parts[index].input, parts[kin].input};
        bool is_merged = trace->origins.count > 1;
        if (kin != index && (is_merged || inputs[1]->trace->origins.count > 1)) {
            timeline_fail(TIMELINE_ERROR_ARGUMENT,
                          "%s is a merge of several processes, and %s has one of them too; "
                          "give the files that it was made from in its place",
                          inputs[!is_merged]->name, inputs[is_merged]->name);
            return false;
        }
        join_parts(parts, index, kin);
    }
    return true;
}

/* ---- Version 1 has only a pid, which is often the same in two containers. So its files must also
 * be parts of one rotation, or have an event in common. ---- */

static bool is_older(const TimelineTrace *trace) {
    return trace->origins.count == 0 && trace->process.pid != 0;
}

static void join_by_rotation(Kinship *kinship, uint32_t index) {
    Part *parts = kinship->merge->parts.items;
    const char *name = parts[index].input->name, *number = NULL;
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
        size_t digits = strspn(dot + 1, "0123456789");
        number = digits >= ROTATION_DIGITS && dot[1 + digits] == '.' ? dot : number;
    }
    if (!number)
        return;
    uint64_t stem = hash_text((TimelineText){name, (uint32_t)(number - name), false});
    join_parts(parts, index,
               claim_key(kinship, KEY_OF_ROTATION,
                         hash_mix(stem, parts[index].input->trace->process.pid), index));
}

/* 0 for an event whose times a program may have chosen, or whose thread an export does not keep. */
static uint64_t key_of_event(const TimelineTrace *trace, const Slot *event) {
    if (slot_kind(event) > TIMELINE_KIND_INSTANT || slot_flags(event) != 0)
        return 0;
    return hash_mix(hash_mix(hash_mix(trace->process.pid, event->owner), event->start),
                    last_time_of(event));
}

/* Finds the part's moment. If two files overlap, one has the other's last event, so it returns the
 * key of that. */
static uint64_t read_to_moment(Part *part) {
    const TimelineTrace *trace = part->input->trace;
    SlotCursor cursor = {.trace = trace};
    uint64_t last_key = 0, last_time = 0;
    for (const Slot *event; (event = part_next_event(part, &cursor));) {
        uint64_t time = last_time_of(event),
                 key = time >= last_time ? key_of_event(trace, event) : 0;
        part->moment = GREATER(part->moment, time);
        last_key = key != 0 ? key : last_key;
        last_time = key != 0 ? time : last_time;
    }
    return last_key;
}

static void join_by_events(Kinship *kinship, uint32_t index) {
    Part *parts = kinship->merge->parts.items;
    SlotCursor cursor = {.trace = parts[index].input->trace};
    for (const Slot *event; (event = slot_cursor_next(&cursor));) {
        uint32_t number =
            numbering_find(&kinship->keys, key_of_event(cursor.trace, event), KEY_OF_EVENT);
        if (number < kinship->holders.count)
            join_parts(parts, index, kinship->holders.items[number]);
    }
}

static bool group_parts(Kinship *kinship) {
    Merge *merge = kinship->merge;
    Part *parts = merge->parts.items;
    bool has_namesakes = false;
    for (uint32_t i = 0; i < merge->parts.count; i++) {
        const TimelineTrace *trace = parts[i].input->trace;
        uint64_t last_key =
            trace->moment == 0 || recorder_of(trace) == 0 ? read_to_moment(&parts[i]) : 0;
        parts[i].moment = trace->moment != 0 ? trace->moment : parts[i].moment;
        if (!join_by_origin(kinship, i))
            return false;
        if (!is_older(trace))
            continue;
        join_by_rotation(kinship, i);
        has_namesakes |= claim_key(kinship, KEY_OF_PID, trace->process.pid, i) != i;
        if (last_key != 0)
            join_parts(parts, i, claim_key(kinship, KEY_OF_EVENT, last_key, i));
    }
    for (uint32_t i = 0; has_namesakes && i < merge->parts.count; i++) {
        if (is_older(parts[i].input->trace))
            join_by_events(kinship, i);
    }
    for (uint32_t i = 0; i < merge->parts.count; i++)
        parts[i].process = first_of_process(parts, i);
    return !merge->builder.failed;
}

/* ---- Clocks ---- */

/* The part's first origin that knows the wall clock, or NULL. */
static const Origin *dated_origin(const Part *part) {
    const TimelineTrace *trace = part->input->trace;
    for (size_t i = 0; i < trace->origins.count; i++) {
        if (trace->origins.items[i].wall_offset_ns != 0)
            return &trace->origins.items[i];
    }
    return NULL;
}

/* The processes of one boot share a clock that is never set, so they move together. The clock that
 * started first stays as it is. A file with no date is taken to be from the first boot. */
static bool line_up_clocks(Merge *merge) {
    TextNumbering boots = {0};
    ARRAY_OF(int64_t) offsets = {0}; /* of each boot */
    int64_t earliest = INT64_MAX;
    Part *parts = merge->parts.items, *end = parts + merge->parts.count;
    for (Part *part = parts; part != end; part++) {
        const Origin *origin = dated_origin(part);
        if (!origin || part != &parts[part->process])
            continue;
        int64_t offset = origin->wall_offset_ns;
        size_t length = strnlen(origin->boot, sizeof origin->boot);
        uint32_t boot = length != 0 ? text_numbering_add(&boots, origin->boot, length) : NO_NUMBER;
        if (boot < offsets.count)
            offset = offsets.items[boot];
        else if (length != 0)
            merge_note(merge, boot != NO_NUMBER && ARRAY_PUSH(offsets, offset));
        part->shift = (uint64_t)offset;
        earliest = LESSER(earliest, offset);
    }
    for (Part *part = parts; part != end; part++) {
        if (part != &parts[part->process])
            part->shift = parts[part->process].shift;
        else if (dated_origin(part))
            part->shift -= (uint64_t)earliest;
        else if (offsets.count != 0)
            part->shift = (uint64_t)offsets.items[0] - (uint64_t)earliest;
    }
    text_numbering_free(&boots);
    heap_free(offsets.items);
    return !merge->builder.failed;
}

static int compare_parts(const void *left, const void *right) {
    const Part *a = left, *b = right;
    ORDER_BY(a->process, b->process);
    ORDER_BY(a->moment, b->moment);
    ORDER_BY(a->input, b->input);
    return 0;
}

bool merge_find_processes(Merge *merge, MergeInput *inputs, size_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (!ARRAY_PUSH(merge->parts, (Part){.input = &inputs[i],
                                             .process = i,
                                             .covered_from = UINT64_MAX,
                                             .time = {UINT64_MAX, 0}}))
            return false;
    }
    Kinship kinship = {.merge = merge};
    bool ok = group_parts(&kinship) && line_up_clocks(merge);
    sort_items(merge->parts.items, count, sizeof(Part), compare_parts);
    uint64_t *moment = &merge->builder.trace->moment;
    for (size_t i = 0; i < count; i++)
        *moment = GREATER(*moment, merge->parts.items[i].moment + merge->parts.items[i].shift);
    heap_free(kinship.keys.keys);
    heap_free(kinship.holders.items);
    return ok;
}
