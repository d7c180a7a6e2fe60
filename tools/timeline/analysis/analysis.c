#include "tools/timeline/analysis/analysis.h"

#include "tools/timeline/analysis/moments.h"
#include "tools/timeline/files/window.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <stdlib.h>

/* NestedSpan.marks holds the Roles of the spans around it, and these. */
enum {
    MARK_BELOW_NAME = 4, /* it is, or is inside, a span that the name filter takes */
    MARK_COUNTED = 8,
    MARK_IN_TREE = 16,
    MARK_OUTERMOST = 32, /* of its role */
    MARKS_INHERITED = ROLE_COLLECTION | ROLE_COMPILE | MARK_BELOW_NAME
};

static NEVER_INLINE const SiteFacts *learn_site(Analysis *analysis, uint32_t site,
                                                const Slot *slot) {
    ProfileSite texts = analysis->profile->sites.items[need_number(site)];
    const char *name = tree_text(analysis->profile, texts.name).bytes;
    const char *stream = tree_text(analysis->profile, texts.stream).bytes;
    SiteFacts *facts = ITEM_AT(analysis->sites, site);
    *facts = (SiteFacts){.is_known = true,
                         .stream_is_taken = filter_takes_stream(&analysis->filter, stream),
                         .name_is_taken = filter_takes_name(&analysis->filter, name),
                         .role = role_of(stream, name),
                         .span_kind =
                             is_summary(analysis_decode(analysis, slot)) ? ROW_SUMMARY : ROW_SPAN};
    return facts;
}

/* A name that was copied into its event most likely has the same bytes as a recent one. */
static NEVER_INLINE uint32_t find_copied_site(Analysis *analysis, const Slot *slot) {
    const Word *name = slot_cells(slot);
    size_t words = slot_size(slot) > 1 && cell_type(*name) == CELL_NAME ? cell_size(*name) : 0;
    if (words == 0 || words > (slot_size(slot) - 1) * SLOT_WORDS)
        return site_finder_decode(&analysis->finder, slot);
    uint64_t hash = 0;
    for (size_t i = 1; i < words; i++)
        hash = (hash + name[i]) * 0x9e3779b97f4a7c15U;
    RecentName *recent = &analysis->recent_names[hash >> (64 - RECENT_NAME_BITS)];
    if (!recent->slot || slot_stream(recent->slot) != slot_stream(slot) ||
        *slot_cells(recent->slot) != *name ||
        memcmp(slot_cells(recent->slot), name, words * sizeof *name) != 0)
        *recent = (RecentName){slot, site_finder_decode(&analysis->finder, slot)};
    return recent->site;
}

const SiteFacts *analysis_site(Analysis *analysis, const Slot *slot, uint32_t *site) {
    *site = slot_label(slot) != 0 ? site_finder_find(&analysis->finder, slot)
                                  : find_copied_site(analysis, slot);
    if (*site < analysis->sites.count && analysis->sites.items[*site].is_known)
        return &analysis->sites.items[*site];
    return learn_site(analysis, *site, slot);
}

static NEVER_INLINE uint32_t add_row(Analysis *analysis, uint32_t site, RowKind kind) {
    ProfileSite texts = analysis->profile->sites.items[site];
    PUSH(analysis->rows, (Row){.name = tree_text(analysis->profile, texts.name),
                               .stream = tree_text(analysis->profile, texts.stream),
                               .kind = kind});
    return (uint32_t)analysis->rows.count;
}

static inline Row *find_row(Analysis *analysis, uint32_t site, RowKind kind) {
    uint32_t *number = &analysis->sites.items[site].rows[kind];
    if (UNLIKELY(*number == 0))
        *number = add_row(analysis, site, kind);
    return &analysis->rows.items[*number - 1];
}

void analysis_count(Analysis *analysis, uint32_t site, RowKind kind, uint64_t total_ns,
                    uint64_t self_ns, uint32_t flags) {
    Row *row = find_row(analysis, site, kind);
    row->count++;
    row->total_ns += total_ns;
    row->self_ns += self_ns;
    row->max_ns = GREATER(row->max_ns, total_ns);
    row->unwound += (flags & TIMELINE_RECORD_UNWOUND) != 0;
    row->suspended += (flags & TIMELINE_RECORD_SUSPENDED) != 0;
    if (analysis->wants_percentiles)
        PUSH(row->durations, total_ns);
}

void analysis_count_open(Analysis *analysis, uint32_t site, RowKind kind, const Slot *slot) {
    find_row(analysis, site, kind)->unfinished++;
    PUSH(analysis->open, (Highlight){slot, slot->start, analysis->end - slot->start});
}

static bool is_worse(Highlight a, Highlight b) {
    return a.duration > b.duration || (a.duration == b.duration && a.start < b.start);
}

void activity_add(Activity *activity, Highlight highlight) {
    size_t at = (size_t)LESSER(activity->count, WORST_COUNT);
    activity->count++;
    activity->total_ns += highlight.duration;
    for (; at > 0 && is_worse(highlight, activity->worst[at - 1]); at--) {
        if (at < WORST_COUNT)
            activity->worst[at] = activity->worst[at - 1];
    }
    if (at < WORST_COUNT)
        activity->worst[at] = highlight;
}

static IsolateExtent *find_isolate(Analysis *analysis, uint32_t id) {
    uint32_t number = need_number(numbering_add(&analysis->isolate_numbers, id, 0));
    if (number == analysis->isolates.count)
        PUSH(analysis->isolates, (IsolateExtent){.first = UINT64_MAX});
    return &analysis->isolates.items[number];
}

/* ---- Spans ---- */

typedef struct SpanAnalyst {
    SpanVisitor visitor;
    Analysis *analysis;
} SpanAnalyst;

static bool wants_lane(SpanVisitor *self, uint32_t isolate, uint32_t thread, bool named) {
    const Analysis *analysis = ((SpanAnalyst *)self)->analysis;
    return filter_takes_lane(&analysis->filter, analysis->input.trace, isolate, thread, named);
}

__attribute__((flatten)) static bool enter_span(SpanVisitor *self, NestedSpan *span) {
    Analysis *analysis = ((SpanAnalyst *)self)->analysis;
    const SiteFacts *facts = analysis_site(analysis, span->slot, &span->site);
    bool unfinished = slot_flags(span->slot) & TIMELINE_RECORD_UNFINISHED;
    span->marks &= MARKS_INHERITED;
    if (!facts->stream_is_taken || analysis_only_touches(analysis, span->start, span->end))
        return true;
    if (facts->name_is_taken) {
        span->marks |= MARK_BELOW_NAME | MARK_COUNTED;
        if (unfinished)
            analysis_count_open(analysis, span->site, facts->span_kind, span->slot);
        else if (facts->role & ~span->marks)
            span->marks |= MARK_OUTERMOST | facts->role;
    }
    if (analysis->wants_tree && (span->marks & MARK_BELOW_NAME) && facts->span_kind == ROW_SPAN) {
        span->node = need_number(tree_child(analysis->profile, span->node, span->site));
        span->marks |= MARK_IN_TREE;
    }
    return true;
}

__attribute__((flatten)) static bool leave_span(SpanVisitor *self, const NestedSpan *span) {
    Analysis *analysis = ((SpanAnalyst *)self)->analysis;
    uint64_t total = nested_span_total_ns(span);
    uint64_t own = nested_span_self_ns(span);
    const SiteFacts *facts = &analysis->sites.items[span->site];
    if (span->marks & MARK_COUNTED)
        analysis_count(analysis, span->site, facts->span_kind, total, own, slot_flags(span->slot));
    if (span->marks & MARK_IN_TREE)
        tree_count(analysis->profile, span->node, 1, total, own, total);
    if (span->marks & MARK_OUTERMOST) {
        bool collects = facts->role == ROLE_COLLECTION;
        activity_add(collects ? &analysis->collections : &analysis->compiles,
                     (Highlight){span->slot, span->start, total});
        if (collects)
            PUSH(find_isolate(analysis, slot_isolate(span->slot))->collections, span->slot);
    }
    return true;
}

/* ---- The whole ---- */

/* Finds the times that each isolate covers, and sets aside the events that come in series. */
static void survey(Analysis *analysis, Series *operations, Series *frames) {
    SlotCursor cursor = {.trace = analysis->input.trace};
    IsolateExtent *isolate = NULL;
    uint32_t isolate_id = 0;
    for (const Slot *slot; (slot = slot_cursor_next(&cursor)); analysis->events++) {
        slots_prefetch(slot);
        if (!isolate || slot_isolate(slot) != isolate_id) {
            isolate_id = slot_isolate(slot);
            isolate = find_isolate(analysis, isolate_id);
        }
        uint32_t kind = slot_kind(slot);
        bool has_end =
            kind == TIMELINE_KIND_SPAN && !(slot_flags(slot) & TIMELINE_RECORD_UNFINISHED);
        isolate->first = LESSER(isolate->first, slot->start);
        isolate->last = GREATER(isolate->last, GREATER(slot->start, has_end ? slot->value : 0));
        uint32_t site;
        if (kind == TIMELINE_KIND_ASYNC_BEGIN || kind == TIMELINE_KIND_ASYNC_END) {
            moments_add(operations, slot, slot->value, slot_stream(slot));
        } else if (kind == TIMELINE_KIND_FRAME) {
            analysis_site(analysis, slot, &site);
            moments_add(frames, slot, analysis->profile->sites.items[site].name, 0);
        }
    }
}

static void settle_times(Analysis *analysis) {
    analysis->origin = analysis->events != 0 ? UINT64_MAX : 0;
    for (size_t i = 0; i < analysis->isolates.count; i++) {
        analysis->origin = LESSER(analysis->origin, analysis->isolates.items[i].first);
        analysis->end = GREATER(analysis->end, analysis->isolates.items[i].last);
    }
    uint64_t room = UINT64_MAX - analysis->origin;
    analysis->from = analysis->origin + LESSER(analysis->filter.from, room);
    analysis->to = analysis->origin + LESSER(analysis->filter.to, room);
}

static int compare_rows(const void *left, const void *right) {
    const Row *a = left;
    const Row *b = right;
    int order = COMPARE(a->kind, b->kind);
    if (order == 0)
        order = COMPARE(b->rank, a->rank);
    if (order == 0)
        order = COMPARE(b->total_ns, a->total_ns);
    return order != 0 ? order : row_compare_names(a, b);
}

static int compare_starts(const void *left, const void *right) {
    const Highlight *a = left;
    const Highlight *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start)
                                : COMPARE((uintptr_t)a->slot, (uintptr_t)b->slot);
}

/* Threads may collect at once, and such time counts once. */
static uint64_t time_in_collections(const Analysis *analysis, SpanList *collections) {
    SpanList scratch = {0};
    need(spans_sort(collections->items, collections->count, &scratch));
    heap_free(scratch.items);
    uint64_t sum = 0;
    uint64_t reached = analysis->from;
    for (size_t i = 0; i < collections->count; i++) {
        spans_prefetch(collections->items, collections->count, i + PREFETCH_SPANS);
        uint64_t start = GREATER(collections->items[i]->start, reached);
        uint64_t end = LESSER(span_slot_end(collections->items[i]), analysis->to);
        sum += end > start ? end - start : 0;
        reached = GREATER(reached, end);
    }
    return sum;
}

static double collector_share(Analysis *analysis) {
    double part = 0;
    double whole = 0;
    for (size_t i = 0; i < analysis->isolates.count; i++) {
        IsolateExtent *isolate = &analysis->isolates.items[i];
        if (isolate->collections.count == 0)
            continue;
        part += (double)time_in_collections(analysis, &isolate->collections);
        whole +=
            (double)(LESSER(isolate->last, analysis->to) - GREATER(isolate->first, analysis->from));
        heap_free(isolate->collections.items);
    }
    return whole > 0 ? part / whole : 0;
}

static void add_up(Analysis *analysis) {
    for (size_t i = 0; i < analysis->rows.count; i++) {
        Row *row = &analysis->rows.items[i];
        row->percentiles = percentiles_of(row->durations.items, row->durations.count);
        row->rank = row_measure(row, analysis->sort_by);
        heap_free(row->durations.items);
        memset(&row->durations, 0, sizeof row->durations);
    }
    SORT(analysis->rows, compare_rows);
    SORT(analysis->open, compare_starts);
    analysis->collector_share = collector_share(analysis);
    const TimelineTrace *trace = analysis->input.trace;
    for (size_t i = 0; i < trace->isolates.count; i++) {
        const TimelineIsolateInfo *isolate = &trace->isolates.items[i];
        if (filter_takes_isolate(&analysis->filter, trace, isolate->id)) {
            analysis->overwritten += isolate->overwritten;
            analysis->dropped += isolate->dropped;
        }
    }
}

static bool shows_arguments(const char *stream, const char *name) {
    return role_of(stream, name) == ROLE_COMPILE || text_starts_with(text_of(name), "Total ");
}

bool analysis_run(Analysis *analysis, const char *path) {
    analysis->input = (MergeInput){load_traces(&path, 1, shows_arguments), input_name(path), 0};
    if (!analysis->input.trace)
        return false;
    reuse_freed_memory();
    apply_window(analysis->input.trace);
    const TimelineTrace *trace = analysis->input.trace;
    analysis->profile = tree_create();
    analysis->finder =
        (SiteFinder){.trace = trace, .profile = analysis->profile, .by_name_alone = true};
    need(site_finder_start(&analysis->finder));
    Series operations = {0};
    Series frames = {0};
    survey(analysis, &operations, &frames);
    settle_times(analysis);
    SpanAnalyst analyst = {{wants_lane, enter_span, leave_span, analysis->from, analysis->to},
                           analysis};
    need(nesting_walk(trace, &analyst.visitor));
    analyse_operations(analysis, &operations);
    analyse_frames(analysis, &frames);
    add_up(analysis);
    filter_note_unknown_streams(&analysis->filter, trace, analysis->input.name);
    return true;
}

void analysis_free(Analysis *analysis) {
    timeline_trace_free(analysis->input.trace);
    timeline_profile_free(analysis->profile);
    site_finder_free(&analysis->finder);
    heap_free(analysis->rows.items);
    heap_free(analysis->frame_sets.items);
    heap_free(analysis->open.items);
    heap_free(analysis->sites.items);
    heap_free(analysis->isolate_numbers.keys);
    heap_free(analysis->isolates.items);
}

void analysis_note_losses(const Analysis *analysis) {
    if (analysis->overwritten != 0 || analysis->dropped != 0)
        note("%s lost events: %" PRIu64 " overwritten, %" PRIu64 " dropped", analysis->input.name,
             analysis->overwritten, analysis->dropped);
}

const TimelineRecord *analysis_decode(const Analysis *analysis, const Slot *slot) {
    decode_event(analysis->input.trace, slot, analysis->finder.event);
    return &analysis->finder.event->record;
}

TimelineText record_detail(const TimelineRecord *record) {
    const TimelineField *detail = detail_among(record->args, record->arg_count);
    return detail ? (TimelineText){detail->value.as.text, detail->value.length, false}
                  : text_of("");
}
