#include "tools/timeline/analysis/filter.h"

#include "tools/timeline/tool.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <strings.h>

bool filter_read(Filter *filter, const Arguments *arguments) {
    *filter = (Filter){option_value(arguments, "isolate"),
                       option_value(arguments, "thread"),
                       option_value(arguments, "stream"),
                       option_value(arguments, "name"),
                       0,
                       UINT64_MAX};
    if (!option_duration(arguments, "from", &filter->from) ||
        !option_duration(arguments, "to", &filter->to))
        return false;
    if (filter->from > filter->to)
        fail("--from is later than --to");
    return filter->from <= filter->to;
}

bool filter_is_set(const Filter *filter) {
    return filter->isolate || filter->thread || filter->streams || filter->name ||
           filter->from != 0 || filter->to != UINT64_MAX;
}

/* A name such as "operator[]" also matches itself. */
static bool name_matches(const char *pattern, const char *name) {
    return !pattern || strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool id_matches(const char *pattern, uint32_t id) {
    char digits[16];
    (void)snprintf(digits, sizeof digits, "%" PRIu32, id);
    return strcmp(pattern, digits) == 0;
}

bool filter_takes_isolate(const Filter *filter, const TimelineTrace *trace, uint32_t id) {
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

bool filter_takes_lane(const Filter *filter, const TimelineTrace *trace, uint32_t isolate,
                       uint32_t thread, bool named) {
    return filter_takes_isolate(filter, trace, isolate) &&
           (named ? name_matches(filter->thread, timeline_trace_source(trace, thread).name)
                  : takes_thread(filter, trace, thread));
}

/* Takes the next item from a list; false at its end. */
static bool take_item(const char **list, TimelineText *item) {
    *list += strspn(*list, ", ");
    *item = (TimelineText){*list, (uint32_t)strcspn(*list, ","), false};
    *list += item->length;
    while (item->length != 0 && item->bytes[item->length - 1] == ' ')
        item->length--;
    return item->length != 0;
}

static bool list_holds(const char *list, TimelineText wanted) {
    for (TimelineText item; take_item(&list, &item);) {
        if (item.length == wanted.length && strncasecmp(item.bytes, wanted.bytes, item.length) == 0)
            return true;
    }
    return false;
}

bool lists_overlap(const char *list, const char *other) {
    for (TimelineText item; take_item(&list, &item);) {
        if (list_holds(other, item))
            return true;
    }
    return false;
}

bool filter_takes_stream(const Filter *filter, const char *stream) {
    return !filter->streams || lists_overlap(filter->streams, stream) ||
           list_holds(filter->streams, text_of("all"));
}

bool filter_takes_name(const Filter *filter, const char *name) {
    return name_matches(filter->name, name);
}

void filter_note_unknown_streams(const Filter *filter, const TimelineTrace *trace,
                                 const char *input_name) {
    const char *list = filter->streams ? filter->streams : "";
    for (TimelineText item; take_item(&list, &item);) {
        bool known = list_holds("all", item);
        for (size_t i = 0; !known && i < trace->stream_count; i++)
            known = list_holds(timeline_trace_source(trace, trace->streams[i]).name, item);
        if (!known)
            note("%s has no stream \"%.*s\"", input_name, (int)item.length, item.bytes);
    }
}
