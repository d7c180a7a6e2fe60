/* Finds the files of one build of a module. Nothing that has another build id is ever used. */
#ifndef TIMELINE_TOOL_MODULE_FILES_H
#define TIMELINE_TOOL_MODULE_FILES_H

#include <elfutils/libdw.h>

typedef struct ModuleFiles {
    Elf *binary, *debug, *shared_debug; /* any of these may be NULL */
    Dwarf *dwarf, *shared_dwarf;
} ModuleFiles;

/* `build_id` is in hex. */
ModuleFiles module_files_open(const char *path, const char *build_id);
void module_files_close(ModuleFiles *files);

#endif
