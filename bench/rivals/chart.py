"""Draws the race's figures: `race.py lodger pi deepagents hermes --json | chart.py > assets/race.svg`."""

import json
import sys

NAMES = {"lodger": "Lodger", "pi": "Pi", "deepagents": "Deep Agents", "hermes": "Hermes"}
PANELS = {
    "start_ms": ("Launch to first request", "{:,.0f} ms"),
    "resume_ms": ("The same, resuming 500 steps", "{:,.0f} ms"),
    "whole_run_s": ("500 steps, without the model's time", "{:,.1f} s"),
    "peak_mb": ("Peak memory in those steps", "{:,.0f} MB"),
}
WIDTH, HEIGHT, LABEL, BAR, ROW = 400, 150, 100, 210, 25  # of a panel, and of its parts


def panel(title: str, form: str, figures: dict[str, float]) -> list[str]:
    shapes = [f'<text y="12" font-weight="600">{title}</text>']
    for row, (name, figure) in enumerate(figures.items(), 1):
        length, y = max(BAR * figure / max(figures.values()), 2), ROW * row
        colour = "#0f766e" if name == "lodger" else "#b6bec8"
        shapes += [
            f'<text y="{y + 13}">{NAMES[name]}</text>',
            f'<rect x="{LABEL}" y="{y}" width="{length:.1f}" height="17" rx="2" fill="{colour}"/>',
            f'<text x="{LABEL + length + 6:.1f}" y="{y + 13}">{form.format(figure)}</text>',
        ]
    return shapes


def main() -> None:
    table = json.load(sys.stdin)
    size = f'width="{2 * WIDTH + 20}" height="{2 * HEIGHT + 20}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2937">')
    print(f'<rect {size} rx="6" fill="#fff"/>')
    for number, (key, (title, form)) in enumerate(PANELS.items()):
        shapes = panel(title, form, {name: table[name][key] for name in NAMES if name in table})
        corner = f"{20 + WIDTH * (number % 2)} {20 + HEIGHT * (number // 2)}"
        print(f'<g transform="translate({corner})">', *shapes, "</g>", sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main()
