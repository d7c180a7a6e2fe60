#ifndef TIMELINE_RUNTIME_RECORDER_FORK_H
#define TIMELINE_RUNTIME_RECORDER_FORK_H

/* Makes fork safe from now on. It runs before main, but a host's constructor may come sooner. */
void fork_watch(void);

#endif
