/* HTTP GETs to one service. Several may be under way; they advance while any is waited for. */
#ifndef TIMELINE_TOOL_REMOTE_HTTP_H
#define TIMELINE_TOOL_REMOTE_HTTP_H

#include <libwebsockets.h>
#include <stdbool.h>

enum {
    URI_LIMIT = 1024,
    SILENCE_SECONDS = 30
};

typedef struct Server {
    struct lws_context *context;
    char pieces[URI_LIMIT]; /* the URI, cut up */
    const char *host;
    int port;
    char authority[URI_LIMIT + 16]; /* names it in messages, which must not show the token */
    char path[URI_LIMIT + 2];       /* starts and ends with a slash */
} Server;

/* It will wait so long for each reply to begin. On failure it prints why. Close it either way. */
bool server_open(Server *server, const char *uri, unsigned patience_seconds);
void server_close(Server *server);

typedef struct Fetch {
    /* Takes the body of a reply that is a file, or sets the last error and returns false. */
    bool (*take_file)(struct Fetch *fetch, const char *bytes, size_t length);
    void *context;
    bool may_be_silent; /* for as long as it likes, once the reply has begun */

    struct lws *wsi;
    unsigned status; /* 0 until the reply begins */
    bool is_file, done, whole, refused_by_us;
    uint64_t received;
    char *text; /* any other body; the caller frees it */
    size_t text_length;
    FILE *text_stream;
} Fetch;

/* `params` is names and values in turn, ended by a NULL name. A NULL value leaves its name out. */
void fetch_start(Server *server, Fetch *fetch, const char *method, const char *const *params);

/* Waits until something happens, or server_interrupt is called, as a signal handler may. */
void server_wait(Server *server);
void server_interrupt(Server *server);

void fetch_finish(Server *server, Fetch *fetch);
void fetch_abandon(Fetch *fetch);

#endif
