/* A reply that is one continuous native file, for as long as its client wants it. */
#include "runtime/service/rpc/record.h"

#include "runtime/service/rpc/feeds.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/reply.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/streams.h"
#include "runtime/service/rpc/values.h"

#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    QUEUE_BYTES = 64 << 20,
    TENANT_QUEUE_BYTES = 8 << 20,
    TAKE_INTERVAL = 5 * NANOS_PER_MILLI,
    GZIP_WINDOW_BITS = 15 + 16,
    GZIP_MEMORY_LEVEL = 8,
    GZIP_PIECE = 32 << 10
};

struct LiveRecording {
    TimelineReply reply;
    Recordings *list;
    TimelineClient *client;
    LiveRecording *next;
    bool listed;
    atomic_bool asked_to_stop;
    uint32_t isolate_id;
    TimelineIsolate *borrowed;
    SavedStreams *saved_streams; /* under `switching`; NULL unless it has the streams switched */
    TimelineFeed *feed;
    uint64_t next_take, deadline;
    bool taking, ending; /* partway through a take; and it is the last */
    z_stream gzip;
    unsigned char *compressed; /* NULL unless the client asked for gzip */
    char name[];
};

/* ---- The list ---- */

void recordings_init(Recordings *recordings) {
    os_condition_init(&recordings->one_left);
    os_mutex_init(&recordings->lock);
    os_mutex_init(&recordings->switching);
    recordings->first = NULL;
}

void recordings_destroy(Recordings *recordings) {
    os_condition_destroy(&recordings->one_left);
    os_mutex_destroy(&recordings->lock);
    os_mutex_destroy(&recordings->switching);
}

size_t recordings_stop(Recordings *recordings, uint32_t isolate, const char *name) {
    size_t count = 0;
    os_mutex_lock(&recordings->lock);
    for (LiveRecording *recording = recordings->first; recording; recording = recording->next) {
        if ((isolate && recording->isolate_id != isolate) ||
            (name && strcmp(recording->name, name) != 0))
            continue;
        /* Release: the acquire in take_from_feed then sees all that was recorded before. */
        atomic_store_explicit(&recording->asked_to_stop, true, memory_order_release);
        count++;
    }
    os_mutex_unlock(&recordings->lock);
    return count;
}

void recordings_await(Recordings *recordings, uint64_t deadline) {
    os_mutex_lock(&recordings->lock);
    while (recordings->first &&
           os_condition_wait_until(&recordings->one_left, &recordings->lock, deadline)) {
    }
    os_mutex_unlock(&recordings->lock);
}

static void join_list(LiveRecording *recording) {
    Recordings *recordings = recording->list;
    os_mutex_lock(&recordings->lock);
    recording->next = recordings->first;
    recordings->first = recording;
    recording->listed = true;
    os_mutex_unlock(&recordings->lock);
}

static void leave_list(LiveRecording *recording) {
    Recordings *recordings = recording->list;
    os_mutex_lock(&recordings->lock);
    LiveRecording **link = &recordings->first;
    while (*link != recording)
        link = &(*link)->next;
    *link = recording->next;
    os_condition_broadcast(&recordings->one_left);
    os_mutex_unlock(&recordings->lock);
}

/* ---- Streams ---- */

/* Two recordings that switched the same streams would each restore the other's choice. */
static bool is_rival(const LiveRecording *newcomer, const LiveRecording *other) {
    return other->saved_streams && (!newcomer->isolate_id || !other->isolate_id ||
                                    newcomer->isolate_id == other->isolate_id);
}

/* A tenant must not hold up the owner, so only the owner may take over, and only from tenants. */
static bool may_switch(const LiveRecording *newcomer) {
    bool allowed = true;
    os_mutex_lock(&newcomer->list->lock);
    for (const LiveRecording *other = newcomer->list->first; other; other = other->next) {
        if (is_rival(newcomer, other))
            allowed &= other->client->options.tenant && !newcomer->client->options.tenant;
    }
    os_mutex_unlock(&newcomer->list->lock);
    return allowed;
}

/* The rivals go on recording, and the newcomer will restore what they would have. */
static void take_over(LiveRecording *newcomer, SavedStreams *saved) {
    os_mutex_lock(&newcomer->list->lock);
    for (LiveRecording *other = newcomer->list->first; other; other = other->next) {
        if (is_rival(newcomer, other)) {
            streams_inherit(saved, other->saved_streams);
            other->saved_streams = NULL;
        }
    }
    os_mutex_unlock(&newcomer->list->lock);
    newcomer->saved_streams = saved;
}

/* Taking over comes last, so that a request that fails changes nothing. */
static bool switch_streams(Request *request, LiveRecording *recording) {
    os_mutex_lock(&recording->list->switching);
    SavedStreams *saved = NULL;
    if (may_switch(recording))
        saved = streams_save(recording->isolate_id);
    else
        request_fail(request, RPC_FEATURE_DISABLED,
                     "another recording has switched these streams; leave out the stream list, or "
                     "wait until it ends");
    bool switched = saved && streams_apply_request(request);
    if (switched)
        take_over(recording, saved);
    else
        streams_forget(saved);
    os_mutex_unlock(&recording->list->switching);
    return switched;
}

/* This comes before the last byte, so that a client with a whole file finds them restored. */
static void restore_streams(LiveRecording *recording) {
    os_mutex_lock(&recording->list->switching);
    streams_restore(recording->saved_streams);
    recording->saved_streams = NULL;
    os_mutex_unlock(&recording->list->switching);
}

/* ---- The reply ---- */

static void begin_take(LiveRecording *recording, uint64_t now) {
    recording->next_take = now + TAKE_INTERVAL;
    /* Acquire: pairs with recordings_stop. */
    recording->ending = now >= recording->deadline ||
                        atomic_load_explicit(&recording->asked_to_stop, memory_order_acquire);
    if (recording->ending)
        restore_streams(recording);
}

static TimelinePiece take_from_feed(LiveRecording *recording, const char **bytes, size_t *length) {
    bool was_taking = recording->taking;
    if (!was_taking && !recording->ending) {
        uint64_t now = timeline_now();
        if (now < recording->next_take)
            return TIMELINE_PIECE_LATER;
        begin_take(recording, now);
    }
    if (timeline_feed_take_native(recording->feed, recording->ending, bytes, length) != TIMELINE_OK)
        return TIMELINE_PIECE_FAILED;
    recording->taking = *length != 0;
    if (recording->taking)
        return TIMELINE_PIECE_MORE;
    if (recording->ending)
        return TIMELINE_PIECE_LAST;
    /* After a take that ran long, the next is due at once. */
    return was_taking ? TIMELINE_PIECE_MORE : TIMELINE_PIECE_LATER;
}

/* Each piece is flushed, so a file that is cut short still holds all that was sent. */
static TimelinePiece take_compressed(LiveRecording *recording, const char **bytes, size_t *length) {
    z_stream *gzip = &recording->gzip;
    if (gzip->avail_out != 0) {
        TimelinePiece piece = take_from_feed(recording, bytes, length);
        if (piece == TIMELINE_PIECE_LATER || piece == TIMELINE_PIECE_FAILED)
            return piece;
        gzip->next_in = (const unsigned char *)*bytes;
        gzip->avail_in = (unsigned)*length;
    }
    gzip->next_out = recording->compressed;
    gzip->avail_out = GZIP_PIECE;
    int outcome = deflate(gzip, recording->ending && !recording->taking ? Z_FINISH : Z_SYNC_FLUSH);
    *bytes = (const char *)recording->compressed;
    *length = GZIP_PIECE - gzip->avail_out;
    return outcome == Z_STREAM_END ? TIMELINE_PIECE_LAST : TIMELINE_PIECE_MORE;
}

static TimelinePiece next_of_recording(TimelineReply *reply, const char **bytes, size_t *length) {
    LiveRecording *recording = (LiveRecording *)reply;
    return recording->compressed ? take_compressed(recording, bytes, length)
                                 : take_from_feed(recording, bytes, length);
}

static void destroy_recording(TimelineReply *reply) {
    LiveRecording *recording = (LiveRecording *)reply;
    restore_streams(recording);
    client_feed_close(recording->client, recording->feed);
    timeline_isolate_give_back(recording->borrowed);
    (void)deflateEnd(&recording->gzip);
    if (recording->listed)
        leave_list(recording);
    free(recording->compressed);
    free(recording);
}

static bool start_compressing(LiveRecording *recording) {
    recording->reply.file_name = "recording.timeline.gz";
    recording->compressed = malloc(GZIP_PIECE);
    recording->gzip.avail_out = GZIP_PIECE;
    return recording->compressed &&
           deflateInit2(&recording->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                        GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
}

static bool start_recording(Request *request, LiveRecording *recording) {
    join_list(recording);
    if (recording->isolate_id) {
        /* Borrowing after joining the list means that the isolate's end cannot go unnoticed. */
        recording->borrowed = timeline_isolate_borrow(recording->isolate_id);
        if (!recording->borrowed) {
            request_fail(request, RPC_FEATURE_DISABLED, "the isolate has ended");
            return false;
        }
    }
    size_t queue_bytes = request->client->options.tenant ? TENANT_QUEUE_BYTES : QUEUE_BYTES;
    recording->feed = client_feed_open(request, request->isolate, queue_bytes);
    return recording->feed && (!json_object_get(request->params, "recordedStreams") ||
                               switch_streams(request, recording));
}

json_t *method_record(Request *request) {
    const char *name = "";
    int64_t duration = 0;
    bool compress = false;
    if (!param_string(request, "name", &name) || !param_bool(request, "compress", &compress) ||
        !param_integer(request, "durationMicros", 1, INT64_MAX / NANOS_PER_MICRO, &duration))
        return NULL;
    size_t name_size = strlen(name) + 1;
    LiveRecording *recording = calloc(1, sizeof *recording + name_size);
    if (!recording)
        return NULL;
    recording->reply =
        (TimelineReply){next_of_recording, destroy_recording, "recording.timeline", NULL};
    recording->list = &request->rpc->recordings;
    recording->client = request->client;
    recording->isolate_id = request->isolate_id;
    memcpy(recording->name, name, name_size);
    if ((compress && !start_compressing(recording)) || !start_recording(request, recording)) {
        destroy_recording(&recording->reply);
        return NULL;
    }
    /* The time counts from here, where the streams are on. */
    recording->deadline =
        duration ? timeline_now() + (uint64_t)duration * NANOS_PER_MICRO : UINT64_MAX;
    request->reply = &recording->reply;
    return NULL;
}

json_t *method_stop_recording(Request *request) {
    const char *name = "";
    if (!param_required(request, "name") || !param_string(request, "name", &name))
        return NULL;
    if (!*name ||
        recordings_stop(&request->rpc->recordings, request->client->options.tenant, name) == 0)
        return request_fail_on_param(request, "name");
    return value_success();
}
