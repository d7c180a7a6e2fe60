/* Reads the numbers in settings. Errors quote the text. */
#ifndef TIMELINE_EMBEDDER_SETTINGS_TEXT_H
#define TIMELINE_EMBEDDER_SETTINGS_TEXT_H

#include <timeline/base.h>

TimelineStatus settings_parse_port(const char *text, uint16_t *port);

#endif
