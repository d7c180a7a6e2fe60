#include "tools/timeline/remote/target.h"

#include "tools/timeline/tool.h"

#include <stdlib.h>
#include <sys/stat.h>

typedef struct ConcealedUri {
    const char *word;
    char *whole;
} ConcealedUri;

static ARRAY_OF(ConcealedUri) concealed;

uint32_t target_pid(const char *word) {
    size_t digits = strspn(word, "0123456789");
    return word[digits] == '\0' && digits <= 9 ? (uint32_t)strtoul(word, NULL, 10) : 0;
}

static bool is_uri(const char *word) {
    size_t scheme = strspn(word, "abcdefghijklmnopqrstuvwxyz");
    return scheme != 0 && strncmp(word + scheme, "://", 3) == 0;
}

bool target_is_meant(const char *word) {
    struct stat file;
    return uri_reveal(word) != word ||
           ((target_pid(word) != 0 || is_uri(word)) && lstat(word, &file) != 0);
}

char *uri_path(char *uri) {
    char *authority = is_uri(uri) ? strchr(uri, ':') + 3 : uri;
    return authority + strcspn(authority, "/");
}

void uri_conceal(char *word) {
    if (!is_uri(word) || !target_is_meant(word))
        return;
    char *whole = strdup(word), *path = uri_path(word);
    need(whole != NULL);
    PUSH(concealed, (ConcealedUri){word, whole});
    memset(path, 0, strlen(path));
}

const char *uri_reveal(const char *word) {
    for (size_t i = 0; i < concealed.count; i++) {
        if (concealed.items[i].word == word)
            return concealed.items[i].whole;
    }
    return word;
}
