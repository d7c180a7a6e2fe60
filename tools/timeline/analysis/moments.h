/* The events that have a length only together: async begins and ends, and frame marks. */
#ifndef TIMELINE_TOOL_MOMENTS_H
#define TIMELINE_TOOL_MOMENTS_H

#include "runtime/formats/import/series.h"
#include "tools/timeline/analysis/analysis.h"

/* Events of one isolate with the same `id` and `stream` go together. */
void moments_add(Series *series, const Slot *slot, uint64_t id, uint32_t stream);

/* These free the series. */
void analyse_operations(Analysis *analysis, Series *series);
void analyse_frames(Analysis *analysis, Series *series);

#endif
