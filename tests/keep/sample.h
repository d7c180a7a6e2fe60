/* The program behind the files in tests/fixtures. */
#ifndef TIMELINE_TESTS_KEEP_SAMPLE_H
#define TIMELINE_TESTS_KEEP_SAMPLE_H

#include <timeline.h>

/* Records every kind of event, flag and value in a new isolate, and leaves two spans open. */
TimelineIsolate *record_sample(void);

#endif
