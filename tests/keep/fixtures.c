/* Files that earlier releases wrote. */
#include "tests/keep/events.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Built in, so that the suite runs from any directory. */
#define EMBED(name, file)                                                                          \
    extern const char name[], name##_end[];                                                        \
    __asm__(".pushsection .rodata\n.globl " #name ", " #name "_end\n" #name                        \
            ": .incbin \"tests/fixtures/" file "\"\n" #name "_end: .byte 0\n.popsection")

EMBED(native_1, "version1.timeline");
EMBED(crash_1, "version1-crash.timeline.gz");
EMBED(events_1, "version1.txt");

static char *describe_fixture(const char *start, const char *end) {
    static char bytes[1 << 20];
    write_file("packed", start, (size_t)(end - start));
    gzFile packed = gzopen("packed", "rb");
    int length = gzread(packed, bytes, sizeof bytes);
    ck_assert(length > 0 && gzclose(packed) == Z_OK);
    write_file("fixture", bytes, (size_t)length);
    TimelineTrace *trace = read_trace("fixture");
    ck_assert(!timeline_trace_was_cut(trace));
    char *text = describe_trace(trace, true);
    timeline_trace_free(trace);
    return text;
}

TEST(version_1_opens_whole) {
    char *found = describe_fixture(native_1, native_1_end);
    ck_assert(strcmp(found, events_1) == 0);
    free(found);
}
END_TEST

TEST(its_crash_file_lacks_only_the_description_of_an_object) {
    char *found = describe_fixture(crash_1, crash_1_end);
    const char *object = strstr(events_1, "object one");
    ck_assert_ptr_nonnull(object);
    size_t before = (size_t)(object - events_1);
    ck_assert(strncmp(found, events_1, before) == 0);
    ck_assert(strncmp(found + before, "(forgotten)", strlen("(forgotten)")) == 0);
    ck_assert(strcmp(found + before + strlen("(forgotten)"), object + strlen("object one")) == 0);
    free(found);
}
END_TEST
