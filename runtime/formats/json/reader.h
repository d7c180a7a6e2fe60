/* Reads Chrome JSON, ours or another tool's. */
#ifndef TIMELINE_RUNTIME_FORMATS_JSON_READER_H
#define TIMELINE_RUNTIME_FORMATS_JSON_READER_H

#include "runtime/formats/reader.h"

/* JSON has no magic, so this takes any text, and leaves the parser to say what is wrong with it. */
bool json_recognises(const void *head, size_t length);
TimelineTrace *json_read(Input *input);

#endif
