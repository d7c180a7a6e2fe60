/* Chooses the operations to list. One slow request makes all that is around it slow too, and much
 * that is inside it, so of each such nest only the one that says the most is listed. */
#include "runtime/query/slowest/slowest.h"

#include "runtime/base/sort.h"
#include "runtime/model/events.h"
#include "runtime/query/roles.h"
#include "runtime/query/slowest/parts.h"

/* How much a span says about what the program was doing. */
typedef enum Rank {
    RANK_NOT_TAKEN,
    RANK_DETAIL, /* a collection, a compile or a function's call */
    RANK_OF_VM,
    RANK_OF_SCRIPT_RUN, /* by timeline-lua; its arguments tell nothing of what is inside it */
    RANK_OF_PROGRAM,
    RANK_FOR_ARGUMENTS = 3 /* added to RANK_OF_VM or RANK_OF_PROGRAM */
} Rank;

/* What the search knows of a piece that the walk is inside. */
typedef struct Level {
    SlowOperation candidate; /* its event is NULL unless it may be listed */
    Interval elapsed;
    uint64_t length_ns;
    Rank rank;
    bool is_taken_by_argument; /* it, or one around it, has the filter's */
    bool is_whole;             /* it spans nearly the whole trace */
    bool is_unfinished;
    bool is_hidden;
    Rank hiding_rank;      /* it hides what is inside it with this rank or a lower one */
    Rank most_hiding_rank; /* of it and those around it */

    /* Of what is inside it. */
    uint64_t shown_ns;
    Rank most_open_rank;
    uint64_t latest_end; /* of what was no collection */
} Level;

typedef ARRAY_OF(Level) Levels;

typedef struct Search {
    SpanVisitor visitor;
    Slowest *slowest;
    const Model *model;
    const Filter *filter;
    uint64_t limit;
    uint64_t shortest_ns[2]; /* that may still be among the finished, and the unfinished */
    Numbering lasting;       /* the suspended spans that are open, or span nearly the whole trace */
    ARRAY_OF(Levels) lanes;
    Sites sites;
    SiteFinder finder;
    ARRAY_OF(uint8_t) ranks_plus_one; /* by site */
} Search;

/* ---- The lists ---- */

static void list_keep(SlowList *list, uint64_t limit) {
    sort_items(list->longest.items, list->longest.count, sizeof(SlowOperation),
               highlights_longest_first);
    while (list->longest.count > limit) {
        SlowOperation *slow = &list->longest.items[--list->longest.count];
        heap_free(slow->operation.event);
        heap_free(slow->longest_inside.event);
        heap_free(slow->stretches.items);
    }
}

/* The list takes over the candidate, or frees it. One with no event is only counted. */
static bool list_add(Search *search, SlowList *list, SlowOperation candidate) {
    list->count++;
    if (!candidate.operation.event)
        return true;
    if (!ARRAY_PUSH(list->longest, candidate)) {
        heap_free(candidate.operation.event);
        return false;
    }
    if (list->longest.count / 2 < search->limit)
        return true;
    list_keep(list, search->limit);
    if (list != &search->slowest->left_out)
        search->shortest_ns[list == &search->slowest->unfinished] =
            list->longest.items[list->longest.count - 1].operation.duration_ns;
    return true;
}

static bool is_abandoned(const Operation *operation) {
    return (slot_flags(operation->event) & TIMELINE_RECORD_UNWOUND) &&
           slot_find_cell(operation->event, CELL_ABANDONED);
}

static bool copy_for_listing(SlowOperation *slow, const Model *model, const Operation *operation) {
    uint64_t elapsed_ns = interval_length(operation->elapsed);
    *slow = (SlowOperation){.operation = highlight_of(model, operation),
                            .identity = operation_identity(operation),
                            .is_abandoned = is_abandoned(operation),
                            .parts_ns[PART_SUSPENDED] =
                                elapsed_ns - LESSER(operation->total_ns, elapsed_ns)};
    return highlight_copy_events(&slow->operation, operation);
}

/* It gets no event if it is too short to be listed. False if out of memory. */
static bool make_candidate(const Search *search, const Operation *operation, Level *level) {
    uint64_t elapsed_ns = interval_length(operation->elapsed);
    return (!level->is_whole && elapsed_ns < search->shortest_ns[level->is_unfinished]) ||
           copy_for_listing(&level->candidate, search->model, operation);
}

/* ---- Judging one operation ---- */

static Rank rank_of_site(const Search *search, const Site *site, const Slot *event) {
    const Filter *filter = search->filter;
    const char *name = site->name.bytes, *stream = site->stream.bytes;
    DecodedEvent *decoded = search->finder.event;
    if (!filter_takes_stream(filter, stream) || !filter_takes_name(filter, name) ||
        filter_excludes_name(filter, name) || filter_excludes_stream(filter, stream) ||
        !decode_event(search->model->trace, event, decoded) || is_summary(&decoded->record))
        return RANK_NOT_TAKEN;
    if (role_of(stream, name) != ROLE_NONE || lists_overlap(stream, "Calls"))
        return RANK_DETAIL;
    if (lists_overlap(stream, "Embedder") && lists_overlap(name, "Run script,Run statement"))
        return RANK_OF_SCRIPT_RUN;
    return lists_overlap(stream, "API,Embedder,Isolate") ? RANK_OF_VM : RANK_OF_PROGRAM;
}

/* Notes whether an event has the filter's argument, and returns whether it has any. */
static bool read_arguments(const Search *search, const Slot *event, Level *level) {
    const Filter *filter = search->filter;
    const TimelineRecord *record = &search->finder.event->record;
    if (!event || slot_size(event) == 1 ||
        !decode_event(search->model->trace, event, search->finder.event))
        return false;
    const TimelineField *wanted =
        filter->argument_key.bytes ? find_argument(record, filter->argument_key) : NULL;
    ArgumentText room;
    level->is_taken_by_argument |=
        wanted && filter_takes_value(filter, argument_text(wanted->value, &room).bytes);
    for (size_t i = 0; i < record->arg_count; i++) {
        TimelineType type = record->args[i].value.type;
        if (type != TIMELINE_TYPE_FLOW_IN && type != TIMELINE_TYPE_FLOW_OUT)
            return true;
    }
    return false;
}

/* False if out of memory. */
static bool find_rank(Search *search, const Operation *operation, Level *level) {
    const Slot *event = operation->event;
    const Filter *filter = search->filter;
    uint32_t site = site_finder_find(&search->finder, event);
    if (site == NO_NUMBER || !ARRAY_REACH(search->ranks_plus_one, site))
        return false;
    uint8_t *known = &search->ranks_plus_one.items[site];
    if (*known == 0)
        *known = (uint8_t)(rank_of_site(search, &search->sites.all.items[site], event) + 1);
    Rank rank = (Rank)(*known - 1);
    bool has_arguments = read_arguments(search, event, level);
    has_arguments |= read_arguments(search, operation->async_end, level);
    if (!level->is_taken_by_argument ||
        (filter->excluded_files.count != 0 &&
         filter_excludes_file(filter,
                              timeline_trace_source(search->model->trace, slot_label(event)).file)))
        rank = RANK_NOT_TAKEN;
    has_arguments &= rank == RANK_OF_VM || rank == RANK_OF_PROGRAM;
    level->rank = has_arguments ? rank + RANK_FOR_ARGUMENTS : rank;
    return true;
}

/* The last tenth of the trace, which all that spans nearly the whole of it reaches. */
static TimeRange last_tenth(const Model *model) {
    return (TimeRange){model->extent.to - interval_length(model->extent) / 10, UINT64_MAX};
}

/* What was asked for by name or argument, or fired a trigger, is wanted however long it is. */
static bool spans_whole_trace(const Search *search, const Operation *operation) {
    const Model *model = search->model;
    if (interval_length(operation->elapsed) <= last_tenth(model).from - model->extent.from - 1 ||
        search->filter->name || search->filter->argument_key.bytes)
        return false;
    for (size_t i = 0; i < model->trace->causes.count; i++) {
        if (model->trace->causes.items[i].start == operation->elapsed.from)
            return false;
    }
    return true;
}

/* ---- Spans on lanes ---- */

/* An early piece of a span cannot tell how long that will last, so those are found beforehand. */
static bool note_if_lasting(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    (void)span;
    Search *search = (Search *)self;
    const Slot *event = operation->event;
    return !slot_find_cell(event, CELL_FIRST_START) ||
           !(event_is_open(event) || spans_whole_trace(search, operation)) ||
           numbering_add(&search->lasting, operation_identity(operation), slot_isolate(event)) !=
               NO_NUMBER;
}

/* A span is not inside the scheduler's that only ran its latest piece. */
static bool is_hidden_by_outer(const Level *outer, size_t count, const Level *level) {
    for (; count > 0 && outer[count - 1].most_hiding_rank >= level->rank; count--) {
        if (outer[count - 1].hiding_rank >= level->rank &&
            outer[count - 1].elapsed.from <= level->elapsed.from)
            return true;
    }
    return false;
}

/* What is open may be a loop that serves requests, so it hides only open spans that say less. One
 * that may be left out as a whole hides none that would not be. */
static bool is_hidden_by_open(const Level *outer, size_t count, const Level *level) {
    const Level *parent = count != 0 ? &outer[count - 1] : NULL;
    return parent && parent->is_unfinished && level->is_unfinished &&
           (level->is_whole || !parent->is_whole) &&
           (parent->rank > level->rank || (parent->is_hidden && parent->rank == level->rank));
}

static bool enter_for_search(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    Search *search = (Search *)self;
    Levels *levels = &search->lanes.items[span->lane];
    size_t depth = levels->count;
    const Slot *event = operation->event;
    Level entered = {.elapsed = operation->elapsed,
                     .length_ns = interval_length(span->time),
                     .is_taken_by_argument = depth != 0
                                                 ? levels->items[depth - 1].is_taken_by_argument
                                                 : !search->filter->argument_key.bytes,
                     .is_whole = spans_whole_trace(search, operation),
                     .is_unfinished = event_is_open(event) || is_abandoned(operation)};
    if (!ARRAY_PUSH(*levels, entered))
        return false;
    Level *level = &levels->items[depth];
    const Level *parent = depth != 0 ? level - 1 : NULL;
    if (!find_rank(search, operation, level))
        return false;
    bool lasts =
        level->is_whole || event_is_open(event) ||
        (operation->is_open && numbering_find(&search->lasting, operation_identity(operation),
                                              slot_isolate(event)) != NO_NUMBER);
    level->hiding_rank = lasts ? RANK_NOT_TAKEN : level->rank;
    level->most_hiding_rank = GREATER(level->hiding_rank, parent ? parent->most_hiding_rank : 0);
    level->is_hidden = level->rank == RANK_NOT_TAKEN ||
                       is_hidden_by_outer(levels->items, depth, level) ||
                       is_hidden_by_open(levels->items, depth, level);
    /* A span is judged at its last piece. */
    span->bits =
        !level->is_hidden &&
        (event_is_open(event) || (!operation->is_open && operation->elapsed.to <= self->range.to));
    return !span->bits || make_candidate(search, operation, level);
}

/* An open span that spans the whole trace may be hung, unless others still end inside it or it is
 * the whole script. NULL for one that a span inside it stands for. */
static SlowList *list_for(const Search *search, const Level *level) {
    Slowest *slowest = search->slowest;
    uint64_t half_ns = interval_length(level->elapsed) / 2;
    if (level->is_whole && (!level->is_unfinished || level->rank == RANK_OF_SCRIPT_RUN ||
                            level->latest_end > level->elapsed.from + half_ns))
        return &slowest->left_out;
    if (level->is_unfinished)
        return level->most_open_rank > level->rank ? NULL : &slowest->unfinished;
    return level->shown_ns > half_ns ? NULL : &slowest->finished;
}

static bool leave_for_search(SpanVisitor *self, const NestedSpan *span) {
    Search *search = (Search *)self;
    Levels *levels = &search->lanes.items[span->lane];
    const Level *level = &levels->items[--levels->count];
    SlowList *list = level->is_hidden ? NULL : list_for(search, level);
    if (levels->count != 0) {
        Level *parent = &levels->items[levels->count - 1];
        bool is_shown = list && list != &search->slowest->left_out;
        parent->shown_ns += is_shown ? level->length_ns : level->shown_ns;
        Rank open_rank = is_shown && level->is_unfinished ? level->rank : RANK_NOT_TAKEN;
        open_rank = GREATER(open_rank, level->most_open_rank);
        parent->most_open_rank = GREATER(parent->most_open_rank, open_rank);
        uint64_t end =
            level->is_unfinished || level->rank == RANK_DETAIL ? level->latest_end : span->time.to;
        parent->latest_end = GREATER(parent->latest_end, end);
    }
    if (list && span->bits)
        return list_add(search, list, level->candidate);
    heap_free(level->candidate.operation.event);
    return true;
}

static bool search_wants_lane(SpanVisitor *self, const Lane *lane) {
    const Search *search = (Search *)self;
    return filter_takes_lane(search->filter, search->model->trace, lane);
}

/* ---- What is on no lane: async operations, frames and sleeping spans ---- */

static bool search_off_lanes(Search *search, const Operation *operation) {
    const Slot *event = operation->event;
    Lane lane = {.isolate = slot_isolate(event), .thread = slot_thread(event)};
    if ((operation->kind == OPERATION_SPAN && !operation->is_asleep) ||
        (operation->kind == OPERATION_FRAME && operation->is_open) ||
        (!operation->is_open && operation->elapsed.to > search->visitor.range.to) ||
        !search_wants_lane(&search->visitor, &lane))
        return true;
    Level level = {.is_taken_by_argument = !search->filter->argument_key.bytes,
                   .is_whole = spans_whole_trace(search, operation),
                   .is_unfinished = operation->is_open};
    if (!find_rank(search, operation, &level))
        return false;
    if (level.rank == RANK_NOT_TAKEN)
        return true;
    /* One that is open may be hung, unless it is the VM's own, such as an isolate's life. */
    Slowest *slowest = search->slowest;
    SlowList *list = level.is_unfinished ? &slowest->unfinished : &slowest->finished;
    if (level.is_whole && (!level.is_unfinished || level.rank == RANK_OF_VM))
        list = &slowest->left_out;
    return make_candidate(search, operation, &level) && list_add(search, list, level.candidate);
}

/* ---- The whole ---- */

static bool search_model(Search *search, TimeRange range) {
    const Model *model = search->model;
    search->visitor =
        (SpanVisitor){last_tenth(model), search_wants_lane, note_if_lasting, span_leave_unseen};
    bool ok = site_finder_start(&search->finder) &&
              ARRAY_REACH(search->lanes, model->lanes.count) &&
              model_walk_pieces(model, &search->visitor);
    for (size_t i = 0; ok && i < model->operations.count; i++)
        ok = note_if_lasting(&search->visitor, NULL, &model->operations.items[i]);
    search->visitor = (SpanVisitor){range, search_wants_lane, enter_for_search, leave_for_search};
    ok = ok && model_walk_spans(model, &search->visitor);
    for (const Operation *next = NULL; ok && (next = model_next_operation(model, next, range));)
        ok = search_off_lanes(search, next);
    return ok;
}

bool slowest_find(Slowest *slowest, const Model *model, const Filter *filter, TimeRange range,
                  uint64_t limit) {
    Search search = {
        .slowest = slowest, .model = model, .filter = filter, .limit = GREATER(limit, 1)};
    search.finder = (SiteFinder){.trace = model->trace, .sites = &search.sites};
    bool ok = search_model(&search, range);
    for (size_t i = 0; i < search.lanes.count; i++) {
        Levels *levels = &search.lanes.items[i];
        while (levels->count != 0)
            heap_free(levels->items[--levels->count].candidate.operation.event);
        heap_free(levels->items);
    }
    heap_free(search.lanes.items);
    heap_free(search.lasting.keys);
    heap_free(search.ranks_plus_one.items);
    site_finder_free(&search.finder);
    sites_free(&search.sites);
    list_keep(&slowest->finished, limit);
    list_keep(&slowest->unfinished, limit);
    list_keep(&slowest->left_out, limit);
    return ok && slowest_find_parts(slowest, model);
}

bool slowest_explain(Slowest *slowest, const Model *model, const Operation *operation) {
    SlowList *list = &slowest->finished;
    return ARRAY_REACH(list->longest, 0) &&
           copy_for_listing(list->longest.items, model, operation) &&
           slowest_find_parts(slowest, model);
}

void slowest_free(Slowest *slowest) {
    SlowList *lists[] = {&slowest->finished, &slowest->unfinished, &slowest->left_out};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_keep(lists[i], 0);
        heap_free(lists[i]->longest.items);
    }
}
