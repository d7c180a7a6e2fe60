/* The half of the agent that sends slow operations. One thread fills the spool and another empties
 * it, so a slow endpoint delays neither the watching nor a scrape. */
#ifndef TIMELINE_TOOL_AGENT_SENDING_H
#define TIMELINE_TOOL_AGENT_SENDING_H

#include "tools/timeline/command.h"

typedef struct Sending Sending;

/* Reads --watch, --endpoint and the other options of sending. `metrics` is as for TIMELINE_METRICS.
 * It gives NULL if there is nothing to watch. On failure it prints why, and returns false. The
 * other calls accept NULL. */
bool sending_start(const Arguments *arguments, const char *metrics, Sending **started);

/* Prints its counters as Prometheus text. */
void sending_print_metrics(Sending *sending, FILE *to);

/* What has not been sent stays in the spool. */
void sending_stop(Sending *sending);

#endif
