#include "embedder_api/pump.h"

#include "runtime/os/os.h"

#include <time.h>

enum {
    PUMP_FLUSH_NS = 50 * 1000 * 1000, /* the longest that an event stays staged */
    PUMP_RETRY_NS = 10 * 1000 * 1000,
    PUMP_ATTEMPTS = 3 /* memory may come back */
};

/* Threads that wait for the tap cannot be kept waiting for memory. Others only count drops. */
static bool pump_may_retry(const Pump *pump, int attempts) {
    return attempts < PUMP_ATTEMPTS ||
           (pump->policy == TAP_DROP_WHEN_FULL && !worker_is_stopping(&pump->worker));
}

/* Returns whether to go on. */
static bool pump_once(Pump *pump, TapReach reach) {
    TimelineTrace *batch = tap_take(pump->tap, reach, true);
    for (int attempts = 1; !batch && pump_may_retry(pump, attempts); attempts++) {
        (void)nanosleep(&(struct timespec){.tv_nsec = PUMP_RETRY_NS}, NULL);
        batch = tap_take(pump->tap, reach, true);
    }
    if (!batch)
        return worker_note(&pump->worker, TIMELINE_ERROR_MEMORY);
    bool wants_more = pump->consume(pump, batch);
    timeline_trace_free(batch);
    return wants_more && reach != TAP_FINAL;
}

static void pump_run(Worker *worker) {
    Pump *pump = (Pump *)worker;
    uint64_t flush_at = os_monotonic_ns() + PUMP_FLUSH_NS;
    TapReach reach;
    do {
        uint64_t now = os_monotonic_ns();
        if (now < flush_at && !worker_is_stopping(worker)) {
            tap_wait(pump->tap, flush_at - now);
            now = os_monotonic_ns();
        }
        reach = worker_is_stopping(worker) ? TAP_FINAL : now >= flush_at ? TAP_STAGED : TAP_QUEUED;
        if (reach == TAP_STAGED)
            flush_at = now + PUMP_FLUSH_NS;
    } while (pump_once(pump, reach));
    tap_detach(pump->tap);
    pump->finish(pump);
}

static void pump_wake(Worker *worker) {
    tap_wake(((Pump *)worker)->tap);
}

bool pump_open(Pump *pump, TimelineIsolate *isolate, TapPolicy policy) {
    pump->worker.run = pump_run;
    pump->worker.wake = pump_wake;
    pump->policy = policy;
    /* A queue that loses nothing when it is full can be smaller, and so stay in the cache. */
    size_t bytes = policy == TAP_WAIT_WHEN_FULL ? PUMP_QUEUE_BYTES / 2 : PUMP_QUEUE_BYTES;
    pump->tap = tap_open(isolate, bytes, policy);
    return pump->tap != NULL;
}

WorkerEnd pump_stop(Pump *pump) {
    WorkerEnd end = worker_stop(&pump->worker);
    if (end != WORKER_IS_CALLER)
        tap_close(pump->tap);
    return end;
}
