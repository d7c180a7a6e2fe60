/* The service's sockets. Where its thread has to share the host's descriptors, they are still
 * close-on-exec from their first moment, and a forked child closes its copies, so that it holds
 * neither the port nor a client's connection open. */
#ifndef TIMELINE_SERVICE_SOCKETS_H
#define TIMELINE_SERVICE_SOCKETS_H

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

/* The last place is for the file in which the process's user finds the URI (platform/beacon.h). */
void sockets_open_beacon(Sockets *sockets, const char *uri);
void sockets_close_beacon(Sockets *sockets);

/* For changes to the whole process, which a fork must not see half made. */
void process_lock(void);
void process_unlock(void);

#endif
