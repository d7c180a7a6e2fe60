/* One accepted socket: an HTTP exchange (http.c), or a WebSocket (websocket.c). */
#ifndef TIMELINE_SERVICE_CONNECTION_H
#define TIMELINE_SERVICE_CONNECTION_H

#include "runtime/service/server/service.h"

/* What libwebsockets wants from a callback. */
typedef enum Verdict {
    VERDICT_CLOSE = -1,
    VERDICT_GO_ON = 0
} Verdict;

/* A WebSocket message that has come, or is coming. */
typedef struct Incoming {
    struct Incoming *next;
    size_t length, room;
    char text[];
} Incoming;

/* Zeroed, it is a free place. */
struct Connection {
    TimelineService *service;
    struct lws *wsi;
    Grant grant;
    TimelineClient *client;
    bool is_websocket, is_chunked, wants_tick;
    uint64_t head_due_since; /* of an HTTP response whose reply is not ready; or else 0 */

    /* The message that is going out. A page's file has bytes, but no reply. */
    TimelineReply *reply;
    const char *unsent;
    size_t unsent_length;
    bool sending, sent_some, has_last_piece;

    Incoming *arriving, *oldest, *newest;
    size_t waiting_bytes;
    bool notification_is_next;
};

/* Frees what it holds, and parts it from its socket. */
void connection_release(Connection *connection);

/* Releases it, and has its socket closed soon. For use outside its own callbacks. */
void connection_drop(Connection *connection);

/* Checks the request's headers and token. On success it points `*rest` at the path after the token;
 * otherwise it has sent a refusal. */
bool connection_admit(Connection *connection, char *path, size_t path_room, const char **rest);

/* Sends a whole HTTP response with a line of text. */
Verdict connection_refuse(Connection *connection, const char *status, const char *text);

/* Starts on a reply, which it takes. */
void connection_begin_message(Connection *connection, TimelineReply *reply);
void connection_end_message(Connection *connection);

/* The next bytes of the message, in the service's buffer with room for framing around them. */
typedef struct Outgoing {
    unsigned char *bytes;
    size_t length;
    bool is_first, is_last;
} Outgoing;

/* False if the message cannot be finished. With no bytes that are not the last, a tick will come.
 */
bool connection_next_bytes(Connection *connection, Outgoing *outgoing);

/* Sends, and asks to be told when more can go. A client that takes nothing for long is closed. */
Verdict connection_send(Connection *connection, unsigned char *bytes, size_t length,
                        enum lws_write_protocol how);

void connection_wait_for_tick(Connection *connection, uint64_t milliseconds);

Verdict http_on_request(Connection *connection);
Verdict http_on_writable(Connection *connection);

/* Discards what the client sends after its request, and so sees the end of it. */
bool http_client_has_left(const Connection *connection);

Verdict websocket_on_upgrade(Connection *connection, const char *protocol);
Verdict websocket_on_receive(Connection *connection, const char *bytes, size_t length);
Verdict websocket_on_writable(Connection *connection);

#endif
