"""`lecam features --prove`."""

import math
import re

import numpy as np
import pandas as pd
import pytest

from lecam import learn_features

COUNTS = np.random.default_rng(0).integers(1, 50, (30, 3))
COMMAND = "features t.csv -k 3 --noise-floor 0 --estimate 0 --prove"


@pytest.fixture
def lecam(lecam):
    pd.DataFrame(COUNTS, [f"r{x}" for x in range(30)], list("abc")).to_csv("t.csv")
    return lecam


def test_the_sentence_and_the_json_give_the_floor(lecam):
    found = learn_features(COUNTS, 3, loss="log", prove=True)
    fields = lecam(f"{COMMAND} --loss log --bits --json")
    assert fields["gap_floor"]["value"] == pytest.approx(found.gap_floor.value / math.log(2), 1e-3)
    text = " ".join(lecam(f"{COMMAND} --loss log --bits").split())
    said = re.search(
        r"no grouping into 3 loses less than (\S+)% of this. The floor is (\S+) bits", text
    )
    assert 99 <= float(said[1]) <= 100 * fields["gap_floor"]["value"] / fields["gap"]
    assert float(said[2]) <= fields["gap_floor"]["value"]


def test_an_exact_search_names_its_rivals(lecam):
    text = " ".join(lecam(f"{COMMAND} --ordered --min-share 0.2").split())
    assert "no grouping into 3 runs that meets the constraints loses less than this" in text


@pytest.mark.parametrize(
    ("flags", "message"), [("", "needs a loss"), ("--loss log --smoothing 2", "smoothed table")]
)
def test_what_cannot_be_proved_is_refused(lecam, flags, message):
    lecam(f"{COMMAND} {flags}", 2)
    assert message in lecam.err
