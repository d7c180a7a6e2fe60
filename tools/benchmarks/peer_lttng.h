/* The tracepoints of peer_lttng.c. LTTng reads this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tools/benchmarks/peer_lttng.h"

#if !defined(TIMELINE_BENCHMARKS_LTTNG_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TIMELINE_BENCHMARKS_LTTNG_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, begin, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
LTTNG_UST_TRACEPOINT_EVENT(bench, end, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
LTTNG_UST_TRACEPOINT_EVENT(bench, begin_with, LTTNG_UST_TP_ARGS(long, index, const char *, path),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, index, index)
                        lttng_ust_field_string(path, path)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
