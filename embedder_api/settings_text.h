/* The text of settings: their numbers, and their failures. Errors quote the text. */
#ifndef TIMELINE_EMBEDDER_SETTINGS_TEXT_H
#define TIMELINE_EMBEDDER_SETTINGS_TEXT_H

#include <timeline/base.h>

TimelineStatus settings_parse_port(const char *text, uint16_t *port);
TimelineStatus settings_parse_sample_rate(const char *text, uint32_t *per_second);

/* Prints the last error on stderr, for a setting whose caller cannot be told. */
void setting_print_failure(const char *setting);

#endif
