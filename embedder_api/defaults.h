/* What an isolate gets when its options leave something out. */
#ifndef TIMELINE_EMBEDDER_DEFAULTS_H
#define TIMELINE_EMBEDDER_DEFAULTS_H

#include <timeline/base.h>

TimelineStatus defaults_set_capacity(size_t capacity);

/* `setting` is a constant: the name under which a failed write there is printed. */
TimelineStatus defaults_set_directory(const char *setting, const char *pattern);

#endif
