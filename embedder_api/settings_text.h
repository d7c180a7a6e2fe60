/* Reads the numbers in settings. Errors quote the text. */
#ifndef TIMELINE_EMBEDDER_SETTINGS_TEXT_H
#define TIMELINE_EMBEDDER_SETTINGS_TEXT_H

#include <timeline/base.h>

TimelineStatus settings_parse_port(const char *text, uint16_t *port);
TimelineStatus settings_parse_sample_rate(const char *text, uint32_t *per_second);

#endif
