#include "tools/timeline/options.h"

#include "runtime/base/decimal.h"
#include "tools/timeline/remote/target.h"
#include "tools/timeline/tool.h"

#include <getopt.h>

enum {
    HELP_COLUMN = 28,
    FIRST_OPTION_CODE = 256 /* for getopt_long: past every letter */
};

static const Option help_option = {"help", 'h', NULL, "show this help"};

static size_t count_options(const Command *command) {
    size_t count = 0;
    while (count < COMMAND_MAX_OPTIONS && command->options[count].name)
        count++;
    return count;
}

/* ---- Help ---- */

static void print_lines(const char *text, int first_indent, int indent) {
    for (int spaces = first_indent; *text; spaces = indent) {
        size_t length = strcspn(text, "\n");
        printf("%*s%.*s\n", length != 0 ? spaces : 0, "", (int)length, text);
        text += length + (text[length] != '\0');
    }
}

static void print_option(const Option *option) {
    int used = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    used += printf("--%s %s", option->name, option->value ? option->value : "");
    print_lines(option->help, GREATER(HELP_COLUMN - used, 1), HELP_COLUMN);
}

void command_print_help(const Command *command) {
    printf("Usage: timeline %s [OPTIONS] %s\n\n%s\nOptions:\n", command->name, command->operands,
           command->description);
    for (size_t i = 0; i < count_options(command); i++)
        print_option(&command->options[i]);
    print_option(&help_option);
    printf("\nExamples:\n");
    print_lines(command->examples, 2, 2);
}

/* ---- Parsing ---- */

typedef struct GetoptTables {
    struct option names[COMMAND_MAX_OPTIONS + 2];
    char letters[2 * COMMAND_MAX_OPTIONS + 3];
} GetoptTables;

static GetoptTables getopt_tables_for(const Command *command) {
    GetoptTables tables = {.names = {{help_option.name, no_argument, NULL, 'h'}}, .letters = ":h"};
    char *letter = tables.letters + strlen(tables.letters);
    for (size_t i = 0; i < count_options(command); i++) {
        const Option *option = &command->options[i];
        tables.names[i + 1] =
            (struct option){option->name, option->value ? required_argument : no_argument, NULL,
                            option->letter ? option->letter : FIRST_OPTION_CODE + (int)i};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && option->value)
            *letter++ = ':';
    }
    return tables;
}

static ExitStatus fail_usage(const Command *command, const char *problem, const char *word) {
    return fail("%s %s; see `timeline %s --help`", problem, word, command->name);
}

static ExitStatus parse_and_run(Arguments *arguments, int count, char **words) {
    const Command *command = arguments->command;
    GetoptTables tables = getopt_tables_for(command);
    for (int code; (code = getopt_long(count, words, tables.letters, tables.names, NULL)) != -1;) {
        if (code == 'h') {
            command_print_help(command);
            return EXIT_OK;
        }
        if (code == ':')
            return fail_usage(command, "a value must follow", words[optind - 1]);
        if (code == '?') {
            const char letter[] = {'-', (char)optopt, '\0'};
            bool is_letter = optopt != 0 && strncmp(words[optind - 1], "--", 2) != 0;
            return fail_usage(command, "unknown option", is_letter ? letter : words[optind - 1]);
        }
        size_t index = 0;
        while (tables.names[index + 1].val != code)
            index++;
        const Option *option = &command->options[index];
        if (arguments->values[index].count != 0 &&
            !(option->value && string_ends_with(option->value, "...")))
            return fail("--%s is given twice", option->name);
        if (strcmp(option->name, "base") == 0) /* the one option that names an input */
            uri_conceal(optarg);
        PUSH(arguments->values[index], option->value ? optarg : "");
    }
    for (int i = optind; i < count; i++)
        uri_conceal(words[i]);
    arguments->operands = (const char *const *)words + optind;
    arguments->operand_count = (size_t)(count - optind);
    if (arguments->operand_count < command->min_operands)
        return fail_usage(command, "expected", command->operands);
    if (arguments->operand_count > command->max_operands)
        return fail_usage(command, "unexpected", arguments->operands[command->max_operands]);
    return command->run(arguments);
}

ExitStatus command_run(const Command *command, int count, char **words) {
    Arguments arguments = {.command = command};
    ExitStatus status = parse_and_run(&arguments, count, words);
    for (size_t i = 0; i < COMMAND_MAX_OPTIONS; i++)
        heap_free(arguments.values[i].items);
    return status;
}

/* ---- Values ---- */

OptionValues option_values(const Arguments *arguments, const char *name) {
    for (size_t i = 0; i < count_options(arguments->command); i++) {
        if (strcmp(arguments->command->options[i].name, name) == 0)
            return arguments->values[i];
    }
    return (OptionValues){0};
}

const char *option_value(const Arguments *arguments, const char *name) {
    OptionValues values = option_values(arguments, name);
    return values.count != 0 ? values.items[0] : NULL;
}

static bool read_duration(const char *value, uint64_t *nanoseconds) {
    static const struct {
        const char *name;
        int shift;
        uint64_t factor;
    } units[] = {{"ns", 0, 1}, {"us", 3, 1}, {"\xc2\xb5s", 3, 1}, {"ms", 6, 1},
                 {"s", 9, 1},  {"m", 9, 60}, {"min", 9, 60},      {"h", 9, 3600}};
    TimelineText number = {value, (uint32_t)strspn(value, "0123456789."), false};
    const char *unit = value + number.length + strspn(value + number.length, " ");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        int64_t scaled;
        if ((strcmp(unit, units[i].name) == 0 || strcmp(value, "0") == 0) &&
            decimal_read(number, units[i].shift, &scaled))
            return !__builtin_mul_overflow(scaled, units[i].factor, nanoseconds);
    }
    return false;
}

bool option_duration(const Arguments *arguments, const char *name, uint64_t *nanoseconds) {
    const char *value = option_value(arguments, name);
    if (!value || read_duration(value, nanoseconds))
        return true;
    fail("--%s takes a time with its unit, such as 40us, 1.5ms or 2s, not \"%s\"", name, value);
    return false;
}

bool option_count(const Arguments *arguments, const char *name, uint64_t *count) {
    const char *value = option_value(arguments, name);
    if (!value)
        return true;
    int64_t number;
    if (value[strspn(value, "0123456789")] || !decimal_read(text_of(value), 0, &number)) {
        fail("--%s takes a whole number, not \"%s\"", name, value);
        return false;
    }
    *count = (uint64_t)number;
    return true;
}
