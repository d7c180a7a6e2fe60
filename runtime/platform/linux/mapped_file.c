#include "runtime/platform/mapped_file.h"

#include "runtime/base/hints.h"
#include "runtime/platform/os.h"
#include "runtime/platform/path.h"
#include "runtime/platform/root.h"

#if SYSTEM_LINUX

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LEAST_HEADROOM = 64 << 20,
    /* Truncating the file would kill the process with SIGBUS, so not even its owner may write. */
    MODE_AT_REST = 0400,
    MODE_WHILE_GROWING = 0600,
    /* From <linux/futex.h>, which a musl toolchain may lack. */
    FUTEX_PRIVATE_WAKE_OP = 133,
    FUTEX_ADD_ZERO = 1 << 28
};

static int new_path(char path[PATH_ROOM], char *directory, const char *stem,
                    const char *extension) {
    char name[FILE_NAME_ROOM];
    path_unique_name(name, stem, extension);
    directory += root_prefix_length(directory);
    const char *slash = *directory && directory[strlen(directory) - 1] == '/' ? "" : "/";
    if (snprintf(path, PATH_ROOM, "%s%s%s", directory, slash, name) >= PATH_ROOM)
        return ENAMETOOLONG;
    return *directory ? path_make_directory(directory) : 0;
}

/* A length with headroom, but within the limit, past which asking would raise SIGXFSZ. */
static uint64_t length_for(uint64_t needed) {
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_FSIZE, &limit);
    uint64_t most = LESSER(limit.rlim_cur, sizeof(off_t) == 8 ? INT64_MAX : INT32_MAX);
    return LESSER(needed + GREATER(needed / 2, LEAST_HEADROOM), most);
}

/* An inode's number is used again, and its generation then differs. */
static uint64_t identity_of(int fd, const struct stat *info) {
    long generation = 0;
    (void)syscall(SYS_ioctl, fd, _IOR('v', 1, long), &generation); /* FS_IOC_GETVERSION */
    return (uint64_t)info->st_ino ^ (uint64_t)generation << 32;
}

static int map_first_pages(MappedFile *file, int fd) {
    size_t page = os_page_round(1);
    struct stat info;
    file->length = length_for(0);
    if (file->length < page)
        return EFBIG;
    if (fstat(fd, &info) != 0 || ftruncate(fd, (off_t)file->length) != 0)
        return errno;
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (pages == MAP_FAILED)
        return errno;
    /* Reading ahead would fill memory and disk with the holes. Later mappings inherit this. */
    (void)madvise(pages, 2 * page, MADV_RANDOM);
    /* Such a lock lasts as long as any mapping does. mapped_file_use looks for it. */
    (void)fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    file->device = info.st_dev;
    file->inode = info.st_ino;
    file->identity = identity_of(fd, &info);
    file->mapped = page;
    file->first_page = pages;
    file->next_page = pages + page;
    int code = mapped_file_reserve(pages, page);
    if (code != 0)
        mapped_file_close(file);
    return code;
}

int mapped_file_create(MappedFile *file, char *directory, const char *stem, const char *extension) {
    int fd = -1, code;
    do {
        code = new_path(file->path, directory, stem, extension);
        if (code != 0)
            return code;
        fd = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, MODE_AT_REST);
    } while (fd < 0 && (errno == EEXIST || errno == EINTR));
    if (fd < 0)
        return errno;
    code = map_first_pages(file, fd);
    (void)close(fd);
    if (code != 0)
        (void)unlink(path_from_root(file->path));
    return code;
}

/* After a chroot or a rename, the path may lead to some other file. */
static int check_path(const MappedFile *file) {
    struct stat info;
    if (lstat(path_from_root(file->path), &info) != 0)
        return errno;
    return info.st_dev == file->device && info.st_ino == file->inode ? 0 : ENOENT;
}

void mapped_file_rename(MappedFile *file, char *directory, const char *stem,
                        const char *extension) {
    static char path[PATH_ROOM]; /* too large for a signal handler's stack */
    if (check_path(file) == 0 && new_path(path, directory, stem, extension) == 0 &&
        link(path_from_root(file->path), path) == 0) {
        (void)unlink(path_from_root(file->path));
        memcpy(file->path, path, sizeof path);
    }
}

/* Whether another user could put a link in the file's place, for root to change its target. */
static bool path_is_open_to_others(char *path) {
    char *name = strrchr(path, '/') + 1, first = *name;
    struct stat directory;
    *name = '\0';
    bool known = stat(path, &directory) == 0;
    *name = first;
    return !known || directory.st_uid != 0 ||
           ((directory.st_mode & (S_IWGRP | S_IWOTH)) && !(directory.st_mode & S_ISVTX));
}

static int lengthen(MappedFile *file, uint64_t needed) {
    static char path[PATH_ROOM]; /* other threads may be reading the file's own */
    const char *reachable = path_from_root(file->path);
    uint64_t length = length_for(needed);
    int code = length < needed ? EFBIG : check_path(file);
    if (code == 0 && geteuid() == 0 &&
        path_is_open_to_others(memcpy(path, reachable, strlen(reachable) + 1)))
        code = EPERM;
    if (code != 0)
        return code;
    (void)chmod(reachable, MODE_WHILE_GROWING);
    code = truncate(reachable, (off_t)length) == 0 ? 0 : errno;
    (void)chmod(reachable, MODE_AT_REST);
    if (code == 0)
        file->length = length;
    return code;
}

int mapped_file_extend(MappedFile *file, size_t size, char **pages) {
    size_t page = os_page_round(1);
    uint64_t needed = file->mapped + size;
    int code = needed + LEAST_HEADROOM / 2 > file->length ? lengthen(file, needed) : 0;
    if (needed > file->length)
        return code;
    if ((code = mapped_file_reserve(file->next_page, page)) != 0)
        return code;
    char *grown = mremap(file->next_page, page, size + page, MREMAP_MAYMOVE);
    if (grown == MAP_FAILED)
        return errno;
    file->mapped = needed;
    file->next_page = grown + size;
    *pages = grown;
    return 0;
}

/* The kernel adds 0 to a word of each page. Where a store would raise SIGBUS, that only fails. */
int mapped_file_reserve(void *start, size_t size) {
    size_t page = os_page_round(1);
    uint32_t unawaited = 0;
    for (char *at = (char *)start - (uintptr_t)start % page; at < (char *)start + size;
         at += page) {
        if (syscall(SYS_futex, &unawaited, FUTEX_PRIVATE_WAKE_OP, 0, NULL, at, FUTEX_ADD_ZERO) < 0)
            return errno == EFAULT ? ENOSPC : errno;
    }
    return 0;
}

int mapped_file_reserve_ahead(MappedFile *file, size_t size) {
    char *pages = NULL;
    int code = mapped_file_extend(file, size, &pages);
    if (code != 0)
        return code;
    code = mapped_file_reserve(pages, size);
    os_pages_unmap(pages + os_page_round(1), size);
    file->next_page = pages;
    file->mapped -= size;
    return code;
}

void mapped_file_discard(void *pages, size_t size) {
    (void)madvise(pages, size, MADV_REMOVE);
}

/* The kernel marks a robust mutex when its holder dies. */
void mapped_file_note_death(MappedFile *file, void *place) {
    _Static_assert(sizeof(pthread_mutex_t) <= 64, "the mutex fits its place");
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    if (pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED) == 0 &&
        pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST) == 0 &&
        pthread_mutex_init(place, &robust) == 0)
        (void)pthread_mutex_trylock(place);
    pthread_mutexattr_destroy(&robust);
    mapped_file_rearm(file);
}

/* Only a write that faults sets the time. */
void mapped_file_rearm(MappedFile *file) {
    (void)madvise(file->first_page, os_page_round(1), MADV_DONTNEED);
}

void mapped_file_close(MappedFile *file) {
    /* In a forked child, musl still has the parent's robust mutex on its list. */
    size_t page = os_page_round(1);
    (void)mmap(file->first_page, page, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    os_pages_unmap(file->next_page, page);
    file->first_page = file->next_page = NULL;
}

int mapped_file_delete(const MappedFile *file) {
    int code = check_path(file);
    return code != 0 || unlink(path_from_root(file->path)) == 0 ? code : errno;
}

bool mapped_file_is_in_use(int fd) {
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

MappedFileUse mapped_file_use(const char *path, uint64_t identity) {
    MappedFileUse use = {0};
    struct stat info;
    bool regular = stat(path, &info) == 0 && S_ISREG(info.st_mode);
    int fd = regular ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return use;
    if (identity_of(fd, &info) == identity) {
        use.in_use = mapped_file_is_in_use(fd);
        use.changed_ns = (int64_t)info.st_mtim.tv_sec * 1000000000 + info.st_mtim.tv_nsec;
    }
    (void)close(fd);
    return use;
}

#endif
