/* V8's .cpuprofile: a tree of calls, and for each sample a node of it and a time. */
#ifndef TIMELINE_RUNTIME_FORMATS_CPUPROFILE_READER_H
#define TIMELINE_RUNTIME_FORMATS_CPUPROFILE_READER_H

#include "runtime/formats/reader.h"

bool cpuprofile_recognises(const void *head, size_t length);
TimelineTrace *cpuprofile_read(Input *input);

#endif
