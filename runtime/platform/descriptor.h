/* Descriptors in a process whose host may close any of them, and open others with their numbers. */
#ifndef TIMELINE_RUNTIME_PLATFORM_DESCRIPTOR_H
#define TIMELINE_RUNTIME_PLATFORM_DESCRIPTOR_H

#include <stdbool.h>
#include <stdint.h>

/* Gives the calling thread a table of its own, with none of the host's descriptors but `kept`,
 * which may be -1. False if the kernel refuses: the thread then still shares the host's. */
bool descriptors_unshare(int kept);

/* Which file, pipe or socket a descriptor or a path leads to. It is zero for none. */
typedef struct FileIdentity {
    uint64_t device, inode;
} FileIdentity;

FileIdentity descriptor_identity(int fd);
FileIdentity path_identity(const char *path);

static inline bool is_same_file(FileIdentity one, FileIdentity other) {
    return one.inode != 0 && one.inode == other.inode && one.device == other.device;
}

/* Tells later whether a descriptor's number still stands for what the library opened. The test
 * leaves a race with a host that closes it just afterwards, so library threads own their tables. */
typedef struct DescriptorSeal {
    FileIdentity file;
    int mark;
} DescriptorSeal;

/* A new file can get the inode of one that was closed, so an open file that the host does not
 * share is marked too. */
DescriptorSeal descriptor_seal(int fd, bool shared_with_host);
bool descriptor_keeps_seal(int fd, DescriptorSeal seal);

/* The seal of a file that has just been renamed. On FAT and under Wine, that changes its identity.
 */
DescriptorSeal descriptor_seal_after_rename(int fd, DescriptorSeal seal);

#endif
