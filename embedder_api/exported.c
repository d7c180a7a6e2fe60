/* Gives each inline function of the public headers a symbol too, for FFIs. Their definitions there
 * are their prototypes. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define TIMELINE_EXPORT_INLINE_
#include <timeline.h>
#pragma GCC diagnostic pop
