/* The service's thread, which owns its descriptors and so must open and close them all itself. */
#ifndef TIMELINE_SERVICE_THREAD_H
#define TIMELINE_SERVICE_THREAD_H

#include "runtime/service/server/service.h"

/* Returns once it listens. On failure there is no thread to stop. */
TimelineStatus service_thread_start(TimelineService *service, const char *address, uint16_t port);
void service_thread_stop(TimelineService *service);

/* Has the loop look at its connections. Any thread may call this. */
void service_wake(void *service);

/* libwebsockets has one log level for the process, so the service lowers it only while it has
 * something to log. */
void service_silence_log(TimelineService *service, bool silent);

#endif
