/* From version 19, clang writes the time in each header as an async pair with id 0, where it used
 * to write a span. This makes them spans again, which nest with the rest. */
#include "runtime/formats/import/state.h"

bool clang_is_header(const ImportedEvent *event) {
    return (event->phase == PHASE_ASYNC_BEGIN || event->phase == PHASE_ASYNC_END) &&
           text_is(event->category, "Source") && text_is(event->name, "Source") &&
           event->id.value == 0 && !event->id.is_text;
}

typedef struct Trimmer {
    Importer *importer;
    ARRAY_OF(Slot *) around;
} Trimmer;

static bool is_header(const Importer *importer, const Slot *span) {
    return slot_label(span) == importer->header_label;
}

static void trim_on_thread(const Moment *moments, size_t count, void *context) {
    Trimmer *trimmer = context;
    Importer *importer = trimmer->importer;
    trimmer->around.count = 0;
    for (size_t i = 0; i < count; i++) {
        Slot *span = builder_slot(&importer->builder, (size_t)moments[i].what);
        for (; trimmer->around.count != 0; trimmer->around.count--) {
            Slot *outer = trimmer->around.items[trimmer->around.count - 1];
            if (outer->value <= span->start)
                continue;
            if (outer->value >= span->value || outer->start == span->start)
                break;
            if (!is_header(importer, span)) {
                span->value = outer->value;
                break;
            }
            if (is_header(importer, outer))
                break;
            outer->value = span->start;
        }
        PUSH(importer, trimmer->around, span);
    }
}

/* The parser reads one token ahead, so a declaration can end after its header does, or inside the
 * next header. That time is the preprocessor's, and the declaration gives it up. */
bool clang_trim_declarations(Importer *importer) {
    const TraceBuilder *builder = &importer->builder;
    Series threads = {0};
    /* clang writes children first, and of two spans that start together the parent must lead. */
    for (size_t i = builder_slot_count(builder); importer->header_label != 0 && i-- != 0;) {
        const Slot *slot = builder_slot(builder, i);
        if (slot_is_head(slot) && slot_kind(slot) == TIMELINE_KIND_SPAN &&
            !(slot_flags(slot) & TIMELINE_RECORD_UNFINISHED))
            note_allocation(importer, series_add(&threads, 0, slot_thread(slot), slot->start, i));
    }
    Trimmer trimmer = {.importer = importer};
    bool ok = series_consume(&threads, trim_on_thread, &trimmer);
    heap_free(trimmer.around.items);
    return ok && !builder->failed;
}
