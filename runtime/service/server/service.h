/* The server. Once it has started, only its own thread touches it, save where a field says so. */
#ifndef TIMELINE_SERVICE_SERVICE_H
#define TIMELINE_SERVICE_SERVICE_H

#include "runtime/platform/sockets.h"
#include "runtime/platform/sync.h"
#include "runtime/platform/waiting.h"
#include "runtime/service/server/access.h"

#include <libwebsockets.h>
#include <stdatomic.h>
#include <timeline/companions.h>

enum {
    /* The most that is sent to one client before the others have their turn. */
    SEND_BYTES = 256 << 10,
    SEND_MARGIN = 32, /* for a chunk's framing, on either side */
    HEADER_BYTES = 16 << 10
};

typedef struct Connection Connection;

struct TimelineService {
    uint32_t pid;
    TimelineRpc *rpc;
    Access access;
    char origin[ORIGIN_ROOM];
    char uri[URI_ROOM];

    uint16_t port;
    bool shows_process; /* and not a trace that it was given */

    TimelineThread_ *thread;
    OsSemaphore wakes;    /* any thread posts it; see thread.c */
    atomic_bool is_woken; /* one post is enough until that is passed on */
    bool silences_log;
    atomic_bool stopping, tenant_removed; /* set by any thread, before it wakes this one */

    struct lws_context *context;
    struct lws_vhost *vhost;
    /* The connections', by index; one being turned away; the listener's; the connections' again;
     * the beacon. */
    Sockets sockets;
    struct lws *listener;
    bool listener_paused;
    int timer;
    uint64_t timer_due; /* 0 while it is not set */

    Connection *connections;
    size_t max_connections;
    unsigned char send_buffer[LWS_PRE + SEND_MARGIN + SEND_BYTES + SEND_MARGIN];
};

void service_write_uri(char uri[URI_ROOM], const TimelineService *service, const Token *token);

/* Creates the context, and hands it the listening socket, which it closes even on failure. */
TimelineStatus loop_open(TimelineService *service, int listener);

/* Takes a connection's socket out of the HTTP parser's hands, to be written to and never read.
 * On failure the connection is as it was. */
bool loop_take_over(Connection *connection);

/* Waits for something to do, and does it. Returns whether any client is connected. */
bool loop_turn(TimelineService *service);

/* Has each connection that waits for time asked to write, within so long. */
void loop_tick_within(TimelineService *service, uint64_t milliseconds);

#endif
