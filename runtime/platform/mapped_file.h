/* A sparse file that is used only through mappings. No descriptor stays open, so the host can close
 * or replace any that it likes. A signal handler may make these calls. They may change errno. */
#ifndef TIMELINE_RUNTIME_PLATFORM_MAPPED_FILE_H
#define TIMELINE_RUNTIME_PLATFORM_MAPPED_FILE_H

#include "runtime/platform/system.h"

typedef struct MappedFile {
    char path[PATH_ROOM];
    uint64_t device, inode;
    uint64_t identity; /* which a copy of the file does not share */
    uint64_t length;   /* kept ahead of `mapped`, as the path may go out of reach */
    uint64_t mapped;   /* the bytes that have been handed out */
    char *first_page;
    char *next_page; /* maps the offset `mapped`; the next mapping grows out of it */
} MappedFile;

/* Those of these that return an int return an errno value, or 0. */

/* Creates a file with a new name in `directory`, and maps its first page. Takes about 1 KiB of
 * stack. */
int mapped_file_create(MappedFile *file, char *directory, const char *stem, const char *extension);

/* Gives the file the name that it would get if this process created it now, if it can. Only one
 * thread at a time may call it. */
void mapped_file_rename(MappedFile *file, char *directory, const char *stem, const char *extension);

/* Maps the next `size` bytes, a multiple of the page size. Only the first page has its disk. */
int mapped_file_extend(MappedFile *file, size_t size, char **pages);

/* Gives mapped bytes their disk, so that writing to them cannot raise SIGBUS. */
int mapped_file_reserve(void *start, size_t size);

/* The same for the next `size` bytes that mapped_file_extend will map. */
int mapped_file_reserve_ahead(MappedFile *file, size_t size);

/* Gives back the disk of whole pages. */
void mapped_file_discard(void *pages, size_t size);

/* Makes the kernel write to the first page, and so set the file's time, when this thread ends in
 * any way. `place` is 64 bytes of that page. Call mapped_file_rearm after each write to the page.
 */
void mapped_file_note_death(MappedFile *file, void *place);
void mapped_file_rearm(MappedFile *file);

/* Lets go of the two pages that `file` itself holds. */
void mapped_file_close(MappedFile *file);

int mapped_file_delete(const MappedFile *file);

/* What any process can learn of the one that had a file mapped. */
typedef struct MappedFileUse {
    bool in_use;
    int64_t changed_ns; /* since 1970 */
} MappedFileUse;

bool mapped_file_is_in_use(int fd);

/* All zeroes unless `path` is the very file that has this identity. */
MappedFileUse mapped_file_use(const char *path, uint64_t identity);

#endif
