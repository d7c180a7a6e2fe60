/* What an answer rests on: the time that each stream covers, and what was lost. */
#ifndef TIMELINE_RUNTIME_QUERY_BASIS_H
#define TIMELINE_RUNTIME_QUERY_BASIS_H

#include "runtime/base/text.h"
#include "runtime/model/samples.h"
#include "runtime/query/filter.h"
#include "runtime/query/print.h"

/* The streams of one name, within the query's range. Times are added up over the isolates. */
typedef struct StreamBasis {
    TimelineText name;
    uint64_t covered_ns;
    uint64_t lossless_ns;  /* of that, the time in which no other stream lost events */
    Interval bounds;       /* from the first time that is covered to the last */
    uint64_t threshold_ns; /* the greatest */
    bool lost_events, other_lost_events;
    bool has_rows;
} StreamBasis;

/* Zeroed, it is empty. It is of the isolates and streams that the filter takes. */
typedef struct Basis {
    ARRAY_OF(StreamBasis) streams;
    TextNumbering names; /* a name's number is its index in `streams` */
    uint64_t kept, overwritten, dropped;
    OtherLosses losses;
    bool was_cut;
    bool is_inferred; /* some coverage is, so a stream with no events may have been on */

    /* The rest is for a quantity that is sampled. */
    Quantity of;
    TimelineText sampled_stream;
    uint64_t all_samples;             /* in the trace */
    uint64_t samples, sampled_weight; /* in the answer */
    uint64_t samples_near_loss;       /* of those, the ones that may lack spans, which were lost */
} Basis;

/* False if out of memory. */
bool basis_add(Basis *basis, const Model *model, const Filter *filter, TimeRange range);

/* Adds the basis of an answer for other processes. False if out of memory. */
bool basis_take_in(Basis *basis, const Basis *other);

/* Finds a stream, or adds one that covers nothing, which may move the others. NULL if out of
 * memory. */
StreamBasis *basis_of_stream(Basis *basis, TimelineText name);

/* The same for the stream whose coverage a site's figures rest on. */
static inline StreamBasis *basis_of_site(Basis *basis, const Site *site) {
    return basis_of_stream(basis, basis->all_samples != 0 ? basis->sampled_stream : site->stream);
}

/* Whether its bytes come from pools' own events, which leave out no block. */
static inline bool basis_counts_every_block(const Basis *basis) {
    return quantity_is_bytes(basis->of) && basis->all_samples != 0 &&
           !text_is(basis->sampled_stream, "HeapSamples");
}

/* A duration, or bytes, as in "850 B" or "1.25 MB". */
DurationText amount_text(Quantity quantity, uint64_t amount);

/* The name of a stream that the filter takes, or else NULL. */
const char *taken_stream_name(const Filter *filter, const TimelineTrace *trace,
                              const StreamCoverage *stream);

/* The part of a range in which an isolate that has coverage could record. */
static inline Interval range_of_isolate(const Coverage *coverage, uint32_t isolate,
                                        TimeRange range) {
    return interval_within(range, (Interval){0, coverage_of_isolate(coverage, isolate)->moment});
}

static inline uint64_t basis_lost_events(const Basis *basis) {
    return basis->overwritten + basis->dropped + basis->losses.unreadable_events;
}

void basis_free(Basis *basis);

#endif
