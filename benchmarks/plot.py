"""Draw the first table of `docs/performance.md`: jobs, peers and ratios."""

import re

from common import ROOT
from matplotlib.ticker import StrMethodFormatter

from lecam.figures.canvas import BLUE, new_figure, save_figure

PAGE, IMAGE = ROOT / "docs" / "performance.md", ROOT / "docs" / "images" / "performance.png"


def first_table() -> list[list[str]]:
    lines = re.findall(r"(?:^\|.*\n)+", PAGE.read_text("utf-8"), re.M)[0].splitlines()
    return [
        [cell.replace("`", "").strip() for cell in line.strip("|").split("|")] for line in lines[2:]
    ]


def main() -> None:
    rows = first_table()[::-1]
    figure = new_figure(9.0, 1.0 + 0.3 * len(rows))
    ax = figure.gca()
    for place, (_, peer, *_, text) in enumerate(rows):
        ratios = [float(number.replace(",", "")) for number in re.findall(r"\d[\d,.]*", text)]
        ax.plot(ratios, [place] * len(ratios), "o-", color=BLUE, lw=3)
        ax.annotate(peer, (max(ratios), place), (7, 0), textcoords="offset points", va="center")
    ax.set_yticks(range(len(rows)), [row[0] for row in rows])
    ax.axvline(1, color="black", lw=1)
    ax.set(xscale="log", xlabel="Times faster than the peer that is named", xlim=(0.5, 20_000))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    ax.grid(axis="x", alpha=0.3)
    save_figure(figure, IMAGE)


if __name__ == "__main__":
    main()
