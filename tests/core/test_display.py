"""Groups as frames, reprs and notebook tables."""

import math
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from lecam import feature_path, learn_features
from lecam.core.display.names import names_of, ranges_between, shorten
from lecam.learn import (
    FeatureGrouper,
    held_out_risk,
    learn_grouping,
    load_grouping,
    noise_floor,
    save_grouping,
)

MARKUP = "<script>alert(1)</script>"
COUNTS = pd.DataFrame(
    [[10, 90], [90, 10], [20, 80], [160, 40]],
    pd.Index([MARKUP, "a & b", "c, d", None], dtype=object, name="<i>shop"),
    ["<no>", "yes"],
)


def cells(result):
    page = ElementTree.fromstring(result._repr_html_())
    assert {node.tag for node in page.iter()} <= {
        "div",
        "p",
        "b",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    return [[cell.text for cell in row] for row in page.iter("tr")]


def test_a_frame_has_members_counts_rates_and_evidence_by_rising_rate():
    frame = learn_grouping(COUNTS, 2, loss="log", smoothing=None).to_frame()
    assert frame.index.tolist() == [0, 1]
    assert frame["members"].tolist() == ["a & b, (missing)", f"{MARKUP}, 'c, d'"]
    assert frame["count"].tolist() == [300, 200]
    assert frame["rate_yes"].tolist() == pytest.approx([50 / 300, 170 / 200])
    odds = [50 / 220 / (250 / 280), 170 / 220 / (30 / 280)]
    assert frame["woe"].tolist() == pytest.approx(np.log(odds))


def test_many_labels_are_ordered_along_their_first_mode():
    chances = np.array([0.5, 0.9, 0.1, 0.7, 0.3])
    table = [[math.comb(3, y) * p**y * (1 - p) ** (3 - y) for y in range(4)] for p in chances]
    assert learn_features(table, 5).to_frame().index.tolist() == chances.argsort().tolist()


def test_intervals_keep_their_order_and_list_their_strays():
    X = pd.DataFrame({"age": [1.5, 2.5, 3.5, -9, np.nan] * 40})
    grouper = FeatureGrouper(3, "log", special=[-9], output="woe").fit(X, [1, 0, 1, 0, 0] * 40)
    frame = grouper.groupings_[0].to_frame()
    assert frame["members"].tolist() == ["(-inf, 2)", "[2, 3), -9, (missing)", "[3, inf)"]
    assert frame["below"].tolist() == [2, 3, math.inf]
    assert frame["woe"].tolist() == pytest.approx(grouper.transform(X[:3]).ravel())
    assert "column='age', groups={0: (-inf, 2); 1: [2, 3)" in repr(grouper.groupings_[0])


def test_runs_of_levels_survive_a_file(tmp_path):
    counts = pd.DataFrame([[1, 9], [2, 8], [1, 9], [9, 1]], ["low", "mid", "high", "top"])
    grouping = learn_grouping(counts, 2, loss="log", ordered=True)
    save_grouping(grouping, tmp_path / "map.json")
    assert grouping.to_frame()["members"].tolist() == ["low to high", "top"]
    assert load_grouping(tmp_path / "map.json").to_frame().equals(grouping.to_frame())


def test_a_numeric_target_has_means():
    grouper = FeatureGrouper(2, "squared", None).fit([["a"], ["b"]] * 5, [7.0, -2.0] * 5)
    frame = grouper.groupings_[0].to_frame()
    assert frame[["members", "mean"]].to_numpy().tolist() == [["b", -2], ["a", 7]]


@pytest.mark.parametrize("learn", [learn_grouping, learn_features])
def test_users_text_stays_text_in_a_notebook(learn):
    header, first, second, total = cells(learn(COUNTS, 2, loss="log"))
    assert "<no>" in header and total[0] == "all"
    assert first[-1] == "a & b, (missing)" and second[-1].startswith("<script>")


def test_validation_results_hold_their_answers():
    risk = held_out_risk(COUNTS, [1, 2], loss="log")
    assert cells(risk)[3][:2] == ["2 groups", f"{risk.risks[1]:.6g}"]
    assert f"2: {risk.risks[1]:.6g}" in repr(risk)
    noise, path = noise_floor(COUNTS, 2, n_shuffles=1), feature_path(COUNTS, 2, loss="log")
    assert cells(noise)[1][2] == f"{noise.value:.3g}"
    assert cells(path)[2] == ["2", f"{path.gaps[1]:.6g}"]


def test_a_large_map_shows_briefly_and_builds_no_encoder():
    found = learn_features(np.random.default_rng(0).random((3000, 2)), 100, loss="log")
    assert len(repr(found)) < 600 and len(cells(found)) == 61
    assert not isinstance(vars(found)["encoder"], np.ndarray)


def test_no_two_names_are_cut_to_the_same_text():
    rng = np.random.default_rng(0)
    pieces = ["a", "b", "...", "Department of ", "x" * 21]
    names = list({"".join(rng.choice(pieces, rng.integers(1, 7))) for _ in range(2000)})
    assert len(set(shorten(names))) == len(names)
    stem = "Department of Health and Welfare, "
    assert shorten([f"{stem}North", f"{stem}South"]) == [
        "Departme...elfare, North",
        "Departme...elfare, South",
    ]
    assert names_of([7, "7", "a\nb", 2.0]) == ["7", "'7'", r"'a\nb'", "2"]


def test_edges_print_exactly_or_at_least_apart():
    assert ranges_between([0.1 + 0.2, 1234567.5])[1] == "[0.3, 1234567.5)"
    assert ranges_between([math.pi, math.pi + 1e-7])[1] == "[3.1415927, 3.1415928)"
