/* The folder in which processes show their metrics to the agent. Each has an entry there: a mapped
 * file (mapped_file.h), or a link to one. An entry outlasts its process, and the agent removes it
 * once that has been counted. An int result is an errno value, or 0. */
#ifndef TIMELINE_RUNTIME_PLATFORM_METRICS_FOLDER_H
#define TIMELINE_RUNTIME_PLATFORM_METRICS_FOLDER_H

#include "runtime/platform/system.h"

#define METRICS_EXTENSION ".metrics"
#define FOLDER_LINK_EXTENSION ".folder" /* of a link to where triggers or crashes write */
#define PARTIAL_EXTENSION ".partial"    /* of a file that is renamed once it is whole */
#define METRICS_AGENT_LOCK "agent.lock" /* the agent claims it, and sets its time each second */

enum {
    USERS_FOLDER_ROOM = 32
};

static inline bool metrics_setting_is_off(const char *setting) {
    return strcmp(setting, "off") == 0 || strcmp(setting, "0") == 0;
}

static inline bool metrics_setting_is_on(const char *setting) {
    return strcmp(setting, "on") == 0 || strcmp(setting, "1") == 0;
}

/* Makes the folder that a setting names: a path, or this user's own if it is on. Returns its
 * absolute path to heap_free, or NULL with the last error set. */
char *metrics_folder_make(const char *setting);

/* A signal handler may call the rest. */

/* Names and makes the folder of the effective user. Returns NULL, or why it may not be used. */
const char *metrics_folder_make_users(char path[USERS_FOLDER_ROOM]);

/* The bytes of its file system. Both are UINT64_MAX if it states no limit. */
typedef struct FolderSpace {
    uint64_t total, free;
} FolderSpace;

FolderSpace metrics_folder_space(const char *folder);

/* Makes an entry lead to `target`, in place of whatever it led to. */
int metrics_folder_link(const char *entry, const char *target);

/* Removes the entries of processes that have ended, but for `kept` of them. */
void metrics_folder_sweep(const char *folder, size_t kept);

#endif
