/* What is drawn, where, and in which order. */
#include "tests/export/dumps.h"

#include <stdio.h>
#include <stdlib.h>

#define ASYNC(trace, step, label, time, id, ...)                                                   \
    EVENT(trace, .kind = TIMELINE_KIND_ASYNC_##step, .name = (label), .start = (time),             \
          .value = (id), __VA_ARGS__)
#define FLOW(way, id) .args = {ARG("", timeline_flow_##way(id))}

static const char *outline_in(const TimelineTrace *trace, TimelineWindowRule rule, uint64_t from,
                              uint64_t to) {
    return outline(export_json(trace, (TimelineWriteOptions){.window = {rule, from, to}}));
}

static const char *lane_of_span(const json_t *dump, const char *name) {
    return lane_of(dump, only_event(dump, "X", name));
}

TEST(a_dump_has_the_documented_shape) {
    TimelineTrace *trace = make_trace();
    make_label(trace, (TimelineSource){"Mark", "gc.c", "mark", 12, 0});
    make_label(trace, (TimelineSource){"Unused", "gc.c", "other", 99, 0});
    SPAN(trace, "Mark", 1500, 4000, .args = {ARG("objects", timeline_int(7))});
    SPAN(trace, "Open", 5000, 5000, .flags = TIMELINE_RECORD_UNFINISHED);
    trace->was_cut = true;
    assert_json(export_json(trace, DEFAULTS),
                "{'traceEvents':["
                "{'ph':'M','name':'process_name','pid':1,'args':{'name':'main'}},"
                "{'ph':'M','name':'thread_name','pid':1,'tid':1,"
                " 'args':{'name':'first','os_id':500,'row':0}},"
                "{'ph':'M','name':'process_name','pid':2,'args':{'name':'other'}},"
                "{'ph':'X','name':'Mark','cat':'GC','pid':1,'tid':1,'site':3,'ts':1.5,'dur':2.5,"
                " 'args':{'objects':7}},"
                "{'ph':'B','name':'Open','cat':'GC','pid':1,'tid':1,'ts':5.0}],"
                "'displayTimeUnit':'ns','metadata':{'libtimeline':'" TIMELINE_VERSION "','pid':77,"
                "'clock_source':'tsc','clock_resolution_ns':1,'span_cost_ns':30,'cut':true,"
                "'isolates':[{'id':1,'name':'main','kept':2,'overwritten':0,'dropped':0},"
                "{'id':2,'name':'other','kept':0,'overwritten':0,'dropped':0}],"
                "'origins':[],'periods':[],'causes':[],"
                "'sites':[{'id':3,'name':'Mark','file':'gc.c','line':12,'function':'mark'}]}}");
    timeline_trace_free(trace);
}
END_TEST

TEST(every_event_of_a_site_has_its_colour_and_on_request_its_place) {
    TimelineTrace *trace = make_trace();
    make_label(trace, (TimelineSource){"Mark", "gc.c", "mark", 12, TIMELINE_RGB(0x00ff0a)});
    SPAN(trace, "Mark", 1, 2, RECORDED);
    SPAN(trace, "Mark", 4, 6, RECORDED);
    assert_json(json_object_get(nth_event(export_json(trace, DEFAULTS), "X", NULL, 1), "args"),
                "{'colour':'#00ff0a'}");
    json_t *dump = export_json(trace, (TimelineWriteOptions){.sources = true});
    assert_json(json_object_get(nth_event(dump, "X", NULL, 1), "args"),
                "{'file':'gc.c','line':12,'function':'mark','colour':'#00ff0a'}");
    timeline_trace_free(trace);
}
END_TEST

TEST(one_site_on_many_lanes_never_takes_the_wrong_one) {
    enum {
        LANES = 3000
    };
    TimelineTrace *trace = make_trace();
    for (uint32_t i = 0; i < 2 * LANES; i++)
        SPAN(trace, "span", i, i, .isolate = i % LANES / 50 + 1, .thread = i % 50 + 1);
    const json_t *events = json_object_get(export_json(trace, DEFAULTS), "traceEvents");
    size_t right = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        json_int_t time = (json_int_t)time_at(event, "ts");
        right += strcmp(text_at(event, "ph"), "X") == 0 &&
                 json_integer_value(json_object_get(event, "pid")) == time % LANES / 50 + 1 &&
                 json_integer_value(json_object_get(event, "tid")) == time % 50 + 1;
    }
    ck_assert_uint_eq(right, 2 * (size_t)LANES);
    ck_assert_uint_eq(json_array_size(events), 3 * LANES + LANES / 50);
    timeline_trace_free(trace);
}
END_TEST

TEST(threads_with_one_os_id_or_no_name_have_lanes_of_their_own) {
    TimelineTrace *trace = make_trace();
    SPAN(trace, "a", 1, 2, .thread = 1);
    SPAN(trace, "b", 1, 2, .thread = 2);
    SPAN(trace, "c", 1, 2, .thread = UINT32_MAX, .isolate = 1U << 31);
    json_t *dump = export_json(trace, DEFAULTS);
    ck_assert_str_eq(lane_of_span(dump, "a"), "first");
    ck_assert_str_eq(lane_of_span(dump, "b"), "second");
    ck_assert_str_eq(lane_of_span(dump, "c"), "Thread 4294967295");
    ck_assert_int_le(json_integer_value(json_object_get(only_event(dump, "X", "c"), "tid")),
                     INT32_MAX);
    assert_json(json_object_get(only_event(dump, "X", "c"), "pid"), "2147483647");
    timeline_trace_free(trace);
}
END_TEST

TEST(async_ids_are_matched_within_a_stream_and_can_be_reused) {
    TimelineTrace *trace = make_trace();
    ASYNC(trace, END, NULL, 40, 7, .thread = 2);
    ASYNC(trace, BEGIN, "again", 30, 7, RECORDED);
    ASYNC(trace, BEGIN, "first", 10, 7, RECORDED);
    ASYNC(trace, INSTANT, "step", 15, 7, RECORDED);
    ASYNC(trace, END, NULL, 20, 7, RECORDED);
    ASYNC(trace, BEGIN, "high", 11, 7 + (UINT64_C(1) << 60), RECORDED);
    ASYNC(trace, BEGIN, "io", 12, 7, .stream = 1);
    ASYNC(trace, BEGIN, "other", 13, 7, .isolate = 2);
    json_t *dump = export_json(trace, DEFAULTS);
    ck_assert_str_eq(outline(dump), "b:first b:high b:io n:step e:first b:again e:again b:other");
    const char *id = text_at(only_event(dump, "b", "first"), "id");
    ck_assert_str_eq(text_at(only_event(dump, "n", "step"), "id"), id);
    ck_assert_str_eq(text_at(only_event(dump, "e", "first"), "id"), id);
    for (size_t i = 0; i < 5; i++) {
        for (size_t j = 0; j < i; j++)
            ck_assert_str_ne(text_at(nth_event(dump, "b", NULL, i), "id"),
                             text_at(nth_event(dump, "b", NULL, j), "id"));
    }
    timeline_trace_free(trace);
}
END_TEST

TEST(operations_that_overlap_at_random_are_each_matched) {
    enum {
        IDS = 300
    };
    TimelineTrace *trace = make_trace();
    int64_t begun_at[IDS] = {0};
    size_t ended = 0;
    for (uint32_t time = 1, state = 1; time < 4000; time++) {
        state = state * 1664525 + 1013904223;
        uint32_t id = (state >> 8) % IDS;
        if (begun_at[id])
            ASYNC(trace, END, NULL, time, id + 1,
                  .args = {ARG("begun", timeline_int(begun_at[id]))});
        else
            ASYNC(trace, BEGIN, "operation", time, id + 1, .thread = 1 + id % 2);
        ended += begun_at[id] != 0;
        begun_at[id] = begun_at[id] ? 0 : time;
    }
    json_t *dump = export_json(trace, DEFAULTS), *starts = json_object(), *event;
    ck_assert_uint_eq(count_events(dump, "e", "operation"), ended);
    size_t index;
    json_array_foreach(json_object_get(dump, "traceEvents"), index, event) {
        const char *id = text_at(event, "id");
        if (*text_at(event, "ph") == 'b')
            json_object_set_new(starts, id, json_integer((json_int_t)time_at(event, "ts")));
        if (*text_at(event, "ph") == 'e')
            ck_assert(json_equal(json_object_get(starts, id),
                                 json_object_get(json_object_get(event, "args"), "begun")));
    }
    json_decref(starts);
    timeline_trace_free(trace);
}
END_TEST

TEST(each_async_end_has_the_name_of_its_own_begin) {
    const char *names[] = {"read", "write", "read", "copied", "another"};
    TimelineTrace *trace = make_trace();
    for (uint64_t i = 0; i < COUNT_OF(names); i++) {
        ASYNC(trace, BEGIN, names[i], 10 * i, i + 1, .copy_name = i > 2);
        ASYNC(trace, END, NULL, 10 * i + 5, i + 1, RECORDED);
    }
    ck_assert_str_eq(outline(export_json(trace, DEFAULTS)),
                     "b:read e:read b:write e:write b:read e:read b:copied e:copied b:another "
                     "e:another");
    timeline_trace_free(trace);
}
END_TEST

TEST(async_events_whose_begin_is_gone_count_as_overwritten) {
    TimelineTrace *trace = make_trace();
    ASYNC(trace, INSTANT, "step", 5, 1, RECORDED);
    ASYNC(trace, END, NULL, 6, 1, RECORDED);
    ASYNC(trace, BEGIN, "whole", 7, 1, RECORDED);
    ASYNC(trace, END, NULL, 8, 1, RECORDED);
    ASYNC(trace, END, NULL, 9, 1, .isolate = 2);
    json_t *dump = export_json(trace, DEFAULTS);
    ck_assert_str_eq(outline(dump), "b:whole e:whole");
    assert_json(json_object_get(json_object_get(dump, "metadata"), "isolates"),
                "[{'id':1,'name':'main','kept':2,'overwritten':2,'dropped':0},"
                "{'id':2,'name':'other','kept':0,'overwritten':1,'dropped':0}]");
    timeline_trace_free(trace);
}
END_TEST

TEST(frames_run_from_mark_to_mark_on_a_lane_for_each_set) {
    TimelineTrace *trace = make_trace();
    EVENT(trace, .kind = TIMELINE_KIND_FRAME, .name = "paint", .start = 50, .thread = 2);
    EVENT(trace, .kind = TIMELINE_KIND_FRAME, .name = "paint", .start = 10, .copy_name = true);
    EVENT(trace, .kind = TIMELINE_KIND_FRAME, .name = "tick", .start = 20);
    json_t *dump = export_json(trace, DEFAULTS);
    ck_assert_uint_eq(time_at(only_event(dump, "X", "paint"), "dur"), 40);
    ck_assert_str_eq(lane_of_span(dump, "paint"), "Frames: paint");
    ck_assert_str_eq(lane_of(dump, only_event(dump, "B", "paint")), "Frames: paint");
    ck_assert_str_eq(lane_of(dump, only_event(dump, "B", "tick")), "Frames: tick");
    timeline_trace_free(trace);
}
END_TEST

TEST(ties_go_parent_first_whether_or_not_times_were_given) {
    TimelineTrace *trace = make_trace();
    SPAN(trace, "inner", 10, 12, TIMED);
    EVENT(trace, .kind = TIMELINE_KIND_INSTANT, .name = "tick", .start = 10);
    SPAN(trace, "recorded", 10, 20, RECORDED);
    SPAN(trace, "outer", 10, 30, TIMED);
    SPAN(trace, "twin", 10, 30, TIMED);
    SPAN(trace, "next", 30, 40, RECORDED);
    json_t *dump = export_json(trace, DEFAULTS);
    ck_assert_str_eq(outline(dump), "X:outer X:twin X:recorded X:inner i:tick X:next");
    ck_assert_uint_eq(count_events(dump, "M", "thread_name"), 1);
    timeline_trace_free(trace);
}
END_TEST

TEST(a_span_with_given_times_gives_way_to_a_recorded_one) {
    TimelineTrace *trace = make_trace();
    SPAN(trace, "recorded", 20, 40, RECORDED);
    SPAN(trace, "open", 100, 100, .flags = TIMELINE_RECORD_UNFINISHED);
    SPAN(trace, "into", 10, 30, TIMED);
    SPAN(trace, "out of", 35, 50, TIMED);
    SPAN(trace, "inside", 31, 33, TIMED);
    SPAN(trace, "into open", 90, 110, TIMED);
    json_t *dump = export_json(trace, DEFAULTS);
    ck_assert_str_eq(lane_of_span(dump, "recorded"), "first");
    ck_assert_str_eq(lane_of_span(dump, "inside"), "first");
    ck_assert_str_eq(lane_of_span(dump, "into"), "first (2)");
    ck_assert_str_eq(lane_of_span(dump, "out of"), "first (2)");
    ck_assert_str_eq(lane_of_span(dump, "into open"), "first (2)");
    timeline_trace_free(trace);
}
END_TEST

TEST(a_parent_that_shares_its_end_is_never_rounded_short) {
    TimelineTrace *trace = make_trace();
    SPAN(trace, "parent", 0, 1005, TIMED);
    SPAN(trace, "child", 5, 1005, TIMED);
    SPAN(trace, "alone", 2000, 3005, TIMED);
    Bytes bytes = export_bytes(trace, DEFAULTS);
    ck_assert_ptr_nonnull(strstr(bytes.items, "\"ts\":0.000,\"dur\":1.0051}"));
    ck_assert_ptr_nonnull(strstr(bytes.items, "\"ts\":2.000,\"dur\":1.005}"));
    free(bytes.items);
    timeline_trace_free(trace);
}
END_TEST

TEST(a_deep_nest_is_found_when_its_spans_lie_in_two_rings) {
    for (uint64_t depth = 240; depth <= 400; depth += 160) {
        TimelineTrace *trace = make_trace();
        for (uint32_t ring = 0; ring < 2; ring++) {
            for (uint64_t level = depth - ring; level > ring; level -= 2)
                SPAN(trace, "level", 2 * level, 10000 - 2 * level, .stream = ring);
        }
        Bytes bytes =
            export_bytes(trace, (TimelineWriteOptions){.format = TIMELINE_FORMAT_PERFETTO});
        bool has_second_row = false;
        for (size_t at = 0; at < bytes.count; at++)
            has_second_row |= strncmp(bytes.items + at, "first (2)", 9) == 0;
        ck_assert_int_eq(has_second_row, depth > 250);
        free(bytes.items);
        timeline_trace_free(trace);
    }
}
END_TEST

typedef struct Placed {
    json_int_t lane;
    uint64_t start, end;
} Placed;

/* `a` is first in the file. */
static bool misread_together(Placed a, Placed b) {
    return a.lane == b.lane &&
           ((a.start < b.start && b.start < a.end && a.end < b.end) ||
            (b.start < a.start && a.start < b.end && b.end < a.end) ||
            (a.start == b.start && a.end < b.end) || (b.start < a.start && b.end == a.start));
}

TEST(random_spans_are_all_drawn_and_never_cross) {
    enum {
        SPANS = 300
    };
    for (uint64_t round = 1; round <= 40; round++) {
        uint64_t seed = round, open[SPANS], now = 0, total = 0;
        size_t depth = 0;
        TimelineTrace *trace = make_trace();
        for (size_t made = 0; made < SPANS; now += 2) {
            uint64_t start = test_random(&seed, 1000),
                     end = start + test_random(&seed, 1U << round % 11);
            uint32_t choice = test_random(&seed, 4);
            if (choice == 0 && depth < SPANS) {
                open[depth++] = now;
                continue;
            }
            if (choice == 1 && depth != 0) {
                start = open[--depth], end = now;
                SPAN(trace, "span", start, end, RECORDED);
            } else {
                SPAN(trace, "span", start, end, TIMED, .lane = choice == 2 ? "GPU" : NULL);
            }
            total += end - start;
            made++;
        }
        json_t *dump = export_json(trace, DEFAULTS);
        Placed placed[SPANS];
        for (size_t i = 0; i < SPANS; i++) {
            json_t *span = nth_event(dump, "X", NULL, i);
            placed[i] = (Placed){json_integer_value(json_object_get(span, "tid")),
                                 time_at(span, "ts"), time_at(span, "ts") + time_at(span, "dur")};
            total -= time_at(span, "dur");
            for (size_t j = 0; j < i; j++) {
                if (misread_together(placed[j], placed[i]))
                    ck_abort_msg("spans %zu and %zu clash in round %d", j, i, (int)round);
            }
        }
        ck_assert_uint_eq(total, 0);
        ck_assert_ptr_null(nth_event(dump, "X", NULL, SPANS));
        timeline_trace_free(trace);
    }
}
END_TEST

TEST(lanes_are_reused_however_many_spans_overlap) {
    TimelineTrace *trace = make_trace();
    for (uint64_t i = 0; i < 2000; i++)
        SPAN(trace, "request", i, i + 100, TIMED, .lane = "Requests");
    ck_assert_uint_eq(count_events(export_json(trace, DEFAULTS), "M", "thread_name"), 100);
    timeline_trace_free(trace);
}
END_TEST

TEST(each_target_of_a_flow_has_an_arrow_of_its_own_and_none_dangles) {
    TimelineTrace *trace = make_trace();
    SPAN(trace, "run", 30, 40, .isolate = 2, .stream = 1, FLOW(in, 5));
    SPAN(trace, "post", 10, 20, FLOW(out, 5));
    SPAN(trace, "also", 50, 60, FLOW(in, 5));
    SPAN(trace, "unheard", 70, 80, FLOW(out, 6));
    SPAN(trace, "unsent", 90, 95, FLOW(in, 7));
    SPAN(trace, "none", 100, 105, FLOW(out, 0));
    SPAN(trace, "none", 110, 115, FLOW(in, 0));
    json_t *dump = export_json(trace, DEFAULTS);
    ck_assert_str_eq(outline(dump), "X:run f:flow X:post s:flow s:flow X:also f:flow X:unheard "
                                    "X:unsent X:none X:none");
    for (size_t i = 0; i < 2; i++) {
        ck_assert_str_eq(text_at(nth_event(dump, "s", NULL, i), "id"),
                         text_at(nth_event(dump, "f", NULL, i), "id"));
        ck_assert_str_eq(text_at(nth_event(dump, "f", NULL, i), "cat"), "GC");
    }
    ck_assert_str_ne(text_at(nth_event(dump, "s", NULL, 0), "id"),
                     text_at(nth_event(dump, "s", NULL, 1), "id"));
    ck_assert_ptr_null(json_object_get(only_event(dump, "X", "post"), "args"));
    ck_assert_str_eq(outline_in(trace, TIMELINE_WINDOW_OVERLAP, 25, 65), "X:run X:also");
    timeline_trace_free(trace);
}
END_TEST

TEST(a_flow_that_is_given_twice_draws_one_arrow) {
    TimelineTrace *trace = make_trace();
    SPAN(trace, "post", 10, 20,
         .args = {ARG("", timeline_flow_out(5)), ARG("", timeline_flow_out(5))});
    SPAN(trace, "run", 30, 40,
         .args = {ARG("", timeline_flow_in(5)), ARG("", timeline_flow_in(5))});
    ck_assert_str_eq(outline(export_json(trace, DEFAULTS)), "X:post s:flow X:run f:flow");
    timeline_trace_free(trace);
}
END_TEST

TEST(a_flow_id_that_is_passed_on_makes_a_chain) {
    TimelineTrace *trace = make_trace();
    for (uint64_t start = 10; start <= 30; start += 10)
        SPAN(trace, "piece", start, start + 5,
             .args = {ARG("", timeline_flow_out(5)), ARG("", timeline_flow_in(5))});
    json_t *dump = export_json(trace, DEFAULTS);
    ck_assert_str_eq(outline(dump), "X:piece s:flow X:piece f:flow s:flow X:piece f:flow");
    ck_assert_str_eq(text_at(nth_event(dump, "s", NULL, 1), "id"),
                     text_at(nth_event(dump, "f", NULL, 1), "id"));
    timeline_trace_free(trace);
}
END_TEST

TEST(an_arrow_into_a_span_that_began_earlier_lands_at_its_end) {
    TimelineTrace *trace = make_trace();
    SPAN(trace, "too early", 1, 5, FLOW(in, 5));
    SPAN(trace, "wait", 10, 50, FLOW(in, 5));
    SPAN(trace, "post", 20, 30, .thread = 2, FLOW(out, 5));
    json_t *dump = export_json(trace, DEFAULTS);
    ck_assert_str_eq(outline(dump), "X:too early X:wait X:post s:flow i:flow in f:flow");
    ck_assert_uint_eq(time_at(only_event(dump, "f", NULL), "ts"), 48);
    ck_assert_str_eq(lane_of(dump, only_event(dump, "i", NULL)), "first");
    timeline_trace_free(trace);
}
END_TEST

TEST(windows_take_operations_and_frames_whole) {
    TimelineTrace *trace = make_trace();
    SPAN(trace, "span", 10, 20, RECORDED);
    SPAN(trace, "open", 22, 22, .flags = TIMELINE_RECORD_UNFINISHED);
    SPAN(trace, "late", 1, 2, TIMED, .stamp = 45);
    EVENT(trace, .kind = TIMELINE_KIND_FRAME, .name = "frame", .start = 5);
    EVENT(trace, .kind = TIMELINE_KIND_FRAME, .name = "frame", .start = 35);
    ASYNC(trace, BEGIN, "read", 10, 1, RECORDED);
    ASYNC(trace, INSTANT, "step", 15, 1, RECORDED);
    ASYNC(trace, END, NULL, 40, 1, RECORDED);
    ck_assert_str_eq(outline_in(trace, TIMELINE_WINDOW_OVERLAP, 25, 30),
                     "B:open b:read e:read X:frame");
    ck_assert_str_eq(outline_in(trace, TIMELINE_WINDOW_OVERLAP, 41, 50), "B:open B:frame");
    ck_assert_str_eq(outline_in(trace, TIMELINE_WINDOW_OVERLAP, 0, 4), "X:late");
    ck_assert_str_eq(outline_in(trace, TIMELINE_WINDOW_OVERLAP, 30, 25), "");
    ck_assert_str_eq(outline_in(trace, TIMELINE_WINDOW_FINISHED, 0, 20), "X:span n:step");
    ck_assert_str_eq(outline_in(trace, TIMELINE_WINDOW_FINISHED, 21, 50),
                     "b:read e:read X:late X:frame");
    trace->window = (TimelineWindow){TIMELINE_WINDOW_OVERLAP, 36, 50};
    ck_assert_str_eq(outline_in(trace, TIMELINE_WINDOW_FINISHED, 0, 50), "b:read e:read");
    timeline_trace_free(trace);
}
END_TEST

TEST(several_traces_export_as_one_with_the_extent_of_what_is_drawn) {
    TimelineTrace *traces[] = {make_trace(), make_trace()};
    traces[0]->isolates.count = 1;
    traces[1]->isolates.count = 0;
    SPAN(traces[0], "post", 10, 20, FLOW(out, 5));
    ASYNC(traces[0], END, NULL, 99, 1, RECORDED);
    SPAN(traces[1], "run", 30, 40, TIMED, .isolate = 2, FLOW(in, 5));
    for (size_t count = 0; count <= 2; count += 2) {
        TimelineExport *exporter =
            timeline_export_open((const TimelineTrace *const *)traces, count, NULL);
        ck_assert_uint_eq(timeline_export_extent(exporter).from, count ? 10 : 0);
        ck_assert_uint_eq(timeline_export_extent(exporter).to, count ? 40 : 0);
        const char *bytes;
        size_t length;
        Bytes all = {0};
        ASSERT_OK(timeline_export_next(exporter, &bytes, &length));
        bytes_append(bytes, length, &all);
        ck_assert_str_eq(outline(parse_dump(all)), count ? "X:post s:flow X:run f:flow" : "");
        timeline_export_close(exporter);
    }
    timeline_trace_free(traces[0]);
    timeline_trace_free(traces[1]);
}
END_TEST

TEST(each_trace_names_its_own_events) {
    TimelineTrace *traces[] = {make_trace(), make_trace()};
    SPAN(traces[0], "one", 10, 20, RECORDED);
    SPAN(traces[1], "two", 30, 40, RECORDED);
    ck_assert_str_eq(
        outline(parse_dump(export_all((const TimelineTrace *const *)traces, 2, DEFAULTS))),
        "X:one X:two");
    timeline_trace_free(traces[0]);
    timeline_trace_free(traces[1]);
}
END_TEST
