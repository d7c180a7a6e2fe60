#include "runtime/formats/facts_reader.h"

#include "runtime/base/decimal.h"
#include "runtime/base/text.h"
#include "runtime/formats/facts.h"
#include "runtime/formats/plain_trace.h"
#include "runtime/trace/periods.h"
#include "runtime/trace/stacks.h"

#include <stdlib.h>

bool facts_are_ours(const json_t *object) {
    return json_is_array(json_object_get(object, fact_list(FACTS_OF_ISOLATES)->key));
}

const char *facts_string(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

/* A script that has passed the file on may have made 8 into 8.0 or "8". */
int64_t facts_integer(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    double real = json_real_value(member);
    int64_t integer = json_integer_value(member);
    if (json_is_real(member))
        return real >= 0x1p63 ? INT64_MAX : real > -0x1p63 ? (int64_t)real : 0;
    decimal_read(text_of(facts_string(object, key)), 0, &integer);
    return integer;
}

static uint64_t read_bits(TraceBuilder *builder, const json_t *object, const FactMember *member) {
    const json_t *value = json_object_get(object, member->key);
    const char *string = facts_string(object, member->key);
    if (member->type == FACT_STREAM)
        return json_is_string(value) ? builder_stream(builder, text_of(string)) : EVERY_STREAM;
    if (member->type == FACT_BOOL)
        return json_is_true(value);
    if (member->type == FACT_HEX)
        return strtoull(string, NULL, 16);
    int64_t integer = facts_integer(object, member->key);
    if (member->type == FACT_COUNT && integer == INT64_MAX)
        return UINT64_MAX;
    return member->type == FACT_COUNT && integer < 0 ? 0 : (uint64_t)integer;
}

/* Fills a zeroed struct of this kind, and returns it. */
static void *read_item(TraceBuilder *builder, FactKind kind, const json_t *object, void *item) {
    for (const FactMember *member = fact_list(kind)->members; member->key; member++) {
        char *field = (char *)item + member->offset;
        if (member->type == FACT_TEXT)
            builder_copy_name(builder, field, member->size,
                              text_of(facts_string(object, member->key)));
        else
            memcpy(field, &(uint64_t){read_bits(builder, object, member)}, member->size);
    }
    return item;
}

/* Periods go to `stated`, and the rest straight to the builder's trace. */
static bool add_item(TraceBuilder *builder, TimelineTrace *stated, FactKind kind,
                     const json_t *object) {
#define READ_AS(Struct) *(Struct *)read_item(builder, kind, object, &(Struct){0})
    TimelineTrace *trace = builder->trace;
    if (kind == FACTS_OF_ISOLATES)
        return ARRAY_PUSH(trace->isolates, READ_AS(TimelineIsolateInfo));
    if (kind == FACTS_OF_PERIODS)
        return ARRAY_PUSH(stated->periods, READ_AS(StreamPeriod));
    if (kind == FACTS_OF_CAUSES)
        return ARRAY_PUSH(trace->causes, READ_AS(TriggerCause));
    return trace_add_origin(trace, &READ_AS(Origin));
}

void facts_read(TraceBuilder *builder, const json_t *object, bool one_of_several) {
    TimelineTrace *trace = builder->trace;
    TimelineTrace stated = {0};
    read_item(builder, FACTS_OF_TRACE, object, &stated);
    trace->process = stated.process;
    trace_join_totals(trace, &stated);
    bool ok = true;
    for (FactKind kind = FACTS_OF_ISOLATES; kind < FACTS_OF_THREADS; kind++) {
        const json_t *list = json_object_get(object, fact_list(kind)->key);
        for (size_t i = 0; ok && i < json_array_size(list); i++)
            ok = add_item(builder, &stated, kind, json_array_get(list, i));
    }
    stated.window.rule = stated.window.to != 0 ? TIMELINE_WINDOW_OVERLAP : TIMELINE_WINDOW_NONE;
    ok = ok && periods_apply_window(&stated) && (!one_of_several || periods_make_plain(&stated));
    for (size_t i = 0; ok && i < stated.periods.count; i++)
        ok = ARRAY_PUSH(trace->periods, stated.periods.items[i]);
    heap_free(stated.periods.items);
    builder->failed |= !ok;
}

/* ---- Samples ---- */

/* Both lists count from 1, and start with an empty item. */
typedef struct ListedStacks {
    ARRAY_OF(TimelineLabel) labels;
    ARRAY_OF(FrameFact) frames;
} ListedStacks;

static TimelineLabel listed_label(const ListedStacks *listed, uint32_t place) {
    return place < listed->labels.count ? listed->labels.items[place] : 0;
}

static void add_sampled_event(TraceBuilder *builder, const ListedStacks *listed, SampleFact fact) {
    Slot event[1 + SLOT_MAX_EXTRA];
    Cells cells = {.words = (Word *)(event + 1), .room = SLOT_MAX_CELL_WORDS};
    const struct {
        uint32_t type;
        uint64_t value;
    } numbers[] = {
        {CELL_TIMED, fact.stamp}, {CELL_FIRST_START, fact.first_start}, {CELL_BYTES, fact.bytes}};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i].value != 0)
            cells_add_bits(&cells, numbers[i].type, 0, numbers[i].value);
    }
    static const uint8_t types[] = {FRAME_CELL_TYPES};
    for (uint32_t at = fact.frame; at < listed->frames.count && cells.used != cells.room;
         at = listed->frames.items[at].outer) {
        const FrameFact *frame = &listed->frames.items[at];
        if (!memchr(types, frame->type, sizeof types))
            break;
        cells_add_bits(&cells, frame->type, listed_label(listed, frame->label), frame->place);
        if (frame->is_cut)
            cells_cut_stack(&cells);
    }
    uint32_t flags =
        (fact.flags & SLOT_FLAG_NOT_LIVE) | (fact.stamp != 0 ? TIMELINE_RECORD_TIMED : 0);
    event[0] =
        (Slot){slot_make_head(fact.kind, fact.stream, listed_label(listed, fact.label)) |
                   slot_make_flags(flags) | slot_make_extra(cells_pad(cells.words, cells.used)),
               slot_make_owner(fact.isolate, fact.thread), fact.start, fact.value};
    builder_append(builder, event);
}

static bool add_sampled_item(TraceBuilder *builder, ListedStacks *listed, FactKind kind,
                             const json_t *object) {
    if (kind == FACTS_OF_FRAMES)
        return ARRAY_PUSH(listed->frames, READ_AS(FrameFact));
    if (kind == FACTS_OF_LABELS) {
        LabelFact fact = READ_AS(LabelFact);
        TimelineSource place = {.file = fact.file, .function = fact.function, .line = fact.line};
        return ARRAY_PUSH(listed->labels, builder_label(builder, text_of(fact.name), &place));
    }
    SampleFact fact = READ_AS(SampleFact);
    if (fact.kind >= SLOT_KIND_SAMPLE && fact.kind <= SLOT_KIND_SAMPLED_FREE &&
        fact.stream != EVERY_STREAM)
        add_sampled_event(builder, listed, fact);
    else
        builder->trace->losses.unreadable_events++;
    return true;
}

static bool add_sampled_threads(TraceBuilder *builder, FactKind kind, const json_t *list) {
    TimelineTrace *trace = builder->trace;
    if (json_array_size(list) != 0)
        SORT_BY_ID(trace->threads);
    size_t known = trace->threads.count;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *object = json_array_get(list, i);
        ThreadName thread = READ_AS(ThreadName);
        if (!ids_find(trace->threads.items, known, sizeof thread, thread.id) &&
            !ARRAY_PUSH(trace->threads, thread))
            return false;
    }
    return true;
}

void facts_read_samples(TraceBuilder *builder, const json_t *object) {
    ListedStacks listed = {0};
    bool ok = ARRAY_REACH(listed.labels, 0) && ARRAY_REACH(listed.frames, 0) &&
              add_sampled_threads(builder, FACTS_OF_THREADS,
                                  json_object_get(object, fact_list(FACTS_OF_THREADS)->key));
    for (FactKind kind = FACTS_OF_LABELS; kind < FACT_KINDS; kind++) {
        const json_t *list = json_object_get(object, fact_list(kind)->key);
        for (size_t i = 0; ok && i < json_array_size(list); i++)
            ok = add_sampled_item(builder, &listed, kind, json_array_get(list, i));
    }
    heap_free(listed.labels.items);
    heap_free(listed.frames.items);
    builder->failed |= !ok;
}
