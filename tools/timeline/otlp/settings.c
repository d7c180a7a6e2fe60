#include "tools/timeline/otlp/settings.h"

#include "runtime/base/decimal.h"
#include "tools/timeline/tool.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define DEFAULT_BASE_URL "http://localhost:4318"
#define TRACES_PATH "v1/traces"

enum {
    DEFAULT_TIMEOUT_MS = 10000
};

const char *environment_value(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

typedef struct Variable {
    const char *name, *value;
} Variable;

static Variable variable_named(const char *name) {
    return (Variable){name, environment_value(name)};
}

static Variable either_variable(const char *for_traces, const char *for_all) {
    return variable_named(environment_value(for_traces) ? for_traces : for_all);
}

#define EXPORTER_VARIABLE(name)                                                                    \
    either_variable("OTEL_EXPORTER_OTLP_TRACES_" name, "OTEL_EXPORTER_OTLP_" name)

/* ---- Lists of pairs ---- */

/* Unlike in a URL's query, "+" stays as it is. It moves `*to` past the result and its NUL. */
static TimelineText decode_percents(TimelineText text, char **to) {
    char *start = *to, *at = start;
    for (const char *from = text.bytes, *end = from + text.length; from != end; from++) {
        *at++ = *from;
        if (*from == '%' && end - from > 2 && isxdigit((unsigned char)from[1]) &&
            isxdigit((unsigned char)from[2])) {
            at[-1] = (char)strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        }
    }
    *at = '\0';
    *to = at + 1;
    return (TimelineText){start, (uint32_t)(at - start), false};
}

static bool read_pairs(Variable variable, DecodedPairs *pairs) {
    if (!variable.value)
        return true;
    char *to = pairs->text = heap_copy_string(variable.value);
    need(to != NULL);
    const char *list = variable.value;
    size_t number = 1;
    for (TextPair pair; list_take_pair(&list, &pair); number++) {
        if (pair.key.length == 0 || !pair.value.bytes) {
            fail("entry %zu of %s is not KEY=VALUE; write a comma in a value as %%2C", number,
                 variable.name);
            return false;
        }
        TimelineText key = decode_percents(pair.key, &to), value = decode_percents(pair.value, &to);
        attributes_set(&pairs->attributes, key, timeline_string_n(value.bytes, value.length));
    }
    need(!pairs->attributes.lacked_memory);
    return true;
}

void decoded_pairs_free(DecodedPairs *pairs) {
    heap_free(pairs->attributes.all.items);
    heap_free(pairs->text);
}

bool resource_from_environment(DecodedPairs *resource) {
    if (!read_pairs(variable_named("OTEL_RESOURCE_ATTRIBUTES"), resource))
        return false;
    const char *service = environment_value("OTEL_SERVICE_NAME");
    attributes_set_text(&resource->attributes, "service.name", text_of(service ? service : ""));
    need(!resource->attributes.lacked_memory);
    return true;
}

/* ---- The exporter ---- */

bool environment_names_endpoint(void) {
    return EXPORTER_VARIABLE("ENDPOINT").value != NULL;
}

/* The path of traces goes at the end of a base's path, and so before any query. */
static void read_url(ExportSettings *settings, const char *base_url) {
    Variable given = base_url ? (Variable){"--endpoint", base_url} : EXPORTER_VARIABLE("ENDPOINT");
    const char *url = given.value ? given.value : DEFAULT_BASE_URL;
    bool is_whole = strstr(given.name, "_TRACES_") != NULL;
    size_t length = strcspn(url, "?#"), size = strlen(url) + sizeof "/" TRACES_PATH;
    settings->url_source = given.value ? given.name : NULL;
    need((settings->url = heap_allocate(size)) != NULL);
    (void)snprintf(settings->url, size, "%.*s%s%s%s", (int)length, url,
                   is_whole || (length != 0 && url[length - 1] == '/') ? "" : "/",
                   is_whole ? "" : TRACES_PATH, url + length);
}

static bool is_valid_header(const TimelineField *header) {
    for (size_t i = 0; i < header->key.length; i++) {
        char letter = header->key.bytes[i];
        if (letter == '\0' ||
            !(isalnum((unsigned char)letter) || strchr("!#$%&'*+-.^_`|~", letter)))
            return false;
    }
    return strcspn(header->value.as.text, "\r\n") == header->value.length;
}

static bool read_headers(DecodedPairs *headers) {
    Variable variable = EXPORTER_VARIABLE("HEADERS");
    if (!read_pairs(variable, headers))
        return false;
    for (size_t i = 0; i < headers->attributes.all.count; i++) {
        if (!is_valid_header(&headers->attributes.all.items[i])) {
            fail("entry %zu of %s has a character that no header may have", i + 1, variable.name);
            return false;
        }
    }
    return true;
}

/* The value is not shown, since a key itself is easily given in place of its path. */
static bool read_path(Variable variable, const char **path) {
    *path = variable.value;
    if (!*path || access(*path, R_OK) == 0)
        return true;
    fail("cannot read the file that %s names: %s", variable.name, strerror(errno));
    return false;
}

/* The specification has an exporter warn of these two, and go on. */
static void read_timeout_and_compression(ExportSettings *settings) {
    Variable timeout = EXPORTER_VARIABLE("TIMEOUT"), compression = EXPORTER_VARIABLE("COMPRESSION");
    int64_t milliseconds = DEFAULT_TIMEOUT_MS;
    if (timeout.value && (!decimal_read(text_of(timeout.value), 0, &milliseconds) ||
                          milliseconds < 0 || milliseconds > INT32_MAX)) {
        note("%s is ignored: it takes milliseconds, not \"%s\"", timeout.name, timeout.value);
        milliseconds = DEFAULT_TIMEOUT_MS;
    }
    settings->timeout_ms = (uint64_t)milliseconds;
    settings->compresses = compression.value && strcasecmp(compression.value, "gzip") == 0;
    if (compression.value && !settings->compresses && strcasecmp(compression.value, "none") != 0)
        note("%s is ignored: it takes gzip or none, not \"%s\"", compression.name,
             compression.value);
}

bool export_settings_read(ExportSettings *settings, const char *base_url) {
    *settings = (ExportSettings){0};
    Variable protocol = EXPORTER_VARIABLE("PROTOCOL");
    if (protocol.value && strcasecmp(protocol.value, "http/protobuf") != 0) {
        fail("%s is \"%s\", and timeline speaks only http/protobuf, usually to port 4318",
             protocol.name, protocol.value);
        return false;
    }
    read_url(settings, base_url);
    read_timeout_and_compression(settings);
    return read_headers(&settings->headers) &&
           read_path(EXPORTER_VARIABLE("CERTIFICATE"), &settings->certificate) &&
           read_path(EXPORTER_VARIABLE("CLIENT_CERTIFICATE"), &settings->client_certificate) &&
           read_path(EXPORTER_VARIABLE("CLIENT_KEY"), &settings->client_key);
}

void export_settings_free(ExportSettings *settings) {
    heap_free(settings->url);
    decoded_pairs_free(&settings->headers);
}
