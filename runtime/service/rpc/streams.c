#include "runtime/service/rpc/streams.h"

#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <timeline/companions.h>

enum {
    /* Every stream's longest name and its comma, twice over. */
    LIST_ROOM = 2 * TIMELINE_MAX_STREAMS * 64
};

typedef struct StreamList {
    char text[LIST_ROOM];
    size_t length;
} StreamList;

static bool list_add(StreamList *list, const char *name, size_t length) {
    if (length + 2 > LIST_ROOM - list->length)
        return false;
    if (list->length != 0)
        list->text[list->length++] = ',';
    memcpy(list->text + list->length, name, length);
    list->length += length;
    list->text[list->length] = '\0';
    return true;
}

static TimelineStatus list_apply(const StreamList *list, TimelineIsolate *isolate) {
    return timeline_set_streams(isolate, list->length ? list->text : "none");
}

static bool is_declared(const char *name) {
    for (size_t i = 0; timeline_stream_name_at(i); i++) {
        if (strcasecmp(timeline_stream_name_at(i), name) == 0)
            return true;
    }
    return false;
}

/* Dart's tools call the script's own stream "Dart", and ask for it whether or not there is one. */
static bool list_add_each(StreamList *list, const char *names, size_t length) {
    static const char dart[] = "Dart";
    static const char script[] = "Script";
    for (const char *end = names + length; names < end;) {
        const char *comma = memchr(names, ',', (size_t)(end - names));
        const char *stop = comma ? comma : end;
        while (names < stop && (*names == ' ' || *names == '"'))
            names++;
        while (names < stop && (stop[-1] == ' ' || stop[-1] == '"'))
            stop--;
        size_t name_length = (size_t)(stop - names);
        bool is_alias = name_length == sizeof dart - 1 &&
                        strncasecmp(names, dart, name_length) == 0 && !is_declared(dart);
        if (is_alias ? is_declared(script) && !list_add(list, script, sizeof script - 1)
                     : name_length != 0 && !list_add(list, names, name_length))
            return false;
        names = comma ? comma + 1 : end;
    }
    return true;
}

/* An array of names; or, as over HTTP, text such as "[GC,Compiler]". */
static bool list_read(StreamList *list, const json_t *given) {
    if (is_plain_string(given)) {
        const char *text = json_string_value(given);
        size_t length = json_string_length(given);
        bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
        return bracketed ? list_add_each(list, text + 1, length - 2)
                         : list_add_each(list, text, length);
    }
    for (size_t i = 0; i < json_array_size(given); i++) {
        const json_t *name = json_array_get(given, i);
        if (!is_plain_string(name) ||
            !list_add_each(list, json_string_value(name), json_string_length(name)))
            return false;
    }
    return json_is_array(given);
}

bool streams_apply_request(Request *request) {
    static const char param[] = "recordedStreams";
    StreamList list = {.length = 0};
    if (!param_required(request, param))
        return false;
    if (!list_read(&list, json_object_get(request->params, param))) {
        request_fail_on_param(request, param);
        return false;
    }
    /* DevTools shows nothing after an error here, so a file accepts any list. */
    if (request->rpc->file || list_apply(&list, request->isolate) == TIMELINE_OK)
        return true;
    request_fail(request, RPC_INVALID_PARAMS, "%s", timeline_last_error());
    return false;
}

json_t *method_set_timeline_flags(Request *request) {
    return streams_apply_request(request) ? value_success() : NULL;
}

json_t *method_switch_stream(Request *request) {
    const char *name = NULL;
    bool on = false;
    if (!param_required(request, "stream") || !param_string(request, "stream", &name) ||
        !param_required(request, "on") || !param_bool(request, "on", &on))
        return NULL;
    if (timeline_switch_streams_(request->isolate, name, on) != TIMELINE_OK)
        return request_fail(request, RPC_INVALID_PARAMS, "%s", timeline_last_error());
    return value_success();
}

/* ---- Switching back ---- */

struct SavedStreams {
    uint32_t only; /* 0 for all */
    uint64_t future;
    size_t count;
    uint32_t *ids; /* rising */
    uint64_t *masks;
};

void streams_forget(SavedStreams *saved) {
    if (!saved)
        return;
    free(saved->ids);
    free(saved->masks);
    free(saved);
}

SavedStreams *streams_save(uint32_t isolate) {
    size_t room = isolate ? 1 : timeline_isolate_ids(NULL, 0) + 1;
    SavedStreams *saved = calloc(1, sizeof *saved);
    if (!saved)
        return NULL;
    *saved = (SavedStreams){isolate, timeline_future_streams(), 1, calloc(room, sizeof(uint32_t)),
                            calloc(room, sizeof(uint64_t))};
    if (!saved->ids || !saved->masks) {
        streams_forget(saved);
        return NULL;
    }
    saved->ids[0] = isolate;
    if (!isolate) {
        size_t running = timeline_isolate_ids(saved->ids, room);
        saved->count = running < room ? running : room;
    }
    for (size_t i = 0; i < saved->count; i++) {
        TimelineIsolate *borrowed = timeline_isolate_borrow(saved->ids[i]);
        saved->masks[i] = timeline_enabled_streams(borrowed);
        timeline_isolate_give_back(borrowed);
    }
    return saved;
}

void streams_inherit(SavedStreams *saved, SavedStreams *earlier) {
    const uint32_t *id = ids_find(saved->ids, saved->count, sizeof *id, earlier->only);
    if (id)
        saved->masks[id - saved->ids] = earlier->masks[0];
    streams_forget(earlier);
}

static void apply_mask(TimelineIsolate *isolate, uint64_t mask) {
    StreamList list = {.length = 0};
    for (size_t i = 0; i < TIMELINE_MAX_STREAMS; i++) {
        const char *name = mask >> i & 1 ? timeline_stream_name_at(i) : NULL;
        if (name)
            list_add(&list, name, strlen(name));
    }
    list_apply(&list, isolate);
}

static void apply_mask_to_id(uint32_t id, uint64_t mask) {
    TimelineIsolate *isolate = timeline_isolate_borrow(id);
    if (isolate && timeline_enabled_streams(isolate) != mask)
        apply_mask(isolate, mask);
    timeline_isolate_give_back(isolate);
}

void streams_restore(SavedStreams *saved) {
    if (!saved)
        return;
    SavedStreams *now = saved->only ? NULL : streams_save(0);
    if (!saved->only)
        apply_mask(TIMELINE_ALL_ISOLATES, saved->future);
    for (size_t i = 0; i < saved->count; i++)
        apply_mask_to_id(saved->ids[i], saved->masks[i]);
    /* An isolate that began meanwhile keeps what its own options switched on. */
    uint32_t newest_saved = saved->count ? saved->ids[saved->count - 1] : 0;
    for (size_t i = 0; now && i < now->count; i++) {
        if (now->ids[i] > newest_saved)
            apply_mask_to_id(now->ids[i], saved->future | (now->masks[i] & ~now->future));
    }
    streams_forget(now);
    streams_forget(saved);
}

/* ---- Showing ---- */

static bool find_streams_off_somewhere(uint64_t *mask) {
    SavedStreams *now = streams_save(0);
    if (!now)
        return false;
    for (size_t i = 0; i < now->count; i++)
        *mask |= ~now->masks[i];
    streams_forget(now);
    return true;
}

json_t *method_get_timeline_flags(Request *request) {
    bool is_file = request->rpc->file != NULL;
    uint64_t on = is_file ? 0 : timeline_enabled_streams(request->isolate);
    uint64_t off = 0;
    if (!is_file && request->isolate_id == 0 && !find_streams_off_somewhere(&off))
        return NULL;
    return json_pack("{ss ss so so so}", "type", "TimelineFlags", "recorderName",
                     is_file ? "File" : "Ring", "availableStreams",
                     value_stream_names(is_file ? 0 : UINT64_MAX), "recordedStreams",
                     value_stream_names(on), "mixedStreams", value_stream_names(on & off));
}
