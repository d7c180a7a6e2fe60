/* Each box is an <svg> of its own, placed in percentages. So it clips its label and fills any
 * window with no script; the script only adds zoom and search, and holds nothing from the trace. */
#include "tools/timeline/commands/flame_svg.h"

#include "tools/timeline/commands/inquiry.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>

enum {
    MAX_LEVELS = 256,
    THINNEST_BOX = 20000, /* as a fraction of the whole */
    LABELLED_BOX = 60,    /* likewise: a thinner one shows no label until it is zoomed */
    ROW_HEIGHT = 20,
    HEADER_HEIGHT = 44,
    LEGEND_HEIGHT = 24,
    FOOTER_HEIGHT = 36,
    LEGEND_STREAMS = 8
};

static const char flame_style[] =
    "<style>\n"
    ":root{width:100%;background:#fcfbf9}\n"
    "text{font:12px system-ui,sans-serif;fill:#221d18;white-space:pre}\n"
    "#title{font-size:17px;font-weight:600}\n"
    "#hint{fill:#77706a}\n"
    "#boxes svg{cursor:pointer}\n"
    "#boxes rect{stroke:#fcfbf9;stroke-width:.6}\n"
    "#boxes .open rect{stroke:#221d18;stroke-width:2;stroke-dasharray:4 3}\n"
    "#boxes svg:hover rect{stroke:#221d18;stroke-width:2}\n"
    "#boxes text{pointer-events:none}\n"
    ".thin text,.outside{display:none}\n"
    ".below{opacity:.5}\n"
    ".found rect{fill:#e75fe0}\n"
    "</style>\n";

static const char flame_script[] =
    "<script><![CDATA[\n"
    "'use strict';\n"
    "const status = document.getElementById('status');\n"
    "const boxes = [...document.getElementById('boxes').children].map((node) => ({\n"
    "  node, y: +node.getAttribute('y'), name: node.querySelector('text').textContent,\n"
    "  x: parseFloat(node.getAttribute('x')), width: parseFloat(node.getAttribute('width'))}));\n"
    "const whole = status.textContent;\n"
    "let summary = whole;\n"
    "function zoom(to) {\n"
    "  for (const {node, x, y, width} of boxes) {\n"
    "    const shared = Math.min(x + width, to.x + to.width) - Math.max(x, to.x);\n"
    "    const isBelow = Math.abs(y - boxes[0].y) < Math.abs(to.y - boxes[0].y);\n"
    "    const shown = isBelow ? 100 : 100 * width / to.width;\n"
    "    node.classList.toggle('outside', shared < Math.min(width, to.width) / 2);\n"
    "    node.classList.toggle('below', isBelow);\n"
    "    node.classList.toggle('thin', shown * innerWidth / 100 < 20);\n"
    "    node.setAttribute('x', (isBelow ? 0 : 100 * (x - to.x) / to.width) + '%');\n"
    "    node.setAttribute('width', shown + '%');\n"
    "  }\n"
    "}\n"
    "function search(words) {\n"
    "  let found = 0, reached = 0, matched = false;\n"
    "  for (const {node, name, x, width} of boxes) {\n"
    "    const matches = words !== '' && name.toLowerCase().includes(words.toLowerCase());\n"
    "    node.classList.toggle('found', matches);\n"
    "    matched ||= matches;\n"
    "    if (matches && x + width / 2 > reached) [found, reached] = [found + width, x + width];\n"
    "  }\n"
    "  const result = matched ? `\"${words}\" takes ${found.toFixed(1)}%` : `no match for "
    "\"${words}\"`;\n"
    "  status.textContent = summary = words ? result : whole;\n"
    "}\n"
    "for (const box of boxes) {\n"
    "  const title = box.node.querySelector('title');\n"
    "  box.node.onclick = () => zoom(box);\n"
    "  box.node.onmouseenter = () => status.textContent = title.textContent;\n"
    "  box.node.onmouseleave = () => status.textContent = summary;\n"
    "}\n"
    "boxes[0].node.scrollIntoView({block: 'center'});\n"
    "addEventListener('keydown', (event) => {\n"
    "  if (event.key === 'Escape') { zoom(boxes[0]); search(''); }\n"
    "  if (event.key === '/') { event.preventDefault(); search(prompt('Find spans') || ''); }\n"
    "});\n"
    "]]></script>\n";

typedef struct Box {
    const TimelineProfileNode *node;
    size_t level; /* the root's is 0 */
    uint64_t offset_ns;
} Box;

typedef struct Picture {
    const Flame *flame;
    FILE *to;
    ARRAY_OF(Box) boxes;
    size_t levels, too_thin;
    const char *streams[LEGEND_STREAMS]; /* equal texts of one profile have one address */
    size_t stream_count;
} Picture;

/* ---- Text ---- */

/* A Printer gives it whole characters, none of them a control character. */
static bool write_as_markup(const char *bytes, size_t length, void *to) {
    for (size_t i = 0; i < length; i++) {
        bool is_noncharacter = length - i >= 3 && memcmp(bytes + i, "\xef\xbf", 2) == 0 &&
                               (unsigned char)bytes[i + 2] >= 0xbe; /* XML forbids these two */
        if (is_noncharacter) {
            print_to(to, "&#xfffd;");
            i += 2;
        } else if (bytes[i] == '<' || bytes[i] == '>' || bytes[i] == '&') {
            print_to(to, "&%s;", bytes[i] == '<' ? "lt" : bytes[i] == '>' ? "gt" : "amp");
        } else {
            (void)fputc(bytes[i], to);
        }
    }
    return true;
}

static void print_escaped(FILE *to, TimelineText text) {
    Printer printer = {.write = write_as_markup, .context = to};
    printer_add_harmless(&printer, text.bytes, text.length);
    printer_flush(&printer);
}

void flame_add_label(Printer *printer, const Flame *flame, const TimelineProfileNode *node) {
    printer_add_label(printer, tree_site_of(flame->profile, node),
                      flame->shows_places || flame->has_namesake[tree_node_of(node)->site]);
}

/* ---- Layout ---- */

static size_t place_in_legend(const Picture *picture, const char *stream) {
    size_t place = 0;
    while (place < picture->stream_count && picture->streams[place] != stream)
        place++;
    return place;
}

static void lay_out(Picture *picture) {
    uint64_t whole = picture->flame->root->total_ns;
    uint64_t next_offset[MAX_LEVELS + 2] = {0};
    size_t level = 0;
    for (const TimelineProfileNode *node = picture->flame->root; node;) {
        uint64_t weight = tree_node_of(node)->weight_ns;
        bool is_drawn = level == 0 || weight > whole / THINNEST_BOX;
        if (is_drawn) {
            PUSH(picture->boxes, (Box){node, level, next_offset[level]});
            picture->levels = GREATER(picture->levels, level + 1);
            next_offset[level + 1] = next_offset[level];
            if (level != 0 && picture->stream_count < LEGEND_STREAMS &&
                place_in_legend(picture, node->stream) == picture->stream_count)
                picture->streams[picture->stream_count++] = node->stream;
        }
        picture->too_thin += !is_drawn && weight != 0;
        next_offset[level] += weight;
        node = is_drawn && level < MAX_LEVELS ? tree_next(node, &level) : tree_skip(node, &level);
    }
}

/* ---- Drawing ---- */

/* A hue for each stream, and a shade of it for each name. */
static void print_fill(const Picture *picture, const char *stream, const char *name) {
    static const uint8_t colours[LEGEND_STREAMS + 1][3] = {
        {245, 166, 88},  {126, 184, 232}, {140, 204, 140}, {240, 132, 124}, {186, 160, 226},
        {236, 208, 100}, {116, 204, 196}, {232, 160, 196}, {200, 194, 186}};
    const uint8_t *base = colours[stream ? place_in_legend(picture, stream) : LEGEND_STREAMS];
    uint32_t hash = 0;
    for (; *name; name++)
        hash = (hash + (unsigned char)*name) * 0x9e3779b1U;
    unsigned paler = (hash >> 16) % 40;
    print_to(picture->to, " fill=\"#");
    for (size_t i = 0; i < 3; i++) {
        unsigned level = base[i];
        if (i == 1 && stream &&
            picture->stream_count == 1) /* no hue is needed to tell streams apart */
            level = 120 + (hash >> 24) % 90;
        print_to(picture->to, "%02x", level + (255 - level) * paler / 100);
    }
    print_to(picture->to, "\"");
}

/* Red has grown and blue has shrunk: the deeper, the more. A doubling is nearly as deep as any. */
static void print_change_fill(FILE *to, uint64_t before, uint64_t after) {
    static const uint8_t even[3] = {228, 224, 218}, grown[3] = {232, 72, 60},
                         shrunk[3] = {64, 140, 232};
    double change = 1 - (double)LESSER(before, after) / (double)GREATER(GREATER(before, after), 1);
    double depth = 1 - (1 - change) * (1 - change);
    const uint8_t *full = after > before ? grown : shrunk;
    print_to(to, " fill=\"#");
    for (size_t i = 0; i < 3; i++)
        print_to(to, "%02x", (unsigned)(even[i] + (full[i] - even[i]) * depth));
    print_to(to, "\"");
}

static void print_change(FILE *to, Quantity of, uint64_t before, uint64_t after) {
    print_to(to, "%s, then %s", amount_text(of, before).text, amount_text(of, after).text);
    if (before != 0 && after != 0)
        print_to(to, " (%+.1f%%)", 100 * ((double)after - (double)before) / (double)before);
    else if (before != after)
        print_to(to, " (%s)", before == 0 ? "new" : "gone");
}

static void print_figures(const Picture *picture, const TreeNode *node, double share,
                          bool stands_for_more) {
    FILE *to = picture->to;
    const TimelineProfileNode *shown = &node->shown;
    Quantity of = picture->flame->basis->of;
    if (picture->flame->old_times) {
        OldTimes old = flame_old_times(picture->flame, shown);
        print_change(to, of, old.weight_ns, node->weight_ns - old.weight_ns);
        if (!stands_for_more && !picture->flame->is_inverted) {
            print_to(to, "; self ");
            print_change(to, of, old.own_ns, node->own_ns - old.own_ns);
        }
    } else {
        print_to(to, "%s (%.2f%%)", amount_text(of, node->weight_ns).text, share);
        if (!stands_for_more && of != QUANTITY_TIME)
            print_to(to, ", self %s, %" PRIu64 " sample%s", amount_text(of, shown->self_ns).text,
                     shown->count, plural(shown->count));
        else if (!stands_for_more && (shown->count != 0 || node->open_count == 0))
            print_to(to, ", self %s, count %" PRIu64 ", longest %s",
                     duration_text(shown->self_ns).text, shown->count,
                     duration_text(shown->max_ns).text);
    }
    if (node->open_count != 0)
        print_to(to, ", %" PRIu64 " still open: %s", node->open_count,
                 duration_text(node->open_ns).text);
}

static void print_box(const Picture *picture, Box box) {
    FILE *to = picture->to;
    const Flame *flame = picture->flame;
    const TreeNode *node = tree_node_of(box.node);
    uint64_t whole = flame->root->total_ns;
    double share = whole != 0 ? 100 * (double)node->weight_ns / (double)whole : 100;
    bool stands_for_more = box.level == 0 || (box.level == MAX_LEVELS && box.node->first_child);
    Site site = *tree_site_of(flame->profile, box.node);
    if (stands_for_more)
        site = (Site){.name = text_of(box.level == 0 ? "all" : FLAME_DEEPER)};
    /* Either way, callers go below what they call. */
    size_t row = flame->is_inverted ? box.level : picture->levels - 1 - box.level;
    print_to(to,
             "<svg x=\"%.5f%%\" y=\"%zu\" width=\"%.5f%%\" height=\"%d\" class=\"%s%s\"><title>",
             whole != 0 ? 100 * (double)box.offset_ns / (double)whole : 0, row * ROW_HEIGHT, share,
             ROW_HEIGHT - 1, node->weight_ns < whole / LABELLED_BOX ? "thin" : "",
             node->open_count != 0 ? " open" : "");
    Printer printer = {.write = write_as_markup, .context = to};
    printer_add_name(&printer, &site);
    printer_add_source(&printer, &site);
    printer_flush(&printer);
    print_to(to, ": ");
    print_figures(picture, node, share, stands_for_more);
    print_to(to, "</title><rect width=\"100%%\" height=\"100%%\" rx=\"2\"");
    if (flame->old_times) {
        uint64_t before = flame_old_times(flame, box.node).weight_ns;
        print_change_fill(to, before, node->weight_ns - before);
    } else {
        print_fill(picture, box.level == 0 ? NULL : box.node->stream, site.name.bytes);
    }
    print_to(to, "/><text x=\"4\" y=\"14\">");
    if (stands_for_more)
        printer_add_name(&printer, &site);
    else
        flame_add_label(&printer, flame, box.node);
    printer_flush(&printer);
    print_to(to, "</text></svg>\n");
}

static void print_change_legend(FILE *to) {
    static const struct {
        uint64_t before, after;
        const char *meaning;
    } keys[] = {
        {1, 0, "gone"}, {4, 3, "25% less"}, {1, 1, "the same"}, {4, 5, "25% more"}, {0, 1, "new"}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        print_to(to, "<tspan");
        print_change_fill(to, keys[i].before, keys[i].after);
        print_to(to, ">&#x25a0;</tspan> %s    ", keys[i].meaning);
    }
    print_to(to, "Widths are of both runs together.    ");
}

static void print_header(const Picture *picture) {
    FILE *to = picture->to;
    print_to(to, "<text id=\"title\" x=\"1%%\" y=\"26\">");
    print_escaped(to, text_of(picture->flame->title));
    print_to(to, "</text>\n<text id=\"hint\" x=\"99%%\" y=\"26\" text-anchor=\"end\">"
                 "Click to zoom, / to search, Esc to reset</text>\n");
}

static void print_legend(const Picture *picture, size_t top) {
    FILE *to = picture->to;
    print_to(to, "<text x=\"1%%\" y=\"%zu\">", top + 16);
    if (picture->flame->old_times)
        print_change_legend(to);
    for (size_t i = 0;
         !picture->flame->old_times && picture->stream_count > 1 && i < picture->stream_count;
         i++) {
        print_to(to, "<tspan");
        print_fill(picture, picture->streams[i], "");
        print_to(to, ">&#x25a0;</tspan> ");
        print_escaped(to, text_of(*picture->streams[i] ? picture->streams[i] : "(no stream)"));
        print_to(to, "    ");
    }
    if (picture->flame->is_inverted)
        print_to(to, "Below each span are its callers.");
    print_to(to, "</text>\n");
}

/* Says what the picture rests on. */
static void print_summary(const Picture *picture) {
    FILE *to = picture->to;
    const Flame *flame = picture->flame;
    Quantity of = flame->basis->of;
    uint64_t before = flame->old_times ? flame->old_times[TREE_ROOT].weight_ns : 0;
    if (flame->old_times)
        print_change(to, of, before, flame->root->total_ns - before);
    else if (of == QUANTITY_TIME)
        print_to(to, "%s", duration_text(flame->root->total_ns).text);
    if (of == QUANTITY_TIME)
        print_to(to, " in spans");
    else
        print_to(to, "%s%s", flame->old_times ? "; now " : "", samples_text(flame->basis).text);
    if (picture->too_thin != 0)
        print_to(to, "; %zu too thin to draw", picture->too_thin);
    if (flame->basis->samples_near_loss != 0)
        print_to(to, "; %" PRIu64 " may lack spans, which were lost",
                 flame->basis->samples_near_loss);
    if (of == QUANTITY_TIME && basis_lost_events(flame->basis) != 0)
        print_to(to, "; times in which events were lost are left out");
    for (size_t i = 0; i < flame->basis->streams.count; i++) {
        const StreamBasis *stream = &flame->basis->streams.items[i];
        if (stream->threshold_ns != 0) {
            print_to(to, "; no span under %s in ", duration_text(stream->threshold_ns).text);
            print_escaped(to, stream->name);
        }
    }
}

void flame_print_svg(FILE *to, const void *flame) {
    Picture picture = {.flame = flame, .to = to};
    lay_out(&picture);
    size_t boxes_height = picture.levels * ROW_HEIGHT;
    size_t height = HEADER_HEIGHT + boxes_height + LEGEND_HEIGHT + FOOTER_HEIGHT;
    print_to(to,
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
             "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1200\" height=\"%zu\">\n%s"
             "<rect width=\"100%%\" height=\"100%%\" fill=\"#fcfbf9\"/>\n",
             height, flame_style);
    print_header(&picture);
    /* A browser opens a tall picture at its root, so the legend goes there. */
    bool is_inverted = picture.flame->is_inverted;
    print_legend(&picture, HEADER_HEIGHT + (is_inverted ? 0 : boxes_height));
    print_to(to, "<svg id=\"boxes\" x=\"1%%\" y=\"%d\" width=\"98%%\" height=\"%zu\">\n",
             HEADER_HEIGHT + (is_inverted ? LEGEND_HEIGHT : 0), boxes_height);
    for (size_t i = 0; i < picture.boxes.count; i++)
        print_box(&picture, picture.boxes.items[i]);
    print_to(to, "</svg>\n<text id=\"status\" x=\"1%%\" y=\"%zu\">", height - 14);
    print_summary(&picture);
    print_to(to, "</text>\n%s</svg>\n", flame_script);
    heap_free(picture.boxes.items);
}
