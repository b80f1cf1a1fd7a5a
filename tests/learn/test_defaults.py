"""What `FeatureGrouper` makes of ordinary samples when it is told nothing about them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_gamma_deviance, mean_poisson_deviance, roc_auc_score

from lecam import InputError, feature_deficiency
from lecam.learn import FeatureGrouper, ModalFeatures, load_grouping, save_grouping


def names(codes):
    return np.char.add("c", np.asarray(codes).astype(str)).reshape(len(codes), -1)


def sizes(grouper):
    return np.array([len(grouping.masses) for grouping in grouper.groupings_])


@pytest.mark.parametrize("weighted", [False, True])
def test_noise_seldom_gets_a_second_group(weighted):
    rng = np.random.default_rng(0)
    X, y = names(rng.integers([8, 40, 300] * 5, size=(1500, 15))), rng.random(1500) < 0.3
    weights = rng.integers(200, 9000, 1500) if weighted else None
    assert (sizes(FeatureGrouper("auto", "log").fit(X, y, weights)) > 1).mean() <= 0.2


@pytest.mark.parametrize("encoder", [FeatureGrouper(3, output="posterior"), ModalFeatures()])
def test_the_scale_of_the_weights_of_rows_plays_no_part(encoder):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(30, size=600), rng.integers(1, 6, 600)
    X, y = names(x), rng.random(600) < 0.2 + 0.4 * (x % 2)
    first, *others = (encoder.fit_transform(X, y, weights * s) for s in (1, 1000, 1 / 365, 1e-200))
    assert all(np.allclose(other, first) for other in others)


def test_a_table_holds_counts_or_exact_shares_unless_it_is_said_to_hold_rows():
    X, y = names([0, 0, 1, 1, 2, 2, 3, 3]), [0, 1] * 4
    counts = np.array([18, 2, 15, 5, 9, 11, 3, 17])

    def rates(X, y, weights, **options):
        fitted = FeatureGrouper(4, "log", output="posterior", **options).fit(X, y, weights)
        return fitted.transform(names(range(4)))[:, 0]

    assert rates(X, y, counts) == pytest.approx(
        rates(X.repeat(counts, 0), np.repeat(y, counts), None)
    )
    assert rates(X, y, counts / 80) == pytest.approx(counts[1::2] / 20)
    assert np.ptp(rates(X, y, counts, weighting="rows")) < 0.5
    with pytest.raises(InputError, match="weighting"):
        rates(X, y, counts, weighting="shares")


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_a_deviance_finds_its_best_groups_and_reports_their_gain(loss):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(6, size=500), rng.uniform(0.1, 1, 500)
    means = np.array([0.2, 0.5, 1, 4, 5, 9])[x]
    y = rng.poisson(means * weights) / weights if loss == "poisson" else rng.gamma(2, means)
    measure = {"poisson": mean_poisson_deviance, "gamma": mean_gamma_deviance}[loss]

    def deviance(groups):
        fitted = np.bincount(groups, weights * y)[groups] / np.bincount(groups, weights)[groups]
        return measure(y, fitted, sample_weight=weights)

    grouper = FeatureGrouper(2, loss, None).fit(names(x), y, weights)
    found = deviance(grouper.transform(names(x))[:, 0])
    assert found == pytest.approx(min(deviance(mask >> x & 1) for mask in range(1, 32)))
    with pytest.warns(UserWarning, match="was fitted to"):
        gain = grouper.summary(names(x), y, sample_weight=weights)["gain"].item()
    assert gain == pytest.approx(deviance(0 * x) - found)
    with pytest.raises(InputError, match=r"y\[1\] is -1"):
        grouper.fit(names([0, 1]), [1, -1])


def test_the_default_loss_finds_a_small_risky_band():
    x, chance = np.random.default_rng(0).random((2, 10_000))
    y = chance < np.where((x > 0.4) & (x < 0.42), 0.3, 0.01)
    assert FeatureGrouper(3).fit(x[:, None], y).groupings_[0].edges == pytest.approx(
        [0.4, 0.42], abs=0.005
    )


def test_with_plenty_of_data_the_default_loss_has_less_deficiency_than_log_loss():
    counts = np.round(1e7 * np.random.default_rng(1).dirichlet(np.ones(3), 20))
    X, y, found = names(np.repeat(range(20), 3)), [0, 1, 2] * 20, []
    for loss in None, "log":
        groups = FeatureGrouper(3, loss).fit(X, y, counts.ravel()).transform(X[::3])[:, 0]
        found.append(feature_deficiency(counts, groups).value)
    assert found[0] < found[1]


def test_modest_signals_are_kept_and_cut_at_fixed_places():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 6))
    y = X.sum(axis=1) / 3 + rng.logistic(size=800) > 0
    grouper = FeatureGrouper("auto", "log").fit(X, y)
    assert (sizes(grouper) > 1).sum() >= 5
    assert min(grouping.masses.min() for grouping in grouper.groupings_) > 0.2


def test_weights_of_evidence_of_noise_do_not_leak():
    rng = np.random.default_rng(0)
    X, y = rng.random((800, 10)), rng.random(800) < 0.2
    grouper = FeatureGrouper(8, "log", 1, output="woe")
    assert roc_auc_score(y, grouper.fit_transform(X, y).sum(axis=1)) < 0.57
    assert roc_auc_score(y, grouper.transform(X).sum(axis=1)) > 0.7


SPELLINGS = {
    "counts": lambda n: n,
    "text": lambda n: n.astype(str),
    "times": lambda n: pd.to_datetime(n, unit="D"),
    "zoned times": lambda n: pd.to_datetime(n, unit="h", utc=True).dt.tz_convert("Asia/Tokyo"),
    "dates": lambda n: pd.to_datetime(n, unit="D").dt.date,
    "dates as text": lambda n: pd.to_datetime(n, unit="D").astype(str),
    "durations": lambda n: pd.to_timedelta(n, "min"),
    "levels": lambda n: pd.Series(pd.Categorical.from_codes(n, list("zyxwvutsrq"), ordered=True)),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_value_beyond_the_sample_goes_to_the_nearest_group(spell, tmp_path):
    x, new = pd.Series([2, 3, 4, 6, 7] * 40), spell(pd.Series([0, 2, 4, 6, 9])).to_frame("x")
    grouper = FeatureGrouper(2).fit(spell(x).to_frame("x"), x > 5)
    save_grouping(grouper, tmp_path / "map.json")
    for fitted in grouper, load_grouping(tmp_path / "map.json"):
        assert fitted.transform(new)[:, 0].tolist() == [0, 0, 0, 1, 1]


def test_a_stray_cell_stands_outside_the_order():
    x = pd.Series(["?", *np.linspace(0, 1, 200)])
    grouping = FeatureGrouper(2).fit(x.to_frame(), np.arange(201) > 100).groupings_[0]
    assert grouping.edges == pytest.approx([0.5]) and grouping.special == {"?": 0}


def test_a_trend_for_all_spares_codes_and_columns_without_numbers():
    rng = np.random.default_rng(0)
    rates, branch = rng.permutation(np.linspace(0.05, 0.7, 30)), rng.integers(30, size=4000)
    X = pd.DataFrame({"branch": branch, "bare": rng.choice([-9, np.nan], 4000), "none": np.nan})
    y = rng.random(4000) < rates[branch]
    grouper = FeatureGrouper(4, monotone="auto", special=[-9], output="posterior").fit(X, y)
    assert np.corrcoef(grouper.transform(X)[:, 0], rates[branch])[0, 1] > 0.9
    assert grouper.set_params(monotone={"branch": "auto"}).fit(X, y).groupings_[0].edges is not None
    alone = FeatureGrouper(4, monotone="increasing").fit(X[["branch"]], y)
    assert (np.diff(alone.transform(pd.DataFrame({"branch": range(30)}))[:, 0]) >= 0).all()


def test_a_trend_holds_for_amounts_whose_repeats_share_a_label():
    rng = np.random.default_rng(0)
    amounts, labels = rng.integers(10**6, size=(500, 1)), rng.random(500) < 0.5
    grouper = FeatureGrouper(4, monotone="auto").fit(amounts.repeat(3, 0), labels.repeat(3))
    assert grouper.groupings_[0].edges is not None


def test_unseen_values_are_no_evidence_on_every_route_and_are_reported(lecam):
    X, y = pd.DataFrame({"x": list("baca") * 50}), np.r_[[1, 0, 1, 0] * 45, [0, 1, 0, 0] * 5]
    new = pd.DataFrame({"x": ["new", None, "a", "b"], "id": range(4)})
    new.to_csv("new.csv", index=False)
    for output, expected in ("posterior", y.mean()), ("woe", 0):
        save_grouping(grouper := FeatureGrouper(2, output=output).fit(X, y), "map.json")
        lecam("apply map.json new.csv --out out.csv")
        assert "2 of 4 rows (50%)" in lecam.err
        for found in grouper.transform(new[["x"]])[:, 0], pd.read_csv("out.csv")[f"x_{output}"]:
            assert (
                found[0] == found[1] == pytest.approx(expected) and found[2] < found[0] < found[3]
            )
    assert grouper.summary(new[["x"]], [0, 1, 0, 1])["unseen"].item() == 0.5


def test_groups_are_numbered_by_risk_and_show_unweighted_counts():
    X, y = pd.DataFrame({"x": list("aabbbbccc") * 30}), [1, 1, 0, 0, 0, 1, 0, 1, 1] * 30
    frame = FeatureGrouper(3).fit(X, y, np.where(y, 700, 900)).groupings_[0].to_frame()
    assert frame["members"].to_dict() == {0: "b", 1: "c", 2: "a"}
    assert frame[["count", "count_1"]].to_numpy().tolist() == [[120, 30], [90, 60], [60, 60]]
