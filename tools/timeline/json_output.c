#include "tools/timeline/json_output.h"

#include "tools/timeline/tool.h"

#include <stdlib.h>

/* With only ASCII, and jansson's escapes for control characters, no name can drive a terminal. */
static void print_value(json_t *value) {
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    need(text);
    printf("%s", text);
    free(text);
    json_decref(value);
}

static void end_list(JsonOutput *output) {
    if (output->in_list)
        printf(output->has_item ? "\n  ]" : "]");
    output->in_list = output->has_item = false;
}

static void print_key(JsonOutput *output, const char *key) {
    end_list(output);
    printf("%s\n  \"%s\": ", output->has_member ? "," : "{", key);
    output->has_member = true;
}

void json_output_member(JsonOutput *output, const char *key, json_t *value) {
    print_key(output, key);
    print_value(value);
}

void json_output_list(JsonOutput *output, const char *key) {
    print_key(output, key);
    printf("[");
    output->in_list = true;
}

void json_output_item(JsonOutput *output, json_t *value) {
    printf("%s\n    ", output->has_item ? "," : "");
    print_value(value);
    output->has_item = true;
}

void json_output_end(JsonOutput *output) {
    end_list(output);
    printf("\n}\n");
}
