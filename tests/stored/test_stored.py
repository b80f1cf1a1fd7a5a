"""What a release stored opens whole, and what is stored today names nothing internal."""

import copyreg
import importlib
import io
import json
import pickle
import pickletools
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import samples

import lecam
from lecam import learn
from lecam.cli import main

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/objects.pickle"))
each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)


def each_file(pattern):
    paths = sorted(HERE.glob(f"*/{pattern}"))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def check_holds(found, expected, path="objects"):
    """All that was expected is there. Fields that have been added since are passed over."""
    if isinstance(expected, dict):
        for name, part in expected.items():
            check_holds(found[name], part, f"{path}.{name}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), path
        for place, pair in enumerate(zip(found, expected, strict=True)):
            check_holds(*pair, f"{path}[{place}]")
    else:
        assert found == pytest.approx(expected, abs=1e-6, nan_ok=True), path


def load(folder):
    return pickle.loads((folder / "objects.pickle").read_bytes())


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def check_contents(stored, folder):
    """A gain that `fit` did not store is cross-validated on demand, by today's method."""
    found, expected = samples.contents(stored), read_json(folder / "contents.json")
    for name, read in expected["estimators"].items():
        if "summary" in read:
            grouper = stored["estimators"][name]
            then = pd.DataFrame(read.pop("summary")).set_index("column")
            now = grouper.summary().loc[then.index]
            assert now[["kind", "groups"]].to_dict() == then[["kind", "groups"]].to_dict()
            for column, fit in zip(grouper._names(), grouper._fits, strict=True):
                noise = 0 if fit.known_gain else max(fit.gain().error, 0.01)
                assert abs(now["gain"][column] - then["gain"][column]) < noise + 1e-6
    check_holds(found, expected)


@each_release
def test_stored_objects_open_whole(folder):
    stored = load(folder)
    assert all(repr(part) for kind in ("results", "losses", "programs") for part in stored[kind])
    check_contents(stored, folder)


@each_release
def test_stored_objects_can_be_stored_again(folder):
    again = pickle.loads(check_names_nothing_internal(load(folder)))
    check_contents(again, folder)


@each_release
def test_joblib_opens_them_in_a_new_process(folder, run_python):
    run_python("-c", f"import joblib; joblib.load({str(folder / 'objects.pickle')!r})")


@each_release
def test_a_stored_bound_can_be_found_again_from_its_own_f(folder):
    for bound in (r for r in load(folder)["results"] if isinstance(r, lecam.DistortionBound)):
        limits = samples.LIMIT if len(bound.multipliers) else ()
        problem = {"rate": bound.rate, "f": bound.f, "constraints": limits}
        again = lecam.distortion_bound(samples.HALF, samples.COSTS, **problem)
        assert again.value == pytest.approx(bound.value, abs=1e-7)


@each_release
def test_stored_maps_give_their_groups(folder):
    frame = samples.new_rows()[0]
    for name, expected in read_json(folder / "outputs.json").items():
        stored = learn.load_grouping(folder / f"{name}.json")
        found = stored.assign(frame[name]) if name in frame else stored.transform(frame)
        np.testing.assert_allclose(found, expected, rtol=1e-12)


@each_release
@pytest.mark.parametrize("name", ["shop", "code", "flag", "day", "amount"])
def test_a_stored_lookup_table_applies(folder, name, tmp_path):
    frame, data, out = samples.sample()[0], tmp_path / "data.csv", tmp_path / "out.csv"
    frame.to_csv(data, index=False)
    assert main(["apply", str(folder / f"{name}.csv"), str(data), "--out", str(out)]) == 0
    expected = learn.load_grouping(folder / f"{name}.json").assign(frame[name])
    np.testing.assert_array_equal(pd.read_csv(out).iloc[:, -1], expected)


@each_file("proof-*.json")
def test_a_stored_proof_rechecks(path):
    assert main(["verify", str(path)]) == 0


def check_names_nothing_internal(objects):
    """Neither as a global, nor as text that would stand for one."""
    stored, named = pickle.dumps(objects), set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Watcher(io.BytesIO(stored)).load()
    assert {module for module in named if module.startswith("lecam")} == {"lecam"}
    texts = {text for _, text, _ in pickletools.genops(stored) if isinstance(text, str)}
    assert not texts & internal_classes()
    return stored


def internal_classes():
    modules = [importlib.import_module(f"lecam{path}") for path in ("", ".learn", ".solvers")]
    found, waiting = set(), [object]
    while waiting:
        waiting.extend(kinds := type.__subclasses__(waiting.pop()))
        found |= {kind.__name__ for kind in kinds if str(kind.__module__).startswith("lecam.")}
    return found - {name for module in modules for name in module.__all__}


def test_new_pickles_name_nothing_internal_and_lose_nothing(tmp_path):
    fresh = samples.everything()
    copies = [pickle.loads(check_names_nothing_internal(fresh))]
    copies.append(joblib.load(joblib.dump(fresh, tmp_path / "objects.joblib")[0]))
    expected = samples.contents(fresh)
    for copy in copies:
        check_holds(samples.contents(copy), expected)


def test_errors_name_nothing_internal_beside_dask():
    importlib.import_module("distributed")
    copy = pickle.loads(check_names_nothing_internal(lecam.InputError("text")))
    assert (type(copy), copy.args) == (lecam.InputError, ("text",))


def test_an_estimator_is_stored_as_its_parameters_and_a_plain_record():
    def leaves(part):
        if type(part) not in (dict, list, tuple):
            return {type(part)}
        return set().union(*map(leaves, part.values() if type(part) is dict else part))

    plain = {type(None), int, float, str, np.ndarray, learn.Grouping, lecam.TiltedLoss}
    for estimator in samples.estimators().values():
        _, (kind, fields) = copyreg.dispatch_table[type(estimator)](estimator)
        assert kind == type(estimator).__name__
        assert fields["parameters"] == estimator.get_params()
        assert leaves(fields["record"]) <= plain | {bool, pd.Timestamp}


def test_parts_that_the_samples_of_a140510_lack():
    """That release pickled them as calls of `lecam.restore`, followed by any state."""
    grouper = learn.load_grouping(HERE / "a140510" / "grouper-woe.json")
    outputs = tuple(lecam.restore("Output", *output) for output in grouper.outputs)
    frame = samples.new_rows()[0]
    assert (replace(grouper, outputs=outputs).transform(frame) == grouper.transform(frame)).all()
    loss = lecam.restore("_ZeroOneMatrix")
    vars(loss).update(n_labels=300, labels=None)
    assert lecam.bayes_risk(np.ones((1, 300)), loss) == pytest.approx(299 / 300)


def test_an_old_path_gives_only_what_pickles_name():
    old = importlib.import_module("lecam.problems.capacity")
    assert not hasattr(old, "capacity")
    assert "restore" not in dir(lecam)
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("lecam.learn.storage")
