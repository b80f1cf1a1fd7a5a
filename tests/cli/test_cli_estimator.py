"""`lecam features` and `FeatureGrouper` give the same groups, on random rows and settings."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from lecam.learn import FeatureGrouper, load_grouping

LOSSES = [None, "log", "brier", "squared", "poisson", "gamma"]


def random_columns(rng, size):
    """Three columns of different kinds, and the effect that they have together."""
    levels, line = rng.integers(25, size=size), rng.normal(size=size)
    jumbled = rng.normal(size=25)[levels]
    kinds = {
        "name": (np.char.add("s", levels.astype(str)), jumbled),
        "code": (levels, jumbled),
        "count": (np.floor(np.exp(line)).astype(int), line),
        "amount": (np.where(rng.random(size) < 0.1, np.nan, line.round(3)), line),
        "asked": (np.where(levels == 0, "?", line.round(1).astype(str)), line),
        "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta((90 * line).round(), "D"), line),
        "flag": (levels < 9, levels < 9),
        "noise": (rng.choice(["a", "b", "c", None], size), 0),
    }
    chosen = rng.choice(list(kinds), 3, replace=False).tolist()
    X = pd.DataFrame({name: kinds[name][0] for name in chosen})
    return X, rng.uniform(0.2, 0.7) * sum(kinds[name][1] for name in chosen)


def random_target(rng, loss, effect, n_classes):
    if loss == "poisson":
        return rng.poisson(np.exp(effect / 2))
    if loss in ("squared", "gamma"):
        return rng.gamma(2, 100 * np.exp(effect / 2)).round(2)
    return np.array(list("abc"))[rng.binomial(n_classes - 1, expit(effect))]


@pytest.mark.parametrize("seed", range(12))
def test_the_same_rows_and_settings_give_the_same_groups(lecam, seed):
    rng, loss = np.random.default_rng(seed), LOSSES[seed % len(LOSSES)]
    X, effect = random_columns(rng, size := rng.integers(150, 900))
    y = random_target(rng, loss, effect, n_classes := rng.integers(2, 4))
    weights = [None, rng.integers(4, size=size), rng.lognormal(5, 1, size).round(2)][seed % 5 % 3]
    options = {"random_state": seed, "min_share": rng.choice([0, 0, 0.1])}
    flags = f"--y y --seed {seed} --min-share {options['min_share']}"
    if weights is not None:
        options["weighting"] = ["auto", "rows", "counts"][rng.integers(3)]
        flags += f" --weight w --weighting {options['weighting']}"
    n_groups = "auto" if seed % 7 == 0 else int(rng.integers(2, 5))
    flags += " --choose-k" if n_groups == "auto" else f" -k {n_groups}"
    flags += f" --loss {loss}" if loss else ""
    rows = X.assign(y=y, **({} if weights is None else {"w": weights}))
    rows.sample(frac=1, random_state=rng).to_csv("rows.csv", index=False)

    lecam(f"features rows.csv {flags} --out all.json")
    grouper = FeatureGrouper(n_groups, loss or "log", **options).fit(X, y, weights)
    assert np.array_equal(load_grouping("all.json").transform(X), grouper.transform(X))

    name = X.columns[n_classes % 3]
    quick = "" if loss in LOSSES[3:] else "--noise-floor 0 --estimate 0"
    lecam(f"features rows.csv {flags} --x {name} {quick} --out one.json")
    grouper = grouper if loss else grouper.set_params(loss=None).fit(X, y, weights)
    found, expected = load_grouping("one.json"), grouper.groupings_[X.columns.get_loc(name)]
    assert np.array_equal(found.assign(X[name]), expected.assign(X[name]))
    forecasts = "posteriors" if expected.means is None else "means"
    assert getattr(found, forecasts) == pytest.approx(getattr(expected, forecasts))


def test_a_number_with_two_spellings_is_one_value(lecam):
    rng = np.random.default_rng(0)
    x = rng.integers(40, size=500) / 2
    y, spelt = rng.random(500) < x / 20, [f"{v:.{rng.integers(1, 4)}f}" for v in x]
    pd.DataFrame({"x": spelt, "y": y}).to_csv("rows.csv", index=False)
    (found,) = lecam("features rows.csv --y y --json")["columns"]
    expected = FeatureGrouper("auto", "log").fit(x[:, None], y).summary()
    assert found["gain"] == pytest.approx(expected["gain"].item(), rel=1e-9)


def test_a_table_of_counts_is_its_rows_and_a_distribution_is_exact(lecam):
    rng = np.random.default_rng(0)
    shop = rng.integers(60, size=600)
    rows = pd.DataFrame({"shop": np.char.add("s", shop.astype(str))})
    rows["y"] = np.where(rng.random(600) < 0.2 + 0.3 * (shop % 2), "yes", "no")
    rows.to_csv("rows.csv", index=False)
    rows.value_counts().to_csv("cells.csv")
    (table := pd.crosstab(rows["shop"], rows["y"])[::-1]).to_csv("table.csv")
    (table / 600).to_csv("shares.csv")
    from_rows, *counted, exact = (
        lecam(f"features {source} -k 3 --loss log --noise-floor 0 --estimate 0 --json")
        for source in (
            "rows.csv --x shop --y y",
            "cells.csv --x shop --y y --weight count",
            "table.csv",
            "shares.csv",
        )
    )
    assert from_rows["smoothing"] > 1 and exact["smoothing"] == 0
    for found in counted:
        assert all(found[key] == from_rows[key] for key in ("groups", "posteriors", "smoothing"))
    merged = table.groupby(exact["groups"]).sum()
    assert np.allclose(exact["posteriors"], merged.div(merged.sum(axis=1), axis=0))
