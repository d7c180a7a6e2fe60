/* C++ strings as arguments, and scopes that an exception passes through. */
#include <timeline.h>

#include <stdexcept>
#include <string>

enum class Space : unsigned char {
    Old = 2
};

static void parse(TimelineStream *stream, std::string_view source) {
    TIMELINE_SCOPE(stream, "Parse", "view", source.substr(0, 3), "temporary",
                   std::string(40, 'x') + "!", "flag", true, "space", Space::Old);
    throw std::runtime_error("syntax");
}

int main() {
    TimelineOptions options{};
    options.streams = "Compiler";
    options.directory = ".";
    TimelineIsolate *isolate = timeline_isolate_create("host", &options);
    TimelineStream *compiler = timeline_builtin_stream(isolate, TIMELINE_STREAM_COMPILER);
    try {
        TIMELINE_SCOPE(compiler, "Compile");
        parse(compiler, "abcdef");
    } catch (const std::exception &error) {
        TIMELINE_LOG(compiler, TIMELINE_LEVEL_ERROR, error.what());
    }
    timeline_isolate_release(isolate);
}
