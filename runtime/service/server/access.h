/* Who may connect: tokens, and the Host and Origin headers. */
#ifndef TIMELINE_SERVICE_ACCESS_H
#define TIMELINE_SERVICE_ACCESS_H

#include "runtime/platform/waiting.h"

#include <timeline_service.h>

enum {
    TOKEN_MIN = 8,
    TOKEN_MAX = 64,
    ORIGIN_ROOM = 64, /* "http://[an IPv6 address]:port" */
    URI_ROOM = ORIGIN_ROOM + TOKEN_MAX + 3
};

/* Padded with zeros, so that tokens are compared at one length. */
typedef struct Token {
    char text[TOKEN_MAX + 1];
} Token;

/* What a token gives. Both are 0 for the service's own token. */
typedef struct Grant {
    uint64_t serial; /* never reused, so a connection may outlive its tenant */
    uint32_t isolate;
} Grant;

struct TimelineTenant {
    TimelineService *service;
    TimelineTenant *next, **link;
    Grant grant;
    Token token;
    char uri[URI_ROOM];
};

typedef struct Access {
    Token token;
    bool loopback_only;
    OsMutex lock; /* guards the rest */
    TimelineTenant *tenants;
    uint64_t last_serial;
    Token ticket; /* zeroed unless one is unused */
} Access;

/* NULL text makes a random token. */
TimelineStatus token_make(Token *token, const char *text);

void access_add_tenant(Access *access, TimelineTenant *tenant);
void access_remove_tenant(Access *access, TimelineTenant *tenant);

/* A ticket is exchanged for the token once, so it may go where others could read it later. */
TimelineStatus access_make_ticket(Access *access, Token *ticket);
bool access_take_ticket(Access *access, const char *text, size_t length);

bool access_check_token(Access *access, const char *text, size_t length, Grant *grant);
bool access_still_granted(Access *access, Grant grant);

/* A name other than localhost may be an attacker's that now points here. */
bool access_check_host(const Access *access, const char *host);

/* A page may connect if it came from loopback, as DevTools does, or from this service. */
bool access_check_origin(const char *origin, const char *host);

#endif
