/* An operation passes from its open record to its thread's block, and from there to a ring. So a
 * moment is fixed, and then those three are copied in that order. Whatever has left one place by
 * the time that it is read is found in a later one, and what changed while it was read can be left
 * out. The reader of crash files then undoes all that happened after the moment. */
#include "runtime/formats/native/process_reader.h"

#include "runtime/base/hints.h"
#include "runtime/formats/native/process_rings.h"
#include "runtime/formats/native/reader.h"
#include "runtime/formats/native/reading.h"
#include "runtime/platform/identity.h"
#include "runtime/platform/os.h"

#include <errno.h>
#include <string.h>

enum {
    /* Only so many tries hope for most of each ring. The rest settle for any of it. */
    EXACTING_TRIES = 4,
    MOST_TRIES = 12,
    REREADS = 4,
    QUICK_SPAN_BYTES = 1 << 20,
    MOST_PREPARED_BYTES = 256 << 20,
    BREATH_NS = 200000
};

typedef ARRAY_OF(uint64_t) Addresses;

typedef struct ProcessReader {
    ProcessImage image;
    LiveRings rings;
    Addresses spills; /* by id; 0 if unknown */
    bool spills_are_fresh;
    uint32_t latest_spill; /* in the image, where each copy has an id of its own */
    uint64_t moment;
    LiveMeters meters;
} ProcessReader;

static size_t count_items(const LiveRegion *region, RegionType type, size_t item_size) {
    bool fits = region->stride >= item_size && region->stride % sizeof(Word) == 0;
    return region->type == type && fits ? (size_t)(region->size / region->stride) : 0;
}

/* ---- Open records ---- */

static void list_spills(ProcessReader *reader) {
    const LiveRegions *regions = &reader->image.records;
    size_t most = 0;
    for (size_t i = 0; i < regions->count; i++)
        most += count_items(&regions->items[i], REGION_SPILLS, sizeof(StoredSpill));
    for (size_t i = 0; i < regions->count; i++) {
        const LiveRegion *region = &regions->items[i];
        for (size_t item = count_items(region, REGION_SPILLS, sizeof(StoredSpill)); item-- > 0;) {
            Word id = 0;
            uint64_t address = region->address + (uint64_t)item * region->stride;
            if (!image_read(&reader->image, &(Stretch){address, sizeof id, &id}, 1) || id > most)
                continue;
            if (ARRAY_REACH(reader->spills, id))
                reader->spills.items[id] = address;
            else
                reader->image.status = TIMELINE_ERROR_MEMORY;
        }
    }
}

static uint64_t spill_address(const ProcessReader *reader, uint32_t id) {
    return id < reader->spills.count ? reader->spills.items[id] : 0;
}

/* The span then names the copy. If there is none, its arguments read as cut. */
static void copy_spill(ProcessReader *reader, StoredSpan *span) {
    if (spill_address(reader, span->spill) == 0 && !reader->spills_are_fresh) {
        reader->spills_are_fresh = true;
        list_spills(reader);
    }
    uint64_t address = spill_address(reader, span->spill);
    span->spill = ++reader->latest_spill;
    StoredSpill *copy = image_add_region(&reader->image, REGION_SPILLS, sizeof *copy, sizeof *copy);
    if (!copy)
        return;
    size_t size = LESSER(span->cell_words, SLOT_MAX_CELL_WORDS) * sizeof(Word);
    Stretch cells = {address + offsetof(StoredSpill, cells), size, copy->cells};
    copy->id = image_read(&reader->image, &cells, 1) ? span->spill : 0;
}

static bool is_same_state(const StoredSpan *one, const StoredSpan *other) {
    return memcmp(&one->slot, &other->slot, sizeof one->slot) == 0 &&
           memcmp(&one->pieces, &other->pieces, sizeof one->pieces) == 0;
}

/* Whether a copy is of one operation in one state, as a later copy shows. A span that never rests
 * long enough is being suspended and resumed, so its pieces will tell of it. */
static bool span_settle(ProcessImage *image, uint64_t address, StoredSpan *span,
                        StoredSpan *again) {
    for (int i = 0; span->generation % 2 != 0 && again->generation == span->generation; i++) {
        if (is_same_state(span, again))
            return true;
        span->slot = again->slot;
        span->pieces = again->pieces;
        if (i == REREADS || !image_read(image, &(Stretch){address, sizeof *again, again}, 1))
            break;
    }
    return false;
}

/* With `skips_spilled_sleepers` it leaves out the sleeping spans that would each take another read.
 */
static void copy_spans(ProcessReader *reader, LiveRegion *region, bool skips_spilled_sleepers) {
    ProcessImage *image = &reader->image;
    size_t count = count_items(region, REGION_SPANS, sizeof(StoredSpan)), kept = 0;
    size_t size = count * region->stride;
    char *first = count != 0 ? image_scratch(image, 2 * (uint64_t)size) : NULL;
    if (!first || !image_read(image, &(Stretch){region->address, size, first}, 1))
        return;
    bool any_open = false;
    for (size_t at = 0; at < size; at += region->stride) {
        StoredSpan *span = (StoredSpan *)(first + at);
        if (skips_spilled_sleepers && span->spill != 0 &&
            slot_kind(&span->slot) == TIMELINE_KIND_SPAN && slot_thread(&span->slot) == 0)
            span->generation = 0;
        any_open |= span->generation % 2 != 0;
        if (span->generation % 2 != 0 && span->spill != 0)
            copy_spill(reader, span);
    }
    region->had_running_span = false;
    if (!any_open || !image_read(image, &(Stretch){region->address, size, first + size}, 1))
        return;
    for (size_t at = 0; at < size; at += region->stride) {
        StoredSpan *span = (StoredSpan *)(first + at);
        if (!span_settle(image, region->address + at, span, (StoredSpan *)(first + size + at)))
            continue;
        region->had_running_span |=
            slot_kind(&span->slot) == TIMELINE_KIND_SPAN && slot_thread(&span->slot) != 0;
        memmove((StoredSpan *)first + kept++, span, sizeof *span);
    }
    void *copies =
        image_add_region(image, REGION_SPANS, sizeof(StoredSpan), kept * sizeof(StoredSpan));
    if (copies)
        memcpy(copies, first, kept * sizeof(StoredSpan));
}

/* ---- Blocks ---- */

/* False if the block changed. It has then been handed over, unless a clear has disowned events. */
static bool copy_block(ProcessImage *image, uint64_t address) {
    Word published = 0, published_again = 0;
    uint64_t count_address = address + offsetof(StoredBlock, published);
    if (!image_read(image, &(Stretch){count_address, sizeof published, &published}, 1) ||
        (uint32_t)published == 0)
        return true;
    size_t used = image->pages.used, size = LESSER((uint32_t)published, BLOCK_SLOTS) * sizeof(Slot);
    StoredBlock *copy = image_add_region(image, REGION_BLOCKS, sizeof *copy, sizeof *copy);
    if (!copy)
        return true;
    copy->published = published;
    Slot again[BLOCK_SLOTS];
    const Stretch stretches[] = {{address, size, copy->slots},
                                 {count_address, sizeof published, &published_again},
                                 {address, size, again}};
    bool is_whole = image_read(image, stretches, COUNT_OF(stretches)) &&
                    (uint32_t)published_again >= (uint32_t)published &&
                    memcmp(copy->slots, again, size) == 0;
    image->pages.used = is_whole ? image->pages.used : used;
    return is_whole;
}

static void copy_blocks(ProcessImage *image, const LiveRegion *region) {
    for (size_t i = count_items(region, REGION_BLOCKS, sizeof(StoredBlock)); i-- > 0;) {
        uint64_t address = region->address + (uint64_t)i * region->stride;
        if (!copy_block(image, address))
            copy_block(image, address);
    }
}

/* ---- Meters ---- */

/* False if its thread has taken no reading, or is taking one. */
static bool copy_meter(ProcessImage *image, uint64_t block, Meter *meter) {
    Word address = 0;
    MeterReading again;
    if (!image_read(
            image, &(Stretch){block + offsetof(StoredBlock, meter), sizeof address, &address}, 1) ||
        address == 0)
        return false;
    const Stretch stretches[] = {{address, sizeof *meter, meter},
                                 {address + offsetof(Meter, latest), sizeof again, &again}};
    return image_read(image, stretches, COUNT_OF(stretches)) && meter->latest.time != 0 &&
           meter->os_id != 0 && !meter->is_changing && again.time == meter->latest.time;
}

/* A thread that hangs takes no readings, so this takes one for it, by this process's clock. */
static void copy_meters(ProcessReader *reader, const LiveRegion *region, int64_t clock_lead) {
    ProcessImage *image = &reader->image;
    for (size_t i = count_items(region, REGION_BLOCKS, sizeof(StoredBlock)); i-- > 0;) {
        LiveMeter live;
        uint64_t block = region->address + (uint64_t)i * region->stride;
        bool is_whole = false;
        for (int tries = 0; tries < 2 && !is_whole; tries++)
            is_whole = copy_meter(image, block, &live.meter);
        if (!is_whole)
            continue;
        MeterReading before = live.meter.latest;
        before.time -= (uint64_t)clock_lead;
        live.id = live.meter.thread;
        live.now = meter_take_reading(&before, (OsThread){image->process->pid, live.meter.os_id});
        live.now.time += live.now.time != 0 ? (uint64_t)clock_lead : 0;
        if (!ARRAY_PUSH(reader->meters, live))
            image->status = TIMELINE_ERROR_MEMORY;
    }
}

/* ---- Tables ---- */

/* A label's size is written last, so those that the first copy has are whole in the second. */
static void keep_whole_labels(char *labels, const char *again, size_t size) {
    size_t end = 0;
    for (uint32_t next; size - end >= sizeof(Label); end += next) {
        memcpy(&next, labels + end, sizeof next);
        if (next == 0 || next > size - end)
            break;
    }
    memcpy(labels, again, end);
    memset(labels + end, 0, size - end);
}

/* Each item starts with an id, which is 0 while it changes hands. */
static void keep_lasting_items(char *items, const char *again, const LiveRegion *region) {
    size_t size = (size_t)region->size;
    for (size_t at = 0; region->stride >= sizeof(uint32_t) && size - at >= region->stride;
         at += region->stride) {
        if (memcmp(items + at, again + at, sizeof(uint32_t)) != 0)
            memset(items + at, 0, region->stride);
    }
}

static void copy_table(ProcessImage *image, const LiveRegion *region) {
    if (region->type == REGION_SPANS || region->type == REGION_SPILLS ||
        region->type == REGION_BLOCKS)
        return;
    size_t size = (size_t)region->size;
    char *again = image_scratch(image, region->size);
    char *copy = image_add_region(image, region->type, region->stride, region->size);
    if (!copy ||
        !image_read(
            image, (Stretch[]){{region->address, size, copy}, {region->address, size, again}}, 2)) {
        image->status = image->status != TIMELINE_OK ? image->status
                                                     : other_process_fail(image->process, EFAULT);
        return;
    }
    if (region->type == REGION_LABELS)
        keep_whole_labels(copy, again, size);
    else
        keep_lasting_items(copy, again, region);
    /* A ring that found no room in the crash file is still in memory. */
    for (size_t i = count_items(region, REGION_ISOLATES, sizeof(StoredIsolate)); i-- > 0;)
        ((StoredIsolate *)(copy + i * region->stride))->left_out = 0;
}

/* ---- The whole ---- */

static void fix_moment(ProcessReader *reader, int64_t clock_lead) {
    reader->moment = os_monotonic_ns() + (uint64_t)clock_lead;
    image_list_records(&reader->image);
}

/* Takes the page faults, and the walks, that would else let the writers get ahead. */
static uint64_t prepare(ProcessReader *reader) {
    ProcessImage *image = &reader->image;
    image->pages.used = 0;
    image_list_records(image);
    list_spills(reader);
    reader->spills_are_fresh = false;
    uint64_t span_bytes = 0, bytes = rings_plan(image, &reader->rings);
    for (size_t i = 0; i < image->records.count; i++) {
        const LiveRegion *region = &image->records.items[i];
        span_bytes += region->type == REGION_SPANS ? region->size : 0;
        bytes += region->size;
    }
    bytes = LESSER(bytes, MOST_PREPARED_BYTES);
    char *room = image_add_region(image, REGION_UNUSED, 0, bytes);
    if (room)
        os_pages_commit(room, (size_t)bytes);
    image->pages.used = 0;
    return span_bytes;
}

/* Very many sleeping or async operations take longer to copy than a busy ring lasts. With
 * `rings_first` those wait, at the risk of missing one that ends meanwhile. */
static Overtaken copy_events(ProcessReader *reader, bool rings_first) {
    ProcessImage *image = &reader->image;
    LiveRegions waiting = {0};
    for (size_t i = 0; i < image->records.count; i++) {
        LiveRegion *region = &image->records.items[i];
        if (!rings_first || region->had_running_span)
            copy_spans(reader, region, rings_first);
        if (rings_first && !ARRAY_PUSH(waiting, *region))
            image->status = TIMELINE_ERROR_MEMORY;
    }
    for (size_t i = 0; i < image->records.count; i++)
        copy_blocks(image, &image->records.items[i]);
    Overtaken overtaken = rings_copy(image, &reader->rings, reader->moment);
    for (size_t i = 0; i < waiting.count; i++)
        copy_spans(reader, &waiting.items[i], false);
    heap_free(waiting.items);
    return overtaken;
}

static void copy_events_in_time(ProcessReader *reader, int64_t clock_lead) {
    for (int tries = 1; reader->image.status == TIMELINE_OK; tries++) {
        bool has_many_spans = prepare(reader) > QUICK_SPAN_BYTES;
        os_sleep(BREATH_NS); /* a thread that has just woken is seldom preempted */
        fix_moment(reader, clock_lead);
        Overtaken overtaken = copy_events(reader, has_many_spans && tries > 1);
        if (overtaken <= (tries < EXACTING_TRIES ? OVERTAKEN_LITTLE : OVERTAKEN_MOSTLY) ||
            tries == MOST_TRIES)
            return;
    }
}

TimelineTrace *process_read(const OtherProcess *process, size_t recorder, ProcessPart part) {
    ProcessReader reader = {
        .image = {.process = process, .directory = process->recorders[recorder]}};
    ProcessImage *image = &reader.image;
    int64_t clock_lead = other_process_clock_lead_ns(process);
    if (part == PROCESS_EVERYTHING)
        copy_events_in_time(&reader, clock_lead);
    else
        fix_moment(&reader, clock_lead);
    for (size_t i = 0; part == PROCESS_EVERYTHING && i < image->records.count; i++)
        copy_meters(&reader, &image->records.items[i], clock_lead);
    SORT_BY_ID(reader.meters);
    image_list_records(image);
    for (size_t i = 0; i < image->records.count; i++)
        copy_table(image, &image->records.items[i]);
    if (image->status == TIMELINE_OK && image->records.count == 0)
        image->status = other_process_fail(process, EFAULT);
    heap_free(image->records.items);
    heap_free(reader.rings.items);
    heap_free(reader.spills.items);
    pages_free(&image->scratch);
    if (image->status != TIMELINE_OK) {
        pages_free(&image->pages);
        heap_free(reader.meters.items);
        return NULL;
    }
    TraceMemory memory = {image->pages.bytes, image->pages.room, true};
    TimelineTrace *trace =
        native_read_as_of(reader.moment, reader.meters, memory, image->pages.used, process->name);
    heap_free(reader.meters.items);
    if (trace && trace->origins.count != 0)
        origin_follow_wall_clock(trace->origins.items, os_wall_offset_ns() - clock_lead);
    return trace;
}
