/* A span's begin and end are written together, so ties come out right if parents come first.
 * Times are steps on an incremental clock; one that would step back is written in full. */
#include "runtime/formats/perfetto/writer.h"

#include "runtime/base/text.h"
#include "runtime/formats/perfetto/protobuf.h"
#include "runtime/formats/perfetto/schema.h"

enum {
    PERFETTO_SEQUENCE = 1,
    PERFETTO_LATE_SHAPES = 4, /* so many in a row mean another thread's or ring's events */
    PERFETTO_TYPE_BYTES = 2,
    PERFETTO_ARROW_BYTES = 10,
    PERFETTO_KEPT_TRACK_BYTES = 64,
    PERFETTO_TEXT_BYTES = 2 * PRINT_BYTES_PER_BYTE * TIMELINE_MAX_STRING /* for a site or tracks */
};

/* A packet that is being written, and its one message. */
typedef struct Packet {
    char *body, *message;
} Packet;

ALWAYS_INLINE Packet packet_open_inline(char *at, uint32_t field) {
    char *body = wire_open(at, PB_TRACE_PACKET);
    return (Packet){
        body, wire_open(wire_number_inline(body, PB_PACKET_SEQUENCE, PERFETTO_SEQUENCE), field)};
}

static NEVER_INLINE Packet packet_open(char *at, uint32_t field) {
    return packet_open_inline(at, field);
}

static NEVER_INLINE char *message_close(char *body, char *end) {
    return wire_close(body, end);
}

static NEVER_INLINE char *packet_close(Packet packet, char *end) {
    return wire_close(packet.body, wire_close(packet.message, end));
}

/* ---- Time ---- */

/* Sets the incremental clock to 0. Every snapshot is the same, as none may be before another, even
 * where files are joined. */
static COLD char *put_clocks(PerfettoWriter *writer, char *at) {
    Packet packet = packet_open(at, PB_PACKET_CLOCK_SNAPSHOT);
    at = wire_number(packet.message, PB_SNAPSHOT_PRIMARY, PB_MONOTONIC_CLOCK);
    for (uint32_t own = 0; own < 2; own++) {
        char *clock = wire_open(at, PB_SNAPSHOT_CLOCK);
        at = wire_number(clock, PB_CLOCK_ID, own ? PB_OWN_CLOCK : PB_MONOTONIC_CLOCK);
        at = wire_number(wire_number(at, PB_CLOCK_TIMESTAMP, 0), PB_CLOCK_IS_INCREMENTAL, own);
        at = message_close(clock, at);
    }
    writer->time = writer->late_shapes = 0;
    return packet_close(packet, at);
}

/* The message has the event's type already. */
ALWAYS_INLINE Packet event_packet_open(PerfettoWriter *writer, char *at, uint64_t time,
                                       uint8_t type) {
    char *body = wire_open(at, PB_TRACE_PACKET);
    if (time >= writer->time) {
        at = wire_number_inline(body, PB_PACKET_TIMESTAMP, time - writer->time);
        writer->time = time;
    } else {
        at = wire_number(body, PB_PACKET_TIMESTAMP, time);
        at = wire_number_inline(at, PB_PACKET_CLOCK, PB_MONOTONIC_CLOCK);
    }
    at = wire_number_inline(at, PB_PACKET_SEQUENCE, PERFETTO_SEQUENCE);
    Packet packet = {body, wire_open(at, PB_PACKET_EVENT)};
    *wire_tag(packet.message, PB_EVENT_TYPE, WIRE_VARINT) = (char)type;
    return packet;
}

/* ---- Interning ---- */

/* `kind` is a field of InternedData. The text of a source is the address of its label. */
static COLD NEVER_INLINE char *put_interned(char *at, uint8_t kind, uint32_t id,
                                            TimelineText text) {
    Packet packet = packet_open(at, PB_PACKET_INTERNED);
    char *entry = wire_open(packet.message, kind);
    at = wire_number(entry, PB_ENTRY_ID, id);
    if (kind == PB_INTERNED_SOURCE) {
        const Label *site = (const Label *)(const void *)text.bytes;
        const char *file = site->text + site->name_length + 1;
        at = wire_text(at, PB_ENTRY_TEXT, drawing_text(file, site->file_length));
        at = wire_text(at, PB_SOURCE_FUNCTION,
                       drawing_text(file + site->file_length + 1, site->function_length));
        at = wire_number(at, PB_SOURCE_LINE, site->line);
    } else {
        at = wire_text(at, PB_ENTRY_TEXT, text);
    }
    return packet_close(packet, message_close(entry, at));
}

/* Much quicker than hash_text, and weaker: text that loses its place is only written again. */
static inline uint64_t fold_text(TimelineText text) {
    uint64_t folded = 0, word;
    if (text.length < sizeof word)
        return hash_text(text);
    for (size_t at = 0; at < text.length - sizeof word; at += sizeof word) {
        memcpy(&word, text.bytes + at, sizeof word);
        folded = (folded << 13 | folded >> 51) + word;
    }
    memcpy(&word, text.bytes + text.length - sizeof word, sizeof word);
    folded = (folded << 13 | folded >> 51) + word;
    return folded ^ folded >> 29;
}

/* An event's own text lasts only until the next event, so the table keeps a copy. When the room for
 * copies runs out, the table starts again, and text that is still in use is defined again. */
static COLD NEVER_INLINE const char *copy_for_table(PerfettoWriter *writer, TimelineText text) {
    InternTable *table = writer->interned;
    if (text.length > sizeof table->copies - table->copied_bytes) {
        memset(table->entries, 0, sizeof table->entries);
        table->copied_bytes = 0;
    }
    table->copied_bytes += text.length;
    return memcpy(table->copies + table->copied_bytes - text.length, text.bytes, text.length);
}

/* The text's id, after a packet at `*at` that defines it if need be. A label is known by its
 * address. Other text gets an id when its tag comes again, and until then this returns 0. */
ALWAYS_INLINE uint32_t intern_text_inline(PerfettoWriter *writer, char **at, uint8_t kind,
                                          TimelineText text, bool is_label) {
    _Static_assert(TIMELINE_MAX_STRING < 1 << 12, "a tag has 12 bits of length");
    uint64_t hash = ((is_label ? (uintptr_t)text.bytes : fold_text(text)) + kind) * HASH_SPREAD;
    Interned *seen = &writer->interned->entries[hash >> (64 - PERFETTO_INTERNED_BITS)];
    uint32_t tag = text.length | (uint32_t)text.cut << 12 | (uint32_t)kind << 13;
    if (!is_label)
        tag |= (uint32_t)(hash >> 38) << 18;
    if (seen->tag != tag ||
        (is_label ? seen->bytes != text.bytes
                  : seen->id != 0 && memcmp(seen->bytes, text.bytes, text.length) != 0)) {
        *seen = (Interned){NULL, 0, tag};
        if (!is_label)
            return 0;
    }
    if (UNLIKELY(seen->id == 0)) {
        const char *lasting = is_label ? text.bytes : copy_for_table(writer, text);
        *seen = (Interned){lasting, ++writer->last_id, tag};
        *at = put_interned(*at, kind, seen->id, text);
    }
    return seen->id;
}

static NEVER_INLINE uint32_t intern_text(PerfettoWriter *writer, char **at, uint8_t kind,
                                         TimelineText text, bool is_label) {
    return intern_text_inline(writer, at, kind, text, is_label);
}

/* The ids of an argument's text. */
typedef struct ArgIds {
    uint32_t key, value;
} ArgIds;

static ArgIds intern_arg(PerfettoWriter *writer, char **at, const TimelineField *arg) {
    ArgIds ids = {arg->label != 0 ? intern_text_inline(writer, at, PB_INTERNED_KEY, arg->key, true)
                                  : intern_text(writer, at, PB_INTERNED_KEY, arg->key, false),
                  0};
    if (arg->value.flags & DRAWING_VALUE_CONSTANT)
        ids.value = intern_text_inline(writer, at, PB_INTERNED_STRING,
                                       drawing_value_text(arg->value), true);
    else if (arg->value.type == TIMELINE_TYPE_STRING && !(arg->value.flags & DRAWING_VALUE_PASSING))
        ids.value = intern_text_inline(writer, at, PB_INTERNED_STRING,
                                       drawing_value_text(arg->value), false);
    return ids;
}

static char *put_annotation(char *at, const TimelineField *arg, ArgIds ids) {
    TimelineValue value = arg->value;
    char *body = wire_open(at, PB_EVENT_ANNOTATION);
    at = ids.key ? wire_number_inline(body, PB_ANNOTATION_NAME_ID, ids.key)
                 : wire_text(body, PB_ANNOTATION_NAME, arg->key);
    if (value.type == TIMELINE_TYPE_INT)
        at = wire_number_inline(at, PB_ANNOTATION_INT, value.as.bits);
    else if (ids.value)
        at = wire_number_inline(at, PB_ANNOTATION_STRING_ID, ids.value);
    else if (value.type == TIMELINE_TYPE_STRING)
        at = wire_text(at, PB_ANNOTATION_STRING, drawing_value_text(value));
    else if (value.type == TIMELINE_TYPE_DOUBLE)
        at = wire_fixed(at, PB_ANNOTATION_DOUBLE, value.as.bits);
    else if (value.type == TIMELINE_TYPE_BOOL)
        at = wire_number(at, PB_ANNOTATION_BOOL, value.as.bits != 0);
    else
        at = wire_text(at, PB_ANNOTATION_JSON,
                       value.type == TIMELINE_TYPE_JSON ? drawing_value_text(value)
                                                        : drawing_text("null", 4));
    return wire_close(body, at);
}

/* ---- Tracks ---- */

/* Short, unless other files must agree on it. Only an async operation's is odd. */
static uint64_t track_uuid(const Canvas *canvas, const Track *lane, bool is_async) {
    return 2 * (canvas->layout.joinable ? lane->key / 2 : (uint64_t)lane->number) + is_async;
}

static char *put_process_track(Canvas *canvas, char *at, const TimelineTrace *trace,
                               uint32_t isolate, Track *process) {
    if (!at || !canvas_find_process(canvas, isolate, process))
        return NULL;
    if (!process->is_new)
        return at;
    Packet packet = packet_open(at, PB_PACKET_TRACK);
    at = wire_number(packet.message, PB_TRACK_UUID, track_uuid(canvas, process, false));
    char *body = wire_open(at, PB_TRACK_PROCESS);
    at = wire_number(body, PB_PROCESS_ID, canvas_process_id(isolate));
    at = wire_text(at, PB_PROCESS_NAME, canvas_process_name(canvas, trace, isolate));
    return packet_close(packet, message_close(body, at));
}

static COLD char *put_thread(Canvas *canvas, char *at, const Shape *shape) {
    const ThreadName *thread = trace_find_thread(shape->trace, slot_thread(shape->slot));
    char *body = wire_open(at, PB_TRACK_THREAD);
    at = wire_number(body, PB_PROCESS_ID, canvas_process_id(slot_isolate(shape->slot)));
    at = wire_number(at, PB_THREAD_ID, slot_thread(shape->slot));
    at = message_close(body, wire_text(at, PB_THREAD_NAME, canvas_lane_name(canvas, shape)));
    if (!thread)
        return at;
    body = wire_open(at, PB_TRACK_DESCRIPTION);
    return message_close(body, print_unsigned(stpcpy(body, OWN_THREAD_DESCRIPTION), thread->os_id));
}

/* All but its own id. Viewers ignore the rank and the merge key, since no track asks for their use.
 */
static NEVER_INLINE char *put_track_fields(Canvas *canvas, char *at, const Shape *shape,
                                           const Track *process) {
    at = wire_number(at, PB_TRACK_PARENT, track_uuid(canvas, process, false));
    if (canvas_is_on_thread(shape))
        return put_thread(canvas, at, shape);
    at = wire_text(at, PB_TRACK_NAME, canvas_lane_name(canvas, shape));
    if (shape->lane == LANE_THREAD || shape->lane == LANE_NAMED)
        at = wire_number(at, PB_TRACK_RANK, shape_row(shape));
    if (shape->lane != LANE_NAMED)
        at = wire_number(at, PB_TRACK_MERGE_KEY, slot_thread(shape->slot));
    if (shape->kind == SHAPE_COUNTER)
        at = wire_text(at, PB_TRACK_COUNTER, drawing_text("", 0));
    return at;
}

static NEVER_INLINE char *put_track(Canvas *canvas, char *at, const Shape *shape, uint64_t uuid) {
    Track process;
    at = put_process_track(canvas, at, shape->trace, slot_isolate(shape->slot), &process);
    if (!at)
        return NULL;
    Packet packet = packet_open(at, PB_PACKET_TRACK);
    at = wire_number(packet.message, PB_TRACK_UUID, uuid);
    return packet_close(packet, put_track_fields(canvas, at, shape, &process));
}

/* An async operation or a counter may be all that a thread records, and it still needs its name. */
static NEVER_INLINE char *put_thread_of(Canvas *canvas, char *at, Shape shape) {
    shape.kind = SHAPE_INSTANT;
    shape.lane = LANE_THREAD;
    shape.in.placed = NULL;
    Track lane;
    if (!at || !canvas_find_lane(canvas, &shape, &lane))
        return NULL;
    return lane.is_new ? put_track(canvas, at, &shape, track_uuid(canvas, &lane, false)) : at;
}

/* ---- Events ---- */

/* What comes before an event's arguments: its track unless it is async, then its site, but
 * not a copied name. */
typedef struct EventStart {
    const char *bytes;
    size_t length, track_length;
} EventStart;

/* A prefix's detail is the length of its track. An async event has none there, so a begin's is the
 * length of the fields that declare its track, which end the prefix. */
static inline EventStart start_from_prefix(const Prefix *prefix, bool is_async) {
    return is_async ? (EventStart){prefix->bytes, prefix->length - prefix->detail, 0}
                    : (EventStart){prefix->bytes, prefix->length, prefix->detail};
}

/* The start lies in `room`, and `scratch` has room for a track. */
static NEVER_INLINE void keep_event_start(Canvas *canvas, const Shape *shape,
                                          const PrefixSearch *search,
                                          char room[CANVAS_PREFIX_BYTES], const EventStart *start,
                                          char *scratch) {
    size_t detail = start->track_length;
    char *end = room + start->length;
    Track process;
    if (shape->kind == SHAPE_ASYNC_BEGIN &&
        canvas_find_process(canvas, slot_isolate(shape->slot), &process)) {
        size_t length = (size_t)(put_track_fields(canvas, scratch, shape, &process) - scratch);
        detail = length <= PERFETTO_KEPT_TRACK_BYTES ? length : 0;
        end = print_bytes(end, scratch, detail);
    }
    canvas_keep_prefix(canvas, search, (uint32_t)detail, room, end);
}

/* Declares the shape's track at `at` if it is new. */
static char *find_track(Canvas *canvas, char *at, const Shape *shape, uint64_t *uuid) {
    Track lane;
    if (!at || !canvas_find_lane(canvas, shape, &lane))
        return NULL;
    *uuid = track_uuid(canvas, &lane, shape->lane == LANE_ASYNC);
    bool is_new =
        lane.is_new || shape->kind == SHAPE_ASYNC_BEGIN ||
        (shape->kind == SHAPE_ASYNC_INSTANT && canvas_async_begin(canvas, shape)->is_hidden);
    return is_new ? put_track(canvas, at, shape, *uuid) : at;
}

static inline bool event_has_name(const Shape *shape) {
    return shape->kind != SHAPE_COUNTER && shape->kind != SHAPE_ASYNC_END;
}

/* Interns what the shape needs at `at`, and makes the start of its event in `room`. */
static char *intern_site(PerfettoWriter *writer, const Drawing *drawing, char *at,
                         const Shape *shape, char room[CANVAS_PREFIX_BYTES], EventStart *start) {
    char *end = room + start->track_length;
    if (shape->kind != SHAPE_ASYNC_END)
        end = wire_number(end, PB_EVENT_CATEGORY_ID,
                          intern_text(writer, &at, PB_INTERNED_CATEGORY, drawing->category, true));
    if (event_has_name(shape) && drawing->name_is_label)
        end = wire_number(end, PB_EVENT_NAME_ID,
                          intern_text(writer, &at, PB_INTERNED_NAME, drawing->name, true));
    if (drawing->site) {
        TimelineText site = {(const char *)drawing->site, 0, false};
        end = wire_number(end, PB_EVENT_SOURCE_ID,
                          intern_text(writer, &at, PB_INTERNED_SOURCE, site, true));
    }
    start->length = (size_t)(end - room);
    return at;
}

static NEVER_INLINE char *put_counter_value(char *at, const Slot *slot) {
    TimelineValue value = timeline_uint(slot->value);
    if (slot_kind(slot) == SLOT_KIND_COUNTER_UINT && value.as.integer < 0)
        value.as.real = (double)slot->value;
    else if (slot_kind(slot) != SLOT_KIND_COUNTER_DOUBLE)
        return wire_number(at, PB_EVENT_COUNT, value.as.bits);
    return wire_fixed(at, PB_EVENT_DOUBLE_COUNT, value.as.bits);
}

static char *put_flow_ids(char *at, const Shape *shape) {
    for (size_t index = 0; index < shape->arrow_count; index++) {
        const ArrowEnd *arrow = &shape->arrows[index];
        for (uint32_t i = 0; i < arrow->count; i++)
            at =
                wire_fixed(at, arrow->is_source ? PB_EVENT_FLOW : PB_EVENT_FLOW_END, arrow->id + i);
    }
    return at;
}

static char *reserve_event(Canvas *canvas, const Shape *shape, bool described) {
    size_t more = 0;
    for (size_t i = 0; i < shape->arrow_count; i++)
        more += PERFETTO_ARROW_BYTES * (size_t)shape->arrows[i].count;
    return described ? canvas_reserve_drawing(canvas, PERFETTO_TEXT_BYTES + more)
                     : canvas_reserve(canvas, PERFETTO_TEXT_BYTES + more);
}

/* Viewers ignore this. It tells our reader that an instant is a span of no length, or else that it
 * is no log, though it has the argument "level". */
static COLD NEVER_INLINE char *put_instant_mark(char *at, bool is_span) {
    char *legacy = wire_open(at, PB_EVENT_LEGACY);
    return message_close(legacy, is_span ? wire_number(legacy, PB_LEGACY_DURATION_US, 0) : legacy);
}

/* An event's packet, up to its arguments. */
ALWAYS_INLINE Packet event_open(PerfettoWriter *writer, char **at, const Shape *shape,
                                const EventStart *start) {
    static const uint8_t types[] = {
        [SHAPE_SPAN] = PB_TYPE_BEGIN,      [SHAPE_OPEN_SPAN] = PB_TYPE_BEGIN,
        [SHAPE_INSTANT] = PB_TYPE_INSTANT, [SHAPE_ASYNC_BEGIN] = PB_TYPE_BEGIN,
        [SHAPE_ASYNC_END] = PB_TYPE_END,   [SHAPE_ASYNC_INSTANT] = PB_TYPE_INSTANT,
        [SHAPE_COUNTER] = PB_TYPE_COUNTER, [SHAPE_LANDING] = PB_TYPE_INSTANT};
    writer->late_shapes = shape->end < writer->time ? writer->late_shapes + 1 : 0;
    if (UNLIKELY(writer->late_shapes == PERFETTO_LATE_SHAPES))
        *at = put_clocks(writer, *at);
    /* Viewers take a span of no length as an instant, whichever format it comes in. */
    bool is_empty = shape->kind == SHAPE_SPAN && shape->end == shape->start;
    Packet packet = event_packet_open(writer, *at, shape->start,
                                      is_empty ? PB_TYPE_INSTANT : types[shape->kind]);
    memcpy(packet.message + PERFETTO_TYPE_BYTES, start->bytes, PRINT_SLACK);
    *at = packet.message + PERFETTO_TYPE_BYTES + start->length;
    if (UNLIKELY(is_empty))
        *at = put_instant_mark(*at, true);
    return packet;
}

/* The rest of that packet, and the one that ends a span. `usage` is NULL if it has no thread time.
 */
ALWAYS_INLINE char *event_close(PerfettoWriter *writer, char *at, Packet packet, const Shape *shape,
                                const EventStart *start, const Usage *usage) {
    if (shape->kind == SHAPE_COUNTER)
        at = put_counter_value(at, shape->slot);
    uint64_t thread_us = usage ? usage->figures[USAGE_CLOCK_NS] / 1000 : 0;
    if (usage)
        at = wire_number(at, PB_EVENT_THREAD_TIME_US, thread_us);
    at = wire_close(packet.body, wire_close(packet.message, at));
    if (shape->end == shape->start)
        return at;
    packet = event_packet_open(writer, at, shape->end, PB_TYPE_END);
    at = packet.message + PERFETTO_TYPE_BYTES;
    memcpy(at, start->bytes, PRINT_SLACK / 2);
    at += start->track_length;
    if (usage)
        at = wire_number(at, PB_EVENT_THREAD_TIME_US,
                         thread_us + usage->figures[USAGE_CPU_NS] / 1000);
    return wire_close(packet.body, wire_close(packet.message, at));
}

static NEVER_INLINE char *put_full_event(PerfettoWriter *writer, Canvas *canvas, const Shape *shape,
                                         const PrefixSearch *search) {
    const Drawing *drawing = &canvas->drawing;
    bool is_async = shape->lane == LANE_ASYNC;
    char *at = reserve_event(canvas, shape, search->described);
    uint64_t uuid = 0;
    if (!search->found && (is_async || shape->lane == LANE_COUNTER))
        at = put_thread_of(canvas, at, *shape);
    if (!search->found || is_async)
        at = find_track(canvas, at, shape, &uuid);
    if (!at)
        return NULL;
    char room[CANVAS_PREFIX_BYTES];
    EventStart start =
        search->found ? start_from_prefix(search->found, is_async) : (EventStart){.bytes = room};
    if (!search->found) {
        if (!is_async)
            start.track_length = (size_t)(wire_number(room, PB_EVENT_TRACK, uuid) - room);
        at = intern_site(writer, drawing, at, shape, room, &start);
        if (drawing->name_is_label ||
            shape->kind != SHAPE_COUNTER) /* whose name chooses its track */
            keep_event_start(canvas, shape, search, room, &start, at);
    }
    bool lacks_name = !(search->found && search->found->is_bare) && !drawing->name_is_label &&
                      event_has_name(shape);
    uint32_t name_id =
        lacks_name ? intern_text_inline(writer, &at, PB_INTERNED_NAME, drawing->name, false) : 0;
    ArgIds ids[DRAWING_MAX_ARGS];
    size_t arg_count = search->described ? drawing->arg_count : 0;
    for (size_t i = 0; i < arg_count; i++)
        ids[i] = intern_arg(writer, &at, &drawing->args[i]);

    Packet packet = event_open(writer, &at, shape, &start);
    if (is_async)
        at = wire_number_inline(at, PB_EVENT_TRACK, uuid);
    if (lacks_name)
        at = name_id ? wire_number(at, PB_EVENT_NAME_ID, name_id)
                     : wire_text(at, PB_EVENT_NAME, drawing->name);
    for (size_t i = 0; i < arg_count; i++)
        at = put_annotation(at, &drawing->args[i], ids[i]);
    if (arg_count != 0 && drawing_resembles_log(drawing, shape))
        at = put_instant_mark(at, false);
    bool has_thread_time = arg_count != 0 && drawing_has_thread_time(drawing, shape);
    return event_close(writer, put_flow_ids(at, shape), packet, shape, &start,
                       has_thread_time ? &drawing->usage : NULL);
}

/* The short way for a begin or an end whose prefix says it all. */
static inline char *put_bare_async_event(PerfettoWriter *writer, Canvas *canvas, char *at,
                                         const Shape *shape, const Prefix *prefix) {
    uint64_t uuid = track_uuid(canvas, &(Track){.number = canvas_async_number(shape)}, true);
    EventStart start = start_from_prefix(prefix, true);
    if (shape->kind == SHAPE_ASYNC_BEGIN) {
        Packet track = packet_open_inline(at, PB_PACKET_TRACK);
        at = wire_number_inline(track.message, PB_TRACK_UUID, uuid);
        memcpy(at, prefix->bytes + start.length, PERFETTO_KEPT_TRACK_BYTES);
        at = wire_close(track.body, wire_close(track.message, at + prefix->detail));
    }
    Packet packet = event_open(writer, &at, shape, &start);
    at = wire_number_inline(at, PB_EVENT_TRACK, uuid);
    return wire_close(packet.body, wire_close(packet.message, at));
}

static inline bool needs_full_event(const Canvas *canvas, const Shape *shape,
                                    const PrefixSearch *search) {
    return search->described || shape->arrow_count != 0 ||
           (shape->lane == LANE_ASYNC &&
            (canvas->layout.joinable ||
             (shape->kind != SHAPE_ASYNC_END && search->found->detail == 0)));
}

static inline bool write_perfetto_shape(PerfettoWriter *writer, Canvas *canvas,
                                        const Shape *shape) {
    PrefixSearch search = canvas_take_up(canvas, shape);
    char *at;
    if (needs_full_event(canvas, shape, &search)) {
        at = put_full_event(writer, canvas, shape, &search);
    } else if (!(at = canvas_reserve(canvas, CANVAS_SHAPE_BYTES))) {
        return false;
    } else if (shape->lane == LANE_ASYNC) {
        at = put_bare_async_event(writer, canvas, at, shape, search.found);
    } else {
        EventStart start = start_from_prefix(search.found, false);
        Packet packet = event_open(writer, &at, shape, &start);
        at = event_close(writer, at, packet, shape, &start, NULL);
    }
    if (at)
        canvas_commit(canvas, at);
    return at != NULL;
}

/* ---- The file ---- */

/* Returns where the entry's body starts. */
static COLD char *metadata_entry_open(char **at, const TimelineIsolateInfo *isolate,
                                      const char *key) {
    char *body = wire_open(*at, PB_CHROME_METADATA), *name = wire_open(body, PB_METADATA_NAME);
    char *end = stpcpy(name, OWN_METADATA_PREFIX);
    if (isolate)
        end = stpcpy(print_unsigned(stpcpy(end, "isolate."), isolate->id), ".");
    *at = message_close(name, stpcpy(end, key));
    return body;
}

/* The main facts of a trace or an isolate, each under "timeline.KEY" or "timeline.isolate.ID.KEY".
 * Viewers stretch their axis to the packet's time, so it has that of an event. */
static COLD char *put_metadata(const PerfettoWriter *writer, char *at, FactKind kind,
                               const void *item) {
    if (!writer->has_metadata)
        return at;
    Packet packet = packet_open(at, PB_PACKET_CHROME_EVENTS);
    at = packet.message;
    if (kind == FACTS_OF_TRACE) {
        char *body = metadata_entry_open(&at, NULL, "libtimeline");
        at = message_close(body, wire_text(at, PB_METADATA_STRING, text_of(TIMELINE_VERSION)));
    }
    for (const FactMember *member = fact_list(kind)->members; member->key; member++) {
        if (!member->is_always_written)
            continue;
        char *body = metadata_entry_open(&at, kind == FACTS_OF_TRACE ? NULL : item, member->key);
        at = member->type == FACT_TEXT
                 ? wire_text(at, PB_METADATA_STRING,
                             drawing_text((const char *)item + member->offset, member->size))
                 : wire_number(at, PB_METADATA_INT, fact_bits(member, item));
        at = message_close(body, at);
    }
    at = wire_number(message_close(packet.message, at), PB_PACKET_TIMESTAMP, writer->metadata_time);
    return message_close(packet.body, wire_number(at, PB_PACKET_CLOCK, PB_MONOTONIC_CLOCK));
}

static COLD char *put_facts(char *at, const char *key, const OutputBuffer *text) {
    Packet packet = packet_open(at, PB_PACKET_ATTRIBUTES);
    char *entry = wire_open(packet.message, PB_ATTRIBUTES_ENTRY);
    at = wire_text(entry, PB_ATTRIBUTE_KEY, text_of(key));
    at = wire_text(at, PB_ATTRIBUTE_STRING,
                   (TimelineText){text->items ? text->items : "", (uint32_t)text->count, false});
    return packet_close(packet, message_close(entry, at));
}

/* An empty window has no metadata: it would stretch the axis of those that it is joined to. */
static COLD void choose_metadata_time(PerfettoWriter *writer, Canvas *canvas) {
    const Layout *layout = &canvas->layout;
    Shape first = {0};
    writer->has_metadata = shapes_next(&canvas->shapes, &first) || !layout->joinable;
    writer->metadata_time = first.slot || !layout->has_samples ? first.start : layout->first;
    shapes_start(&canvas->shapes, layout, HOLDS_SHAPES);
}

/* An empty part of the facts goes first, so that a file which lacks the rest is known to be cut. */
static COLD bool start_perfetto(PerfettoWriter *writer, Canvas *canvas) {
    writer->interned = heap_allocate(sizeof *writer->interned);
    char *at = canvas_reserve(canvas, PERFETTO_TEXT_BYTES);
    if (!writer->interned || !at)
        return false;
    memset(writer->interned, 0, offsetof(InternTable, copies));
    choose_metadata_time(writer, canvas);
    Packet packet = packet_open(at, PB_PACKET_DEFAULTS);
    at = message_close(packet.message, wire_number(packet.message, PB_PACKET_CLOCK, PB_OWN_CLOCK));
    at = message_close(packet.body, wire_number(at, PB_PACKET_FLAGS, PB_STATE_CLEARED));
    TimelineTrace whole = facts_of_export(&canvas->layout);
    at = put_metadata(writer, put_clocks(writer, at), FACTS_OF_TRACE, &whole);
    canvas_commit(canvas, put_facts(at, OWN_FACTS_PART, &writer->facts_text));
    writer->part++;
    return true;
}

static COLD bool write_perfetto_isolate(PerfettoWriter *writer, Canvas *canvas) {
    const TimelineTrace *trace;
    const TimelineIsolateInfo *isolate = canvas_next_isolate(canvas, &trace);
    if (!isolate) {
        writer->part++;
        return true;
    }
    TimelineIsolateInfo facts =
        facts_of_isolate(&canvas->layout, trace, (size_t)(isolate - trace->isolates.items));
    char *at = put_process_track(canvas, canvas_reserve(canvas, PERFETTO_TEXT_BYTES), trace,
                                 isolate->id, &(Track){0});
    if (at)
        canvas_commit(canvas, put_metadata(writer, at, FACTS_OF_ISOLATES, &facts));
    return at != NULL;
}

static NEVER_INLINE bool write_perfetto_events(PerfettoWriter *writer, Canvas *canvas) {
    for (Shape shape; shapes_next(&canvas->shapes, &shape);) {
        if (!write_perfetto_shape(writer, canvas, &shape))
            return false;
        if (canvas_is_full(canvas))
            return true;
    }
    writer->part++;
    return true;
}

static COLD bool write_perfetto_sample(PerfettoWriter *writer, Canvas *canvas) {
    const PathSample *sample;
    if (!stack_writer_next(&writer->stacks, &canvas->layout, &sample))
        return false;
    if (!sample) {
        writer->part++;
        return true;
    }
    Shape on_thread = {.trace = canvas->layout.traces[writer->stacks.next_trace - 1],
                       .slot = &(Slot){.owner = sample->owner}};
    char *at = put_thread_of(canvas, canvas_reserve(canvas, PERFETTO_TEXT_BYTES), on_thread);
    if (at)
        canvas_commit(canvas, at);
    return at && stack_writer_put(&writer->stacks, canvas, sample);
}

static COLD bool write_perfetto_facts(PerfettoWriter *writer, Canvas *canvas) {
    OutputBuffer *text = &writer->facts_text;
    text->count = 0;
    while (writer->facts.kind != FACT_KINDS && text->count < CANVAS_PIECE_BYTES / 4) {
        if (!facts_write_more(&writer->facts, &canvas->layout, text))
            return false;
    }
    bool is_last = writer->facts.kind == FACT_KINDS;
    char *at = canvas_reserve(canvas, CANVAS_SHAPE_BYTES + text->count);
    if (!at || (is_last && !ARRAY_PUSH(*text, '}')))
        return false;
    canvas_commit(canvas, put_facts(at, is_last ? OWN_FACTS_LAST : OWN_FACTS_PART, text));
    writer->part += is_last;
    return true;
}

bool perfetto_writer_fill(PerfettoWriter *writer, Canvas *canvas) {
    bool ok = true;
    while (ok && writer->part != PERFETTO_PART_DONE && !canvas_is_full(canvas)) {
        if (writer->part == PERFETTO_PART_START)
            ok = start_perfetto(writer, canvas);
        else if (writer->part == PERFETTO_PART_ISOLATES)
            ok = write_perfetto_isolate(writer, canvas);
        else if (writer->part == PERFETTO_PART_EVENTS)
            ok = write_perfetto_events(writer, canvas);
        else if (writer->part == PERFETTO_PART_SAMPLES)
            ok = write_perfetto_sample(writer, canvas);
        else
            ok = write_perfetto_facts(writer, canvas);
    }
    return ok;
}

COLD void perfetto_writer_close(PerfettoWriter *writer) {
    heap_free(writer->interned);
    heap_free(writer->facts_text.items);
    stack_writer_close(&writer->stacks);
    sampled_facts_free(&writer->facts.sampled);
}
