#include "runtime/platform/descriptor.h"

#include "runtime/platform/file_system.h"

FileIdentity descriptor_identity(int fd) {
    FileStatus status;
    return fs_descriptor_status(fd, &status) == 0 ? status.identity : (FileIdentity){0};
}

FileIdentity path_identity(const char *path) {
    FileStatus status;
    return fs_status(path, &status) == 0 ? status.identity : (FileIdentity){0};
}

DescriptorSeal descriptor_seal(int fd, bool shared_with_host) {
    if (!shared_with_host)
        fs_set_mark(fd);
    return (DescriptorSeal){descriptor_identity(fd), fs_mark(fd)};
}

/* Some systems give no inode to a pipe or a socket. */
bool descriptor_keeps_seal(int fd, DescriptorSeal seal) {
    FileStatus now = {0};
    return fs_descriptor_status(fd, &now) == 0 && now.identity.device == seal.file.device &&
           now.identity.inode == seal.file.inode && fs_mark(fd) == seal.mark;
}

DescriptorSeal descriptor_seal_after_rename(int fd, DescriptorSeal seal) {
    return SYSTEM_WINDOWS ? descriptor_seal(fd, false) : seal;
}
