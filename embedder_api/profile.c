/* The live profile's counts, as a call tree. */
#include "runtime/base/text.h"
#include "runtime/query/tree.h"
#include "runtime/recorder/profile/live_profile.h"

static uint32_t site_of_row(TimelineProfile *profile, const LiveRow *row) {
    Site site = {.name = text_of("(overflow)")};
    if (row->stream)
        site.stream = (TimelineText){row->stream->text, row->stream->name_length, false};
    if (row->label) {
        site.name = (TimelineText){row->label->text, row->label->name_length, false};
        site.file = text_of(site.name.bytes + site.name.length + 1);
        site.line = row->label->line;
    }
    return sites_add(&profile->sites, &site);
}

TimelineProfile *timeline_profile_read(TimelineIsolate *isolate) {
    LiveRows rows = {0};
    TimelineProfile *profile =
        live_profile_read(isolate, &rows) == TIMELINE_OK ? tree_create() : NULL;
    uint32_t *nodes = profile ? heap_allocate_zeroed(rows.count + 1, sizeof *nodes) : NULL;
    bool ok = nodes != NULL;
    /* A reset leaves rows with no counts. First mark those that have some, or lead to some. */
    for (size_t i = rows.count; ok && i > 0; i--) {
        const LiveRow *row = &rows.items[i - 1];
        if (nodes[i] != 0 || row->count != 0 || row->total_ns != 0)
            nodes[i] = nodes[row->parent] = 1;
    }
    for (size_t i = 1; ok && i <= rows.count; i++) {
        const LiveRow *row = &rows.items[i - 1];
        if (nodes[i] == 0)
            continue;
        nodes[i] = tree_child(profile, row->parent != 0 ? nodes[row->parent] : TREE_ROOT,
                              site_of_row(profile, row));
        ok = nodes[i] != NO_NUMBER;
        if (ok)
            tree_count(profile, nodes[i], row->count, row->total_ns, row->self_ns, row->max_ns);
    }
    heap_free(nodes);
    heap_free(rows.items);
    if (!ok)
        timeline_profile_free(profile);
    return ok ? profile : NULL;
}
