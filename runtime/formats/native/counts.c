#include "runtime/formats/native/counts.h"

#include "runtime/trace/decode.h"

void counts_recount_kept(TimelineTrace *trace) {
    for (size_t i = 0; i < trace->isolates.count; i++)
        trace->isolates.items[i].kept = 0;
    TimelineIsolateInfo *isolate = NULL;
    SlotCursor cursor = {.trace = trace};
    for (const Slot *slot; (slot = slot_cursor_next(&cursor));) {
        if (!isolate || isolate->id != slot_isolate(slot))
            isolate = FIND_BY_ID(trace->isolates, slot_isolate(slot));
        if (isolate && !(slot_flags(slot) & TIMELINE_RECORD_UNFINISHED))
            isolate->kept++;
    }
}
