#include "runtime/platform/sockets.h"

#include "runtime/platform/beacon.h"
#include "runtime/platform/system.h"

#if SYSTEM_LINUX

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

static pthread_mutex_t process_mutex = PTHREAD_MUTEX_INITIALIZER;
static Sockets *all_sockets; /* under that lock, with all that they hold */

static void close_if_still_ours(KnownSocket known) {
    if (known.file.inode != 0 && is_same_file(descriptor_identity(known.fd), known.file))
        close(known.fd);
}

static void lock_before_fork(void) {
    pthread_mutex_lock(&process_mutex);
}

static void close_in_child(void) {
    for (const Sockets *sockets = all_sockets; sockets; sockets = sockets->next) {
        for (size_t i = 0; i < sockets->count; i++)
            close_if_still_ours(sockets->known[i]);
    }
    all_sockets = NULL;
    process_unlock();
}

static void watch_forks(void) {
    pthread_atfork(lock_before_fork, process_unlock, close_in_child);
}

void process_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&process_mutex);
}

void process_unlock(void) {
    pthread_mutex_unlock(&process_mutex);
}

bool sockets_open(Sockets *sockets, size_t count) {
    sockets->known = calloc(count, sizeof *sockets->known);
    if (!sockets->known)
        return false;
    sockets->count = count;
    process_lock();
    sockets->next = all_sockets;
    all_sockets = sockets;
    process_unlock();
    return true;
}

void sockets_close(Sockets *sockets) {
    if (!sockets->known)
        return;
    process_lock();
    Sockets **link = &all_sockets;
    while (*link != sockets)
        link = &(*link)->next;
    *link = sockets->next;
    process_unlock();
    free(sockets->known);
}

/* Notes a socket that was made under the lock, and unlocks. */
static int remember(Sockets *sockets, size_t place, int fd) {
    int error = errno;
    if (fd >= 0)
        sockets->known[place] = (KnownSocket){fd, descriptor_identity(fd)};
    process_unlock();
    errno = error;
    return fd;
}

static void switch_on(int fd, int level, int option) {
    const int on = 1;
    (void)setsockopt(fd, level, option, &on, sizeof on);
}

int sockets_accept(Sockets *sockets, size_t place, int listener) {
    process_lock();
    int fd = remember(sockets, place, accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (fd >= 0)
        switch_on(fd, IPPROTO_TCP, TCP_NODELAY);
    return fd;
}

int sockets_duplicate(Sockets *sockets, size_t place, int fd) {
    process_lock();
    return remember(sockets, place, fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

void sockets_open_beacon(Sockets *sockets, const char *uri) {
    process_lock();
    remember(sockets, sockets->count - 1, beacon_open_service(uri));
}

void sockets_close_beacon(Sockets *sockets) {
    close_if_still_ours(sockets->known[sockets->count - 1]);
}

typedef union Address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

static bool parse_address(const char *text, uint16_t port, Address *address) {
    *address = (Address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1)
        return true;
    *address = (Address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    return inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1;
}

static bool is_loopback(const Address *address) {
    return address->any.sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
               : ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* An address that stands for every interface is shown as loopback, where it can be reached. */
static void describe_address(const Address *address, char *origin, size_t room) {
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET6) {
        const struct in6_addr *v6 = &address->v6.sin6_addr;
        inet_ntop(AF_INET6, IN6_IS_ADDR_UNSPECIFIED(v6) ? &in6addr_loopback : v6, host,
                  sizeof host);
        (void)snprintf(origin, room, "http://[%s]:%d", host, ntohs(address->v6.sin6_port));
        return;
    }
    uint32_t v4 = ntohl(address->v4.sin_addr.s_addr);
    struct in_addr shown = {htonl(v4 == INADDR_ANY ? INADDR_LOOPBACK : v4)};
    inet_ntop(AF_INET, &shown, host, sizeof host);
    (void)snprintf(origin, room, "http://%s:%d", host, ntohs(address->v4.sin_port));
}

/* Where BBR is the default, it paces a dump with a timer for each packet, and loopback has no queue
 * for that to spare. Accepted sockets inherit this, and cannot shed pacing later. */
static void stop_pacing(int listener) {
    static const char always_allowed[] = "reno";
    (void)setsockopt(listener, IPPROTO_TCP, TCP_CONGESTION, always_allowed,
                     sizeof always_allowed - 1);
}

TimelineStatus sockets_listen(Sockets *sockets, size_t place, const char *address, uint16_t port,
                              Listening *listening, char *origin, size_t origin_room) {
    Address bound;
    if (!parse_address(address, port, &bound))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "'%s' is not a numeric address", address);
    socklen_t size = bound.any.sa_family == AF_INET ? sizeof bound.v4 : sizeof bound.v6;
    process_lock();
    int fd = remember(sockets, place,
                      socket(bound.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (fd >= 0)
        switch_on(fd, SOL_SOCKET, SO_REUSEADDR);
    if (fd >= 0 && is_loopback(&bound))
        stop_pacing(fd);
    if (fd < 0 || bind(fd, &bound.any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &bound.any, &size) != 0) {
        TimelineStatus status = timeline_fail(TIMELINE_ERROR_IO, "cannot listen on %s port %d: %s",
                                              address, port, strerror(errno));
        if (fd >= 0)
            close(fd);
        return status;
    }
    describe_address(&bound, origin, origin_room);
    *listening = (Listening){fd, ntohs(bound.v4.sin_port), is_loopback(&bound)};
    return TIMELINE_OK;
}

AddressKind address_kind(const char *text, bool may_be_v6) {
    Address address;
    if (!parse_address(text, 0, &address) || (address.any.sa_family == AF_INET6 && !may_be_v6))
        return ADDRESS_NOT_NUMERIC;
    return is_loopback(&address) ? ADDRESS_LOOPBACK : ADDRESS_OTHER;
}

/* ---- Connections ---- */

bool socket_discard_input(int fd) {
    char ignored[16 << 10];
    return recv(fd, ignored, sizeof ignored, MSG_DONTWAIT) != 0;
}

void socket_send_once(int fd, const char *text) {
    (void)send(fd, text, strlen(text), MSG_NOSIGNAL);
}

void socket_finish_sending(int fd) {
    (void)shutdown(fd, SHUT_WR);
}

TimelineStatus sockets_keep_sigpipe(TimelineStatus (*call)(void *context), void *context) {
    struct sigaction hosts, now;
    process_lock();
    (void)sigaction(SIGPIPE, NULL, &hosts);
    TimelineStatus status = call(context);
    if (sigaction(SIGPIPE, NULL, &now) == 0 && now.sa_handler == SIG_IGN)
        (void)sigaction(SIGPIPE, &hosts, NULL);
    process_unlock();
    return status;
}

/* ---- Timers ---- */

int pollable_timer_open(void) {
    return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
}

void pollable_timer_set(int timer, uint64_t ns) {
    struct itimerspec due = {.it_value = {(time_t)(ns / 1000000000), (long)(ns % 1000000000)}};
    (void)timerfd_settime(timer, 0, &due, NULL);
}

bool pollable_timer_has_fired(int timer) {
    uint64_t ticks;
    return read(timer, &ticks, sizeof ticks) >= 0;
}

#endif
