/* The .timeline format: what is written is read back, and what is damaged is refused. */
#include "runtime/formats/native/format.h"
#include "runtime/formats/native/reader.h"
#include "tests/keep/events.h"
#include "tests/keep/sample.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void assert_same_events(const TimelineTrace *found, const TimelineTrace *expected) {
    char *found_text = describe_trace(found, true), *expected_text = describe_trace(expected, true);
    ck_assert_msg(strcmp(found_text, expected_text) == 0, "%.1500s\nis not\n%.1500s", found_text,
                  expected_text);
    free(found_text);
    free(expected_text);
}

static TimelineTrace *read_bytes(const char *bytes, size_t length) {
    TraceMemory memory = {heap_allocate(length), length, false};
    return memory.start && memcpy(memory.start, bytes, length)
               ? native_read(memory, length, "bytes")
               : NULL;
}

static char *sample_bytes(size_t *length) {
    TimelineIsolate *isolate = record_sample();
    ASSERT_OK(timeline_write(isolate, "sample.timeline"));
    timeline_isolate_release(isolate);
    return read_file("sample.timeline", length);
}

static void assert_round_trip(TimelineIsolate *isolate, TimelineWindow window) {
    TimelineTrace *live = timeline_snapshot(isolate, &(TimelineSnapshotOptions){.window = window});
    ASSERT_OK(timeline_trace_write(live, "a.timeline", NULL));
    TimelineTrace *read = read_trace("a.timeline");
    assert_same_events(read, live);
    ck_assert(!timeline_trace_was_cut(read));
    ck_assert_mem_eq(&read->process, &live->process, sizeof live->process);
    ck_assert(read->moment == live->moment && read->origins.count == 1);
    ck_assert_mem_eq(read->origins.items, live->origins.items, sizeof(Origin));
    timeline_trace_free(read);
    timeline_trace_free(live);
}

TEST(a_file_gives_the_same_events_as_its_snapshot) {
    TimelineIsolate *sample = record_sample();
    TimelineStream *wrapped = new_stream("wrapped", 5000);
    record_on_threads(wrapped, 3, 4000);
    assert_round_trip(sample, (TimelineWindow){0});
    assert_round_trip(TIMELINE_ALL_ISOLATES, (TimelineWindow){0});
    release_stream(wrapped);
    timeline_isolate_release(sample);
}
END_TEST

TEST(a_file_keeps_its_window_and_leaves_out_the_rest) {
    TimelineStream *gc = new_stream("main", 0);
    uint64_t id = TIMELINE_ASYNC_BEGIN(gc, "Read");
    record_series(gc, 0, 0, 1000);
    TimelineWindow window = {TIMELINE_WINDOW_OVERLAP, timeline_now(), 0};
    record_series(gc, 0, 1000, 10);
    TIMELINE_ASYNC_END(gc, id);
    window.to = timeline_now();
    record_series(gc, 0, 1010, 1000);
    assert_round_trip(timeline_stream_isolate(gc), window);

    TimelineTrace *part = read_trace("a.timeline");
    TimelineTrace *whole = timeline_snapshot(timeline_stream_isolate(gc), NULL);
    ASSERT_OK(timeline_trace_write(whole, "b.timeline", &(TimelineWriteOptions){.window = window}));
    TimelineTrace *narrowed = read_trace("b.timeline");
    assert_same_events(narrowed, part);
    ck_assert_uint_lt(file_size("b.timeline"), 4096);
    timeline_trace_free(narrowed);

    TimelineTrace *view = timeline_trace_part(whole, 0, window);
    TimelineWindow other_rules[] = {{0}, {TIMELINE_WINDOW_FINISHED, 0, UINT64_MAX}};
    for (size_t i = 0; i < 2; i++) {
        TimelineWriteOptions options = {.window = other_rules[i]};
        ASSERT_OK(timeline_trace_write(view, "c.timeline", &options));
        ck_assert_uint_lt(file_size("c.timeline"), 4096);
        TimelineTrace *written = read_trace("c.timeline");
        if (options.window.rule == TIMELINE_WINDOW_NONE)
            assert_same_events(written, part);
        timeline_trace_free(written);
    }
    timeline_trace_free(view);
    timeline_trace_free(whole);
    timeline_trace_free(part);
    release_stream(gc);
}
END_TEST

TEST(a_file_of_one_isolate_has_no_names_of_another) {
    TimelineStream *mine = new_stream("mine", 0), *other = new_stream("secret", 0);
    TIMELINE_INSTANT(other, "secret name", "secret key", 1);
    TIMELINE_INSTANT(mine, "Shown");
    ASSERT_OK(timeline_write(timeline_stream_isolate(mine), "a.timeline"));
    size_t length;
    char *bytes = read_file("a.timeline", &length);
    ck_assert(memmem(bytes, length, "Shown", 5) && !memmem(bytes, length, "secret", 6));
    free(bytes);
    release_stream(mine);
    release_stream(other);
}
END_TEST

static void assert_known_origin(const Origin *origin, const char *tags) {
    char host[sizeof origin->host] = "";
    ck_assert_int_eq(gethostname(host, sizeof host), 0);
    ck_assert_str_eq(origin->host, host);
    ck_assert_str_eq(origin->tags, tags);
    ck_assert(strstr(origin->command, "keep") && origin->pid == (uint32_t)getpid());
    int64_t second = 1000000000, wall = origin->wall_offset_ns + (int64_t)timeline_now();
    ck_assert_int_lt(llabs(wall / second - time(NULL)), 60);
    if (SYSTEM_LINUX)
        ck_assert(origin->process_start_ns <= wall &&
                  origin->process_start_ns > wall - 600 * second);
}

TEST(a_recording_has_one_origin_with_the_latest_tags) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineRecording *recording =
        timeline_recording_start(TIMELINE_ALL_ISOLATES, "a.timeline", NULL);
    record_series(gc, 0, 0, 10);
    AWAIT(census_of_file("a.timeline").finished == 10);
    ASSERT_FAILS(timeline_configure(&(TimelineSettings){.tags = "a=1,b"}), TIMELINE_ERROR_ARGUMENT,
                 "\"b\" is not KEY=VALUE");
    ASSERT_OK(timeline_configure(&(TimelineSettings){.tags = "release=1.4,zone=b"}));
    ASSERT_OK(timeline_recording_stop(recording));
    TimelineTrace *trace = read_trace("a.timeline");
    ck_assert_uint_eq(trace->origins.count, 1);
    assert_known_origin(trace->origins.items, "release=1.4,zone=b");
    timeline_trace_free(trace);
    release_stream(gc);
}
END_TEST

TEST(a_file_keeps_causes_and_other_losses) {
    TimelineIsolate *isolate = record_sample();
    TimelineTrace *live = timeline_snapshot(isolate, NULL);
    live->losses = (OtherLosses){1, 2, 3, 4};
    ck_assert(ARRAY_PUSH(live->causes, (TriggerCause){5, 6, 7, 8, 9, true, "Slow"}));
    ASSERT_OK(timeline_trace_write(live, "a.timeline", NULL));
    TimelineTrace *read = read_trace("a.timeline");
    ck_assert_mem_eq(&read->losses, &live->losses, sizeof live->losses);
    ck_assert_uint_eq(read->causes.count, 1);
    ck_assert_mem_eq(read->causes.items, live->causes.items, sizeof(TriggerCause));
    timeline_trace_free(read);
    timeline_trace_free(live);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(parts_of_a_file_are_as_those_of_its_snapshot_and_skip_the_runs_outside) {
    TimelineStream *one = new_stream("one", 0), *other = new_stream("other", 0);
    TimelineFeed *feed = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
    TimelineWindow window = {.rule = TIMELINE_WINDOW_OVERLAP};
    for (uint64_t i = 0; i < 20000; i++) {
        record_numbered(i % 5 < 2 ? one : other, 0, i);
        window.from = i == 9000 ? timeline_now() : window.from;
        window.to = i == 10000 ? timeline_now() : window.to;
    }
    TimelineTrace *live = timeline_feed_take(feed);
    ASSERT_OK(timeline_trace_write(live, "a.timeline", NULL));
    TimelineTrace *read = read_trace("a.timeline");
    uint32_t id = timeline_isolate_id(timeline_stream_isolate(one));
    TimelineTrace *expected = timeline_trace_part(live, id, window);
    TimelineTrace *found = timeline_trace_part(read, id, window);
    assert_same_events(found, expected);
    ck_assert_uint_lt(found->runs.count, read->runs.count / 2);
    TimelineTrace *traces[] = {found, expected, read, live};
    for (size_t i = 0; i < sizeof traces / sizeof traces[0]; i++)
        timeline_trace_free(traces[i]);
    timeline_feed_close(feed);
    release_stream(one);
    release_stream(other);
}
END_TEST

TEST(a_file_cut_anywhere_gives_its_whole_events_and_says_so) {
    enum {
        EVENTS = 40
    };
    TimelineStream *gc = new_stream("main", 0);
    record_series(gc, 0, 0, EVENTS);
    ASSERT_OK(timeline_write(timeline_stream_isolate(gc), "a.timeline"));
    size_t length, events = 0;
    char *bytes = read_file("a.timeline", &length);
    for (size_t cut = 1; cut < length; cut++) {
        TimelineTrace *trace = read_bytes(bytes, cut);
        Census census = {0};
        census_add_trace(&census, trace);
        ck_assert(census.was_cut);
        /* No two events end at one byte, so each is there as soon as it is whole. */
        events += census.series[0].count == events + 1;
        assert_series(&census.series[0], 0, events);
        ck_assert(!timeline_trace_isolate(trace, 0) || census.kept + census.dropped == EVENTS);
        timeline_trace_free(trace);
    }
    ck_assert_uint_eq(events, EVENTS);
    free(bytes);
    release_stream(gc);
}
END_TEST

TEST(a_cut_is_remembered_by_a_copy_and_zeroes_count_as_one) {
    size_t length;
    char *bytes = sample_bytes(&length);
    memset(bytes + length - 16, 0, 16);
    TimelineTrace *cut = read_bytes(bytes, length);
    ck_assert(timeline_trace_was_cut(cut));
    ASSERT_OK(timeline_trace_write(cut, "copy.timeline", NULL));
    TimelineTrace *copy = read_trace("copy.timeline");
    ck_assert(timeline_trace_was_cut(copy));
    assert_same_events(copy, cut);
    timeline_trace_free(copy);
    timeline_trace_free(cut);
    free(bytes);
}
END_TEST

TEST(zeroes_in_place_of_the_last_sectors_are_no_events) {
    TimelineStream *gc = new_stream("main", 0);
    record_series(gc, 0, 0, 1000);
    ASSERT_OK(timeline_write(timeline_stream_isolate(gc), "a.timeline"));
    size_t length, written = 4096;
    char *bytes = read_file("a.timeline", &length);
    memset(bytes + written, 0, length - written);
    TimelineTrace *zeroed = read_bytes(bytes, length), *cut = read_bytes(bytes, written);
    assert_same_events(zeroed, cut);
    timeline_trace_free(zeroed);
    timeline_trace_free(cut);
    free(bytes);
    release_stream(gc);
}
END_TEST

static void assert_refused(const char *path, const char *words) {
    ck_assert_ptr_null(timeline_trace_read(path));
    test_assert_error_has(words);
    test_assert_error_has(path ? path : "NULL");
}

static void assert_bytes_refused(const void *bytes, size_t length, const char *words) {
    write_file("bad.timeline", bytes, length);
    assert_refused("bad.timeline", words);
}

TEST(what_cannot_be_read_is_refused_with_its_cause) {
    assert_refused(NULL, "path");
    assert_refused("missing.timeline", "No such file");
    assert_refused(".", "directory");
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    assert_refused("pipe", "not a regular file");
    assert_bytes_refused("", 0, "empty");
    assert_bytes_refused("{\"traceEvents\":[]}", 18, "not a .timeline file");

    size_t length;
    char *bytes = sample_bytes(&length);
    assert_bytes_refused(bytes, length + 1, "more follows its end");
    bytes[sizeof(NativeHeader)] = 99;
    assert_bytes_refused(bytes, length, "damaged at byte 16");
    bytes[offsetof(NativeHeader, version)] = NATIVE_VERSION + 1;
    assert_bytes_refused(bytes, length, "version 3, which needs a newer libtimeline");
    free(bytes);
}
END_TEST

TEST(a_small_file_cannot_ask_for_a_large_table) {
    struct {
        NativeHeader file;
        ChunkHeader chunk;
        uint32_t label[8];
    } bytes = {{NATIVE_MAGIC, NATIVE_VERSION, 0}, {CHUNK_LABELS, 32}, {32, SLOT_MAX_LABEL}};
    assert_bytes_refused(&bytes, sizeof bytes, "a label is malformed");
}
END_TEST

TEST(a_run_cannot_claim_more_than_it_holds) {
    struct {
        NativeHeader file;
        ChunkHeader chunk;
        uint32_t events[6];
        StoredRunSize sizes[4];
    } bytes = {{NATIVE_MAGIC, NATIVE_VERSION, 0}, {CHUNK_EVENTS, 40}, {[5] = 1}, {{512, 8}}};
    assert_bytes_refused(&bytes, sizeof bytes, "byte 48: a run claims more than it holds");
    bytes.events[5] = UINT32_MAX;
    assert_bytes_refused(&bytes, sizeof bytes, "a record does not fit its chunk");
}
END_TEST

TEST(too_many_origins_are_refused) {
    static struct {
        NativeHeader file;
        ChunkHeader chunk;
        StoredOrigin origins[NATIVE_MAX_ORIGINS + 1];
    } bytes;
    bytes.file = (NativeHeader){NATIVE_MAGIC, NATIVE_VERSION, 0};
    bytes.chunk = (ChunkHeader){CHUNK_ORIGINS, sizeof bytes.origins};
    bytes.origins[NATIVE_MAX_ORIGINS].pid = 1;
    assert_bytes_refused(&bytes, sizeof bytes, "past the limit of 65536 processes");
}
END_TEST

TEST(periods_out_of_proportion_to_their_file_are_ignored) {
    enum {
        SETS = NATIVE_SPARE_PERIODS / 16
    };
    static struct {
        NativeHeader file;
        ChunkHeader isolates;
        TimelineIsolateInfo isolate;
        ChunkHeader periods;
        StoredPeriodSet sets[SETS];
    } bytes;
    bytes.file = (NativeHeader){NATIVE_MAGIC, NATIVE_VERSION, 0};
    bytes.isolates = (ChunkHeader){CHUNK_ISOLATES, sizeof bytes.isolate};
    bytes.periods = (ChunkHeader){CHUNK_PERIODS, sizeof bytes.sets};
    for (size_t i = 0; i < SETS; i++)
        bytes.sets[i] = (StoredPeriodSet){i, i + 1, .state = STORED_LOST, .streams = UINT32_MAX};
    TimelineTrace *all = read_bytes((const char *)&bytes, sizeof bytes);
    TimelineTrace *start =
        read_bytes((const char *)&bytes, sizeof bytes - sizeof bytes.sets + sizeof bytes.sets[0]);
    ck_assert(all->periods.count == 0 && start->periods.count == 32);
    timeline_trace_free(all);
    timeline_trace_free(start);
}
END_TEST

TEST(an_optional_chunk_that_is_not_known_is_passed_over) {
    size_t length;
    char *bytes = sample_bytes(&length), *longer = malloc(length + 16);
    Word chunk[] = {CHUNK_LAST_OPTIONAL | (Word)8 << 32, UINT64_MAX};
    memcpy(longer, bytes, sizeof(NativeHeader));
    memcpy(longer + sizeof(NativeHeader), chunk, sizeof chunk);
    memcpy(longer + sizeof(NativeHeader) + sizeof chunk, bytes + sizeof(NativeHeader),
           length - sizeof(NativeHeader));
    TimelineTrace *plain = read_bytes(bytes, length), *found = read_bytes(longer, length + 16);
    assert_same_events(found, plain);
    timeline_trace_free(found);
    timeline_trace_free(plain);
    free(longer);
    free(bytes);
}
END_TEST

TEST(damaged_bytes_are_read_or_refused) {
    size_t length, refused = 0;
    char *bytes = sample_bytes(&length);
    uint64_t seed = 1;
    enum {
        ROUNDS = 3000
    };
    for (int round = 0; round < ROUNDS; round++) {
        char *place = bytes + test_random(&seed, (uint32_t)length), saved = *place;
        *place = (char)test_random(&seed, 256);
        TimelineTrace *trace = read_bytes(bytes, length);
        refused += !trace;
        free(trace ? describe_trace(trace, true) : NULL);
        timeline_trace_free(trace);
        *place = saved;
    }
    ck_assert(refused > 0 && refused < ROUNDS);
    free(bytes);
}
END_TEST

TEST(writing_and_reading_survive_each_allocation_failing) {
    fail_allocation(-1);
    TimelineIsolate *isolate = record_sample();
    TimelineTrace *live = timeline_snapshot(isolate, NULL);
    long alive = live_allocations();
    bool failed = true;
    for (long index = 0; failed; index++) {
        fail_allocation(index);
        TimelineTrace *read = timeline_trace_write(live, "a.timeline", NULL) == TIMELINE_OK
                                  ? timeline_trace_read("a.timeline")
                                  : NULL;
        failed = allocation_failed();
        if (read)
            assert_same_events(read, live);
        else
            test_assert_error_has("out of memory");
        timeline_trace_free(read);
        ck_assert_int_eq(live_allocations(), alive);
    }
    timeline_trace_free(live);
    timeline_isolate_release(isolate);
}
END_TEST
