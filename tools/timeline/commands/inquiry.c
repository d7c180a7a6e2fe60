#include "tools/timeline/commands/inquiry.h"

#include "runtime/query/print.h"
#include "runtime/query/reshape.h"
#include "runtime/query/roles.h"
#include "tools/timeline/commands/many_files.h"
#include "tools/timeline/symbols.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <sys/stat.h>

static Patterns option_patterns(const Arguments *arguments, const char *name) {
    OptionValues values = option_values(arguments, name);
    return (Patterns){values.items, values.count};
}

static const struct {
    const char *name;
    const char *amount;  /* it follows a figure */
    const char *lacking; /* what a trace has none of, and what would record it */
} quantities[] = {
    [QUANTITY_TIME] = {"time", "in spans", ""},
    [QUANTITY_SAMPLES] = {"samples", "of CPU time", "samples; the stream Samples records them"},
    [QUANTITY_ALLOCATED] = {"allocated", "allocated",
                            "allocations; the stream HeapSamples records them"},
    [QUANTITY_LIVE] = {"live", "live", "allocations; the stream HeapSamples records them"}};

const char *quantity_name(Quantity quantity) {
    return quantities[quantity].name;
}

SamplesText samples_text(const Basis *basis) {
    SamplesText result;
    (void)snprintf(result.text, sizeof result.text, "%s %s in %" PRIu64 " %s%s",
                   amount_text(basis->of, basis->sampled_weight).text, quantities[basis->of].amount,
                   basis->samples, basis_counts_every_block(basis) ? "block" : "sample",
                   plural(basis->samples));
    return result;
}

bool inquiry_read_quantity(Inquiry *inquiry, const Arguments *arguments) {
    const char *value = option_value(arguments, "of");
    for (Quantity each = 0; value && each < COUNT_OF(quantities); each++) {
        if (strcmp(value, quantity_name(each)) == 0) {
            inquiry->query.of = each;
            inquiry->states_quantity = true;
        }
    }
    if (value && !inquiry->states_quantity)
        fail("--of takes time, samples, allocated or live, not \"%s\"", value);
    return !value || inquiry->states_quantity;
}

bool inquiry_read_options(Inquiry *inquiry, const Arguments *arguments) {
    Query *query = &inquiry->query;
    Filter *filter = &query->filter;
    *filter = (Filter){.isolate = option_value(arguments, "isolate"),
                       .host = option_value(arguments, "host"),
                       .tags = option_patterns(arguments, "tag"),
                       .thread = option_value(arguments, "thread"),
                       .streams = option_value(arguments, "stream"),
                       .name = option_value(arguments, "name"),
                       .excluded_names = option_patterns(arguments, "exclude"),
                       .excluded_files = option_patterns(arguments, "exclude-file"),
                       .excluded_streams = option_patterns(arguments, "exclude-stream")};
    const char *argument = option_value(arguments, "arg");
    if (argument) {
        uint32_t length = (uint32_t)strcspn(argument, "=");
        filter->argument_key = (TimelineText){argument, length, false};
        filter->argument_value = argument[length] ? argument + length + 1 : NULL;
    }
    query->split = option_value(arguments, "split");
    query->group_by = option_value(arguments, "group-by");
    query->parts_lines = option_value(arguments, "lines") != NULL;
    query->range = ALL_TIME;
    uint64_t depth = 0;
    if (!inquiry_read_quantity(inquiry, arguments) ||
        !option_duration(arguments, "from", &query->range.from) ||
        !option_duration(arguments, "to", &query->range.to) ||
        !option_count(arguments, "depth", &depth))
        return false;
    query->depth = (uint32_t)LESSER(depth, UINT32_MAX);
    inquiry->is_filtered = filter->isolate || filter->host || filter->tags.count ||
                           filter->thread || filter->streams || filter->name || argument ||
                           query->range.from != 0 || query->range.to != UINT64_MAX ||
                           filter->excluded_names.count || filter->excluded_files.count ||
                           filter->excluded_streams.count;
    if (query->range.from > query->range.to)
        fail("--from is later than --to");
    return query->range.from <= query->range.to;
}

/* One misspelt stream in a list would otherwise go unseen. */
static void note_unknown_streams(const Inquiry *inquiry, const char *list) {
    for (TimelineText item; list && list_take(&list, &item);) {
        bool names_calls =
            inquiry->query.of != QUANTITY_TIME && list_holds(SCRIPT_STREAM "," NATIVE_STREAM, item);
        bool is_known = names_calls || inquiry->outlines.count == 0;
        for (size_t i = 0; !is_known && i < inquiry->outlines.count; i++)
            is_known = trace_has_stream(inquiry->outlines.items[i].trace, item);
        if (!is_known)
            note("%s has no stream \"%.*s\"", inquiry->name, (int)item.length, item.bytes);
    }
}

static void note_what_missed(const Inquiry *inquiry) {
    const Query *query = &inquiry->query;
    note_unknown_streams(inquiry, query->filter.streams);
    for (size_t i = 0; i < query->filter.excluded_streams.count; i++)
        note_unknown_streams(inquiry, query->filter.excluded_streams.items[i]);
    if (inquiry->answer->tree->is_thinned)
        note("%s has so many paths that those with under 1/%d of the time are cut short",
             inquiry->name, INVERTED_RESOLUTION);
    const Sites *sites = &inquiry->answer->tree->sites;
    bool was_split = false;
    for (size_t i = 0; i < sites->all.count; i++)
        was_split |= sites->all.items[i].argument.length != 0;
    bool was_grouped = false;
    for (size_t i = 0; i < sites->all.count; i++)
        was_grouped |= sites->all.items[i].argument.length != 0 &&
                       !text_starts_with(sites->all.items[i].argument, "(none)");
    if (query->group_by && was_split && !was_grouped)
        note("no process in %s has a \"%s\" to group by", inquiry->name, query->group_by);
    if (query->split && !was_split)
        note("no span in %s has the argument \"%s\"", inquiry->name, query->split);
}

static bool needs_all_arguments(const char *stream, const char *name) {
    (void)stream, (void)name;
    return true;
}

bool can_be_read_again(const char *path) {
    struct stat file;
    return strcmp(path, "-") != 0 && stat(path, &file) == 0 &&
           (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode));
}

NeedsArgumentsFn inquiry_needs_arguments(const Inquiry *inquiry, bool has_causes) {
    const Query *query = &inquiry->query;
    bool needs_all = inquiry->shows_operations || query->split ||
                     query->filter.argument_key.bytes || (has_causes && query->wants_summaries);
    return needs_all ? needs_all_arguments : role_needs_arguments;
}

/* A report shows the arguments of a trigger's cause, and only the end of a file says whether it has
 * one. */
static TimelineTrace *load_for(const Inquiry *inquiry, const char *const *paths, size_t count) {
    bool is_read_once = false;
    for (size_t i = 0; i < count; i++)
        is_read_once |= !can_be_read_again(paths[i]);
    NeedsArgumentsFn first = inquiry_needs_arguments(inquiry, is_read_once);
    TimelineTrace *trace = load_traces(paths, count, first);
    if (!trace || trace->causes.count == 0 || inquiry_needs_arguments(inquiry, true) == first)
        return trace;
    timeline_trace_free(trace);
    return load_traces(paths, count, needs_all_arguments);
}

static bool stop_at_sample(const Sample *sample, void *found) {
    (void)sample;
    *(bool *)found = true;
    return false;
}

bool trace_has_samples(const TimelineTrace *trace) {
    bool found = false;
    need(trace_each_sample(trace, stop_at_sample, &found) || found);
    return found;
}

static void settle_quantity(Inquiry *inquiry) {
    Query *query = &inquiry->query;
    if (!inquiry->states_quantity &&
        (inquiry->prefers_samples || !model_has_operations(inquiry->model)))
        query->of = trace_has_samples(inquiry->trace) ? QUANTITY_SAMPLES : QUANTITY_TIME;
    if (query->of != QUANTITY_TIME || inquiry->shows_operations)
        name_native_frames(inquiry->trace);
}

/* That nothing was allocated, or that nothing is live, is an answer if a stream would have said. */
static bool has_sampled(const Basis *basis) {
    bool has = basis->all_samples != 0;
    for (size_t i = 0; i < basis->streams.count && quantity_is_bytes(basis->of); i++) {
        const StreamBasis *stream = &basis->streams.items[i];
        has |= stream->covered_ns != 0 &&
               (text_is(stream->name, "HeapSamples") || text_is(stream->name, "Allocations"));
    }
    return has;
}

/* Says why not. */
static bool answer_is_usable(const Inquiry *inquiry) {
    const Query *query = &inquiry->query;
    if (query->of != QUANTITY_TIME && !has_sampled(&inquiry->answer->basis))
        fail("%s has no %s", inquiry->name, quantities[query->of].lacking);
    else if (query->of != QUANTITY_TIME && query->sort_by >= MEASURE_MEAN)
        fail("samples have only a total, a self and a count");
    else
        return true;
    return false;
}

static bool answer_for_merged_files(Inquiry *inquiry, const char *const *paths, size_t count) {
    inquiry->trace = load_for(inquiry, paths, count);
    if (!inquiry->trace)
        return false;
    const Model *model = inquiry->model =
        (inquiry->shows_operations ? model_open : model_open_for_sums)(inquiry->trace);
    if (model) {
        inquiry->first_time = model->extent.from;
        inquiry->query.range = range_after(inquiry->query.range, model->extent.from);
        settle_quantity(inquiry);
        inquiry->answer = query_run(&inquiry->query, &model, 1);
        PUSH(inquiry->outlines,
             (Outline){inquiry->trace, model->coverage, 0, model->events, model->extent});
    }
    if (!inquiry->answer)
        fail_with_last_error();
    return inquiry->answer != NULL;
}

static void add_up_outlines(Inquiry *inquiry) {
    for (size_t i = 0; i < inquiry->outlines.count; i++) {
        const Outline *outline = &inquiry->outlines.items[i];
        if (outline->events != 0 && !inquiry->model &&
            (inquiry->first_time == 0 || outline->extent.from < inquiry->first_time))
            inquiry->first_time = outline->extent.from;
        if (outline->events != 0 || inquiry->model)
            inquiry->last_time = GREATER(inquiry->last_time, outline->extent.to);
        inquiry->events += outline->events;
        inquiry->isolates += outline->coverage.isolates.count;
        inquiry->threads += outline->trace->threads.count;
        inquiry->processes += outline->trace->origins.count;
    }
}

/* The two sides of a comparison may differ only in their hosts or tags. */
static void name_files(Inquiry *inquiry, const char *const *paths, size_t count) {
    const Filter *filter = &inquiry->query.filter;
    (void)snprintf(inquiry->name, sizeof inquiry->name, count == 1 ? "%s" : "%s and %zu more",
                   input_name(paths[0]), count - 1);
    for (size_t i = filter->host ? 0 : 1; i <= filter->tags.count; i++) {
        size_t length = strlen(inquiry->name);
        (void)snprintf(inquiry->name + length, sizeof inquiry->name - length, " (%s)",
                       i == 0 ? filter->host : filter->tags.items[i - 1]);
    }
}

bool inquiry_run(Inquiry *inquiry, const char *const *paths, size_t count) {
    name_files(inquiry, paths, count);
    bool are_many = !inquiry->needs_model && files_are_many(paths, count);
    if (!(are_many ? answer_for_many_files : answer_for_merged_files)(inquiry, paths, count) ||
        !answer_is_usable(inquiry))
        return false;
    add_up_outlines(inquiry);
    note_what_missed(inquiry);
    return true;
}

void inquiry_free(Inquiry *inquiry) {
    answer_free(inquiry->answer);
    for (size_t i = 0; !inquiry->model && i < inquiry->outlines.count; i++)
        outline_free(&inquiry->outlines.items[i]);
    heap_free(inquiry->outlines.items);
    memset(&inquiry->outlines, 0, sizeof inquiry->outlines);
    model_close(inquiry->model);
    timeline_trace_free(inquiry->trace);
}

/* A count of lost events does not show that a list is of a busy server's last moment. */
static void note_least_coverage(const Inquiry *inquiry) {
    const Basis *basis = &inquiry->answer->basis;
    uint64_t least_ns = UINT64_MAX;
    for (size_t i = 0; i < basis->streams.count; i++) {
        if (basis->streams.items[i].lost_events)
            least_ns = LESSER(least_ns, basis->streams.items[i].covered_ns);
    }
    if (least_ns != UINT64_MAX)
        note("%s covers only %s with no loss; a trigger or a recording keeps what is slow at other "
             "times",
             inquiry->name, duration_text(least_ns).text);
}

void note_losses_and_thresholds(const Inquiry *inquiry) {
    const Basis *basis = &inquiry->answer->basis;
    if (basis->samples_near_loss != 0)
        note("%s lost events around %" PRIu64 " of its %" PRIu64 " samples, which may lack spans",
             inquiry->name, basis->samples_near_loss, basis->samples);
    if (basis->overwritten != 0 || basis->dropped != 0)
        note("%s lost events: %" PRIu64 " overwritten, %" PRIu64 " dropped", inquiry->name,
             basis->overwritten, basis->dropped);
    if (inquiry->shows_operations)
        note_least_coverage(inquiry);
    if (basis->losses.open_operations != 0 || basis->losses.names != 0)
        note("%s lacks the beginnings of %" PRIu64 " operations, and the names of %" PRIu64
             " events",
             inquiry->name, basis->losses.open_operations, basis->losses.names);
    for (size_t i = 0; i < basis->streams.count; i++) {
        const StreamBasis *stream = &basis->streams.items[i];
        if (stream->threshold_ns != 0 && stream->has_rows)
            note("%s lacks the spans of %s under %s", inquiry->name, stream->name.bytes,
                 duration_text(stream->threshold_ns).text);
    }
}

static void note_caveats(const Comparison *comparison, const Inquiry *old, const Inquiry *new) {
    for (size_t i = 0; i < comparison->streams.count; i++) {
        const StreamTerms *terms = &comparison->streams.items[i];
        const char *stream = terms->new.name.bytes;
        if (terms->caveat == CAVEAT_UNEQUAL_COVERAGE)
            note(
                "the sums of [%s] rest on %s in %s and %s in %s, so they are scaled to the shorter",
                stream, duration_text(terms->scaling.old_ns).text, old->name,
                duration_text(terms->scaling.new_ns).text, new->name);
        else if (terms->caveat == CAVEAT_UNEQUAL_THRESHOLDS)
            note("[%s] has a threshold of %s in %s and of %s in %s", stream,
                 duration_text(terms->old.threshold_ns).text, old->name,
                 duration_text(terms->new.threshold_ns).text, new->name);
        else if (terms->caveat == CAVEAT_ONE_SIDED)
            note("[%s] was not recorded in %s", stream, (terms->old.has_rows ? new : old)->name);
    }
}

bool inquiry_for_old_side(Inquiry *old, const Inquiry *new, const Arguments *arguments) {
    const char *host = option_value(arguments, "old-host");
    Patterns tags = option_patterns(arguments, "old-tag");
    *old = *new;
    if (host)
        old->query.filter.host = host;
    if (tags.count != 0)
        old->query.filter.tags = tags;
    return host || tags.count != 0;
}

bool inquiry_compare(Comparison *comparison, Inquiry *old, Inquiry *new,
                     const char *const *old_paths, size_t old_count, const char *const *new_paths,
                     size_t new_count) {
    if (!inquiry_run(old, old_paths, old_count))
        return false;
    new->query.of = old->query.of;
    new->states_quantity = true;
    if (!inquiry_run(new, new_paths, new_count))
        return false;
    note_losses_and_thresholds(old);
    note_losses_and_thresholds(new);
    comparison->old = old->answer;
    comparison->new = new->answer;
    need(new->query.wants_tree ? compare_trees(comparison) : compare_rows(comparison));
    note_caveats(comparison, old, new);
    return true;
}
