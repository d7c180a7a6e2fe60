/* What our own files say of themselves. Each begins with metadata for Perfetto to show, and ends
 * with its facts. The metadata stands in for those in a file that is cut short, or that version 0.1
 * wrote. Calls that return false have set the last error. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_OWN_METADATA_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_OWN_METADATA_H

#include "runtime/formats/import/importer.h"
#include "runtime/formats/perfetto/reading/decoder.h"

typedef ARRAY_OF(char) JsonText;

/* Zeroed but for `name`, it is empty. */
typedef struct OwnMetadata {
    const char *name;  /* of the input */
    JsonText stand_in; /* an object that is still open, at its list of isolates */
    JsonText facts;
    bool has_met_facts, awaits_facts;
} OwnMetadata;

/* Whether a ChromeEventBundle is the first of one of our files. If so, `pid` is its process's. */
bool own_metadata_opens_file(Message bundle, uint64_t *pid);

/* These take a ChromeEventBundle of ours, and any TraceAttributes. */
bool own_metadata_read_bundle(OwnMetadata *metadata, Message bundle);
bool own_metadata_read_attributes(OwnMetadata *metadata, Message attributes, Importer *importer);

/* Gives the importer the stand-in, unless the facts came, and makes ready for another file. */
bool own_metadata_end_file(OwnMetadata *metadata, Importer *importer);

void own_metadata_free(OwnMetadata *metadata);

#endif
