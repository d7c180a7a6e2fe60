#include "runtime/platform/host.h"

#include "runtime/base/text.h"
#include "runtime/platform/system.h"

#if SYSTEM_LINUX

#include <errno.h>
#include <stdio_ext.h>
#include <sys/random.h>
#include <sys/utsname.h>

const char *host_program_name(void) {
    return program_invocation_short_name;
}

void host_processor_name(char *name, size_t room) {
    struct utsname system;
    text_copy_marked(name, room, uname(&system) == 0 ? system.machine : "");
}

bool host_random_bytes(void *bytes, size_t length) {
    return getentropy(bytes, length) == 0;
}

FILE *host_open_text_stream(char **text, size_t *length) {
    FILE *stream = open_memstream(text, length);
    /* jansson writes a few bytes at a time, and locking for each would take a fifth of a request.
     */
    if (stream)
        __fsetlocking(stream, FSETLOCKING_BYCALLER);
    return stream;
}

#endif
