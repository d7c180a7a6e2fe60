/* Undoes what formats/drawing does to an event: the arguments that it adds become flags, cells and
 * kinds again, and the lanes that it makes up become frames, named lanes and rows of threads. */
#include "runtime/formats/drawing/drawing.h"
#include "runtime/formats/import/state.h"
#include "runtime/model/events.h"

#include <stdlib.h>

/* The arguments that a drawing adds. */
typedef enum AddedKey {
    ADDED_UNWOUND,
    ADDED_SUSPENDED,
    ADDED_EARLIER_NS,
    ADDED_ASLEEP_NS,
    ADDED_ABANDONED,
    ADDED_LEVEL,
    ADDED_POOL,
    ADDED_COLOUR,
    ADDED_USAGE, /* the first of its figures */
    ADDED_KEYS = ADDED_USAGE + USAGE_FIGURES
} AddedKey;

static const char *const added_keys[ADDED_KEYS] = {"unwound",   "suspended", "earlier_ns",
                                                   "asleep_ns", "abandoned", "level",
                                                   "pool",      "colour",    DRAWING_USAGE_KEYS};

bool key_may_be_added(TimelineText key) {
    for (size_t i = 0; key.length != 0 && i < ADDED_KEYS; i++) {
        if (key.bytes[0] == added_keys[i][0] && text_is(key, added_keys[i]))
            return true;
    }
    return false;
}

/* ---- Lanes ---- */

/* The name without the number of its row, as in "GPU (2)". */
static TimelineLabel name_of_first_row(TraceBuilder *builder, TimelineLabel label) {
    TimelineText name = builder_text(builder, label);
    const char *bracket = strrchr(name.bytes, '(');
    char *end;
    if (!bracket || bracket == name.bytes || bracket[-1] != ' ' ||
        strtoul(bracket + 1, &end, 10) < 2 || strcmp(end, ")") != 0)
        return label;
    name.length = (uint32_t)(bracket - 1 - name.bytes);
    return builder_label(builder, name, NULL);
}

/* Where a file states no rows, "NAME (2)" is taken for one if NAME came before it. */
static void guess_row(Importer *importer, Owner *lane, const Numbering *names,
                      const uint32_t *named) {
    TimelineLabel first_name = name_of_first_row(&importer->builder, lane->name);
    uint32_t number = numbering_find(names, lane->process, first_name);
    if (first_name == lane->name || number == NO_NUMBER)
        return;
    const Owner *first = &importer->threads.all.items[named[number]];
    if (lane->drawn.is_threadless || lane->os_id == first->os_id) {
        lane->drawn.is_threadless = first->drawn.is_threadless;
        lane->drawn.row = 1;
        lane->first_row = named[number];
    }
}

void undraw_lanes(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    Numbering names = {0};
    ARRAY_OF(uint32_t) named = {0};
    for (uint32_t i = 0; importer->is_ours && i < importer->threads.all.count && !builder->failed;
         i++) {
        Owner *lane = &importer->threads.all.items[i];
        uint32_t number = numbering_add(&names, lane->process, lane->name);
        if (!note_allocation(importer, number != NO_NUMBER && ARRAY_REACH(named, number)))
            break;
        named.items[number] = i;
        if (!lane->drawn.states_row)
            guess_row(importer, lane, &names, named.items);
        if (!lane->drawn.states_row && lane->os_id == 0 &&
            text_starts_with(builder_text(builder, lane->name), "Frames: "))
            lane->role = OWNER_FRAMES;
        else if (lane->drawn.is_threadless)
            lane->role = OWNER_NAMED_LANE;
        else if (lane->drawn.row != 0)
            lane->role = OWNER_FURTHER_ROW;
        if (lane->role == OWNER_NAMED_LANE && lane->drawn.row != 0)
            lane->name = name_of_first_row(builder, lane->name);
    }
    heap_free(names.keys);
    heap_free(named.items);
}

/* ---- Arguments ---- */

/* An event, and its cell for each AddedKey, or NULL. */
typedef struct Drawn {
    Slot *slot;
    Word *cells[ADDED_KEYS];
} Drawn;

static bool find_added_cells(Drawn *event, const TimelineLabel *keys) {
    bool has_any = false;
    Word *end = (Word *)(event->slot + slot_size(event->slot));
    for (Word *cell = (Word *)(event->slot + 1); cell < end; cell += cell_size(*cell)) {
        for (size_t i = 0; i < ADDED_KEYS && cell_type(*cell) != CELL_TIMED; i++) {
            if (cell_key(*cell) == keys[i] && keys[i] != 0) {
                event->cells[i] = cell;
                has_any = true;
            }
        }
    }
    return has_any;
}

static bool has_type(const Word *cell, TimelineType type) {
    return cell && cell_type(*cell) == cell_type_of(type);
}

static TimelineText text_in(const Word *cell) {
    return has_type(cell, TIMELINE_TYPE_STRING)
               ? (TimelineText){(const char *)(cell + 1), cell_length(*cell), false}
               : text_of("");
}

static void erase_cell(Word *cell) {
    memset(cell, 0, cell_size(*cell) * sizeof *cell);
}

static void set_kind(Slot *slot, uint32_t kind) {
    slot->head ^= (uint64_t)(slot_kind(slot) ^ kind) << SLOT_KIND_SHIFT;
}

static void set_label(Slot *slot, TimelineLabel label) {
    if (label != 0 && slot_label(slot) != 0)
        slot->head ^= (uint64_t)(slot_label(slot) ^ label) << SLOT_LABEL_SHIFT;
}

static bool is_true(const Word *cell) {
    return has_type(cell, TIMELINE_TYPE_BOOL) && cell[1] != 0;
}

static void undraw_flag(const Drawn *event, AddedKey key, uint32_t flag) {
    if (slot_kind(event->slot) == TIMELINE_KIND_SPAN && is_true(event->cells[key])) {
        event->slot->head |= slot_make_flags(flag);
        erase_cell(event->cells[key]);
    }
}

/* A sleeping span is drawn as an async begin, and in protobuf an empty piece as an instant. */
static void undraw_piece(const Drawn *event) {
    Slot *slot = event->slot;
    Word *earlier = event->cells[ADDED_EARLIER_NS], *asleep = event->cells[ADDED_ASLEEP_NS];
    bool sleeps =
        slot_kind(slot) == TIMELINE_KIND_ASYNC_BEGIN && is_true(event->cells[ADDED_SUSPENDED]);
    if (!has_type(earlier, TIMELINE_TYPE_INT) || !has_type(asleep, TIMELINE_TYPE_INT) ||
        (earlier[1] | asleep[1]) >= LATEST_TIME ||
        (slot_kind(slot) > TIMELINE_KIND_INSTANT && !sleeps))
        return;
    uint64_t past_ns = earlier[1] + asleep[1];
    if (slot_kind(slot) != TIMELINE_KIND_SPAN)
        slot->value = slot->start + (sleeps ? past_ns : 0);
    slot->head |= slot_make_flags(sleeps ? TIMELINE_RECORD_UNFINISHED : 0);
    set_kind(slot, TIMELINE_KIND_SPAN);
    cells_store_bits(earlier, CELL_EARLIER_NS, 0, earlier[1]);
    cells_store_bits(asleep, CELL_FIRST_START, 0,
                     slot->start - (sleeps ? 0 : LESSER(past_ns, slot->start)));
    if (is_true(event->cells[ADDED_ABANDONED]))
        cells_store_bits(event->cells[ADDED_ABANDONED], CELL_ABANDONED, 0, 0);
}

static void undraw_usage(const Drawn *event) {
    Word *const *cells = &event->cells[ADDED_USAGE];
    for (uint32_t i = 0; i < USAGE_FIGURES && has_type(cells[i], TIMELINE_TYPE_INT); i++)
        cells_store_bits(cells[i], CELL_USAGE + i, 0, cells[i][1]);
}

static void undraw_log(const Drawn *event) {
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    for (size_t level = 0; level < COUNT_OF(levels); level++) {
        if (text_is(text_in(event->cells[ADDED_LEVEL]), levels[level])) {
            set_kind(event->slot, TIMELINE_KIND_LOG);
            event->slot->value = level;
            erase_cell(event->cells[ADDED_LEVEL]);
        }
    }
}

/* An allocation or a free is drawn as the counter "POOL bytes", and then an instant. */
static bool undraw_allocation(TraceBuilder *builder, const Drawn *event, const Slot *counter) {
    Slot *slot = event->slot;
    TimelineText name = builder_text(builder, slot_label(slot));
    TimelineText pool = text_in(event->cells[ADDED_POOL]);
    TimelineText graph = builder_text(builder, slot_label(counter));
    if (slot_kind(counter) != TIMELINE_KIND_COUNTER || counter->start != slot->start ||
        !(text_is(name, "allocate") || text_is(name, "free")) || pool.length == 0 ||
        graph.length < pool.length || memcmp(graph.bytes, pool.bytes, pool.length) != 0 ||
        strcmp(graph.bytes + pool.length, " bytes") != 0)
        return false;
    TimelineSource place = builder_source(builder, slot_label(slot));
    set_kind(slot, text_is(name, "free") ? TIMELINE_KIND_FREE : TIMELINE_KIND_ALLOCATE);
    set_label(slot, builder_label(builder, pool, &place));
    slot->value = counter->value;
    erase_cell(event->cells[ADDED_POOL]);
    return true;
}

static void undraw_colour(TraceBuilder *builder, const Drawn *event) {
    TimelineText text = text_in(event->cells[ADDED_COLOUR]);
    /* A cell's text is followed by zeroes. */
    if (text.length != 7 || text.bytes[0] != '#' || strspn(text.bytes + 1, "0123456789abcdef") != 6)
        return;
    TimelineSource place = builder_source(builder, slot_label(event->slot));
    place.colour = TIMELINE_RGB((uint32_t)strtoul(text.bytes + 1, NULL, 16));
    set_label(event->slot,
              builder_label(builder, builder_text(builder, slot_label(event->slot)), &place));
    erase_cell(event->cells[ADDED_COLOUR]);
}

/* `previous` is the index of the event before. */
static void undraw_arguments(Importer *importer, const Drawn *event, size_t previous) {
    TraceBuilder *builder = &importer->builder;
    undraw_piece(event);
    if (slot_kind(event->slot) == TIMELINE_KIND_SPAN)
        undraw_usage(event);
    undraw_flag(event, ADDED_UNWOUND, TIMELINE_RECORD_UNWOUND);
    undraw_flag(event, ADDED_SUSPENDED, TIMELINE_RECORD_SUSPENDED);
    if (!importer->is_ours)
        return;
    if (slot_kind(event->slot) == TIMELINE_KIND_INSTANT) {
        if (undraw_allocation(builder, event, builder_slot(builder, previous)))
            builder_remove(builder, previous);
        else if (event->slot->value != INSTANT_IS_NO_LOG)
            undraw_log(event);
    }
    undraw_colour(builder, event);
}

/* ---- Events ---- */

/* Gives an event that named a site a label with that place in the source. */
static void apply_site(Importer *importer, Slot *slot) {
    TraceBuilder *builder = &importer->builder;
    TimelineLabel label = slot_label(slot);
    if (!note_allocation(importer, ARRAY_REACH(importer->placed_labels, label)))
        return;
    TimelineLabel *placed = &importer->placed_labels.items[label];
    if (*placed == 0) {
        TimelineSource pending = builder_source(builder, label);
        uint32_t site = numbering_find(&importer->site_ids, pending.line, 0);
        *placed = pending.colour != COLOUR_OF_PENDING_SITE
                      ? label
                      : builder_label(builder, builder_text(builder, label),
                                      site != NO_NUMBER ? &importer->sites.items[site] : NULL);
    }
    set_label(slot, *placed);
}

/* The frames that have been met. */
typedef struct Frames {
    Numbering starts;
    ARRAY_OF(Slot) ends; /* a mark for each, in case no other frame starts there */
} Frames;

/* Each frame is drawn as a span from its mark to the next. */
static void undraw_frame(Importer *importer, Frames *frames, Slot *slot) {
    Slot end = {slot_make_head(TIMELINE_KIND_FRAME, slot_stream(slot), slot_label(slot)) |
                    slot_make_flags(SLOT_FLAG_BEGINS_NO_FRAME),
                slot->owner, slot->value, 0};
    note_allocation(importer,
                    numbering_add(&frames->starts, slot->start, slot_thread(slot)) != NO_NUMBER &&
                        (event_is_open(slot) || ARRAY_PUSH(frames->ends, end)));
    slot->head &= ~slot_make_flags(TIMELINE_RECORD_UNFINISHED);
    slot->value = 0;
    set_kind(slot, TIMELINE_KIND_FRAME);
}

/* The lane is named by the timed cell, which a bare event lacks. Each event of the lane moves, so
 * that they stay in order. */
static void undraw_named_lane(TraceBuilder *builder, size_t index, TimelineLabel lane) {
    Slot bare[2] = {*builder_slot(builder, index)};
    if (slot_size(bare) == 1) {
        bare->head |= slot_make_extra(1);
        cells_store_bits((Word *)(bare + 1), CELL_TIMED, lane, 0);
        builder_append(builder, bare);
        builder_remove(builder, index);
    } else {
        cells_store_bits((Word *)(builder_slot(builder, index) + 1), CELL_TIMED, lane, 0);
        builder_move_to_end(builder, index);
    }
}

void undraw_events(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    TimelineLabel keys[ADDED_KEYS];
    for (size_t i = 0; i < ADDED_KEYS; i++)
        keys[i] = builder_label(builder, text_of(added_keys[i]), NULL);
    Frames frames = {0};
    size_t count = builder_slot_count(builder);
    for (size_t i = 0, previous = 0, size; builder_seek(builder, &i) && i < count;
         previous = i, i += size) {
        Drawn event = {.slot = builder_slot(builder, i)};
        const Owner *lane = &importer->threads.all.items[slot_thread(event.slot)];
        size = slot_size(event.slot);
        apply_site(importer, event.slot);
        if (size > 1 && find_added_cells(&event, keys))
            undraw_arguments(importer, &event, previous);
        if (slot_kind(event.slot) == TIMELINE_KIND_INSTANT)
            event.slot->value = 0;
        if (lane->role == OWNER_FRAMES && slot_kind(event.slot) == TIMELINE_KIND_SPAN)
            undraw_frame(importer, &frames, event.slot);
        else if (lane->role == OWNER_NAMED_LANE && event_is_slice(event.slot))
            undraw_named_lane(builder, i, lane->name);
    }
    for (size_t i = 0; i < frames.ends.count; i++) {
        const Slot *end = &frames.ends.items[i];
        if (numbering_find(&frames.starts, end->start, slot_thread(end)) == NO_NUMBER)
            builder_append(builder, end);
    }
    heap_free(frames.starts.keys);
    heap_free(frames.ends.items);
}
