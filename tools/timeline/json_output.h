/* Prints one JSON object a member at a time, and its lists an item at a time, so that a million
 * rows are never all in memory. */
#ifndef TIMELINE_TOOL_JSON_OUTPUT_H
#define TIMELINE_TOOL_JSON_OUTPUT_H

#include "runtime/formats/json/strings.h"

/* Zeroed, nothing has been printed. */
typedef struct JsonOutput {
    bool has_member, in_list, has_item;
} JsonOutput;

/* These take over the value. */
void json_output_member(JsonOutput *output, const char *key, json_t *value);
void json_output_item(JsonOutput *output, json_t *value);

/* Begins a member that is a list. */
void json_output_list(JsonOutput *output, const char *key);
void json_output_end(JsonOutput *output);

#endif
