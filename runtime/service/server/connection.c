#include "runtime/service/server/connection.h"

#include "runtime/service/rpc/rpc.h"
#include "runtime/service/server/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STALL_SECONDS = 60,
    RECORDING_TICK_MILLISECONDS = 10,
    TENANT_CONNECTIONS = 16,
    HOST_ROOM = 256
};

void connection_release(Connection *connection) {
    if (connection->wsi)
        lws_set_opaque_user_data(connection->wsi, NULL);
    timeline_reply_free(connection->reply);
    timeline_client_close(connection->client);
    free(connection->arriving);
    while (connection->oldest) {
        Incoming *request = connection->oldest;
        connection->oldest = request->next;
        free(request);
    }
    *connection = (Connection){0};
}

void connection_drop(Connection *connection) {
    lws_set_timeout(connection->wsi, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_ASYNC);
    connection_release(connection);
}

/* ---- Letting in ---- */

Verdict connection_refuse(Connection *connection, const char *status, const char *text) {
    char *response = (char *)connection->service->send_buffer + LWS_PRE;
    int length = snprintf(response, SEND_BYTES,
                          "HTTP/1.1 %s\r\ncontent-type: text/plain; charset=utf-8\r\n"
                          "content-length: %zu\r\nconnection: close\r\n\r\n%s\n",
                          status, strlen(text) + 1, text);
    lws_write(connection->wsi, (unsigned char *)response, (size_t)length, LWS_WRITE_HTTP_HEADERS);
    return VERDICT_CLOSE;
}

static bool refuse(Connection *connection, const char *status, const char *text) {
    connection_refuse(connection, status, text);
    return false;
}

/* A quarter of the places is kept from tenants, so that they cannot shut the owner out. */
static bool tenant_has_room(const Connection *connection, Grant grant) {
    const TimelineService *service = connection->service;
    size_t most = service->max_connections;
    size_t of_tenants = 0;
    size_t of_this_tenant = 0;
    for (size_t i = 0; grant.serial != 0 && i < most; i++) {
        of_tenants += service->connections[i].grant.serial != 0;
        of_this_tenant += service->connections[i].grant.serial == grant.serial;
    }
    return of_this_tenant < TENANT_CONNECTIONS && of_tenants < most - most / 4;
}

bool connection_admit(Connection *connection, char *path, size_t path_room, const char **rest) {
    static const char forbidden[] = "403 Forbidden";
    TimelineService *service = connection->service;
    struct lws *wsi = connection->wsi;
    char host[HOST_ROOM];
    char origin[HOST_ROOM];
    if (connection->client)
        return false;
    if (lws_hdr_copy(wsi, host, sizeof host, WSI_TOKEN_HOST) < 0 ||
        !access_check_host(&service->access, host))
        return refuse(connection, forbidden, "forbidden host");
    int origin_length = lws_hdr_copy(wsi, origin, sizeof origin, WSI_TOKEN_ORIGIN);
    if (origin_length < 0 || (origin_length > 0 && !access_check_origin(origin, host)))
        return refuse(connection, forbidden, "forbidden origin");
    int path_length = lws_hdr_copy(wsi, path, (int)path_room, WSI_TOKEN_GET_URI);
    if (path_length == 0)
        return refuse(connection, "405 Method Not Allowed\r\nallow: GET", "method not allowed");

    Grant grant;
    size_t token_length = path_length > 0 ? strcspn(path + 1, "/") : 0;
    if (access_take_ticket(&service->access, path + 1, token_length)) {
        char status[TOKEN_MAX + 64];
        (void)snprintf(status, sizeof status, "302 Found\r\nlocation: /%s/",
                       service->access.token.text);
        return refuse(connection, status, "this address serves only once");
    }
    if (token_length == 0 || !access_check_token(&service->access, path + 1, token_length, &grant))
        return refuse(connection, forbidden, "missing or invalid authentication code");
    if (!tenant_has_room(connection, grant))
        return refuse(connection, "503 Service Unavailable", "too many connections for this token");
    connection->grant = grant;
    connection->client = timeline_client_open(
        service->rpc, &(TimelineClientOptions){
                          .tenant = grant.isolate, .wake = service_wake, .context = service});
    if (connection->client)
        connection->client->takes_jobs = true;
    *rest = path + 1 + token_length;
    return connection->client != NULL;
}

/* ---- Sending ---- */

void connection_begin_message(Connection *connection, TimelineReply *reply) {
    connection->reply = reply;
    connection->sending = true;
    connection->sent_some = connection->has_last_piece = false;
}

void connection_end_message(Connection *connection) {
    timeline_reply_free(connection->reply);
    connection->reply = NULL;
    connection->sending = false;
}

void connection_wait_for_tick(Connection *connection, uint64_t milliseconds) {
    lws_set_timeout(connection->wsi, NO_PENDING_TIMEOUT, 0); /* our silence is not its stall */
    connection->wants_tick = true;
    loop_tick_within(connection->service, milliseconds);
}

bool connection_next_bytes(Connection *connection, Outgoing *outgoing) {
    *outgoing = (Outgoing){.bytes = connection->service->send_buffer + LWS_PRE + SEND_MARGIN,
                           .is_first = !connection->sent_some};
    while (outgoing->length < SEND_BYTES && !outgoing->is_last) {
        if (connection->unsent_length == 0 && !connection->has_last_piece) {
            TimelinePiece piece = timeline_reply_next(connection->reply, &connection->unsent,
                                                      &connection->unsent_length);
            if (piece == TIMELINE_PIECE_FAILED)
                return false;
            if (piece == TIMELINE_PIECE_LATER) {
                connection_wait_for_tick(connection, RECORDING_TICK_MILLISECONDS);
                break;
            }
            connection->has_last_piece = piece == TIMELINE_PIECE_LAST;
        }
        size_t room = SEND_BYTES - outgoing->length;
        size_t taken = connection->unsent_length < room ? connection->unsent_length : room;
        if (taken != 0) {
            memcpy(outgoing->bytes + outgoing->length, connection->unsent, taken);
            connection->unsent += taken;
        }
        connection->unsent_length -= taken;
        outgoing->length += taken;
        outgoing->is_last = connection->has_last_piece && connection->unsent_length == 0;
    }
    connection->sent_some |= outgoing->length != 0;
    return true;
}

Verdict connection_send(Connection *connection, unsigned char *bytes, size_t length,
                        enum lws_write_protocol how) {
    if (lws_write(connection->wsi, bytes, length, how) < 0)
        return VERDICT_CLOSE;
    lws_set_timeout(connection->wsi, PENDING_TIMEOUT_HTTP_CONTENT, STALL_SECONDS);
    lws_callback_on_writable(connection->wsi);
    return VERDICT_GO_ON;
}
