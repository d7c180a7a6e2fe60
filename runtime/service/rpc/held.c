#include "runtime/service/rpc/held.h"

#include "runtime/service/rpc/rpc.h"

static size_t capture_bytes(const Capture *capture) {
    size_t bytes = 0;
    for (size_t i = 0; i < capture->count; i++)
        bytes += timeline_trace_bytes(capture->traces[i]);
    return bytes;
}

void held_keep(TimelineClient *client, View *view) {
    TimelineRpc *rpc = client->rpc;
    size_t bytes = capture_bytes(view->capture);
    os_mutex_lock(&rpc->lock);
    if (rpc->held_bytes + bytes <= rpc->max_held_bytes) {
        rpc->held_bytes += client->held_bytes = bytes;
        view->copy = ++rpc->last_copy;
        client->held = view_share(view);
    }
    os_mutex_unlock(&rpc->lock);
}

double held_room_for(TimelineRpc *rpc, const View *view) {
    os_mutex_lock(&rpc->lock);
    size_t room = rpc->max_held_bytes - rpc->held_bytes;
    os_mutex_unlock(&rpc->lock);
    return room < rpc->max_held_bytes / 8 ? 0 : (double)room / (double)capture_bytes(view->capture);
}

void held_release(TimelineClient *client) {
    View *view = client->held;
    os_mutex_lock(&client->rpc->lock);
    client->rpc->held_bytes -= client->held_bytes;
    client->held_bytes = 0;
    client->held = NULL;
    os_mutex_unlock(&client->rpc->lock);
    view_close(view);
}

View *held_share(Request *request, uint64_t copy) {
    const TimelineClient *client = request->client;
    View *view = NULL;
    os_mutex_lock(&client->rpc->lock);
    for (const TimelineClient *each = client->rpc->clients; each && !view; each = each->next) {
        if (each->held && each->held->copy == copy &&
            each->options.tenant == client->options.tenant)
            view = view_share(each->held);
    }
    os_mutex_unlock(&client->rpc->lock);
    if (!view)
        request_fail(request, RPC_INVALID_PARAMS, "no client holds that copy any longer");
    return view;
}
