"""Computing and writing all the papers' figures."""

from pathlib import Path

from ..core.errors import InputError
from ..core.files import PathLike, check_writable, write_csv
from ..core.parallel import track
from ..core.settings import as_choice
from .canvas import save_figure
from .figure_1 import figure_1
from .rate_figures import figure_2, figure_2_best_f, figure_3
from .xu_figures import xu_figure_4, xu_figure_6

FORMATS = ("png", "pdf", "svg")

FIGURES = {
    "figure-1": figure_1,
    "figure-2": figure_2,
    "figure-2-best-f": figure_2_best_f,
    "figure-3": figure_3,
    "xu-figure-4": xu_figure_4,
    "xu-figure-6": xu_figure_6,
}


def write_paper_figures(
    folder: PathLike, *, progress: bool = False, format: str = "png"
) -> list[Path]:
    """Compute each figure of the two papers, and write it with its numbers as CSV.

    `format` is `"png"`, or for print `"pdf"` or `"svg"`. The folder is made if need be. Returns
    the paths written.
    """
    suffixes = as_choice(format, "format", FORMATS), "csv"
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    files = {name: [Path(folder, f"{name}.{end}") for end in suffixes] for name in FIGURES}
    written = [path for pair in files.values() for path in pair]
    for path in written:
        check_writable(path)
    for name, (picture, numbers) in track(files.items(), "Figures", progress):
        figure, header, rows = FIGURES[name]()
        save_figure(figure, picture)
        write_csv(numbers, header, rows)
    return written
