/* Replies, which are pulled piece by piece. Each maker consumes its arguments, and returns NULL
 * with the last error set if one of them was NULL or memory ran out. */
#ifndef TIMELINE_SERVICE_REPLY_H
#define TIMELINE_SERVICE_REPLY_H

#include "runtime/service/rpc/capture.h"

#include <jansson.h>

/* The first member of each kind of reply. */
struct TimelineReply {
    TimelinePiece (*next)(TimelineReply *reply, const char **bytes, size_t *length);
    void (*destroy)(TimelineReply *reply);
    const char *file_name;
    const char *media_type; /* of text that is not JSON */
};

TimelineReply *reply_of_json(json_t *message);
TimelineReply *reply_of_text(char *text, const char *media_type);

/* An export, with the traces that it reads. */
typedef struct Dump {
    Capture *capture;
    TimelineExport *exporter;
} Dump;

/* Consumes the capture. On failure the dump has no exporter, and holds nothing. */
Dump dump_open(Capture *capture, TimelineFormat format, TimelineWindow window);

TimelineReply *reply_of_file(Dump dump, const char *file_name);

/* These two add the dump to the object that closes `message`, `depth` levels in: a JSON dump's
 * members, with its events under `key`; or any dump as base64 under "trace". */
TimelineReply *reply_with_events(Dump dump, json_t *message, size_t depth, const char *key);
TimelineReply *reply_with_base64(Dump dump, json_t *message, size_t depth);

#endif
