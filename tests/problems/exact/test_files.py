"""However a proof file is edited, it is refused or what it proves is true."""

import json
import math
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import LinearConstraint

import lecam
from lecam import InputError
from lecam.problems.exact import proof_file
from lecam.problems.exact.proof_file import read_proof

EDITS_PER_FILE = 60
STORED = sorted((Path(__file__).parents[2] / "stored" / "a140510").glob("proof-*.json"))
NUMBERS = ["0", "1", "-1", "1/2", "7", "-1/3", "1e30", "-1e30", "1e-30", "1e999", "-1e999"]
STRANGERS = ["inf", "-inf", "nan", "", "mutual", "chi2", None, True, [], {}, ["1"], [["1"]], 0.5]
SIDE = {"side_information": [[0.75, 0.25], [0.25, 0.75]]}
Z_CHANNEL = sparse.csr_array([[1, 0, 0, 0, 0, 0], [0.5, 0.5, 0, 0, 0, 0]])
CALLS = [
    (lecam.capacity, (Z_CHANNEL,), {}),
    (lecam.rate_distortion, ([1, 2], "zero-one", 0.1), SIDE),
    (lecam.distortion_bound, ([1, 2], "zero-one"), {"rate": 0.1, "known_to": "both", **SIDE}),
    (lecam.rate_distortion, ([1, 2], "brier", 0.2), {}),
    (
        lecam.rate_distortion,
        ([1, 2, 3], np.eye(3), 0.1),
        {"constraints": LinearConstraint(np.eye(1, 9, 1), 0.02, 0.03)},
    ),
    (lecam.unique_information, ([[[4, 1], [2, 2]], [[0, 3], [1, 5]]],), {}),
]


def saved(call, path, monkeypatch):
    """Tables that are mostly 0 are written as sparse, however small they are."""
    monkeypatch.setattr(proof_file, "_MOST_DENSE", 4)
    solve, problem, options = call
    lecam.verify(solve(*problem, **options), *problem, **options).save(path)
    return path


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def edit(section, rng):
    node, key = (found := list(places(section)))[rng.integers(len(found))]
    if rng.random() < 0.1:
        del node[key]
    else:
        choices = NUMBERS if isinstance(node[key], str) and rng.random() < 0.8 else STRANGERS
        node[key] = choices[rng.integers(len(choices))]


@pytest.mark.parametrize("source", [*STORED, *CALLS], ids=lambda s: getattr(s, "stem", None))
def test_seeded_edits(source, tmp_path, monkeypatch):
    path, rng = tmp_path / "proof.json", np.random.default_rng(0)
    text = (source if source in STORED else saved(source, path, monkeypatch)).read_text()
    honest, n_proved = json.loads(text), 0
    true_lower, true_upper = map(Fraction, honest["claim"].values())
    for trial in range(EDITS_PER_FILE):
        record = json.loads(text)
        edit([record["points"], record["problem"], record][trial % 3], rng)
        path.write_text(json.dumps(record))
        try:
            lower, upper = read_proof(path)[0].bracket()
        except InputError:
            continue
        n_proved += 1
        assert lower <= upper, record
        if record["problem"] == honest["problem"]:
            assert lower <= true_upper and true_lower <= upper, record
    assert n_proved > EDITS_PER_FILE / 10


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("places", ["0", "6", "6"], "must rise"),
        ("places", ["6", "0", "7"], "must rise"),
        ("places", ["0", "6", "12"], "within its shape"),
        ("places", ["-1", "6", "7"], "whole numbers"),
        ("places", ["0", "6"], "shape of channel"),
        ("shape", ["12"], "shape of channel"),
        ("shape", ["2", "6", "1"], "shape of channel"),
        ("shape", ["0", "6"], "shape of channel"),
        ("values", "123", "shape of channel"),
        ("shape", ["2", "7"], "shape of centre"),
        ("shape", ["2", "9" * 18], "shape of channel"),
        ("values", ["1", "1", "inf"], "where a number belongs"),
    ],
)
def test_a_sparse_table_names_each_cell_once(part, value, message, tmp_path, monkeypatch):
    record = json.loads((path := saved(CALLS[0], tmp_path / "p.json", monkeypatch)).read_text())
    assert read_proof(path)[0].bracket()[0] == pytest.approx(math.log(5 / 4), abs=1e-8)
    record["problem"]["channel"][part] = value
    path.write_text(json.dumps(record))
    with pytest.raises(InputError, match=message):
        read_proof(path)


def test_a_short_file_cannot_ask_for_vast_work(tmp_path):
    def empty(*shape):
        return {"shape": shape, "places": [], "values": []}

    record = json.loads(STORED[0].with_name("proof-deficiency.json").read_text())
    record["kind"] = "feature_deficiency"
    for side, count, message in (10**6, "1", "2,000,000"), (1000, "9" * 5000, "digits"):
        joint = empty(side, 1) | {"places": [0], "values": [count]}
        record["problem"] = {"joint": joint, "encoder": empty(side, side)}
        record["points"] = {"decoder": empty(side, side), "witness": empty(1, side)}
        (path := tmp_path / "proof.json").write_text(json.dumps(record))
        with pytest.raises(InputError, match=message):
            read_proof(path)


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        ((), [], "not a proof"),
        (("kind",), "entropy", "its kind is 'entropy'"),
        (("claim",), ["lower", "upper"], "must hold just"),
        (("problem", "f"), "best", "where a number belongs"),
        (("problem", "f"), None, "where a number belongs"),
        (("problem", "rate"), "mutual", "where a number belongs"),
        (("problem", "rate"), None, "where a number belongs"),
        (("problem", "rate"), {"shape": [], "places": [], "values": []}, "where a number belongs"),
        (("problem", "limits"), ["inf"], "where a number belongs"),
        (("problem", "prior"), [], "shape of prior"),
        (("points", "potentials"), ["0"], "shape of potentials"),
        (("points", "potentials"), ["0"] * 3, "shape of potentials"),
        (("points", "potentials"), ["0", "9" * 20_001], "20,000 digits"),
        (("points", "potentials"), [f"1/1{'0' * 15_000}{end}" for end in "13"], "20,000 digits"),
        (("claim", "upper"), "9" * 40_001, "20,000 digits"),
    ],
    ids=lambda given: str(given)[:20],
)
def test_each_field_holds_only_what_it_may(keys, value, message, tmp_path, monkeypatch):
    call = lecam.distortion_bound, ([1, 2], "zero-one"), {"rate": 0.1}
    file = {"record": json.loads(saved(call, path := tmp_path / "p.json", monkeypatch).read_text())}
    *parents, last = "record", *keys
    reduce(getitem, parents, file)[last] = value
    path.write_text(json.dumps(file["record"]))
    with pytest.raises(InputError, match=message):
        read_proof(path)


@pytest.mark.parametrize("end", [-math.inf, math.inf, Fraction(1, 3), Fraction(-2, 3), 0.125])
def test_a_claim_is_written_and_read_exactly(end, tmp_path):
    end = end if math.isinf(end) else Fraction(end)
    proof = replace(lecam.verify(lecam.capacity([[1]]), [[1]]), lower=end, upper=end)
    proof.save(path := tmp_path / "proof.json")
    assert read_proof(path)[1] == (end, end)
