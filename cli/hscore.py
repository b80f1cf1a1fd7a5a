"""`lecam hscore`: rank files of features by their H-score against one file of labels."""

import argparse
import math
import warnings
from collections.abc import Callable
from typing import Any

from ..core.display.sheet import format_table
from ..core.errors import InputError, warn
from ..core.settings import as_count
from ..problems.modal.h_score import HScore, HScoreAccumulator, aic_h_score, as_shrinkage
from .options import wants_progress
from .report import Report
from .tables import add_file_options, file_options

_SUFFIXES = {"k": "e3", "m": "e6", "b": "e9", "g": "e9"}

_COLUMNS: tuple[tuple[str, str, Callable[[Any], str]], ...] = (
    ("file", "model", str),
    ("parameters", "paras (M)", lambda count: f"{count / 1e6:.4g}"),
    ("h", "H", "{:.4f}".format),
    ("h_aic", "H_AIC", "{:.4f}".format),
    ("accuracy", "accuracy %", "{:g}".format),
    ("n_features", "features", str),
    ("noise", "noise", "{:.4f}".format),
    ("ceiling", "ceiling", "{:g}".format),
    ("shrinkage", "shrinkage", "{:.3g}".format),
)
SUMMARY = "rank sets of features by how well they could forecast the labels"
EXAMPLE = "lecam hscore vgg.npy resnet.npy --labels labels.csv --parameters 138.4M,25.6M"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("features", nargs="+", metavar="FEATURES", help=".npy or CSV, with one row per sample")
    add("--labels", required=True, metavar="FILE", help="the class of each sample")
    add("--column", metavar="COLUMN", help="which column of that file, if it has several")
    add("--parameters", metavar="N,...", help="each model's parameters, as in 4.3M, for H_AIC")
    add("--samples", type=int, metavar="N", help="training samples for H_AIC (default: the rows)")
    add("--accuracy", metavar="A,...", help="each model's accuracy in percent, to show beside H")
    add("--shrinkage", default="0", metavar="A", help="from 0 (default) to 1, or auto")
    add_file_options(parser, totals=False)


def run(args: argparse.Namespace) -> Report:
    parameters = _one_for_each(args.parameters, "--parameters", len(args.features))
    accuracies = _one_for_each(args.accuracy, "--accuracy", len(args.features))
    if any(count is not None and count != round(count) for count in parameters):
        raise InputError(f"--parameters {args.parameters} must be whole. Add M for millions.")
    if args.samples is not None:
        as_count(args.samples, "--samples")
    try:
        shrinkage = float(args.shrinkage)
    except ValueError:
        shrinkage = args.shrinkage
    as_shrinkage(shrinkage)

    models: list[dict[str, Any]] = []
    for path, count, accuracy in zip(args.features, parameters, accuracies, strict=True):
        score = _score(path, args, shrinkage)
        if models and score.n_samples != models[0]["n_samples"]:
            raise InputError(
                f"{path} has {score.n_samples:,} rows, but {args.features[0]} has "
                f"{models[0]['n_samples']:,}. Score every model on the same samples."
            )
        trained_on = args.samples or score.n_samples
        h_aic = None if count is None else aic_h_score(score.value, count, trained_on)
        model = {"file": path, "parameters": count and int(count), "h": score.value, "h_aic": h_aic}
        fields = ("n_samples", "n_features", "rank", "noise", "ceiling", "shrinkage")
        models.append(model | {"accuracy": accuracy} | {f: getattr(score, f) for f in fields})
    key, title = ("h", "H") if args.parameters is None else ("h_aic", "H_AIC")
    models.sort(key=lambda model: -model[key])
    columns = _COLUMNS if shrinkage else _COLUMNS[:-1]
    rows = [["-" if m[f] is None else show(m[f]) for f, _, show in columns] for m in models]
    n_classes, table = len(score.y_labels), format_table([name for _, name, _ in columns], rows)
    text = f"{score.n_samples:,} samples in {n_classes:,} classes, ranked by {title}\n\n{table}"
    return Report({"ranked_by": key, "n_classes": n_classes, "models": models}, text)


def _score(path: str, args: argparse.Namespace, shrinkage: float | str) -> HScore:
    """Score one file, with its name in any error or warning."""
    from ..formats.tables import read_features, read_labels

    options = file_options(args)
    features = read_features(path, options)
    try:
        labels = read_labels(args.labels, args.column, options, features)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            samples = HScoreAccumulator().update(features, labels, progress=wants_progress())
            score = samples.result(shrinkage=shrinkage)
    except InputError as error:
        raise InputError(f"Cannot score {path}: {error}") from None
    for warning in caught:
        message = str(warning.message).replace('shrinkage="auto"', "--shrinkage auto")
        warn(f"{path}: {message}", warning.category)
    return score


def _one_for_each(text: str | None, flag: str, n_files: int) -> list[float | None]:
    if text is None:
        return [None] * n_files
    cells = [cell.strip().lower().removesuffix("%") for cell in text.split(",")]
    try:
        numbers = [float(cell[:-1] + _SUFFIXES.get(cell[-1:], cell[-1:])) for cell in cells]
    except ValueError:
        numbers = []
    if len(numbers) != n_files or not all(0 <= number < math.inf for number in numbers):
        raise InputError(
            f"{flag} needs one number, 0 or more, for each file of features ({n_files} here), with "
            f"commas only between the numbers; got {text!r}."
        )
    return list(numbers)
