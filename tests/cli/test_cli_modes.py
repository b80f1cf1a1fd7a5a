"""`lecam modes`, its biplot, and `lecam hscore`."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lecam
from lecam.cli import main
from lecam.figures import plot_modes
from lecam.figures.canvas import new_figure

RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=60)
GOOD = np.eye(3)[LABELS] + 0.5 * RNG.standard_normal((60, 3))
POOR = RNG.standard_normal((60, 2))
NAMES = [f"image{i}" for i in range(60)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("good.npy", GOOD)
    np.save("poor.npy", POOR)
    np.save("labels.npy", LABELS)
    (tmp_path / "table.csv").write_text(",u,v\n=a,9,1\nnone,0,0\n$b^$,1,9\n")

    def call(line):
        return main(line.split()), *capsys.readouterr()

    return call


def test_modes_prints_and_writes_the_features(run, tmp_path):
    code, out, _ = run("modes table.csv --out modes.csv --plot modes.svg")
    assert (code, out.splitlines()[0]) == (0, "maximal correlation 0.8000000")
    written = pd.read_csv("modes.csv")
    assert written["value"].tolist() == ["'=a", "none", "$b^$", "u", "v"]
    assert_allclose(written["mode 1"], [1, 0, -1, 1, -1])
    assert (tmp_path / "modes.svg").stat().st_size
    report = json.loads(run("modes table.csv --json --method ace")[1])
    assert report["x_features"]["$b^$"] == pytest.approx([-1])


def test_the_biplot_places_and_names_the_values():
    table = pd.DataFrame([[9, 1, 2], [1, 9, 2], [0, 0, 0], [2, 2, 9]], list("abcd"), list("uvw"))
    found = lecam.modes(table)
    ax = plot_modes(found, new_figure().add_subplot())
    assert {text.get_text() for text in ax.texts} == set("abduvw")
    assert_allclose(ax.collections[0].get_offsets(), found.y_features * found.correlations)


def test_the_biplot_counts_the_strays_that_it_leaves_out():
    table = np.vstack([np.random.default_rng(0).poisson(500, (60, 3)), [1, 0, 0]])
    ax = plot_modes(lecam.modes(table), new_figure().add_subplot())
    assert len(ax.collections[1].get_offsets()) == 60
    assert "without 1 rare" in ax.get_legend().get_texts()[1].get_text()


def test_hscore_ranks_by_the_corrected_score_when_it_has_sizes(run):
    out = run("hscore poor.npy good.npy --labels labels.npy")[1]
    assert [line.split()[0] for line in out.splitlines()[2:]] == ["model", "good.npy", "poor.npy"]
    line = "hscore good.npy poor.npy --labels labels.npy --parameters 1.3M,2k --samples 1300000"
    models = json.loads(run(line + " --accuracy 90%,35 --json")[1])["models"]
    assert [(model["file"], model["accuracy"]) for model in models] == [
        ("poor.npy", 35),
        ("good.npy", 90),
    ]
    assert models[1]["h_aic"] == pytest.approx(lecam.h_score(GOOD, LABELS) - 1)


@pytest.mark.parametrize(
    "save",
    [
        lambda: np.savetxt("f.csv", GOOD, delimiter=","),
        lambda: pd.DataFrame(GOOD).to_csv("f.csv"),
        lambda: pd.DataFrame(GOOD).to_csv("f.csv", index=False),
        lambda: pd.DataFrame(GOOD, columns=list("abc")).to_csv("f.csv", index=False),
        lambda: pd.DataFrame(GOOD, NAMES, list("abc")).to_csv("f.csv", sep=";", decimal=","),
    ],
)
def test_hscore_reads_features_as_they_are_saved(run, save):
    save()
    report = json.loads(run("hscore f.csv --labels labels.npy --json")[1])
    assert report["models"][0]["h"] == pytest.approx(lecam.h_score(GOOD, LABELS))


@pytest.mark.filterwarnings("ignore:.*took the first row")
@pytest.mark.parametrize(
    ("save", "flags"),
    [
        (lambda s: np.savetxt("y.csv", s), ""),
        (lambda s: s.to_csv("y.csv"), ""),
        (lambda s: s.to_csv("y.csv", index=False), ""),
        (
            lambda s: s.map({0: "NA", 1: "a, b", 2: "é"}).rename("y").to_csv("y.csv", index=False),
            "",
        ),
        (lambda s: s.rename("y")[::-1].to_csv("y.csv", index_label="id"), "--column y"),
    ],
)
def test_hscore_reads_labels_as_they_are_saved(run, save, flags):
    pd.DataFrame(GOOD, NAMES).to_csv("f.csv")
    save(pd.Series(LABELS, NAMES))
    report = json.loads(run(f"hscore f.csv --labels y.csv --json {flags}")[1])
    assert report["models"][0]["h"] == pytest.approx(lecam.h_score(GOOD, LABELS))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("modes table.csv -k 2", "has only 1"),
        ("modes table.csv --plot nowhere/a.png", "Cannot write"),
        ("hscore absent.npy --labels labels.npy", "Cannot read absent.npy"),
        ("hscore junk.npy --labels labels.npy", "as a NumPy array"),
        ("hscore nan.npy --labels labels.npy", "nan.npy: features[0, 0] is NaN"),
        ("hscore good.npy --labels table.csv", "4 rows that are not blank"),
        ("hscore good.npy --labels long.csv", "61 labels"),
        ("hscore good.npy --labels numbered.csv", "Give --column"),
        ("hscore numbered.csv --labels labels.npy", "counts up by 1"),
        ("hscore good.npy --labels labels.npy --parameters 4.3", "Add M"),
        ("hscore good.npy --labels labels.npy --parameters 4,300,000", "one number"),
        ("hscore good.npy --labels labels.npy --shrinkage lots", "'auto'"),
    ],
)
def test_bad_input_gets_one_message(run, tmp_path, line, message):
    (tmp_path / "junk.npy").write_text("1,2,3\n")
    (tmp_path / "long.csv").write_text("a\n" * 61)
    np.save("nan.npy", GOOD * np.nan)
    pd.DataFrame({"a": GOOD[:, 0]}).to_csv("numbered.csv", index_label="id")
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err
