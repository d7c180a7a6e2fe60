#include "runtime/formats/perfetto/reading/sequences.h"

void sequences_free(Sequences *sequences) {
    heap_free(sequences->ids.keys);
    heap_free(sequences->entry_ids.keys);
    heap_free(sequences->clock_ids.keys);
    heap_free(sequences->all.items);
    heap_free(sequences->entries.items);
    heap_free(sequences->clocks.items);
    text_numbering_free(&sequences->texts);
}

Sequence *sequences_find(Sequences *sequences, uint64_t id) {
    uint32_t number = numbering_add(&sequences->ids, id, 0);
    bool found = number < sequences->all.count ||
                 (number != NO_NUMBER &&
                  ARRAY_PUSH(sequences->all, (Sequence){.number = number, .lacks_state = true}));
    return found ? &sequences->all.items[number] : NULL;
}

void sequence_clear(Sequence *sequence) {
    *sequence = (Sequence){.number = sequence->number, .clears = sequence->clears + 1};
}

void sequence_read_defaults(Sequence *sequence, Message defaults) {
    Field fields[PB_PACKET_CLOCK + 1], of_events[PB_EVENT_TRACK + 1];
    message_unpack(defaults, fields, COUNT_OF(fields));
    message_unpack(fields[PB_DEFAULTS_EVENT].body, of_events, COUNT_OF(of_events));
    sequence->default_clock = fields[PB_PACKET_CLOCK].value;
    sequence->default_track = of_events[PB_EVENT_TRACK].value;
}

/* ---- Interning ---- */

static uint32_t entry_scope(const Sequence *sequence, uint32_t kind) {
    return sequence->number * (PB_INTERNED_STRING + 1) + kind;
}

static bool keep_text(Sequences *sequences, const Field *field, TimelineText *kept) {
    *kept = field_text(field);
    uint32_t number = text_numbering_add(&sequences->texts, kept->bytes, kept->length);
    if (number != NO_NUMBER)
        kept->bytes = sequences->texts.texts.items[number].bytes;
    return number != NO_NUMBER;
}

bool sequences_read_entry(Sequences *sequences, Message message, InternedEntry *entry,
                          uint64_t *id) {
    Field fields[PB_SOURCE_LINE + 1];
    message_unpack(message, fields, COUNT_OF(fields));
    TimelineText text, function;
    if (!keep_text(sequences, &fields[PB_ENTRY_TEXT], &text) ||
        !keep_text(sequences, &fields[PB_SOURCE_FUNCTION], &function))
        return false;
    *entry = (InternedEntry){text, function.bytes, (uint32_t)fields[PB_SOURCE_LINE].value, 0};
    *id = fields[PB_ENTRY_ID].value;
    return true;
}

bool sequence_read_interned(Sequences *sequences, const Sequence *sequence, Message interned) {
    for (Field field; message_next(&interned, &field);) {
        if (field.number > PB_INTERNED_SOURCE && field.number != PB_INTERNED_STRING)
            continue;
        InternedEntry entry;
        uint64_t id;
        if (!sequences_read_entry(sequences, field.body, &entry, &id))
            return false;
        uint32_t number =
            numbering_add(&sequences->entry_ids, id, entry_scope(sequence, field.number));
        if (number == NO_NUMBER || !ARRAY_REACH(sequences->entries, number))
            return false;
        entry.clears = sequence->clears;
        sequences->entries.items[number] = entry;
    }
    return true;
}

const InternedEntry *sequence_look_up(const Sequences *sequences, const Sequence *sequence,
                                      uint32_t kind, uint64_t id) {
    uint32_t number = numbering_find(&sequences->entry_ids, id, entry_scope(sequence, kind));
    const InternedEntry *entry = number != NO_NUMBER ? &sequences->entries.items[number] : NULL;
    return entry && entry->clears == sequence->clears ? entry : NULL;
}

/* ---- Clocks ---- */

typedef struct ClockReading {
    uint64_t id, unit_ns, time;
    bool is_incremental;
} ClockReading;

static bool next_reading(Message *snapshot, ClockReading *reading) {
    for (Field field, clock[PB_CLOCK_UNIT_NS + 1]; message_next(snapshot, &field);) {
        if (field.number != PB_SNAPSHOT_CLOCK)
            continue;
        message_unpack(field.body, clock, COUNT_OF(clock));
        uint64_t unit_ns = GREATER(clock[PB_CLOCK_UNIT_NS].value, 1);
        *reading = (ClockReading){clock[PB_CLOCK_ID].value, unit_ns,
                                  clock[PB_CLOCK_TIMESTAMP].value * unit_ns,
                                  clock[PB_CLOCK_IS_INCREMENTAL].value != 0};
        return true;
    }
    return false;
}

bool sequence_read_snapshot(Sequences *sequences, const Sequence *sequence, Message snapshot) {
    uint64_t readings[PB_OWN_CLOCK] = {0};
    ClockReading reading, of_system = {0};
    size_t system_clocks = 0;
    for (Message rest = snapshot; next_reading(&rest, &reading);) {
        if (reading.id == 0 || reading.id >= PB_OWN_CLOCK)
            continue;
        readings[reading.id] = reading.time;
        if (system_clocks++ == 0 || reading.id == sequences->trace_clock)
            of_system = reading;
    }
    if (system_clocks > 1)
        memcpy(sequences->readings, readings, sizeof readings);
    while (system_clocks != 0 && next_reading(&snapshot, &reading)) {
        if (reading.id < PB_OWN_CLOCK)
            continue;
        uint32_t number = numbering_add(&sequences->clock_ids, reading.id, sequence->number);
        if (number == NO_NUMBER || !ARRAY_REACH(sequences->clocks, number))
            return false;
        sequences->clocks.items[number] =
            (SequenceClock){reading.unit_ns, reading.time, reading.time - of_system.time,
                            (uint32_t)of_system.id, reading.is_incremental};
    }
    return true;
}

bool sequence_take_time(Sequences *sequences, const Sequence *sequence, uint64_t clock_id,
                        uint64_t timestamp, uint64_t *time) {
    *time = timestamp;
    if (clock_id >= PB_OWN_CLOCK) {
        uint32_t number = numbering_find(&sequences->clock_ids, clock_id, sequence->number);
        if (number == NO_NUMBER)
            return false;
        SequenceClock *clock = &sequences->clocks.items[number];
        clock->latest_ns =
            timestamp * clock->unit_ns + (clock->is_incremental ? clock->latest_ns : 0);
        *time = clock->latest_ns - clock->ahead_ns;
        clock_id = clock->system_clock;
    }
    if (clock_id == 0)
        clock_id = PB_BOOT_CLOCK;
    if (sequences->trace_clock == 0)
        sequences->trace_clock = (uint32_t)clock_id;
    const uint64_t *readings = sequences->readings;
    *time += readings[sequences->trace_clock] - readings[clock_id];
    return clock_id == sequences->trace_clock ||
           (readings[clock_id] != 0 && readings[sequences->trace_clock] != 0);
}
