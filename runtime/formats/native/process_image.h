/* The copy of a live process's regions that process_reader.h makes.
 * It is laid out as a crash file, but holds only what is in use, and nothing that is torn. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_PROCESS_IMAGE_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_PROCESS_IMAGE_H

#include "runtime/platform/other_process.h"
#include "runtime/platform/pages.h"
#include "runtime/trace/crash_layout.h"

/* The address and the size are those of its items. */
typedef struct LiveRegion {
    uint64_t address, size;
    uint32_t type, stride;
    bool had_running_span; /* when it was last copied */
} LiveRegion;

typedef ARRAY_OF(LiveRegion) LiveRegions;

typedef struct ProcessImage {
    const OtherProcess *process;
    uint64_t directory;    /* the address of its ArenaDirectory */
    TimelineStatus status; /* the first failure sticks */
    Pages pages;
    Pages scratch;

    LiveRegions records;
    uint64_t listed_bytes[MAX_ARENAS]; /* of each arena of records */
} ProcessImage;

/* False if a stretch is no longer mapped, or the image has failed. */
bool image_read(ProcessImage *image, const Stretch *stretches, size_t count);

/* These return NULL, and fail the image, if out of memory. What either gave before may move. */
void *image_scratch(ProcessImage *image, uint64_t size);
void *image_add_region(ProcessImage *image, RegionType type, uint32_t stride, uint64_t size);

/* Adds the regions of records that are new since the last call. */
void image_list_records(ProcessImage *image);

/* Appends the regions that hold rings now. */
void image_list_rings(ProcessImage *image, LiveRegions *rings);

#endif
