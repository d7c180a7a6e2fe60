/* A job answers one request on a thread of its own, while the server goes on with other clients.
 * Its reply says TIMELINE_PIECE_LATER until then, and freeing that reply cancels it. */
#ifndef TIMELINE_SERVICE_JOBS_H
#define TIMELINE_SERVICE_JOBS_H

#include "runtime/service/rpc/request.h"

typedef struct Job Job;
typedef struct Runner Runner;

/* Returns NULL if out of memory. */
typedef TimelineReply *(*JobWork)(Request *request);

/* Copies the request, whose `method` must be static. The client's `wake` is called when the job is
 * done, even if the client has closed. Returns NULL on failure. */
TimelineReply *job_start(const Request *request, JobWork work);

/* False while a reply is a job's that is still at work. Only then is its file name unknown. */
bool reply_is_ready(TimelineReply *reply);

/* Frees the jobs whose replies were freed early, if they are done. Call it after each wake. */
void jobs_free_abandoned(TimelineRpc *rpc);

/* Waits for all of those, and ends the thread that was kept for the next job. */
void jobs_close(TimelineRpc *rpc);

#endif
