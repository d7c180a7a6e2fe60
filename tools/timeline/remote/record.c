#include "tools/timeline/remote/remote.h"
#include "tools/timeline/remote/spool.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    SAME_INTERRUPT_NANOS = 250000000,
    GZIP_WINDOW_BITS = 15 + 16,
    INFLATED_BYTES = 256 << 10
};

typedef struct Receiver {
    Spool spool;
    bool compressed;
    z_stream gzip;
} Receiver;

/* The first interrupt asks the service for the end of the file. The second does not wait for that,
 * and the third does not wait for the file to be written. The handler runs on our only thread. */
static volatile sig_atomic_t interrupts;
static _Atomic(Server *) waiting_server;

static void on_interrupt(int number) {
    static _Atomic uint64_t latest;
    /* One request may come as two signals: timeout(1) sends to the process and to its group. */
    uint64_t now = timeline_now();
    if (interrupts != 0 && now - latest < SAME_INTERRUPT_NANOS)
        return;
    latest = now;
    if (++interrupts == 3)
        _exit(128 + number);
    if (waiting_server)
        server_interrupt(waiting_server);
}

static void catch_interrupts(void) {
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    struct sigaction hangup;
    sigfillset(&action.sa_mask);
    (void)sigaction(SIGINT, &action, NULL);
    (void)sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as by nohup */
        (void)sigaction(SIGHUP, &action, NULL);
}

static bool inflate_into_spool(Receiver *receiver, const char *bytes, size_t length) {
    static unsigned char inflated[INFLATED_BYTES];
    z_stream *gzip = &receiver->gzip;
    gzip->next_in = (const unsigned char *)bytes;
    gzip->avail_in = (unsigned)length;
    do {
        gzip->next_out = inflated;
        gzip->avail_out = sizeof inflated;
        int outcome = inflate(gzip, Z_NO_FLUSH);
        if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR) {
            timeline_fail(TIMELINE_ERROR_FORMAT, "the compressed stream is damaged");
            return false;
        }
        if (!spool_write(&receiver->spool, inflated, sizeof inflated - gzip->avail_out))
            return false;
    } while (gzip->avail_out == 0);
    return true;
}

static bool take_recording(Fetch *fetch, const char *bytes, size_t length) {
    Receiver *receiver = fetch->context;
    if (fetch->received == length && isatty(STDERR_FILENO))
        note("recording; Ctrl-C ends it");
    progress_show("Recording", fetch->received, 0);
    return receiver->compressed ? inflate_into_spool(receiver, bytes, length)
                                : spool_write(&receiver->spool, bytes, length);
}

/* Returns why the file is not whole, if that is our doing. */
static const char *follow(Server *server, Fetch *recording, const char *name) {
    Fetch stop = {0};
    bool asked_to_stop = false;
    waiting_server = server;
    while (!recording->done && interrupts < 2) {
        if (interrupts == 1 && recording->status != 0 && !asked_to_stop) {
            asked_to_stop = true;
            fetch_start(server, &stop, "stopRecording", (const char *[]){"name", name, NULL});
        } else {
            server_wait(server);
        }
    }
    waiting_server = NULL;
    const char *trouble = recording->done ? NULL : "interrupted again before the recording ended";
    fetch_abandon(recording);
    fetch_abandon(&stop);
    free(stop.text);
    return trouble;
}

static ExitStatus receive(RemoteVm *vm, const Arguments *arguments, Receiver *receiver) {
    uint64_t duration = 0;
    if (!option_duration(arguments, "duration", &duration))
        return EXIT_TROUBLE;
    char micros[24];
    char name[48];
    (void)snprintf(micros, sizeof micros, "%" PRIu64, duration < 1000 ? 1 : duration / 1000);
    (void)snprintf(name, sizeof name, "%d-%" PRIu64, (int)getpid(), timeline_now());
    Fetch fetch = {.take_file = take_recording, .context = receiver, .may_be_silent = true};
    catch_interrupts();
    fetch_start(&vm->server, &fetch, "record",
                (const char *[]){"name", name, "isolateId", vm->isolate_id, "recordedStreams",
                                 option_value(arguments, "streams"), "durationMicros",
                                 option_value(arguments, "duration") ? micros : NULL, "compress",
                                 receiver->compressed ? "true" : NULL, NULL});
    const char *trouble = follow(&vm->server, &fetch, name);
    return spool_finish_fetch(&receiver->spool, vm, &fetch, trouble);
}

static ExitStatus record(RemoteVm *vm, const Arguments *arguments) {
    if (!vm->is_ours)
        return fail("this VM cannot stream a recording; `timeline dump` saves what it holds");
    Receiver receiver = {.compressed = option_value(arguments, "compress") != NULL};
    need(inflateInit2(&receiver.gzip, GZIP_WINDOW_BITS) == Z_OK);
    ExitStatus status =
        spool_open(&receiver.spool, option_value(arguments, "output"), TIMELINE_FORMAT_NATIVE)
            ? receive(vm, arguments, &receiver)
            : EXIT_TROUBLE;
    spool_close(&receiver.spool);
    (void)inflateEnd(&receiver.gzip);
    return status;
}

static ExitStatus run_record(const Arguments *arguments) {
    return with_vm(arguments, record);
}

const Command record_command = {
    .name = "record",
    .summary = "record a running VM from now on",
    .operands = "URI|PID",
    .description =
        "Records the events of the VM whose service is at URI, or in the process PID,\n"
        "until the duration is up, the isolate or the VM ends, or you press Ctrl-C. The\n"
        "file is then whole, and the streams go back to how they were. The VM never\n"
        "waits: what this program falls behind on is counted as dropped.\n",
    .examples = "timeline record http://127.0.0.1:8181/TOKEN/ -o run.timeline\n"
                "timeline record 4182 --streams GC,Compiler --duration 10s -o run.pftrace\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = {OUTPUT_OPTION,
                {"duration", 'd', "TIME", "stop after so long, as in 10s"},
                {"streams", 's', "LIST", "switch to these streams meanwhile"},
                ISOLATE_OPTION,
                {"compress", 0, NULL, "compress on the way, for a slow link"}},
    .run = run_record,
};
