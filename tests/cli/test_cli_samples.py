"""`lecam features` on samples: constraints, numeric targets and the estimate."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lecam import feature_deficiency
from lecam.learn import (
    FeatureGrouper,
    estimate_deficiency,
    learn_grouping,
    load_grouping,
    read_table,
)

QUICK = "--noise-floor 0 --estimate 0 --json"


def write(names, counts):
    pd.DataFrame(counts, names, ["no", "yes"]).to_csv("t.csv")


def numbered(found):
    return pd.factorize(np.array(list(found["groups"].values())))[0].tolist()


def test_a_trend_puts_numbers_in_order_and_minimises_log_loss(lecam):
    write(range(6), [[190, 10], [110, 90], [180, 20], [100, 100], [60, 140], [0, 30]])
    found = lecam(f"features t.csv -k 4 --monotone increasing {QUICK}")
    assert numbered(found) == [0, 1, 1, 2, 2, 3]
    assert (found["edges"], found["loss"]) == ([0.5, 2.5, 4.5], "log")


@pytest.mark.parametrize("flags", ["--min-share 0.1 --ordered", "--min-share 10% --held-out"])
def test_no_group_is_small(lecam, flags):
    write(range(6), [[2850, 150], [2700, 300], [1700, 300], [900, 300], [400, 200], [10, 190]])
    assert min(lecam(f"features t.csv -k 3 {flags} {QUICK}")["masses"]) >= 0.1
    assert min(lecam(f"features t.csv -k 3 --loss log {QUICK}")["masses"]) < 0.1


def test_special_codes_stand_outside_the_order_in_the_stored_map(lecam):
    write([-9, -8, -7, 1, 2, 3], [[20, 80], [95, 5], [20, 80], [95, 5], [60, 40], [20, 80]])
    found = lecam(f"features t.csv -k 3 --loss log --special -9 -8 -7 99 --out m.json {QUICK}")
    assert (numbered(found), found["cuts"]) == ([0, 1, 0, 1, 2, 0], ["2", "3"])
    assert "'99'" in lecam.err
    assert load_grouping("m.json").assign([-9, -8.5, -8, 2.2]).tolist() == [2, 0, 0, 1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--monotone auto", "--monotone is for categories that have an order"),
        ("--special a", "--special is for categories that have an order"),
        ("--special a b c --ordered", "names every category"),
        ("--min-share 0.1 --soft", "--soft or --min-share"),
        ("--min-share 0.1 --path", "--path or --min-share"),
        ("--loss squared", "labels that are numbers"),
        ("--loss squared --floor", "--floor is for labels that are classes"),
        ("--estimate", "--estimate needs whole counts"),
    ],
)
def test_what_cannot_apply_is_refused_by_name(lecam, flags, message):
    write(list("abc"), [[0.1, 0.2], [0.3, 0.1], [0.1, 0.2]])
    lecam(f"features t.csv {flags}", code=2)
    assert message in lecam.err


@pytest.fixture
def sales(lecam):
    rng = np.random.default_rng(0)
    shop, size = rng.integers(30, size=900), rng.integers(300, size=900)
    amount = 1e6 + 10 * (shop % 3) + 8 * (size > 150) + rng.normal(size=900)
    frame = pd.DataFrame({"shop": shop, "size": size, "amount": amount.round(2)})
    frame.to_csv("sales.csv", index=False)
    return frame


def test_a_numeric_target_gets_the_groups_of_the_estimator(lecam, sales):
    line = "features sales.csv --x shop --y amount --loss squared -k 3 --smoothing auto"
    found = lecam(f"{line} --json --out m.json")
    grouper = FeatureGrouper(3, "squared").fit(sales[["shop"]], sales["amount"])
    assert numbered(found) == [0, 1, 2] * 10
    assert found["means"] == pytest.approx(grouper.groupings_[0].means, abs=1e-6)
    means = sales.groupby(sales["shop"] % 3)["amount"].transform("mean")
    assert found["explained"]["groups"] == pytest.approx(means.var(ddof=0))
    assert found["variance"] == pytest.approx(sales["amount"].var(ddof=0))
    assert found["held_out"]["gain"] == pytest.approx(200 / 3, abs=3 * found["held_out"]["error"])
    assert load_grouping("m.json").assign(sales["shop"]).tolist() == (sales["shop"] % 3).tolist()
    assert f"{means.var(ddof=0) / found['variance']:.1%}" in lecam(line)


def test_a_table_of_counts_by_score_is_a_numeric_target(lecam):
    Path("t.csv").write_text("film,1,2,5\na,10,0,0\nb,0,10,0\nc,0,5,5\nd,0,0,0\n")
    found = lecam("features t.csv --header --loss squared -k 2 --smoothing none --json")
    assert found["means"] == pytest.approx([1.5, 3.5])


def test_weighted_rows_with_few_different_targets_are_held_out_as_rows(lecam):
    rng = np.random.default_rng(0)
    film = rng.integers(2, size=2000)
    stars, weight = 2 * film + rng.integers(2, size=2000), rng.uniform(1, 2, 2000) / 1e4
    pd.DataFrame({"film": film, "stars": stars, "w": weight}).to_csv("t.csv", index=False)
    found = lecam("features t.csv --x film --y stars --weight w --loss squared --json")
    assert found["held_out"]["gain"] == pytest.approx(1, abs=0.05)
    assert found["total"] == pytest.approx(2000, rel=0.05)


def test_weighted_rows_of_classes_are_ranked_as_rows(lecam):
    rng = np.random.default_rng(0)
    side, weight = rng.integers(2, size=2000), rng.uniform(1, 2, 2000) / 1e4
    y = side ^ (rng.random(2000) < 0.1)
    pd.DataFrame({"side": side, "y": y, "w": weight}).to_csv("t.csv", index=False)
    (column,) = lecam("features t.csv --y y --weight w --json")["columns"]
    assert column["gain"] == pytest.approx(np.log(2 * 0.1**0.1 * 0.9**0.9), abs=0.05)


def test_python_cuts_a_files_decimal_commas_as_the_command_does(lecam):
    Path("t.csv").write_text("x;y\n" + "0,5;a\n1,125;a\n2,5;b\n10,25;b\n" * 5)
    grouping = learn_grouping(read_table("t.csv", x="x", y="y"), 2, loss="log", ordered=True)
    found = lecam(f"features t.csv --x x --y y -k 2 --ordered --loss log {QUICK}")
    assert grouping.edges.tolist() == found["edges"] == [1.8125]


def test_a_quantity_under_another_loss_is_named(lecam, sales):
    lecam(f"features sales.csv --x shop --y amount --loss log -k 1 {QUICK}")
    assert "--loss squared" in lecam.err


def test_amounts_are_cut_and_codes_are_not(lecam, sales):
    sales.assign(high=sales["amount"] > 1e6 + 14).to_csv("sales.csv", index=False)
    for target in "--y amount --loss squared --json", f"--y high --loss log {QUICK}":
        line = f"features sales.csv {target} -k 3"
        assert "edges" in lecam(f"{line} --x size")
        assert "edges" not in lecam(f"{line} --x size --no-ordered")
        assert "edges" not in lecam(f"{line} --x shop")
        assert "edges" in lecam(f"{line} --x shop --ordered")


def test_the_estimate_stands_beside_the_observed_deficiency(lecam):
    counts = np.random.default_rng(0).multinomial(10, [0.5, 0.5], 40)
    write([f"r{i:02}" for i in range(40)], counts)
    found = lecam("features t.csv -k 1 --loss log --estimate 3 --json")
    assert found["estimate"]["value"] == estimate_deficiency(counts, [0] * 40, n_draws=3).value
    assert found["deficiency"]["value"] == pytest.approx(feature_deficiency(counts, [0] * 40).value)
    report = " ".join(lecam("features t.csv -k 1 --loss log").split())
    assert "estimate, not a bound" in report
    assert "solver's error and not the sample's" in report


@pytest.mark.parametrize("loss", ["log", "squared"])
def test_a_count_table_names_its_rows_with_one_decimal_mark(lecam, loss):
    Path("t.csv").write_text(";0;1\n0,5;90;10\n0,875;90;10\n1,125;10;90\n1,5;10;90\n")
    assert lecam(f"features t.csv -k 2 --ordered --loss {loss} {QUICK}")["edges"] == [1.0]
    assert learn_grouping(read_table("t.csv"), 2, ordered=True).edges.tolist() == [1.0]


def test_a_count_table_keeps_its_order_when_its_numbers_are_respelt(lecam):
    Path("t.csv").write_text(";a;b\n1,125;9;1\n0,5;9;1\n2,5;1;9\n")
    found = learn_grouping(read_table("t.csv"), 2, ordered=True)
    assert found.x_labels == ("1.125", "0.5", "2.5")


def test_rows_whose_numeric_target_is_na_are_left_out(lecam):
    Path("t.csv").write_text("x,y\n" + "a,1\na,NA\nb,3\nb,#N/A\nb,\n" * 5)
    found = lecam("features t.csv --x x --y y --loss squared -k 2 --json")
    assert (found["total"], sorted(found["means"])) == (10, pytest.approx([1, 3], abs=1e-3))
