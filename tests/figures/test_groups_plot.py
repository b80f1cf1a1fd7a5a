"""The plot of groups says what they are."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from lecam.figures import plot_features
from lecam.figures.canvas import new_figure
from lecam.learn import learn_grouping


def drawn(labels, **options):
    rows = pd.Index([1.5, 2.5, 3.5], name="$dose$")
    counts = pd.DataFrame([[8, 1, 1], [1, 8, 1], [1, 1, 8]], rows, labels)
    grouping = learn_grouping(counts, 3, loss="log", ordered=True)
    return plot_features(grouping, new_figure().add_subplot(), **options)


def test_the_column_and_the_ranges_are_named():
    ax = drawn(list("abc"))
    assert ax.get_ylabel() == r"Groups of \$dose\$"
    assert ax.get_yticklabels()[1].get_text() == "[2, 3)\n(group 1, 33.3%)"


@pytest.mark.parametrize(
    ("labels", "given", "order"),
    [
        (["10 days", "2 days", "5 days"], None, ["2 days", "5 days", "10 days"]),
        (["low", "mid", "high"], None, ["low", "mid", "high"]),
        (["high", "low", "mid"], ["low", "mid", "high"], ["low", "mid", "high"]),
    ],
)
def test_ordered_labels_darken_in_order(labels, given, order):
    ax = drawn(labels, label_order=given)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == order
    assert (np.diff([sum(bars[0].get_facecolor()) for bars in ax.containers]) < 0).all()


def test_an_order_must_have_every_label():
    with pytest.raises(ValueError, match="each of the labels"):
        drawn(list("abc"), label_order=["a", "b"])


@pytest.mark.parametrize(
    "flags",
    [
        "--y amount --loss gamma -k 2",
        "--y amount --loss gamma -k 9",
        "--y bought --x when -k 40 --loss log --noise-floor 0 --estimate 0 --held-out",
    ],
)
def test_no_label_overprints_another(lecam, monkeypatch, flags):
    rng, boxes, draw = np.random.default_rng(0), {}, Text.draw
    age, kind = rng.random(1000), rng.integers(12, size=1000)
    rows = pd.DataFrame({"when": pd.to_datetime((1e8 * age).round(), unit="s")})
    for name in (
        "the name of the product, as its maker spells it",
        "the name that the shop gives it",
    ):
        rows[name] = [f"A product with a very long description, number {n}" for n in kind]
    rows["amount"] = 4e5 + 1e5 * (age + kind % 2) + rng.gamma(2, 1e4, 1000)
    rows.assign(bought=rng.random(1000) < age).to_csv("rows.csv", index=False)

    def note(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = text.get_window_extent(renderer).padded(-1)

    monkeypatch.setattr(Text, "draw", note)
    lecam(f"features rows.csv {flags} --plot groups.png")
    assert len(boxes) > 20
    assert not [(a, b) for a, b in itertools.combinations(boxes, 2) if boxes[a].overlaps(boxes[b])]
