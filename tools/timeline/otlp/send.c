/* `timeline send`. */
#include "runtime/platform/bulk_file.h"
#include "runtime/platform/os.h"
#include "tools/timeline/otlp/conversion.h"
#include "tools/timeline/otlp/endpoint.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <strings.h>

#define DEFAULT_PATIENCE_NS UINT64_C(30000000000)

typedef struct Delivery {
    OtlpRequests requests;
    Endpoint *endpoint;
    uint64_t patience_ns;
    uint64_t accepted, rejected, bytes;
} Delivery;

static void sleep_until(uint64_t time) {
    for (uint64_t now; (now = os_monotonic_ns()) < time;)
        os_sleep((uint32_t)LESSER(time - now, 500000000));
}

/* The last try comes as the patience ends, unless the endpoint has asked for longer. */
static Reply post_patiently(const Delivery *delivery, const OutputBuffer *request) {
    uint64_t start = os_monotonic_ns();
    for (unsigned failures = 1;; failures++) {
        Reply reply = endpoint_post(delivery->endpoint, request);
        uint64_t now = os_monotonic_ns();
        uint64_t left = delivery->patience_ns - LESSER(now - start, delivery->patience_ns);
        if (reply.verdict != VERDICT_TRY_AGAIN || left <= reply.retry_after_ns)
            return reply;
        if (failures == 1)
            note("%s: %s; trying again", endpoint_name(delivery->endpoint), reply.reason);
        sleep_until(now + LESSER(reply_backoff_ns(&reply, failures), left));
    }
}

/* Bad data in one request says nothing of the next. */
static bool deliver(OtlpRequests *self, const OutputBuffer *request, uint64_t spans) {
    Delivery *delivery = (Delivery *)self;
    const char *name = endpoint_name(delivery->endpoint);
    Reply reply = post_patiently(delivery, request);
    if (reply.verdict != VERDICT_TAKEN && reply.verdict != VERDICT_BAD_DATA) {
        timeline_fail(TIMELINE_ERROR_IO, "cannot send to %s: %s", name, reply.reason);
        return false;
    }
    uint64_t rejected =
        reply.verdict == VERDICT_TAKEN ? LESSER(reply.rejected_spans, spans) : spans;
    reply.rejected_spans = rejected;
    note_partial_success(delivery->endpoint, &reply, spans);
    delivery->accepted += spans - rejected;
    delivery->rejected += rejected;
    progress_show("Sending", delivery->bytes += request->count, 0);
    return true;
}

/* Nothing in its bytes tells it from Perfetto's protobuf. */
static bool names_otlp(const char *path) {
    const char *extension = strrchr(path, '.');
    return extension && strcasecmp(extension, ".otlp") == 0;
}

typedef struct Inputs {
    Paths requests;
    OptionValues traces;
} Inputs;

/* A folder may hold both kinds. */
static bool sort_input(const char *path, Inputs *inputs) {
    bool has_traces = !names_otlp(path);
    if (!folder_exists(path)) {
        if (!has_traces && !input_list_files(path, &inputs->requests))
            return false;
    } else {
        Paths all = {0}, traces = {0};
        size_t before = inputs->requests.count;
        bool ok = folder_list(path, &all);
        for (size_t i = 0; ok && i < all.count; i++)
            ok = !names_otlp(all.items[i]) || input_list_files(all.items[i], &inputs->requests);
        has_traces = ok && (inputs->requests.count == before || input_list_files(path, &traces));
        paths_free(&all);
        paths_free(&traces);
        if (!ok)
            return false;
    }
    if (has_traces)
        PUSH(inputs->traces, path);
    return true;
}

static bool add_file_of_requests(OtlpRequests *requests, const char *path) {
    void *bytes;
    size_t length;
    if (bulk_file_map(path, &bytes, &length) != TIMELINE_OK)
        return false;
    bool ok = otlp_requests_add_all(requests, bytes, length, path);
    if (length != 0)
        os_pages_unmap(bytes, length);
    return ok;
}

static ExitStatus send_inputs(Delivery *delivery, const Inputs *inputs,
                              const Conversion *conversion) {
    bool ok = !conversion->trace || conversion_write(conversion, &delivery->requests);
    for (size_t i = 0; ok && i < inputs->requests.count; i++)
        ok = add_file_of_requests(&delivery->requests, inputs->requests.items[i]);
    ok = ok && otlp_requests_flush(&delivery->requests);
    if (!ok)
        fail_with_last_error();
    if (ok || delivery->accepted != 0)
        note("%s took %" PRIu64 " span%s%s", endpoint_name(delivery->endpoint), delivery->accepted,
             plural(delivery->accepted), ok ? "" : " before that");
    return ok && delivery->rejected == 0 ? EXIT_OK : EXIT_TROUBLE;
}

static bool sort_inputs(const Arguments *arguments, Inputs *inputs) {
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (!sort_input(arguments->operands[i], inputs)) {
            fail_with_last_error();
            return false;
        }
    }
    if (inputs->requests.count == 0 || !option_value(arguments, "only"))
        return true;
    fail("--only chooses from traces, and %s is already converted", inputs->requests.items[0]);
    return false;
}

static ExitStatus run_send(const Arguments *arguments) {
    Delivery delivery = {.requests.take = deliver, .patience_ns = DEFAULT_PATIENCE_NS};
    Inputs inputs = {0};
    Conversion conversion = {0};
    ExitStatus status = EXIT_TROUBLE;
    if (option_duration(arguments, "retry-for", &delivery.patience_ns) &&
        (delivery.endpoint = endpoint_open(option_value(arguments, "endpoint"))) &&
        sort_inputs(arguments, &inputs) &&
        (inputs.traces.count == 0 ||
         conversion_open(&conversion, arguments, inputs.traces.items, inputs.traces.count)))
        status = send_inputs(&delivery, &inputs, &conversion);
    conversion_close(&conversion);
    paths_free(&inputs.requests);
    heap_free(inputs.traces.items);
    endpoint_close(delivery.endpoint);
    otlp_requests_free(&delivery.requests);
    return status;
}

const Command send_command = {
    .name = "send",
    .summary = "post traces to an OpenTelemetry endpoint",
    .operands = "FILE...",
    .description =
        "Posts the operations in traces, and .otlp files, over OTLP/HTTP. A span with the\n"
        "argument traceparent joins that distributed trace, with all that ran inside it.\n"
        "The OTEL_EXPORTER_OTLP_* variables give the endpoint, headers, certificates,\n"
        "compression and timeout. The status is 0 only if every span was taken.\n",
    .examples = "timeline send run.timeline --only traced --endpoint http://collector:4318\n"
                "OTEL_SERVICE_NAME=shop timeline send slow/ --only slow\n",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options =
        {ENDPOINT_OPTION,
         {"only", 0, "WHICH",
          "traced: the operations that have a traceparent\n"
          "slow: those that fired a trigger"},
         {"retry-for", 0, "TIME",
          "how long to go on with a request while the endpoint\nis down or busy; default 30s"}},
    .run = run_send,
};
