/* Matches each E or e with the latest open B or b that has its name, as Perfetto does. Beyond that,
 * events of one time may be in any order, as sorting or merging files leaves them. */
#include "runtime/formats/import/state.h"

/* How far out an end looks for its begin, so that stray ends cannot take quadratic time. */
enum {
    MAX_SKIPPED_BEGINS = 256
};

typedef struct OpenBegin {
    size_t slot;
    uint64_t deadline; /* when a span around it ended; else UINT64_MAX */
} OpenBegin;

typedef struct Matcher {
    Importer *importer;
    bool async;
    uint64_t last_id, id; /* of async operations */
    Numbering identities; /* those that have been given out */
    ARRAY_OF(OpenBegin) open;
    ARRAY_OF(const End *) unmatched; /* at the current time */
} Matcher;

static Slot *open_slot(const Matcher *matcher, size_t index) {
    return builder_slot(&matcher->importer->builder, matcher->open.items[index].slot);
}

/* A begin's label may have a site that its end's lacks. */
static bool names_match(const TraceBuilder *builder, TimelineLabel begin, TimelineLabel end) {
    return begin == end ||
           strcmp(builder_text(builder, begin).bytes, builder_text(builder, end).bytes) == 0;
}

/* Ends the spans that were still open when one around them ended, before `time`. */
static void unwind_before(Matcher *matcher, uint64_t time) {
    for (size_t top; (top = matcher->open.count) != 0; matcher->open.count--) {
        if (matcher->open.items[top - 1].deadline >= time)
            return;
        finish_span(open_slot(matcher, top - 1), matcher->open.items[top - 1].deadline,
                    TIMELINE_RECORD_UNWOUND);
    }
}

/* The begin's index plus one, or 0. An async id may be shared by processes or only reused by
 * them, so a begin in the end's own process goes first. */
static size_t find_begin(const Matcher *matcher, const End *end) {
    const Slot *own = matcher->async ? builder_slot(&matcher->importer->builder, end->slot) : NULL;
    size_t lowest = matcher->open.count - LESSER(matcher->open.count, MAX_SKIPPED_BEGINS);
    size_t elsewhere = 0;
    for (size_t i = matcher->open.count; i > lowest; i--) {
        const Slot *begin = open_slot(matcher, i - 1);
        if ((end->name != 0 &&
             !names_match(&matcher->importer->builder, slot_label(begin), end->name)) ||
            (end->stream != NO_NUMBER && end->stream != slot_stream(begin)))
            continue;
        if (!own || slot_isolate(own) == slot_isolate(begin))
            return i;
        elsewhere = GREATER(elsewhere, i);
    }
    return elsewhere;
}

static void end_span(Matcher *matcher, size_t index, const End *end, uint64_t time) {
    Slot *span = open_slot(matcher, index);
    finish_span(span, time, 0);
    if (end->slot != NO_SLOT)
        PUSH(matcher->importer, matcher->importer->attachments,
             (Attachment){matcher->open.items[index].slot, end->slot});
    /* One that ties with either edge may really be around this span, or after it. */
    for (size_t i = index + 1; i < matcher->open.count; i++) {
        uint64_t start = open_slot(matcher, i)->start;
        if (start != span->start && start != time)
            matcher->open.items[i].deadline = LESSER(matcher->open.items[i].deadline, time);
    }
}

/* In a trace, operations with one id must nest, so one that does not gets an id of its own. */
static void end_operation(Matcher *matcher, size_t index, const End *end) {
    Slot *begin = open_slot(matcher, index);
    for (size_t i = index + 1; i < matcher->open.count && begin->value == matcher->id; i++) {
        if (slot_isolate(open_slot(matcher, i)) == slot_isolate(begin))
            begin->value = ++matcher->last_id;
    }
    Slot *slot = builder_slot(&matcher->importer->builder, end->slot);
    slot->value = begin->value;
    slot->head ^= (uint64_t)(slot_stream(slot) ^ slot_stream(begin)) << SLOT_STREAM_SHIFT;
    if (slot_isolate(slot) != slot_isolate(begin))
        slot->owner = begin->owner;
}

static bool match_end(Matcher *matcher, const End *end, uint64_t time) {
    size_t found = find_begin(matcher, end);
    if (found == 0)
        return false;
    if (matcher->async)
        end_operation(matcher, found - 1, end);
    else
        end_span(matcher, found - 1, end, time);
    OpenBegin *open = matcher->open.items;
    memmove(open + found - 1, open + found, (matcher->open.count - found) * sizeof *open);
    matcher->open.count--;
    return true;
}

/* An end that came before its begin, at the same time, gets a second chance. */
static void retry_unmatched(Matcher *matcher, uint64_t time) {
    Importer *importer = matcher->importer;
    for (size_t i = 0; i < matcher->unmatched.count; i++) {
        const End *end = matcher->unmatched.items[i];
        bool may_be_early = end->name != 0; /* a nameless end would take any begin */
        if (may_be_early && match_end(matcher, end, time)) {
            /* Readers take events of one time in the order of the trace. */
            if (matcher->async)
                builder_move_to_end(&importer->builder, end->slot);
            continue;
        }
        importer_omit(importer, OMITTED_END, builder_text(&importer->builder, end->name));
        if (matcher->async)
            builder_remove(&importer->builder, end->slot);
    }
    matcher->unmatched.count = 0;
}

/* One operation gets one id from any of our files, so that they can be merged. */
static uint64_t choose_id(Matcher *matcher, Moment first) {
    const TraceBuilder *builder = &matcher->importer->builder;
    if (!matcher->async || !matcher->importer->is_ours || first.what % 2 != 0)
        return ++matcher->last_id;
    const Slot *begin = builder_slot(builder, (size_t)(first.what / 2));
    uint64_t id = async_identity(builder_text(builder, slot_label(begin)), first.time - TIME_BIAS);
    uint32_t taken = matcher->identities.count;
    uint32_t number = numbering_add(&matcher->identities, id, slot_isolate(begin));
    note_allocation(matcher->importer, number != NO_NUMBER);
    return number == taken ? id : hash_mix(id, ++matcher->last_id);
}

static void match_series(const Moment *moments, size_t count, void *context) {
    Matcher *matcher = context;
    Importer *importer = matcher->importer;
    matcher->id = choose_id(matcher, moments[0]);
    for (size_t i = 0; i < count; i++) {
        uint64_t time = moments[i].time;
        size_t index = (size_t)(moments[i].what / 2);
        unwind_before(matcher, time);
        if (moments[i].what % 2 == 0) {
            Slot *slot = builder_slot(&importer->builder, index);
            if (matcher->async)
                slot->value = matcher->id;
            if (slot_kind(slot) != TIMELINE_KIND_ASYNC_INSTANT)
                PUSH(importer, matcher->open, (OpenBegin){index, UINT64_MAX});
        } else if (!match_end(matcher, &importer->ends.items[index], time)) {
            PUSH(importer, matcher->unmatched, &importer->ends.items[index]);
        }
        if (i + 1 == count || moments[i + 1].time != time)
            retry_unmatched(matcher, time);
    }
    for (; matcher->open.count != 0; matcher->open.count -= matcher->open.count != 0)
        unwind_before(matcher, UINT64_MAX);
}

bool pair_ends_with_begins(Importer *importer) {
    Matcher matcher = {.importer = importer};
    importer->spans.may_run_backwards = true;
    bool ok = importer_release_header(importer) &&
              series_consume(&importer->spans, match_series, &matcher);
    matcher.async = true;
    matcher.last_id = 0;
    ok = ok && series_consume(&importer->operations, match_series, &matcher);
    heap_free(matcher.identities.keys);
    heap_free(matcher.open.items);
    heap_free(matcher.unmatched.items);
    return ok && !importer->builder.failed;
}
