"""Pickles that outlive a change of layout.

An object is stored as the name of its kind and its fields by name. The kind is a public name, or a
phrase for a part such as a cost matrix. Kinds and fields are a stored format: a change to either
needs an entry in `formats/upgrades.py`.
"""

import copyreg
import dataclasses
import importlib
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Fields: TypeAlias = dict[str, Any]

BUILDERS: dict[str, Callable[..., Any]] = {}
"""For each kind, what makes an object from its fields as keywords."""


CLASSES: dict[str, type] = {}
"""The class of each kind that has one."""


def _rebuild(kind: str, fields: Fields) -> Any:
    """The one function that new pickles call."""
    if kind not in BUILDERS:  # importing the name registers it
        getattr(importlib.import_module("lecam.learn"), kind)
    return BUILDERS[kind](**fields)


_rebuild.__module__ = "lecam"


def record(kind: str, /, **fields: Any) -> tuple[Any, ...]:
    """What `__reduce__` gives for an object that is stored as these fields."""
    return _rebuild, (kind, fields)


def stored(kind: str | None = None) -> Callable[[type[T]], type[T]]:
    """Store a class as this kind, by default its own name. Subclasses are pickled as usual."""

    def register(cls: type[T]) -> type[T]:
        name = kind or cls.__name__
        fields_of: Callable[[Any], Fields]
        if issubclass(cls, Exception):
            fields_of, BUILDERS[name] = _error_fields, lambda args: cls(*args)
            # Dask replaces every exception's entry in copyreg with one that asks __reduce__.
            cls.__reduce__ = _reduce_error  # type: ignore[assignment,method-assign]
        elif issubclass(cls, tuple):
            fields_of, BUILDERS[name] = _tuple_fields, cls
        elif dataclasses.is_dataclass(cls) and all(f.init for f in dataclasses.fields(cls)):
            fields_of, BUILDERS[name] = held_fields, cls
        else:
            fields_of, BUILDERS[name] = _state, partial(_with_state, cls)
        CLASSES[name] = cls
        copyreg.pickle(cls, lambda part: record(name, **fields_of(part)))
        return cls

    return register


def publish(module: str) -> None:
    """Have pickles name all that a module exports by its public name."""
    names = vars(importlib.import_module(module))
    for name in names["__all__"]:
        if inspect.isclass(names[name]):
            stored()(names[name])
        else:
            BUILDERS[name], names[name].__module__ = names[name], module


def held_fields(instance: Any) -> Fields:
    """A dataclass's fields as it holds them, so that none is built on demand."""
    fields = dataclasses.fields(instance)
    return {field.name: object.__getattribute__(instance, field.name) for field in fields}


def _reduce_error(error: Exception) -> Any:
    kind = type(error).__name__
    is_own = CLASSES.get(kind) is type(error)
    return record(kind, **_error_fields(error)) if is_own else Exception.__reduce__(error)


def _error_fields(error: Any) -> Fields:
    return {"args": error.args}


def _tuple_fields(part: Any) -> Fields:
    return dict(part._asdict())


def _state(part: Any) -> Fields:
    return dict(part.__getstate__() or {})


def _with_state(cls: Any, /, **state: Any) -> Any:
    part = cls.__new__(cls)
    getattr(part, "__setstate__", vars(part).update)(state)
    return part
