"""Pickles that outlive a change of layout: new ones name only public paths, and old ones open."""

import copyreg
import importlib
import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

T = TypeVar("T")

MOVED = {
    "learn.storage": "learn",
    "learn.tables": "learn",
    "problems.assessment": "problems.decisions.assessment",
    "problems.bottleneck": "problems.groups.bottleneck",
    "problems.bound": "problems.information.bound",
    "problems.capacity": "problems.information.capacity",
    "problems.comparison": "problems.deficiency.comparison",
    "problems.curve": "problems.information.curve",
    "problems.feature_maps": "problems.maps.results",
    "problems.feature_scores": "problems.modal.feature_scores",
    "problems.features": "problems.maps.features",
    "problems.h_score": "problems.modal.h_score",
    "problems.layers": "problems.modal.layers",
    "problems.modes": "problems.modal.modes",
    "problems.moments": "problems.modal.moments",
    "problems.rate_distortion": "problems.information.rate_distortion",
    "problems.reconstruction": "problems.groups.reconstruction",
    "problems.risk": "problems.decisions.risk",
    "solvers.deficiency_programs": "problems.deficiency.programs",
    "solvers.rate_program": "problems.information.programs.rate",
    "solvers.source": "problems.information.sources.finite",
}
"""The modules that pickles of the first release name, and where their contents are now."""


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        package, _dot, path = name.partition(".")
        return ModuleSpec(name, self) if package == "lecam" and path in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        home = importlib.import_module(f"lecam.{MOVED[module.__name__.partition('.')[2]]}")
        vars(module).update({name: getattr(home, name) for name in dir(home) if name[0] != "_"})


sys.meta_path.append(_MovedModules())


def public(module: str) -> Callable[[T], T]:
    """Make pickles name this class or function by the module that exports it."""

    def move(thing: T) -> T:
        thing.__module__ = module
        return thing

    return move


def publish(module: str) -> None:
    """Apply `public` to all that a module exports."""
    for name in sys.modules[module].__all__:
        public(module)(getattr(sys.modules[module], name))


_STORED: dict[str, Any] = {}


def stored(kind: type[T]) -> type[T]:
    """Let an internal class sit inside a pickle. Its name and fields are then a stored format."""

    def reduce(part: Any) -> Any:
        if isinstance(part, tuple):
            return restore, (kind.__name__, *part)
        return restore, (kind.__name__,), part.__getstate__()

    _STORED[kind.__name__] = kind
    copyreg.pickle(kind, reduce)
    return kind


def restore(kind: str, *fields: Any) -> Any:
    """What a pickle calls to rebuild an internal part of a result. Programs need not call it."""
    return _STORED[kind].__new__(_STORED[kind], *fields)
