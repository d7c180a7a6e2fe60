/* Looking at another process, which is neither stopped nor changed by it. */
#ifndef TIMELINE_RUNTIME_PLATFORM_OTHER_PROCESS_H
#define TIMELINE_RUNTIME_PLATFORM_OTHER_PROCESS_H

#include "runtime/base/heap.h"

#include <timeline/base.h>

enum {
    MOST_RECORDERS = 64, /* copies of the library in one process */
    MOST_STRETCHES = 8
};

typedef ARRAY_OF(uint32_t) ProcessIds;

/* In order. Returns false, with the last error set, on failure. */
bool other_processes_list(ProcessIds *ids);

typedef struct OtherProcess {
    uint32_t pid, parent, user;
    uint32_t thread;                    /* one that lives, as the main thread may not */
    bool is_stopped;                    /* by a signal or a debugger */
    bool is_ours_alone;                 /* it has no other user's or group's id */
    int64_t start_ns;                   /* since 1970 */
    char name[24];                      /* "process 4182", for messages */
    uint64_t recorders[MOST_RECORDERS]; /* the addresses that its beacons state (beacon.h) */
    size_t recorder_count;
} OtherProcess;

/* A failure's message says what would allow it. */
TimelineStatus other_process_find(OtherProcess *process, uint32_t pid);

/* As os_command_line. */
void other_process_command(const OtherProcess *process, char *command, size_t room);

/* Gives the URI of its service, and returns false if it has none. */
bool other_process_service(const OtherProcess *process, char *uri, size_t room);

/* If not, an address of its own leads from here to some other program. */
bool other_process_shares_network(const OtherProcess *process);

/* How far its CLOCK_MONOTONIC is ahead of ours, as it may be in a container. */
int64_t other_process_clock_lead_ns(const OtherProcess *process);

typedef struct Stretch {
    uint64_t address;
    size_t size;
    void *copy;
} Stretch;

/* Copies up to MOST_STRETCHES of its memory, one after another. Returns 0 or an errno value, which
 * is EFAULT if one is not mapped. */
int other_process_read(const OtherProcess *process, const Stretch *stretches, size_t count);

/* Sets the last error for such a value, with what would allow the read. */
TimelineStatus other_process_fail(const OtherProcess *process, int code);

#endif
