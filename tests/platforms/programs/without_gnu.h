/* Goes before a program, so that the project's headers find no sign of a GNU compiler. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#include <initializer_list>
#include <string>
#include <type_traits>
#endif

#undef __GNUC__
#undef __clang__

extern int the_system_headers_end_here;
