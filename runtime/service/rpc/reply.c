#include "runtime/service/rpc/reply.h"

#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"

#include <libwebsockets.h>
#include <stdlib.h>
#include <string.h>

TimelinePiece timeline_reply_next(TimelineReply *reply, const char **bytes, size_t *length) {
    *bytes = "";
    *length = 0;
    return reply ? reply->next(reply, bytes, length) : TIMELINE_PIECE_FAILED;
}

const char *timeline_reply_file_name(const TimelineReply *reply) {
    return reply ? reply->file_name : NULL;
}

const char *timeline_reply_media_type(const TimelineReply *reply) {
    if (reply && reply->media_type)
        return reply->media_type;
    return reply && reply->file_name ? "application/octet-stream"
                                     : "application/json; charset=utf-8";
}

void timeline_reply_free(TimelineReply *reply) {
    if (reply)
        reply->destroy(reply);
}

/* ---- Text, then perhaps a dump, then text ---- */

typedef enum Encoding {
    ENCODING_NONE,
    ENCODING_MEMBERS,
    ENCODING_BASE64
} Encoding;

enum {
    BASE64_GROUP = 3,
    BASE64_INPUT = BASE64_GROUP << 14,
    BASE64_ROOM = BASE64_INPUT / BASE64_GROUP * 4 + 8
};

typedef struct Base64 {
    const char *unread; /* what is left of the dump's latest piece */
    size_t unread_length;
    char input[BASE64_INPUT];
    char output[BASE64_ROOM];
} Base64;

typedef struct Message {
    TimelineReply reply;
    char *head;
    bool head_sent, dump_started;
    Dump dump;
    Encoding encoding;
    Base64 *base64;
    char tail[8];
} Message;

static void dump_close(Dump *dump) {
    timeline_export_close(dump->exporter);
    capture_free(dump->capture);
    *dump = (Dump){0};
}

Dump dump_open(Capture *capture, TimelineFormat format, TimelineWindow window) {
    Dump dump = {capture, NULL};
    TimelineWriteOptions options = {.format = format, .window = window};
    if (capture)
        dump.exporter = timeline_export_open(capture->traces, capture->count, &options);
    if (!dump.exporter)
        dump_close(&dump);
    return dump;
}

/* Only the last piece may be short, because only the end of base64 may be padded. */
static bool next_base64(Message *message, const char **bytes, size_t *length) {
    Base64 *coder = message->base64;
    size_t filled = 0;
    while (filled < BASE64_INPUT) {
        if (coder->unread_length == 0 &&
            timeline_export_next(message->dump.exporter, &coder->unread, &coder->unread_length) !=
                TIMELINE_OK)
            return false;
        if (coder->unread_length == 0)
            break;
        size_t room = BASE64_INPUT - filled;
        size_t taken = coder->unread_length < room ? coder->unread_length : room;
        memcpy(coder->input + filled, coder->unread, taken);
        filled += taken;
        coder->unread += taken;
        coder->unread_length -= taken;
    }
    int encoded = lws_b64_encode_string(coder->input, (int)filled, coder->output, BASE64_ROOM);
    *bytes = coder->output;
    *length = (size_t)encoded;
    return encoded >= 0;
}

static bool next_of_dump(Message *message, const char **bytes, size_t *length) {
    static const char opening[] = "{\"traceEvents\"";
    const size_t opening_length = sizeof opening - 1;
    if (message->encoding == ENCODING_BASE64)
        return next_base64(message, bytes, length);
    if (timeline_export_next(message->dump.exporter, bytes, length) != TIMELINE_OK)
        return false;
    if (message->encoding == ENCODING_MEMBERS && !message->dump_started) {
        if (*length <= opening_length || memcmp(*bytes, opening, opening_length) != 0)
            return false;
        *bytes += opening_length;
        *length -= opening_length;
    }
    message->dump_started = true;
    return true;
}

static TimelinePiece next_of_message(TimelineReply *reply, const char **bytes, size_t *length) {
    Message *message = (Message *)reply;
    if (message->head && !message->head_sent) {
        message->head_sent = true;
        *bytes = message->head;
        *length = strlen(message->head);
        return message->dump.exporter ? TIMELINE_PIECE_MORE : TIMELINE_PIECE_LAST;
    }
    if (!message->dump.exporter)
        return TIMELINE_PIECE_LAST;
    if (!next_of_dump(message, bytes, length))
        return TIMELINE_PIECE_FAILED;
    if (*length != 0)
        return TIMELINE_PIECE_MORE;
    dump_close(&message->dump);
    *bytes = message->tail;
    *length = strlen(message->tail);
    return TIMELINE_PIECE_LAST;
}

static void destroy_message(TimelineReply *reply) {
    Message *message = (Message *)reply;
    dump_close(&message->dump);
    free(message->base64);
    free(message->head);
    free(message);
}

/* `whole` says whether every part of the draft could be made. */
static TimelineReply *finish_message(Message draft, bool whole) {
    Message *message = whole ? malloc(sizeof *message) : NULL;
    if (!message) {
        dump_close(&draft.dump);
        free(draft.base64);
        free(draft.head);
        rpc_out_of_memory();
        return NULL;
    }
    *message = draft;
    message->reply.next = next_of_message;
    message->reply.destroy = destroy_message;
    return &message->reply;
}

TimelineReply *reply_of_json(json_t *message) {
    return reply_of_text(value_print(message), NULL);
}

TimelineReply *reply_of_text(char *text, const char *media_type) {
    return finish_message((Message){.reply.media_type = media_type, .head = text}, text != NULL);
}

TimelineReply *reply_of_file(Dump dump, const char *file_name) {
    Message draft = {.reply.file_name = file_name, .dump = dump};
    return dump.exporter ? finish_message(draft, true) : NULL;
}

/* Prints the message with a last member `key` begun, in place of its closing braces. */
static char *print_unclosed(json_t *message, size_t depth, const char *key, const char *then) {
    char *closed = value_print(message);
    char *unclosed = NULL;
    if (closed &&
        asprintf(&unclosed, "%.*s,\"%s\"%s", (int)(strlen(closed) - depth), closed, key, then) < 0)
        unclosed = NULL;
    free(closed);
    return unclosed;
}

TimelineReply *reply_with_events(Dump dump, json_t *message, size_t depth, const char *key) {
    Message draft = {.dump = dump, .encoding = ENCODING_MEMBERS};
    draft.head = print_unclosed(message, depth, key, "");
    memset(draft.tail, '}', depth - 1); /* the dump's own brace closes the innermost object */
    return finish_message(draft, dump.exporter && draft.head);
}

TimelineReply *reply_with_base64(Dump dump, json_t *message, size_t depth) {
    Message draft = {.dump = dump, .encoding = ENCODING_BASE64, .tail = "\""};
    draft.head = print_unclosed(message, depth, "trace", ":\"");
    draft.base64 = calloc(1, sizeof *draft.base64);
    memset(draft.tail + 1, '}', depth);
    return finish_message(draft, dump.exporter && draft.head && draft.base64);
}
