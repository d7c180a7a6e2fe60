/* What a shape says: its name and its arguments, in the few types that every format holds alike. */
#ifndef TIMELINE_RUNTIME_FORMATS_DRAWING_DRAWING_H
#define TIMELINE_RUNTIME_FORMATS_DRAWING_DRAWING_H

#include "runtime/base/text.h"
#include "runtime/formats/drawing/print.h"
#include "runtime/model/shapes.h"
#include "runtime/trace/usage.h"

enum {
    DRAWING_MAX_ARGS = SLOT_MAX_CELL_WORDS / CELL_WORDS + 15
};

/* Flags of values. */
enum {
    DRAWING_VALUE_PASSING = 4, /* the text is the drawing's own, and lasts until the next shape */
    DRAWING_VALUE_CONSTANT = 8 /* the text is ours, and always has this address */
};

typedef struct Drawing {
    TimelineText name, category, lane;
    bool name_is_label; /* so that many events share it */
    bool has_own_args;  /* beside those in the event's cells */
    const Label *site;  /* NULL if the name has no place in the source */
    size_t text_length; /* of all the text here */

    /* Null, signed, finite double, bool, string or valid JSON. No two have the same key. */
    size_t arg_count;
    TimelineField args[DRAWING_MAX_ARGS];

    /* A span's. It is among the arguments too, so it is valid only if there are any. */
    Usage usage;

    char *free_text;
    char text[DRAWING_MAX_ARGS * PRINT_NUMBER_BYTES + SLOT_MAX_CELL_WORDS * sizeof(Word)];
    DecodedEvent event;
} Drawing;

/* The keys under which a span's usage is drawn. */
#define DRAWING_USAGE_KEYS                                                                         \
    "thread_clock_ns", "thread_cpu_ns", "thread_preempted_ns", "thread_blocked_ns",                \
        "thread_minor_faults", "thread_major_faults"

/* Keys nearly always differ in their first or last byte, which shows without printing them. */
static inline bool drawing_keys_match(TimelineText a, TimelineText b) {
    if (a.length != 0 && b.length != 0) {
        signed char first[] = {(signed char)a.bytes[0], (signed char)b.bytes[0]};
        signed char last[] = {(signed char)a.bytes[a.length - 1],
                              (signed char)b.bytes[b.length - 1]};
        if ((first[0] != first[1] && first[0] > 0) || (last[0] != last[1] && last[0] > 0))
            return false;
    }
    return print_texts_match(a, b);
}

static inline bool shape_shows_args(const Shape *shape) {
    return shape->kind != SHAPE_COUNTER && shape->kind != SHAPE_LANDING;
}

/* Whether a shape that has been described has thread time, as viewers show it. */
static inline bool drawing_has_thread_time(const Drawing *drawing, const Shape *shape) {
    return usage_has_cpu_time(&drawing->usage) && shape->kind == SHAPE_SPAN;
}

/* A reader would take an instant with the argument "level" for a log message. */
static inline bool drawing_resembles_log(const Drawing *drawing, const Shape *shape) {
    for (size_t i = 0; slot_kind(shape->slot) == TIMELINE_KIND_INSTANT && i < drawing->arg_count;
         i++) {
        if (text_is(drawing->args[i].key, "level"))
            return true;
    }
    return false;
}

/* With `sources`, the site goes among the arguments too. */
void drawing_describe(Drawing *drawing, const Layout *layout, const Shape *shape, bool sources);

/* The short way, for an event like one that had no arguments of its own: this sets only the
 * arguments and their length. False if any needs more than copying, so that it must be described.
 */
bool drawing_take_usual_args(Drawing *drawing, const TimelineTrace *trace, const Slot *slot);

/* Gives the site's id, name and place as arguments. */
void drawing_describe_site(Drawing *drawing, const Label *site);

/* The name of an event, within the limit on text. */
TimelineText drawing_name_of(const TimelineTrace *trace, const Slot *slot);

TimelineText drawing_stream_name(const TimelineTrace *trace, uint32_t stream);

/* What a counter's one series is called. */
static inline const char *drawing_series(const Slot *slot) {
    uint32_t kind = slot_kind(slot);
    return kind == TIMELINE_KIND_ALLOCATE || kind == TIMELINE_KIND_FREE ? "bytes" : "value";
}

/* Text that ends at its NUL or after `room` bytes. */
TimelineText drawing_text(const char *text, size_t room);

static inline TimelineText drawing_value_text(TimelineValue value) {
    return (TimelineText){value.as.text, value.length, (value.flags & TIMELINE_VALUE_CUT) != 0};
}

#endif
