"""`lecam compare` on two labels."""

from pathlib import Path

import numpy as np
import pandas as pd
from generated import binned
from scipy import sparse
from scipy.stats import norm

PAIR = "0.7,0.3,0;0,0.3,0.7 0.9,0.1;0.1,0.9"


def test_both_curves_are_printed_written_and_drawn(lecam):
    lines = [
        line.split() for line in lecam(f"compare {PAIR} --out c.csv --plot c.svg").splitlines()
    ]
    assert ["0.1", "0.2", "0.1"] in lines and "alpha" in Path("c.svg").read_text()
    written = pd.read_csv("c.csv").groupby("experiment")
    curves = lecam(f"compare {PAIR} --json")["curves"]
    for name, key, beta in (("A", "first", [0.3, 0, 0]), ("B", "second", [1, 0.1, 0])):
        np.testing.assert_allclose([written.get_group(name).beta, curves[key]["beta"]], [beta] * 2)


def test_more_labels_have_no_curves(lecam):
    assert lecam("compare 1,0;0,1;0,1 1,0;0,1;1,0 --json")["curves"] is None
    lecam("compare 1,0;0,1;0,1 1,0;0,1;1,0 --plot c.png", code=2)
    assert "two labels" in lecam.err and not Path("c.png").exists()


def test_a_small_leak_counts_unless_it_is_allowed(lecam):
    pair = "0.75,0.25;0.25,0.75 0.7499999999,0.25,0.0000000001;0.25,0.75,0"
    assert lecam(f"compare {pair} --json")["forward"]["holds"] is False
    assert lecam(f"compare {pair} --json --tol 1e-6")["relation"] == "equivalent"


def test_a_large_garbling_is_given_by_its_entries(lecam):
    fine = binned(norm, 4000)
    coarse = fine.reshape(2, -1, 2).sum(axis=2)
    np.save("a.npy", fine), np.save("b.npy", coarse)
    assert "too large to print" in lecam("compare a.npy b.npy --evidence")
    found = lecam("compare a.npy b.npy --json")["forward"]["garbling"]
    garbling = sparse.coo_array(
        (found["values"], (found["rows"], found["columns"])), found["shape"]
    )
    assert np.abs(fine @ garbling - coarse).sum() < 1e-12
