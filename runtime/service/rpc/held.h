/* The copies of the rings that clients hold, so that a paused page can zoom while the rings wrap.
 * Together they have a cap in bytes. */
#ifndef TIMELINE_SERVICE_HELD_H
#define TIMELINE_SERVICE_HELD_H

#include "runtime/service/rpc/view.h"

enum {
    MAX_HELD_BYTES = 256 << 20
};

/* Gives a client that holds nothing a share in this view, and numbers it. It does neither if there
 * is no room. */
void held_keep(TimelineClient *client, View *view);

/* What share of this view there is room for. It is 0 if so little room is left that none should
 * be taken. */
double held_room_for(TimelineRpc *rpc, const View *view);

void held_release(TimelineClient *client);

/* A share in the copy with this number, if a client with the same token still holds it. If none
 * does, this fails the request. */
View *held_share(Request *request, uint64_t copy);

#endif
