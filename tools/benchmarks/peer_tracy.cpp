// Tracy's cases. Its client announces itself by broadcast, so peers.py runs this only in a network
// namespace that has nothing but loopback.
#include "tools/benchmarks/worker.h"

#include <arpa/inet.h>
#include <atomic>
#include <common/TracyProtocol.hpp>
#include <sys/mman.h>
#include <tracy/Tracy.hpp>
#include <unistd.h>

enum {
    TRACY_PORT = 8086,
    TEXT_LENGTH = sizeof TEXT_28_BYTES - 1,
    QUIET_MICROSECONDS = 40000
};

// Shared with the stand-in viewer, a process of its own whose CPU time is not charged to Tracy.
static std::atomic<long> *received_bytes;

CASE(span) {
    REPEAT {
        ZoneScopedN("Span");
    }
}

CASE(span_args) {
    REPEAT {
        ZoneScopedN("Span");
        ZoneValue(static_cast<uint64_t>(i));
        ZoneText(opaque(TEXT_28_BYTES), TEXT_LENGTH);
    }
}

CASE(named) {
    REPEAT {
        ZoneTransientN(zone, opaque(TEXT_28_BYTES), true);
    }
}

CASE(instant) {
    REPEAT TracyMessageL("Instant");
}

CASE(counter) {
    REPEAT TracyPlot("Counter", static_cast<int64_t>(i));
}

CASE(message) {
    REPEAT TracyMessage(opaque(TEXT_28_BYTES), TEXT_LENGTH);
}

CASE(allocation) {
    static char heap[1024][64];
    REPEAT {
        TracyAlloc(heap[i % 1024], 64);
        TracyFree(heap[i % 1024]);
    }
}

// Tracy queues without bound until a viewer connects. This one throws away what it gets.
static void view() {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(TRACY_PORT);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    while (connect(server, reinterpret_cast<sockaddr *>(&address), sizeof address) != 0)
        usleep(1000);
    uint32_t version = tracy::ProtocolVersion;
    insist(write(server, "TracyPrf", 8) == 8 && write(server, &version, 4) == 4, "no handshake");
    static char bytes[1 << 20];
    for (ssize_t length; (length = read(server, bytes, sizeof bytes)) > 0;)
        *received_bytes += length;
}

static void wait_until_all_is_sent() {
    for (long seen = -1; seen != *received_bytes; usleep(QUIET_MICROSECONDS))
        seen = *received_bytes;
}

int main() {
    received_bytes = static_cast<std::atomic<long> *>(
        mmap(nullptr, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    if (fork() == 0) {
        view();
        _exit(EXIT_SUCCESS);
    }
    for (int waited = 0; !TracyIsConnected; waited++) {
        insist(waited < 10000, "Tracy took no viewer");
        usleep(1000);
    }
    worker.settle = wait_until_all_is_sent;
    serve_cases();
    insist(TracyIsConnected, "Tracy lost its viewer");
    _exit(EXIT_SUCCESS); // Tracy's own exit would wait for the viewer's questions.
}
