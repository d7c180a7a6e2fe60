#include "runtime/query/print.h"
#include "tools/timeline/decimal.h"
#include "tools/timeline/import/importer.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>

static void on_unknown_key(ParserClient *self, TimelineText key, bool in_event) {
    Importer *importer = (Importer *)self;
    if (importer->import->keeps_arguments && (in_event || !text_is(key, "displayTimeUnit")))
        omit(&importer->omissions, in_event ? OMITTED_FIELD : OMITTED_SECTION, key);
}

static void on_metadata(ParserClient *self, TimelineText json) {
    Importer *importer = (Importer *)self;
    json_t *metadata = json_loadb(json.bytes, json.length, JSON_ALLOW_NUL, NULL);
    if (json_is_object(metadata) && !importer->metadata) {
        importer->metadata = metadata;
    } else {
        omit(&importer->omissions, OMITTED_SECTION, text_of("metadata"));
        json_decref(metadata);
    }
}

static void on_epoch(ParserClient *self, TimelineText microseconds) {
    int64_t nanoseconds;
    if (decimal_read(microseconds, 3, &nanoseconds) && nanoseconds > 0)
        ((Importer *)self)->import->epoch_ns = (uint64_t)nanoseconds;
}

static void print_notes(const Importer *importer) {
    const Import *import = importer->import;
    if (import->unreadable_events != 0)
        note("%s: left out %" PRIu64 " unreadable event%s; the first is %s", import->name,
             import->unreadable_events, plural(import->unreadable_events), importer->first_problem);
    omissions_print(&importer->omissions, import->name, import->keeps_arguments);
    if (!import->keeps_arguments)
        return;
    builder_print_cuts(importer->builder.cut_texts, importer->builder.cut_events, import->name);
    if (importer->earliest < TIME_BIAS)
        note("%s: some times are negative, so all were moved on by %s", import->name,
             duration_text(TIME_BIAS - importer->earliest).text);
}

static void importer_free(Importer *importer) {
    omissions_free(&importer->omissions);
    json_decref(importer->metadata);
    text_numbering_free(&importer->id_texts);
    series_free(&importer->spans);
    series_free(&importer->operations);
    series_free(&importer->flows);
    pages_free(&importer->extras);
    void *const memory[] = {importer->id_scopes.keys,      importer->roles.keys,
                            importer->is_compile.items,    importer->processes.numbers.keys,
                            importer->processes.all.items, importer->threads.numbers.keys,
                            importer->threads.all.items,   importer->fields.items,
                            importer->ends.items,          importer->flow_points.items,
                            importer->attachments.items,   importer->site_uses.items};
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        heap_free(memory[i]);
}

TimelineTrace *import_json(Import *import, ByteSource *source) {
    Importer importer = {
        .client = {import->keeps_arguments, import_event, on_unknown_key, on_metadata, on_epoch},
        .import = import,
        .earliest = UINT64_MAX};
    builder_start(&importer.builder);
    bool ok =
        parse_events(&importer.client, source, import->name, &importer.builder.trace->was_cut);
    if (ok && importer.events != 0 && importer.events == import->unreadable_events) {
        timeline_fail(TIMELINE_ERROR_FORMAT, "%s has no event that can be read; the first is %s",
                      import->name, importer.first_problem);
        ok = false;
    }
    if (ok) {
        pair_ends_with_begins(&importer);
        tie_flows(&importer);
        settle_trace(&importer);
        print_notes(&importer);
    }
    importer_free(&importer);
    TimelineTrace *trace = builder_finish(&importer.builder);
    if (ok)
        return trace;
    timeline_trace_free(trace);
    return NULL;
}
