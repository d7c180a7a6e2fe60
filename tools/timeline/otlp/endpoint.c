#include "tools/timeline/otlp/endpoint.h"

#include "runtime/base/atomic.h"
#include "runtime/formats/json/compressor.h"
#include "runtime/formats/otlp/schema.h"
#include "runtime/formats/perfetto/protobuf.h"
#include "runtime/formats/perfetto/reading/decoder.h"
#include "runtime/platform/os.h"
#include "tools/timeline/otlp/settings.h"
#include "tools/timeline/tool.h"

#define CURL_DISABLE_TYPECHECK /* its macros would take the place of the table's members */
#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>
#include <strings.h>

#define PROTOBUF_TYPE "application/x-protobuf"
#define SECOND_NS UINT64_C(1000000000)
#define FIRST_BACKOFF_NS (SECOND_NS / 2)
#define LONGEST_BACKOFF_NS (30 * SECOND_NS)

enum {
    MOST_ANSWER_BYTES = 4 << 20, /* as the specification recommends */
    LONGEST_RETRY_AFTER_SECONDS = 3600,
    SHORTEST_SECRET = 4
};

/* ---- libcurl brings thirty libraries, so only the commands that send load it. ---- */

#define CURL_FUNCTIONS(X)                                                                          \
    X(global_init)                                                                                 \
    X(global_cleanup)                                                                              \
    X(easy_init)                                                                                   \
    X(easy_setopt)                                                                                 \
    X(easy_perform)                                                                                \
    X(easy_getinfo)                                                                                \
    X(easy_cleanup)                                                                                \
    X(easy_strerror)                                                                               \
    X(slist_append) X(slist_free_all) X(url) X(url_set) X(url_get) X(url_cleanup) X(free)

#undef curl_easy_setopt
#undef curl_easy_getinfo
#define DECLARE_FUNCTION(name) __typeof__(curl_##name) *name;
static struct { CURL_FUNCTIONS(DECLARE_FUNCTION) } curl;

static bool load_curl(void) {
#define FUNCTION_ROW(name) {"curl_" #name, &curl.name},
    static const struct {
        const char *name;
        void *place;
    } functions[] = {CURL_FUNCTIONS(FUNCTION_ROW)};
    void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *function = library ? dlsym(library, functions[i].name) : NULL;
        if (!function) {
            fail("sending needs libcurl: %s", dlerror());
            return false;
        }
        memcpy(functions[i].place, &function, sizeof function);
    }
    CURLcode code = curl.global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        fail("libcurl cannot start: %s", curl.easy_strerror(code));
    return code == CURLE_OK;
}

struct Endpoint {
    ExportSettings settings;
    CURL *handle; /* it keeps the connection between requests */
    struct curl_slist *headers;
    TextNumbering secrets;
    OutputBuffer compressed, answer;
    bool is_cancelled;
    char name[320];
    char error[CURL_ERROR_SIZE];
};

/* ---- Secrets. An endpoint may well quote the token that it refuses. ---- */

static void add_secrets(Endpoint *endpoint, const char *text) {
    while (*text) {
        size_t length = strcspn(text, " /&;=");
        if (length >= SHORTEST_SECRET && strncmp(text, "traces", length) != 0)
            need_number(text_numbering_add(&endpoint->secrets, text, length));
        text += length + (text[length] != '\0');
    }
}

static size_t secret_length_at(const Endpoint *endpoint, const char *at, size_t left) {
    size_t longest = 0;
    for (size_t i = 0; i < endpoint->secrets.texts.count; i++) {
        NumberedText secret = endpoint->secrets.texts.items[i];
        if (secret.length <= left && memcmp(at, secret.bytes, secret.length) == 0)
            longest = GREATER(longest, secret.length);
    }
    return longest;
}

static void append_to_reason(const Endpoint *endpoint, Reply *reply, TimelineText text) {
    char *at = strchr(reply->reason, '\0'), *last = reply->reason + sizeof reply->reason - 4;
    while (text.length != 0 && isspace((unsigned char)text.bytes[text.length - 1]))
        text.length--;
    if (text.length != 0 && at != reply->reason)
        at = PRINT_LITERAL(at, ": ");
    for (size_t read = 0; read < text.length && at < last;) {
        size_t secret = secret_length_at(endpoint, text.bytes + read, text.length - read);
        at = secret != 0 ? PRINT_LITERAL(at, "***") : print_bytes(at, text.bytes + read, 1);
        read += GREATER(secret, 1);
    }
    *at = '\0';
}

/* ---- Setting up ---- */

/* "" if the URL has no such part. */
static void get_url_part(CURLU *url, CURLUPart part, unsigned flags, char *text, size_t room) {
    char *found = NULL;
    (void)snprintf(text, room, "%s",
                   curl.url_get(url, part, &found, flags) == CURLUE_OK ? found : "");
    curl.free(found);
}

static bool read_url(Endpoint *endpoint) {
    static const CURLUPart secret_parts[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_PATH,
                                             CURLUPART_QUERY};
    CURLU *url = curl.url();
    need(url != NULL);
    char scheme[16] = "", host[256], port[8], secret[4096];
    if (curl.url_set(url, CURLUPART_URL, endpoint->settings.url, 0) == CURLUE_OK)
        get_url_part(url, CURLUPART_SCHEME, 0, scheme, sizeof scheme);
    get_url_part(url, CURLUPART_HOST, 0, host, sizeof host);
    get_url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT, port, sizeof port);
    (void)snprintf(endpoint->name, sizeof endpoint->name, "%s://%s:%s", scheme, host, port);
    for (size_t i = 0; i < 2 * COUNT_OF(secret_parts); i++) {
        get_url_part(url, secret_parts[i / 2], i % 2 ? CURLU_URLDECODE : 0, secret, sizeof secret);
        add_secrets(endpoint, secret);
    }
    curl.url_cleanup(url);
    bool is_http = strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0;
    if (!is_http)
        fail("%s must be a URL that starts with http:// or https://",
             endpoint->settings.url_source);
    return is_http;
}

/* To libcurl, "NAME:" takes a header away, and "NAME;" sends it empty. */
static void add_header(Endpoint *endpoint, const char *name, const char *value) {
    size_t size = strlen(name) + sizeof ": " + (value ? strlen(value) : 0);
    char *line = heap_allocate(size);
    need(line != NULL);
    (void)snprintf(line, size, "%s%s%s", name,
                   !value   ? ":"
                   : *value ? ": "
                            : ";",
                   value ? value : "");
    need((endpoint->headers = curl.slist_append(endpoint->headers, line)) != NULL);
    heap_free(line);
}

static void add_headers(Endpoint *endpoint) {
    add_header(endpoint, "Content-Type", PROTOBUF_TYPE);
    add_header(endpoint, "Expect", NULL);
    if (endpoint->settings.compresses)
        add_header(endpoint, "Content-Encoding", "gzip");
    const Attributes *given = &endpoint->settings.headers.attributes;
    for (size_t i = 0; i < given->all.count; i++) {
        const char *name = given->all.items[i].key.bytes,
                   *value = given->all.items[i].value.as.text;
        if (strcasecmp(name, "Content-Type") == 0 || strcasecmp(name, "Content-Encoding") == 0)
            continue;
        add_header(endpoint, name, value);
        add_secrets(endpoint, value);
    }
}

static size_t receive(const char *bytes, size_t size, size_t count, void *context) {
    OutputBuffer *answer = context;
    size_t length = size * count;
    if (length == 0 || length > MOST_ANSWER_BYTES - answer->count)
        return 0;
    need(ARRAY_RESERVE(*answer, length));
    memcpy(answer->items + answer->count, bytes, length);
    answer->count += length;
    return length;
}

static int check_for_cancel(void *context, curl_off_t to_receive, curl_off_t received,
                            curl_off_t to_send, curl_off_t sent) {
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    return LOAD_RELAXED(((Endpoint *)context)->is_cancelled); /* Relaxed: it guards no data. */
}

/* Redirects are not followed, since the headers would go with them to any host. */
static void set_options(Endpoint *endpoint) {
    const ExportSettings *settings = &endpoint->settings;
    CURL *handle = endpoint->handle;
    char agent[64];
    (void)snprintf(agent, sizeof agent, "OTel-OTLP-Exporter-C-libtimeline/%s", timeline_version());
    curl.easy_setopt(handle, CURLOPT_URL, settings->url);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, agent);
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, endpoint->headers);
    curl.easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
    curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)settings->timeout_ms);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, endpoint->error);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, &endpoint->answer);
    curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_for_cancel);
    curl.easy_setopt(handle, CURLOPT_XFERINFODATA, endpoint);
    curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl.easy_setopt(handle, CURLOPT_SSLCERT, settings->client_certificate);
    curl.easy_setopt(handle, CURLOPT_SSLKEY, settings->client_key);
    if (settings->certificate) {
        curl.easy_setopt(handle, CURLOPT_CAINFO, settings->certificate);
        curl.easy_setopt(handle, CURLOPT_CAPATH, (const char *)NULL);
    }
}

Endpoint *endpoint_open(const char *base_url) {
    Endpoint *endpoint = heap_allocate_zeroed(1, sizeof *endpoint);
    need(endpoint != NULL);
    if (export_settings_read(&endpoint->settings, base_url) && load_curl())
        need((endpoint->handle = curl.easy_init()) != NULL);
    if (!endpoint->handle || !read_url(endpoint)) {
        endpoint_close(endpoint);
        return NULL;
    }
    (void)signal(SIGPIPE, SIG_IGN); /* TLS writes to its socket with no way to prevent one */
    add_headers(endpoint);
    set_options(endpoint);
    return endpoint;
}

void endpoint_close(Endpoint *endpoint) {
    if (!endpoint)
        return;
    if (endpoint->handle) {
        curl.easy_cleanup(endpoint->handle);
        curl.slist_free_all(endpoint->headers);
        curl.global_cleanup();
    }
    export_settings_free(&endpoint->settings);
    text_numbering_free(&endpoint->secrets);
    heap_free(endpoint->compressed.items);
    heap_free(endpoint->answer.items);
    heap_free(endpoint);
}

const char *endpoint_name(const Endpoint *endpoint) {
    return endpoint->name;
}

void endpoint_cancel(Endpoint *endpoint) {
    STORE_RELAXED(endpoint->is_cancelled, true); /* for check_for_cancel */
}

/* ---- Posting ---- */

static Verdict verdict_of_failure(CURLcode code) {
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
        return VERDICT_NO_TRUST;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WRITE_ERROR:
        return VERDICT_BAD_SETTING;
    default:
        return VERDICT_TRY_AGAIN;
    }
}

static Verdict verdict_of_status(long status) {
    if (status / 100 == 2)
        return VERDICT_TAKEN;
    if (status == 429 || status == 502 || status == 503 || status == 504)
        return VERDICT_TRY_AGAIN;
    return status == 400   ? VERDICT_BAD_DATA
           : status == 413 ? VERDICT_TOO_LARGE
                           : VERDICT_BAD_SETTING;
}

/* The other failures are of the address, the credentials or the rate. */
static bool may_blame_body(long status) {
    return status >= 400 && status != 401 && status != 403 && status != 404 && status != 405 &&
           status != 407 && status != 429;
}

/* A proxy on the way may answer in text. A web page in place of an answer took no spans. */
static void read_answer(const Endpoint *endpoint, Reply *reply) {
    const char *type = NULL, *bytes = endpoint->answer.items ? endpoint->answer.items : "";
    curl.easy_getinfo(endpoint->handle, CURLINFO_CONTENT_TYPE, &type);
    TimelineText media = text_of(type ? type : PROTOBUF_TYPE);
    bool is_damaged = false;
    Field fields[OTLP_FAILURE_MESSAGE + 1];
    message_unpack((Message){bytes, bytes + endpoint->answer.count, &is_damaged}, fields,
                   COUNT_OF(fields));
    if (text_starts_with(media, "text/html")) {
        if (reply->verdict == VERDICT_TAKEN && endpoint->answer.count != 0)
            *reply = (Reply){VERDICT_BAD_SETTING, .reason = "it answered with a web page"};
    } else if (reply->verdict != VERDICT_TAKEN) {
        TimelineText whole = {bytes, (uint32_t)endpoint->answer.count, false};
        append_to_reason(endpoint, reply,
                         is_damaged || text_starts_with(media, "text/")
                             ? whole
                             : field_text(&fields[OTLP_FAILURE_MESSAGE]));
    } else if (!is_damaged) {
        Field partial[OTLP_PARTIAL_MESSAGE + 1];
        message_unpack(fields[OTLP_RESPONSE_PARTIAL_SUCCESS].body, partial, COUNT_OF(partial));
        uint64_t rejected = partial[OTLP_PARTIAL_REJECTED_SPANS].value;
        reply->rejected_spans = rejected <= INT64_MAX ? rejected : 0;
        append_to_reason(endpoint, reply, field_text(&partial[OTLP_PARTIAL_MESSAGE]));
    }
}

static const OutputBuffer *compressed(Endpoint *endpoint, const OutputBuffer *request) {
    Compressor *compressor = compressor_open();
    endpoint->compressed.count = 0;
    need(compressor && compressor_add(compressor, request, &endpoint->compressed) &&
         compressor_add(compressor, &(OutputBuffer){0}, &endpoint->compressed));
    compressor_close(compressor);
    return &endpoint->compressed;
}

Reply endpoint_post(Endpoint *endpoint, const OutputBuffer *request) {
    const OutputBuffer *body =
        endpoint->settings.compresses ? compressed(endpoint, request) : request;
    curl.easy_setopt(endpoint->handle, CURLOPT_POSTFIELDSIZE, (long)body->count);
    curl.easy_setopt(endpoint->handle, CURLOPT_POSTFIELDS, body->items);
    endpoint->answer.count = 0;
    CURLcode code = curl.easy_perform(endpoint->handle);
    if (code != CURLE_OK) {
        Reply reply = {.verdict = verdict_of_failure(code)};
        const char *said = *endpoint->error ? endpoint->error : curl.easy_strerror(code);
        append_to_reason(endpoint, &reply,
                         text_of(code == CURLE_WRITE_ERROR ? "its answer is over 4 MiB" : said));
        return reply;
    }
    long status = 0;
    curl_off_t seconds = 0;
    curl.easy_getinfo(endpoint->handle, CURLINFO_RESPONSE_CODE, &status);
    curl.easy_getinfo(endpoint->handle, CURLINFO_RETRY_AFTER, &seconds);
    Reply reply = {.verdict = verdict_of_status(status), .may_blame_body = may_blame_body(status)};
    if (seconds > 0)
        reply.retry_after_ns = (uint64_t)LESSER(seconds, LONGEST_RETRY_AFTER_SECONDS) * SECOND_NS;
    if (reply.verdict != VERDICT_TAKEN)
        (void)snprintf(reply.reason, sizeof reply.reason, "HTTP status %ld", status);
    read_answer(endpoint, &reply);
    return reply;
}

/* It has one empty resource, since some servers take no body of 0 bytes. */
bool endpoint_probe(Endpoint *endpoint, Reply *reply) {
    char bytes[] = {OTLP_REQUEST_RESOURCE_SPANS << 3 | WIRE_BYTES, 0};
    *reply = endpoint_post(endpoint, &(OutputBuffer){.items = bytes, .count = sizeof bytes});
    return reply->verdict == VERDICT_TAKEN || reply->verdict == VERDICT_BAD_DATA;
}

void note_partial_success(const Endpoint *endpoint, const Reply *reply, uint64_t spans) {
    if (reply->rejected_spans != 0)
        note("%s rejected %" PRIu64 " of %" PRIu64 " span%s%s%s", endpoint->name,
             LESSER(reply->rejected_spans, spans), spans, plural(spans), *reply->reason ? ": " : "",
             reply->reason);
    else if (*reply->reason)
        note("%s warns: %s", endpoint->name, reply->reason);
}

/* It doubles, and is up to half shorter by chance, so that a fleet does not come back at once. */
uint64_t reply_backoff_ns(const Reply *reply, unsigned failures) {
    uint64_t longest = LESSER(FIRST_BACKOFF_NS << LESSER(failures - 1, 16), LONGEST_BACKOFF_NS);
    uint64_t jitter = hash_mix(os_monotonic_ns(), os_process_id()) % (longest / 2);
    return GREATER(longest - jitter, reply->retry_after_ns);
}
