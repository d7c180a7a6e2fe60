#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <lua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: timeline-lua [options] [script [args]]\n"
    "Runs a Lua script as lua5.4 does, and records its timeline.\n"
    "\n"
    "%s"
    "\n"
    "Lua's options:\n"
    "  -e STATEMENT            run STATEMENT\n"
    "  -l [NAME=]MODULE        require MODULE into the global NAME\n"
    "  -i                      read statements interactively after the script\n"
    "  -v                      show Lua's version\n"
    "  -E                      ignore Lua's and the timeline's environment variables\n"
    "  -W                      turn warnings on\n"
    "  -                       run standard input\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "%s"
    "\n"
    "Example: timeline-lua --streams all,Calls --dir traces script.lua\n"
    "Then open the file in traces/ at https://ui.perfetto.dev.\n";

static _Noreturn void answer_and_exit(Options *options, int option) {
    if (option == LAUNCH_HELP)
        printf(help, launch_options_help, launch_variables_help);
    else if (option == LAUNCH_VERSION)
        printf("timeline-lua %s (%s)\n", timeline_version(), LUA_RELEASE);
    else
        (void)fprintf(stderr, "Try '%s --help'.\n", options->launch.program);
    free(options->actions);
    free(options->launch.trigger_rules);
    exit(option == LAUNCH_MISTAKE ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Lua's options cannot be joined, as in -iv. So getopt is told that every letter may have a text
 * after it, and the checks and their messages are Lua's. */
static const char *every_letter(void) {
    static char letters[3 * UCHAR_MAX] = "+";
    char *end = letters + 1;
    for (int letter = '0'; letter <= 'z'; letter++)
        if (isalnum(letter))
            end += sprintf(end, "%c::", letter);
    return letters;
}

static _Noreturn void refuse(Options *options, const char *before, const char *after) {
    (void)fprintf(stderr, "%s: %s'%s'%s\n", options->launch.program, before,
                  options->argv[optind - 1], after);
    answer_and_exit(options, LAUNCH_MISTAKE);
}

static const char *take_text(Options *options) {
    if (optarg)
        return optarg;
    if (optind == options->argc || options->argv[optind][0] == '-')
        refuse(options, "", " needs argument");
    return options->argv[optind++];
}

static void take_option(Options *options, int option) {
    if (option == 'e' || option == 'l')
        options->actions[options->action_count++] = (Action){option, take_text(options)};
    else if (option == LAUNCH_MISTAKE || option >= LAUNCH_HELP)
        answer_and_exit(options, option);
    else if (optarg || !strchr("ivEW", option))
        refuse(options, "unrecognized option ", "");
    else if (option == 'W')
        options->actions[options->action_count++] = (Action){option, NULL};
    options->has_statement |= option == 'e';
    options->interactive |= option == 'i';
    options->show_version |= option == 'i' || option == 'v';
    options->launch.ignore_environment |= option == 'E';
}

Options options_parse(int argc, char **argv) {
    Options options = {.argc = argc,
                       .argv = argv,
                       .launch.program = argc > 0 && *argv[0] ? argv[0] : "timeline-lua",
                       .actions = calloc((size_t)argc + 1, sizeof(Action))};
    if (!options.actions) {
        perror(options.launch.program);
        exit(EXIT_FAILURE);
    }
    const char *letters = every_letter();
    for (int option;
         (option = launch_next_option(&options.launch, argc, argv, letters)) != LAUNCH_END;)
        take_option(&options, option);
    options.script = optind;
    options.script_is_stdin =
        optind < argc && strcmp(argv[optind], "-") == 0 && strcmp(argv[optind - 1], "--") != 0;
    return options;
}
