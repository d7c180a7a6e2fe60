#include "runtime/formats/native/process_image.h"

#include "runtime/base/error.h"
#include "runtime/base/hints.h"

#include <errno.h>
#include <string.h>

bool image_read(ProcessImage *image, const Stretch *stretches, size_t count) {
    if (image->status != TIMELINE_OK)
        return false;
    int code = other_process_read(image->process, stretches, count);
    if (code != 0 && code != EFAULT)
        image->status = other_process_fail(image->process, code);
    return code == 0;
}

static void *image_reserve(ProcessImage *image, Pages *pages, uint64_t size) {
    if (image->status != TIMELINE_OK)
        return NULL;
    void *room = size < SIZE_MAX / 4 ? pages_reserve(pages, (size_t)size) : NULL;
    if (!room)
        image->status = error_out_of_memory();
    return room;
}

void *image_scratch(ProcessImage *image, uint64_t size) {
    return image_reserve(image, &image->scratch, size);
}

void *image_add_region(ProcessImage *image, RegionType type, uint32_t stride, uint64_t size) {
    size += sizeof(RegionHeader);
    RegionHeader *region = image_reserve(image, &image->pages, size);
    if (!region)
        return NULL;
    *region =
        (RegionHeader){.version = CRASH_VERSION, .type = type, .size = size, .stride = stride};
    memcpy(region->magic, CRASH_MAGIC, sizeof region->magic);
    image->pages.used += (size_t)size;
    return region + 1;
}

static bool is_region(const RegionHeader *header, uint64_t room) {
    return memcmp(header->magic, CRASH_MAGIC, sizeof header->magic) == 0 &&
           header->size > sizeof *header && header->size <= room &&
           header->size % sizeof(Word) == 0;
}

/* Lists an arena's regions from byte `from` on, and returns where to go on next time. One that is
 * unused in an arena of records is still being made. */
static uint64_t list_arena(ProcessImage *image, uint64_t start, uint64_t from, bool holds_rings,
                           LiveRegions *regions) {
    struct {
        RegionHeader header;
        StoredArena stored;
    } arena;
    if (!image_read(image, &(Stretch){start, sizeof arena, &arena}, 1) ||
        !is_region(&arena.header, UINT64_MAX) || arena.header.type != REGION_ARENA)
        return from;
    if (arena.header.version != CRASH_VERSION) {
        image->status = timeline_fail(TIMELINE_ERROR_FORMAT,
                                      "cannot read %s: its memory has version %u, and this "
                                      "libtimeline, " TIMELINE_VERSION ", reads version %d",
                                      image->process->name, arena.header.version, CRASH_VERSION);
    }
    uint64_t at = GREATER(from, sizeof arena), end = arena.stored.used;
    for (RegionHeader header; at < end; at += header.size) {
        if (!image_read(image, &(Stretch){start + at, sizeof header, &header}, 1) ||
            !is_region(&header, end - at) || (header.type == REGION_UNUSED && !holds_rings))
            break;
        LiveRegion region = {start + at + sizeof header, header.size - sizeof header, header.type,
                             header.stride, true};
        if (holds_rings == (header.type == REGION_RING) && !ARRAY_PUSH(*regions, region))
            image->status = TIMELINE_ERROR_MEMORY;
    }
    return at;
}

static bool read_directory(ProcessImage *image, size_t offset, Word starts[MAX_ARENAS]) {
    if (image_read(image, &(Stretch){image->directory + offset, MAX_ARENAS * sizeof(Word), starts},
                   1))
        return true;
    if (image->status == TIMELINE_OK)
        image->status = other_process_fail(image->process, EFAULT);
    return false;
}

void image_list_records(ProcessImage *image) {
    Word starts[MAX_ARENAS];
    if (!read_directory(image, offsetof(ArenaDirectory, records), starts))
        return;
    for (size_t i = 0; i < MAX_ARENAS && starts[i] != 0; i++)
        image->listed_bytes[i] =
            list_arena(image, starts[i], image->listed_bytes[i], false, &image->records);
}

void image_list_rings(ProcessImage *image, LiveRegions *rings) {
    Word starts[MAX_ARENAS];
    if (!read_directory(image, offsetof(ArenaDirectory, rings), starts))
        return;
    for (size_t i = 0; i < MAX_ARENAS; i++) {
        if (starts[i] != 0)
            list_arena(image, starts[i], 0, true, rings);
    }
}
