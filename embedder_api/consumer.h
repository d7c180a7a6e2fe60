/* A worker that empties a queue, for recordings and sinks. */
#ifndef TIMELINE_EMBEDDER_API_CONSUMER_H
#define TIMELINE_EMBEDDER_API_CONSUMER_H

#include "embedder_api/worker.h"
#include "runtime/recorder/queues/queue.h"

enum {
    DEFAULT_QUEUE_BYTES = 8 << 20
};

/* The first member of what it works for. */
typedef struct Consumer {
    Worker worker;
    Queue *queue;
    QueuePolicy policy;

    /* Gets each batch, which it may change but not keep. False ends the consumer. */
    bool (*consume)(struct Consumer *self, TimelineTrace *batch);

    /* The thread's last call, however the consumer ended. */
    void (*finish)(struct Consumer *self);
} Consumer;

/* Opens the queue, and readies the worker for worker_start. Call consumer_stop whatever this
 * returns. */
bool consumer_open(Consumer *consumer, TimelineIsolate *isolate, QueuePolicy policy);

/* Closes the queue too, unless it gives WORKER_IS_CALLER. */
WorkerEnd consumer_stop(Consumer *consumer);

#endif
