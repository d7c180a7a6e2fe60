#include "runtime/query/basis.h"

#include "runtime/base/text.h"

StreamBasis *basis_of_stream(Basis *basis, TimelineText name) {
    uint32_t number = text_numbering_add(&basis->names, name.bytes, name.length);
    if (number == NO_NUMBER || !ARRAY_REACH(basis->streams, number))
        return NULL;
    StreamBasis *stream = &basis->streams.items[number];
    stream->name = (TimelineText){basis->names.texts.items[number].bytes, name.length, false};
    return stream;
}

/* Bytes go up by thousands as nanoseconds do, so only the unit differs. */
DurationText amount_text(Quantity quantity, uint64_t amount) {
    DurationText result = duration_text(amount);
    char *unit = strchr(result.text, ' ') + 1;
    if (quantity_is_bytes(quantity))
        memcpy(unit, *unit == 'n' ? "B\0" : *unit == 'u' ? "kB" : *unit == 'm' ? "MB" : "GB", 3);
    return result;
}

const char *taken_stream_name(const Filter *filter, const TimelineTrace *trace,
                              const StreamCoverage *stream) {
    const char *name = label_source(trace_find_stream(trace, stream->stream)).name;
    bool is_taken = filter_takes_isolate(filter, trace, stream->isolate) &&
                    filter_takes_stream(filter, name) && !filter_excludes_stream(filter, name);
    return is_taken ? name : NULL;
}

static void add_covered(StreamBasis *sum, Interval bounds, uint64_t covered_ns) {
    if (covered_ns == 0)
        return;
    sum->bounds.from = sum->covered_ns ? LESSER(sum->bounds.from, bounds.from) : bounds.from;
    sum->bounds.to = GREATER(sum->bounds.to, bounds.to);
    sum->covered_ns += covered_ns;
}

static void add_other_losses(OtherLosses *sum, const OtherLosses *more) {
    sum->open_operations += more->open_operations;
    sum->names += more->names;
    sum->trigger_causes += more->trigger_causes;
    sum->unreadable_events += more->unreadable_events;
}

static void add_coverage(StreamBasis *sum, const StreamCoverage *stream, const Intervals *any_lost,
                         TimeRange range) {
    for (size_t i = 0; i < stream->covered.count; i++) {
        Interval part = interval_within(stream->covered.items[i], range);
        add_covered(sum, part, interval_length(part));
        sum->lossless_ns += interval_length(part) - intervals_length(any_lost, part);
    }
    sum->threshold_ns = GREATER(sum->threshold_ns, stream->threshold_ns);
    sum->lost_events |= intervals_length(&stream->lost, range) != 0;
    sum->other_lost_events |= intervals_length(any_lost, range) != 0;
}

bool basis_add(Basis *basis, const Model *model, const Filter *filter, TimeRange range) {
    const TimelineTrace *trace = model->trace;
    for (size_t i = 0; i < model->coverage.streams.count; i++) {
        const StreamCoverage *stream = &model->coverage.streams.items[i];
        const char *name = taken_stream_name(filter, trace, stream);
        basis->is_inferred |= stream->is_inferred;
        if (!name)
            continue;
        StreamBasis *sum = basis_of_stream(basis, text_of(name));
        if (!sum)
            return false;
        add_coverage(sum, stream, &coverage_of_isolate(&model->coverage, stream->isolate)->lost,
                     range_of_isolate(&model->coverage, stream->isolate, range));
    }
    for (size_t i = 0; i < trace->isolates.count; i++) {
        const TimelineIsolateInfo *isolate = &trace->isolates.items[i];
        if (filter_takes_isolate(filter, trace, isolate->id)) {
            basis->kept += isolate->kept;
            basis->overwritten += isolate->overwritten;
            basis->dropped += isolate->dropped;
        }
    }
    add_other_losses(&basis->losses, &trace->losses);
    basis->was_cut |= trace->was_cut;
    return true;
}

bool basis_take_in(Basis *basis, const Basis *other) {
    for (size_t i = 0; i < other->streams.count; i++) {
        const StreamBasis *more = &other->streams.items[i];
        StreamBasis *sum = basis_of_stream(basis, more->name);
        if (!sum)
            return false;
        add_covered(sum, more->bounds, more->covered_ns);
        sum->lossless_ns += more->lossless_ns;
        sum->threshold_ns = GREATER(sum->threshold_ns, more->threshold_ns);
        sum->lost_events |= more->lost_events;
        sum->other_lost_events |= more->other_lost_events;
        sum->has_rows |= more->has_rows;
        if (more->name.bytes == other->sampled_stream.bytes)
            basis->sampled_stream = sum->name;
    }
    basis->kept += other->kept;
    basis->overwritten += other->overwritten;
    basis->dropped += other->dropped;
    add_other_losses(&basis->losses, &other->losses);
    basis->was_cut |= other->was_cut;
    basis->is_inferred |= other->is_inferred;
    basis->all_samples += other->all_samples;
    basis->samples += other->samples;
    basis->sampled_weight += other->sampled_weight;
    basis->samples_near_loss += other->samples_near_loss;
    return true;
}

void basis_free(Basis *basis) {
    heap_free(basis->streams.items);
    text_numbering_free(&basis->names);
}
