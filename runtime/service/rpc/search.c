#include "runtime/service/rpc/search.h"

#include "runtime/base/sort.h"
#include "runtime/query/filter.h"

#include <string.h>

typedef struct TextFilter {
    EventFilter filter;
    const EventFilter *shown; /* the index's own */
    const char *text;
} TextFilter;

static bool value_holds(TimelineValue value, const char *text) {
    ArgumentText room;
    return strcasestr(argument_text(value, &room).bytes, text) != NULL;
}

static bool name_holds(TimelineText name, const char *text) {
    return value_holds(
        (TimelineValue){.type = TIMELINE_TYPE_STRING, .length = name.length, .as.text = name.bytes},
        text);
}

static bool event_holds(const TimelineTrace *trace, const Slot *event, const char *text) {
    DecodedEvent decoded;
    const TimelineRecord *record = &decoded.record;
    if (!event || !decode_event(trace, event, &decoded))
        return false;
    bool holds = name_holds(record->name, text);
    for (size_t i = 0; !holds && i < record->arg_count; i++)
        holds = name_holds(record->args[i].key, text) || value_holds(record->args[i].value, text);
    return holds;
}

/* A filter does not see an async operation's end, so those are judged once they are bars. */
static bool may_match(const EventFilter *filter, const TimelineTrace *trace, const Slot *event) {
    const TextFilter *self = (const TextFilter *)filter;
    return (slot_kind(event) == TIMELINE_KIND_ASYNC_BEGIN ||
            event_holds(trace, event, self->text)) &&
           self->shown->takes(self->shown, trace, event);
}

bool search_bars(const TimeIndex *index, const char *text, Interval starts, Longest *found) {
    TextFilter filter = {{may_match}, index->filter, text};
    TimeIndex filtered = *index;
    filtered.filter = &filter.filter;
    Longest offered = {.limit = SIZE_MAX};
    bool ok = time_index_scan(&filtered, starts, &offered, NULL);
    found->limit = SIZE_MAX;
    for (size_t i = 0; ok && i < offered.bars.count; i++) {
        const Bar *bar = &offered.bars.items[i];
        const TimelineTrace *trace = index->tracks.items[bar->track].trace;
        if (slot_kind(bar->event) != TIMELINE_KIND_ASYNC_BEGIN ||
            event_holds(trace, bar->event, text) || event_holds(trace, bar->async_end, text))
            ok = longest_add(found, bar, true);
    }
    longest_free(&offered);
    SORT_INLINE(found->bars, bar_compare_starts);
    return ok;
}
