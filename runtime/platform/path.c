#include "runtime/platform/path.h"

#include "runtime/base/atomic.h"
#include "runtime/base/text.h"
#include "runtime/base/utf8.h"
#include "runtime/platform/file_system.h"
#include "runtime/platform/os.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    STEM_BYTES = 100
};

bool path_expand_pid(char *path, size_t room, const char *pattern) {
    size_t length = 0;
    for (; *pattern && length < room; pattern++) {
        if (pattern[0] == '%' && pattern[1] == 'p') {
            length += (size_t)snprintf(path + length, room - length, "%u", os_process_id());
            pattern++;
        } else {
            pattern += strncmp(pattern, "%%p", 3) == 0;
            path[length++] = *pattern;
        }
    }
    if (length < room)
        path[length] = '\0';
    return length < room;
}

/* Today in UTC, as YYYYMMDD. gmtime_r would read the environment and take a lock. */
static unsigned utc_date(unsigned days) {
    static const uint8_t month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (unsigned year = 1970, month = 0;; year += ++month / 12, month %= 12) {
        bool leap = month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        unsigned length = month_days[month] + (leap ? 1U : 0U);
        if (days < length)
            return year * 10000 + (month + 1) * 100 + days + 1;
        days -= length;
    }
}

/* Keeps what a shell, a terminal and a directory listing all take as plain text. */
static void clean_stem(char clean[STEM_BYTES + 1], const char *stem) {
    size_t length = strnlen(stem, STEM_BYTES + 1);
    if (length > STEM_BYTES)
        length = text_cut_length(stem, STEM_BYTES);
    memset(clean, '_', length);
    clean[length] = '\0';
    for (size_t at = 0; at < length; at++) {
        unsigned char byte = (unsigned char)stem[at];
        bool control = byte == 0xc2 && (unsigned char)stem[at + 1] < 0xa0;
        if ((unsigned)(byte | 0x20) - 'a' < 26 || (unsigned)byte - '0' < 10 ||
            (at != 0 && (byte == '-' || byte == '.'))) {
            clean[at] = stem[at];
        } else if (byte >= 0x80 && !control) {
            size_t size = utf8_character_length(stem + at, length - at);
            memcpy(clean + at, stem + at, size);
            at += size - (size != 0);
        }
    }
}

void path_unique_name(char name[FILE_NAME_ROOM], const char *stem, const char *extension) {
    static unsigned serial; /* Relaxed: only its uniqueness matters. */
    char clean[STEM_BYTES + 1] = ".timeline";
    if (stem)
        clean_stem(clean, stem[0] ? stem : "trace");
    uint64_t now = (uint64_t)os_wall_ns() / 1000000000;
    unsigned second = (unsigned)(now % 86400);
    (void)snprintf(name, FILE_NAME_ROOM, "%s-%u-%02u%02u%02u-%u-%u%s", clean,
                   utc_date((unsigned)(now / 86400)), second / 3600, second / 60 % 60, second % 60,
                   os_process_id(), ADD_RELAXED(serial, 1) + 1, extension);
}

static int check_directory(const char *path) {
    FileStatus status;
    int code = fs_status(path, &status);
    return code != 0 || status.kind == KIND_DIRECTORY ? code : ENOTDIR;
}

/* A failure counts only if all after it fail too, as a path may start like //server/share. */
int path_make_directory(char *path) {
    if (check_directory(path) == 0)
        return 0;
    int failure = 0;
    for (char *end = path; *end;) {
        end += 1 + strcspn(end + 1, "/");
        char separator = *end;
        *end = '\0';
        int code = fs_make_directory(path);
        failure = code == 0 || code == EEXIST ? 0 : failure != 0 ? failure : code;
        *end = separator;
    }
    return failure != 0 ? failure : check_directory(path);
}
