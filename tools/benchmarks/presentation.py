"""Shows rows as text, as a Markdown table and as an SVG chart."""

import html
import math

HEADINGS = ("Case", "Figure", "Ratio", "Target", "")
TEXT_WIDTHS = (58, 27, 34, 16, 0)


def rounded(number):
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def is_met(row):
    """None if the row has no target."""
    return row.target and row.target.is_met_by(row.value if row.ratio is None else row.ratio)


def cells(row):
    target = verdict = ""
    if row.target:
        target = (f"{'at most' if row.target.is_upper else 'at least'} {rounded(row.target.bound)}"
                  f"{'' if row.ratio is None else 'x'}")
        verdict = "met" if is_met(row) else "MISSED"
    ratio = "" if row.ratio is None else f"{row.ratio:,.2f}x {row.against}"
    if row.worst is not None:
        ratio += f" (worst {row.worst:,.2f}x)"
    figure = f"{rounded(row.value)} {row.unit}"
    if row.instructions is not None:
        figure += f", {row.instructions:,.0f} instructions"
    return row.name, figure, ratio, target, verdict


def text_line(texts):
    return " ".join(text.ljust(width) for text, width in zip(texts, TEXT_WIDTHS)).rstrip()


def markdown_table(rows):
    lines = [HEADINGS, ["---"] * len(HEADINGS), *map(cells, rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def bar_chart(title, bars):
    """Bars on one linear scale, from (name, ratio, is ours) triples."""
    width, left, right, top, pitch = 720, 280, 70, 44, 26
    height = top + pitch * len(bars) + 10
    scale = (width - left - right) / max(value for _, value, _ in bars)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
             'font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">',
             f"<title>{html.escape(title)}</title>",
             '<rect width="100%" height="100%" rx="6" fill="#ffffff"/>',
             f'<text x="14" y="26" font-size="15" font-weight="600">{html.escape(title)}</text>']
    for index, (name, value, is_ours) in enumerate(bars):
        y, length = top + pitch * index, math.ceil(value * scale)
        weight, colour = (600, "#0969da") if is_ours else (400, "#afb8c1")
        parts += [f'<g font-weight="{weight}">'
                  f'<text x="{left - 10}" y="{y + 14}" text-anchor="end">{html.escape(name)}</text>'
                  f'<rect x="{left}" y="{y}" width="{length}" height="19" rx="2" fill="{colour}"/>'
                  f'<text x="{left + length + 6}" y="{y + 14}">{value:.2f}x</text></g>']
    return "\n".join([*parts, "</svg>\n"])
