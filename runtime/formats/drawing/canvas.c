#include "runtime/formats/drawing/canvas.h"

enum {
    CANVAS_ARG_BYTES = 128
};

COLD bool canvas_open(Canvas *canvas) {
    canvas->layout.has_arrows = true;
    shapes_start(&canvas->shapes, &canvas->layout, HOLDS_SHAPES);
    canvas->prefixes = heap_allocate(sizeof(Prefix) << CANVAS_PREFIX_BITS);
    return canvas->prefixes && canvas_reserve(canvas, 7 * CANVAS_PIECE_BYTES / 4) &&
           layout_build(&canvas->layout, NULL);
}

COLD void canvas_close(Canvas *canvas) {
    layout_free(&canvas->layout);
    heap_free(canvas->piece.items);
    heap_free(canvas->lanes.keys);
    heap_free(canvas->prefixes);
}

char *canvas_reserve_drawing(Canvas *canvas, size_t more) {
    const Drawing *drawing = &canvas->drawing;
    size_t text = drawing->text_length + 2 * (size_t)CANVAS_LANE_NAME_BYTES;
    return canvas_reserve(canvas, CANVAS_SHAPE_BYTES + PRINT_BYTES_PER_BYTE * text +
                                      CANVAS_ARG_BYTES * drawing->arg_count + more);
}

COLD const TimelineIsolateInfo *canvas_next_isolate(Canvas *canvas, const TimelineTrace **trace) {
    for (; canvas->next_trace < canvas->layout.trace_count; canvas->next_trace++) {
        *trace = canvas->layout.traces[canvas->next_trace];
        if (canvas->next_isolate < (*trace)->isolates.count)
            return &(*trace)->isolates.items[canvas->next_isolate++];
        canvas->next_isolate = 0;
    }
    canvas->next_trace = 0;
    return NULL;
}

/* ---- Lanes ---- */

static NEVER_INLINE uint64_t lane_key(uint32_t isolate, LaneKind kind, uint64_t identity) {
    return hash_mix(hash_mix(0, (uint64_t)isolate << 32 | kind), identity) | 1;
}

static NEVER_INLINE bool find_lane_by_key(Canvas *canvas, uint64_t key, Track *lane) {
    uint32_t known = canvas->lanes.count, number = numbering_add(&canvas->lanes, key, 0);
    *lane = (Track){key, number + 1, number == known};
    return number != NO_NUMBER;
}

bool canvas_find_process(Canvas *canvas, uint32_t isolate, Track *lane) {
    uint32_t id = canvas_process_id(isolate);
    if (id != canvas->latest_process_id &&
        !find_lane_by_key(canvas, lane_key(id, LANE_PROCESS, 0), &canvas->latest_process))
        return false;
    *lane = canvas->latest_process;
    canvas->latest_process.is_new = false;
    canvas->latest_process_id = id;
    return true;
}

/* What tells a thread's lane, a named one or a set of frames from others of its kind. */
static uint64_t lane_identity(const Shape *shape) {
    if (shape->lane == LANE_FRAMES)
        return shape->in.frame->set;
    return shape_placement(shape) ? shape->in.placed->lane : slot_thread(shape->slot);
}

bool canvas_find_lane(Canvas *canvas, const Shape *shape, Track *lane) {
    uint32_t isolate = canvas_process_id(slot_isolate(shape->slot));
    uint64_t identity = lane_identity(shape);
    if (shape->lane == LANE_ASYNC) {
        const AsyncEvent *begin = canvas_async_begin(canvas, shape);
        *lane = (Track){.number = canvas_async_number(shape)};
        if (!IS_MINIMAL && canvas->layout.joinable) {
            identity = hash_mix(hash_mix(hash_mix(0, shape->slot->value), begin->time),
                                slot_stamp(begin->slot));
            lane->key = lane_key(isolate, LANE_ASYNC, identity + slot_stream(shape->slot));
        }
        return true;
    }
    if (shape->lane == LANE_COUNTER)
        identity = hash_text(canvas->drawing.name) + (uint8_t)*drawing_series(shape->slot);
    else if (shape_row(shape) != 0) /* what else is there, another window cannot know */
        identity = hash_mix(hash_mix(canvas->layout.salt, shape_row(shape)), identity);
    return find_lane_by_key(canvas, lane_key(isolate, shape->lane, identity), lane);
}

static TimelineText finish_lane_name(Canvas *canvas, const char *end) {
    return (TimelineText){canvas->lane_name, (uint32_t)(end - canvas->lane_name), false};
}

/* `name` if it has any text, else `word` and a number. */
static COLD char *print_name_or_number(char *at, const char *name, size_t room, const char *word,
                                       uint32_t number) {
    if (name && name[0])
        return print_bytes(at, name, strnlen(name, room));
    return print_unsigned(stpcpy(at, word), number);
}

COLD TimelineText canvas_process_name(Canvas *canvas, const TimelineTrace *trace,
                                      uint32_t isolate) {
    const TimelineIsolateInfo *info = trace_find_isolate(trace, isolate);
    return finish_lane_name(canvas,
                            print_name_or_number(canvas->lane_name, info ? info->name : NULL,
                                                 sizeof info->name, "Isolate ", isolate));
}

TimelineText canvas_lane_name(Canvas *canvas, const Shape *shape) {
    Drawing *drawing = &canvas->drawing;
    if (shape->lane == LANE_ASYNC) {
        const AsyncEvent *begin = canvas_async_begin(canvas, shape);
        return drawing_name_of(canvas->layout.traces[begin->trace], begin->slot);
    }
    char *at = canvas->lane_name;
    if (shape->lane == LANE_THREAD) {
        const ThreadName *thread = trace_find_thread(shape->trace, slot_thread(shape->slot));
        at = print_name_or_number(at, thread ? thread->name : NULL, sizeof thread->name, "Thread ",
                                  slot_thread(shape->slot));
    } else {
        TimelineText name = shape->lane == LANE_NAMED ? drawing->lane : drawing->name;
        at = print_bytes(stpcpy(at, shape->lane == LANE_FRAMES ? "Frames: " : ""), name.bytes,
                         name.length);
    }
    if (shape->lane == LANE_COUNTER)
        at = stpcpy(stpcpy(at, " "), drawing_series(shape->slot));
    else if (shape_row(shape) != 0)
        at = stpcpy(print_unsigned(stpcpy(at, " ("), shape_row(shape) + 1), ")");
    return finish_lane_name(canvas, at);
}

/* ---- Prefixes ---- */

uint64_t canvas_place_of(const Canvas *canvas, const Shape *shape) {
    uint64_t place = 0;
    if (shape->kind == SHAPE_ASYNC_END)
        place = slot_label(canvas_async_begin(canvas, shape)->slot);
    else if (shape->lane != LANE_ASYNC)
        place = hash_mix(lane_identity(shape), (uint64_t)shape_row(shape) << 8 | shape->lane);
    return place << 8 | 0x80 | shape->kind;
}

void canvas_keep_prefix(Canvas *canvas, const PrefixSearch *search, uint32_t detail,
                        const char *bytes, const char *end) {
    size_t length = (size_t)(end - bytes);
    if (length > CANVAS_PREFIX_BYTES)
        return;
    Prefix *prefix = &canvas->prefixes[search->index];
    prefix->key = search->key;
    prefix->detail = detail;
    prefix->length = (uint8_t)length;
    prefix->is_labelled = canvas->drawing.name_is_label;
    prefix->is_bare = canvas->drawing.name_is_label && !canvas->drawing.has_own_args;
    memcpy(prefix->bytes, bytes, length);
    canvas->prefix_known[search->index] = true;
}
