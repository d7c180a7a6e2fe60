#include "runtime/formats/facts.h"

#include "runtime/base/text.h"

#include <stddef.h>

enum {
    /* The most that an item takes: a label has the most text. */
    FACT_ITEM_BYTES = 1024 + PRINT_BYTES_PER_BYTE * sizeof(LabelFact)
};

_Static_assert(sizeof(LabelFact) >= sizeof(Origin), "an origin fits too");

#define MEMBER(Struct, field, key, type, is_always_written)                                        \
    { key, offsetof(Struct, field), sizeof((Struct *)0)->field, FACT_##type, is_always_written }
#define ALWAYS(Struct, field, key, type) MEMBER(Struct, field, key, type, true)
#define IF_SET(Struct, field, key, type) MEMBER(Struct, field, key, type, false)

static const FactMember trace_members[] = {
    ALWAYS(TimelineTrace, process.pid, "pid", COUNT),
    ALWAYS(TimelineTrace, process.clock_source, "clock_source", TEXT),
    ALWAYS(TimelineTrace, process.clock_resolution_ns, "clock_resolution_ns", COUNT),
    ALWAYS(TimelineTrace, process.span_cost_ns, "span_cost_ns", COUNT),
    ALWAYS(TimelineTrace, was_cut, "cut", BOOL),
    IF_SET(TimelineTrace, moment, "moment_ns", COUNT),
    IF_SET(TimelineTrace, window.from, "window_from_ns", COUNT),
    IF_SET(TimelineTrace, window.to, "window_to_ns", COUNT),
    IF_SET(TimelineTrace, losses.open_operations, "lost_open_operations", COUNT),
    IF_SET(TimelineTrace, losses.names, "lost_names", COUNT),
    IF_SET(TimelineTrace, losses.trigger_causes, "lost_trigger_causes", COUNT),
    IF_SET(TimelineTrace, losses.unreadable_events, "unreadable_events", COUNT),
    {0}};

static const FactMember isolate_members[] = {
    ALWAYS(TimelineIsolateInfo, id, "id", COUNT),
    ALWAYS(TimelineIsolateInfo, name, "name", TEXT),
    ALWAYS(TimelineIsolateInfo, kept, "kept", COUNT),
    ALWAYS(TimelineIsolateInfo, overwritten, "overwritten", COUNT),
    ALWAYS(TimelineIsolateInfo, dropped, "dropped", COUNT),
    IF_SET(TimelineIsolateInfo, capacity, "capacity", COUNT),
    IF_SET(TimelineIsolateInfo, used, "used", COUNT),
    {0}};

static const FactMember origin_members[] = {
    ALWAYS(Origin, first_isolate, "first_isolate", COUNT),
    ALWAYS(Origin, last_isolate, "last_isolate", COUNT),
    IF_SET(Origin, recorder, "recorder", HEX),
    IF_SET(Origin, wall_offset_ns, "wall_offset_ns", SIGNED),
    IF_SET(Origin, process_start_ns, "process_start_ns", SIGNED),
    IF_SET(Origin, pid, "pid", COUNT),
    IF_SET(Origin, host, "host", TEXT),
    IF_SET(Origin, boot, "boot", TEXT),
    IF_SET(Origin, command, "command", TEXT),
    IF_SET(Origin, tags, "tags", TEXT),
    {0}};

static const FactMember period_members[] = {
    ALWAYS(StreamPeriod, isolate, "isolate", COUNT),
    ALWAYS(StreamPeriod, stream, "stream", STREAM),
    ALWAYS(StreamPeriod, time.from, "from_ns", COUNT),
    ALWAYS(StreamPeriod, time.to, "to_ns", COUNT),
    IF_SET(StreamPeriod, state, "lost", BOOL),
    IF_SET(StreamPeriod, threshold_ns, "threshold_ns", COUNT),
    {0}};

static const FactMember cause_members[] = {ALWAYS(TriggerCause, isolate, "isolate", COUNT),
                                           ALWAYS(TriggerCause, stream, "stream", STREAM),
                                           ALWAYS(TriggerCause, name, "name", TEXT),
                                           ALWAYS(TriggerCause, start, "start_ns", COUNT),
                                           ALWAYS(TriggerCause, elapsed_ns, "elapsed_ns", COUNT),
                                           ALWAYS(TriggerCause, limit_ns, "limit_ns", COUNT),
                                           ALWAYS(TriggerCause, is_open, "open", BOOL),
                                           {0}};

static const FactMember thread_members[] = {ALWAYS(ThreadName, id, "id", COUNT),
                                            IF_SET(ThreadName, os_id, "os_id", COUNT),
                                            IF_SET(ThreadName, name, "name", TEXT),
                                            {0}};

static const FactMember label_members[] = {ALWAYS(LabelFact, name, "name", TEXT),
                                           IF_SET(LabelFact, file, "file", TEXT),
                                           IF_SET(LabelFact, function, "function", TEXT),
                                           IF_SET(LabelFact, line, "line", COUNT),
                                           {0}};

static const FactMember frame_members[] = {
    ALWAYS(FrameFact, type, "type", COUNT), IF_SET(FrameFact, label, "label", COUNT),
    IF_SET(FrameFact, place, "place", HEX), IF_SET(FrameFact, outer, "outer", COUNT),
    IF_SET(FrameFact, is_cut, "cut", BOOL), {0}};

static const FactMember sample_members[] = {
    ALWAYS(SampleFact, kind, "kind", COUNT),
    ALWAYS(SampleFact, isolate, "isolate", COUNT),
    ALWAYS(SampleFact, thread, "thread", COUNT),
    ALWAYS(SampleFact, stream, "stream", STREAM),
    ALWAYS(SampleFact, start, "start_ns", COUNT),
    IF_SET(SampleFact, value, "value", HEX),
    IF_SET(SampleFact, stamp, "stamp_ns", COUNT),
    IF_SET(SampleFact, first_start, "first_start_ns", COUNT),
    IF_SET(SampleFact, bytes, "bytes", COUNT),
    IF_SET(SampleFact, flags, "flags", COUNT),
    IF_SET(SampleFact, label, "label", COUNT),
    IF_SET(SampleFact, frame, "frame", COUNT),
    {0}};

const FactList *fact_list(FactKind kind) {
    static const FactList lists[] = {[FACTS_OF_TRACE] = {"", trace_members},
                                     [FACTS_OF_ISOLATES] = {"isolates", isolate_members},
                                     [FACTS_OF_ORIGINS] = {"origins", origin_members},
                                     [FACTS_OF_PERIODS] = {"periods", period_members},
                                     [FACTS_OF_CAUSES] = {"causes", cause_members},
                                     [FACTS_OF_THREADS] = {"threads", thread_members},
                                     [FACTS_OF_LABELS] = {"labels", label_members},
                                     [FACTS_OF_FRAMES] = {"frames", frame_members},
                                     [FACTS_OF_SAMPLES] = {"samples", sample_members}};
    return &lists[kind];
}

static char *print_quoted(char *at, TimelineText text) {
    return stpcpy(print_text(stpcpy(at, "\""), text, true), "\"");
}

static char *print_fact(char *at, const FactMember *member, const char *field, uint64_t bits,
                        const TimelineTrace *trace) {
    if (member->type == FACT_TEXT)
        return print_quoted(at, drawing_text(field, member->size));
    if (member->type == FACT_STREAM)
        return bits == EVERY_STREAM ? stpcpy(at, "null")
                                    : print_quoted(at, drawing_stream_name(trace, (uint32_t)bits));
    if (member->type == FACT_BOOL)
        return stpcpy(at, bits != 0 ? "true" : "false");
    if (member->type == FACT_HEX)
        return stpcpy(print_hex(stpcpy(at, "\""), bits), "\"");
    /* Parsers refuse a greater integer, and such a time only says "for ever". */
    return print_signed(at, (int64_t)(member->type == FACT_COUNT ? LESSER(bits, INT64_MAX) : bits));
}

/* The item as an object, but for its closing brace. */
static char *print_facts(char *at, FactKind kind, const void *item, const TimelineTrace *trace) {
    const char *before =
        kind == FACTS_OF_TRACE ? "{\"libtimeline\":\"" TIMELINE_VERSION "\",\"" : "{\"";
    for (const FactMember *member = fact_list(kind)->members; member->key; member++) {
        const char *field = (const char *)item + member->offset;
        uint64_t bits = fact_bits(member, item);
        if (bits == 0 && !member->is_always_written)
            continue;
        at = print_fact(stpcpy(stpcpy(stpcpy(at, before), member->key), "\":"), member, field, bits,
                        trace);
        before = ",\"";
    }
    return at;
}

/* The traces of an export are of one process, so the latest of their counts holds. */
TimelineTrace facts_of_export(const Layout *layout) {
    TimelineTrace whole = layout->trace_count != 0 ? *layout->traces[0] : (TimelineTrace){0};
    for (size_t i = 1; i < layout->trace_count; i++)
        trace_join_totals(&whole, layout->traces[i]);
    /* A trace's own window is in its periods already. */
    whole.window =
        layout->window.rule != TIMELINE_WINDOW_NONE ? layout->window : (TimelineWindow){0};
    return whole;
}

static char *print_trace_facts(char *at, const Layout *layout) {
    TimelineTrace whole = facts_of_export(layout);
    return print_facts(at, FACTS_OF_TRACE, &whole, NULL);
}

/* An async event that is not drawn, for want of its begin, counts as overwritten. */
TimelineIsolateInfo facts_of_isolate(const Layout *layout, const TimelineTrace *trace,
                                     size_t index) {
    TimelineIsolateInfo isolate = trace->isolates.items[index];
    bool is_repeat = index != 0 && trace->isolates.items[index - 1].id == isolate.id;
    uint64_t orphans = is_repeat ? 0 : layout_orphans(layout, isolate.id);
    orphans = LESSER(orphans, isolate.kept);
    isolate.kept -= orphans;
    isolate.overwritten += orphans;
    return isolate;
}

static LabelFact label_fact_of(const Label *label) {
    TimelineSource source = label_source(label);
    LabelFact fact = {.line = source.line};
    text_copy_marked(fact.name, sizeof fact.name, source.name);
    text_copy_marked(fact.file, sizeof fact.file, source.file);
    text_copy_marked(fact.function, sizeof fact.function, source.function);
    return fact;
}

/* These are of all the traces together, and come as if they were the first's. */
static char *print_sampled_item(char *at, const FactsWriter *writer, const Layout *layout) {
    const SampledFacts *sampled = &writer->sampled;
    size_t index = !IS_MINIMAL && writer->next_trace == 0 ? writer->next_item : SIZE_MAX;
    FactKind kind = writer->kind;
    if (kind == FACTS_OF_THREADS && index < sampled->threads.count)
        return print_facts(at, kind, sampled->threads.items[index], NULL);
    if (kind == FACTS_OF_LABELS && index < sampled->labels.count) {
        LabelFact label = label_fact_of(sampled->labels.items[index]);
        return print_facts(at, kind, &label, NULL);
    }
    if (kind == FACTS_OF_FRAMES && index < sampled->frames.count)
        return print_facts(at, kind, &sampled->frames.items[index], NULL);
    if (kind != FACTS_OF_SAMPLES || index >= sampled->samples.count)
        return NULL;
    const SampleFact *sample = &sampled->samples.items[index];
    return print_facts(at, kind, sample, layout->traces[sample->trace]);
}

/* Returns NULL past the trace's last item of the list. */
static char *print_item(char *at, const FactsWriter *writer, const Layout *layout) {
    const TimelineTrace *trace = layout->traces[writer->next_trace];
    size_t index = writer->next_item;
    TimelineIsolateInfo isolate;
    const void *item = NULL;
    if (writer->kind == FACTS_OF_ISOLATES && index < trace->isolates.count) {
        isolate = facts_of_isolate(layout, trace, index);
        item = &isolate;
    } else if (writer->kind == FACTS_OF_ORIGINS && index < trace->origins.count) {
        item = &trace->origins.items[index];
    } else if (writer->kind == FACTS_OF_PERIODS && index < trace->periods.count) {
        item = &trace->periods.items[index];
    } else if (writer->kind == FACTS_OF_CAUSES && index < trace->causes.count) {
        item = &trace->causes.items[index];
    }
    at = stpcpy(at, writer->list_has_items ? "," : "");
    at = item ? print_facts(at, writer->kind, item, trace) : print_sampled_item(at, writer, layout);
    return at ? stpcpy(at, "}") : NULL;
}

bool facts_write_more(FactsWriter *writer, const Layout *layout, OutputBuffer *out) {
    if (!ARRAY_RESERVE(*out, FACT_ITEM_BYTES))
        return false;
    char *at = out->items + out->count;
    if (writer->kind != FACTS_OF_TRACE && writer->next_trace < layout->trace_count) {
        char *end = print_item(at, writer, layout);
        writer->list_has_items |= end != NULL;
        writer->next_trace += end == NULL;
        writer->next_item = end ? writer->next_item + 1 : 0;
        at = end ? end : at;
    } else {
        at = writer->kind == FACTS_OF_TRACE ? print_trace_facts(at, layout) : stpcpy(at, "]");
        *writer = (FactsWriter){.kind = writer->kind + 1, .sampled = writer->sampled};
        if (writer->kind == FACTS_OF_THREADS && layout->has_samples &&
            !sampled_facts_gather(&writer->sampled, layout))
            return false;
        if (writer->kind == FACTS_OF_THREADS && (IS_MINIMAL || writer->sampled.samples.count == 0))
            writer->kind = FACT_KINDS;
        if (writer->kind != FACT_KINDS)
            at = stpcpy(stpcpy(stpcpy(at, ",\""), fact_list(writer->kind)->key), "\":[");
    }
    out->count = (size_t)(at - out->items);
    return true;
}
