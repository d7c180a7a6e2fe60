/* WebSocket: requests are answered in order, taking turns with notifications. */
#include "runtime/service/server/connection.h"

#include <stdlib.h>
#include <string.h>

enum {
    POLL_MILLISECONDS = 100,
    /* With more than this waiting, we stop reading, and TCP holds the client back. */
    MAX_WAITING_BYTES = 256 << 10
};

Verdict websocket_on_upgrade(Connection *connection, const char *protocol) {
    char path[HEADER_BYTES];
    const char *rest = NULL;
    if (!connection_admit(connection, path, sizeof path, &rest))
        return VERDICT_CLOSE;
    if (strcasecmp(protocol, "websocket") != 0)
        return connection_refuse(connection, "400 Bad Request", "the only upgrade is to WebSocket");
    if (strcmp(rest, "/ws") != 0 && strcmp(rest, "/") != 0)
        return connection_refuse(connection, "404 Not Found", "the WebSocket is at ws");
    connection->is_websocket = true;
    return VERDICT_GO_ON;
}

static bool add_to_arriving(Connection *connection, const char *bytes, size_t length) {
    Incoming *message = connection->arriving;
    size_t before = message ? message->length : 0;
    if (!message || before + length > message->room) {
        size_t room = 2 * before + length;
        message = realloc(message, sizeof *message + room);
        if (!message)
            return false;
        *message = (Incoming){NULL, before, room};
        connection->arriving = message;
    }
    if (length != 0)
        memcpy(message->text + before, bytes, length);
    message->length += length;
    return true;
}

static bool answer_oldest(Connection *connection) {
    Incoming *request = connection->oldest;
    connection->oldest = request->next;
    connection->waiting_bytes -= sizeof *request + request->room;
    TimelineReply *reply = NULL;
    TimelineStatus status =
        timeline_client_call(connection->client, request->text, request->length, &reply);
    free(request);
    if (reply)
        connection_begin_message(connection, reply);
    return status == TIMELINE_OK;
}

Verdict websocket_on_receive(Connection *connection, const char *bytes, size_t length) {
    static const char too_large[] = "the request is too large";
    struct lws *wsi = connection->wsi;
    size_t before = connection->arriving ? connection->arriving->length : 0;
    if (length > TIMELINE_MAX_REQUEST_BYTES - before) {
        lws_close_reason(wsi, LWS_CLOSE_STATUS_MESSAGE_TOO_LARGE, (unsigned char *)too_large,
                         sizeof too_large - 1);
        return VERDICT_CLOSE;
    }
    if (!add_to_arriving(connection, bytes, length))
        return VERDICT_CLOSE;
    if (!lws_is_final_fragment(wsi))
        return VERDICT_GO_ON;

    Incoming *request = connection->arriving;
    connection->arriving = NULL;
    *(connection->oldest ? &connection->newest->next : &connection->oldest) = request;
    connection->newest = request;
    connection->waiting_bytes += sizeof *request + request->room;
    lws_callback_on_writable(wsi);
    /* At once if we can: a client may leave straight after a request that wants no reply. */
    if (!connection->sending && request == connection->oldest && !answer_oldest(connection))
        return VERDICT_CLOSE;
    if (connection->waiting_bytes > MAX_WAITING_BYTES)
        lws_rx_flow_control(wsi, 0);
    return VERDICT_GO_ON;
}

static bool begin_next_message(Connection *connection) {
    connection->notification_is_next = !connection->notification_is_next;
    if (connection->notification_is_next || !connection->oldest) {
        TimelineReply *notification = timeline_client_notification(connection->client);
        if (notification) {
            connection_begin_message(connection, notification);
            return true;
        }
    }
    if (!connection->oldest)
        return true;
    lws_callback_on_writable(connection->wsi);
    bool answered = answer_oldest(connection);
    if (!connection->oldest)
        lws_rx_flow_control(connection->wsi, 1);
    return answered;
}

Verdict websocket_on_writable(Connection *connection) {
    if (!connection->sending && !begin_next_message(connection))
        return VERDICT_CLOSE;
    if (!connection->sending) {
        lws_set_timeout(connection->wsi, NO_PENDING_TIMEOUT, 0);
        if (timeline_client_needs_polling(connection->client))
            connection_wait_for_tick(connection, POLL_MILLISECONDS);
        return VERDICT_GO_ON;
    }
    Outgoing out;
    if (!connection_next_bytes(connection, &out))
        return VERDICT_CLOSE;
    if (out.length == 0 && !out.is_last)
        return VERDICT_GO_ON;
    if (out.is_last)
        connection_end_message(connection);
    int how = lws_write_ws_flags(LWS_WRITE_TEXT, out.is_first, out.is_last);
    return connection_send(connection, out.bytes, out.length, (enum lws_write_protocol)how);
}
