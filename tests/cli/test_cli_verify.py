import json
from pathlib import Path

import pytest

from lecam import InputError, capacity, distortion_bound, verify
from lecam.problems.exact import proof_file

Z_CHANNEL, FILE = [[1, 0], [0.5, 0.5]], Path("proof.json")


@pytest.fixture
def record(lecam):
    verify(capacity(Z_CHANNEL), Z_CHANNEL).save(FILE)
    return json.loads(FILE.read_text())


def test_a_saved_proof_is_proved_as_is_a_weaker_claim(lecam, record):
    assert lecam("verify proof.json").startswith("Proved: capacity in [0.2231435")
    record["claim"] = {"lower": 0.22, "upper": "1/4"}
    FILE.write_text(json.dumps(record, indent=2), "utf-8-sig")
    assert lecam("verify proof.json --json")["claim"] == ["0.22", "0.25"]


@pytest.mark.parametrize(
    ("part", "name", "value"),
    [
        ("claim", "lower", "0.2231435514"),
        ("claim", "upper", "0.2231435513"),
        ("problem", "channel", [["1", "0"], ["0.4", "0.6"]]),
        ("points", "input_prior", ["1", "1"]),
        ("points", "centre", ["0", "-1"]),
    ],
)
def test_an_altered_proof_is_not_proved(lecam, record, part, name, value):
    record[part][name] = value
    FILE.write_text(json.dumps(record))
    assert "The points prove only" in lecam("verify proof.json", 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version '2'"),
        ('"lecam-proof"', "null", "not a proof"),
        ('"capacity"', '["capacity"]', "its kind"),
        ('"kind"', '"claim": {}, "kind"', "repeated"),
        ('"kind"', '"Problem": {}, "kind"', "no part of a proof"),
        ('"centre"', '"center"', "must hold just"),
        ('"1/2"]', '"1/2", "0"]', "shape of channel"),
        ('"1/2"', '"1+1"', "where a number belongs"),
        ('"1/2"', '"1/0"', "where a number belongs"),
        ('"1/2"', "1e999999999", "where a number belongs"),
        ('"1/2"', "NaN", "where a number belongs"),
        ('"1/2"', '"-1/2"', "negative"),
        ('"1/2"', "9" * 30_000, "20,000 digits"),
        ('"1/2"', "[" * 100_000, "not valid JSON"),
        ('"1/2"', "0," * 2_000_000, "2,000,000 numbers"),
        ("\n}", "", "not valid JSON"),
    ],
    ids=lambda text: text[:20],
)
def test_a_malformed_file_is_bad_input(lecam, record, old, new, message):
    FILE.write_text(FILE.read_text().replace(old, new, 1))
    lecam("verify proof.json", 2)
    assert message in lecam.err and len(lecam.err) < 300


def test_a_missing_file_is_bad_input(lecam):
    lecam("verify absent.json", 2)
    assert "Cannot read absent.json" in lecam.err


def test_an_oversize_proof_is_neither_read_nor_written(lecam, record, monkeypatch):
    monkeypatch.setattr(proof_file, "MAX_PROOF_BYTES", 100)
    lecam("verify proof.json", 2)
    assert "100 bytes" in lecam.err
    with pytest.raises(InputError, match="could not be rechecked"):
        verify(capacity([[1]]), [[1]]).save(FILE)
    assert json.loads(FILE.read_text()) == record


def test_a_claim_of_many_digits_is_printed(lecam, record):
    record["claim"]["upper"] = "9" * 5000
    FILE.write_text(json.dumps(record))
    assert "9" * 5000 in lecam("verify proof.json")


def test_the_whole_problem_is_shown_and_nothing_narrows_it_unseen(lecam):
    problem, options = ([1, 1], [[0, 1], [4, 0]]), {"rate": 0.1, "output_prior": [1, 3]}
    verify(distortion_bound(*problem, **options), *problem, **options).save(FILE)
    assert lecam("verify proof.json").splitlines()[1] == (
        "The problem: f = mutual, prior = [1, 1], costs = [[[0, 1], [4, 0]]], limits = [4], "
        "output_prior = [1, 3], rate = 0.1"
    )
    record = json.loads(FILE.read_text())
    record["problem"]["limits"], record["claim"] = ["0"], {"lower": "inf", "upper": "inf"}
    FILE.write_text(json.dumps(record))
    lecam("verify proof.json", 2)
    assert "cannot limit the loss" in lecam.err
