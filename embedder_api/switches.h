/* What settings need of the switches, beyond the public calls. */
#ifndef TIMELINE_EMBEDDER_SWITCHES_H
#define TIMELINE_EMBEDDER_SWITCHES_H

#include <timeline/base.h>

/* Fails as timeline_set_streams would, and changes nothing. */
TimelineStatus switches_check_list(const char *list);

/* Switches on a list's streams in all isolates, present and future, and leaves the rest alone. */
TimelineStatus switches_add_for_all(const char *list);

#endif
