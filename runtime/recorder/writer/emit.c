/* The plain functions that take any event: they check it, and choose its way. */
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/writer/record.h"

static bool spec_makes_sense(const TimelineEventSpec *spec) {
    return (unsigned)spec->kind <= TIMELINE_KIND_FREE &&
           (spec->kind != TIMELINE_KIND_COUNTER || !value_is_text(spec->value));
}

static bool spec_is_plain_message(const TimelineEventSpec *spec) {
    return spec->kind == TIMELINE_KIND_LOG && spec->label == 0 && spec->name &&
           spec->arg_count == 0 && spec->value.as.bits <= TIMELINE_LEVEL_ERROR;
}

static NEVER_INLINE TimelineEvent emit_unusual(TimelineStream *stream,
                                               const TimelineEventSpec *spec) {
    bool wanted =
        stream_is_on(stream) || (spec->kind == TIMELINE_KIND_ASYNC_END && stream_isolate(stream));
    if (wanted && spec_makes_sense(spec))
        return record_event(stream, spec, timeline_string(spec->name));
    if (wanted)
        isolate_count_drop(stream->isolate_, stream->index_);
    args_free_owned(spec->args, spec->arg_count);
    return (TimelineEvent){NULL, 0};
}

TimelineEvent timeline_emit(TimelineStream *stream, const TimelineEventSpec *spec) {
    if (UNLIKELY(!spec))
        return (TimelineEvent){NULL, 0};
    if (UNLIKELY(!stream_is_on(stream) || spec->timed || !spec_makes_sense(spec)))
        return emit_unusual(stream, spec);
    if (spec->kind == TIMELINE_KIND_SPAN)
        return record_span_spec(stream, spec, timeline_string(spec->name));
    if (spec_is_plain_message(spec))
        timeline_log(stream, (TimelineLevel)spec->value.as.bits, timeline_string(spec->name));
    else
        record_point_spec(stream, spec, timeline_string(spec->name));
    return (TimelineEvent){NULL, 0};
}

TimelineEvent timeline_begin_named(TimelineStream *stream, const char *name) {
    static const TimelineEventSpec span = {.kind = TIMELINE_KIND_SPAN};
    if (!stream_is_on(stream))
        return (TimelineEvent){NULL, 0};
    return record_span_spec(stream, &span, timeline_string(name));
}

size_t timeline_site_text_length(const char *text, size_t most) {
    return strnlen(text, most);
}
