#include "tools/timeline/analysis/analysis.h"
#include "tools/timeline/commands/flame_svg.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <unistd.h>

/* Each line repeats its whole stack, so the output grows with the square of the depth. */
enum {
    MAX_FOLDED_DEPTH = 1000
};

static void print_folded_name(FILE *to, TimelineText name) {
    if (name.length == 0)
        name = text_of(FLAME_NO_NAME);
    for (const char *semicolon; (semicolon = memchr(name.bytes, ';', name.length));) {
        uint32_t before = (uint32_t)(semicolon - name.bytes);
        print_harmless(to, name.bytes, before);
        print_to(to, "\\x3b");
        name = (TimelineText){semicolon + 1, name.length - before - 1, false};
    }
    print_harmless(to, name.bytes, name.length);
}

static void print_folded(FILE *to, const void *context) {
    const Flame *flame = context;
    TimelineText stack[MAX_FOLDED_DEPTH];
    size_t depth = 0;
    for (const TimelineProfileNode *node = flame->root->first_child; node;) {
        const TreeNode *weighed = tree_node_of(node);
        bool is_last_level = depth + 1 == MAX_FOLDED_DEPTH;
        uint64_t own = weighed->weight_ns - (is_last_level ? 0 : weighed->children_weight_ns);
        stack[depth] = is_last_level && node->first_child ? text_of(FLAME_DEEPER)
                                                          : tree_name_of(flame->profile, node);
        for (size_t i = 0; own != 0 && i <= depth; i++) {
            print_folded_name(to, stack[i]);
            if (i < depth)
                print_to(to, ";");
            else
                print_to(to, " %" PRIu64 "\n", own);
        }
        node = is_last_level ? tree_skip(node, &depth) : tree_next(node, &depth);
    }
}

/* After a hang or a crash, these may have taken most of the time. */
static void note_open_spans(const Analysis *analysis) {
    size_t count = 0;
    for (size_t i = 0; i < analysis->open.count; i++)
        count += slot_kind(analysis->open.items[i].slot) == TIMELINE_KIND_SPAN;
    if (count != 0)
        note("the own time of %zu unfinished span%s is not drawn; see `timeline report`", count,
             plural(count));
}

/* A slip such as "-o run.json" would replace a trace with a picture. */
static bool names_another_format(const char *path) {
    static const char *const endings[] = {".json", ".gz",  ".pftrace", ".timeline",
                                          ".png",  ".jpg", ".jpeg",    ".pdf"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (string_ends_with(path, endings[i]))
            return true;
    }
    return false;
}

static ExitStatus draw(Analysis *analysis, const Arguments *arguments) {
    const char *path = option_value(arguments, "output");
    bool folded = option_value(arguments, "folded") ||
                  (path && (string_ends_with(path, ".folded") || string_ends_with(path, ".txt")));
    if (!path && !folded && isatty(STDOUT_FILENO))
        return fail("name the picture with -o FILE.svg, or use --folded for text");
    path = path ? path : "-";
    if (!filter_read(&analysis->filter, arguments) || !output_spares_inputs(path, arguments))
        return EXIT_TROUBLE;
    if (names_another_format(path))
        return fail("%s names another format; flame writes .svg, or .folded for text", path);
    if (!analysis_run(analysis, arguments->operands[0]))
        return EXIT_TROUBLE;
    const char *slash = strrchr(analysis->input.name, '/');
    const char *title = option_value(arguments, "title");
    Flame flame = {analysis->profile, timeline_profile_root(analysis->profile),
                   title   ? title
                   : slash ? slash + 1
                           : analysis->input.name};
    if (flame.root->total_ns == 0)
        note("no finished span in %s %s", analysis->input.name,
             filter_is_set(&analysis->filter) ? "passes the filters" : "takes any time");
    note_open_spans(analysis);
    analysis_note_losses(analysis);
    return output_print(path, folded ? print_folded : flame_print_svg, &flame);
}

static ExitStatus run_flame(const Arguments *arguments) {
    Analysis analysis = {.wants_tree = true};
    ExitStatus status = draw(&analysis, arguments);
    analysis_free(&analysis);
    return status;
}

const Command flame_command = {
    .name = "flame",
    .summary = "draw a flame graph",
    .operands = "FILE",
    .description =
        "Draws the call tree as one SVG file that needs nothing else. In a browser, click\n"
        "a span to zoom in, and press / to search. Folded stacks, for other tools, give\n"
        "each stack's self time in nanoseconds.\n",
    .examples = "timeline flame run.timeline -o run.svg\n"
                "timeline flame run.timeline --stream GC --thread main -o gc.svg\n"
                "timeline flame run.json --folded > run.folded\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = {{"output", 'o', "OUT", "the file to write, in place of standard output"},
                {"folded", 0, NULL,
                 "write folded stacks; an OUT that ends in .folded\nor .txt implies it"},
                {"title", 0, "TEXT", "the heading, in place of the file's name"},
                FILTER_OPTIONS},
    .run = run_flame,
};
