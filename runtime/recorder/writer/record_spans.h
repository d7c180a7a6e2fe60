#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_RECORD_SPANS_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_RECORD_SPANS_H

#include <stdint.h>

/* Times a plain span, in nanoseconds, without recording one. */
uint32_t spans_measure_cost(void);

#endif
