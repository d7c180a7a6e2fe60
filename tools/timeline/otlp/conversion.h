/* From a command's files to OTLP requests, for `convert` and `send`. */
#ifndef TIMELINE_TOOL_OTLP_CONVERSION_H
#define TIMELINE_TOOL_OTLP_CONVERSION_H

#include "runtime/formats/otlp/writer.h"
#include "tools/timeline/command.h"
#include "tools/timeline/otlp/settings.h"

typedef struct Conversion {
    TimelineTrace *trace;
    DecodedPairs resource;
    OtlpOptions options;
} Conversion;

/* Reads --only, the environment and at least one path. On failure it prints why. Either way, close
 * it. */
bool conversion_open(Conversion *conversion, const Arguments *arguments, const char *const *paths,
                     size_t count);
void conversion_close(Conversion *conversion);

/* As otlp_write. It then says what it has left out. */
bool conversion_write(const Conversion *conversion, OtlpRequests *requests);

ExitStatus convert_to_otlp(const Arguments *arguments, const char *path);

#endif
