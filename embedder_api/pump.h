/* A worker that empties a tap, for recordings and sinks. */
#ifndef TIMELINE_EMBEDDER_PUMP_H
#define TIMELINE_EMBEDDER_PUMP_H

#include "embedder_api/worker.h"
#include "runtime/recording/tap.h"

enum {
    PUMP_QUEUE_BYTES = 8 << 20
};

/* The first member of what it works for. */
typedef struct Pump {
    Worker worker;
    Tap *tap;
    TapPolicy policy;

    /* Gets each batch, which it may change but not keep. False ends the pump. */
    bool (*consume)(struct Pump *self, TimelineTrace *batch);

    /* The thread's last call, however the pump ended. */
    void (*finish)(struct Pump *self);
} Pump;

/* Opens the tap, and readies the worker for worker_start. Call pump_stop whatever this returns. */
bool pump_open(Pump *pump, TimelineIsolate *isolate, TapPolicy policy);

/* Closes the tap too, unless it gives WORKER_IS_CALLER. */
WorkerEnd pump_stop(Pump *pump);

#endif
