"""How data that an earlier release stored becomes today's.

The pickles of 9ecde30 and a140510 name classes by the modules that held them, and those of a140510
also call `lecam.restore`. Here each such path gives just those names, as stand-ins that rebuild
today's objects. Pickle asks for them by import, so there is no other way to hear of it.
"""

import sys
from abc import ABC
from collections.abc import Callable, Collection
from dataclasses import MISSING, fields
from fractions import Fraction
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .. import problems
from ..core.inputs import is_sparse
from ..core.losses import TiltedLoss
from ..core.pickles import CLASSES, _rebuild
from ..core.results import Result

ONE_MAP = 1
"""The first version of a map's JSON file. One column's map is still written in it."""

_OLD_PATHS = {
    "lecam.learn.estimators": "FeatureGrouper ModalFeatures",
    "lecam.learn.grouping": "Grouping",
    "lecam.learn.validation": "HeldOutRisk NoiseFloor",
    "lecam.problems.assessment": "Assessment",
    "lecam.problems.bottleneck": "Bottleneck BottleneckCurve",
    "lecam.problems.bound": "DistortionBound",
    "lecam.problems.capacity": "Capacity",
    "lecam.problems.comparison": "BlackwellOrder Comparison SufficientStatistic",
    "lecam.problems.curve": "RateDistortionCurve",
    "lecam.problems.decisions.minimax.actions": (
        "Forecasts NumericalForecasts LogForecasts KernelForecasts Estimates"
    ),
    "lecam.problems.decisions.minimax.programs": "MatrixProgram ContinuumProgram",
    "lecam.problems.deficiency": "Deficiency feature_deficiency",
    "lecam.problems.feature_maps": "DeficiencyFloor FeatureMap FeaturePath",
    "lecam.problems.feature_scores": "HScoreBounds",
    "lecam.problems.h_score": "HScore HScoreAccumulator",
    "lecam.problems.information.sources": "",
    "lecam.problems.information.sources.units": "Units",
    "lecam.problems.layers": "HiddenLayer SoftmaxLayer",
    "lecam.problems.modes": "Modes",
    "lecam.problems.moments": "Moments",
    "lecam.problems.rate_distortion": "RateDistortion",
    "lecam.problems.reconstruction": "Chain Reconstruction",
    "lecam.problems.risk": "BayesAct",
    "lecam.solvers.deficiency_programs": "DecoderProgram EncoderProgram",
    "lecam.solvers.rate_program": "RateProgram",
    "lecam.solvers.source": "Source",
}
"""The names that old pickles look for where they no longer are."""

_TUPLES = {
    "Labelled": ("labelled table", "values rows columns"),
    "Entries": ("sparse matrix", "shape rows columns values"),
    "Moments": ("moments", "classes counts origin exponents sums scatter factored"),
    "Output": ("grouper output", "sources grouping names values"),
    "Candidate": (None, "table order recipe grouping"),
    "Order": (None, "inside spans"),
    "PackedSplit": (None, "cells train test overlap"),
    "ColumnFit": (None, "candidate span evidence"),
    "Goal": (None, "weights limits"),
    "Constraint": (None, "matrix limit name"),
}
"""For the parts that were stored by position: today's kind, if they have one, and their fields."""

_KINDS = {
    "CostMatrix": "cost matrix",
    "ZeroOneLoss": "zero-one loss",
    "_ZeroOneMatrix": "zero-one loss",
    "LogLoss": "log loss",
    "BrierLoss": "Brier loss",
    "JensenShannon": "jensen-shannon",
    "Triangular": "triangular",
    "PiecewiseLinear": "piecewise-linear f",
    "UserDivergence": "sampled f",
}
"""Today's kinds of the parts that were stored by the names of their classes."""


def map_record(record: dict[str, Any]) -> dict[str, Any]:
    """A map of version 1 as a grouper holds it, with its categories and groups in two lists."""
    if not isinstance(groups := record.get("groups"), dict):
        raise TypeError("its groups must be an object from category to group.")
    return record | {"categories": list(groups), "groups": list(groups.values())}


def _decoder_program(target: Any, guess: Any, **_: Any) -> Any:
    flows = (guess.toarray() if is_sparse(guess) else guess).T
    flows[~flows.any(axis=1), 0] = 1.0
    return problems.decoder_program(target, flows / flows.sum(axis=1, keepdims=True))


def _rate_program(source: Any, f: Any, goal: Any = None, **first: Any) -> Any:
    """Its goal was stored in standard units, which the first release scaled otherwise."""
    if goal is None:
        build = partial(
            problems.rate_distortion_program, source.given_prior, source.given_loss, f=f
        )
        origin, scale, given, level = source.offset, source.scale, first["given"], first["level"]
    else:
        prior, loss, _, limits, output = (*source.arguments, (), None)[:5]
        pairs = [(one.matrix, one.limit) for one in limits or ()]
        build = partial(
            problems.rate_distortion_program,
            prior,
            loss,
            f=f,
            constraints=pairs,
            output_prior=output,
        )
        origin, scale = (units := vars(build(slope=0))["source"].units).origin, units.scale
        levels = {"distortion": goal.limits[1], "slope": goal.weights[1], "rate": goal.limits[0]}
        given = "distortion" if goal.limits[1] < np.inf else "slope" if goal.weights[0] else "rate"
        level = levels[given]
    distortion = Fraction(origin) + Fraction(scale) * Fraction(level)
    return build(
        **{given: {"distortion": distortion, "slope": level / scale, "rate": level}[given]}
    )


def _matrix_minimax(form: Any, forbidden: Any, least: Any, units: Any, **_: Any) -> Any:
    loss = np.where(forbidden, np.inf, form.costs * units.scale + least.max())
    return problems.minimax_program(form.likelihoods, loss)


def _continuum_minimax(likelihoods: Any, tilt: Any, actions: Any, **_: Any) -> Any:
    return problems.minimax_program((likelihoods / tilt).T, TiltedLoss(actions.loss, tilt))


_PROGRAMS: dict[str, Callable[..., Any]] = {
    "DecoderProgram": _decoder_program,
    "EncoderProgram": problems.encoder_program,
    "RateProgram": _rate_program,
    "MatrixProgram": _matrix_minimax,
    "ContinuumProgram": _continuum_minimax,
}


class _StandIn(ABC):  # noqa: B024  (it must have the layout of a Program, to turn into one)
    """Gives today's object for an old class, or else holds that class's state."""

    def __new__(cls, *parts: Any) -> Any:
        if cls.__name__ in _KINDS:
            return object.__new__(CLASSES[_KINDS[cls.__name__]])
        if cls.__name__ not in _TUPLES:
            return super().__new__(cls)
        kind, names = _TUPLES[cls.__name__]
        named = dict(zip(names.split(), parts, strict=False))
        return SimpleNamespace(**named) if kind is None else _rebuild(kind, named)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if type(self).__name__ in _PROGRAMS:
            program = _PROGRAMS[type(self).__name__](**state)
            self.__class__, state = type(program), vars(program)
        vars(self).update(state)


def estimator_state(state: dict[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    """Both releases stored an estimator's attributes side by side, and 9ecde30 had fewer."""
    if state.keys() == {"parameters", "record"}:
        return state
    record = {name: value for name, value in state.items() if name not in parameters}
    if "n_features_in_" in record:
        record.setdefault("_crossings", ())
    if "groupings_" in record:
        record["_training"] = [_column_record(fit) for fit in record.pop("_fits", ())]
    given = {name: state[name] for name in parameters if name in state}
    return {"parameters": given, "record": record}


def _column_record(fit: Any) -> dict[str, Any]:
    candidate, has_folds = fit.candidate, isinstance(fit.evidence, list)
    settings, target = ("loss", "smoothing", "min_share", "monotone"), {}
    if fit.span is not None:
        target = {"family": "squared", "span": fit.span, "variance": candidate.recipe.variance}
    return {
        "counts": candidate.table.values,
        "posteriors": candidate.grouping.posteriors,
        "target": {"classes": candidate.table.columns, **target},
        "exact": False,
        "bins": candidate.order and candidate.order.spans,
        "n_groups": candidate.recipe.n_groups,
        "settings": {name: getattr(candidate.recipe, name) for name in settings},
        "gain": None if has_folds else fit.evidence,
        "folds": list(map(vars, fit.evidence)) if has_folds else [],
    }


def _fill_in(result: Result, state: dict[str, Any]) -> None:
    """A stored result may be older than some of its fields."""
    makers = {field.name: field.default_factory for field in fields(result)}
    vars(result).update({name: make() for name, make in makers.items() if make is not MISSING})
    vars(result).update(state)


def _old_name(path: str, name: str) -> Any:
    if (path, name) == ("lecam", "restore"):
        return lambda kind, *parts: type(kind, (_StandIn,), {})(*parts)
    if name not in _OLD_PATHS.get(path, "").split():
        raise AttributeError(f"module {path!r} has no attribute {name!r}")
    homes = (sys.modules[home] for home in ("lecam", "lecam.learn"))
    home = next((home for home in homes if name in home.__all__), None)
    return type(name, (_StandIn,), {}) if home is None else getattr(home, name)


class _OldPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _OLD_PATHS else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_old_name, module.__name__)


def open_old_pickles() -> None:
    """Let `pickle.load` find the old names, in the modules that remain and in those that went."""
    Result.__setstate__ = _fill_in  # type: ignore[attr-defined]
    sys.meta_path.append(finder := _OldPaths())
    for path in {"lecam", *_OLD_PATHS} & sys.modules.keys():
        finder.exec_module(sys.modules[path])
