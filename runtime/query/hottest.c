#include "runtime/query/hottest.h"

#include "runtime/base/hash.h"
#include "runtime/base/text.h"

typedef struct Heat {
    uint64_t weight, samples;
    uint64_t functions; /* a hash of them, whatever lines they were at */
    uint32_t path;
} Heat;

/* Zeroed, it is empty. */
typedef struct Heats {
    Numbering numbers;
    ARRAY_OF(Heat) all;
} Heats;

static bool heats_add(Heats *heats, uint64_t key, Heat more) {
    uint32_t number = numbering_add(&heats->numbers, key, 0);
    if (number == NO_NUMBER || !ARRAY_REACH(heats->all, number))
        return false;
    Heat *heat = &heats->all.items[number];
    *heat =
        (Heat){heat->weight + more.weight, heat->samples + more.samples, more.functions, more.path};
    return true;
}

/* With `like`, only among those of the same functions. */
static Heat heats_greatest(const Heats *heats, const Heat *like) {
    Heat greatest = {0};
    for (size_t i = 0; i < heats->all.count; i++) {
        const Heat *heat = &heats->all.items[i];
        if (heat->weight >= greatest.weight && (!like || heat->functions == like->functions))
            greatest = *heat;
    }
    return greatest;
}

static uint64_t hash_functions(const SampleTable *table, uint32_t path) {
    uint64_t hash = 0;
    for (; path != 0; path = table->paths.items[path].outer) {
        const Call *call = &table->calls.items[table->paths.items[path].call];
        hash = hash_mix(hash + hash_text(text_of(call->function)), call->first_line);
    }
    return hash;
}

/* A path with no script's call stays whole. */
static uint32_t path_to_script(const SampleTable *table, uint32_t whole) {
    for (uint32_t path = whole; path != 0; path = table->paths.items[path].outer) {
        if (table->calls.items[table->paths.items[path].call].kind == CALL_SCRIPT)
            return path;
    }
    return whole;
}

static HotPath find_hottest(const SampleTable *table, const Stretch *stretches, size_t count,
                            bool stops_at_script) {
    Heats paths = {0}, series = {0};
    uint64_t all_samples = 0;
    bool ok = true;
    for (const Stretch *stretch = stretches; stretch != stretches + count; stretch++) {
        uint64_t owner = slot_make_owner(stretch->isolate, stretch->thread);
        size_t end = sample_table_seek(table, owner, stretch->time.to);
        for (size_t i = sample_table_seek(table, owner, stretch->time.from); ok && i < end; i++) {
            const PathSample *sample = &table->samples.items[i];
            uint32_t path = stops_at_script ? path_to_script(table, sample->path) : sample->path;
            ok = heats_add(&paths, path, (Heat){sample->weight, 1, 0, path});
            all_samples++;
        }
    }
    for (size_t i = 0; ok && i < paths.all.count; i++) {
        Heat *heat = &paths.all.items[i];
        heat->functions = hash_functions(table, heat->path);
        ok = heats_add(&series, heat->functions, *heat);
    }
    Heat hottest = heats_greatest(&series, NULL);
    HotPath found = {heats_greatest(&paths, &hottest).path, hottest.samples, all_samples};
    heap_free(paths.numbers.keys);
    heap_free(paths.all.items);
    heap_free(series.numbers.keys);
    heap_free(series.all.items);
    return ok ? found : (HotPath){0};
}

HotPath sample_table_hottest(const SampleTable *table, const Stretch *stretches, size_t count) {
    HotPath whole = find_hottest(table, stretches, count, false);
    return 2 * whole.samples >= whole.all_samples ? whole
                                                  : find_hottest(table, stretches, count, true);
}
