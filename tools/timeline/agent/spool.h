/* The agent's requests on disk, which wait there until the endpoint has taken them. A kill at any
 * moment can repeat a request, and cannot lose one. Any thread may make these calls.
 *
 *   FOLDER/NAME-SPANS.otlp  a request that waits
 *   FOLDER/refused/         those that the endpoint has called bad
 *   FOLDER/seen/KEY         an empty file for each watched file whose requests are all written */
#ifndef TIMELINE_TOOL_AGENT_SPOOL_H
#define TIMELINE_TOOL_AGENT_SPOOL_H

#include "runtime/base/numbering.h"
#include "tools/timeline/otlp/endpoint.h"

typedef struct AgentSpool AgentSpool;

typedef struct SpoolCounts {
    uint64_t bytes, limit_bytes;
    uint64_t waiting_spans, refused_spans; /* that it has now */
    uint64_t dropped_spans;                /* to stay within its limit, since it was opened */
} SpoolCounts;

/* Only one process at a time can have a folder. On failure it prints why, and returns NULL. */
AgentSpool *agent_spool_open(const char *folder, uint64_t limit_bytes);
void agent_spool_close(AgentSpool *spool);

SpoolCounts agent_spool_counts(AgentSpool *spool);

/* Names sort by age, and one that it already has is not added again. To make room it drops refused
 * requests, and then the oldest. False, with the last error set, on failure. */
bool agent_spool_add(AgentSpool *spool, const char *name, const OutputBuffer *request,
                     uint64_t spans);

/* Joins the oldest that wait into one request, and returns its spans: 0 if none waits. Give the
 * endpoint's verdict on it before taking the next. */
uint64_t agent_spool_take(AgentSpool *spool, OutputBuffer *request);
void agent_spool_settle(AgentSpool *spool, Verdict verdict);

bool agent_spool_has_seen(const AgentSpool *spool, uint64_t key);
bool agent_spool_mark_seen(const AgentSpool *spool,
                           uint64_t key); /* it fails as agent_spool_add does */
void agent_spool_forget_all_but(const AgentSpool *spool, const Numbering *keys);

#endif
