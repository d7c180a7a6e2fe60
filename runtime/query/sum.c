#include "runtime/query/sum.h"

#include "runtime/base/sort.h"
#include "runtime/trace/builder.h"

/* ---- Detaching ---- */

typedef struct Detaching {
    TraceBuilder builder; /* of the outline's trace, which has only the labels that it needs */
    const TimelineTrace *trace;
    uint64_t shift;
    Pages slots;
    DecodedEvent event;
} Detaching;

static TimelineLabel outline_label(Detaching *detaching, TimelineLabel own, TimelineText name) {
    TimelineSource place = timeline_trace_source(detaching->trace, own);
    return own != 0 ? builder_label(&detaching->builder, name, &place) : 0;
}

/* Encodes the event again, for the outline. Returns its index among the slots. */
static size_t translate_for_outline(Detaching *detaching, const Slot *event) {
    TimelineRecord *record = &detaching->event.record;
    decode_event(detaching->trace, event, &detaching->event);
    record->label = outline_label(detaching, record->label, record->name);
    record->lane_label = outline_label(detaching, record->lane_label, record->lane);
    record->stream_index = builder_stream(&detaching->builder, record->stream);
    for (size_t i = 0; i < record->arg_count; i++) {
        TimelineField *field = &detaching->event.args[i];
        field->label = outline_label(detaching, field->label, field->key);
    }
    return builder_add_to(&detaching->builder, &detaching->slots, record);
}

static void detach_highlight(Detaching *detaching, Highlight *highlight) {
    highlight->trace = detaching->builder.trace;
    highlight->start += detaching->shift;
    Slot *old = highlight->event;
    if (!old)
        return;
    detaching->slots.used = 0;
    translate_for_outline(detaching, old);
    size_t end = highlight->async_end ? translate_for_outline(detaching, highlight->async_end) : 0;
    if (detaching->builder.failed)
        return;
    Operation operation = {.event = pages_slot(&detaching->slots, 0),
                           .async_end = end != 0 ? pages_slot(&detaching->slots, end) : NULL};
    detaching->builder.failed = !highlight_copy_events(highlight, &operation);
    heap_free(old);
}

static void detach_highlights(Detaching *detaching, Highlights *list) {
    for (size_t i = 0; i < list->count; i++)
        detach_highlight(detaching, &list->items[i]);
}

static void detach_summaries(Detaching *detaching, Summaries *summaries) {
    detach_highlights(detaching, &summaries->collections.worst);
    detach_highlights(detaching, &summaries->compiles.worst);
    detach_highlights(detaching, &summaries->open);
    detach_highlights(detaching, &summaries->errors);
    for (size_t i = 0; i < summaries->frame_sets.count; i++)
        detach_highlights(detaching, &summaries->frame_sets.items[i].slow.worst);
    for (size_t i = 0; i < summaries->causes.count; i++)
        detach_highlight(detaching, &summaries->causes.items[i].operation);
}

static void shift_figures(Answer *answer, uint64_t shift) {
    for (size_t i = 0; i < answer->rows.count; i++)
        answer->rows.items[i].max_start += shift;
    for (size_t i = 0; i < answer->basis.streams.count; i++) {
        Interval *bounds = &answer->basis.streams.items[i].bounds;
        *bounds = (Interval){bounds->from + shift, bounds->to + shift};
    }
}

/* The causes stay where the summaries point to them. */
static void take_tables(TimelineTrace *outline, TimelineTrace *trace, uint64_t shift) {
    outline->process = trace->process;
    ARRAY_MOVE(outline->isolates, trace->isolates);
    ARRAY_MOVE(outline->threads, trace->threads);
    ARRAY_MOVE(outline->origins, trace->origins);
    ARRAY_MOVE(outline->causes, trace->causes);
    for (size_t i = 0; i < outline->causes.count; i++)
        outline->causes.items[i].start += shift;
    for (size_t i = 0; i < outline->origins.count; i++) {
        /* 0 would say that the wall clock is unknown, and a nanosecond never shows. */
        int64_t *offset = &outline->origins.items[i].wall_offset_ns;
        *offset = *offset != 0 ? (*offset - (int64_t)shift) | 1 : 0;
    }
}

bool answer_detach(Answer *answer, Model *model, TimelineTrace *trace, uint64_t shift,
                   Outline *outline) {
    Detaching detaching = {.trace = trace, .shift = shift};
    if (!builder_start(&detaching.builder))
        return false;
    *outline = (Outline){.coverage = model->coverage,
                         .shift = shift,
                         .events = model->events,
                         .extent = {model->extent.from + shift, model->extent.to + shift}};
    model->coverage = (Coverage){0};
    for (size_t i = 0; i < outline->coverage.streams.count; i++) {
        uint32_t *stream = &outline->coverage.streams.items[i].stream;
        *stream = builder_stream(&detaching.builder,
                                 text_of(label_source(trace_find_stream(trace, *stream)).name));
    }
    detach_summaries(&detaching, &answer->summaries);
    shift_figures(answer, shift);
    take_tables(detaching.builder.trace, trace, shift);
    pages_free(&detaching.slots);
    outline->trace = builder_finish(&detaching.builder);
    return outline->trace != NULL;
}

void outline_free(Outline *outline) {
    coverage_free(&outline->coverage);
    timeline_trace_free(outline->trace);
}

/* ---- Adding ---- */

static bool add_row(AnswerSum *sum, Row *more) {
    Answer *answer = sum->answer;
    uint32_t site = sites_add(&answer->tree->sites, &more->site);
    uint32_t index = site != NO_NUMBER ? numbering_add(&sum->row_numbers, site, more->kind) : site;
    if (index == NO_NUMBER || !ARRAY_REACH(answer->rows, index))
        return false;
    Row *row = &answer->rows.items[index];
    row->kind = more->kind;
    row->site_number = site;
    row->site = answer->tree->sites.all.items[site];
    if (more->count != 0 && (row->count == 0 || is_longer_run(more->max_ns, more->max_start,
                                                              row->max_ns, row->max_start))) {
        row->max_ns = more->max_ns;
        row->max_start = more->max_start;
    }
    row->total_ns += more->total_ns;
    row->self_ns += more->self_ns;
    row->count += more->count;
    row->elapsed_ns += more->elapsed_ns;
    row->unwound += more->unwound;
    row->suspended += more->suspended;
    row->unfinished += more->unfinished;
    row->open_ns += more->open_ns;
    row->longest_open_ns = GREATER(row->longest_open_ns, more->longest_open_ns);
    row->is_listed |= more->is_listed;
    return durations_take_in(&row->durations, &more->durations);
}

static bool add_first_lines(Answer *answer, const Answer *part) {
    for (size_t i = 0; i < part->first_lines.count; i++) {
        uint32_t site = sites_add(&answer->tree->sites, &part->tree->sites.all.items[i]);
        if (site == NO_NUMBER || !ARRAY_REACH(answer->first_lines, site))
            return false;
        answer->first_lines.items[site] = part->first_lines.items[i];
    }
    return true;
}

/* The frames of one name are one set, in whatever process. */
static bool add_frame_set(AnswerSum *sum, FrameSet *more) {
    Sites *sites = &sum->answer->tree->sites;
    Summaries *summaries = &sum->answer->summaries;
    uint32_t site = sites_add(sites, &(Site){.name = more->name});
    uint32_t index = site != NO_NUMBER ? numbering_add(&sum->frame_set_numbers, site, 0) : site;
    if (index == NO_NUMBER || !ARRAY_REACH(summaries->frame_sets, index))
        return false;
    FrameSet *set = &summaries->frame_sets.items[index];
    set->name = sites->all.items[site].name;
    set->count += more->count;
    return durations_take_in(&set->durations, &more->durations) &&
           activity_take_in(&set->slow, &more->slow);
}

static int compare_frame_sets(const void *left, const void *right) {
    return compare_texts(((const FrameSet *)left)->name, ((const FrameSet *)right)->name);
}

bool sum_add(AnswerSum *sum, Answer *part) {
    Answer *answer = sum->answer;
    bool ok = tree_merge(answer->tree, part->tree, NULL) && add_first_lines(answer, part) &&
              basis_take_in(&answer->basis, &part->basis) &&
              summaries_take_in(&answer->summaries, &part->summaries, MAX_SUMMED_OPEN);
    for (size_t i = 0; ok && i < part->rows.count; i++)
        ok = add_row(sum, &part->rows.items[i]);
    for (size_t i = 0; ok && i < part->summaries.frame_sets.count; i++)
        ok = add_frame_set(sum, &part->summaries.frame_sets.items[i]);
    return ok;
}

bool has_approximate_row(const Answer *answer) {
    for (size_t i = 0; i < answer->rows.count; i++) {
        if (answer->rows.items[i].percentiles.is_approximate)
            return true;
    }
    return false;
}

void sum_end(AnswerSum *sum) {
    sort_items(sum->answer->summaries.frame_sets.items, sum->answer->summaries.frame_sets.count,
               sizeof(FrameSet), compare_frame_sets);
    heap_free(sum->row_numbers.keys);
    heap_free(sum->frame_set_numbers.keys);
}
