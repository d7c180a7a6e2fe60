#include "tools/timeline/commands/inquiry.h"

#include "runtime/query/print.h"
#include "runtime/query/reshape.h"
#include "runtime/query/roles.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <sys/stat.h>

static Patterns option_patterns(const Arguments *arguments, const char *name) {
    OptionValues values = option_values(arguments, name);
    return (Patterns){values.items, values.count};
}

bool inquiry_read_options(Inquiry *inquiry, const Arguments *arguments) {
    Query *query = &inquiry->query;
    Filter *filter = &query->filter;
    *filter = (Filter){.isolate = option_value(arguments, "isolate"),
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
    query->range = ALL_TIME;
    uint64_t depth = 0;
    if (!option_duration(arguments, "from", &query->range.from) ||
        !option_duration(arguments, "to", &query->range.to) ||
        !option_count(arguments, "depth", &depth))
        return false;
    query->depth = (uint32_t)LESSER(depth, UINT32_MAX);
    inquiry->is_filtered = filter->isolate || filter->thread || filter->streams || filter->name ||
                           argument || query->range.from != 0 || query->range.to != UINT64_MAX ||
                           filter->excluded_names.count || filter->excluded_files.count ||
                           filter->excluded_streams.count;
    if (query->range.from > query->range.to)
        fail("--from is later than --to");
    return query->range.from <= query->range.to;
}

/* One misspelt stream in a list would otherwise go unseen. */
static void note_unknown_streams(const Inquiry *inquiry, const char *list) {
    for (TimelineText item; list && list_take(&list, &item);) {
        if (!trace_has_stream(inquiry->trace, item))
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
    if (query->split && !was_split)
        note("no span in %s has the argument \"%s\"", inquiry->name, query->split);
}

static bool needs_all_arguments(const char *stream, const char *name) {
    (void)stream, (void)name;
    return true;
}

static bool can_be_read_again(const char *path) {
    struct stat file;
    return strcmp(path, "-") != 0 && stat(path, &file) == 0 &&
           (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode));
}

/* An import saves much memory by keeping few arguments. But a report shows those of a trigger's
 * cause, and only the end of a file says whether it has one. */
static TimelineTrace *load_for(const Query *query, const char *const *paths, size_t count) {
    bool needs_all = query->split || query->filter.argument_key.bytes;
    for (size_t i = 0; query->wants_summaries && i < count; i++)
        needs_all |= !can_be_read_again(paths[i]);
    if (!needs_all) {
        TimelineTrace *trace = load_traces(paths, count, role_needs_arguments);
        if (!trace || trace->causes.count == 0 || !query->wants_summaries)
            return trace;
        timeline_trace_free(trace);
    }
    return load_traces(paths, count, needs_all_arguments);
}

bool inquiry_run(Inquiry *inquiry, const char *const *paths, size_t count) {
    Query *query = &inquiry->query;
    (void)snprintf(inquiry->name, sizeof inquiry->name, count == 1 ? "%s" : "%s and %zu more",
                   input_name(paths[0]), count - 1);
    inquiry->trace = load_for(query, paths, count);
    if (!inquiry->trace)
        return false;
    const Model *model = inquiry->model = model_open(inquiry->trace);
    if (model) {
        /* Coverage may begin before the first event, and a range from 0 has all of it. */
        uint64_t first = model->extent.from;
        query->range.from = query->range.from ? first + LESSER(query->range.from, ~first) : 0;
        query->range.to = first + LESSER(query->range.to, ~first);
        inquiry->answer = query_run(query, &model, 1);
    }
    if (inquiry->answer)
        note_what_missed(inquiry);
    else
        fail_with_last_error();
    return inquiry->answer != NULL;
}

void inquiry_free(Inquiry *inquiry) {
    answer_free(inquiry->answer);
    model_close(inquiry->model);
    timeline_trace_free(inquiry->trace);
}

void note_losses_and_thresholds(const Inquiry *inquiry) {
    const Basis *basis = &inquiry->answer->basis;
    if (basis->overwritten != 0 || basis->dropped != 0)
        note("%s lost events: %" PRIu64 " overwritten, %" PRIu64 " dropped", inquiry->name,
             basis->overwritten, basis->dropped);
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

bool inquiry_compare(Comparison *comparison, Inquiry *old, Inquiry *new, const char *old_path,
                     const char *const *new_paths, size_t new_count) {
    if (!inquiry_run(old, &old_path, 1) || !inquiry_run(new, new_paths, new_count))
        return false;
    note_losses_and_thresholds(old);
    note_losses_and_thresholds(new);
    comparison->old = old->answer;
    comparison->new = new->answer;
    need(new->query.wants_tree ? compare_trees(comparison) : compare_rows(comparison));
    note_caveats(comparison, old, new);
    return true;
}
