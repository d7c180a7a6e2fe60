#include "embedder_api/settings_text.h"

#include "runtime/base/hints.h"

#include <string.h>
#include <timeline.h>
#include <timeline/companions.h>

typedef struct SettingUnit {
    char name[4];
    uint64_t scale;
} SettingUnit;

static uint64_t saturating_step(uint64_t total, uint64_t factor, uint64_t addend) {
    bool overflowed = __builtin_mul_overflow(total, factor, &total) ||
                      __builtin_add_overflow(total, addend, &total);
    return overflowed ? UINT64_MAX : total;
}

/* Reads digits and one of the units; a fraction needs a unit above 1. Too much gives UINT64_MAX.
 * strtod would follow the locale, and take signs, exponents and "nan". */
static bool read_quantity(const char *text, const SettingUnit *units, size_t unit_count,
                          uint64_t *quantity) {
    static const char digits[] = "0123456789";
    text += strspn(text, " ");
    size_t whole = strspn(text, digits);
    const char *fraction = text + whole + (text[whole] == '.');
    const char *end = fraction + strspn(fraction, digits), *name = end + strspn(end, " ");
    size_t length = strcspn(name, " ");
    const SettingUnit *unit = units;
    while (unit != units + unit_count &&
           (strlen(unit->name) != length || memcmp(unit->name, name, length) != 0))
        unit++;
    if (unit == units + unit_count || name[length + strspn(name + length, " ")] != '\0' ||
        (fraction == end ? whole == 0 || text[whole] == '.' : unit->scale == 1))
        return false;
    uint64_t number = 0, part = 0;
    for (size_t i = 0; i < whole; i++)
        number = saturating_step(number, 10, (uint64_t)(text[i] - '0'));
    while (end != fraction)
        part = (part + (uint64_t)(*--end - '0') * unit->scale) / 10;
    *quantity = saturating_step(number, unit->scale, part);
    return true;
}

static const SettingUnit count_units[] = {
    {"", 1}, {"k", 1 << 10}, {"K", 1 << 10}, {"m", 1 << 20}, {"M", 1 << 20}};

TimelineStatus timeline_parse_capacity(const char *text, size_t *capacity) {
    text = text ? text : "";
    uint64_t slots;
    if (!read_quantity(text, count_units, COUNT_OF(count_units), &slots) || slots == 0 ||
        slots > TIMELINE_MAX_CAPACITY)
        return timeline_fail(
            TIMELINE_ERROR_ARGUMENT,
            "\"%.100s\" is not a number of slots from 1 to %u, such as 8192 or 64k", text,
            TIMELINE_MAX_CAPACITY);
    *capacity = (size_t)slots;
    return TIMELINE_OK;
}

TimelineStatus settings_parse_port(const char *text, uint16_t *port) {
    uint64_t number;
    if (!read_quantity(text, count_units, 1, &number) || number > UINT16_MAX)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "\"%.100s\" is not a port up to 65535, or 0 for a free one", text);
    *port = (uint16_t)number;
    return TIMELINE_OK;
}

TimelineStatus settings_parse_sample_rate(const char *text, uint32_t *per_second) {
    uint64_t number;
    if (!read_quantity(text, count_units, 1, &number) || number == 0 ||
        number > TIMELINE_MAX_SAMPLE_RATE)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "\"%.100s\" is not a number of samples a second from 1 to %d", text,
                             TIMELINE_MAX_SAMPLE_RATE);
    *per_second = (uint32_t)number;
    return TIMELINE_OK;
}

TimelineStatus timeline_parse_duration(const char *text, uint64_t *nanoseconds) {
    static const SettingUnit units[] = {{"ns", 1},           {"us", 1000},      {"\xc2\xb5s", 1000},
                                        {"ms", 1000000},     {"s", 1000000000}, {"m", 60000000000},
                                        {"h", 3600000000000}};
    uint64_t duration = 0;
    text = text ? text : "";
    if (strcmp(text, "0") != 0 && !read_quantity(text, units, COUNT_OF(units), &duration))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "\"%.100s\" is not a duration such as 20ms or 1.5s; the units are ns, "
                             "us, ms, s, m and h",
                             text);
    if (duration == UINT64_MAX)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the duration \"%.100s\" is too long", text);
    *nanoseconds = duration;
    return TIMELINE_OK;
}

void setting_print_failure(const char *setting) {
    timeline_print_line_("timeline: %s: %s", setting, timeline_last_error());
}
