/* Reads the track events of Perfetto's protobuf format, ours or another tool's. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_READER_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_READER_H

#include "runtime/formats/reader.h"

/* The format has no magic, and its first byte is a newline: ask first whether the file is text. */
bool perfetto_recognises(const void *head, size_t length);
TimelineTrace *perfetto_read(Input *input);

#endif
