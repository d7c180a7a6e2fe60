/* Users' text as jansson's strings. */
#ifndef TIMELINE_RUNTIME_FORMATS_JSON_STRINGS_H
#define TIMELINE_RUNTIME_FORMATS_JSON_STRINGS_H

#include <jansson.h>
#include <timeline/trace.h>

/* Bytes that are not UTF-8 become U+FFFD. Returns NULL if out of memory. */
json_t *json_of_text(TimelineText text);

#endif
