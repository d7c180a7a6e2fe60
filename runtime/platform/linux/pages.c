#include "runtime/platform/pages.h"

#include "runtime/base/error.h"
#include "runtime/platform/os.h"

#if SYSTEM_LINUX

#include <sys/mman.h>

void *pages_reserve(Pages *pages, size_t more) {
    if (pages->room - pages->used < more) {
        size_t room = os_page_round(pages->room + pages->room / 2 + more);
        void *moved = NULL;
        if (room > pages->room)
            moved = pages->bytes ? mremap(pages->bytes, pages->room, room, MREMAP_MAYMOVE)
                                 : os_pages_map(room);
        if (!moved || moved == MAP_FAILED) {
            error_out_of_memory();
            return NULL;
        }
        pages->bytes = moved;
        pages->room = room;
    }
    return pages->bytes + pages->used;
}

void pages_free(Pages *pages) {
    if (pages->bytes)
        os_pages_unmap(pages->bytes, pages->room);
    *pages = (Pages){0};
}

#endif
