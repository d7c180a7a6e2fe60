/* Every piece and instant becomes a step. Going through the steps in order of time, an operation
 * joins the tree of whatever its first step came from. Trees with a traceparent grow first, so that
 * nothing that ran inside one is claimed by an older operation that it merely resumed. */
#include "runtime/model/ancestry.h"

#include "runtime/base/sort.h"
#include "runtime/base/text.h"
#include "runtime/model/tables.h"

#include <stdlib.h>

enum {
    MOST_PASSES = 8, /* each carries a tree across one more span that waited for its arrow */
    FRAME_DEPTH = 0  /* a span's is one more than in the walk */
};

#define POINT_DEPTH UINT32_MAX

/* A piece of a span, an instant, or the start of an operation that lies on no lane. */
typedef struct Step {
    const Slot *event;
    Interval time;
    uint32_t lane, depth;
    uint32_t relative; /* NO_NUMBER for an instant on a lane */
    uint32_t outer;    /* the step around it on its lane */
    uint32_t source;   /* the step that its arrow comes from */
    uint32_t holder;   /* the relative that gets what comes from this step */
    uint32_t next;     /* its span's next piece */
    bool is_first;     /* of its relative */
} Step;

typedef struct Finder {
    SpanVisitor spans;
    PointVisitor points;
    Ancestry *ancestry;
    const Model *model;
    TreeChoice choice;
    ARRAY_OF(Step) steps;
    Numbering suspended; /* the spans that have pieces */
    ARRAY_OF(uint32_t) suspended_relatives;
    Numbering async_begins; /* by address, in the order of the first relatives */
    Numbering cause_starts;
    Numbering requests;               /* by the number that each states, and its isolate */
    ARRAY_OF(uint32_t) request_steps; /* the first of each; NO_NUMBER if only its tasks are here */
    bool has_waiting_targets;
    ARRAY_OF(uint32_t) frames_plus_one; /* by isolate: its latest frame that takes in spans */
    DecodedEvent event;
} Finder;

static Relative *relative_at(const Finder *finder, uint32_t index) {
    return &finder->ancestry->relatives.items[index];
}

/* ---- The horizon ---- */

typedef struct LatestEnds {
    SpanVisitor spans;
    PointVisitor points;
    ARRAY_OF(uint64_t) times;
    size_t most;
    uint64_t horizon;
} LatestEnds;

static int compare_latest_first(const void *left, const void *right) {
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static void raise_horizon(LatestEnds *ends) {
    if (ends->times.count <= ends->most)
        return;
    qsort(ends->times.items, ends->times.count, sizeof(uint64_t), compare_latest_first);
    ends->horizon = ends->times.items[ends->most] + 1;
    ends->times.count = ends->most;
}

static bool note_end(LatestEnds *ends, uint64_t time) {
    if (ends->times.count == 2 * ends->most)
        raise_horizon(ends);
    return time < ends->horizon || ARRAY_PUSH(ends->times, time);
}

static bool note_end_of_piece(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    (void)operation;
    return note_end((LatestEnds *)self, span->time.to);
}

static bool note_end_of_point(PointVisitor *self, const Slot *event, uint32_t lane) {
    LatestEnds *ends = (LatestEnds *)(void *)((char *)self - offsetof(LatestEnds, points));
    return (lane == NO_LANE && event_is_of(event, COUNTER_KINDS)) ||
           note_end(ends, event_start(event));
}

static bool find_horizon(const Model *model, size_t most_events, uint64_t *horizon) {
    if (most_events == 0 || model->events <= most_events)
        return true;
    LatestEnds ends = {{.range = ALL_TIME, .enter = note_end_of_piece, .leave = span_leave_unseen},
                       {.range = ALL_TIME, .visit = note_end_of_point},
                       .most = most_events};
    bool ok = model_walk_spans(model, &ends.spans) && model_walk_points(model, &ends.points);
    for (size_t i = 0; ok && i < model->operations.count; i++)
        ok = note_end(&ends, model->operations.items[i].elapsed.to);
    raise_horizon(&ends);
    *horizon = ends.horizon;
    heap_free(ends.times.items);
    return ok;
}

static bool is_left_out(const Finder *finder, Interval elapsed) {
    const TimelineTrace *trace = finder->model->trace;
    if (elapsed.to >= finder->ancestry->horizon)
        return false;
    for (size_t i = 0; i < trace->causes.count; i++) {
        uint64_t start = trace->causes.items[i].start;
        if (elapsed.from <= start && start <= elapsed.to)
            return false;
    }
    return true;
}

/* ---- Listing the steps ---- */

static bool add_step(Finder *finder, const Slot *event, Interval time, uint32_t lane,
                     uint32_t depth, uint32_t relative) {
    if (finder->steps.count == NO_NUMBER) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "the trace has over 4 billion events");
        return false;
    }
    return ARRAY_PUSH(finder->steps, (Step){event, time, lane, depth, relative, NO_NUMBER,
                                            NO_NUMBER, NO_NUMBER, NO_NUMBER, false});
}

/* Returns the operation's relative, which its other pieces share. NO_NUMBER if out of memory. */
static uint32_t add_relative(Finder *finder, const Operation *operation, bool is_piece) {
    uint32_t index = (uint32_t)finder->ancestry->relatives.count;
    if (is_piece) {
        const Slot *event = operation->event;
        uint64_t name = hash_text(decode_name(finder->model->trace, event));
        uint32_t number = numbering_add(&finder->suspended, hash_mix(name, operation->elapsed.from),
                                        slot_isolate(event));
        if (number < finder->suspended_relatives.count) {
            index = finder->suspended_relatives.items[number];
            Operation *latest = &relative_at(finder, index)->operation;
            if (!operation->is_open ||
                (latest->is_open && operation->elapsed.to >= latest->elapsed.to))
                *latest = *operation;
            return index;
        }
        if (number == NO_NUMBER || !ARRAY_PUSH(finder->suspended_relatives, index))
            return NO_NUMBER;
    }
    Relative relative = {*operation, NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER,
                         NO_NUMBER,  NO_NUMBER, NO_NUMBER, false,     false,     false};
    return ARRAY_PUSH(finder->ancestry->relatives, relative) ? index : NO_NUMBER;
}

static bool add_usage(Ancestry *ancestry, Relative *relative, Usage usage) {
    if (usage.known == 0)
        return true;
    if (relative->usage == NO_NUMBER) {
        relative->usage = (uint32_t)ancestry->usages.count;
        return ARRAY_PUSH(ancestry->usages, usage);
    }
    Usage *sum = &ancestry->usages.items[relative->usage];
    for (size_t i = USAGE_CPU_NS; i < usage.known; i++)
        sum->figures[i] += usage.figures[i];
    sum->known = GREATER(sum->known, usage.known);
    return true;
}

/* Moved spans share a lane whatever threads they ran on, so none is a part of another. */
static uint32_t lane_to_nest_in(const Finder *finder, const Slot *piece, uint32_t lane) {
    const Label *name = event_lane_label(finder->model->trace, piece);
    return name && strcmp(name->text, MOVED_SPANS_LANE) == 0 ? NO_LANE : lane;
}

static bool add_piece(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    Finder *finder = (Finder *)self;
    if (is_left_out(finder, operation->elapsed))
        return true;
    Operation kept = *operation;
    kept.event = event_copies_add(&finder->ancestry->copies, operation->event);
    bool is_piece = operation->is_asleep || operation->elapsed.from != span->time.from;
    uint32_t index = kept.event ? add_relative(finder, &kept, is_piece) : NO_NUMBER;
    return index != NO_NUMBER &&
           add_usage(finder->ancestry, relative_at(finder, index), slot_usage(kept.event)) &&
           add_step(finder, kept.event, span->time, lane_to_nest_in(finder, kept.event, span->lane),
                    span->depth + 1, index);
}

static Interval moment_of(const Slot *event) {
    return (Interval){event_start(event), event_start(event)};
}

static bool add_point(PointVisitor *self, const Slot *event, uint32_t lane) {
    Finder *finder = (Finder *)(void *)((char *)self - offsetof(Finder, points));
    if (lane == NO_LANE) {
        finder->ancestry->lone_points += event_is_of(event, COUNTER_KINDS);
        return true;
    }
    if (is_left_out(finder, moment_of(event)))
        return true;
    event = event_copies_add(&finder->ancestry->copies, event);
    return event && add_step(finder, event, moment_of(event), lane, POINT_DEPTH, NO_NUMBER);
}

/* These come before any other relatives, so that the number of a begin is that of its relative. */
static bool add_async_operations(Finder *finder) {
    const Model *model = finder->model;
    bool ok = true;
    for (size_t i = 0; ok && i < model->operations.count; i++) {
        const Operation *operation = &model->operations.items[i];
        const Slot *begin = operation->event;
        ok = operation->kind != OPERATION_ASYNC || is_left_out(finder, operation->elapsed) ||
             (numbering_add(&finder->async_begins, (uintptr_t)begin, 0) != NO_NUMBER &&
              add_step(finder, begin, moment_of(begin), model_find_lane(model, begin, 0),
                       POINT_DEPTH, (uint32_t)finder->ancestry->relatives.count) &&
              add_relative(finder, operation, false) != NO_NUMBER);
    }
    const AsyncEvent *async = model->tables->layout.async.items;
    for (size_t i = 0; ok && i < model->tables->layout.async.count; i++) {
        if (async[i].is_hidden || slot_kind(async[i].slot) != TIMELINE_KIND_ASYNC_INSTANT ||
            is_left_out(finder, moment_of(async[i].slot)))
            continue;
        uint32_t relative =
            numbering_find(&finder->async_begins, (uintptr_t)async[async[i].begin].slot, 0);
        ok = add_step(finder, async[i].slot, moment_of(async[i].slot), NO_LANE, POINT_DEPTH,
                      relative);
    }
    return ok;
}

/* A sleeping span needs a step only if the trace has none of its pieces. */
static bool add_frames_and_sleepers(Finder *finder) {
    for (size_t i = 0; i < finder->model->operations.count; i++) {
        const Operation *operation = &finder->model->operations.items[i];
        if ((operation->kind != OPERATION_FRAME && !operation->is_asleep) ||
            is_left_out(finder, operation->elapsed))
            continue;
        size_t known = finder->ancestry->relatives.count;
        uint32_t index = add_relative(finder, operation, operation->is_asleep);
        if (index == NO_NUMBER ||
            (index == known &&
             !add_step(finder, operation->event, operation->elapsed, NO_LANE, FRAME_DEPTH, index)))
            return false;
    }
    return true;
}

static int compare_steps(const void *left, const void *right) {
    const Step *a = left, *b = right;
    ORDER_BY(a->time.from, b->time.from);
    ORDER_BY(a->depth, b->depth);
    ORDER_BY(b->time.to, a->time.to);
    ORDER_BY(a->event->owner, b->event->owner);
    ORDER_BY(slot_stamp(a->event), slot_stamp(b->event));
    return 0;
}

static bool is_instant(const Step *step) {
    return event_is_of(step->event, POINT_KINDS);
}

/* ---- Where each step came from ---- */

static bool step_holds(const Step *outer, const Step *step) {
    return step->time.from <= outer->time.to && outer->depth < step->depth;
}

static bool find_outer_steps(Finder *finder) {
    Step *steps = finder->steps.items;
    uint32_t *latest_plus_one = heap_allocate_zeroed(finder->model->lanes.count, sizeof(uint32_t));
    uint32_t *pieces_plus_one =
        heap_allocate_zeroed(finder->ancestry->relatives.count, sizeof(uint32_t));
    bool ok = latest_plus_one && pieces_plus_one;
    for (uint32_t i = 0; ok && i < finder->steps.count; i++) {
        Step *step = &steps[i];
        if (!is_instant(step)) {
            step->is_first = pieces_plus_one[step->relative] == 0;
            if (!step->is_first)
                steps[pieces_plus_one[step->relative] - 1].next = i;
            pieces_plus_one[step->relative] = i + 1;
        }
        if (step->lane == NO_LANE)
            continue;
        step->outer = latest_plus_one[step->lane] - 1;
        while (step->outer != NO_NUMBER && !step_holds(&steps[step->outer], step))
            step->outer = steps[step->outer].outer;
        latest_plus_one[step->lane] = (step->depth == POINT_DEPTH ? step->outer : i) + 1;
    }
    heap_free(latest_plus_one);
    heap_free(pieces_plus_one);
    return ok;
}

typedef struct FlowSources {
    Numbering flows;
    ARRAY_OF(uint32_t) steps;
} FlowSources;

/* No arrow is drawn from or to an async operation, but its flows say what is a part of it. */
static bool may_have_flows(const Step *step) {
    return event_is_slice(step->event) || event_is_of(step->event, ASYNC_KINDS);
}

static bool note_flows_out(FlowSources *sources, const Step *steps, uint32_t index) {
    size_t at = 0;
    for (const Word *cell; (cell = next_flow_cell(steps[index].event, &at));) {
        if (cell_type(cell[0]) != cell_type_of(TIMELINE_TYPE_FLOW_OUT))
            continue;
        uint32_t flow = numbering_add(&sources->flows, cell[1], 0);
        if (flow == NO_NUMBER || !ARRAY_REACH(sources->steps, flow))
            return false;
        sources->steps.items[flow] = index;
    }
    return true;
}

/* A span that was already open has waited for its arrow. One that waited for several serves many
 * callers, and is a part of none. */
static uint32_t find_source(const FlowSources *sources, const Step *steps, uint32_t index) {
    uint32_t awaited = NO_NUMBER, awaited_count = 0;
    size_t at = 0;
    for (const Word *cell; (cell = next_flow_cell(steps[index].event, &at));) {
        uint32_t flow = numbering_find(&sources->flows, cell[1], 0);
        if (cell_type(cell[0]) != cell_type_of(TIMELINE_TYPE_FLOW_IN) ||
            flow >= sources->steps.count)
            continue;
        uint32_t source = sources->steps.items[flow];
        if (source < index)
            return source;
        if (source > index && steps[source].time.from <= steps[index].time.to) {
            awaited = source;
            awaited_count++;
        }
    }
    return awaited_count == 1 ? awaited : NO_NUMBER;
}

/* Going backwards leaves each flow with its first source, for the targets that come before all. */
static bool find_sources(Finder *finder) {
    FlowSources sources = {0};
    Step *steps = finder->steps.items;
    bool ok = true;
    for (uint32_t i = (uint32_t)finder->steps.count; ok && i-- != 0;)
        ok = !may_have_flows(&steps[i]) || note_flows_out(&sources, steps, i);
    for (uint32_t i = 0; ok && sources.steps.count != 0 && i < finder->steps.count; i++) {
        if (!may_have_flows(&steps[i]))
            continue;
        steps[i].source = steps[i].is_first ? find_source(&sources, steps, i) : NO_NUMBER;
        finder->has_waiting_targets |= steps[i].source != NO_NUMBER && steps[i].source > i;
        ok = note_flows_out(&sources, steps, i);
    }
    heap_free(sources.flows.keys);
    heap_free(sources.steps.items);
    return ok;
}

/* ---- What each operation says of itself ---- */

/* The arguments that give an operation its place. */
typedef struct Ties {
    TimelineValue traceparent, request, task;
} Ties;

/* As with any key, the last value stands. */
static void read_ties(Finder *finder, const Slot *event, Ties *ties) {
    const TimelineRecord *record = &finder->event.record;
    if (!event || slot_size(event) == 1 ||
        !decode_event(finder->model->trace, event, &finder->event))
        return;
    for (const TimelineField *arg = record->args; arg != record->args + record->arg_count; arg++) {
        if (text_is(arg->key, TRACEPARENT_KEY))
            ties->traceparent = arg->value;
        else if (text_is(arg->key, REQUEST_KEY))
            ties->request = arg->value;
        else if (text_is(arg->key, TASK_KEY))
            ties->task = arg->value;
    }
}

/* Sets `*index` to the request's place in `requests`, or to NO_NUMBER if the value is no number. */
static bool number_request(Finder *finder, const Relative *relative, TimelineValue value,
                           uint32_t *index) {
    *index = NO_NUMBER;
    if (value.type != TIMELINE_TYPE_INT)
        return true;
    *index =
        numbering_add(&finder->requests, value.as.bits, slot_isolate(relative->operation.event));
    return *index < finder->request_steps.count ||
           (*index != NO_NUMBER && ARRAY_PUSH(finder->request_steps, NO_NUMBER));
}

/* A request that came with no header may well record null or "". */
static bool read_traceparent(Finder *finder, Relative *relative, TimelineValue value) {
    Ancestry *ancestry = finder->ancestry;
    bool is_text = value.type == TIMELINE_TYPE_STRING;
    Traceparent found;
    if (is_text && traceparent_read((TimelineText){value.as.text, value.length, false}, &found)) {
        relative->traceparent = (uint32_t)ancestry->traceparents.count;
        return ARRAY_PUSH(ancestry->traceparents, found);
    }
    ancestry->bad_traceparents += is_text ? value.length != 0 : value.type != TIMELINE_TYPE_NULL;
    return true;
}

static bool read_arguments(Finder *finder, Relative *relative) {
    const TimelineValue none = {.type = TIMELINE_TYPE_NULL};
    Ties ties = {none, none, none};
    read_ties(finder, relative->operation.event, &ties);
    read_ties(finder, relative->operation.async_end, &ties);
    relative->is_in_task = ties.task.type == TIMELINE_TYPE_INT;
    return read_traceparent(finder, relative, ties.traceparent) &&
           number_request(finder, relative, ties.request, &relative->as_request) &&
           number_request(finder, relative, ties.task, &relative->task_of);
}

/* A task comes from its request, whichever of their pieces the ring still has. */
static void tie_tasks(Finder *finder) {
    Step *steps = finder->steps.items;
    uint32_t *request_steps = finder->request_steps.items;
    for (uint32_t i = 0; request_steps && i < finder->steps.count; i++) {
        if (steps[i].is_first && relative_at(finder, steps[i].relative)->as_request != NO_NUMBER)
            request_steps[relative_at(finder, steps[i].relative)->as_request] = i;
    }
    for (uint32_t i = 0; request_steps && i < finder->steps.count; i++) {
        uint32_t request =
            steps[i].is_first ? relative_at(finder, steps[i].relative)->task_of : NO_NUMBER;
        if (request == NO_NUMBER || request_steps[request] == NO_NUMBER)
            continue;
        steps[i].source = request_steps[request];
        finder->has_waiting_targets |= steps[i].source > i;
    }
}

static uint32_t find_cause(const Finder *finder, const Operation *operation) {
    const TimelineTrace *trace = finder->model->trace;
    if (numbering_find(&finder->cause_starts, operation->elapsed.from, 0) == NO_NUMBER)
        return NO_NUMBER;
    for (uint32_t i = 0; i < trace->causes.count; i++) {
        if (operation_is_cause(trace, operation, &trace->causes.items[i]))
            return i;
    }
    return NO_NUMBER;
}

static bool is_named_by(TreeChoice choice, const Relative *relative) {
    return choice == TREES_TRACED        ? relative->traceparent != NO_NUMBER
           : choice == TREES_SLOW        ? relative->cause != NO_NUMBER
           : choice == TREES_INTERRUPTED ? relative->operation.is_open
                                         : true;
}

static uint64_t hash_trace_id(const Finder *finder, const Relative *relative) {
    const Traceparent *joined = &finder->ancestry->traceparents.items[relative->traceparent];
    return hash_text(
        (TimelineText){(const char *)joined->trace_id, sizeof joined->trace_id, false});
}

/* A request's tasks start on no lane of its own, and only their traceparents tie them to it. */
static bool choose_tasks(const Finder *finder) {
    Numbering traces = {0};
    ARRAY_OF(Interval) times = {0}; /* by trace: from its first chosen start to its last such end */
    bool ok = true;
    for (uint32_t i = 0; ok && i < finder->ancestry->relatives.count; i++) {
        const Relative *relative = relative_at(finder, i);
        if (!relative->is_chosen || relative->traceparent == NO_NUMBER)
            continue;
        Interval time = relative->operation.elapsed;
        uint32_t number = numbering_add(&traces, hash_trace_id(finder, relative), 0);
        if (number < times.count)
            times.items[number] = (Interval){LESSER(times.items[number].from, time.from),
                                             GREATER(times.items[number].to, time.to)};
        else
            ok = number != NO_NUMBER && ARRAY_PUSH(times, time);
    }
    for (uint32_t i = 0; ok && i < finder->ancestry->relatives.count; i++) {
        Relative *relative = relative_at(finder, i);
        if (relative->traceparent == NO_NUMBER)
            continue;
        uint32_t number = numbering_find(&traces, hash_trace_id(finder, relative), 0);
        uint64_t start = relative->operation.elapsed.from;
        if (number < times.count && times.items[number].from <= start &&
            start <= times.items[number].to)
            relative->is_chosen = relative->brings_contents = true;
    }
    heap_free(traces.keys);
    heap_free(times.items);
    return ok;
}

static bool describe_relatives(Finder *finder) {
    const TimelineTrace *trace = finder->model->trace;
    bool ok = true;
    for (size_t i = 0; ok && i < trace->causes.count; i++)
        ok = numbering_add(&finder->cause_starts, trace->causes.items[i].start, 0) != NO_NUMBER;
    for (uint32_t i = 0; ok && i < finder->ancestry->relatives.count; i++) {
        Relative *relative = relative_at(finder, i);
        ok = read_arguments(finder, relative);
        relative->cause = find_cause(finder, &relative->operation);
        relative->is_chosen = relative->brings_contents = is_named_by(finder->choice, relative);
    }
    /* An open span around another may be a main loop, which holds all that the ring has. */
    for (size_t i = 0; finder->choice == TREES_INTERRUPTED && i < finder->steps.count; i++) {
        const Step *step = &finder->steps.items[i];
        if (step->depth == POINT_DEPTH || step->outer == NO_NUMBER ||
            !relative_at(finder, step->relative)->operation.is_open)
            continue;
        Relative *outer = relative_at(finder, finder->steps.items[step->outer].relative);
        outer->brings_contents &= outer->traceparent != NO_NUMBER;
    }
    return ok && choose_tasks(finder);
}

/* ---- Growing the trees ---- */

static uint32_t holder_of(const Finder *finder, uint32_t step) {
    return step != NO_NUMBER ? finder->steps.items[step].holder : NO_NUMBER;
}

static uint32_t *frame_plus_one_of(const Finder *finder, const Step *step) {
    const TimelineTrace *trace = finder->model->trace;
    const TimelineIsolateInfo *isolate = trace_find_isolate(trace, slot_isolate(step->event));
    return &finder->frames_plus_one
                .items[isolate ? (size_t)(isolate - trace->isolates.items) : trace->isolates.count];
}

static bool lies_in(const Step *steps, const Step *step, uint32_t relative) {
    while (step->outer != NO_NUMBER && steps[step->outer].relative != relative)
        step = &steps[step->outer];
    return step->outer != NO_NUMBER;
}

/* The relative in which a first step's operation began. If its first pieces are lost, whoever
 * resumed this one may be younger than it, or a stranger to it. So it then takes an older one only
 * if that was running here as it began, or holds all its pieces that ran. */
static uint32_t find_beginning(const Finder *finder, const Step *step) {
    const Step *steps = finder->steps.items;
    uint64_t start = relative_at(finder, step->relative)->operation.elapsed.from;
    uint32_t outer = step->outer;
    for (; outer != NO_NUMBER; outer = steps[outer].outer) {
        const Relative *around = relative_at(finder, steps[outer].relative);
        if (around->operation.elapsed.from <= start || around->traceparent != NO_NUMBER)
            break;
    }
    uint32_t holder = holder_of(finder, outer);
    if (holder == NO_NUMBER || relative_at(finder, holder)->operation.elapsed.from > start)
        return NO_NUMBER;
    if (steps[outer].time.from <= start)
        return holder;
    for (uint32_t i = (uint32_t)(step - steps); i != NO_NUMBER; i = steps[i].next) {
        if (interval_length(steps[i].time) != 0 && !lies_in(steps, &steps[i], holder))
            return NO_NUMBER;
    }
    return holder;
}

/* A task whose piece came before all that is left of its request joins only in the next pass. */
static bool lies_in_unjoined_task(const Finder *finder, const Step *step) {
    uint32_t request = relative_at(finder, step->relative)->task_of;
    while (request != NO_NUMBER && step->outer != NO_NUMBER) {
        step = &finder->steps.items[step->outer];
        const Relative *around = relative_at(finder, step->relative);
        if (around->task_of == request)
            return around->root == NO_NUMBER;
    }
    return false;
}

static uint32_t find_parent(const Finder *finder, const Step *step) {
    uint32_t sender = holder_of(finder, step->source), outer = holder_of(finder, step->outer);
    if (sender != NO_NUMBER && lies_in_unjoined_task(finder, step))
        return NO_NUMBER;
    /* Every span of a task comes from the request, and only the outermost needs it. */
    if (sender != NO_NUMBER && outer != NO_NUMBER &&
        relative_at(finder, step->relative)->is_in_task &&
        relative_at(finder, outer)->root == relative_at(finder, sender)->root)
        return outer;
    if (sender != NO_NUMBER || step->depth == FRAME_DEPTH)
        return sender;
    outer = find_beginning(finder, step);
    uint64_t start = relative_at(finder, step->relative)->operation.elapsed.from;
    uint32_t frame = *frame_plus_one_of(finder, step) - 1;
    if (frame == NO_NUMBER)
        return outer;
    Interval time = relative_at(finder, frame)->operation.elapsed;
    bool frame_is_nearer =
        outer == NO_NUMBER || relative_at(finder, outer)->operation.elapsed.from < time.from;
    return time.from <= start && start < time.to && frame_is_nearer ? frame : outer;
}

static bool share_a_trace(const Finder *finder, const Relative *one, const Relative *other) {
    const Traceparent *all = finder->ancestry->traceparents.items;
    return other->traceparent != NO_NUMBER &&
           memcmp(all[one->traceparent].trace_id, all[other->traceparent].trace_id,
                  sizeof all->trace_id) == 0;
}

/* A task that outlives its request, as a pool's worker does, adds nothing more to it. */
static bool is_too_late(const Finder *finder, const Relative *child, const Relative *parent) {
    const Relative *root = relative_at(finder, parent->root);
    return parent->is_in_task && root->traceparent != NO_NUMBER && !root->operation.is_open &&
           child->operation.elapsed.from > root->operation.elapsed.to;
}

static void join_tree(Finder *finder, const Step *step, bool takes_untraced_roots) {
    Relative *relative = relative_at(finder, step->relative);
    uint32_t index = find_parent(finder, step);
    const Relative *parent = index != NO_NUMBER ? relative_at(finder, index) : NULL;
    if (parent && is_too_late(finder, relative, parent))
        parent = NULL;
    bool is_traced = relative->traceparent != NO_NUMBER;
    if (parent && parent->brings_contents &&
        (!is_traced || share_a_trace(finder, relative, relative_at(finder, parent->root))))
        relative->is_chosen = relative->brings_contents = true;
    if (parent && !is_traced) {
        relative->parent = index;
        relative->root = parent->root;
        relative->is_in_task |= parent->is_in_task;
    } else if (is_traced || (takes_untraced_roots && relative->is_chosen)) {
        relative->root = step->relative;
        relative->is_in_task = false;
    } else {
        return;
    }
    finder->ancestry->in_trees.items[finder->ancestry->in_trees.count++] = step->relative;
}

static void pass_over_steps(Finder *finder, bool takes_untraced_roots) {
    for (size_t i = 0; i < finder->steps.count; i++) {
        Step *step = &finder->steps.items[i];
        Relative *relative =
            step->relative != NO_NUMBER ? relative_at(finder, step->relative) : NULL;
        if (relative && step->is_first && relative->root == NO_NUMBER)
            join_tree(finder, step, takes_untraced_roots);
        if (!relative || relative->root == NO_NUMBER) {
            if (step->holder == NO_NUMBER)
                step->holder = holder_of(finder, step->outer);
            continue;
        }
        step->holder = step->relative;
        if (relative->operation.kind == OPERATION_FRAME &&
            (finder->choice != TREES_ALL || relative->traceparent != NO_NUMBER))
            *frame_plus_one_of(finder, step) = step->relative + 1;
    }
}

static void grow_trees(Finder *finder, bool takes_untraced_roots) {
    for (size_t pass = 0; pass < (finder->has_waiting_targets ? MOST_PASSES : 1); pass++) {
        size_t before = finder->ancestry->in_trees.count;
        pass_over_steps(finder, takes_untraced_roots);
        if (finder->ancestry->in_trees.count == before)
            return;
    }
}

static void choose_ancestors(const Finder *finder) {
    for (size_t i = finder->ancestry->in_trees.count; i-- != 0;) {
        const Relative *relative = relative_at(finder, finder->ancestry->in_trees.items[i]);
        if (relative->is_chosen && relative->parent != NO_NUMBER)
            relative_at(finder, relative->parent)->is_chosen = true;
    }
}

static bool give_out_points(const Finder *finder) {
    Ancestry *ancestry = finder->ancestry;
    for (size_t i = finder->steps.count; i-- != 0;) {
        const Step *step = &finder->steps.items[i];
        if (!is_instant(step))
            continue;
        ancestry->lone_points += step->holder == NO_NUMBER;
        Relative *holder = step->holder != NO_NUMBER ? relative_at(finder, step->holder) : NULL;
        if (!holder || !holder->brings_contents)
            continue;
        if (!ARRAY_PUSH(ancestry->points, (Point){step->event, holder->first_point}))
            return false;
        holder->first_point = (uint32_t)ancestry->points.count - 1;
    }
    return true;
}

static bool find_trees(Finder *finder) {
    const Model *model = finder->model;
    if (!add_async_operations(finder) || !model_walk_spans(model, &finder->spans) ||
        !add_frames_and_sleepers(finder) || !model_walk_points(model, &finder->points))
        return false;
    if (finder->steps.count != 0)
        qsort(finder->steps.items, finder->steps.count, sizeof(Step), compare_steps);
    if (!find_outer_steps(finder) || !describe_relatives(finder) || !find_sources(finder) ||
        !ARRAY_RESERVE(finder->ancestry->in_trees, finder->ancestry->relatives.count) ||
        !ARRAY_REACH(finder->frames_plus_one, model->trace->isolates.count))
        return false;
    tie_tasks(finder);
    grow_trees(finder, false);
    grow_trees(finder, true);
    choose_ancestors(finder);
    return give_out_points(finder);
}

bool ancestry_find(Ancestry *ancestry, const Model *model, TreeChoice choice, size_t most_events) {
    Finder finder = {.spans = {.range = ALL_TIME, .enter = add_piece, .leave = span_leave_unseen},
                     .points = {.range = ALL_TIME, .visit = add_point},
                     .ancestry = ancestry,
                     .model = model,
                     .choice = choice};
    bool ok = find_horizon(model, most_events, &ancestry->horizon) && find_trees(&finder);
    heap_free(finder.steps.items);
    heap_free(finder.suspended.keys);
    heap_free(finder.suspended_relatives.items);
    heap_free(finder.async_begins.keys);
    heap_free(finder.cause_starts.keys);
    heap_free(finder.requests.keys);
    heap_free(finder.request_steps.items);
    heap_free(finder.frames_plus_one.items);
    return ok;
}

void ancestry_free(Ancestry *ancestry) {
    heap_free(ancestry->relatives.items);
    heap_free(ancestry->in_trees.items);
    heap_free(ancestry->traceparents.items);
    heap_free(ancestry->usages.items);
    heap_free(ancestry->points.items);
    event_copies_free(&ancestry->copies);
}
