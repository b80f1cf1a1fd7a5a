"""Programs written against lecam must keep working, so its names and signatures are pinned.

After adding to the interface, run this file as a script to rewrite the list.
"""

import dataclasses
import importlib
import inspect
from functools import cached_property
from pathlib import Path

from lecam.cli.program import build_parser

PINNED = Path(__file__).with_name("public_interface.txt")
MODULES = ("lecam", "lecam.figures", "lecam.learn", "lecam.problems", "lecam.solvers")


def signature(function):
    full = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in full.parameters.values() if p.name != "self"]
    return str(inspect.Signature(bare))


def describe(name, thing):
    if inspect.isfunction(thing):
        yield name + signature(thing)
    elif inspect.isclass(thing):
        if dataclasses.is_dataclass(thing) and not thing.__dataclass_params__.eq:
            fields = [f.name for f in dataclasses.fields(thing) if not f.name.startswith("_")]
            yield f"{name}: {' '.join(fields)}"
        else:
            yield name + (signature(thing.__init__) if "__init__" in vars(thing) else "")
        if {"Loss", "Divergence"} & {base.__name__ for base in thing.__mro__[1:]}:
            return  # their methods are pinned on the base class
        for member, value in sorted(vars(thing).items()):
            if not member.startswith("_") and inspect.isfunction(value):
                yield f"{name}.{member}{signature(value)}"
            elif not member.startswith("_") and isinstance(value, property | cached_property):
                yield f"{name}.{member}"


def interface():
    for path in MODULES:
        module = importlib.import_module(path)
        for name in sorted(module.__all__):
            yield from describe(f"{path}.{name}", getattr(module, name))
    for name, parser in build_parser()._actions[-1].choices.items():
        flags = [flag for action in parser._actions for flag in action.option_strings]
        yield f"lecam {name}: {' '.join(sorted(flags))}"


def test_the_interface_is_as_pinned():
    assert list(interface()) == PINNED.read_text().splitlines()


def test_nothing_is_exported_by_accident():
    for module in map(importlib.import_module, MODULES):
        own = {
            name
            for name, thing in vars(module).items()
            if not name.startswith("_") and getattr(thing, "__module__", "").startswith("lecam")
        }
        assert own <= set(module.__all__)


if __name__ == "__main__":
    PINNED.write_text("\n".join(interface()) + "\n")
