#include "options.h"

#include <getopt.h>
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

Options options_parse(int argc, char **argv) {
    Options options = {.argc = argc,
                       .argv = argv,
                       .launch.program = argc > 0 && *argv[0] ? argv[0] : "timeline-lua",
                       .actions = calloc((size_t)argc + 1, sizeof(Action))};
    if (!options.actions) {
        perror(options.launch.program);
        exit(EXIT_FAILURE);
    }
    for (int option;
         (option = launch_next_option(&options.launch, argc, argv, "+e:l:ivEW")) != LAUNCH_END;) {
        if (option == 'e' || option == 'l' || option == 'W')
            options.actions[options.action_count++] = (Action){option, optarg};
        else if (option == 'i' || option == 'v')
            options.show_version = true;
        else if (option == 'E')
            options.launch.ignore_environment = true;
        else
            answer_and_exit(&options, option);
        options.has_statement |= option == 'e';
        options.interactive |= option == 'i';
    }
    options.script = optind;
    options.script_is_stdin =
        optind < argc && strcmp(argv[optind], "-") == 0 && strcmp(argv[optind - 1], "--") != 0;
    return options;
}
