"""What a release stored opens whole, and what is stored today names only public paths."""

import dataclasses
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import samples

import lecam
from lecam import learn, solvers
from lecam.cli import main

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/objects.pickle"))
PUBLIC = {"lecam", "lecam.learn", "lecam.problems", "lecam.solvers"}
each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)


@pytest.fixture(scope="module")
def fresh():
    return samples.everything()


def check_like(stored, fresh):
    """Every field opens, and each number that was stored is near today's."""
    assert type(stored) is type(fresh) and repr(stored)
    for field in dataclasses.fields(fresh):
        old, new = getattr(stored, field.name), getattr(fresh, field.name)
        if isinstance(fresh, learn.NoiseFloor):  # its shuffles are random
            assert np.shape(old) == np.shape(new)
        elif field.name in ("value", "lower", "upper", "gap", "risks", "correlations"):
            assert old == pytest.approx(new, abs=1e-6), field.name
        elif field.name.endswith("labels"):
            assert old == new
        elif dataclasses.is_dataclass(old):
            check_like(old, new)
        elif isinstance(old, np.ndarray):
            assert old.shape == new.shape, field.name


def check_everything(stored, fresh):
    for old, new in zip(stored["results"], fresh["results"], strict=True):
        check_like(old, new)
    for old, new in zip(stored["losses"], fresh["losses"], strict=True):
        assert lecam.bayes_risk(samples.COUNTS, old) == lecam.bayes_risk(samples.COUNTS, new)
    for old, new in zip(stored["programs"], fresh["programs"], strict=True):
        assert solvers.solve(old).upper == pytest.approx(solvers.solve(new).upper, abs=1e-7)
    whole = stored["accumulator"].update(samples.FEATURES[20:], samples.LABELS[20:]).result()
    assert whole.value == pytest.approx(lecam.h_score(samples.FEATURES, samples.LABELS))
    assert isinstance(stored["error"], lecam.InputError)
    for bound in (r for r in stored["results"] if isinstance(r, lecam.DistortionBound)):
        again = lecam.distortion_bound(samples.HALF, samples.COSTS, rate=bound.rate, f=bound.f)
        assert again.value == pytest.approx(bound.value, abs=1e-7)


@each_release
def test_stored_results_open(folder, fresh):
    check_everything(pickle.loads((folder / "objects.pickle").read_bytes()), fresh)


@each_release
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_stored_pipelines_keep_their_forecasts(folder):
    fitted, forecasts = joblib.load(folder / "pipelines.joblib")
    for name, pipeline in fitted.items():
        assert repr(pipeline) and pipeline.get_params()
        np.testing.assert_allclose(pipeline.predict_proba(samples.sample()[0]), forecasts[name])


@each_release
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_stored_maps_give_the_groups_of_their_pipeline(folder):
    frame, grouper = samples.sample()[0], joblib.load(folder / "pipelines.joblib")[0]["groups"][0]
    for column, groups in zip(frame, np.asarray(grouper.transform(frame)).T, strict=True):
        stored = learn.load_grouping(folder / f"{column}.json")
        np.testing.assert_array_equal(stored.assign(frame[column]), groups)


@each_release
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_a_stored_lookup_table_applies(folder, tmp_path):
    frame, grouper = samples.sample()[0], joblib.load(folder / "pipelines.joblib")[0]["groups"][0]
    data, out = tmp_path / "data.csv", tmp_path / "out.csv"
    frame.to_csv(data, index=False)
    assert main(["apply", str(folder / "shop.csv"), str(data), "--out", str(out)]) == 0
    np.testing.assert_array_equal(pd.read_csv(out).iloc[:, -1], grouper.transform(frame)[:, 0])


def test_new_pickles_name_only_public_paths(fresh):
    named = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    stored, _ = Watcher(io.BytesIO(pickle.dumps((fresh, samples.pipelines())))).load()
    assert {module for module in named if module.startswith("lecam")} <= PUBLIC
    check_everything(stored, fresh)


def test_maps_of_the_first_release_have_no_gap_floor():
    stored = pickle.loads((Path(__file__).parent / "9ecde30" / "objects.pickle").read_bytes())
    maps = [found for found in stored["results"] if isinstance(found, lecam.FeatureMap)]
    assert maps and all(found.gap_floor is None for found in maps)
