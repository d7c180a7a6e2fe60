/* Users' text and counts as jansson's values. */
#ifndef TIMELINE_RUNTIME_FORMATS_JSON_STRINGS_H
#define TIMELINE_RUNTIME_FORMATS_JSON_STRINGS_H

#include <jansson.h>
#include <timeline/trace.h>

/* Bytes that are not UTF-8 become U+FFFD. Returns NULL if out of memory. */
json_t *json_of_text(TimelineText text);

/* For json_pack's "I". */
static inline json_int_t json_count(uint64_t count) {
    return count < INT64_MAX ? (json_int_t)count : INT64_MAX;
}

#endif
