"""The public modules export what they list, and each name leads a reader to its source."""

import importlib
import inspect

import pytest

PUBLIC = ("lecam", "lecam.figures", "lecam.learn", "lecam.problems", "lecam.solvers")
each_module = pytest.mark.parametrize("module", [*map(importlib.import_module, PUBLIC)], ids=PUBLIC)


@each_module
def test_nothing_is_exported_by_accident(module):
    own = {
        name
        for name, thing in vars(module).items()
        if not name.startswith("_") and getattr(thing, "__module__", "").startswith("lecam")
    }
    assert own <= set(module.__all__)


@each_module
def test_every_public_name_shows_its_source(module):
    for name in module.__all__:
        source = inspect.getsource(getattr(module, name))
        assert f"def {name}(" in source or f"class {name}" in source
