#include "runtime/formats/facts_reader.h"
#include "runtime/formats/import/state.h"

Importer *importer_open(Input *input) {
    Importer *importer = heap_allocate_zeroed(1, sizeof *importer);
    if (!importer || !builder_start(&importer->builder)) {
        heap_free(importer);
        return NULL;
    }
    importer->input = input;
    importer->earliest = UINT64_MAX;
    return importer;
}

void importer_omit(Importer *importer, OmissionKind kind, TimelineText name) {
    /* Our own spans have their thread time among their arguments too. */
    if (importer->is_ours && kind == OMITTED_FIELD &&
        (text_is(name, "tts") || text_is(name, "tdur")))
        return;
    if (keeps_everything(importer) || kind == OMITTED_END)
        note_allocation(importer, omissions_add(&importer->omissions, kind, name));
}

void importer_add_facts(Importer *importer, TimelineText json) {
    json_t *metadata = json_loadb(json.bytes, json.length, JSON_ALLOW_NUL, NULL);
    if (facts_are_ours(metadata) && PUSH(importer, importer->facts, metadata)) {
        importer->is_ours = true;
        return;
    }
    if (!json_is_object(metadata))
        importer_omit(importer, OMITTED_SECTION, text_of("metadata"));
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value)
        importer_omit(importer, OMITTED_SECTION, text_of(key));
    json_decref(metadata);
}

void importer_set_epoch(Importer *importer, int64_t epoch_ns) {
    importer->epoch_ns = epoch_ns;
}

static bool add_warnings(const Importer *importer) {
    const Input *input = importer->input;
    if (!omissions_warn(&importer->omissions, input->name, input->warnings))
        return false;
    return !keeps_everything(importer) ||
           (builder_warn_of_cuts(&importer->builder, input->name, input->warnings) &&
            (importer->earliest >= TIME_BIAS ||
             warnings_add(input->warnings,
                          "%s: some times are negative, so all were moved on by %.3f us",
                          input->name, (double)(TIME_BIAS - importer->earliest) / 1000)));
}

static bool finish_import(Importer *importer) {
    if (importer->builder.failed || !read_facts(importer) || !pair_ends_with_begins(importer) ||
        !clang_trim_declarations(importer) || !tie_flows(importer) || !complete_events(importer))
        return false;
    undraw_lanes(importer);
    undraw_events(importer);
    if (!order_slices(importer) || !settle_ids(importer))
        return false;
    for (size_t i = 0; i < importer->facts.count; i++)
        facts_read_samples(&importer->builder, importer->facts.items[i]);
    return add_warnings(importer);
}

TimelineTrace *importer_close(Importer *importer, bool ok) {
    note_allocation(importer, ok && finish_import(importer));
    TimelineTrace *trace = builder_finish(&importer->builder);
    omissions_free(&importer->omissions);
    for (size_t i = 0; i < importer->facts.count; i++)
        json_decref(importer->facts.items[i]);
    for (size_t i = 0; i < importer->threads.all.count; i++)
        heap_free(importer->threads.all.items[i].around.items);
    text_numbering_free(&importer->id_texts);
    series_free(&importer->spans);
    series_free(&importer->operations);
    series_free(&importer->flows);
    pages_free(&importer->extras);
    void *const memory[] = {importer->id_scopes.keys,      importer->asked_names.keys,
                            importer->needed_names.items,  importer->processes.numbers.keys,
                            importer->processes.all.items, importer->threads.numbers.keys,
                            importer->threads.all.items,   importer->fields.items,
                            importer->ends.items,          importer->flow_points.items,
                            importer->attachments.items,   importer->facts.items,
                            importer->site_ids.keys,       importer->sites.items,
                            importer->placed_labels.items, importer};
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        heap_free(memory[i]);
    return trace;
}
