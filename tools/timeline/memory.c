#include "tools/timeline/tool.h"

#include <malloc.h>
#include <stdlib.h>

void reuse_freed_memory(void) {
#ifdef M_MMAP_MAX /* glibc's */
    (void)mallopt(M_MMAP_MAX, 0);
    (void)mallopt(M_TRIM_THRESHOLD, -1);
#endif
}

void exit_for_lack_of_memory(void) {
    _Exit((int)fail("out of memory"));
}
