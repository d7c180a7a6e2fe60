/* OpenTelemetry's standard variables. What fails here prints why, and never shows a value that may
 * be a secret. */
#ifndef TIMELINE_TOOL_OTLP_SETTINGS_H
#define TIMELINE_TOOL_OTLP_SETTINGS_H

#include "runtime/formats/otlp/attributes.h"

/* NULL if the variable is empty or unset. */
const char *environment_value(const char *name);

/* Zeroed, it is empty. */
typedef struct DecodedPairs {
    Attributes attributes; /* their values are text, which a NUL follows */
    char *text;
} DecodedPairs;

void decoded_pairs_free(DecodedPairs *pairs);

/* From OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME. Either way, free it. */
bool resource_from_environment(DecodedPairs *resource);

typedef struct ExportSettings {
    char *url;
    const char *url_source; /* the option or the variable that gave it; NULL for the default */
    DecodedPairs headers;
    const char *certificate, *client_certificate, *client_key; /* paths, or NULL */
    uint64_t timeout_ms;                                       /* 0 for none */
    bool compresses;
} ExportSettings;

/* `base_url` is --endpoint, or NULL. Either way, free the settings. */
bool export_settings_read(ExportSettings *settings, const char *base_url);
void export_settings_free(ExportSettings *settings);

bool environment_names_endpoint(void);

#endif
