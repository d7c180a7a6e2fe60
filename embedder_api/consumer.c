#include "embedder_api/consumer.h"

#include "runtime/platform/os.h"
#include "runtime/recorder/stand_in.h"
#include "runtime/recorder/storage/lock.h"

enum {
    CONSUMER_FLUSH_NS = 50 * 1000 * 1000, /* the longest that an event stays staged */
    CONSUMER_STALL_NS = 2000 * 1000 * 1000,
    CONSUMER_RETRY_NS = 10 * 1000 * 1000,
    CONSUMER_ATTEMPTS = 3 /* memory may come back */
};

/* Threads that wait for the queue cannot be kept waiting for memory. Others only count drops. */
static bool consumer_may_retry(const Consumer *consumer, int attempts) {
    return attempts < CONSUMER_ATTEMPTS ||
           (consumer->policy == QUEUE_DROP_WHEN_FULL && thread_role.library_thread &&
            !worker_is_stopping(&consumer->worker));
}

/* Returns whether to go on. */
static bool consumer_take(Consumer *consumer, QueueReach reach) {
    TimelineTrace *batch = queue_take(consumer->queue, reach, true);
    for (int attempts = 1; !batch && consumer_may_retry(consumer, attempts); attempts++) {
        os_sleep(CONSUMER_RETRY_NS);
        batch = queue_take(consumer->queue, reach, true);
    }
    if (!batch)
        return worker_note(&consumer->worker, TIMELINE_ERROR_MEMORY);
    bool wants_more = consumer->consume(consumer, batch);
    timeline_trace_free(batch);
    return wants_more && reach != REACH_FINAL;
}

static void consumer_turn(Consumer *consumer, QueueReach reach) {
    bool goes_on;
    if (consumer->begin && LOAD_RELAXED(child_is_silent)) {
        goes_on = reach != REACH_FINAL;
    } else {
        goes_on = (!consumer->begin || consumer->begin(consumer)) && consumer_take(consumer, reach);
        consumer->begin = NULL;
    }
    if (goes_on)
        return;
    consumer->ended = true;
    queue_detach(consumer->queue);
}

/* The second take has room for what is staged, however full the queue was. */
static void consumer_catch_up(Consumer *consumer) {
    for (int takes = 0; takes < 2 && !consumer->ended; takes++)
        consumer_turn(consumer, REACH_STAGED);
}

static void consumer_answer_flush(Consumer *consumer, uint32_t request) {
    STORE_RELEASE(consumer->flushes_done, request); /* pairs with consumer_flush */
    bell_ring(&consumer->flushed);
}

static void consumer_step(Worker *worker) {
    consumer_catch_up((Consumer *)worker);
}

/* The queue's reader waits for the host's callbacks, so they must not wait for the queue. */
static void never_wait_for_queues(void *unused) {
    (void)unused;
    this_thread.blocks_queues = true;
}

static void consumer_run(Worker *worker) {
    Consumer *consumer = (Consumer *)worker;
    if (thread_role.library_thread && consumer->policy == QUEUE_WAIT_WHEN_FULL)
        timeline_call_host_(never_wait_for_queues, NULL);
    for (uint64_t flush_at = os_monotonic_ns() + CONSUMER_FLUSH_NS; !consumer->ended;) {
        uint64_t now = os_monotonic_ns();
        if (now < flush_at && !worker_is_stopping(worker)) {
            queue_wait(consumer->queue, flush_at - now);
            now = os_monotonic_ns();
        }
        uint32_t request = LOAD_ACQUIRE(consumer->flushes_asked); /* pairs with consumer_flush */
        if (worker_is_stopping(worker)) {
            consumer_turn(consumer, REACH_FINAL);
        } else if (request != consumer->flushes_done) {
            consumer_catch_up(consumer);
            consumer_answer_flush(consumer, request);
        } else if (now >= flush_at) {
            flush_at = now + CONSUMER_FLUSH_NS;
            consumer_turn(consumer, REACH_STAGED);
        } else {
            consumer_turn(consumer, consumer->always_takes_staged ? REACH_STAGED : REACH_QUEUED);
        }
    }
    consumer->finish(consumer);
}

static bool consumer_works(const Consumer *consumer) {
    return LOAD_RELAXED(consumer->worker.status) == TIMELINE_OK &&
           !worker_is_stopping(&consumer->worker);
}

/* False if the time ran out. */
static bool consumer_await_flush(Consumer *consumer, uint64_t timeout_ns) {
    if (!consumer->worker.thread || !consumer_works(consumer))
        return true;
    uint32_t request = ADD_RELEASE(consumer->flushes_asked, 1) + 1; /* pairs with consumer_run */
    queue_wake(consumer->queue);
    for (uint64_t deadline = os_monotonic_ns() + timeout_ns;;) {
        uint32_t heard = bell_listen(&consumer->flushed);
        uint64_t now = os_monotonic_ns();
        if (LOAD_ACQUIRE(consumer->flushes_done) == request) /* pairs with consumer_answer_flush */
            return true;
        if (now >= deadline)
            return !consumer_works(consumer);
        bell_wait(&consumer->flushed, heard, deadline - now);
    }
}

/* The wait may be in vain, as when the host's fork handler has locked its allocator. So each that
 * runs out halves the next. */
bool consumer_flush(Consumer *consumer) {
    if (consumer_await_flush(consumer, consumer->patience_ns))
        return consumer_works(consumer);
    consumer->patience_ns /= 2;
    return false;
}

bool consumer_has_stalled(Consumer *consumer) {
    return !consumer_await_flush(consumer, CONSUMER_STALL_NS);
}

static void consumer_wake(Worker *worker) {
    queue_wake(((Consumer *)worker)->queue);
}

bool consumer_open(Consumer *consumer, TimelineIsolate *isolate, QueuePolicy policy) {
    stand_in_cue(CUE_BLOCKING_CALL);
    consumer->worker.run = consumer_run;
    consumer->worker.wake = consumer_wake;
    consumer->worker.step = consumer_step;
    consumer->policy = policy;
    consumer->patience_ns = WORKER_PATIENCE_NS;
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
