/* How a process lets its own user find it. Each beacon is a file in memory that /proc shows only
 * to those who may inspect the process, and that goes when the process does. other_process.h looks
 * for them. */
#ifndef TIMELINE_RUNTIME_PLATFORM_BEACON_H
#define TIMELINE_RUNTIME_PLATFORM_BEACON_H

#include <stdbool.h>

#define RECORDER_BEACON "libtimeline-recorder-" /* an address in hex follows */
#define SERVICE_BEACON "libtimeline-service"

/* Adds a mapping whose name states this address. It takes no memory, no descriptor stays open, and
 * a forked child inherits it. False if the OS refuses. It leaves errno as it found it. */
bool beacon_map_recorder(const void *address);

/* Returns a descriptor of a file that holds the URI, or -1. Programs such as lsof print a file's
 * name, so the URI is not in that. */
int beacon_open_service(const char *uri);

#endif
