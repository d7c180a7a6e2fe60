/* A worker that empties a queue, for recordings and sinks. */
#ifndef TIMELINE_EMBEDDER_API_CONSUMER_H
#define TIMELINE_EMBEDDER_API_CONSUMER_H

#include "embedder_api/worker.h"
#include "runtime/platform/mutex.h"
#include "runtime/recorder/queues/queue.h"

enum {
    DEFAULT_QUEUE_BYTES = 8 << 20
};

/* The first member of what it works for. */
typedef struct Consumer {
    Worker worker;
    Queue *queue;
    QueuePolicy policy;
    bool always_takes_staged; /* so that no later batch has earlier events, if the queue has room */

    /* If it is set, it is called once before the first batch, which then waits for a forked child's
     * first event. False ends the consumer. */
    bool (*begin)(struct Consumer *self);

    /* Gets each batch, which it may change but not keep. False ends the consumer. */
    bool (*consume)(struct Consumer *self, TimelineTrace *batch);

    /* The thread's last call, however the consumer ended. */
    void (*finish)(struct Consumer *self);

    bool ended;
    uint32_t flushes_asked, flushes_done;
    Bell flushed;
    uint64_t patience_ns;
} Consumer;

/* Opens the queue, and readies the worker for worker_start. Call consumer_stop whatever this
 * returns. */
bool consumer_open(Consumer *consumer, TimelineIsolate *isolate, QueuePolicy policy);

/* Waits, for a quarter of a second at most, until its thread has consumed the events so far, and
 * returns whether it has. With no thread, take a step first. One thread at a time may call it. */
bool consumer_flush(Consumer *consumer);

/* The same wait, for two seconds. True if that was not enough. */
bool consumer_has_stalled(Consumer *consumer);

/* Closes the queue too, unless it gives WORKER_IS_CALLER. */
WorkerEnd consumer_stop(Consumer *consumer);

#endif
