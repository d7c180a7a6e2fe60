#include "tools/timeline/remote/remote.h"
#include "tools/timeline/remote/vm.h"
#include "tools/timeline/tool.h"

#include <strings.h>

/* The name as the VM spells it, or NULL. */
static const char *find_name(const json_t *names, const char *name) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *spelt = json_string_value(json_array_get(names, i));
        if (spelt && strcasecmp(spelt, name) == 0)
            return spelt;
    }
    return NULL;
}

static const char *trim(char *text) {
    size_t length = strlen(text);
    while (length != 0 && text[length - 1] == ' ')
        text[--length] = '\0';
    return text + strspn(text, " ");
}

/* The Dart VM wants its own spelling, and has no "none". */
static char *make_protocol_list(const json_t *available, const char *list) {
    char *text = NULL;
    size_t length = 0;
    FILE *to = open_memstream(&text, &length);
    char *names = strdup(list);
    need(to && names);
    const char *separator = "";
    print_to(to, "[");
    for (char *rest = names; rest;) {
        const char *name = trim(strsep(&rest, ","));
        const char *spelt = strcasecmp(name, "all") == 0 ? "all" : find_name(available, name);
        if (*name && strcasecmp(name, "none") != 0) {
            print_to(to, "%s%s", separator, spelt ? spelt : name);
            separator = ",";
        }
    }
    print_to(to, "]");
    need(fclose(to) == 0);
    free(names);
    return text;
}

static json_t *get_flags(RemoteVm *vm) {
    return vm_call(vm, "getVMTimelineFlags", (const char *[]){"isolateId", vm->isolate_id, NULL});
}

static bool set_flags(RemoteVm *vm, const char *list) {
    json_t *flags = get_flags(vm);
    if (!flags)
        return false;
    char *names = make_protocol_list(json_object_get(flags, "availableStreams"), list);
    json_t *success =
        vm_call(vm, "setVMTimelineFlags",
                (const char *[]){"isolateId", vm->isolate_id, "recordedStreams", names, NULL});
    free(names);
    json_decref(flags);
    json_decref(success);
    return success != NULL;
}

static void print_stream(const char *name, const json_t *flags, const json_t *isolates) {
    size_t running = 0;
    size_t recording = 0;
    for (size_t i = 0; i < json_array_size(isolates); i++) {
        const json_t *isolate = json_array_get(isolates, i);
        running += !json_is_true(json_object_get(isolate, "ended"));
        recording += find_name(json_object_get(isolate, "recordedStreams"), name) != NULL;
    }
    bool on = find_name(json_object_get(flags, "recordedStreams"), name) != NULL;
    printf("%s%-4s%s", style(on ? STYLE_GOOD : STYLE_FAINT), on ? "on" : "off", style(STYLE_PLAIN));
    print_harmless(stdout, name, strlen(name));
    if (on && recording != running)
        printf(" (in %zu of %zu isolate%s)", recording, running, plural(running));
    printf("\n");
}

static ExitStatus show_or_set(RemoteVm *vm, const Arguments *arguments) {
    if (vm->chosen && !vm->is_ours)
        return fail(
            "a Dart VM has one set of streams for all of its isolates; leave out --isolate");
    if (arguments->operand_count == 2 && !set_flags(vm, arguments->operands[1]))
        return EXIT_TROUBLE;
    bool may_differ = vm->is_ours && !vm->chosen;
    json_t *status = may_differ ? vm_call(vm, "getTimelineStatus", NULL) : NULL;
    json_t *flags = status || !may_differ ? get_flags(vm) : NULL;
    const json_t *available = json_object_get(flags, "availableStreams");
    for (size_t i = 0; i < json_array_size(available); i++) {
        const char *name = json_string_value(json_array_get(available, i));
        if (name)
            print_stream(name, flags, json_object_get(status, "isolates"));
    }
    json_decref(status);
    json_decref(flags);
    return flags ? EXIT_OK : EXIT_TROUBLE;
}

static ExitStatus run_streams(const Arguments *arguments) {
    return with_vm(arguments, show_or_set);
}

const Command streams_command = {
    .name = "streams",
    .summary = "show or set the streams of a running VM",
    .operands = "URI|PID [LIST]",
    .description =
        "Shows which streams are on in the VM whose service is at URI, which may be a\n"
        "Dart VM, or in the process PID. With a LIST, it first switches those on and the\n"
        "rest off. A list has commas between its names, or is \"all\" or \"none\".\n",
    .examples = "timeline streams http://127.0.0.1:8181/TOKEN/\n"
                "timeline streams 4182 GC,Compiler --isolate main\n",
    .min_operands = 1,
    .max_operands = 2,
    .options = {ISOLATE_OPTION},
    .run = run_streams,
};
