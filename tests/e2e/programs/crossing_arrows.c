/* Two requests, with the given traceparents, each hand work on. Two files then have one arrow each,
 * and the second's source lies between the ends of the first's. */
#include <timeline.h>

enum {
    FROM_A = 1,
    FROM_B
};

int main(int argc, char **argv) {
    if (argc != 5)
        return 2;
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = "all"});
    TimelineStream *stream = timeline_stream(isolate, "API");
    timeline_end(TIMELINE_BEGIN(stream, "a", "traceparent", (const char *)argv[1], "to",
                                timeline_flow_out(FROM_A)));
    TimelineEvent b = TIMELINE_BEGIN(stream, "b", "traceparent", (const char *)argv[2], "to",
                                     timeline_flow_out(FROM_B));
    timeline_end(TIMELINE_BEGIN(stream, "for a", "from", timeline_flow_in(FROM_A)));
    bool ok = timeline_write(isolate, argv[3]) == TIMELINE_OK;
    timeline_clear(isolate);
    timeline_end(b);
    timeline_end(TIMELINE_BEGIN(stream, "for b", "from", timeline_flow_in(FROM_B)));
    ok = ok && timeline_write(isolate, argv[4]) == TIMELINE_OK;
    timeline_isolate_release(isolate);
    return !ok;
}
