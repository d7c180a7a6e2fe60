#include "runtime/recorder/profile/counting.h"

#include "runtime/recorder/profile/recent_spans.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/span_stack.h"

/* Relaxed: live_profile_add_open_span checks the generation around its loads. */
ALWAYS_INLINE void span_set_node(const Writer *writer, Span *span, const Span *parent,
                                 uint32_t stream) {
    uint32_t name = node_name(span->counted_label, stream);
    STORE_RELAXED(span->node, node_find(span->profile, node_of_span(writer, parent), name));
    STORE_RELAXED(span->child_ns, 0);
    STORE_RELAXED(span->is_in_profile, true);
}

void live_profile_enter(Writer *writer, Span *span, TimelineStream *stream, TimelineLabel label) {
    span->profile = live_profile_of(stream_owner(stream));
    span->counted_label = label;
    span_set_node(writer, span, stack_innermost(writer, writer->depth, stream->isolate_),
                  stream->index_);
}

void live_profile_resume(Writer *writer, Span *span) {
    span_set_node(writer, span, stack_innermost(writer, writer->depth - 1, span_isolate(span)),
                  slot_stream(&span->stored.slot));
}

/* False if there is no memory. */
static NEVER_INLINE bool recent_spans_map(RecentSpans **recent) {
    *recent = region_take(sizeof(RecentSpans));
    return *recent != NULL;
}

void live_profile_leave(Writer *writer, size_t index, uint64_t end, bool is_last) {
    Span *span = writer->stack[index], *parent = stack_innermost(writer, index, span_isolate(span));
    Interval time = {span->stored.slot.start, end};
    uint64_t length = end - time.from, elapsed = end - span_first_start(span);
    STORE_RELAXED(span->is_in_profile, false); /* as in span_set_node */
    uint64_t longest =
        node_count(span->profile, span->node,
                   (NodeCounts){is_last, length, length - span->child_ns, is_last ? elapsed : 0});
    if (parent)
        STORE_RELAXED(parent->child_ns, parent->child_ns + length); /* likewise */
    if (UNLIKELY(!writer->recent_spans) && !recent_spans_map(&writer->recent_spans))
        return;
    CountedSpan *counted = recent_spans_add(writer->recent_spans, time);
    counted->elapsed_ns = is_last ? elapsed : NOT_COUNTED;
    counted->longest_before = longest;
    counted->isolate = span_isolate(span);
    counted->lane = writer_thread(writer);
    counted->name = node_name(span->counted_label, slot_stream(&span->stored.slot));
    counted->node = span->node;
    counted->parent = node_of_span(writer, parent);
    counted->epoch = (uint16_t)LOAD_RELAXED(span->profile->epoch); /* as in node_count */
    counted->row = 0;
    counted->is_timed = false;
}

static void count_among(RecentSpans **recent, const Writer *writer, LiveProfile *profile,
                        CountedSpan span) {
    uint64_t length = span.time.to - span.time.from;
    if (*recent || recent_spans_map(recent))
        recent_spans_count_timed(*recent, writer, profile, span);
    else
        node_count(profile, OVERFLOW_NODE, (NodeCounts){1, length, length, span.elapsed_ns});
}

static void count_given_times(Writer *writer, LiveProfile *profile, CountedSpan span,
                              TimelineLabel lane) {
    span.lane = lane != 0 ? RECENT_NAMED_LANE | lane : writer_thread(writer);
    if (lane == 0) {
        count_among(&writer->recent_spans, writer, profile, span);
        return;
    }
    TimelineIsolate *isolate = isolate_find_and_lock(span.isolate);
    if (isolate) {
        count_among(&profile->named_lanes, writer, profile, span);
        lock_release(&isolate->lock);
    }
}

void live_profile_end_elsewhere(Writer *writer, Span *span, Interval time, TimelineLabel lane) {
    STORE_RELAXED(span->is_in_profile, false); /* as in span_set_node */
    /* The isolate's profile goes with it, whatever it has asleep. */
    if (lane == 0 && !isolate_find(span_isolate(span)))
        return;
    count_given_times(
        writer, span->profile,
        (CountedSpan){.time = time,
                      .elapsed_ns = time.to - span_first_start(span),
                      .isolate = span_isolate(span),
                      .name = node_name(span->counted_label, slot_stream(&span->stored.slot))},
        lane);
}

void live_profile_timed(Writer *writer, TimelineStream *stream, TimelineLabel label, Interval time,
                        TimelineLabel lane) {
    count_given_times(writer, live_profile_of(stream_owner(stream)),
                      (CountedSpan){.time = time,
                                    .elapsed_ns = time.to - time.from,
                                    .isolate = stream->isolate_,
                                    .name = node_name(label, stream->index_)},
                      lane);
}

TimelineLabel live_profile_label_for(TimelineStream *stream, const char *name) {
    bool full = live_profile_is_full(live_profile_of(stream_owner(stream)));
    return label_intern_name(name, full ? LABEL_IF_KNOWN : LABEL_FROM_RUN_TIME);
}
