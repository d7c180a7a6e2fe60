#include "runtime/model/segments.h"

#include <string.h>

enum {
    COPIES_BLOCK_SLOTS = 2048
};

void segment_cursor_enter(SegmentCursor *cursor, const Segment *segment) {
    cursor->segment = segment;
    cursor->at = cursor->first = slot_run_read(segment->run, cursor->unpacked) + segment->offset;
    cursor->end = cursor->first + segment->count;
}

bool segment_cursor_advance(SegmentCursor *cursor) {
    const Segments *segments = cursor->segments;
    size_t next = cursor->segment ? (size_t)(cursor->segment - segments->items) + 1 : 0;
    while (next != segments->count && !(segments->items[next].contents & cursor->wanted))
        next++;
    if (next != segments->count)
        segment_cursor_enter(cursor, &segments->items[next]);
    return next != segments->count;
}

const Slot *segment_cursor_seek(SegmentCursor *cursor, EventPlace place) {
    const Segment *segment = &cursor->segments->items[place >> PLACE_SLOT_BITS];
    if (segment != cursor->segment)
        segment_cursor_enter(cursor, segment);
    return cursor->first + place % (1 << PLACE_SLOT_BITS);
}

const Slot *event_copies_add(EventCopies *copies, const Slot *event) {
    size_t size = slot_size(event);
    if (copies->room < size) {
        Slot *block = ARRAY_RESERVE(copies->blocks, 1)
                          ? heap_allocate(COPIES_BLOCK_SLOTS * sizeof(Slot))
                          : NULL;
        if (!block)
            return NULL;
        copies->blocks.items[copies->blocks.count++] = block;
        copies->room = COPIES_BLOCK_SLOTS;
    }
    Slot *copy = copies->blocks.items[copies->blocks.count - 1] + COPIES_BLOCK_SLOTS - copies->room;
    copies->room -= size;
    return memcpy(copy, event, size * sizeof(Slot));
}

COLD void event_copies_free(EventCopies *copies) {
    for (size_t i = 0; i < copies->blocks.count; i++)
        heap_free(copies->blocks.items[i]);
    heap_free((void *)copies->blocks.items);
}
