/* All that the rest of the recorder knows of metrics. It reaches them through a pointer, so a
 * program that never starts them links none of their code. */
#ifndef TIMELINE_RUNTIME_RECORDER_METRICS_HOOKS_H
#define TIMELINE_RUNTIME_RECORDER_METRICS_HOOKS_H

#include "runtime/base/atomic.h"
#include "runtime/recorder/storage/lock.h"
#include "runtime/trace/metrics.h"

/* A member of each isolate's record. The isolate's lock guards it. */
typedef struct IsolateMetrics {
    struct LatestCounter *counters;
    struct OwnMetrics *own; /* NULL unless it has been read by itself */
} IsolateMetrics;

typedef struct MetricsHooks {
    /* Under the writer's lock, and no other: counts those of the block's first `end` slots that are
     * still to be counted. Call it before events leave the block, or lose their isolate. */
    void (*count_staged)(Writer *writer, size_t end);

    /* Safe anywhere: it takes no lock. */
    void (*count_loss)(uint32_t isolate, MetricsLoss loss, uint64_t count);

    /* For an isolate that has lost its id. */
    void (*free_isolate)(TimelineIsolate *isolate);

    /* In a forked child. */
    void (*after_fork)(void);
} MetricsHooks;

/* NULL until metrics are started. */
extern const MetricsHooks *started_metrics_hooks;

/* Acquire: pairs with metrics_start. */
#define METRICS_HOOK(call)                                                                         \
    do {                                                                                           \
        const MetricsHooks *hooks_ = IS_MINIMAL ? NULL : LOAD_ACQUIRE(started_metrics_hooks);      \
        if (UNLIKELY(hooks_))                                                                      \
            hooks_->call;                                                                          \
    } while (0)

#endif
