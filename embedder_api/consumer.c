#include "embedder_api/consumer.h"

#include "runtime/platform/os.h"

#include <time.h>

enum {
    CONSUMER_FLUSH_NS = 50 * 1000 * 1000, /* the longest that an event stays staged */
    CONSUMER_RETRY_NS = 10 * 1000 * 1000,
    CONSUMER_ATTEMPTS = 3 /* memory may come back */
};

/* Threads that wait for the queue cannot be kept waiting for memory. Others only count drops. */
static bool consumer_may_retry(const Consumer *consumer, int attempts) {
    return attempts < CONSUMER_ATTEMPTS ||
           (consumer->policy == QUEUE_DROP_WHEN_FULL && !worker_is_stopping(&consumer->worker));
}

/* Returns whether to go on. */
static bool consumer_once(Consumer *consumer, QueueReach reach) {
    TimelineTrace *batch = queue_take(consumer->queue, reach, true);
    for (int attempts = 1; !batch && consumer_may_retry(consumer, attempts); attempts++) {
        (void)nanosleep(&(struct timespec){.tv_nsec = CONSUMER_RETRY_NS}, NULL);
        batch = queue_take(consumer->queue, reach, true);
    }
    if (!batch)
        return worker_note(&consumer->worker, TIMELINE_ERROR_MEMORY);
    bool wants_more = consumer->consume(consumer, batch);
    timeline_trace_free(batch);
    return wants_more && reach != REACH_FINAL;
}

static void consumer_run(Worker *worker) {
    Consumer *consumer = (Consumer *)worker;
    uint64_t flush_at = os_monotonic_ns() + CONSUMER_FLUSH_NS;
    QueueReach reach;
    do {
        uint64_t now = os_monotonic_ns();
        if (now < flush_at && !worker_is_stopping(worker)) {
            queue_wait(consumer->queue, flush_at - now);
            now = os_monotonic_ns();
        }
        reach = worker_is_stopping(worker) ? REACH_FINAL
                : now >= flush_at          ? REACH_STAGED
                                           : REACH_QUEUED;
        if (reach == REACH_STAGED)
            flush_at = now + CONSUMER_FLUSH_NS;
    } while (consumer_once(consumer, reach));
    queue_detach(consumer->queue);
    consumer->finish(consumer);
}

static void consumer_wake(Worker *worker) {
    queue_wake(((Consumer *)worker)->queue);
}

bool consumer_open(Consumer *consumer, TimelineIsolate *isolate, QueuePolicy policy) {
    consumer->worker.run = consumer_run;
    consumer->worker.wake = consumer_wake;
    consumer->policy = policy;
    /* A queue that loses nothing when it is full can be smaller, and so stay in the cache. */
    size_t bytes = policy == QUEUE_WAIT_WHEN_FULL ? DEFAULT_QUEUE_BYTES / 2 : DEFAULT_QUEUE_BYTES;
    consumer->queue = queue_open(isolate, bytes, policy);
    return consumer->queue != NULL;
}

WorkerEnd consumer_stop(Consumer *consumer) {
    WorkerEnd end = worker_stop(&consumer->worker);
    if (end != WORKER_IS_CALLER)
        queue_close(consumer->queue);
    return end;
}
