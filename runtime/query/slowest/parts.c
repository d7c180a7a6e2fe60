#include "runtime/query/slowest/parts.h"

#include "runtime/base/hash.h"
#include "runtime/query/roles.h"
#include "runtime/trace/usage.h"

/* In a NestedSpan's bits. Its `node` is one more than the index of the innermost Piece around it.
 */
enum {
    INSIDE_COLLECTION = 1
};

/* A piece of a chosen span. The uses of a thread's time are indexed by UsageFigure. */
typedef struct Piece {
    SlowOperation *of;
    uint32_t outer; /* as a `node` */
    uint32_t depth;
    Interval time;
    Usage usage;
    uint64_t collector_ns;
    uint64_t collector_uses_ns[USAGE_BLOCKED_NS + 1]; /* as far as its spans state them */
} Piece;

typedef struct PartsWalk {
    SpanVisitor visitor;
    const Model *model;
    Numbering identities;
    ARRAY_OF(SlowOperation *) chosen; /* by the number of their identity */
    ARRAY_OF(Piece) pieces;
    Sites sites;
    SiteFinder finder;
    ARRAY_OF(uint8_t) roles_plus_one; /* by site */
} PartsWalk;

uint64_t operation_identity(const Operation *operation) {
    const Slot *event = operation->event;
    uint64_t identity = hash_mix(operation->elapsed.from, event->head >> SLOT_STREAM_SHIFT);
    return slot_find_cell(event, CELL_FIRST_START)
               ? identity
               : hash_mix(hash_mix(identity, event->owner), operation->elapsed.to);
}

/* ---- Finding the pieces ---- */

/* False if out of memory. */
static bool find_role(PartsWalk *walk, const Slot *event, Role *role) {
    uint32_t number = site_finder_find(&walk->finder, event);
    if (number == NO_NUMBER || !ARRAY_REACH(walk->roles_plus_one, number))
        return false;
    const Site *site = &walk->sites.all.items[number];
    uint8_t *known = &walk->roles_plus_one.items[number];
    if (*known == 0)
        *known = (uint8_t)(role_of(site->stream.bytes, site->name.bytes) + 1);
    *role = (Role)(*known - 1);
    return true;
}

/* Takes each use out of what is left of the time, since a file may state anything. */
static Usage usage_within(const Slot *event, uint64_t left_ns) {
    Usage usage = slot_usage(event);
    for (size_t use = USAGE_CPU_NS; use <= USAGE_BLOCKED_NS; use++) {
        usage.figures[use] = LESSER(usage.figures[use], left_ns);
        left_ns -= usage.figures[use];
    }
    return usage;
}

static void add_collection(PartsWalk *walk, const NestedSpan *span, const Slot *event) {
    Usage usage = usage_within(event, interval_length(span->time));
    for (uint32_t node = span->node; node != 0; node = walk->pieces.items[node - 1].outer) {
        Piece *piece = &walk->pieces.items[node - 1];
        piece->collector_ns += interval_length(span->time);
        for (size_t use = USAGE_CPU_NS; use <= USAGE_BLOCKED_NS; use++)
            piece->collector_uses_ns[use] += usage.figures[use];
    }
}

static bool note_inside(PartsWalk *walk, const NestedSpan *span, const Operation *operation) {
    const Piece *piece = &walk->pieces.items[span->node - 1];
    Highlight *longest = &piece->of->longest_inside;
    if (span->depth != piece->depth + 1 || interval_length(span->time) <= longest->duration_ns)
        return true;
    heap_free(longest->event);
    *longest =
        (Highlight){.trace = walk->model->trace,
                    .start = span->time.from,
                    .duration_ns = interval_length(span->time),
                    .is_open = (slot_flags(operation->event) & TIMELINE_RECORD_UNFINISHED) != 0};
    return highlight_copy_events(longest, operation);
}

static bool add_piece(PartsWalk *walk, NestedSpan *span, const Slot *event, SlowOperation *of) {
    uint64_t length_ns = interval_length(span->time);
    Piece piece = {.of = of,
                   .outer = span->node,
                   .depth = span->depth,
                   .time = span->time,
                   .usage = usage_within(event, length_ns),
                   .collector_ns = span->bits & INSIDE_COLLECTION ? length_ns : 0};
    span->node = (uint32_t)walk->pieces.count + 1;
    uint32_t thread = walk->model->lanes.items[span->lane].thread;
    return ARRAY_PUSH(walk->pieces, piece) &&
           (thread == 0 ||
            ARRAY_PUSH(of->stretches, (Stretch){slot_isolate(event), thread, span->time}));
}

static bool enter_for_parts(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    PartsWalk *walk = (PartsWalk *)self;
    const Slot *event = operation->event;
    uint32_t number =
        numbering_find(&walk->identities, operation_identity(operation), slot_isolate(event));
    Role role;
    if ((span->node != 0 && !note_inside(walk, span, operation)) ||
        (number != NO_NUMBER && !add_piece(walk, span, event, walk->chosen.items[number])) ||
        !find_role(walk, event, &role))
        return false;
    if (role == ROLE_COLLECTION && !(span->bits & INSIDE_COLLECTION)) {
        span->bits |= INSIDE_COLLECTION;
        add_collection(walk, span, event);
    }
    return true;
}

/* ---- Adding them up ---- */

/* Notes whether collections were timed then. Returns how much of the time may have had some that
 * are no longer in the trace. */
static uint64_t survey_collections(const Model *model, SlowOperation *slow, Interval time) {
    uint64_t lost_ns = 0;
    for (uint32_t i = 0; i < model->trace->stream_count; i++) {
        const StreamCoverage *stream =
            coverage_of_stream(&model->coverage, slot_isolate(slow->operation.event), i);
        const char *name = timeline_trace_source(model->trace, model->trace->streams[i]).name;
        if (!stream || role_of(name, "") != ROLE_COLLECTION)
            continue;
        lost_ns += intervals_length(&stream->lost, time);
        if (stream->has_events && intervals_length(&stream->covered, time) != 0)
            slow->collections = GREATER(slow->collections, stream->has_spans ? COLLECTIONS_TIMED
                                                                             : COLLECTIONS_UNTIMED);
    }
    return lost_ns;
}

/* Takes as much of the amount as there is, and returns that. */
static uint64_t take_up_to(uint64_t *from, uint64_t amount) {
    amount = LESSER(*from, amount);
    *from -= amount;
    return amount;
}

/* A collection that is too short to have figures comes out of the running time. What that cannot
 * cover may have been either kind of wait, so it comes out of both. */
static void add_to_parts(const Model *model, Piece *piece) {
    SlowOperation *slow = piece->of;
    uint64_t *uses_ns = piece->usage.figures;
    uint64_t unplaced_ns = piece->collector_ns;
    for (size_t use = USAGE_CPU_NS; use <= USAGE_BLOCKED_NS; use++)
        take_up_to(&unplaced_ns, take_up_to(&uses_ns[use], piece->collector_uses_ns[use]));
    unplaced_ns -= take_up_to(&uses_ns[USAGE_CPU_NS], unplaced_ns);
    take_up_to(&uses_ns[USAGE_PREEMPTED_NS], unplaced_ns);
    take_up_to(&uses_ns[USAGE_BLOCKED_NS], unplaced_ns);
    if (uses_ns[USAGE_CPU_NS] != 0)
        slow->unclaimed_cpu_ns +=
            take_up_to(&uses_ns[USAGE_CPU_NS], survey_collections(model, slow, piece->time));

    const uint64_t parts_ns[] = {[PART_COLLECTOR] = piece->collector_ns,
                                 [PART_RUNNING] = uses_ns[USAGE_CPU_NS],
                                 [PART_PREEMPTED] = uses_ns[USAGE_PREEMPTED_NS],
                                 [PART_BLOCKED] = uses_ns[USAGE_BLOCKED_NS]};
    for (size_t part = PART_COLLECTOR; part <= PART_BLOCKED; part++)
        slow->parts_ns[part] += take_up_to(&slow->parts_ns[PART_UNKNOWN], parts_ns[part]);
    slow->is_measured |= usage_has_cpu_time(&piece->usage);
    slow->has_faults |= piece->usage.known == USAGE_FIGURES;
    slow->minor_faults += piece->usage.figures[USAGE_MINOR_FAULTS];
    slow->major_faults += piece->usage.figures[USAGE_MAJOR_FAULTS];
}

/* All its time but the suspended starts as unknown, which it stays unless it is a span. */
static bool choose_for_walk(PartsWalk *walk, SlowOperation *slow) {
    const Highlight *operation = &slow->operation;
    slow->parts_ns[PART_UNKNOWN] = operation->duration_ns - slow->parts_ns[PART_SUSPENDED];
    if (slot_kind(operation->event) != TIMELINE_KIND_SPAN)
        return true;
    survey_collections(walk->model, slow,
                       (Interval){operation->start, operation->start + operation->duration_ns});
    TimeRange *range = &walk->visitor.range;
    range->from = LESSER(range->from, operation->start - (operation->start != 0));
    range->to = GREATER(range->to, operation->start + operation->duration_ns);
    uint32_t number =
        numbering_add(&walk->identities, slow->identity, slot_isolate(operation->event));
    return number < walk->chosen.count || (number != NO_NUMBER && ARRAY_PUSH(walk->chosen, slow));
}

bool slowest_find_parts(Slowest *slowest, const Model *model) {
    PartsWalk walk = {.visitor = {{UINT64_MAX, 0}, NULL, enter_for_parts, span_leave_unseen},
                      .model = model};
    walk.finder = (SiteFinder){.trace = model->trace, .sites = &walk.sites};
    bool ok = site_finder_start(&walk.finder);
    for (size_t i = 0; ok && i < slowest->finished.longest.count; i++)
        ok = choose_for_walk(&walk, &slowest->finished.longest.items[i]);
    for (size_t i = 0; ok && i < slowest->unfinished.longest.count; i++)
        ok = choose_for_walk(&walk, &slowest->unfinished.longest.items[i]);
    ok = ok && (walk.chosen.count == 0 || model_walk_spans(model, &walk.visitor));
    for (size_t i = 0; ok && i < walk.pieces.count; i++)
        add_to_parts(model, &walk.pieces.items[i]);
    site_finder_free(&walk.finder);
    sites_free(&walk.sites);
    heap_free(walk.roles_plus_one.items);
    heap_free(walk.identities.keys);
    heap_free((void *)walk.chosen.items);
    heap_free(walk.pieces.items);
    return ok;
}
