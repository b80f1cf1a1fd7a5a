from pathlib import Path

import pandas as pd
import pytest


def test_a_rule_is_shown_by_name(lecam):
    Path("test.csv").write_text(",low,mid,high\nwell,0.8,0.1,0.1\nill,0.1,0.4,0.5\n")
    Path("loss.csv").write_text(",wait,treat\nill,4,0\nwell,0,1\n")
    out = lecam("minimax test.csv --loss loss.csv")
    assert "Minimax risk: 0.3333333" in out and "wait (0.833333), treat (0.166667)" in out
    lecam("minimax test.csv --loss loss.csv --repeat 2 --out rule.csv")
    rule = pd.read_csv("rule.csv", index_col=0)
    assert rule.loc["2 of low", "wait"] == rule.loc["1 of mid + 1 of high", "treat"] == 1


def test_an_estimate_as_json(lecam):
    report = lecam("minimax 1,0;0.5,0.5;0,1 --values 0,0.5,1 --json")
    assert report["risk"]["value"] == pytest.approx(1 / 16)
    assert report["rule"] == pytest.approx([0.25, 0.75], abs=1e-3)


def test_a_forecast(lecam):
    assert "0 (0.900000), 1 (0.100000)" in lecam("minimax 0.9,0.1;0.1,0.9 --loss log")


@pytest.mark.parametrize(("n", "message"), [(0, "at least 1"), (10**9, "1,000,000,001 types")])
def test_a_bad_number_of_observations(lecam, n, message):
    lecam(f"minimax 0.9,0.1;0.1,0.9 --loss zero-one --repeat {n}", 2)
    assert message in lecam.err


def test_typed_values_may_begin_with_a_minus_sign(lecam):
    report = lecam("minimax 1,0;0.5,0.5;0,1 --values -1,0,1 --json")
    assert report["rule"] == pytest.approx([-0.5, 0.5], abs=1e-3)
    report = lecam("capacity 1,0;0,1 --cost -.5,0.5 --budget -4e-1 --json")
    assert report["input_prior"]["1"] == pytest.approx(0.1)
