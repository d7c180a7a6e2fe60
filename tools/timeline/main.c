/* The `timeline` program: finds the command and runs it. */
#include "tools/timeline/options.h"
#include "tools/timeline/remote/remote.h"
#include "tools/timeline/tool.h"

#include <errno.h>
#include <signal.h>

static const Command *const commands[] = {
    &slowest_command, &report_command, &flame_command, &diff_command,
    &convert_command, &view_command,   &ps_command,    &streams_command,
    &dump_command,    &record_command, &send_command,  &agent_command,
};

static void print_overview(FILE *to) {
    print_to(to,
             "Usage: timeline COMMAND [OPTIONS] ...\n\n"
             "Answers questions about traces: .timeline and crash files, and Chrome JSON and\n"
             ".pftrace files from any tool, gzipped or not. As a file, \"-\" is standard\n"
             "input, and the PID or URI of a running VM is what that has recorded.\n\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        print_to(to, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    print_to(to, "\nOptions:\n"
                 "  -h, --help     show this help; after a command, that command's\n"
                 "  -V, --version  show the version\n\n"
                 "Examples:\n"
                 "  timeline report run.timeline\n"
                 "  timeline flame run.timeline -o run.svg\n"
                 "  timeline diff before.json after.json --fail-over 10%%\n"
                 "  timeline convert client.timeline server.timeline -o both.pftrace\n");
}

static bool is_either(const char *word, const char *one, const char *other) {
    return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

static ExitStatus dispatch(int count, char **words) {
    if (count == 0) {
        print_overview(stderr);
        return EXIT_TROUBLE;
    }
    if (is_either(words[0], "--version", "-V")) {
        printf("timeline %s\n", timeline_version());
        return EXIT_OK;
    }
    bool wants_help = is_either(words[0], "--help", "-h") || strcmp(words[0], "help") == 0;
    if (wants_help && count == 1) {
        print_overview(stdout);
        return EXIT_OK;
    }
    const char *name = words[wants_help];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) != 0)
            continue;
        if (!wants_help)
            return command_run(commands[i], count, words);
        command_print_help(commands[i]);
        return EXIT_OK;
    }
    return fail("\"%s\" is not a command; see `timeline --help`", name);
}

int main(int argc, char **argv) {
    /* Some parents leave it ignored, which would turn a closed pipe into an error message. */
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_IGN);
    ExitStatus status = dispatch(argc - 1, argv + 1);
    progress_end();
    if ((fflush(stdout) != 0 || ferror(stdout)) && status != EXIT_TROUBLE)
        status = fail("cannot write standard output: %s", strerror(errno));
    return (int)status;
}
