/* The process has few feeds, and its own recordings and sinks need them too. So clients get only a
 * share, tenants a share of that, and each tenant a few. */
#ifndef TIMELINE_SERVICE_FEEDS_H
#define TIMELINE_SERVICE_FEEDS_H

#include "runtime/service/rpc/request.h"

/* Opens a feed out of the client's share. Returns NULL after failing the request. */
TimelineFeed *client_feed_open(Request *request, TimelineIsolate *source, size_t queue_bytes);

/* NULL does nothing. */
void client_feed_close(TimelineClient *client, TimelineFeed *feed);

#endif
