#include "runtime/query/filter.h"

#include "runtime/base/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

/* ---- Names and places ---- */

/* A name such as "operator[]" also matches itself. */
static bool name_matches(const char *pattern, const char *name) {
    return !pattern || strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool id_matches(const char *pattern, uint32_t id) {
    char digits[16];
    (void)snprintf(digits, sizeof digits, "%" PRIu32, id);
    return strcmp(pattern, digits) == 0;
}

bool origin_find_tag(const Origin *origin, TimelineText key, TimelineText *value) {
    bool found = false;
    const char *tags = origin->tags;
    for (TextPair tag; list_take_pair(&tags, &tag);) {
        if (!tag.value.bytes || tag.key.length != key.length ||
            memcmp(tag.key.bytes, key.bytes, key.length) != 0)
            continue;
        *value = tag.value;
        found = true;
    }
    return found;
}

static bool find_tag(const Origin *origin, TimelineText key, ArgumentText *copy) {
    TimelineText value;
    if (!origin_find_tag(origin, key, &value))
        return false;
    (void)snprintf(copy->bytes, sizeof copy->bytes, "%.*s", (int)value.length, value.bytes);
    return true;
}

bool filter_takes_origin(const Filter *filter, const Origin *origin) {
    for (size_t i = 0; i < filter->tags.count; i++) {
        const char *wanted = filter->tags.items[i];
        TimelineText key = {wanted, (uint32_t)strcspn(wanted, "="), false};
        ArgumentText value;
        if (!origin || !find_tag(origin, key, &value) ||
            (wanted[key.length] && !name_matches(wanted + key.length + 1, value.bytes)))
            return false;
    }
    return name_matches(filter->host, origin ? origin->host : "");
}

TimelineText isolate_group(const TimelineTrace *trace, uint32_t isolate, const char *key,
                           ArgumentText *room) {
    const Origin *origin = trace_find_origin(trace, isolate);
    const TimelineIsolateInfo *info = trace_find_isolate(trace, isolate);
    uint32_t pid = origin ? origin->pid : trace->process.pid;
    const char *host = origin ? origin->host : "";
    *room->bytes = '\0';
    if (strcmp(key, "isolate") == 0)
        (void)snprintf(room->bytes, sizeof room->bytes, "%s", info ? info->name : "");
    else if (strcmp(key, "host") == 0)
        (void)snprintf(room->bytes, sizeof room->bytes, "%s", host);
    else if (strcmp(key, "process") == 0 && pid != 0)
        (void)snprintf(room->bytes, sizeof room->bytes, "%s%s%" PRIu32, host, *host ? "/" : "",
                       pid);
    else if (origin)
        find_tag(origin, text_of(key), room);
    if (!*room->bytes)
        (void)snprintf(room->bytes, sizeof room->bytes, "(none)");
    return text_of(room->bytes);
}

bool filter_takes_isolate(const Filter *filter, const TimelineTrace *trace, uint32_t id) {
    if ((filter->host || filter->tags.count != 0) &&
        !filter_takes_origin(filter, trace_find_origin(trace, id)))
        return false;
    if (!filter->isolate || id_matches(filter->isolate, id))
        return true;
    const TimelineIsolateInfo *isolate = trace_find_isolate(trace, id);
    return isolate && name_matches(filter->isolate, isolate->name);
}

static bool takes_thread(const Filter *filter, const TimelineTrace *trace, uint32_t id) {
    if (!filter->thread)
        return true;
    const ThreadName *thread = trace_find_thread(trace, id);
    /* An imported thread may have been renumbered, and has the file's tid as its OS id. */
    return id_matches(filter->thread, id) ||
           (thread && trace->process.pid == 0 && id_matches(filter->thread, thread->os_id)) ||
           (thread && name_matches(filter->thread, thread->name));
}

bool filter_takes_lane(const Filter *filter, const TimelineTrace *trace, const Lane *lane) {
    return filter_takes_isolate(filter, trace, lane->isolate) &&
           (lane->name ? name_matches(filter->thread, timeline_trace_source(trace, lane->name).name)
                       : takes_thread(filter, trace, lane->thread));
}

bool filter_takes_name(const Filter *filter, const char *name) {
    return name_matches(filter->name, name);
}

bool filter_excludes_name(const Filter *filter, const char *name) {
    for (size_t i = 0; i < filter->excluded_names.count; i++) {
        if (name_matches(filter->excluded_names.items[i], name))
            return true;
    }
    return false;
}

bool filter_excludes_file(const Filter *filter, const char *file) {
    for (size_t i = 0; i < filter->excluded_files.count; i++) {
        for (const char *tail = file; *tail; tail++) {
            if ((tail == file || tail[-1] == '/') &&
                name_matches(filter->excluded_files.items[i], tail))
                return true;
        }
    }
    return false;
}

/* ---- Streams ---- */

bool list_holds(const char *list, TimelineText wanted) {
    for (TimelineText item; list_take(&list, &item);) {
        if (item.length == wanted.length && strncasecmp(item.bytes, wanted.bytes, item.length) == 0)
            return true;
    }
    return false;
}

bool lists_overlap(const char *list, const char *other) {
    for (TimelineText item; list_take(&list, &item);) {
        if (list_holds(other, item))
            return true;
    }
    return false;
}

bool filter_takes_stream(const Filter *filter, const char *stream) {
    return !filter->streams || lists_overlap(filter->streams, stream) ||
           list_holds(filter->streams, text_of("all"));
}

bool filter_excludes_stream(const Filter *filter, const char *stream) {
    for (size_t i = 0; i < filter->excluded_streams.count; i++) {
        if (lists_overlap(filter->excluded_streams.items[i], stream))
            return true;
    }
    return false;
}

bool trace_has_stream(const TimelineTrace *trace, TimelineText item) {
    bool known = list_holds("all", item);
    for (size_t i = 0; !known && i < trace->stream_count; i++)
        known = list_holds(timeline_trace_source(trace, trace->streams[i]).name, item);
    return known;
}

/* ---- Arguments ---- */

const TimelineField *find_argument(const TimelineRecord *record, TimelineText key) {
    for (size_t i = record->arg_count; i-- > 0;) {
        if (compare_texts(record->args[i].key, key) == 0)
            return &record->args[i];
    }
    return NULL;
}

TimelineText argument_text(TimelineValue value, ArgumentText *room) {
    char *text = room->bytes;
    size_t size = sizeof room->bytes;
    if (value.type >= TIMELINE_TYPE_STRING) {
        size_t length = LESSER(value.length, size - 1);
        memcpy(text, value.as.text, length);
        text[length] = '\0';
        return (TimelineText){text, (uint32_t)length, false};
    }
    if (value.type == TIMELINE_TYPE_NULL || value.type == TIMELINE_TYPE_BOOL)
        return text_of(value.type == TIMELINE_TYPE_NULL ? "null"
                       : value.as.bits                  ? "true"
                                                        : "false");
    if (value.type == TIMELINE_TYPE_DOUBLE)
        (void)snprintf(text, size, "%.15g", value.as.real);
    else if (value.type == TIMELINE_TYPE_INT)
        (void)snprintf(text, size, "%" PRId64, value.as.integer);
    else
        (void)snprintf(text, size, value.type == TIMELINE_TYPE_POINTER ? "0x%" PRIx64 : "%" PRIu64,
                       value.as.bits);
    return text_of(text);
}

bool filter_takes_value(const Filter *filter, const char *text) {
    return name_matches(filter->argument_value, text);
}
