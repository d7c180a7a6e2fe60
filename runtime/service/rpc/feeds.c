#include "runtime/service/rpc/feeds.h"

#include "runtime/service/rpc/rpc.h"

enum {
    FEEDS_FOR_CLIENTS = 48,
    FEEDS_FOR_TENANTS = 32,
    FEEDS_FOR_ONE_TENANT = 4
};

/* Under the TimelineRpc's lock. */
static bool has_share_left(const TimelineClient *asker) {
    uint32_t tenant = asker->options.tenant;
    size_t of_clients = 0;
    size_t of_tenants = 0;
    size_t of_this_tenant = 0;
    for (const TimelineClient *client = asker->rpc->clients; client; client = client->next) {
        of_clients += client->feed_count;
        of_tenants += client->options.tenant ? client->feed_count : 0;
        of_this_tenant += client->options.tenant == tenant ? client->feed_count : 0;
    }
    return of_clients < FEEDS_FOR_CLIENTS &&
           (!tenant || (of_tenants < FEEDS_FOR_TENANTS && of_this_tenant < FEEDS_FOR_ONE_TENANT));
}

static bool take_share(TimelineClient *client) {
    os_mutex_lock(&client->rpc->lock);
    bool allowed = has_share_left(client);
    client->feed_count += allowed;
    os_mutex_unlock(&client->rpc->lock);
    return allowed;
}

static void return_share(TimelineClient *client) {
    os_mutex_lock(&client->rpc->lock);
    client->feed_count--;
    os_mutex_unlock(&client->rpc->lock);
}

TimelineFeed *client_feed_open(Request *request, TimelineIsolate *source, size_t queue_bytes) {
    if (!take_share(request->client)) {
        request_fail(request, RPC_FEATURE_DISABLED,
                     "there are too many recordings and Timeline listeners; end one first");
        return NULL;
    }
    TimelineFeed *feed = timeline_feed_open(source, queue_bytes);
    if (request->client->options.tenant)
        timeline_feed_hide_origin(feed);
    if (!feed) {
        request_fail(request, RPC_INTERNAL_ERROR, "%s", timeline_last_error());
        return_share(request->client);
    }
    return feed;
}

void client_feed_close(TimelineClient *client, TimelineFeed *feed) {
    if (!feed)
        return;
    timeline_feed_close(feed);
    return_share(client);
}
