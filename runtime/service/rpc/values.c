#include "runtime/service/rpc/values.h"

#include "runtime/formats/json/strings.h"
#include "runtime/platform/host.h"
#include "runtime/service/rpc/rpc.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

json_t *value_text(const char *bytes, size_t length) {
    return json_of_text((TimelineText){bytes, (uint32_t)length, false});
}

json_t *value_string(const char *text) {
    return value_text(text, strlen(text));
}

json_t *value_count(uint64_t count) {
    return json_integer(json_count(count));
}

json_t *value_success(void) {
    return json_pack("{ss}", "type", "Success");
}

json_t *value_collected(void) {
    return json_pack("{ss ss ss}", "type", "Sentinel", "kind", "Collected", "valueAsString",
                     "<collected>");
}

json_t *value_isolate_id(uint32_t id) {
    return json_sprintf("isolates/%" PRIu32, id);
}

json_t *value_isolate_reference(uint32_t id, const char *name) {
    return json_pack("{ss so so so sb ss}", "type", "@Isolate", "id", value_isolate_id(id), "name",
                     value_string(name), "number", json_sprintf("%" PRIu32, id), "isSystemIsolate",
                     false, "isolateGroupId", GROUP_ID);
}

json_t *value_isolate_group(const char *vm_name) {
    return json_pack("{ss ss so ss sb}", "type", "@IsolateGroup", "id", GROUP_ID, "name",
                     value_string(vm_name), "number", GROUP_NUMBER, "isSystemIsolateGroup", false);
}

json_t *value_stream_names(uint64_t mask) {
    json_t *names = json_array();
    for (size_t i = 0; i < TIMELINE_MAX_STREAMS && timeline_stream_name_at(i); i++) {
        if (mask >> i & 1)
            names = value_append(names, value_string(timeline_stream_name_at(i)));
    }
    return names;
}

json_t *value_event(const char *kind, uint64_t time) {
    return json_pack("{ss ss sI}", "type", "Event", "kind", kind, "timestamp",
                     (json_int_t)rpc_epoch_millis(time));
}

json_t *value_merge(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *value_append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

char *value_print(json_t *value) {
    /* json_dumps would use the allocator that the host may have given jansson. */
    char *text = NULL;
    size_t length = 0;
    FILE *stream = value ? host_open_text_stream(&text, &length) : NULL;
    bool printed = stream && json_dumpf(value, stream, JSON_COMPACT) == 0;
    printed = stream && fclose(stream) == 0 && printed;
    json_decref(value);
    if (printed)
        return text;
    free(text);
    return NULL;
}
