#include "runtime/formats/drawing/drawing.h"

#include "runtime/base/text.h"

#include <math.h>

/* Any label but 0: it tells a writer that the key will be seen again. */
enum {
    DRAWING_OWN_KEY = 1
};

/* A file's labels can be far longer than what recording lets through. */
static inline TimelineText within_limit(TimelineText text) {
    if (UNLIKELY(text.length > TIMELINE_MAX_STRING))
        return (TimelineText){text.bytes,
                              (uint32_t)text_cut_length(text.bytes, TIMELINE_MAX_STRING), true};
    return text.bytes ? text : (TimelineText){"", 0, false};
}

NEVER_INLINE TimelineText drawing_text(const char *text, size_t room) {
    return within_limit((TimelineText){text, (uint32_t)strnlen(text, room), false});
}

TimelineText drawing_stream_name(const TimelineTrace *trace, uint32_t stream) {
    const Label *label = trace_find_stream(trace, stream);
    return label ? drawing_text(label->text, label->name_length) : drawing_text("unknown", 7);
}

TimelineText drawing_name_of(const TimelineTrace *trace, const Slot *slot) {
    return within_limit(decode_name(trace, slot));
}

/* ---- Arguments ---- */

static void set_text(TimelineValue *value, TimelineText text) {
    *value = timeline_string_n(text.bytes, text.length);
    value->flags = text.cut ? TIMELINE_VALUE_CUT : 0;
}

/* Makes the value the text that was just printed, up to `end`, in the drawing's own room. */
static void set_printed(Drawing *drawing, TimelineValue *value, TimelineType type, char *end) {
    *value = timeline_text_(type, drawing->free_text, (size_t)(end - drawing->free_text));
    value->flags = DRAWING_VALUE_PASSING;
    drawing->free_text = end;
}

static NEVER_INLINE void simplify_value(Drawing *drawing, TimelineValue *value) {
    const char *name;
    char *end;
    switch (value->type) {
    case TIMELINE_TYPE_INT:
    case TIMELINE_TYPE_BOOL:
        return;
    case TIMELINE_TYPE_UINT:
        value->type = TIMELINE_TYPE_INT;
        if (value->as.integer < 0)
            set_printed(drawing, value, TIMELINE_TYPE_STRING,
                        print_unsigned(drawing->free_text, value->as.bits));
        return;
    case TIMELINE_TYPE_POINTER:
        set_printed(drawing, value, TIMELINE_TYPE_STRING,
                    print_hex(drawing->free_text, value->as.bits));
        return;
    case TIMELINE_TYPE_DOUBLE:
        name = print_name_of_double(value->as.real);
        if (name)
            set_text(value, drawing_text(name, PRINT_NUMBER_BYTES));
        return;
    case TIMELINE_TYPE_JSON:
    case TIMELINE_TYPE_STRING:
        end = value->type == TIMELINE_TYPE_JSON
                  ? print_checked_json(drawing->free_text, drawing_value_text(*value))
                  : NULL;
        if (end)
            set_printed(drawing, value, TIMELINE_TYPE_JSON, end);
        else
            set_text(value, within_limit(drawing_value_text(*value)));
        return;
    default:
        *value = timeline_bits_(TIMELINE_TYPE_NULL, 0);
    }
}

/* The latest value of a key stands. Returns whether any text was cut. */
ALWAYS_INLINE bool add_field(Drawing *drawing, const TimelineField *field) {
    TimelineText key = within_limit(field->key);
    TimelineField *arg = drawing->args, *end = arg + drawing->arg_count;
    while (arg != end && !drawing_keys_match(arg->key, key))
        arg++;
    drawing->arg_count += arg == end;
    *arg = (TimelineField){key, field->label, field->value};
    if (field->value.type != TIMELINE_TYPE_STRING || field->value.length > TIMELINE_MAX_STRING)
        simplify_value(drawing, &arg->value);
    drawing->text_length += key.length + arg->value.length;
    return key.cut || (arg->value.flags & TIMELINE_VALUE_CUT);
}

ALWAYS_INLINE void add_value(Drawing *drawing, const char *key, TimelineValue value) {
    drawing->has_own_args = true;
    add_field(drawing, &(TimelineField){text_of(key), DRAWING_OWN_KEY, value});
}

static NEVER_INLINE void add_bits(Drawing *drawing, const char *key, TimelineType type,
                                  uint64_t bits) {
    add_value(drawing, key, timeline_bits_(type, bits));
}

static NEVER_INLINE void add_string(Drawing *drawing, const char *key, const char *text,
                                    size_t room) {
    add_value(drawing, key, timeline_string_n(text, strnlen(text, room)));
}

static COLD void add_place(Drawing *drawing, const Label *site) {
    const char *file = site->text + site->name_length + 1;
    if (site->file_length != 0)
        add_string(drawing, "file", file, site->file_length);
    if (site->line != 0)
        add_bits(drawing, "line", TIMELINE_TYPE_INT, site->line);
    if (site->function_length != 0)
        add_string(drawing, "function", file + site->file_length + 1, site->function_length);
}

static COLD void add_colour(Drawing *drawing, uint32_t colour) {
    char *text = drawing->free_text; /* 0x1rrggbb */
    drawing->free_text = print_hex(text, TIMELINE_RGB(colour & 0xffffff));
    text[2] = '#';
    TimelineValue value = timeline_string_n(text + 2, 7);
    value.flags = DRAWING_VALUE_PASSING;
    add_value(drawing, "colour", value);
}

static void clear_drawing(Drawing *drawing) {
    drawing->arg_count = drawing->text_length = 0;
    drawing->free_text = drawing->text;
    drawing->site = NULL;
    drawing->has_own_args = false;
    drawing->usage.known = 0;
}

static void add_level(Drawing *drawing, uint64_t level) {
    static const struct {
        char text[8];
        uint8_t length;
    } names[] = {{"debug", 5}, {"info", 4}, {"warning", 7}, {"error", 5}};
    level = LESSER(level, COUNT_OF(names) - 1);
    TimelineValue value = timeline_string_n(names[level].text, names[level].length);
    value.flags = DRAWING_VALUE_CONSTANT;
    add_value(drawing, "level", value);
}

static void add_recorded_args(Drawing *drawing) {
    const TimelineRecord *record = &drawing->event.record;
    bool cut = drawing->name.cut || (record->flags & TIMELINE_RECORD_ARGS_CUT);
    for (const TimelineField *arg = record->args; arg != record->args + record->arg_count; arg++) {
        if (arg->value.type != TIMELINE_TYPE_FLOW_OUT && arg->value.type != TIMELINE_TYPE_FLOW_IN)
            cut |= add_field(drawing, arg);
    }
    if (record->kind == TIMELINE_KIND_LOG)
        add_level(drawing, record->value.as.bits);
    if (record->flags & TIMELINE_RECORD_UNWOUND)
        add_bits(drawing, "unwound", TIMELINE_TYPE_BOOL, true);
    if (record->flags & TIMELINE_RECORD_SUSPENDED)
        add_bits(drawing, "suspended", TIMELINE_TYPE_BOOL, true);
    if (cut)
        add_bits(drawing, "cut", TIMELINE_TYPE_BOOL, true);
}

/* These tell a piece of a span which operation it belongs to, however its times are shifted. */
static void add_past(Drawing *drawing, const Slot *span) {
    SpanPast past;
    if (!event_read_past(span, &past))
        return;
    add_bits(drawing, "earlier_ns", TIMELINE_TYPE_INT, past.earlier_ns);
    add_bits(drawing, "asleep_ns", TIMELINE_TYPE_INT, past.asleep_ns);
    if (slot_find_cell(span, CELL_ABANDONED))
        add_bits(drawing, "abandoned", TIMELINE_TYPE_BOOL, true);
}

static void add_usage(Drawing *drawing, const Slot *span) {
    static const char *const keys[USAGE_FIGURES] = {DRAWING_USAGE_KEYS};
    drawing->usage = slot_usage(span);
    for (size_t i = 0; i < drawing->usage.known; i++)
        add_bits(drawing, keys[i], TIMELINE_TYPE_INT, drawing->usage.figures[i]);
}

void drawing_describe(Drawing *drawing, const Layout *layout, const Shape *shape, bool sources) {
    const TimelineRecord *record = &drawing->event.record;
    clear_drawing(drawing);
    const AsyncEvent *begin =
        shape->kind == SHAPE_ASYNC_END ? &layout->async.items[shape->in.async->begin] : NULL;
    const TimelineTrace *trace = begin ? layout->traces[begin->trace] : shape->trace;
    if (begin)
        drawing->name = drawing_name_of(trace, begin->slot);
    decode_event(shape->trace, shape->slot, &drawing->event);
    if (!begin)
        drawing->name = within_limit(record->name);
    const Label *label = trace_find_label(trace, slot_label(begin ? begin->slot : shape->slot));
    drawing->name_is_label = label != NULL;
    drawing->category = record->stream.length != 0
                            ? within_limit(record->stream)
                            : drawing_stream_name(shape->trace, record->stream_index);
    drawing->lane = within_limit(record->lane);
    drawing->text_length = drawing->name.length + drawing->category.length + drawing->lane.length;
    if (shape->kind == SHAPE_LANDING)
        drawing->name = drawing_text("flow in", PRINT_NUMBER_BYTES);
    if (!shape_shows_args(shape))
        return;

    if (begin)
        label = NULL;
    if (label && (label->file_length != 0 || label->function_length != 0 || label->line != 0))
        drawing->site = label;
    /* These go first, so that an argument with the same key stands. */
    if (sources && drawing->site)
        add_place(drawing, drawing->site);
    if (label && label->colour != 0)
        add_colour(drawing, label->colour);
    if (record->kind == TIMELINE_KIND_ALLOCATE || record->kind == TIMELINE_KIND_FREE) {
        add_value(drawing, "pool", timeline_string_n(drawing->name.bytes, drawing->name.length));
        drawing->name = drawing_text(record->kind == TIMELINE_KIND_FREE ? "free" : "allocate",
                                     PRINT_NUMBER_BYTES);
    }
    add_recorded_args(drawing);
    if (record->kind == TIMELINE_KIND_SPAN) {
        add_past(drawing, shape->slot);
        if (!IS_MINIMAL)
            add_usage(drawing, shape->slot);
    }
}

/* Whether a cell's value can be written as it stands. If so, this is that value. */
static inline bool take_usual_value(const Word *cell, TimelineValue *value) {
    TimelineType type = (TimelineType)(cell_type(cell[0]) - 1);
    if (type == TIMELINE_TYPE_STRING) {
        *value = timeline_string_n((const char *)(cell + 1), cell_length(cell[0]));
        return !cell_is_cut(cell[0]) && value->length <= TIMELINE_MAX_STRING;
    }
    *value = timeline_bits_(type == TIMELINE_TYPE_UINT ? TIMELINE_TYPE_INT : type, cell[1]);
    return type == TIMELINE_TYPE_INT || type == TIMELINE_TYPE_BOOL ||
           (type == TIMELINE_TYPE_UINT && value->as.integer >= 0) ||
           (type == TIMELINE_TYPE_DOUBLE && isfinite(value->as.real));
}

bool drawing_take_usual_args(Drawing *drawing, const TimelineTrace *trace, const Slot *slot) {
    TimelineField *arg = drawing->args;
    size_t text_length = 0;
    const Word *end = slot_cells(slot) + (size_t)(slot_size(slot) - 1) * SLOT_WORDS;
    for (const Word *cell = slot_cells(slot); cell != end; cell += cell_size(*cell)) {
        uint32_t type = cell_type(*cell);
        if (cell_size(*cell) > (size_t)(end - cell))
            return false;
        if (type == CELL_PADDING || type == CELL_TIMED || cell_is_flow(*cell))
            continue;
        const Label *key = cell_key(*cell) != 0 ? trace_find_label(trace, cell_key(*cell)) : NULL;
        if (!key || key->name_length > TIMELINE_MAX_STRING || !take_usual_value(cell, &arg->value))
            return false;
        arg->key = (TimelineText){key->text, key->name_length, false};
        arg->label = cell_key(*cell);
        for (const TimelineField *earlier = drawing->args; earlier != arg; earlier++) {
            if (drawing_keys_match(earlier->key, arg->key))
                return false;
        }
        text_length += key->name_length + cell_length(*cell);
        arg++;
    }
    drawing->arg_count = (size_t)(arg - drawing->args);
    drawing->text_length = text_length;
    drawing->usage.known = 0;
    return true;
}

COLD void drawing_describe_site(Drawing *drawing, const Label *site) {
    clear_drawing(drawing);
    add_bits(drawing, "id", TIMELINE_TYPE_INT, site->id);
    add_string(drawing, "name", site->text, site->name_length);
    add_place(drawing, site);
}
