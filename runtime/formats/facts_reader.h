/* Reads the object that facts.h writes. */
#ifndef TIMELINE_RUNTIME_FORMATS_FACTS_READER_H
#define TIMELINE_RUNTIME_FORMATS_FACTS_READER_H

#include "runtime/trace/builder.h"

#include <jansson.h>

/* Whether the object is ours, of any version, and not another tool's metadata. */
bool facts_are_ours(const json_t *object);

/* Adds the facts to the builder's trace. If they are `one_of_several`, as in files that were joined
 * end to end, an isolate may be listed once for each, and periods_unite must follow the last. */
void facts_read(TraceBuilder *builder, const json_t *object, bool one_of_several);

/* Adds the events that the facts hold, whose ids and times need no settling. */
void facts_read_samples(TraceBuilder *builder, const json_t *object);

/* A member that is a number; 0 if it is absent or anything else. */
int64_t facts_integer(const json_t *object, const char *key);

/* "" if the member is no string. */
const char *facts_string(const json_t *object, const char *key);

#endif
