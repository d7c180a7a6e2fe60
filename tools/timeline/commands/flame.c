#include "tools/timeline/commands/flame_svg.h"
#include "tools/timeline/commands/inquiry.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <unistd.h>

/* Each line repeats its whole stack, so the output grows with the square of the depth. */
enum {
    MAX_FOLDED_DEPTH = 1000
};

typedef ARRAY_OF(char) Line;

/* A semicolon would part the name in two. */
static bool write_folded_name(const char *bytes, size_t length, void *context) {
    Line *line = context;
    for (size_t i = 0; i < length; i++) {
        const char *text = bytes[i] == ';' ? "\\x3b" : &bytes[i];
        for (size_t size = bytes[i] == ';' ? 4 : 1; size != 0; size--)
            PUSH(*line, *text++);
    }
    return true;
}

static void print_folded(FILE *to, const void *context) {
    const Flame *flame = context;
    Line line = {0};
    Printer printer = {.write = write_folded_name, .context = &line};
    size_t lengths[MAX_FOLDED_DEPTH + 1] = {0}; /* of the line, before each level's name */
    size_t depth = 0;
    for (const TimelineProfileNode *node = flame->root->first_child; node;) {
        bool stands_for_more = depth + 1 == MAX_FOLDED_DEPTH && node->first_child;
        line.count = lengths[depth];
        if (depth != 0)
            PUSH(line, ';');
        if (stands_for_more)
            printer_add_harmless(&printer, FLAME_DEEPER, strlen(FLAME_DEEPER));
        else
            flame_add_label(&printer, flame, node);
        printer_flush(&printer);
        lengths[depth + 1] = line.count;
        uint64_t own = stands_for_more ? tree_node_of(node)->weight_ns : tree_node_of(node)->own_ns;
        if (own != 0) {
            OldTimes old = flame->old_times ? flame_old_times(flame, node) : (OldTimes){0};
            uint64_t before = stands_for_more ? old.weight_ns : old.own_ns;
            write_to_file(line.items, line.count, to);
            if (flame->old_times)
                print_to(to, " %" PRIu64, before);
            print_to(to, " %" PRIu64 "\n", own - before);
        }
        node = stands_for_more ? tree_skip(node, &depth) : tree_next(node, &depth);
    }
    heap_free(line.items);
}

/* A slip such as "-o run.json" would replace a trace with a picture. */
static bool names_another_format(const char *path) {
    static const char *const endings[] = {".json",       ".gz",  ".pftrace", ".timeline", ".pprof",
                                          ".cpuprofile", ".png", ".jpg",     ".jpeg",     ".pdf"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (string_ends_with(path, endings[i]))
            return true;
    }
    return false;
}

typedef struct Drawing {
    Inquiry base, inquiry;
    Comparison comparison;
} Drawing;

/* On failure it prints why. */
static bool find_tree(Drawing *drawing, const Arguments *arguments, const char *path) {
    Inquiry *inquiry = &drawing->inquiry;
    const char *base = option_value(arguments, "base");
    bool has_old_side = inquiry_for_old_side(&drawing->base, inquiry, arguments);
    if (!base && has_old_side)
        return inquiry_compare(&drawing->comparison, &drawing->base, inquiry, arguments->operands,
                               arguments->operand_count, arguments->operands,
                               arguments->operand_count);
    if (!base) {
        if (!inquiry_run(inquiry, arguments->operands, arguments->operand_count))
            return false;
        note_losses_and_thresholds(inquiry);
        return true;
    }
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (!inputs_are_distinct((const char *[]){base, arguments->operands[i]}, 2))
            return false;
    }
    return output_spares_inputs(path, &(Arguments){.operands = &base, .operand_count = 1}) &&
           inquiry_compare(&drawing->comparison, &drawing->base, inquiry, &base, 1,
                           arguments->operands, arguments->operand_count);
}

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

static ExitStatus draw(Drawing *drawing, const Arguments *arguments) {
    Inquiry *inquiry = &drawing->inquiry;
    const char *path = option_value(arguments, "output");
    bool folded = option_value(arguments, "folded") ||
                  (path && (string_ends_with(path, ".folded") || string_ends_with(path, ".txt")));
    if (!path && !folded && isatty(STDOUT_FILENO))
        return fail("name the picture with -o FILE.svg, or use --folded for text");
    path = path ? path : "-";
    if (!inquiry_read_options(inquiry, arguments) || !output_spares_inputs(path, arguments))
        return EXIT_TROUBLE;
    if (names_another_format(path))
        return fail("%s names another format; flame writes .svg, or .folded for text", path);
    inquiry->query.is_inverted = option_value(arguments, "inverted") != NULL;
    if (!find_tree(drawing, arguments, path))
        return EXIT_TROUBLE;
    TimelineProfile *tree = inquiry->answer->tree;
    char names[2 * sizeof inquiry->name + 8];
    (void)snprintf(names, sizeof names, "%s%s%s", file_name(drawing->base.name),
                   drawing->base.answer ? ", then " : "", file_name(inquiry->name));
    const char *title = option_value(arguments, "title");
    Flame flame = {.profile = tree,
                   .root = timeline_profile_root(tree),
                   .basis = &inquiry->answer->basis,
                   .old_times = drawing->comparison.old_times.items,
                   .has_namesake = find_namesakes(&tree->sites),
                   .title = title ? title : names,
                   .is_inverted = inquiry->query.is_inverted,
                   .shows_places = inquiry->query.parts_lines};
    if (flame.root->total_ns == 0)
        note("no %s in %s %s", inquiry->query.of == QUANTITY_TIME ? "span" : "sample",
             inquiry->name, inquiry->is_filtered ? "passes the filters" : "takes any time");
    ExitStatus status = output_print(path, folded ? print_folded : flame_print_svg, &flame);
    heap_free(flame.has_namesake);
    return status;
}

static ExitStatus run_flame(const Arguments *arguments) {
    Drawing drawing = {.inquiry = {.query = {.wants_tree = true, .skips_totals = true}}};
    ExitStatus status = draw(&drawing, arguments);
    comparison_free(&drawing.comparison);
    inquiry_free(&drawing.base);
    inquiry_free(&drawing.inquiry);
    return status;
}

const Command flame_command = {
    .name = "flame",
    .summary = "draw a flame graph",
    .operands = "FILE...",
    .description =
        "Draws the call tree as one SVG file that needs nothing else. In a browser, click\n"
        "a span to zoom in, and press / to search. Folded stacks, for other tools, give\n"
        "each stack's self time in nanoseconds, or its bytes. Several files, or a folder\n"
        "of them, are read as one trace.\n",
    .examples = "timeline flame run.timeline -o run.svg\n"
                "timeline flame run.timeline --stream GC --thread main -o gc.svg\n"
                "timeline flame run.timeline --inverted --exclude-file '[C]' -o callers.svg\n"
                "timeline flame run.timeline --of samples -o cpu.svg\n"
                "timeline flame after.timeline --base before.timeline -o change.svg\n"
                "timeline flame run.json --folded > run.folded\n",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = {{"output", 'o', "OUT", "the file to write, in place of standard output"},
                {"folded", 0, NULL,
                 "write folded stacks; an OUT that ends in .folded\nor .txt implies it"},
                {"title", 0, "TEXT", "the heading, in place of the file's name"},
                {"inverted", 0, NULL, "go from each span to its callers"},
                {"base", 0, "OLD", "colour each span by its change since this run"},
                OLD_SIDE_OPTIONS,
                QUERY_OPTIONS},
    .run = run_flame,
};
