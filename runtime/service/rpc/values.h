/* The protocol's small values, as JSON. Each returns a new reference, or NULL without memory. */
#ifndef TIMELINE_SERVICE_VALUES_H
#define TIMELINE_SERVICE_VALUES_H

#include <timeline.h>

#include <jansson.h>

/* A process is one group of isolates. */
#define GROUP_PREFIX "isolateGroups/"
#define GROUP_NUMBER "1"
#define GROUP_ID GROUP_PREFIX GROUP_NUMBER

/* Any bytes. What is not UTF-8 becomes U+FFFD. */
json_t *value_text(const char *bytes, size_t length);
json_t *value_string(const char *text);

/* Counts past JSON's signed range stay at its top. */
json_t *value_count(uint64_t count);

json_t *value_success(void);
json_t *value_collected(void);
json_t *value_isolate_id(uint32_t id);
json_t *value_isolate_reference(uint32_t id, const char *name);
json_t *value_isolate_group(const char *vm_name);
json_t *value_stream_names(uint64_t mask);

/* An event of the protocol, at a time on timeline_now's clock. */
json_t *value_event(const char *kind, uint64_t time);

/* These two consume their arguments and return the first, or NULL if anything was NULL or failed,
 * so that a value can be built in steps and checked once. */
json_t *value_merge(json_t *object, json_t *more);
json_t *value_append(json_t *array, json_t *item);

/* Compact text to free, or NULL. It consumes the value. */
char *value_print(json_t *value);

#endif
