/* Counts what an import leaves out, so that it can be said. */
#ifndef TIMELINE_RUNTIME_FORMATS_IMPORT_OMISSIONS_H
#define TIMELINE_RUNTIME_FORMATS_IMPORT_OMISSIONS_H

#include "runtime/base/numbering.h"
#include "runtime/base/warnings.h"

typedef enum OmissionKind {
    OMITTED_PHASE,
    OMITTED_METADATA_EVENT,
    OMITTED_FIELD,
    OMITTED_SECTION,
    OMITTED_COUNTER,
    OMITTED_ARGUMENT,
    OMITTED_ARROW,
    OMITTED_END,
    OMISSION_KINDS
} OmissionKind;

/* Zeroed, it is empty. */
typedef struct Omissions {
    struct {
        TextNumbering names; /* only the first few */
        uint64_t count;
    } kinds[OMISSION_KINDS];
} Omissions;

/* `name` is the phase, key or event that it concerns. These two return false if out of memory. */
bool omissions_add(Omissions *omissions, OmissionKind kind, TimelineText name);
bool omissions_warn(const Omissions *omissions, const char *input_name, Warnings *warnings);
void omissions_free(Omissions *omissions);

#endif
