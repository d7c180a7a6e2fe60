/* What a client listens to, and what is waiting for it. */
#ifndef TIMELINE_SERVICE_NOTIFICATIONS_H
#define TIMELINE_SERVICE_NOTIFICATIONS_H

#include <timeline_service.h>

typedef struct Notice Notice;

typedef struct Subscriptions {
    /* Under the TimelineRpc's lock. */
    unsigned topics;
    Notice *oldest, *newest;
    size_t notice_count;
    uint64_t missed_notices;
    bool streams_switched, exit_is_due;

    /* The client's alone. */
    TimelineFeed *feed;
    TimelineIsolate *borrowed; /* a tenant's isolate, while its feed is open */
    uint64_t next_take;
} Subscriptions;

/* Tells the clients that listen. Any thread may call it; it formats nothing. */
void notifications_post(TimelineRpc *rpc, TimelineChange change, const TimelineIsolate *isolate);

/* Tells those that listen to the stream Exit, and waits until they have stopped listening. */
void notifications_finish(TimelineRpc *rpc, uint64_t deadline);

void subscriptions_destroy(TimelineClient *client);

#endif
