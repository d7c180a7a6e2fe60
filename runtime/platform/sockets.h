/* The service's sockets. Where its thread has to share the host's descriptors, they are still
 * close-on-exec from their first moment, and a forked child closes its copies, so that it holds
 * neither the port nor a client's connection open. */
#ifndef TIMELINE_RUNTIME_PLATFORM_SOCKETS_H
#define TIMELINE_RUNTIME_PLATFORM_SOCKETS_H

#include "runtime/platform/descriptor.h"

#include <timeline.h>

/* libwebsockets closes a socket before it tells us; the inode shows if the number was reused. */
typedef struct KnownSocket {
    int fd;
    FileIdentity file;
} KnownSocket;

typedef struct Sockets {
    struct Sockets *next;
    KnownSocket *known;
    size_t count;
} Sockets;

/* `count` places for sockets. Closing a zeroed set does nothing. */
bool sockets_open(Sockets *sockets, size_t count);
void sockets_close(Sockets *sockets);

typedef struct Listening {
    int fd;
    uint16_t port;
    bool on_loopback;
} Listening;

/* Writes "http://HOST:PORT" to `origin`. */
TimelineStatus sockets_listen(Sockets *sockets, size_t place, const char *address, uint16_t port,
                              Listening *listening, char *origin, size_t origin_room);

/* A descriptor, or -1 with errno set. */
int sockets_accept(Sockets *sockets, size_t place, int listener);

/* A second descriptor for a socket, or -1. */
int sockets_duplicate(Sockets *sockets, size_t place, int fd);

/* The last place is for the file in which the process's user finds the URI (beacon.h). */
void sockets_open_beacon(Sockets *sockets, const char *uri);
void sockets_close_beacon(Sockets *sockets);

enum {
    ADDRESS_ROOM = 46 /* for the longest as text */
};

typedef enum AddressKind {
    ADDRESS_NOT_NUMERIC,
    ADDRESS_OTHER,
    ADDRESS_LOOPBACK
} AddressKind;

AddressKind address_kind(const char *text, bool may_be_v6);

/* None of these waits. The first returns false if the peer has finished sending. */
bool socket_discard_input(int fd);
void socket_send_once(int fd, const char *text);
void socket_finish_sending(int fd);

/* Makes a call under the process lock, and undoes it if that sets SIGPIPE to be ignored. A handler
 * that another thread installs meanwhile stays. */
TimelineStatus sockets_keep_sigpipe(TimelineStatus (*call)(void *context), void *context);

/* A descriptor that becomes readable when the time set has passed, or -1. */
int pollable_timer_open(void);
void pollable_timer_set(int timer, uint64_t ns);
bool pollable_timer_has_fired(int timer);

/* For changes to the whole process, which a fork must not see half made. */
void process_lock(void);
void process_unlock(void);

#endif
