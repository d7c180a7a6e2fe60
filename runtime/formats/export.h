/* Exporting is timeline/output.h; this is the one more thing that writing files needs. */
#ifndef TIMELINE_RUNTIME_FORMATS_EXPORT_H
#define TIMELINE_RUNTIME_FORMATS_EXPORT_H

#include <timeline/output.h>

TimelineStatus export_check_options(const TimelineWriteOptions *options);

#endif
