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
EMBED(native_2, "version2.timeline");
EMBED(crash_2, "version2-crash.timeline.gz");
EMBED(events_2, "version2.txt");

static char *describe_fixture(const char *start, const char *end) {
    static char bytes[1 << 22];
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

static void assert_opens_whole(const char *start, const char *end, const char *events) {
    char *found = describe_fixture(start, end);
    ck_assert(strcmp(found, events) == 0);
    free(found);
}

TEST(each_version_opens_whole) {
    assert_opens_whole(native_1, native_1_end, events_1);
    assert_opens_whole(native_2, native_2_end, events_2);
}
END_TEST

static void assert_object_is_forgotten(const char *start, const char *end, const char *events) {
    char *found = describe_fixture(start, end);
    const char *object = strstr(events, "object one");
    ck_assert_ptr_nonnull(object);
    size_t before = (size_t)(object - events);
    ck_assert(strncmp(found, events, before) == 0);
    ck_assert(strncmp(found + before, "(forgotten)", strlen("(forgotten)")) == 0);
    ck_assert(strcmp(found + before + strlen("(forgotten)"), object + strlen("object one")) == 0);
    free(found);
}

TEST(its_crash_file_lacks_only_the_description_of_an_object) {
    assert_object_is_forgotten(crash_1, crash_1_end, events_1);
    assert_object_is_forgotten(crash_2, crash_2_end, events_2);
}
END_TEST
