/* LTTng-UST's cases. It has no span, so a span is two events. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tools/benchmarks/peer_lttng.h"
#include "tools/benchmarks/worker.h"

CASE(span) {
    REPEAT {
        lttng_ust_tracepoint(bench, begin);
        lttng_ust_tracepoint(bench, end);
    }
}

CASE(span_args) {
    REPEAT {
        lttng_ust_tracepoint(bench, begin_with, i, opaque(TEXT_28_BYTES));
        lttng_ust_tracepoint(bench, end);
    }
}

CASE(instant) {
    REPEAT lttng_ust_tracepoint(bench, begin);
}

int main(void) {
    insist(lttng_ust_tracepoint_enabled(bench, begin), "LTTng is not recording");
    serve_cases();
    return EXIT_SUCCESS;
}
