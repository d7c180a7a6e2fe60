/* The functions that the macros choose at compile time, and the hand-over that scans nothing. */
#include "runtime/trace/decode.h"
#include "tests/support/events.h"

#include <stdlib.h>
#include <string.h>

enum {
    EVENTS_WITH_TEXT = 5
};

static void record_each_list(TimelineStream *gc, const char *text, size_t length) {
    timeline_end(TIMELINE_BEGIN(gc, "Alone", "text", text));
    timeline_end(TIMELINE_BEGIN(gc, "Before", "text", text, "number", -7));
    timeline_end(TIMELINE_BEGIN(gc, "After", "number", -7, "text", text));
    timeline_end(
        TIMELINE_BEGIN(gc, "Sized", "number", -7, "text", timeline_string_n(text, length)));
    TIMELINE_LOG(gc, TIMELINE_LEVEL_ERROR, text);
}

/* No slot of cells may look like a head, and nothing but zeroes may follow a text. */
static void assert_cells_are_clean(const TimelineTrace *trace) {
    SlotCursor cursor = {.trace = trace};
    for (const Slot *event; (event = slot_cursor_next(&cursor));) {
        for (size_t slot = 1; slot < slot_size(event); slot++)
            REQUIRE(!slot_is_head(event + slot));
        const Word *cell = slot_cells(event), *end = (const Word *)(event + slot_size(event));
        for (; cell < end; cell += cell_size(*cell)) {
            bool is_number = cell_type(*cell) == cell_type_of(TIMELINE_TYPE_INT);
            const char *rest = (const char *)(cell + 1) + cell_length(*cell);
            for (; !is_number && rest != (const char *)(cell + cell_size(*cell)); rest++)
                REQUIRE(*rest == 0);
        }
    }
}

static void assert_has_text(const Seen *seen, const char *text, size_t length) {
    bool is_log = seen->record.kind == TIMELINE_KIND_LOG;
    TimelineValue value = is_log
                              ? timeline_string_n(seen->record.name.bytes, seen->record.name.length)
                              : seen_arg(seen, "text");
    REQUIRE(value.type == TIMELINE_TYPE_STRING && value.length == length);
    for (size_t i = 0; i < length; i++)
        REQUIRE(value.as.text[i] == text[i] || (text[i] == '\xff' && value.as.text[i] == '\xfe'));
    if (is_log || text_is(seen->record.name, "Alone"))
        REQUIRE(seen->record.arg_count == (is_log ? 0 : 1));
    else
        REQUIRE(seen->record.arg_count == 2 && seen_arg(seen, "number").as.integer == -7);
}

/* Longest first, so that each text lies over a longer one. It has just its own bytes, so that a
 * sanitizer sees a read past them. */
TEST(each_list_of_arguments_keeps_text_of_every_length) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    for (size_t round = 2 * 140 + 2; round-- > 0;) {
        size_t length = round / 2;
        char *text = calloc(1, length + 1);
        for (size_t i = 0; i < length; i++)
            text[i] = (char)(round % 2 ? 0xff : '!' + (i + length) % 90);
        timeline_clear(isolate);
        record_each_list(gc_of(isolate), text, length);
        Events events = events_of(isolate);
        REQUIRE(events.count == EVENTS_WITH_TEXT);
        for (size_t i = 0; i < events.count; i++)
            assert_has_text(&events.items[i], text, length);
        assert_cells_are_clean(events.trace);
        events_free(&events);
        free(text);
    }
    timeline_isolate_release(isolate);
}
END_TEST

/* Sizes differ at random, so that each meets the end of a block at each distance. */
TEST(a_span_that_fills_its_block_is_whole_with_or_without_a_profile) {
    enum {
        SPANS = 6000
    };
    char text[105];
    memset(text, 'x', sizeof text);
    for (int has_profile = 0; has_profile <= !IS_MINIMAL; has_profile++) {
        TimelineIsolate *isolate = isolate_with_capacity(1 << 16);
        REQUIRE(!has_profile || timeline_profile_start(isolate, 0) == TIMELINE_OK);
        uint64_t seed = 1;
        for (int i = 0; i < SPANS; i++) {
            timeline_end(TIMELINE_BEGIN(gc_of(isolate), "Sized", "number", -7, "text",
                                        timeline_string_n(text, test_random(&seed, sizeof text))));
            timeline_end(TIMELINE_BEGIN(gc_of(isolate), "Bare"));
        }
        Events events = events_of(isolate);
        ck_assert_uint_eq(events.count, (size_t)2 * SPANS);
        seed = 1;
        for (size_t i = 0; i < events.count; i += 2) {
            assert_has_text(&events.items[i], text, test_random(&seed, sizeof text));
            REQUIRE(events.items[i + 1].record.arg_count == 0);
        }
        assert_cells_are_clean(events.trace);
        events_free(&events);
        if (has_profile) {
            TimelineProfile *profile = timeline_profile_read(isolate);
            const TimelineProfileNode *node = timeline_profile_root(profile)->first_child;
            ck_assert(node->count == SPANS && node->next_sibling->count == SPANS);
            timeline_profile_free(profile);
        }
        timeline_isolate_release(isolate);
    }
}
END_TEST

TEST(a_null_string_is_null_in_each_list) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    const char *volatile none = NULL;
    record_each_list(gc_of(isolate), "", 0); /* a site's first use takes the general way */
    timeline_clear(isolate);
    record_each_list(gc_of(isolate), none, 5);
    Events events = events_of(isolate);
    ck_assert_uint_eq(events.count, EVENTS_WITH_TEXT);
    for (size_t i = 0; i + 1 < EVENTS_WITH_TEXT; i++)
        ck_assert_int_eq(seen_arg(&events.items[i], "text").type, TIMELINE_TYPE_NULL);
    events_free(&events);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(json_is_marked_as_such_by_the_short_way_too) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    for (int round = 0; round < 2; round++)
        timeline_end(TIMELINE_BEGIN(gc_of(isolate), "Span", "sizes", timeline_json("[1,2]")));
    Events events = events_of(isolate);
    TimelineValue value = seen_arg(&events.items[1], "sizes");
    ck_assert(value.type == TIMELINE_TYPE_JSON && value.length == 5);
    ck_assert_mem_eq(value.as.text, "[1,2]", 5);
    events_free(&events);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(one_or_two_numbers_keep_their_types) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    for (int round = 0; round < 2; round++) {
        timeline_clear(isolate);
        timeline_end(TIMELINE_BEGIN(gc_of(isolate), "Two", "real", 0.5, "all", UINT64_MAX));
        timeline_end(TIMELINE_BEGIN(gc_of(isolate), "One", "truth", TIMELINE_BOOL(true)));
    }
    Events events = events_of(isolate);
    const Seen *two = events_named(&events, "Two"), *one = events_named(&events, "One");
    ck_assert(two->record.arg_count == 2 && one->record.arg_count == 1);
    ck_assert(seen_arg(two, "real").type == TIMELINE_TYPE_DOUBLE &&
              seen_arg(two, "real").as.bits == timeline_double(0.5).as.bits);
    ck_assert(seen_arg(two, "all").type == TIMELINE_TYPE_UINT &&
              seen_arg(two, "all").as.bits == UINT64_MAX);
    ck_assert(seen_arg(one, "truth").type == TIMELINE_TYPE_BOOL && seen_arg(one, "truth").as.bits);
    events_free(&events);
    timeline_isolate_release(isolate);
}
END_TEST

static uint64_t events_kept_by(TimelineIsolate *isolate) {
    Events events = events_of(isolate);
    uint64_t count = events.count;
    REQUIRE(events.totals.kept == count && events.totals.overwritten == 0);
    events_free(&events);
    return count;
}

/* Runs of any length, so that a change or a clear falls anywhere in a block, or in none. */
TEST(each_isolate_gets_its_own_events_wherever_a_block_changes_hands) {
    TimelineIsolate *isolates[] = {isolate_with_capacity(1 << 17), isolate_with_capacity(1 << 17)};
    uint64_t expected[] = {0, 0}, seed = 1;
    for (int round = 0; round < 150; round++) {
        uint32_t which = test_random(&seed, 2), length = test_random(&seed, round % 2 ? 4 : 600);
        for (uint32_t i = 0; i < length; i++)
            TIMELINE_INSTANT(gc_of(isolates[which]), "Tick");
        expected[which] += length;
        if (test_random(&seed, 4) == 0) {
            REQUIRE(events_kept_by(isolates[which]) == expected[which]);
            timeline_clear(isolates[which]);
            expected[which] = 0;
        }
    }
    for (size_t which = 0; which < 2; which++) {
        ck_assert_uint_eq(events_kept_by(isolates[which]), expected[which]);
        timeline_isolate_release(isolates[which]);
    }
}
END_TEST
