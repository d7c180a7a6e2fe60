/* Each line is a request: JSON-RPC if it starts with a brace, or else "method&name=value&...".
 * Every reply that is not a file must be one JSON object. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timeline_service.h>

enum {
    MAX_LINES = 8,
    MAX_PARAMS = 8
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds) {
    if (!holds)
        abort();
}

static void check_reply(TimelineReply *reply) {
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    TimelinePiece piece = TIMELINE_PIECE_MORE;
    while (piece == TIMELINE_PIECE_MORE) {
        const char *bytes = NULL;
        size_t count = 0;
        piece = timeline_reply_next(reply, &bytes, &count);
        require(piece != TIMELINE_PIECE_FAILED && fwrite(bytes, 1, count, stream) == count);
    }
    require(fclose(stream) == 0);
    if (strstr(timeline_reply_media_type(reply), "json")) {
        json_t *message = json_loadb(text, length, JSON_ALLOW_NUL, NULL);
        require(json_is_object(message));
        json_decref(message);
    }
    free(text);
    timeline_reply_free(reply);
}

static void send_line(TimelineClient *client, char *line) {
    TimelineReply *reply = NULL;
    if (*line == '{') {
        require(timeline_client_call(client, line, strlen(line), &reply) == TIMELINE_OK);
    } else {
        const char *method = strsep(&line, "&");
        const char *params[MAX_PARAMS];
        size_t count = 0;
        while (line && count < MAX_PARAMS)
            params[count++] = strsep(&line, "&");
        require(timeline_client_get(client, method, params, count, &reply) == TIMELINE_OK);
    }
    if (reply)
        check_reply(reply);
    while ((reply = timeline_client_notification(client)) != NULL)
        check_reply(reply);
}

static TimelineIsolate *start_isolate(const char *name) {
    TimelineIsolate *isolate = timeline_isolate_create(name, &(TimelineOptions){.streams = "all"});
    TimelineStream *gc = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
    TIMELINE_SCOPE(gc, "Collect", "name", name, "share", 0.5);
    TIMELINE_COUNTER(gc, "Heap", 7);
    timeline_end(timeline_begin_named(gc, name));
    return isolate;
}

/* The first line also names an isolate, a span and a value. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static TimelineIsolate *lasting;
    if (!lasting)
        lasting = start_isolate("lasting");
    char *text = strndup((const char *)data, size);
    char *rest = text;
    TimelineRpc *rpc = timeline_rpc_create(NULL);
    TimelineClient *client =
        timeline_client_open(rpc, &(TimelineClientOptions){.tenant = size % 4 == 0});
    TimelineIsolate *brief = start_isolate(strsep(&rest, "\n"));
    for (int line = 0; rest && line < MAX_LINES; line++) {
        send_line(client, strsep(&rest, "\n"));
        timeline_isolate_release(brief);
        brief = NULL;
    }
    timeline_isolate_release(brief);
    timeline_client_close(client);
    timeline_rpc_free(rpc);
    free(text);
    return 0;
}
