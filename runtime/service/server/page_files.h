/* The files of runtime/service/page, built into the library. */
#ifndef TIMELINE_SERVICE_PAGE_FILES_H
#define TIMELINE_SERVICE_PAGE_FILES_H

typedef struct PageFile {
    const char *name, *type;
    const char *start, *end;
} PageFile;

/* NULL if there is none. */
const PageFile *page_file(const char *name);

#endif
