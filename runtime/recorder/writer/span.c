#include "runtime/recorder/writer/span.h"

#include "runtime/platform/os.h"
#include "runtime/recorder/operations/open.h"
#include "runtime/trace/restore.h"

enum {
    MAX_SPARE_SPILLS = 4
};

Slab span_slab = SLAB_OF(Span, REGION_SPANS, 204);

static Slab spill_slab = SLAB_OF(Spill, REGION_SPILLS, 15);
static uint32_t latest_spill_id; /* relaxed: it only hands out numbers */

bool span_spill(Span *span, Spill **spares) {
    Spill *spill = *spares;
    if (spill)
        *spares = spill->next_spare;
    else if (!(spill = slab_take(&spill_slab)))
        return false;
    if (spill->stored.id == 0)
        spill->stored.id = ADD_RELAXED(latest_spill_id, 1) + 1;
    memcpy(spill->stored.cells, span->stored.cells, sizeof span->stored.cells);
    FENCE_COMPILER();
    span->stored.spill = (uint32_t)spill->stored.id;
    span->features |= SPAN_SPILLED;
    STORE_RELEASE(span->spill, spill); /* pairs with span_read */
    return true;
}

void span_add_cells(Span *span, Spill **spares, TimelineValue name, const TimelineArg *args,
                    size_t count) {
    size_t used = span->stored.cell_words;
    if (!span->spill && used + cells_needed(name, args, count) > SPAN_INLINE_WORDS)
        span_spill(span, spares);
    Cells cells = {span_cells(span), used, span->spill ? SPAN_MAX_WORDS : SPAN_INLINE_WORDS, false};
    cells_add_all(&cells, name, args, count);
    if (cells.cut)
        STORE_RELAXED(span->stored.slot.head,
                      span->stored.slot.head | slot_make_flags(TIMELINE_RECORD_ARGS_CUT));
    span_set_cell_words(span, cells.used);
}

void span_clean(Span *span, Spill **spares) {
    span_set_cell_words(span, 0);
    if (span->features & SPAN_RESUMED) {
        span->flow_in = 0;
        STORE_RELAXED(span->stored.pieces.first_start, 0);
        STORE_RELAXED(span->stored.pieces.earlier_ns, 0);
        open_count_suspended(span_isolate(span), -1);
    }
    span->features = 0;
    Spill *spill = span->spill;
    if (!spill)
        return;
    STORE_RELAXED(span->spill, NULL);
    span->stored.spill = 0;
    size_t count = 0;
    for (const Spill *spare = spares ? *spares : NULL; spare; spare = spare->next_spare)
        count++;
    if (spares && count < MAX_SPARE_SPILLS) {
        spill->next_spare = *spares;
        *spares = spill;
    } else {
        slab_give(&spill_slab, spill);
    }
}

void span_dispose(Span *span) {
    /* With no thread and no pieces, no reader shows it half cleaned. */
    span_note_leaving(span);
    span_set_owner(span, span_isolate(span));
    STORE_RELAXED(span->stored.pieces.first_start, 0);
    FENCE_RELEASE(); /* pairs with the fence in span_read */
    span_clean(span, NULL);
    span_retire(span, span->stored.generation);
}

void spills_free(Spill **spares) {
    while (*spares) {
        Spill *spill = *spares;
        *spares = spill->next_spare;
        slab_give(&spill_slab, spill);
    }
}

size_t span_read(const Span *span, Slot *event) {
    uint64_t generation = span_generation(span);
    while (generation_is_open(generation)) {
        *event = span_slot(span);
        SpanPieces pieces = span_pieces(span);
        size_t used = LOAD_ACQUIRE(span->stored.cell_words); /* pairs with span_set_cell_words */
        const Spill *spill = LOAD_ACQUIRE(span->spill);      /* pairs with span_spill */
        const Word *cells = spill ? spill->stored.cells : span->stored.cells;
        used = LESSER(used, spill ? SLOT_MAX_CELL_WORDS : SPAN_INLINE_WORDS);
        os_copy_in_use(event + 1, cells, used * sizeof(Word));
        FENCE_ACQUIRE(); /* pairs with span_retire */
        Slot again = span_slot(span);
        if (span_generation(span) != generation)
            break;
        /* They differ if it was suspended or resumed meanwhile. */
        if (again.owner == event->owner && again.start == event->start)
            return restore_finish_copy(event, used, pieces);
    }
    return 0;
}
