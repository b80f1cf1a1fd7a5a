"""`lecam bound`, `curve`, `capacity` and `figures`, as a user types them."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest
from certificates import binary_entropy

EXAMPLE = "--loss 0,1;4,0 --channel 0.8,0.1,0.1;0.1,0.4,0.5"


def test_bound_sets_several_f_beside_the_true_risk(lecam):
    text = lecam(f"bound {EXAMPLE} --experiment 1,0;0,1")
    assert all(part in text for part in ("0.19767353", "0.22597436", "true Bayes risk is 0.3"))
    report = lecam(f"bound {EXAMPLE} --input-prior 0.5,0.5 --bits --json")
    assert (report["f"], report["bound"]) == ("best", pytest.approx(0.3))
    assert report["bounds"]["mutual"]["rate"] == pytest.approx(0.27590377 / math.log(2))
    assert report["bounds"]["hellinger"]["rate"] == pytest.approx(0.1530229)


def test_bound_matches_files_by_label(lecam):
    Path("loss.csv").write_text("state,wait,treat\nill,4,0\nwell,0,1\n")
    Path("test.csv").write_text("state,low,high\nwell,0.9,0.1\nill,0.2,0.8\n")
    Path("map.csv").write_text("reading,a,b,c\nhigh,0.1,0.4,0.5\nlow,0.8,0.1,0.1\n")
    files = lecam("bound --loss loss.csv --channel map.csv --experiment test.csv --json")
    typed = lecam(f"bound {EXAMPLE} --experiment 0.9,0.1;0.2,0.8 --json")
    assert (files["bound"], files["bayes_risk"]) == pytest.approx(
        (typed["bound"], typed["bayes_risk"])
    )


def test_bound_takes_a_rate_in_bits(lecam):
    bits = 1 - binary_entropy(0.1) / math.log(2)
    report = lecam(f"bound --loss zero-one --prior 1,1 --rate {bits} --bits --json")
    assert report["bound"] == pytest.approx(0.1, abs=1e-7)


def test_curve_writes_its_points_and_a_plot(lecam):
    lecam("curve --loss 0,1;1,0 --f mutual,reverse-kl -n 7 --bits --out c.csv --plot c.png")
    points = pd.read_csv("c.csv").query("f == 'mutual'")
    exact = [1 - binary_entropy(d) / math.log(2) for d in points["distortion"]]
    assert len(exact) == 7 and points["rate"].tolist() == pytest.approx(exact, abs=1e-7)
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    report = lecam("curve --loss 0,1;1,0 --f reverse-kl -n 3 --json")
    assert report["curves"]["reverse-kl"]["rates"][0] == "inf"


def test_capacity(lecam):
    report = lecam("capacity 1,0;0.5,0.5 --bits --json")
    assert report["capacity"]["value"] == pytest.approx(math.log2(1.25))
    assert report["input_prior"] == pytest.approx({"0": 0.6, "1": 0.4}, abs=1e-4)
    assert "0.2231436 nats" in lecam("capacity 1,0;0.5,0.5")


def test_figures_come_with_the_papers_numbers(lecam):
    files = lecam("figures --out new/folder --format pdf --json")["files"]
    assert len(files) == 12 and all(Path(file).stat().st_size for file in files)
    assert Path("new/folder/figure-2.pdf").read_bytes().startswith(b"%PDF")
    two = pd.read_csv("new/folder/figure-2-best-f.csv", index_col="series")["distortion"]
    bounds = two[["mutual bound", "hellinger bound", "best bound"]].tolist()
    assert bounds == pytest.approx([0.19767353, 0.22597436, 0.3], abs=1e-7)
    three = pd.read_csv("new/folder/figure-3.csv").groupby("series")
    assert three["distortion"].max().tolist() == pytest.approx([2 / 3, 7 / 6])
    assert three["rate"].max().tolist() == pytest.approx([math.log(3)] * 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"bound {EXAMPLE}", "needs --input-prior"),
        (f"bound {EXAMPLE} --input-prior worst --f best", "'mutual' only"),
        (f"bound {EXAMPLE} --input-prior 1,1 --f kl", "--f must be one of"),
        ("bound --loss brier --rate 1", "Give --prior"),
        ("bound --loss 0,1;1,0 --rate 1 --f mutual --f chi2", "one f"),
        ("capacity 1,0.25;0,0.75", "transposed"),
        ("capacity absent.csv", "absent.csv"),
        ("curve --loss 0,1;1,0 -n 3 --out absent/c.csv", "Cannot write"),
        ("curve --loss 0,1;1,0 -n 3 --plot c.doc", "End its name"),
        ("figures --out /dev/null/figures", "Cannot make"),
    ],
)
def test_bad_input_exits_with_one_message(lecam, line, cause):
    assert lecam(line, code=2) == ""
    assert cause in lecam.err and lecam.err.count("\n") == 1


def test_an_early_stop_is_a_warning_and_the_json_is_clean(run_python):
    done = run_python("-m", "lecam.cli", "capacity", "1,0;0.5,0.5", "--time-limit", "0", "--json")
    assert done.stderr.startswith("lecam: warning:")
    assert json.loads(done.stdout)["capacity"]["converged"] is False


def test_capacity_takes_budgets_and_traces_their_curve(lecam):
    report = lecam("capacity 1,0;0,1 --cost 0,1 --budget 0.2 --cost 0,2 --budget 0.2 --json")
    assert report["capacity"]["value"] == pytest.approx(binary_entropy(0.1))
    assert report["multipliers"] == pytest.approx([0, math.log(9) / 2], abs=1e-4)
    assert "rises by 2.0000 bits" in lecam("capacity 1,0;0,1 --cost 0,1 --budget 0.2 --bits")
    lecam("capacity 1,0;0,1 --cost 0,1 -n 4 --out curve.csv --plot curve.svg")
    curve = pd.read_csv("curve.csv")
    assert list(curve.capacity) == pytest.approx(list(map(binary_entropy, curve.budget)), abs=1e-7)
    assert "Budget" in Path("curve.svg").read_text()


def test_bound_and_curve_take_constraints(lecam):
    source = "--loss 0,1;1,0 --output-prior 0.8,0.2"
    assert lecam(f"bound {source} --rate 9 --json")["bound"] == pytest.approx(0.3)
    source = "--loss 0,1;1,0 --constraint 0,1;0,1 0.2"
    assert "keeps the constraints" in lecam(f"bound {source} --rate 9")
    assert lecam(f"curve {source} -n 3 --json")["curves"]["mutual"]["distortions"] == pytest.approx(
        [0.3, 0.4, 0.5], abs=0.09
    )
    worst = "--channel 1,0;0,1 --input-prior worst --cost 0,1 --budget 0.1 --rtol 1e-3"
    report = lecam(f"bound --loss 0,1;1,0 {worst} --json")
    assert report["bounds"]["mutual"]["rate"] == pytest.approx(binary_entropy(0.1))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("capacity 1,0;0,1 --budget 1", "--budget for each --cost"),
        ("capacity 1,0;0,1 --cost 1,2 --budget 0", "nearest limit"),
        ("capacity 1,0;0,1 --plot c.png", "Give one --cost"),
        ("capacity 1,0;0,1 --cost cost.csv --out cost.csv", "one of the inputs"),
        ("curve --loss 0,1;1,0 --constraint 0,1;0,1 much", "then a number"),
    ],
)
def test_bad_budgets_and_constraints(lecam, line, message):
    Path("cost.csv").write_text("cost\n0\n1\n")
    lecam(line, 2)
    assert message in lecam.err
