#ifndef TIMELINE_EMBEDDER_MINIMAL_REFUSAL_H
#define TIMELINE_EMBEDDER_MINIMAL_REFUSAL_H

#include <timeline/base.h>

/* Fails, and says that the minimal build has no such feature. */
TimelineStatus refuse_as_minimal(const char *feature);

#endif
