"""Outputs are checked before the work starts, and a refusal leaves every file as it was."""

import os
from pathlib import Path

import numpy as np
import pytest

TABLE = "shop,no,yes\na,9,1\nb,2,8\nc,7,4\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("features t.csv --out map.json --plot a.xyz", "End its name with .png"),
        ("features t.csv --out map.json --plot folder.png", "not a regular file"),
        ("modes t.csv --plot a.png --out absent/a.csv", "there is no folder absent"),
        ("modes t.csv --out a.xlsx", "End its name with .csv"),
        ("modes t.csv --out t.csv", "one of the inputs"),
        ("curve --loss t.csv --out ./t.csv", "one of the inputs"),
        ("apply map.csv t.csv --out map.csv", "one of the inputs"),
        ("curve --loss unread.csv --plot absent/a.png", "Cannot write"),
        ("figures --out .", "xu-figure-6.csv: it is not a regular file"),
    ],
)
def test_a_bad_output_is_refused_first(lecam, line, cause):
    Path("t.csv").write_text(TABLE)
    Path("map.csv").write_text("shop,group\na,0\nb,1\nc,0\n")
    Path("folder.png").mkdir()
    Path("xu-figure-6.csv").mkdir()
    before = sorted(os.listdir())
    assert not lecam(line, 2)
    assert cause in lecam.err
    assert sorted(os.listdir()) == before
    assert Path("t.csv").read_text() == TABLE


def test_a_replaced_file_keeps_its_permissions(lecam):
    Path("t.csv").write_text(TABLE)
    out = Path("private.csv")
    out.touch(0o600)
    mode = out.stat().st_mode
    lecam("modes t.csv --out private.csv")
    assert out.read_text().startswith("variable")
    assert out.stat().st_mode == mode


def test_a_warning_is_given_once(lecam):
    np.save("a.npy", np.random.default_rng(0).normal(size=(60, 1)))
    Path("y.csv").write_text("0\n" + "0\n1\n" * 30)
    lecam("hscore a.npy a.npy --labels y.csv")
    assert lecam.err.count("for a header") == 1
