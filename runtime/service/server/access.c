#include "runtime/service/server/access.h"

#include "runtime/platform/host.h"
#include "runtime/platform/sockets.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    RANDOM_BYTES = 16
};

TimelineStatus token_make(Token *token, const char *text) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=";
    *token = (Token){{0}};
    if (text) {
        size_t length = strspn(text, allowed);
        if (text[length] != '\0' || length < TOKEN_MIN || length > TOKEN_MAX)
            return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                                 "a token has %d to %d letters, digits, '-', '_' or '='", TOKEN_MIN,
                                 TOKEN_MAX);
        memcpy(token->text, text, length);
        return TIMELINE_OK;
    }
    unsigned char random[RANDOM_BYTES];
    if (!host_random_bytes(random, sizeof random))
        return timeline_fail(TIMELINE_ERROR_IO, "cannot make a token: %s", strerror(errno));
    for (size_t i = 0; i < sizeof random; i++)
        (void)snprintf(token->text + 2 * i, 3, "%02x", random[i]);
    return TIMELINE_OK;
}

/* It takes the same time wherever they differ. */
static bool tokens_match(const Token *one, const Token *other) {
    volatile unsigned difference = 0;
    for (size_t i = 0; i < TOKEN_MAX; i++)
        difference |= (unsigned char)(one->text[i] ^ other->text[i]);
    return difference == 0;
}

void access_add_tenant(Access *access, TimelineTenant *tenant) {
    os_mutex_lock(&access->lock);
    tenant->grant.serial = ++access->last_serial;
    tenant->next = access->tenants;
    tenant->link = &access->tenants;
    if (tenant->next)
        tenant->next->link = &tenant->next;
    access->tenants = tenant;
    os_mutex_unlock(&access->lock);
}

void access_remove_tenant(Access *access, TimelineTenant *tenant) {
    os_mutex_lock(&access->lock);
    *tenant->link = tenant->next;
    if (tenant->next)
        tenant->next->link = tenant->link;
    os_mutex_unlock(&access->lock);
}

TimelineStatus access_make_ticket(Access *access, Token *ticket) {
    TimelineStatus status = token_make(ticket, NULL);
    os_mutex_lock(&access->lock);
    access->ticket = *ticket;
    os_mutex_unlock(&access->lock);
    return status;
}

bool access_take_ticket(Access *access, const char *text, size_t length) {
    Token given = {{0}};
    if (length == 0 || length > TOKEN_MAX)
        return false;
    memcpy(given.text, text, length);
    os_mutex_lock(&access->lock);
    bool is_good = tokens_match(&given, &access->ticket);
    if (is_good)
        access->ticket = (Token){{0}};
    os_mutex_unlock(&access->lock);
    return is_good;
}

bool access_check_token(Access *access, const char *text, size_t length, Grant *grant) {
    Token given = {{0}};
    if (length > TOKEN_MAX)
        return false;
    memcpy(given.text, text, length);
    *grant = (Grant){0};
    if (tokens_match(&given, &access->token))
        return true;
    os_mutex_lock(&access->lock);
    const TimelineTenant *tenant = access->tenants;
    while (tenant && !tokens_match(&given, &tenant->token))
        tenant = tenant->next;
    if (tenant)
        *grant = tenant->grant;
    os_mutex_unlock(&access->lock);
    return tenant != NULL;
}

bool access_still_granted(Access *access, Grant grant) {
    if (grant.serial == 0)
        return true;
    os_mutex_lock(&access->lock);
    const TimelineTenant *tenant = access->tenants;
    while (tenant && tenant->grant.serial != grant.serial)
        tenant = tenant->next;
    os_mutex_unlock(&access->lock);
    return tenant != NULL;
}

typedef enum HostKind {
    HOST_FOREIGN,
    HOST_NUMERIC,
    HOST_LOOPBACK
} HostKind;

/* Any port will do: a tunnel or a container may have changed it. */
static HostKind kind_of_host(const char *authority) {
    bool bracketed = *authority == '[';
    const char *start = authority + bracketed;
    size_t length = strcspn(start, bracketed ? "]" : ":");
    char name[ADDRESS_ROOM] = "";
    if (length >= sizeof name || (bracketed && start[length] != ']'))
        return HOST_FOREIGN;
    const char *port = start + length + bracketed;
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")] != '\0'))
        return HOST_FOREIGN;
    memcpy(name, start, length);
    AddressKind kind = address_kind(name, bracketed);
    if (kind != ADDRESS_NOT_NUMERIC)
        return kind == ADDRESS_LOOPBACK ? HOST_LOOPBACK : HOST_NUMERIC;
    return strcasecmp(name, "localhost") == 0 ? HOST_LOOPBACK : HOST_FOREIGN;
}

bool access_check_host(const Access *access, const char *host) {
    return kind_of_host(host) >= (access->loopback_only ? HOST_LOOPBACK : HOST_NUMERIC);
}

bool access_check_origin(const char *origin, const char *host) {
    if (strncmp(origin, "http://", strlen("http://")) != 0 &&
        strncmp(origin, "https://", strlen("https://")) != 0)
        return false;
    const char *authority = strchr(origin, '/') + 2;
    return kind_of_host(authority) == HOST_LOOPBACK || strcmp(authority, host) == 0;
}
