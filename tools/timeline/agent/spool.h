/* The agent's requests on disk, which wait there until the endpoint has taken them. A kill at any
 * moment can repeat a request, and cannot lose one. Any thread may make these calls.
 *
 *   FOLDER/NAME-SPANS.otlp  a request that waits
 *   FOLDER/refused/         those that the endpoint has called bad
 *   FOLDER/seen/KEY         an empty file for each watched file whose requests are all written,
 *                           and for each try at a large one that has not come to an end
 *   FOLDER/folders/         links to the folders that processes have shown */
#ifndef TIMELINE_TOOL_AGENT_SPOOL_H
#define TIMELINE_TOOL_AGENT_SPOOL_H

#include "runtime/base/numbering.h"
#include "runtime/platform/folder.h"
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

/* Takes over the links to folders (platform/metrics_folder.h) in `metrics_folder`, and appends the
 * paths of all that it has. It keeps them as long as those folders last, as it does its marks of
 * their files. False if it may have more. */
bool agent_spool_list_folders(const AgentSpool *spool, const char *metrics_folder, Paths *folders);

/* It is the same each time that a watched file is read. */
typedef struct RequestName {
    uint64_t written_ns; /* since 1970: the time of that file */
    uint64_t key;        /* the file's, or the open span's id */
    uint64_t part;       /* from 1, or PART_OF_OPEN_SPAN */
} RequestName;

/* Stores keep the first of two spans with one id, or show both. So a span that is likely to come
 * again with its end has a request of its own, which waits half a minute for that. */
#define PART_OF_OPEN_SPAN 0

/* A name that it already has is not added again. To make room it drops refused requests, and then
 * the oldest. False, with the last error set, on failure. */
bool agent_spool_add(AgentSpool *spool, RequestName name, const OutputBuffer *request,
                     uint64_t spans);

/* Removes the open spans with these ids that it has from files before that time. */
void agent_spool_withdraw(AgentSpool *spool, const Numbering *span_ids, uint64_t written_ns);

/* Whether any request waits that could be sent now. */
bool agent_spool_has_due(AgentSpool *spool);

/* Joins the oldest that wait into one request, and returns its spans: 0 if none waits. Give the
 * endpoint's verdict on it before taking the next, and learn whether those spans wait again. */
uint64_t agent_spool_take(AgentSpool *spool, OutputBuffer *request);
bool agent_spool_settle(AgentSpool *spool, Verdict verdict);

bool agent_spool_has_seen(const AgentSpool *spool, uint64_t key);
bool agent_spool_mark_seen(const AgentSpool *spool,
                           uint64_t key); /* it fails as agent_spool_add does */
void agent_spool_unmark(const AgentSpool *spool, uint64_t key);
void agent_spool_forget_all_but(const AgentSpool *spool, const Numbering *keys);

#endif
