"""One object of every kind that a user can store.

Run with a release installed, this writes the folder that `test_stored.py` opens:

    python tests/stored/samples.py tests/stored/COMMIT
"""

import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import lecam
from lecam import learn, problems, solvers

COUNTS = pd.DataFrame(
    [[30, 2, 1], [20, 8, 3], [10, 10, 9], [2, 18, 4], [1, 3, 20]], list("abcde"), list("uvw")
)
HALF, COSTS, CHANNEL = [0.5, 0.5], [[0, 1], [4, 0]], [[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]]
FEATURES, LABELS = np.arange(60.0).reshape(30, 2) ** 2 % 7, list("abc") * 10


def sample():
    """A frame with text, whole numbers, measurements, flags, days and gaps, and its classes."""
    row = np.arange(240)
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


def pipelines():
    grouper = learn.FeatureGrouper(3, lecam.TiltedLoss("log", [1, 2]))
    return {
        "groups": make_pipeline(grouper, OneHotEncoder(), LogisticRegression()).fit(*sample()),
        "modes": make_pipeline(learn.ModalFeatures(), LogisticRegression()).fit(*sample()),
    }


def losses():
    return [
        lecam.KernelLoss(pd.DataFrame(np.eye(3) + 1, list("wvu"), list("wvu"))),
        lecam.InformationLoss("triangular"),
        lecam.InformationLoss(lecam.Alpha(0.3)),
        lecam.TiltedLoss("brier", {"w": 1, "v": 10, "u": 2}),
        lecam.TiltedLoss("zero-one", [1, 10, 2]),
        lecam.TiltedLoss(1 - np.eye(3), [3, 1, 2]),
    ]


def programs():
    return [
        problems.decoder_program(COUNTS, [0, 0, 1, 1, 1]),
        problems.encoder_program(COUNTS, np.eye(5)[[0, 4]]),
        problems.rate_distortion_program(HALF, COSTS, 0.2, f="hellinger"),
        problems.rate_distortion_program(HALF, COSTS, slope=2),
        problems.rate_distortion_program(HALF, COSTS, rate=0.1),
    ]


def results():
    groups = [0, 0, 1, 1, 1]
    return [
        lecam.learn_features(COUNTS, 2, floor=True),
        lecam.learn_features(COUNTS, 2, loss="log"),
        lecam.feature_path(COUNTS, 3, loss="brier"),
        lecam.compare_experiments(CHANNEL, np.eye(2)),
        lecam.sufficient_statistic(COUNTS),
        lecam.capacity(CHANNEL),
        lecam.rate_distortion(HALF, COSTS, 0.2),
        lecam.rate_distortion_curve(HALF, COSTS, n_points=4),
        *(
            lecam.distortion_bound(HALF, COSTS, CHANNEL, HALF, f=f)
            for f in ("mutual", "jensen-shannon", "variational", "best")
        ),
        lecam.assess_features(COUNTS, groups, "zero-one"),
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


def everything():
    return {
        "results": results(),
        "losses": losses(),
        "programs": programs(),
        "accumulator": lecam.HScoreAccumulator().update(FEATURES[:20], LABELS[:20]),
        "error": lecam.InputError("text"),
    }


if __name__ == "__main__":
    folder, fitted = Path(sys.argv[1]), pipelines()
    (folder / "objects.pickle").write_bytes(pickle.dumps(everything()))
    forecasts = {name: one.predict_proba(sample()[0]) for name, one in fitted.items()}
    joblib.dump((fitted, forecasts), folder / "pipelines.joblib", compress=3)
    for column, grouping in zip(sample()[0], fitted["groups"][0].groupings_, strict=True):
        for suffix in ("json", "csv"):
            learn.save_grouping(grouping, folder / f"{column}.{suffix}")
