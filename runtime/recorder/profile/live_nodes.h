/* Counting spans into their isolate's profile as they begin and end. A thread that calls these has
 * entered its writer, and the span has FEATURE_PROFILE. */
#ifndef TIMELINE_RUNTIME_RECORDER_PROFILE_LIVE_NODES_H
#define TIMELINE_RUNTIME_RECORDER_PROFILE_LIVE_NODES_H

#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/writer/writer.h"

/* Only one thread writes to a node, but for the overflow. Readers load the counts, relaxed. */
typedef struct LiveNode {
    Word key;   /* what it hangs from (32), label (24), stream (8); stored last */
    Word epoch; /* the counts are stale unless this is the profile's */
    Word count, total_ns, self_ns, max_ns;
    uint32_t same_bucket; /* an index */
} __attribute__((aligned(64))) LiveNode;

/* What a thread's outermost nodes hang from: this bit, and its writer's number. */
#define LIVE_PROFILE_THREAD_ROOT 0x80000000u

typedef struct LiveProfile {
    uint32_t capacity; /* nodes, the overflow (index 0) included */
    uint32_t claimed;
    uint32_t bucket_mask;
    Word epoch; /* each reset raises it */
    uint32_t *buckets;
    uint32_t isolate; /* these two once its isolate is gone */
    struct LiveProfile *next_orphan;
    LiveNode nodes[];
} LiveProfile;

/* Pairs with timeline_profile_start. */
static inline LiveProfile *live_profile_of(const TimelineIsolate *isolate) {
    return LOAD_ACQUIRE(isolate->profile);
}

/* For a span that is about to be pushed; for one that was just pushed again. */
void live_profile_enter(Writer *writer, Span *span, TimelineStream *stream, TimelineLabel label);
void live_profile_resume(Writer *writer, Span *span);

/* Counts a span or a piece. `parent` may be NULL. */
void live_profile_leave(Span *span, Span *parent, uint64_t duration);

/* For a span that another thread began; for one with given times. */
void live_profile_moved(Writer *writer, const Span *span, uint64_t duration);
void live_profile_timed(Writer *writer, TimelineStream *stream, TimelineLabel label, uint64_t start,
                        uint64_t end, bool own_lane);

/* Interns a copied name. 0, which goes to the overflow, if no node could come of it. */
TimelineLabel live_profile_label_for(TimelineStream *stream, const char *name);

void live_profile_reset(TimelineIsolate *isolate);

/* For an isolate that has lost its id. Its profile goes once no open span can count into it. */
void live_profile_free(TimelineIsolate *isolate);

#endif
