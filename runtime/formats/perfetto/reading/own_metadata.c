#include "runtime/formats/perfetto/reading/own_metadata.h"

#include "runtime/base/text.h"
#include "runtime/formats/drawing/print.h"
#include "runtime/formats/perfetto/schema.h"

enum {
    MAX_FACTS_MIB = 256
};

/* Where to add up to `bytes`; NULL on failure. */
static char *reserve_text(const OwnMetadata *metadata, JsonText *text, uint64_t bytes) {
    if (text->count + bytes > (uint64_t)MAX_FACTS_MIB << 20) {
        timeline_fail(TIMELINE_ERROR_LIMIT, "%s has metadata past the limit of %d MiB",
                      metadata->name, MAX_FACTS_MIB);
        return NULL;
    }
    return ARRAY_RESERVE(*text, (size_t)bytes + PRINT_SLACK) ? text->items + text->count : NULL;
}

static bool append_text(const OwnMetadata *metadata, JsonText *text, TimelineText more) {
    char *at = reserve_text(metadata, text, more.length);
    if (at)
        text->count = (size_t)(print_bytes(at, more.bytes, more.length) - text->items);
    return at != NULL;
}

static void give_facts(JsonText *text, Importer *importer) {
    importer_add_facts(importer, (TimelineText){text->items, (uint32_t)text->count, false});
    text->count = 0;
}

/* ---- The metadata ---- */

/* "timeline.pid" has the key "pid", and "timeline.isolate.7.kept" the key "kept". */
typedef struct MetadataEntry {
    TimelineText key;
    Field fields[PB_METADATA_INT + 1];
} MetadataEntry;

static bool next_entry(Message *bundle, MetadataEntry *entry) {
    for (Field field; message_next(bundle, &field);) {
        if (field.number != PB_CHROME_METADATA)
            continue;
        message_unpack(field.body, entry->fields, COUNT_OF(entry->fields));
        TimelineText name = field_text(&entry->fields[PB_METADATA_NAME]);
        if (!text_starts_with(name, OWN_METADATA_PREFIX))
            continue;
        const char *key = (const char *)memrchr(name.bytes, '.', name.length) + 1;
        entry->key = (TimelineText){key, name.length - (uint32_t)(key - name.bytes), false};
        return true;
    }
    return false;
}

bool own_metadata_opens_file(Message bundle, uint64_t *pid) {
    bool opens = false;
    for (MetadataEntry entry; next_entry(&bundle, &entry);) {
        opens |= text_is(entry.key, "libtimeline");
        if (text_is(entry.key, "pid"))
            *pid = entry.fields[PB_METADATA_INT].value;
    }
    return opens;
}

static bool append_member(OwnMetadata *metadata, const MetadataEntry *entry) {
    TimelineText text = field_text(&entry->fields[PB_METADATA_STRING]);
    const Field *number = &entry->fields[PB_METADATA_INT];
    char *at = reserve_text(metadata, &metadata->stand_in,
                            ((uint64_t)entry->key.length + text.length) * PRINT_BYTES_PER_BYTE +
                                2 * (uint64_t)PRINT_NUMBER_BYTES);
    if (!at)
        return false;
    at = stpcpy(print_text(stpcpy(at, "\""), entry->key, true), "\":");
    if (text_is(entry->key, "cut"))
        at = stpcpy(at, number->value != 0 ? "true" : "false");
    else if (field_is_present(number))
        at = print_signed(at, (int64_t)number->value);
    else
        at = stpcpy(print_text(stpcpy(at, "\""), text, true), "\"");
    metadata->stand_in.count = (size_t)(stpcpy(at, ",") - metadata->stand_in.items);
    return true;
}

/* Puts `closing` in place of a comma at the end, or else after the end. */
static bool close_list(OwnMetadata *metadata, const char *closing) {
    JsonText *text = &metadata->stand_in;
    text->count -= text->items[text->count - 1] == ',';
    return append_text(metadata, text, text_of(closing));
}

/* The first bundle is the process's, and each isolate has another. */
bool own_metadata_read_bundle(OwnMetadata *metadata, Message bundle) {
    bool is_first = metadata->stand_in.count == 0;
    bool ok = append_text(metadata, &metadata->stand_in, text_of("{"));
    for (MetadataEntry entry; ok && next_entry(&bundle, &entry);)
        ok = append_member(metadata, &entry);
    return ok && (is_first ? append_text(metadata, &metadata->stand_in, text_of("\"isolates\":["))
                           : close_list(metadata, "},"));
}

bool own_metadata_end_file(OwnMetadata *metadata, Importer *importer) {
    metadata->facts.count = 0;
    metadata->awaits_facts = false;
    if (metadata->stand_in.count == 0)
        return true;
    if (!close_list(metadata, "]}"))
        return false;
    give_facts(&metadata->stand_in, importer);
    return true;
}

/* ---- The facts ---- */

bool own_metadata_read_attributes(OwnMetadata *metadata, Message attributes, Importer *importer) {
    for (Field field, entry[PB_ATTRIBUTE_STRING + 1]; message_next(&attributes, &field);) {
        message_unpack(field.body, entry, COUNT_OF(entry));
        TimelineText key = field_text(&entry[PB_ATTRIBUTE_KEY]);
        bool is_last = text_is(key, OWN_FACTS_LAST);
        if (!is_last && !text_is(key, OWN_FACTS_PART)) {
            importer_omit(importer, OMITTED_SECTION, key);
            continue;
        }
        if (!append_text(metadata, &metadata->facts, field_text(&entry[PB_ATTRIBUTE_STRING])))
            return false;
        metadata->has_met_facts = true;
        metadata->awaits_facts = !is_last;
        if (is_last) {
            give_facts(&metadata->facts, importer);
            metadata->stand_in.count = 0;
        }
    }
    return true;
}

void own_metadata_free(OwnMetadata *metadata) {
    heap_free(metadata->stand_in.items);
    heap_free(metadata->facts.items);
}
