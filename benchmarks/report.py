"""Cells as a Markdown table and as a bar chart."""

from html import escape

from contest import Cell

# A cell that is ahead also holds if it comes this near one of the machine's limits.
BANDWIDTH_SHARE = 0.9
MULTIPLY_SHARE = 0.8


def verdict(cell: Cell, target: float) -> str:
    if cell.ratio >= target:
        return "met"
    is_at_limit = cell.bandwidth_share >= BANDWIDTH_SHARE or cell.multiply_share >= MULTIPLY_SHARE
    return "at the limit" if cell.ratio > 1 and is_at_limit else "**short**"


def nearer_limit(cell: Cell) -> str:
    share, name = max((cell.bandwidth_share, "read"), (cell.multiply_share, "multiply"))
    return f"{share:.0%} {name}" if share else ""


def print_table(cells: list[Cell], target: float | None = None) -> None:
    titles = ["Model", "Test", "Quern", "Fastest peer", "Its speed", "Ratio", "Of the limit"]
    rules = ["---", "---", "---:", "---", "---:", "---:", "---:"]
    rows = [titles + [f"Goal of {target}x"], rules + ["---"]]
    for cell in cells:
        figures = [f"{cell.speed:.1f}", cell.peer, f"{cell.peer_speed:.1f}", f"{cell.ratio:.2f}x", nearer_limit(cell)]
        rows.append([cell.model, cell.test, *figures, verdict(cell, target or 0)])
    for row in rows:
        print("| " + " | ".join(row if target else row[:-1]) + " |")


def bar_chart(groups: list[tuple[str, float, list[Cell]]]) -> str:
    """An SVG with a bar for each cell's ratio. A group is a title, its goal and its cells."""
    left, width, line = 270, 760, 16
    scale = (width - left - 50) / max(max(goal, *(cell.ratio for cell in cells)) for _, goal, cells in groups)
    shapes = ['<text x="8" y="18">Speed over the fastest peer. Solid line: the peer. Dashed line: the goal.</text>']
    y = 24
    for title, goal, cells in groups:
        y += line + 10
        shapes.append(f'<text x="8" y="{y - 4}" font-weight="bold">{escape(title)}</text>')
        top = y
        for cell in cells:
            shapes += [
                f'<text x="{left - 8}" y="{y + 12}" text-anchor="end">{escape(f"{cell.model}, {cell.test}")}</text>',
                f'<rect x="{left}" y="{y + 2}" width="{cell.ratio * scale:.0f}" height="{line - 4}" fill="#5b9bd5"/>',
                f'<text x="{left + max(cell.ratio, goal) * scale + 6:.0f}" y="{y + 12}">{cell.ratio:.2f}x</text>',
            ]
            y += line
        for ratio, dashes in ((1, "none"), (goal, "3")):
            shapes.append(
                f'<path d="M{left + ratio * scale:.0f} {top}V{y}" stroke="#222" stroke-dasharray="{dashes}"/>'
            )
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {y + 8}" style="font:12px sans-serif">'
    return "\n".join([frame, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])
