"""Draws each client's mean TTFT error against streams, on logarithmic axes."""

import math

COLOURS = ["#0b7a43", "#2563c9", "#c2570c", "#8a3fc4", "#c22743"]
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 720, 400, 80, 550, 56, 340


def draw(errors: dict[str, dict[int, float]]) -> str:
    """Return an SVG of errors, in milliseconds by client and number of streams."""
    sizes = {name: {n: max(abs(ms), 0.001) for n, ms in line.items()} for name, line in errors.items() if line}
    streams = sorted({n for line in sizes.values() for n in line})
    values = [ms for line in sizes.values() for ms in line.values()]
    low, high = math.floor(math.log10(min(values))), math.floor(math.log10(max(values))) + 1

    def x(n: int) -> float:
        return LEFT + 20 + (RIGHT - LEFT - 20) * math.log(n / streams[0]) / (math.log(streams[-1] / streams[0]) or 1)

    def y(ms: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (math.log10(ms) - low) / (high - low)

    def text(at_x: float, at_y: float, words: str, anchor: str = "start", colour: str = "#333") -> str:
        return f'<text x="{at_x:.0f}" y="{at_y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',
        text(LEFT, 28, "Error in the mean TTFT that each client reports (lower is better)"),
        text((LEFT + RIGHT) / 2, BOTTOM + 44, "Streams", "middle"),
        *(text(x(n), BOTTOM + 22, f"{n:,}", "middle") for n in streams),
    ]
    for power in range(low, high + 1):
        level = y(10**power)
        parts.append(f'<path d="M{LEFT} {level:.0f}H{RIGHT}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, level + 4, f"{10**power:,g} ms", "end"))

    label_y = 0.0
    colours = dict(zip(sizes, COLOURS))
    for name, line in sorted(sizes.items(), key=lambda item: -item[1][max(item[1])]):
        points = [(x(n), y(ms)) for n, ms in sorted(line.items())]
        path = " ".join(f"{px:.0f},{py:.0f}" for px, py in points)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colours[name]}" stroke-width="2"/>')
        parts += [f'<circle cx="{px:.0f}" cy="{py:.0f}" r="4" fill="{colours[name]}"/>' for px, py in points]
        label_y = max(points[-1][1] + 4, label_y + 16)  # clear of the label above
        parts.append(text(points[-1][0] + 12, label_y, name, colour=colours[name]))
    return "\n".join([*parts, "</svg>\n"])
