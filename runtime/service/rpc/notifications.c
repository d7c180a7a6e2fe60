#include "runtime/service/rpc/notifications.h"

#include "runtime/service/rpc/feeds.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/reply.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_NOTICES = 16384,
    FEED_BYTES = 4 << 20,
    TAKE_INTERVAL = 90 * NANOS_PER_MILLI /* a little under the polling interval */
};

/* The protocol calls these streams. Dart's tools listen to all but Exit, which is ours. Only
 * the first three ever speak. */
static const char *const topic_names[] = {
    "Timeline", "Isolate", "Exit",   "VM",      "Debug",    "GC",           "Extension", "Timer",
    "Logging",  "Stdout",  "Stderr", "Service", "Profiler", "HeapSnapshot", "ToolEvent"};

enum {
    TOPIC_TIMELINE = 1,
    TOPIC_ISOLATE = 2,
    TOPIC_EXIT = 4
};

struct Notice {
    Notice *newer;
    const char *kind;
    uint64_t time;
    uint32_t isolate;
    char name[];
};

/* ---- Posting ---- */

static void add_notice(Subscriptions *to, const char *kind, const TimelineIsolate *isolate) {
    const char *name = timeline_isolate_name(isolate);
    size_t name_size = strlen(name) + 1;
    Notice *notice = to->notice_count < MAX_NOTICES ? malloc(sizeof *notice + name_size) : NULL;
    if (!notice) {
        to->missed_notices++;
        return;
    }
    *notice = (Notice){NULL, kind, timeline_now(), timeline_isolate_id(isolate)};
    memcpy(notice->name, name, name_size);
    *(to->oldest ? &to->newest->newer : &to->oldest) = notice;
    to->newest = notice;
    to->notice_count++;
}

/* Returns whether the client had nothing of this kind waiting, and now has. */
static bool post_to(Subscriptions *to, TimelineChange change, const TimelineIsolate *isolate) {
    if (change == TIMELINE_STREAMS_SWITCHED) {
        bool is_news = (to->topics & TOPIC_TIMELINE) && !to->streams_switched;
        to->streams_switched |= is_news;
        return is_news;
    }
    if (!(to->topics & TOPIC_ISOLATE))
        return false;
    bool was_empty = to->notice_count == 0;
    if (change == TIMELINE_ISOLATE_STARTED) {
        add_notice(to, "IsolateStart", isolate);
        add_notice(to, "IsolateRunnable", isolate);
    } else {
        add_notice(to, "IsolateExit", isolate);
    }
    return was_empty;
}

void notifications_post(TimelineRpc *rpc, TimelineChange change, const TimelineIsolate *isolate) {
    uint32_t id = isolate == TIMELINE_ALL_ISOLATES ? 0 : timeline_isolate_id(isolate);
    os_mutex_lock(&rpc->lock);
    for (TimelineClient *client = rpc->clients; client; client = client->next) {
        const TimelineClientOptions *options = &client->options;
        bool may_see = !options->tenant || id == 0 || id == options->tenant;
        if (may_see && post_to(&client->subscriptions, change, isolate) && options->wake)
            options->wake(options->context);
    }
    os_mutex_unlock(&rpc->lock);
}

static bool exit_has_listener(const TimelineRpc *rpc) {
    const TimelineClient *client = rpc->clients;
    while (client && !(client->subscriptions.topics & TOPIC_EXIT))
        client = client->next;
    return client != NULL;
}

void notifications_finish(TimelineRpc *rpc, uint64_t deadline) {
    os_mutex_lock(&rpc->lock);
    for (TimelineClient *client = rpc->clients; client; client = client->next) {
        client->subscriptions.exit_is_due = client->subscriptions.topics & TOPIC_EXIT;
        if (client->subscriptions.exit_is_due && client->options.wake)
            client->options.wake(client->options.context);
    }
    while (exit_has_listener(rpc) &&
           os_condition_wait_until(&rpc->listener_left, &rpc->lock, deadline)) {
    }
    os_mutex_unlock(&rpc->lock);
}

/* ---- Listening ---- */

static void forget_notices(Subscriptions *subscriptions) {
    while (subscriptions->oldest) {
        Notice *notice = subscriptions->oldest;
        subscriptions->oldest = notice->newer;
        free(notice);
    }
    subscriptions->notice_count = 0;
    subscriptions->missed_notices = 0;
}

static void close_feed(TimelineClient *client) {
    Subscriptions *subscriptions = &client->subscriptions;
    client_feed_close(client, subscriptions->feed);
    timeline_isolate_give_back(subscriptions->borrowed);
    subscriptions->feed = NULL;
    subscriptions->borrowed = NULL;
}

/* A file, or a tenant's isolate that has ended, has no more events to come, and needs no feed. */
static bool open_feed(Request *request) {
    TimelineClient *client = request->client;
    Subscriptions *subscriptions = &client->subscriptions;
    if (client->rpc->file)
        return true;
    TimelineIsolate *source = TIMELINE_ALL_ISOLATES;
    if (client->options.tenant)
        source = subscriptions->borrowed = timeline_isolate_borrow(client->options.tenant);
    if (!source)
        return true;
    subscriptions->feed = client_feed_open(request, source, FEED_BYTES);
    if (subscriptions->feed)
        return true;
    close_feed(client);
    return false;
}

void subscriptions_destroy(TimelineClient *client) {
    forget_notices(&client->subscriptions);
    close_feed(client);
}

/* 0 after failing the request. */
static unsigned read_topic(Request *request) {
    const char *name = "";
    if (!param_required(request, "streamId") || !param_string(request, "streamId", &name))
        return 0;
    for (size_t i = 0; i < sizeof topic_names / sizeof *topic_names; i++) {
        if (strcmp(topic_names[i], name) == 0)
            return 1U << i;
    }
    request_fail_on_param(request, "streamId");
    return 0;
}

static json_t *toggle_topic(TimelineClient *client, unsigned topic) {
    Subscriptions *subscriptions = &client->subscriptions;
    os_mutex_lock(&client->rpc->lock);
    subscriptions->topics ^= topic;
    if (topic == TOPIC_ISOLATE)
        forget_notices(subscriptions);
    if (topic == TOPIC_TIMELINE)
        subscriptions->streams_switched = false;
    if (topic == TOPIC_EXIT)
        os_condition_broadcast(&client->rpc->listener_left);
    os_mutex_unlock(&client->rpc->lock);
    return value_success();
}

json_t *method_stream_listen(Request *request) {
    unsigned topic = read_topic(request);
    if (request->client->subscriptions.topics & topic)
        return request_fail(request, RPC_ALREADY_SUBSCRIBED, NULL);
    if (!topic || (topic == TOPIC_TIMELINE && !open_feed(request)))
        return NULL;
    return toggle_topic(request->client, topic);
}

json_t *method_stream_cancel(Request *request) {
    unsigned topic = read_topic(request);
    if (!topic)
        return NULL;
    if (!(request->client->subscriptions.topics & topic))
        return request_fail(request, RPC_NOT_SUBSCRIBED, NULL);
    if (topic == TOPIC_TIMELINE)
        close_feed(request->client);
    return toggle_topic(request->client, topic);
}

/* ---- Sending ---- */

static json_t *notification(const char *topic, const char *kind, uint64_t time, json_t *members) {
    return json_pack("{ss ss s{ss so}}", "jsonrpc", "2.0", "method", "streamNotify", "params",
                     "streamId", topic, "event", value_merge(value_event(kind, time), members));
}

static json_t *timeline_notification(const TimelineRpc *rpc, const char *kind, const char *key,
                                     json_t *value) {
    return notification("Timeline", kind, timeline_now(),
                        json_pack("{s{ss so} so}", "vm", "type", "@VM", "name",
                                  value_string(rpc->name), key, value));
}

static json_t *describe_notice(const TimelineRpc *rpc, const Notice *notice) {
    return notification("Isolate", notice->kind, notice->time,
                        json_pack("{so so}", "isolate",
                                  value_isolate_reference(notice->isolate, notice->name),
                                  "isolateGroup", value_isolate_group(rpc->name)));
}

static json_t *describe_streams(const TimelineClient *client) {
    TimelineIsolate *source =
        client->options.tenant ? client->subscriptions.borrowed : TIMELINE_ALL_ISOLATES;
    return timeline_notification(client->rpc, "TimelineStreamSubscriptionsUpdate", "updatedStreams",
                                 value_stream_names(timeline_enabled_streams(source)));
}

static TimelineReply *take_events(TimelineClient *client) {
    TimelineTrace *trace = timeline_feed_take(client->subscriptions.feed);
    if (!trace)
        return NULL;
    uint64_t missed = 0;
    for (size_t i = 0; timeline_trace_isolate(trace, i); i++)
        missed += timeline_trace_isolate(trace, i)->dropped;
    if (missed == 0 && !holds_events(trace)) {
        timeline_trace_free(trace);
        return NULL;
    }
    Dump dump = dump_open(capture_of_trace(trace), TIMELINE_FORMAT_JSON, (TimelineWindow){0});
    json_t *message =
        timeline_notification(client->rpc, "TimelineEvents", "missedEvents", value_count(missed));
    return reply_with_events(dump, message, 3, "timelineEvents");
}

static TimelineReply *take_notice(TimelineClient *client) {
    Subscriptions *subscriptions = &client->subscriptions;
    Notice *notice = NULL;
    uint64_t missed = 0;
    os_mutex_lock(&client->rpc->lock);
    bool switched = subscriptions->streams_switched;
    subscriptions->streams_switched = false;
    if (!switched) {
        missed = subscriptions->missed_notices;
        subscriptions->missed_notices = 0;
        notice = missed ? NULL : subscriptions->oldest;
    }
    if (notice) {
        subscriptions->oldest = notice->newer;
        subscriptions->notice_count--;
    }
    os_mutex_unlock(&client->rpc->lock);

    if (switched)
        return reply_of_json(describe_streams(client));
    if (missed)
        return reply_of_json(notification("Isolate", "EventsMissed", timeline_now(),
                                          json_pack("{so}", "missedEvents", value_count(missed))));
    TimelineReply *reply = notice ? reply_of_json(describe_notice(client->rpc, notice)) : NULL;
    free(notice);
    return reply;
}

static TimelineReply *take_exit(TimelineClient *client) {
    os_mutex_lock(&client->rpc->lock);
    bool is_due = client->subscriptions.exit_is_due;
    client->subscriptions.exit_is_due = false;
    os_mutex_unlock(&client->rpc->lock);
    return is_due ? reply_of_json(notification("Exit", "Exiting", timeline_now(), json_object()))
                  : NULL;
}

TimelineReply *timeline_client_notification(TimelineClient *client) {
    if (!client)
        return NULL;
    Subscriptions *subscriptions = &client->subscriptions;
    TimelineReply *notice = take_notice(client);
    notice = notice ? notice : take_exit(client);
    if (notice || !subscriptions->feed || timeline_now() < subscriptions->next_take)
        return notice;
    subscriptions->next_take = timeline_now() + TAKE_INTERVAL;
    return take_events(client);
}

bool timeline_client_needs_polling(const TimelineClient *client) {
    return client && client->subscriptions.feed;
}
