"""One object of every kind that a user can store, and all that can be read from each.

Run with a release installed, this writes the folder that `test_stored.py` opens:

    python tests/stored/samples.py tests/stored/COMMIT

What that release lacks is left out. No object of scikit-learn's own is stored.
"""

import dataclasses
import json
import pickle
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import kl_div

import lecam
from lecam import learn, problems, solvers

COUNTS = pd.DataFrame(
    [[30, 2, 1], [20, 8, 3], [10, 10, 9], [2, 18, 4], [1, 3, 20]], list("abcde"), list("uvw")
)
HALF, COSTS, CHANNEL = [0.5, 0.5], [[0, 1], [4, 0]], [[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]]
GROUPS, LIMIT = [0, 0, 1, 1, 1], [([[0, 1], [0, 1]], 0.55)]
FEATURES, LABELS = np.arange(60.0).reshape(30, 2) ** 2 % 7, list("abc") * 10
TALL = np.random.default_rng(0).integers(1, 9, (600, 2))
HAS_PROOFS = hasattr(lecam, "verify")


def sample(first=0):
    """A frame with text, whole numbers, measurements, flags, days and gaps, and its classes."""
    row = np.arange(first, first + 240)
    frame = pd.DataFrame(
        {
            "shop": np.array(["a", "b", "007", "7", None, "=c"], object)[row % 6],
            "code": row % 5,
            "amount": np.where(row % 17 == 0, np.nan, row / 7),
            "flag": row % 4 == 0,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(row % 3, "D"),
        }
    )
    return frame, (row % 6 < 2) ^ (row % 5 == 0) ^ (row > 200)


def new_rows():
    """Some of them hold values that the sample does not."""
    frame, classes = sample(31)
    frame.loc[::7, "shop"], frame.loc[::11, "code"] = "new", 9
    return frame, classes


def estimators():
    frame, classes = sample()
    found = {
        "groups": learn.FeatureGrouper(3, lecam.TiltedLoss("log", [1, 2])).fit(frame, classes),
        "deficiency": learn.FeatureGrouper(2).fit(frame, classes + frame.code % 2),
        "modes": learn.ModalFeatures().fit(frame, classes),
        "unfitted": learn.FeatureGrouper(4, "brier"),
    }
    if HAS_PROOFS:
        crossed = {"cross": [("shop", "flag")]}
        limits = {"min_share": 0.05, "monotone": {"amount": "auto"}, "special": {"amount": [1.0]}}
        found |= {
            "woe": learn.FeatureGrouper("auto", "log", output="woe", **crossed, **limits),
            "posterior": learn.FeatureGrouper(3, "zero-one", output="posterior", cv=None),
            "crossed modes": learn.ModalFeatures(**crossed),
        }
        for name in ("woe", "posterior", "crossed modes"):
            found[name].fit(frame, classes, sample_weight=1 + frame.code % 2)
        means = learn.FeatureGrouper(3, "squared", output="posterior")
        found["means"] = means.fit(frame, classes + frame.code / 3)
    return found


def losses():
    found = [
        lecam.KernelLoss(pd.DataFrame(np.eye(3) + 1, list("wvu"), list("wvu"))),
        lecam.InformationLoss("triangular"),
        lecam.InformationLoss(lecam.Alpha(0.3)),
        lecam.TiltedLoss("brier", {"w": 1, "v": 10, "u": 2}),
        lecam.TiltedLoss("zero-one", [1, 10, 2]),
        lecam.TiltedLoss(1 - np.eye(3), [3, 1, 2]),
        lecam.ProperLoss(np.min),
    ]
    return [*found, lecam.SquaredError({"w": 5, "v": 1, "u": 2})] if HAS_PROOFS else found


def programs():
    rate = partial(problems.rate_distortion_program, HALF, COSTS)
    found = [
        problems.decoder_program(COUNTS, GROUPS),
        problems.encoder_program(COUNTS, np.eye(5)[[0, 4]]),
        rate(0.2, f="hellinger"),
        rate(slope=2),
        rate(rate=0.1),
        problems.rate_distortion_program(HALF, [[1, 3], [9, 2]], 1.75),
        problems.rate_distortion_program(HALF, [[1, 1, 3], [9, 2, 2]], 1.5),
    ]
    if HAS_PROOFS:
        found += [rate(0.4, constraints=LIMIT), rate(slope=1, output_prior=[1, 3])]
        kinds = COSTS, "log", lecam.SquaredError([0, 3]), lecam.TiltedLoss("brier", [1, 2])
        kinds += lecam.ProperLoss(np.min), lecam.KernelLoss([[2, 1], [1, 2]])
        found += [problems.minimax_program(CHANNEL, loss) for loss in kinds]
    return found


def results():
    found = [
        lecam.learn_features(COUNTS, 2, floor=True),
        lecam.learn_features(COUNTS, 2, hard=False),
        lecam.learn_features(COUNTS, 2, loss="log", ordered=True),
        lecam.feature_path(COUNTS, 3, loss="brier"),
        lecam.compare_experiments(CHANNEL, np.eye(2)),
        lecam.sufficient_statistic(COUNTS),
        lecam.capacity(CHANNEL),
        lecam.rate_distortion(HALF, COSTS, 0.2),
        lecam.rate_distortion(HALF, "log", 0.2),
        lecam.rate_distortion(HALF, "brier", 0.2),
        lecam.rate_distortion_curve(HALF, COSTS, n_points=4),
        *(
            lecam.distortion_bound(HALF, COSTS, CHANNEL, HALF, f=f)
            for f in ("mutual", "hellinger", "jensen-shannon", "variational", "best")
        ),
        lecam.distortion_bound(HALF, COSTS, rate=0.1, f=partial(kl_div, 1)),
        lecam.assess_features(COUNTS, GROUPS, "zero-one"),
        lecam.bayes_act(HALF, COSTS),
        lecam.bottleneck_curve(COUNTS, 2, [1, 10]),
        lecam.learn_chain([8, 4, 2, 2], [3, 2]),
        lecam.modes(COUNTS),
        lecam.softmax_layer(COUNTS, 1),
        lecam.hidden_layer(COUNTS, np.arange(5), [1, 0, -1]),
        lecam.h_score_bounds(COUNTS, np.arange(5)),
        lecam.HScoreAccumulator().update(FEATURES, LABELS).result(),
        learn.learn_grouping(COUNTS, 2, loss="log"),
        learn.held_out_risk(COUNTS, [1, 2], loss="log"),
        learn.noise_floor(COUNTS, 2, n_shuffles=1),
        solvers.solve(programs()[0]),
    ]
    if HAS_PROOFS:
        found += [
            lecam.learn_features(COUNTS, 2, loss="log", prove=True),
            lecam.feature_deficiency(np.tile(TALL[:1], (600, 1)), np.arange(600) // 2),
            lecam.capacity_curve(CHANNEL, [0, 1], n_points=3),
            lecam.distortion_bound(HALF, COSTS, CHANNEL, "worst", constraints=LIMIT),
            lecam.rate_distortion_curve(HALF, COSTS, n_points=3, constraints=LIMIT),
            lecam.rate_distortion(HALF, lecam.SquaredError([0, 3]), 1),
            lecam.minimax_risk(CHANNEL, COSTS),
            learn.estimate_deficiency(COUNTS, GROUPS, n_draws=2),
            proofs()["capacity"],
        ]
    return found


def proofs():
    calls = [
        (lecam.deficiency, (CHANNEL, np.eye(2)), {}),
        (lecam.deficiency, (CHANNEL, np.eye(2), "worst"), {}),
        (lecam.feature_deficiency, (COUNTS, GROUPS), {}),
        (lecam.capacity, (CHANNEL,), {"cost": [0, 1], "budget": 0.25}),
        (lecam.rate_distortion, (HALF, COSTS, 0.4), {"constraints": LIMIT}),
        (lecam.distortion_bound, (HALF, COSTS), {"rate": 0.1, "output_prior": [1, 3]}),
        (lecam.distortion_bound, (HALF, COSTS, CHANNEL, HALF), {"f": lecam.Alpha(0.3)}),
        (lecam.distortion_bound, (HALF, COSTS, CHANNEL, "worst"), {"constraints": LIMIT}),
        *(
            (lecam.minimax_risk, (CHANNEL, loss), {})
            for loss in (COSTS, "log", "brier", lecam.SquaredError([0, 3]))
        ),
    ]
    found = [lecam.verify(call(*args, **more), *args, **more) for call, args, more in calls]
    return {proof.kind: proof for proof in found}


def everything():
    return {
        "results": results(),
        "losses": losses(),
        "programs": programs(),
        "estimators": estimators(),
        "accumulator": lecam.HScoreAccumulator().update(FEATURES[:20], LABELS[:20]),
        "errors": [lecam.InputError("text"), lecam.SolverError("text")],
    }


def contents(thing):
    """What a user can read or compute from an object, as plain lists and mappings."""
    if isinstance(thing, dict):
        return {str(name): contents(part) for name, part in thing.items()}
    if isinstance(thing, pd.DataFrame):
        return {str(name): contents(list(column)) for name, column in thing.reset_index().items()}
    if isinstance(thing, np.ndarray) and thing.size > 1000:
        return [list(thing.shape), float(np.cos(np.arange(thing.size)) @ thing.ravel())]
    if isinstance(thing, np.ndarray | np.generic):
        return contents(thing.tolist())
    if isinstance(thing, list | tuple):
        return [contents(part) for part in thing]
    if thing is None or isinstance(thing, bool | int | float | str):
        return thing
    return contents(_readings(thing))


def _readings(thing):
    if hasattr(thing, "fit"):
        return _estimator_readings(thing)
    if hasattr(thing, "update"):
        return thing.update(FEATURES[20:], LABELS[20:]).result()
    if hasattr(thing, "to_cvxpy"):
        return solvers.solve(thing, tol=1e-7).upper
    if hasattr(thing, "bind"):
        return lecam.bayes_risk(COUNTS, thing)
    if hasattr(thing, "conjugate") and callable(thing):
        return [thing.name, thing([0.25, 1, 3])]
    if dataclasses.is_dataclass(thing):
        return _result_readings(thing)
    return repr(thing) if isinstance(thing, Exception) else str(thing)


def _result_readings(result):
    names = [field.name for field in dataclasses.fields(result) if field.name[0] != "_"]
    read = {name: getattr(result, name) for name in names}
    if hasattr(result, "envelope"):
        read["envelope"] = result.envelope([0.05, 0.3, 0.45])
    if hasattr(result, "mapping"):
        read["deficiency"] = result.deficiency.value
    return read


def _estimator_readings(estimator):
    read = {"parameters": {**estimator.get_params(), "loss": None}}
    if hasattr(estimator, "n_features_in_"):
        frame, classes = new_rows()
        read |= {
            "names": estimator.get_feature_names_out(),
            "rows": estimator.transform(frame[:40]),
        }
        read |= {name: part for name, part in vars(estimator).items() if _is_fitted(name)}
    if hasattr(estimator, "groupings_") and getattr(estimator, "_fits", None):
        read["summary"] = estimator.summary()
        if estimator.loss == "log":
            read["summary of new rows"] = estimator.summary(frame, classes)
    return read


def _is_fitted(name):
    return name.endswith("_") and not name.startswith("_")


def write(folder):
    stored = pickle.dumps(everything())
    (folder / "objects.pickle").write_bytes(stored)
    (folder / "contents.json").write_text(json.dumps(contents(pickle.loads(stored))) + "\n")
    fitted, frame = pickle.loads(stored)["estimators"], new_rows()[0]
    groups = {}
    for column, grouping in zip(frame, fitted["groups"].groupings_, strict=True):
        groups[column] = grouping.assign(frame[column]).tolist()
        for suffix in ("json", "csv"):
            learn.save_grouping(grouping, folder / f"{column}.{suffix}")
    if HAS_PROOFS:
        for name in ("woe", "posterior", "means"):
            learn.save_grouping(fitted[name], folder / f"grouper-{name}.json")
            groups[f"grouper-{name}"] = fitted[name].transform(frame).tolist()
        for kind, proof in proofs().items():
            proof.save(folder / f"proof-{kind}.json")
    (folder / "outputs.json").write_text(json.dumps(groups) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write(Path(sys.argv[1]))
